import json
import os
import pty
import subprocess
import sys
import tomllib

import json5
import pytest

from recall_tui import RecallError
from recall_tui.hosts.installer import READING_TOOLS
from recall_tui.live.install.installation import install, uninstall
from recall_tui.live.tools.definitions import TOOLS

PROJECTS = '"projects": {"/a": {"mcpServers": {}}}'
FILES = [
    *((host, None) for host in ("claude", "codex", "pi", "opencode", "dsh")),
    ("claude", "{}"),
    ("claude", f'{{\r\n\t{PROJECTS}, "name": "café"}}\r\n'),
    ("claude", f'{{{PROJECTS}, "mcpServers": {{"other": {{"command": "x"}}}}}}'),
    ("codex", ""),
    ("codex", '# mine\r\nmodel = "m"\r\n[mcp_servers.other]\r\ncommand = "x"'),
    ("dsh", "# mine\n[]\n"),
    ("dsh", "- id: tool-web\n  disabled: true"),
]


def tree(home):
    return {
        p: p.is_file() and p.read_bytes()
        for p in home.rglob("*")
        if "recall" not in p.relative_to(home).parts
    }


@pytest.mark.parametrize(("host", "content"), FILES)
def test_uninstall_leaves_the_home_as_it_was(scratch_home, host, content):
    path = install(host, dry_run=True).path
    if content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
    before = tree(scratch_home)
    added = install(host).text
    assert added in path.read_bytes().decode()
    if host == "claude":
        assert json.loads(path.read_text())["mcpServers"]["recall"]["args"][-1] == "mcp"
    if host == "codex":
        assert tomllib.loads(path.read_text())["mcp_servers"]["recall"]["args"][-1] == "mcp"
    assert install(host).text == ""
    assert uninstall(host).text == added
    assert tree(scratch_home) == before
    assert uninstall(host).text == ""


def test_what_the_host_has_written_since_stays():
    path = install("claude").path
    path.write_text(json.dumps(json.loads(path.read_text()) | {"starts": 3}, indent=4))
    uninstall("claude")
    assert json.loads(path.read_text()) == {"starts": 3}


@pytest.mark.parametrize(
    ("host", "content"),
    [
        ("claude", '{"mcpServers": {"recall": {}}}'),
        ("claude", "{oops"),
        ("codex", "[mcp_servers.recall]"),
        ("codex", "= 1"),
        ("pi", "// mine"),
    ],
)
def test_a_broken_file_or_anothers_entry_is_left_alone(host, content):
    path = install(host, dry_run=True).path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    with pytest.raises(RecallError):
        install(host)
    assert path.read_text() == content


def test_the_command_shows_what_it_changes(recall):
    assert "+ [mcp_servers.recall]" in recall("install", "codex").stdout
    assert "- [mcp_servers.recall]" in recall("uninstall", "codex").stdout


MINE = {
    "statusLine": {"type": "command", "command": 'echo "it\'s $(cat)" # mine', "padding": 1},
    "permissions": {"allow": ["Bash", "mcp__recall__recall"]},
    "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "date"}]}]},
}
OTHER_FILES = [
    *(("claude", ".claude/settings.json", json.dumps(MINE, indent=n)) for n in (None, 2, "\t")),
    ("claude", ".claude/settings.json", '\ufeff{\r\n "hooks": { },\r\n "statusLine": null}\r\n'),
    ("claude", ".claude/settings.json", '{"permissions": {"allow": [\n]}, "a": "}\\"//"}'),
    ("claude", ".claude/settings.json", ""),
    ("codex", ".codex/hooks.json", json.dumps({"hooks": MINE["hooks"]})),
    ("opencode", ".config/opencode/tui.json", '// mine\n{"plugin": ["a", /* b */], // c\n}'),
]


def put(home, name, content):
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_bytes(content.encode())
    return home / name


def states(recall, host, expect=0):
    (checked,) = json.loads(recall("install", host, "--check", "--json", expect=expect).stdout)[
        "hosts"
    ]
    return {one["feature"]: one["works"] or one["problem"] for one in checked["features"]}


