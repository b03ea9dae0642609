import random

from tests.agent.fuzzing import check, sessions


def test_any_plan_in_any_request_is_valid_and_shows_the_view(tmp_path):
    opened = sessions(tmp_path)
    for seed in range(400):
        check(opened, random.Random(seed).randrange)
