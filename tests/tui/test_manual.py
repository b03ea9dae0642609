"""The manual says what the TUI does."""

import re

import pytest

from recall_tui.store.settings import Settings
from recall_tui.tui.actions import ACTIONS, keys_of
from tests.support.driver import ROOT, opened

GUIDE = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")
KEYS = {"esc": "escape", "enter": "enter", "ctrl+r": "ctrl+r", "/": "slash"}


def test_the_page_of_keys_lists_exactly_the_actions():
    page = (ROOT / "docs" / "keys.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (`.*`) \| `(\w+)` \| (.*) \|$", page)
    listed = {id: (keys.replace("`", "").split(), does) for keys, id, does in rows}
    assert listed == {id: (keys_of(Settings(), id), one.tooltip) for id, one in ACTIONS.items()}


@pytest.mark.anyio
async def test_the_guides_keys_show_what_it_promises(long):
    steps = re.findall(r"(?m)^\| (<kbd>.*</kbd>) \| .* \| `(.*)` \|$", GUIDE)
    assert len(steps) == GUIDE.count("\n| <kbd>") > 0
    async with opened(long) as me:
        for typed, promised in steps:
            for text in re.findall(r"<kbd>(.*?)</kbd>", typed):
                await me.type([KEYS[text]] if text in KEYS else text)
            assert promised in me.screen, typed
