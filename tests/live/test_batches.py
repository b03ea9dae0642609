"""Auto mode with a model as its writer."""

import threading
from itertools import count

import pytest

from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import load_settings
from tests.support.fake_model import answer_with
from tests.support.provider.server import ModelServer
from tests.support.talk import Steered, output, save, story, text

ACCOUNT = "Baked by the model\n- Ran ./bake for batch_1, batch_2, batch_3 and batch_4"


@pytest.fixture
def auto(tmp_path):
    """A live session with a batch due, whose model answers only once it is released."""
    path, asked, release = tmp_path / "session.jsonl", threading.Event(), threading.Event()

    def start(answer=ACCOUNT, **settings):
        def held(_):
            asked.set()
            release.wait(30)
            return answer

        answer_with(server, held)
        settings |= {"mode": "auto", "writer": "model", "model.endpoint": server.url}
        save(path, story(10))
        live = Steered(path, settings=load_settings(None, {"tiers.step": 5000, **settings}))
        opened.append(live)
        assert output(1) in text(live.send(story(10))) and asked.wait(30)
        return live

    def finish():
        release.set()
        for thread in threading.enumerate():
            if thread.name == "batch":
                thread.join(30)

    opened = []
    with ModelServer() as server:
        server.handle_error = lambda *_: None
        yield start, finish
        for live in opened:
            live.conversations.close()
        finish()


def test_a_batch_is_written_ahead_and_holds_up_no_request(auto):
    start, finish = auto
    live = start()
    save(live.session.path, story(11))
    assert output(1) in text(live.send(story(11))) and not live.session.steps
    finish()
    sent = text(live.send(story(11)))
    assert "Baked by the model" in sent and output(1) not in sent
    assert [step.by for step in live.session.steps] == ["policy"]


def test_a_rejected_summary_becomes_a_digest_with_a_notice(auto):
    start, finish = auto
    live = start(answer="")
    finish()
    assert output(1) not in text(live.send(story(10)))
    assert "used the digest" in LiveState(live.session.path).presence().notice.text


def test_a_full_context_does_not_wait_for_the_model(auto):
    live = auto[0](window=20_000)
    for steps in count(11):
        save(live.session.path, story(steps))
        if output(1) not in text(live.send(story(steps))):
            break
        assert steps < 40
    assert "the context was full" in LiveState(live.session.path).presence().notice.text


def test_a_summary_of_what_was_discarded_meanwhile_is_thrown_away(auto):
    start, finish = auto
    live = start()
    live.session.discard("m3")
    finish()
    assert "Baked by the model" not in text(live.send(story(10)))
