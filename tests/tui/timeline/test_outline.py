import random

import pytest

from recall_tui import open_session
from recall_tui.store.samples import scratch_copy
from recall_tui.tui.timeline.lines import NotSent, SystemAndTools, expanded, key_of, takes_cursor
from recall_tui.tui.timeline.outline import Arrangement, arrange
from tests.support import fake_pi
from tests.support.fixtures import SHARED


@pytest.mark.parametrize(
    "arrangement",
    [Arrangement(flat=True), Arrangement(), Arrangement(open_from=1000), Arrangement(words="make")],
    ids=["flat", "open turns", "folded turns", "filtered"],
)
def test_an_outline_that_grows_is_the_one_that_would_be_built_anew(tmp_path, arrangement):
    debugging = scratch_copy("debugging", tmp_path)
    chance, session, waiting = random.Random(2), open_session(debugging), []
    outline = arrange(session.rows, arrangement)
    for _ in range(60):
        for _ in range(chance.randint(1, 3)):
            if waiting and chance.random() < 0.7:
                fake_pi.answer(debugging, waiting.pop(0), "output\n" * 200)
            elif chance.random() < 0.6:
                waiting.append(fake_pi.call(debugging, "make"))
            else:
                fake_pi.say(debugging, "words", chance.choice(["user", "assistant"]))
        session.refresh()
        outline, anew = (arrange(session.rows, arrangement, old) for old in (outline, None))
        assert list(map(key_of, outline.lines)) == list(map(key_of, anew.lines))
        assert expanded(outline.lines) == expanded(anew.lines)
        assert [outline.find(key_of(line)) for line in anew.lines] == list(range(len(anew.lines)))


def assert_turns_hold_the_flat_list(session):
    """Folding neither drops a row nor lists one twice, and the sizes still add up."""
    folded, flat = (
        arrange(session.rows, Arrangement(open_from=10**9, flat=flat)) for flat in (False, True)
    )
    rows = [line for line in expanded(folded.lines) if not isinstance(line, SystemAndTools)]
    assert list(map(key_of, rows)) == list(map(key_of, flat.lines))
    sent = [line for line in folded.lines if takes_cursor(line) and not isinstance(line, NotSent)]
    tokens = session.tokens()
    assert sum(folded.row(line).tokens for line in sent) == pytest.approx(
        tokens.current + tokens.overhead - session.history.unlisted, rel=0.01
    )


def test_turns_hold_every_row_once_around_blocks_and_pins(tmp_path):
    session = open_session(scratch_copy("long", tmp_path))
    session.pin("m123")
    session.compress("m119..m134")
    assert_turns_hold_the_flat_list(session)


@pytest.mark.parametrize("name", sorted(path.name for path in SHARED.glob("corpus/recent/*")))
def test_turns_hold_every_row_of_a_real_session_once(shared, name):
    with open_session(shared / "corpus/recent" / name) as session:
        assert_turns_hold_the_flat_list(session)
