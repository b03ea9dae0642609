import json
from pathlib import Path

import jsonschema
import pytest

from recall_tui.errors import RecallError
from recall_tui.settings import Settings, json_schema, load_settings, remember, user_file
from recall_tui.settings.keys import KEYS

ROOT = Path(__file__).parents[2]
OPENCODE_FILE = """{
  "$schema": "https://example.com/rcl.schema.json", // as the plugin writes it
  "enabled": true, "debug": false, "pruneNotification": "minimal",
  "turnProtection": {"enabled": true, "turns": 6},
  "protectedFilePatterns": ["**/*.md"],
  "explore": {"enabled": true, "agentModel": "a/b", "agentVariant": "low",
              "timeoutMs": 120000, "maxResultChars": 8000},
  /* the agent's tools */
  "tools": {
    "settings": {"nudgeEnabled": true, "nudgeFrequency": 10, "restoreProtectionTurns": 4,
                 "restoreMaxBytes": 8000, "protectedTools": ["task"],},
    "discard": {"enabled": true}, "extract": {"enabled": true, "showDistillation": false},
  },
  "strategies": {
    "deduplication": {"enabled": true, "protectedTools": []},
    "supersedeWrites": {"enabled": false},
    "purgeErrors": {"enabled": true, "turns": 8, "protectedTools": []},
  },
}"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (tmp_path / "project/.git").mkdir(parents=True)
    return tmp_path / "project"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


@pytest.mark.parametrize("place", ["config/opencode/rcl.jsonc", "project/.opencode/rcl.jsonc"])
@pytest.mark.parametrize("text", [OPENCODE_FILE, "\ufeff" + OPENCODE_FILE.replace("\n", "\r\n")])
def test_an_opencode_file_works_unchanged(project, place, text):
    put(project.parent / place, text)
    settings = load_settings(project)
    assert settings.warnings == ()
    assert settings.turn_protection.turns == 6
    assert settings.tools.settings.protected_tools == ("task",)
    assert not settings.strategies.supersede_writes.enabled


def test_flags_beat_the_project_which_beats_the_user(project):
    user = put(user_file(), {"window": 1000, "mode": "auto", "debug": True})
    local = put(project / ".recall/settings.jsonc", {"window": 2000, "mode": "agent"})
    (project / "src").mkdir()
    settings = load_settings(project / "src", {"window": 3000})
    assert (settings.window, settings.mode, settings.debug) == (3000, "agent", True)
    assert settings.origins == {"window": "flag", "mode": str(local), "debug": str(user)}


def test_a_project_adds_protections_but_removes_none(project):
    put(user_file(), {"protectedFilePatterns": ["a"]})
    put(project / ".recall/settings.jsonc", {"protectedFilePatterns": ["b"]})
    assert load_settings(project).protected_file_patterns == ("a", "b")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"pruneNotification": "loud"}, 'pruneNotification is "loud".*off, minimal, detailed'),
        ({"turnProtection": {"turns": -1}}, "turnProtection.turns is -1.*whole number from 0"),
        ({"turnProtection": {"turns": True}}, "turnProtection.turns is true"),
        ({"turnProtection": True}, "turnProtection must be an object with enabled, turns"),
        ({"protectedFilePatterns": "*.md"}, "a list of strings"),
        ({"debug": 1}, "true or false"),
        ('{"window": NaN}', "window is NaN"),
        ('{\n"debug": tru}', "not valid JSONC: line 2"),
        ("[" * 5000, "not valid JSONC"),
        ("[]", "one object"),
        (" " * 200_000, "too large"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_value_names_its_file_key_and_what_is_allowed(project, content, words):
    path = put(user_file(), content)
    with pytest.raises(RecallError, match=words) as caught:
        load_settings(project)
    assert str(path) in str(caught.value)


@pytest.mark.parametrize(
    ("content", "nearest"),
    [
        ({"tools": {"settings": {"nudgeFrequncy": 3}}}, "tools.settings.nudgeFrequency"),
        ({"nudgeFrequency": 3}, "tools.settings.nudgeFrequency"),
        ({"stratgies": {}}, "strategies"),
    ],
)
def test_an_unknown_key_warns_with_the_nearest_one(project, content, nearest):
    put(user_file(), content)
    (warning,) = load_settings(project).warnings
    assert warning.endswith(f"did you mean {nearest}?")


@pytest.mark.parametrize(
    "content",
    [
        {"model": {"command": "echo"}},
        {"model.command": "echo"},
        {"model": {"endpoint": "http://example.invalid"}},
        {"model": {"apiKeyEnv": "HOME"}},
        {"embeddingModel": "some/model"},
        {"store": "../elsewhere"},
        {"store": "~/elsewhere"},
        {"store": "link/blobs"},
        {"store": "holds-link"},
    ],
)
def test_a_project_cannot_set_a_command_an_endpoint_or_an_outside_store(project, content):
    (project / "link").symlink_to(project.parent)
    (project / "holds-link").mkdir()
    (project / "holds-link/blobs").symlink_to(project.parent)
    put(project / ".opencode/rcl.jsonc", content)
    settings = load_settings(project)
    assert settings == Settings()
    assert "is ignored" in settings.warnings[0]


def test_the_store_can_be_inside_the_project(project):
    put(project / ".recall/settings.jsonc", {"store": ".recall/store"})
    assert load_settings(project).store == project / ".recall/store"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "// nothing yet",
        "{}",
        '// "theme": "a" {\r\n{ // mine\r\n "keys": {"theme": "t"}, /* why */ "debug": true,\r\n}',
        '{"debug": true, "theme": /* old */ "a" // chosen\n}',
    ],
)
def test_remembering_a_choice_keeps_the_rest_of_the_file(project, text):
    put(user_file(), text)
    before = load_settings(project)
    remember("theme", "first")
    remember("theme", "paper")
    after = load_settings(project)
    assert (after.theme, after.keys, after.debug) == ("paper", before.keys, before.debug)
    remaining = iter(user_file().read_bytes().decode())
    assert all(character in remaining for character in text)


def test_the_published_schema_matches_the_definitions():
    assert (ROOT / "docs/settings.schema.json").read_text() == json_schema()


def test_the_schema_and_the_loader_accept_the_same_values():
    jsonschema.Draft202012Validator.check_schema(json.loads(json_schema()))
    values = [None, True, -1, 0, 0.5, 5000, 5000.0, "off", "x", ["x"], [1], {"a": "b"}, {"a": 1}]
    for key in KEYS.values():
        validator = jsonschema.Draft202012Validator(key.schema)
        assert [key.accepts(v) for v in values] == [validator.is_valid(v) for v in values], key.name


def test_config_shows_each_value_and_where_it_came_from(project, recall):
    path = put(project / ".opencode/rcl.jsonc", {"turnProtection": {"turns": 7}, "debgu": True})
    done = recall("config", "--json", cwd=project)
    shown = json.loads(done.stdout)["settings"]
    assert shown["turnProtection.turns"] == {"value": 7, "origin": str(path)}
    assert shown["explore.timeoutMs"] == {"value": 120000, "origin": "default"}
    assert "did you mean debug?" in done.stderr


def test_the_manual_lists_every_key_with_its_default():
    manual = (ROOT / "docs/settings.md").read_text().replace(" †", "")
    for name, key in KEYS.items():
        assert f"| `{name}` | `{json.dumps(key.value_in(Settings()))}` |" in manual
