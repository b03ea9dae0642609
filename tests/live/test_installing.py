import json
import tomllib

import pytest

from recall_tui import RecallError
from recall_tui.live.install import install, uninstall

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
