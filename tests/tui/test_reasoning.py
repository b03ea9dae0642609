"""What a change does to later signed reasoning is said before it and after it."""

import re

import pytest

from tests.support.driver import opened
from tests.support.signing_agent import call

pytestmark = pytest.mark.anyio


def figures(text):
    return re.search(r"save[sd] (\S+) · g[ia]ves? up (\S+) of reasoning", text).groups()


async def test_a_discard_foretells_the_reasoning_that_it_gives_up(agent):
    async with opened(agent.file.path, (120, 40)) as me:
        await me.go_to(call("b"))
        await me.press("k", "j")
        foretold = figures(me.controller.status.text)
        await me.press("d")
        assert figures(me.controller.status.text) == foretold
        await me.press("j")
        assert "−thinking" in me.screen
        assert "This reasoning is left out" in me.screen
        await me.press("m")
        assert "worth a thought" not in me.screen.split("as the model sees it")[1]
        await me.press("u")
        assert "−thinking" not in me.screen


async def test_compress_and_prune_foretell_it_too(agent):
    async with opened(agent.file.path, (120, 40)) as me:
        await me.press("g")
        assert "of reasoning" in me.controller.status.text
        await me.press("c")
        assert figures(me.app.screen.status.text)
        await me.press("escape", "a", "right")
        foretold = re.search(r"(\S+) of later reasoning", me.screen)[1]
        await me.press("enter")
        assert figures(me.controller.status.text)[1] == foretold


async def test_a_write_that_leaves_invalid_reasoning_offers_the_repair(agent):
    session = agent.open()
    session.discard(call("b"))
    session.write()
    agent.turn("e")
    async with opened(agent.file.path) as me:
        await me.press("Z", "enter", "w", "enter")
        assert "Written, but the reasoning" in me.screen
        assert agent.faults()
        await me.press("enter")
        assert "is written" in me.screen
    assert agent.faults() == []
