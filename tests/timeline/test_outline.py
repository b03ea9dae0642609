import random

from recall_tui import open_session
from recall_tui.samples import scratch_copy
from recall_tui.timeline.lines import key_of
from recall_tui.timeline.outline import Arrangement, arrange
from tests.tui import fake_pi


def test_an_outline_that_grows_is_the_one_that_would_be_built_anew(tmp_path):
    debugging = scratch_copy("debugging", tmp_path)
    chance, session, waiting = random.Random(2), open_session(debugging), []
    outline = arrange(session.rows, Arrangement())
    for _ in range(60):
        for _ in range(chance.randint(1, 3)):
            if waiting and chance.random() < 0.7:
                fake_pi.answer(debugging, waiting.pop(0), "output\n" * 200)
            elif chance.random() < 0.6:
                waiting.append(fake_pi.call(debugging, "make"))
            else:
                fake_pi.say(debugging, "words", chance.choice(["user", "assistant"]))
        session.refresh()
        outline, anew = (arrange(session.rows, Arrangement(), old) for old in (outline, None))
        assert list(map(key_of, outline.lines)) == list(map(key_of, anew.lines))
        assert [outline.find(key_of(line)) for line in anew.lines] == list(range(len(anew.lines)))
