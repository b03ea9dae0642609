import time

import pytest
from textual.events import AppBlur

from tests.support import claude_trees as trees
from tests.support.billed_story import Story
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


async def test_an_alert_has_its_key_and_is_sent_once_to_a_terminal_out_of_focus(tmp_path):
    story = Story(tmp_path / "s.jsonl")
    story.time = time.time() - 60
    story.add(type="custom-title", customTitle="Bake\x07\x1b]52;c;x\x9c now").call(0, 9000)
    async with opened(story.path) as me:
        written = []
        me.app._driver.write = written.append
        me.app.post_message(AppBlur())
        for append in (story.compact, lambda: story.say("Go on.")):
            append()
            await me.until(lambda: len(me.session.history.records) == len(story.records))
            await me.sees("the host has compacted")
            await me.settle()
        assert "what went" in me.screen.partition("the host has compacted")[2].splitlines()[0]
    (sent,) = (text for text in written if "]9;" in text)
    assert sent.startswith("\x1b]9;recall · Bake") and sent.endswith("has compacted\x07")
    assert sent[1:-1].isprintable()
