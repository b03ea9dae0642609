import itertools
import json
from pathlib import Path

import jsonschema
import pytest
from msgspec.structs import replace

from recall_tui import open_session
from recall_tui.core.errors import RecallError
from recall_tui.session import glance
from recall_tui.store.settings import Settings, json_schema, load_settings, remember, user_file
from recall_tui.store.settings.keys import KEYS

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
        ({"pruneNotification": "loud"}, 'pruneNotification is "loud".*detailed, minimal, off'),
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
        {"store": ".recall/store"},
        {"store": "../elsewhere"},
        {"store": "~/elsewhere"},
        {"store": "link/blobs"},
        {"store": "holds-link"},
    ],
)
def test_a_project_cannot_set_a_command_an_endpoint_or_a_store(project, content):
    (project / "link").symlink_to(project.parent)
    (project / "holds-link").mkdir()
    (project / "holds-link/blobs").symlink_to(project.parent)
    put(project / ".opencode/rcl.jsonc", content)
    settings = load_settings(project)
    assert replace(settings, warnings=()) == Settings()
    assert "is ignored" in settings.warnings[0]


def test_the_user_can_put_the_store_inside_the_project(project):
    put(user_file(), {"store": ".recall/store"})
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


def test_the_schema_and_the_loader_accept_the_same_values(project):
    schema = json.loads(json_schema())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    values = [None, True, -1, 0, 0.5, 5000, 5000.0, "off", "x", ["x"], [1], {"a": "b"}, {"a": 1}]
    for name, value in itertools.product(KEYS, values):
        content = value
        for section in reversed(name.split(".")):
            content = {section: content}
        try:
            accepted = bool(load_settings(project, content))
        except RecallError:
            accepted = False
        assert accepted == validator.is_valid(content), content


def session_in(project, path="src/app.py"):
    call = {"type": "toolCall", "id": "c", "name": "read", "arguments": {"path": path}}
    output = [{"type": "text", "text": "a line\n" * 500}]
    messages = [
        {"role": "user", "content": "Read it."},
        {"role": "assistant", "content": [call]},
        {"role": "toolResult", "toolCallId": "c", "toolName": "read", "content": output},
        *({"role": role, "content": "Go on."} for role in ("assistant", "user") * 3),
    ]
    records = [{"type": "session", "version": 3, "id": "s", "cwd": str(project)}] + [
        {"type": "message", "id": f"i{n}", "parentId": f"i{n - 1}" if n else None, "message": one}
        for n, one in enumerate(messages)
    ]
    return put(project.parent / "session.jsonl", "".join(f"{json.dumps(r)}\n" for r in records))


@pytest.mark.parametrize(
    "protection",
    [
        {"tools": {"settings": {"protectedTools": ["read"]}}},
        {"turnProtection": {"enabled": True, "turns": 9}},
        {"protectedFilePatterns": ["src/**"]},
    ],
)
def test_a_session_keeps_its_projects_protections_in_any_folder(project, protection):
    path = session_in(project)
    open_session(path).draft("agent").discard("m3")
    put(project / ".recall/settings.jsonc", protection)
    with pytest.raises(RecallError, match=r"protected|pinned|turns"):
        open_session(path).draft("agent").discard("m3")


def test_a_session_keeps_its_projects_window_unless_a_flag_is_given(project):
    put(project / ".recall/settings.jsonc", {"window": 12_345})
    assert open_session(session_in(project)).tokens().window == 12_345
    flagged = load_settings(project.parent, {"window": 2000})
    assert open_session(session_in(project), settings=flagged).tokens().window == 2000


def test_a_cached_status_follows_the_projects_settings(project, monkeypatch):
    monkeypatch.setattr(glance, "SMALLEST_CACHED", 0)
    path = str(session_in(project))
    first, _ = glance.status_of(path, Settings())
    assert glance.status_of(path, Settings())[0] == first
    put(project / ".recall/settings.jsonc", {"window": 12_345})
    assert glance.status_of(path, Settings())[0].tokens.window == 12_345


@pytest.mark.parametrize("wrong", [{"window": "big"}, {"tiers": 3}])
def test_a_wrong_value_in_a_sessions_project_costs_only_that_value(project, recall, wrong):
    put(project / ".recall/settings.jsonc", {**wrong, "protectedFilePatterns": ["*.sql"]})
    done = recall("status", session_in(project), "--json")
    assert json.loads(done.stdout)["pins"] == ["*.sql"]
    assert "settings.jsonc" in done.stderr and "it is ignored" in done.stderr


def test_a_broken_file_in_a_sessions_project_does_not_keep_it_from_being_restored(project, recall):
    original = (path := session_in(project)).read_bytes()
    recall("discard", path, "m3", "--write")
    put(project / ".recall/settings.jsonc", "{ nonsense")
    assert "not valid JSONC" in recall("restore", path, "--all", "--write").stderr
    assert path.read_bytes() == original


@pytest.mark.parametrize(
    ("glob", "path"),
    [("🦉/**", "🦉/a.py"), ("src\\auth\\**", "src/auth/a.py"), ("\\[id\\]*", "[id].tsx")],
)
def test_a_glob_protects_however_it_is_written(project, glob, path):
    put(project / ".recall/settings.jsonc", {"protectedFilePatterns": [glob]})  # as ASCII escapes
    assert [row.id for row in open_session(session_in(project, path)).timeline() if row.pinned] == [
        "m3"
    ]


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
