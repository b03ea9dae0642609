import random
from collections import Counter

import pytest

from tests.live.fuzzer import OPERATIONS, check, operate, sessions
from tests.support.talk import ROUTES, Steered, save, story


def test_any_plan_in_any_request_is_valid_and_shows_the_view(tmp_path):
    opened, succeeded = sessions(tmp_path), Counter()
    for seed in range(400):
        succeeded += check(opened, random.Random(seed).randrange)
    assert [name for name in OPERATIONS if succeeded[name] < 10] == []


@pytest.mark.parametrize("protocol", ROUTES)
def test_a_running_proxy_sends_what_a_fresh_one_would(tmp_path, protocol):
    choose, path = random.Random(protocol).randrange, save(tmp_path / "session.jsonl", story(4))
    running, steered = Steered(path, protocol), 0
    for calls in range(5, 40):
        save(path, story(calls - choose(2)))
        if not choose(3):
            with running.session.change("steer", force=True) as draft:
                operate(draft, choose)
        sent = running.send(story(calls))
        assert sent == Steered(path, protocol).send(story(calls))
        steered += "[RCL:" in str(sent)
    assert steered >= 10
