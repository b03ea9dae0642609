"""Reading hidden content: the window, the pages, and explore with and without a model."""

import shlex
import sys
import time

import pytest

from recall_tui import RecallError, open_session
from recall_tui.live.tools.reading import hit_in_context, page
from recall_tui.store.settings import ModelSettings, Settings
from recall_tui.store.settings.definitions import Explore
from tests.support.hosts_in_miniature import Pi, log
from tests.support.provider.server import ModelServer, Reply

OUTPUT = log("build", 900) + "\nfatal: linker ran out of memory\n" + log("more", 900)


@pytest.fixture
def opened(tmp_path):
    """Opens a session whose m7 is a long output, hidden."""
    host = Pi(tmp_path / "s.jsonl").turn().turn(ask="Build it.", output=OUTPUT).turns(3)
    open_session(host.path).discard("m7")
    return lambda **settings: open_session(host.path, settings=Settings(**settings))


class ScriptedModel(ModelServer):
    """Follows its script although no tools are offered; the last reply repeats."""

    def __init__(self, *replies):
        super().__init__()
        self.replies = replies
        self.settings = ModelSettings(endpoint=f"{self.url}/v1", name="large")

    def reply_to(self, request):
        return Reply(self.replies[min(len(self.requests), len(self.replies)) - 1], input_tokens=1)


def test_the_window_shows_the_neighbours_and_what_bears_on_the_query(opened):
    text = hit_in_context(opened(), "m7", "linker memory", characters=3000)
    assert [line.split()[1] for line in text.split("\n") if line.startswith("## ")] == [
        f"m{number}" for number in range(5, 10)
    ]
    assert "901: fatal: linker ran out of memory" in text and "Build it." in text
    assert len(text) <= 3000


def test_the_pages_add_up_to_the_whole_event(opened):
    session = opened()
    count = page(session.show("m5..m8"), "m5..m8").pages
    texts = [page(session.show("m5..m8"), "m5..m8", number).text for number in range(1, count + 1)]
    assert "".join(texts) == session.show("m5..m8")
    assert count > 1 and max(map(len, texts)) <= 8000
    with pytest.raises(RecallError, match=f"1 to {count}"):
        page(session.show("m5..m8"), "m5..m8", count + 1)


@pytest.mark.parametrize("limit", [60, 300, 8000])
def test_with_no_model_the_answer_is_numbered_passages_and_nothing_is_restored(opened, limit):
    session = opened(explore=Explore(max_result_chars=limit))
    before = session.tokens()
    found = session.explore("m7", "why did the linker stop?")
    assert "901: " in found.answer and "linker ran out" in found.answer
    assert len(found.answer) <= limit and not found.by_model
    assert session.tokens() == before


def test_a_block_is_explored_in_its_originals(opened):
    session = opened()
    session.compress("m1..m8", summary="Built.")
    found = session.explore("b1", "linker")
    first, last = found.lines[0]
    assert "fatal: linker ran out of memory" in session.show("b1").split("\n")[first - 1 : last]


def test_a_question_that_nothing_matches_is_told_so_and_shown_the_ends(opened):
    found = opened().explore("m7", "giraffe")
    assert "nothing in m7 matches" in found.warning
    assert (found.lines[0][0], found.lines[-1][1]) == (1, 1801)


def test_a_model_searches_and_reads_and_only_its_conclusion_comes_back(opened):
    with ScriptedModel("SEARCH fatal", "Let me look.\nREAD 1500-1501", "Out of memory.") as model:
        session = opened(model=model.settings, explore=Explore(agent_model="small"))
        found = session.explore("m7", "what went wrong?")
    assert (found.answer, found.by_model) == ("Out of memory.", True)
    first, second, third = model.requests
    assert first.body["model"] == "small" and "fatal" not in first.text
    assert "901: fatal: linker ran out of memory" in second.text
    assert "1501: more step 599" in third.text
    assert "Build it." not in third.text and not model.faults


def test_a_long_conclusion_is_cut(opened):
    with ScriptedModel("word " * 500) as model:
        session = opened(model=model.settings, explore=Explore(max_result_chars=100))
        assert len(session.explore("m7", "linker?").answer) == 100


def test_a_model_that_never_concludes_gives_way_to_the_passages(opened):
    with ScriptedModel("READ 1-2") as model:
        found = opened(model=model.settings).explore("m7", "linker?")
    assert "no conclusion" in found.warning and "901: fatal" in found.answer
    assert len(model.requests) == 9


def test_a_model_that_hangs_is_stopped_at_the_time_limit(opened):
    hangs = ModelSettings(
        command=shlex.join([sys.executable, "-c", "import time; time.sleep(100)"])
    )
    start = time.monotonic()
    found = opened(model=hangs, explore=Explore(timeout_ms=1500)).explore("m7", "linker?")
    assert time.monotonic() - start < 50
    assert "explore.timeoutMs" in found.warning and not found.by_model
