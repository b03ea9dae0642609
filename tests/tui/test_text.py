"""The parts of the TUI that need no screen."""

import random

import pytest

from recall_tui import open_session
from recall_tui.core.terminal import printable
from recall_tui.tui import sections
from recall_tui.tui.actions import ACTIONS
from recall_tui.tui.text import fit_path
from recall_tui.tui.text_layout import Section, lay_out, lines, rows_with

PIECES = [
    "word ",
    "\n",
    "\t",
    "中文",
    "👍",
    "\x1b[31m",
    "\x1b[0m",
    "\r\n",
    "+",
    "\f",
    "x" * 3000,
    "é",
]


def drawn(found, width=40):
    return [line for chunk in lay_out(found, width) for line in lines(chunk)]


@pytest.mark.parametrize("kind", ["log", "code", "diff"])
def test_typesetting_loses_no_character_and_knows_its_height(kind):
    chance = random.Random(1)
    for _ in range(30):
        text = "".join(chance.choices(PIECES, k=chance.randrange(60)))
        chunks = list(lay_out([Section(text, kind, file="a.py")], 37))
        assert [len(lines(chunk)) for chunk in chunks] == [chunk.height for chunk in chunks]
        shown = [line for chunk in chunks for line in lines(chunk)]
        assert all(line.cell_len <= 37 for line in shown)
        assert "".join("".join(line.plain for line in shown).split()) == "".join(
            printable(text).split()
        )


def test_a_logs_colours_are_kept():
    (line,) = drawn([Section("ok \x1b[31mfailed\x1b[0m")])
    assert [(line.plain[s.start : s.end], s.style.color.number) for s in line.spans] == [
        ("failed", 1)
    ]


def test_a_match_is_found_across_a_wrapped_line():
    (chunk,) = lay_out([Section("one\n" + "x" * 17 + "needle")], 10)
    assert rows_with(chunk, "needle") == [2]
    assert rows_with(chunk, "Needle") == []


def test_an_edit_reads_as_a_diff_and_a_file_as_code(long):
    session = open_session(long)

    def kinds(id):
        return [s.kind for s in sections.original(session.rows, session.resolve(id).first.parts[0])]

    assert "patch" in kinds("m140")
    assert kinds("m121")[-1] == "code"


def test_a_long_path_keeps_its_files_name():
    assert fit_path("packages/agent/src/main.ts", 12).plain == "…src/main.ts"


def test_no_two_actions_share_a_key_and_each_explains_itself():
    keys = [key for action in ACTIONS.values() for key in action.keys.split(",")]
    assert len(keys) == len(set(keys))
    assert all(action.tooltip.endswith(".") for action in ACTIONS.values())
