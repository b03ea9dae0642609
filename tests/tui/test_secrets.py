"""Marking and destroying a secret, and handing over."""

import pytest

from tests.support.driver import opened
from tests.support.leaks import KEY, STORY, files_with
from tests.support.shapes import BY_NAME

pytestmark = pytest.mark.anyio


@pytest.fixture
def leaky(scratch_home):
    (path := scratch_home / "session.jsonl").write_bytes(BY_NAME["pi"].content(STORY))
    return path


async def test_a_secret_is_marked_listed_and_destroyed_only_after_asking(leaky, scratch_home):
    async with opened(leaky, (120, 30)) as me:
        await me.sees("‹secret›")
        await me.press("asterisk")
        await me.sees("github-pat")
        await me.press("x")
        await me.sees("later reasoning")
        await me.press("enter", "escape")
        assert files_with([KEY], scratch_home)
        await me.press("x", "enter", "y")
        await me.sees("Rotate the key")
        await me.press("escape")
        await me.until(lambda: "‹secret›" not in me.screen and "[REDACTED]" in me.screen)
    assert files_with([KEY], scratch_home) == []


async def test_a_typed_text_is_not_shown(leaky):
    async with opened(leaky) as me:
        await me.press("ctrl+x")
        await me.type("recalibrating-not-here")
        assert "not-here" not in me.screen
        await me.press("enter")
        await me.sees("does not have that text")


async def test_a_handover_can_be_copied(leaky):
    async with opened(leaky) as me:
        await me.press("greater_than_sign", "end", "enter")
        await me.sees("copied the handover")
        assert "Why do the loaves burn?" in me.app.clipboard and KEY not in me.app.clipboard