@pytest.mark.parametrize(("host", "name", "content"), OTHER_FILES)
def test_the_users_own_settings_come_back_byte_for_byte(scratch_home, host, name, content):
    path = put(scratch_home, name, content)
    before = tree(scratch_home)
    install(host)
    assert "recall_tui" in json.dumps(json5.loads(path.read_text("utf-8-sig")))
    assert install(host).changes == []
    uninstall(host)
    assert tree(scratch_home) == before


@pytest.mark.parametrize("mine", [MINE, {}])
def test_only_ours_goes_from_settings_that_the_host_has_written_anew(scratch_home, mine):
    path = put(scratch_home, ".claude/settings.json", json.dumps(mine))
    install("claude")
    settings = json.loads(path.read_text()) | {"model": "opus"}
    settings["permissions"]["allow"].append("Read")
    path.write_text(json.dumps(settings, indent=2, sort_keys=True))
    assert install("claude").changes == []
    uninstall("claude")
    allowed = [*mine.get("permissions", {}).get("allow", []), "Read"]
    assert json.loads(path.read_text()) == mine | {
        "model": "opus",
        "permissions": {"allow": allowed},
    }


@pytest.mark.parametrize("deleted", [False, True])
def test_the_users_status_line_is_kept_even_if_we_are_deleted(scratch_home, deleted):
    path = put(scratch_home, ".claude/settings.json", json.dumps(MINE))
    install("claude")
    command = json.loads(path.read_text())["statusLine"]["command"]
    command = command.replace(sys.executable, "/deleted/python") if deleted else command
    given = json.dumps({"context_window": {"used_tokens": 500, "context_window_size": 1000}})
    done = subprocess.run(command, shell=True, input=given, capture_output=True, text=True)
    ours = [] if deleted else ["recall · 50% of 1K"]
    assert (done.stdout.splitlines(), done.stderr, done.returncode) == (
        [f"it's {given}", *ours],
        "",
        0,
    )


def test_a_status_line_that_the_user_has_chosen_since_stays(scratch_home):
    path = put(scratch_home, ".claude/settings.json", json.dumps(MINE))
    install("claude")
    newer = {"statusLine": {"type": "command", "command": "date"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | newer))
    uninstall("claude")
    assert json.loads(path.read_text()) == MINE | newer


@pytest.mark.parametrize(
    "content", ["{oops", "[]", '{"hooks": []}', '{"permissions": {"allow": 1}}']
)
def test_one_broken_file_leaves_all_alone(scratch_home, content):
    put(scratch_home, ".claude/settings.json", content)
    before = tree(scratch_home)
    with pytest.raises(RecallError, match=r"settings\.json"):
        install("claude")
    assert tree(scratch_home) == before


def test_only_tools_that_change_nothing_are_allowed_unasked():
    changing = {tool.name for tool in TOOLS} - set(READING_TOOLS)
    assert changing == {"discard", "extract", "compress"} and len(TOOLS) == len(READING_TOOLS) + 3


def test_the_check_says_what_works_and_what_to_do(scratch_home, recall):
    assert not any(states(recall, "claude").values())
    install("claude")
    path = scratch_home / ".claude/settings.json"
    settings = json.loads(path.read_text()) | {"disableAllHooks": True}
    del settings["hooks"]
    path.write_text(json.dumps(settings))
    assert states(recall, "claude", expect=1) == {
        "tools": True,
        "permissions": True,
        "recap": "it was removed; run `recall-tui install claude`",
        "restores": "it was removed; run `recall-tui install claude`",
        "mid-turn": "it was removed; run `recall-tui install claude`",
        "status line": "disableAllHooks is set in its settings",
        "steering": "disableAllHooks is set in its settings",
    }


def test_on_a_terminal_it_asks_first(scratch_home):
    for answer, installs in ((b"n\n", False), (b"y\nn\n", True)):
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        command = [sys.executable, "-m", "recall_tui", "install", "dsh"]
        subprocess.run(command, stdin=theirs, stdout=theirs, check=True, timeout=60)
        os.close(theirs)
        printed = os.read(ours, 4000)
        assert b"Would add to" in printed
        assert (b"after 30 days" in printed) == installs
        os.close(ours)
        assert (scratch_home / ".dsh/cordis.patch.yml").exists() == installs
