"""The manual says what the TUI does."""

import os
import re
import subprocess
import sys

import pytest

from recall_tui.settings import Settings
from recall_tui.tui.actions import ACTIONS, keys_of
from tests.tui.driver import ROOT, opened

TOUR = (ROOT / "docs" / "tour.md").read_text(encoding="utf-8")
KEYS = {"esc": "escape", "enter": "enter", "ctrl+r": "ctrl+r", "#": "number_sign", "/": "slash"}


def test_the_page_of_keys_lists_exactly_the_actions():
    page = (ROOT / "docs" / "keys.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (`.*`) \| `(\w+)` \| (.*) \|$", page)
    listed = {id: (keys.replace("`", "").split(), does) for keys, id, does in rows}
    assert listed == {id: (keys_of(Settings(), id), one.tooltip) for id, one in ACTIONS.items()}


@pytest.mark.anyio
async def test_the_tours_keys_show_what_it_promises(long):
    steps = re.findall(r"(?m)^\| (<kbd>.*</kbd>) \| .* \| `(.*)` \|$", TOUR)
    assert len(steps) > 10
    async with opened(long) as me:
        for typed, promised in steps:
            for text in re.findall(r"<kbd>(.*?)</kbd>", typed):
                await me.type([KEYS[text]] if text in KEYS else text)
            assert promised in me.screen, typed


def test_the_tours_commands_run(tmp_path):
    command = f'recall-tui() {{ "{sys.executable}" -m recall_tui "$@"; }}\n'
    script = command + "".join(re.findall(r"(?s)```sh\n(.*?)```", TOUR))
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path)}
    done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert "READONLY You can't write" in done.stdout
