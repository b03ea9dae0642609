import pytest

from tests.transcript.media import HTML
from tests.transcript.shapes import BY_NAME
from tests.transcript.test_refused_requests import ASKED, attach, failing, story
from tests.tui.driver import opened

pytestmark = pytest.mark.anyio


async def test_a_refusal_and_its_cause_are_listed_and_mended(tmp_path):
    records = attach(story("claude", ASKED), ("image/png", HTML))
    path = tmp_path / "session.jsonl"
    path.write_bytes(BY_NAME["claude"].plain(failing("claude", records, "[red]No[/] image")))
    async with opened(path) as me:
        await me.sees("⚠ 2 problems")
        await me.press("exclamation_mark")
        assert "bad-image" in me.screen
        await me.press("down")
        await me.sees("[red]No[/] image")
        await me.press("enter", "escape")
        await me.until(lambda: "⚠" not in me.screen)
