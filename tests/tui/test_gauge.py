import pytest

from tests.support import claude_trees as trees
from tests.support.driver import opened

pytestmark = pytest.mark.anyio


async def test_the_header_marks_a_guessed_window_and_a_record_far_from_our_count(tmp_path):
    records = trees.talk(1, 4)
    for reply, tokens in zip(records[1::2], (5000, 65_000), strict=True):
        reply["message"] |= {"model": "made-up", "usage": {"input_tokens": tokens}}
    async with opened(trees.write(tmp_path / "s.jsonl", records)) as me:
        assert "of ~200K" in me.screen
        assert "the last call reported 65.0K, 59." in me.screen
        assert "unexplained 9" in me.screen
