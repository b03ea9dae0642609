"""The prune dialog: what it says before the step is what the step then does."""

import re

import pytest

from recall_tui import open_session
from recall_tui.core.tokens import short
from recall_tui.pruning.policy.proposals import preview
from recall_tui.session.costs import payback_at
from tests.support import fake_pi
from tests.support.driver import opened
from tests.tui.test_summaries import calls  # noqa: F401

pytestmark = pytest.mark.anyio


def foretold(me):
    """The context's size afterwards, and the saving."""
    return re.search(r"→ ~?(\S+) of", me.screen)[1], re.search(r"saves (\S+)", me.screen)[1]


def staged(me):
    tokens = me.session.tokens()
    return short(tokens.current + tokens.overhead), short(me.session.steps[-1].saved)


def fill(session):
    tokens = session.tokens()
    return (tokens.current + tokens.overhead) / tokens.window


@pytest.mark.parametrize("unticking", [(), ("space",), ("j", "space"), ("a", "space", "space")])
async def test_the_figures_follow_the_ticks_and_are_those_staged(long, unticking):
    async with opened(long) as me:
        await me.press("a", "right", "right")
        whole = foretold(me)
        await me.press(*unticking)
        figures = foretold(me)
        assert (figures != whole) == bool(unticking)
        await me.press("enter")
        assert staged(me) == figures


async def test_the_reasoning_given_up_follows_the_ticks(agent):
    async with opened(agent.file.path) as me:
        await me.press("a", "right")
        lost = re.search(r"Gives up +(\S+) of later reasoning", me.screen)[1]
        await me.press("a")
        assert re.search("Gives up +nothing", me.screen)
        await me.press("a", "enter")
        assert f"gave up {lost} of reasoning" in me.controller.status.text


async def test_a_warm_cache_is_given_up_from_the_first_ticked_row_on(story):
    story.work(12)
    async with opened(story.path) as me:
        await me.press("a", "right")
        rows = me.app.screen.proposal.rows
        await me.press("space")
        rest = preview(me.session.draft("policy"), rows[1:])
        lost = payback_at(me.session, rows[1].target, rest.before - rest.after).rewritten
        assert lost and f"{short(lost)} of cache" in me.screen


async def test_budgets_are_shares_of_the_window(long):
    async with opened(long) as me:
        await me.press("a")
        assert re.search(r"stale only .* 32% .* of the window", me.screen)
        await me.answer("b", "1")
        assert "system prompt and tools alone" in me.screen
        await me.answer("ctrl+u", "28%")
        await me.press("enter")
        assert 0.21 < fill(me.session) <= 0.28


async def test_it_says_what_stays_whole_and_why(debugging):
    fake_pi.say(debugging, "Implement the following plan:\n# Mend the build\n1. Link zlib.")
    open_session(debugging).pin("*.cpp")
    async with opened(debugging, (120, 40)) as me:
        await me.press("a", "left")
        assert re.search(
            r"Keeps +the plan in force \(m29, \d+\) · what is pinned: \*.cpp", me.screen
        )
        assert re.search(r"old work: \d+ calls, \d+ turns? ago", me.screen)


async def test_an_edited_summary_is_priced_and_staged_and_outlives_a_change_of_budget(debugging):
    async with opened(debugging) as me:
        await me.press("a", "left")
        before = foretold(me)
        await me.press("e", "ctrl+l", "enter")
        assert "the summary is empty" in me.screen
        await me.type("[b]zlib")
        await me.press("enter", "right", "left")
        assert "1 edited by you" in me.screen and "[b]zlib" in me.screen
        assert (figures := foretold(me)) != before
        await me.press("enter")
        assert me.session.view.blocks[0].op.summary == "[b]zlib" and staged(me) == figures


async def test_rewriting_with_no_model_brings_the_digest_back(debugging):
    async with opened(debugging) as me:
        await me.press("a", "left", "e")
        await me.type("mine ")
        await me.press("enter", "r")
        assert "mine " not in me.screen
        await me.press("r")
        assert "`pi` is not found" in me.screen


async def test_the_agents_summaries_are_shown_before_they_are_staged(debugging, calls):  # noqa: F811
    async with opened(debugging) as me:
        await me.press("a", "left")
        assert re.search("Writer +the digest", me.screen)
        await me.press("A", "y")
        assert "to replace 1 digest" in me.screen and not calls.exists()
        await me.press("enter")
        assert "By the agent" in me.screen and "wrote 1 of 1" in me.screen
        assert not me.session.staged()
        await me.press("r")
        assert calls.read_text() == "call\n" * 2
        figures = foretold(me)
        await me.press("enter")
        assert me.session.view.blocks[0].op.summary.startswith("<data>\nBy the agent")
        assert staged(me) == figures


async def test_going_back_to_the_digest_drops_the_agents_summaries(debugging, calls):  # noqa: F811
    async with opened(debugging) as me:
        await me.press("a", "left", "enter", "y", "A", "n", "enter")
        assert calls.exists() and "By the agent" not in me.session.view.blocks[0].op.summary


async def test_a_model_that_fails_leaves_the_digest_and_says_so(debugging, configure):
    configure(writer="model", model={"command": "false"})
    async with opened(debugging) as me:
        await me.press("a", "left", "enter")
        assert "wrote 0 of 1" in me.screen and "used the digest" in me.screen
        assert "a warning in 1 row" in me.screen
        await me.press("enter")
        assert me.session.view.blocks


async def test_the_prune_is_the_persons_wherever_it_is_listed(long):
    async with opened(long) as me:
        await me.press("a", "enter", "H")
        assert re.search(r"you +prune", me.screen)
        await me.press("escape", "b", "G")
        assert " you " in me.screen and "policy" not in me.screen
        await me.press("enter", "j", "k")
        assert "by you" in me.controller.status.text
