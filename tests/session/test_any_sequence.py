"""Any sequence of operations, writes, reopenings and appends keeps the first two laws."""

import os
import random
import shutil
from contextlib import suppress

import pytest

from recall_tui import RecallError, open_session
from tests.session.hosts_in_miniature import Claude, Pi, PiVersion1

SEEDS = range(int(os.environ.get("RECALL_TEST_SEEDS", "12")))


class Run:
    def __init__(self, host, seed, scratch_home):
        self.host, self.random, self.store = host, random.Random(seed), scratch_home / "recall"
        self.forgetful = seed % 3 == 0
        for _ in range(5):
            self.append()
        self.session = open_session(host.path)

    def target(self):
        return f"m{self.random.randint(1, len(self.session.history.messages))}"

    def range(self):
        count = len(self.session.history.messages)
        first = self.random.randint(1, count)
        return f"m{first}..m{min(count, first + self.random.choice([2, 6, 12, 40]))}"

    def block(self):
        return self.random.choice([block.id for block in self.session.view.all_blocks()] or ["b1"])

    def append(self):
        self.host.turn(calls=self.random.choice([1, 1, 3]))
        if self.random.random() < 0.4:
            self.host.bookkeep()
        # Once there are pointers, a compaction may name one, and then its bytes cannot stay.
        plain = isinstance(self.host, Claude) or b"[RCL:" not in self.host.path.read_bytes()
        if self.random.random() < 0.2 and plain:
            self.host.compact()

    def write(self):
        session = self.session
        session.write(force=True)
        self.host.assert_valid()
        planned = session.timeline()
        self.reopen()
        assert self.session.staged() == []
        assert [(r.id, r.state) for r in self.session.timeline()] == [
            (r.id, r.state) for r in planned
        ]
        sent = self.host.sent()
        for part in (
            p for m in self.session.history.messages for p in m.parts if p.kind == "output"
        ):
            view = self.session.view
            visible = (
                view.state(part.message) == "visible" or part.message.key in view.steering.quotes
            )
            if view.state(part.message) != "compacted":
                assert (f"{part.call.id} step 30" in sent) >= (
                    visible and part.message.place == "context"
                )
                if not visible and not view.blocks and not view.quotes:
                    assert f"{part.call.id} step 30" not in sent

    def reopen(self):
        if self.forgetful and self.random.random() < 0.5:
            shutil.rmtree(self.store / "plans", ignore_errors=True)
        self.session = open_session(self.host.path)

    def step(self):
        session, pick = self.session, self.random.choice
        action = pick([
            lambda: session.discard(pick([self.target, self.range])(), force=True),
            lambda: session.discard(self.target(), inputs=True, force=True),
            lambda: session.extract(self.target(), note="it compiled", force=True),
            lambda: session.compress(self.range(), summary="Work was done.", force=True),
            lambda: session.compress(self.range(), force=True),
            lambda: session.restore(pick([self.range, self.block])(), deep=pick([False, True])),
            lambda: session.restore(self.target()),
            lambda: session.pin(pick([self.target(), f"src/file_{pick('123')}*"])),
            lambda: session.unpin(pick(session.status().pins or ["none"])),
            session.undo, session.redo, self.append, self.write, self.write, self.reopen,
        ])  # fmt: skip
        with suppress(*([] if action in (self.write, self.reopen) else [RecallError])):
            action()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [Pi, PiVersion1, Claude])
def test_files_stay_valid_and_restore_to_the_original_plus_appends(
    kind, seed, tmp_path, scratch_home
):
    host = kind(tmp_path / "session.jsonl")
    run = Run(host, seed, scratch_home)
    for _ in range(45):
        run.step()
    run.write()

    run.session.restore_all()
    run.session.write(force=True)

    assert host.path.read_bytes() == host.appended
    host.assert_valid()
