import random

import pytest

from recall_tui import open_session
from recall_tui.core import branches
from tests.support.hosts_in_miniature import Claude


def placed(history):
    return [m.id for m in history.context], [r.on_path for r in history.records], history.leaf.index


@pytest.mark.parametrize("seed", range(8))
def test_following_appends_one_by_one_agrees_with_tracing_the_whole_file(seed, tmp_path):
    pick, host = random.Random(seed), Claude(tmp_path / "whole.jsonl").turn()
    for _ in range(6):
        ids = [record["uuid"] for record in host.records() if "uuid" in record]
        pick.choice([
            host.bookkeep,
            host.compact,
            lambda: host.add({"type": "progress"}),
            lambda ids=ids: host.message("user", "Once more.", pick.choice(ids[-6:])),
        ])()  # fmt: skip
        host.turn(calls=pick.choice([1, 2, 4]))
    first, *lines = host.appended.splitlines(keepends=True)
    (growing := tmp_path / "growing.jsonl").write_bytes(first)
    session = open_session(growing)
    for line in lines:
        with growing.open("ab") as file:
            file.write(line)
        session.refresh()
        whole = open_session(growing).history
        branches.retrace(whole)
        assert placed(session.history) == placed(whole)


def test_parallel_calls_are_followed_without_tracing_again(tmp_path):
    host = Claude(tmp_path / "s.jsonl").turn()
    session = open_session(host.path)
    epoch = session.history.epoch
    host.turn(calls=4)
    session.refresh()
    assert session.history.epoch == epoch
    assert len(session.history.context) == len(session.history.messages)
