"""Every command that the source advises is run, with a real value in each of its blanks."""

import os
import re
import shlex
from pathlib import Path

import pytest

import recall_tui
from recall_tui import hosts, open_session
from recall_tui.cli.group import cli
from recall_tui.hosts.installer import SIGNATURE
from tests.cli.test_doctor import advised
from tests.support.shapes import BY_NAME

# In backticks, or in a string of its own that is put in them later.
COMMAND = re.compile(r'`recall-tui ([a-z][^`\n]*)`|^ *\w+ = f"recall-tui ([a-z].*)"$', re.MULTILINE)
NO_ADVICE = (
    SIGNATURE, "`recall-tui run` steers it", "recall-tui cannot", "`recall-tui hook`",
    "`recall-tui statusline`:", "re.compile(",
)  # fmt: skip
BLANKS = {
    r"\{'--all' if.*\}": "--all",
    r"\{[^}]*source\.id[^}]*\}": "loaves",
    r"\{[^}]*(blob|source)[^}]*\}": "{blob}",
    r"\{[^}]*host[^}]*\}|\{\}|HOST": "claude",
    r"\{size\}": "--budget",
    r"m\{[^}]*\}|MESSAGE": "m1",
    r"URL": "http://127.0.0.1:9",
    r"\{(?!blob)[^}]*\}|SESSION": "{session}",
}
# These go on until a person ends them, so here only their arguments are parsed.
ENDLESS = ("run", "proxy", "demo", "latest")


def commands():
    found = set()
    for file in Path(recall_tui.__file__).parent.rglob("*.[pj][ys]"):
        lines = file.read_text().splitlines()
        text = "\n".join(line for line in lines if not any(one in line for one in NO_ADVICE))
        for command in map("".join, COMMAND.findall(text)):
            for blank, value in BLANKS.items():
                command = re.sub(blank, value, command)
            found.add(command)
    assert len(found) > 20
    return sorted(found)


@pytest.fixture
def path(scratch_home):
    """Its folder's name has to be quoted."""
    path = scratch_home / ".claude/projects/Jo's bakery/loaves.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes(BY_NAME["claude"].content())
    os.utime(path, (0, 0))
    return path


@pytest.mark.parametrize("command", commands())
def test_an_advised_command_runs(recall, path, command, monkeypatch):
    monkeypatch.chdir(path.parent)
    with open_session(path) as session:
        session.compress("m1..m3", summary="Oven one.")
        session.write()
    blob = re.search(r"RCL:b:(\w+)", path.read_text())[1]
    verb, *words = shlex.split(command.format(session=shlex.quote(str(path)), blob=blob))
    if verb == "latest":
        assert recall("status", verb).stdout
    elif verb in ENDLESS:
        options = cli.get_command(None, verb).make_context(verb, words).params
        assert options.get("command", ["claude"])[0] in hosts.launchers()
    elif "--put-back" in words:
        recall("archive", path)
        path.unlink()
        recall(verb, *words)
        assert path.exists()
    elif verb == "redact":
        assert "To be destroyed" in recall(verb, *words, input="loaves burn").stdout
    else:
        recall(verb, *words)


@pytest.mark.parametrize("asked", [("status",), ("discard", "call_2", "--force")])
def test_what_is_staged_is_written_by_the_command_that_is_printed(recall, path, asked):
    recall("discard", path, "call_1")
    [write] = advised(recall(asked[0], path, *asked[1:]).stdout)
    recall(*write)
    assert "[RCL:o:" in path.read_text()
