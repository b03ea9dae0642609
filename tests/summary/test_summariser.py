import threading

import pytest

from recall_tui.summary.model import Cancelled
from tests.hosts.server import ModelServer, Reply

GOOD = "Tidying\nRead module_0a.py, module_0b.py and module_0c.py; handler_0a is slow."


@pytest.fixture
def answering(story):
    """A session whose model gives this answer, and the server that plays the model."""
    story.work(3)
    with ModelServer() as server:

        def session(text, **settings):
            server.reply_to = lambda _: Reply(text, input_tokens=1)
            return story.open(model__endpoint=server.url, **settings), server

        yield session


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_a_good_summary_by_the_model_is_used(answering, api):
    session, server = answering(GOOD, model__api=api)
    summary = session.summarise("m1..m8")
    assert (summary.text, summary.by, summary.notice) == (GOOD, "model", "")
    assert "Request 0: tidy" in server.requests[0].text and not server.faults


@pytest.mark.parametrize(
    ("text", "reason"),
    [("", "empty"), (GOOD * 400, "no smaller"), ("Some things were read.", "lost key terms")],
    ids=["empty", "long", "vague"],
)
def test_a_poor_summary_falls_back_to_the_digest_with_a_notice(answering, text, reason):
    session, _ = answering(text)
    summary = session.summarise("m1..m8")
    assert summary.by == "digest" and "Request 0: tidy" in summary.text
    assert reason in summary.notice and reason in session.check_summary("m1..m8", text)


def test_the_gate_does_not_ask_for_names_that_only_a_log_printed(story):
    noise = "".join(f"warning: unused local_{number % 9}x\n" for number in range(300))
    story.ask("Why does tile_writer.cpp not link?")
    story.call("bash", noise, command="make tile_test")
    story.say("It needs find_package for zlib.")
    summary = "tile_writer.cpp did not link for want of zlib."
    assert story.open().check_summary("m1..m4", summary) is None


def test_a_model_that_fails_falls_back_too(story):
    story.work(3)
    assert "cannot run" in story.open(model__command="no-such-one").summarise("m1..m8").notice


def test_a_long_range_is_cut_to_what_the_model_can_read(answering):
    session, server = answering(GOOD, model__maxInputChars=3000)
    session.summarise("m1..m16")
    sent = server.requests[0].messages[-1]["content"]
    assert len(sent) < 3400 and "Request 0: tidy" in sent and "Request 8: tidy" in sent


def test_cancelling_is_not_a_reason_to_fall_back(answering):
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(Cancelled):
        answering(GOOD)[0].summarise("m1..m8", cancel=cancel)
