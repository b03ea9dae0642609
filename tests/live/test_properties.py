import random

import pytest

from tests.live.fuzzer import check, operate, sessions
from tests.live.talk import ROUTES, Steered, save, story


def test_any_plan_in_any_request_is_valid_and_shows_the_view(tmp_path):
    opened = sessions(tmp_path)
    for seed in range(400):
        check(opened, random.Random(seed).randrange)


@pytest.mark.parametrize("protocol", ROUTES)
def test_a_running_proxy_sends_what_a_fresh_one_would(tmp_path, protocol):
    choose, path = random.Random(protocol).randrange, save(tmp_path / "session.jsonl", story(4))
    running = Steered(path, protocol)
    for calls in range(5, 40):
        save(path, story(calls - choose(2)))
        if not choose(3):
            with running.session.change("steer", force=True) as draft:
                operate(draft, choose)
        assert running.send(story(calls)) == Steered(path, protocol).send(story(calls))
