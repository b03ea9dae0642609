"""Any sequence of operations, writes, reopenings and appends keeps the first two laws."""

import os
import random
import shutil
from collections import Counter

import pytest

from recall_tui import RecallError, open_session
from tests.support.hosts_in_miniature import Claude, Pi, PiVersion1

SEEDS = range(int(os.environ.get("RECALL_TEST_SEEDS", "12")))
OPERATIONS = ("discard", "extract", "compress", "restore", "pin", "unpin", "undo", "redo", "write")


class RandomWalk:
    def __init__(self, host, seed, scratch_home):
        self.host, self.random, self.store = host, random.Random(seed), scratch_home / "recall"
        self.forgetful = seed % 3 == 0
        self.succeeded = Counter()  # the operations that changed something, by name
        for _ in range(5):
            self.append()
        self.session = open_session(host.path)

    def target(self):
        return f"m{self.random.randint(1, len(self.session.history.messages))}"

    def output(self):
        return self.random.choice(list(self.session.history.calls))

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
        before = self.host.path.read_bytes()
        session.write(force=True)
        self.succeeded["write"] += self.host.path.read_bytes() != before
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

    def state(self):
        return self.session.tokens().current, set(self.session.view.steering.pins)

    def attempt(self, operation, *targets, **options):
        """A random target is often refused, and a refusal has to change nothing."""
        self.session.refresh()
        before, hidden = self.state(), len(self.session.view.hidden)
        try:
            getattr(self.session, operation)(*targets, **options)
        except RecallError:
            assert self.state() == before
        else:
            if operation in ("discard", "extract"):  # taking a quote out is no proof of hiding
                self.succeeded[operation] += len(self.session.view.hidden) > hidden
            else:
                self.succeeded[operation] += self.state() != before

    def step(self):
        attempt, pick = self.attempt, self.random.choice
        pick([
            lambda: attempt("discard", pick([self.target, self.range])(), force=True),
            lambda: attempt("discard", self.target(), inputs=True, force=True),
            lambda: attempt("extract", self.output(), note="it compiled", force=True),
            lambda: attempt("compress", self.range(), summary="Work was done.", force=True),
            lambda: attempt("compress", self.range(), force=True),
            lambda: attempt("restore", pick([self.range, self.block])(), deep=pick([False, True])),
            lambda: attempt("restore", self.target()),
            lambda: attempt("pin", pick([self.target(), f"src/file_{pick('123')}*"])),
            lambda: attempt("unpin", pick(self.session.status().pins or ["none"])),
            lambda: attempt("undo"),
            lambda: attempt("redo"),
            lambda: (attempt("undo"), attempt("redo")),
            self.append, self.write, self.write, self.reopen,
        ])()  # fmt: skip

    def finish(self):
        self.write()
        self.session.restore_all()
        self.session.write(force=True)
        assert self.host.path.read_bytes() == self.host.appended
        self.host.assert_valid()


@pytest.mark.parametrize("kind", [Pi, PiVersion1, Claude])
def test_files_stay_valid_and_restore_to_the_original_plus_appends(kind, tmp_path, scratch_home):
    succeeded = Counter()
    for seed in SEEDS:
        print("seed", seed)
        walk = RandomWalk(kind(tmp_path / f"session-{seed}.jsonl"), seed, scratch_home)
        for _ in range(45):
            walk.step()
        walk.finish()
        succeeded += walk.succeeded
    assert [name for name in OPERATIONS if succeeded[name] < len(SEEDS) // 4] == []
