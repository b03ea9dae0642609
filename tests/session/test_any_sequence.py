"""Any sequence of operations, writes, reopenings and appends loses nothing, and each step
does only what it says.
"""

import os
import random
import re
import shutil
from collections import Counter
from typing import NamedTuple

import pytest

from recall_tui import RecallError, open_session
from recall_tui.core.messages import Message
from recall_tui.core.view import Block
from recall_tui.session.export import export
from recall_tui.session.handoff import write_handover
from tests.support.hosts_in_miniature import Claude, Pi, PiVersion1

SEEDS = range(int(os.environ.get("RECALL_TEST_SEEDS", "12")))
OPERATIONS = (
    "discard", "extract", "compress", "prune", "restore", "pin", "unpin", "undo", "redo", "write",
)  # fmt: skip
PLAN = "Implement the following plan:\n" + "\n".join(f"{n}. Move tariff {n}." for n in range(90))
REPLACED = "quince"  # a word that is only in messages whose content the host has replaced
WORDS = r"Sloe \d+\.|Keep to rule \d\."  # the person's notes and rules
BIG = 123456789012345678901234567890
LARGE_TOKENS = 200


class Sent(NamedTuple):
    """What the model would be sent."""

    tokens: int
    parts: set  # those that it has in full
    text: str
    own_summaries: set
    blocks: set

    @classmethod
    def by(cls, session):
        view, parts, texts = session.view, set(), []
        for item in view.items():
            if isinstance(item, Message):
                shown = [part for part in item.parts if part not in view.hidden]
                parts.update(shown)
                texts += [session.bodies.content(part).text for part in shown]
            else:
                texts.append(item.op.summary if isinstance(item, Block) else item.text)
        text = "\n".join(texts)
        own, blocks = set(re.findall(r"Medlar \d+\.", text)), {b.id for b in view.all_blocks()}
        return cls(session.tokens().current, parts, text, own, blocks)


def with_big_integers(kind):
    class Paying(kind):
        def message(self, role, content, *more, **named):
            for block in content if isinstance(content, list) else ():
                block.get("input", block.get("arguments", {}))["wei"] = BIG
            return super().message(role, content, *more, **named)

    return Paying


class RandomWalk:
    def __init__(self, host, seed, scratch_home):
        self.host, self.random, self.store = host, random.Random(seed), scratch_home / "recall"
        self.forgetful = seed % 3 == 0
        self.succeeded = Counter()  # the operations that changed something, by name
        self.summaries = 0
        if seed % 2:
            host.turn(ask=PLAN)
        for _ in range(5):
            self.append()
        self.session = open_session(host.path)

    def target(self):
        """Not a replaced message: restoring that by its own id asks for the original."""
        return self.random.choice(
            [m for m in self.session.history.messages if not m.replacement]
        ).id

    def own_summary(self):
        self.summaries += 1
        return f"Work was done.\nMedlar {self.summaries}."

    def lines(self):
        first = self.random.randint(1, 29)  # what `write` looks for is in line 31
        return self.random.choice([{"lines": f"{first}:{first + 1}"}, {"grep": "step [12]:"}])

    def note(self):
        return self.random.choice([None, f"Sloe {self.random.randint(1, 99)}."])

    def output(self):
        return self.random.choice(list(self.session.history.calls))

    def range(self):
        count = len(self.session.history.messages)
        first = self.random.randint(1, count)
        return f"m{first}..m{min(count, first + self.random.choice([2, 6, 12, 40]))}"

    def block(self):
        return self.random.choice([block.id for block in self.session.view.all_blocks()] or ["b1"])

    def append(self):
        if isinstance(self.host, Pi) and self.host.id_key and self.random.random() < 0.3:
            asked = self.host.ask(f"Use the {REPLACED} password.")
            self.host.say("Noted.")
            replacement = {"content": [{"type": "text", "text": "Use the vault."}]}
            self.host.add({"type": "context_edit", "targetId": asked, "replacement": replacement})
        self.host.turn(calls=self.random.choice([1, 1, 3]))
        if self.random.random() < 0.4:
            self.host.bookkeep()
        # Once there are pointers, a compaction may name one, and then its bytes cannot stay.
        plain = isinstance(self.host, Claude) or b"[RCL:" not in self.host.path.read_bytes()
        if self.random.random() < 0.2 and plain:
            self.host.compact()

    def write(self):
        session = self.session
        before, modified = self.host.path.read_bytes(), self.host.path.stat().st_mtime_ns
        session.write(force=True)
        assert self.host.path.stat().st_mtime_ns <= modified
        assert set(re.findall(r'"wei": ?([^,}]+)', self.host.path.read_text())) <= {str(BIG)}
        self.succeeded["write"] += self.host.path.read_bytes() != before
        self.host.assert_valid()
        planned = session.timeline()
        self.reopen()
        assert self.session.staged() == []
        assert [(r.id, r.state) for r in self.session.timeline()] == [
            (r.id, r.state) for r in planned
        ]
        handover = write_handover(self.session).text
        assert all(summary in handover for summary in Sent.by(self.session).own_summaries)
        assert REPLACED not in handover + "".join(export(self.session))
        sent = self.host.sent()
        for words in re.findall(WORDS, Sent.by(self.session).text):
            assert words in sent
        for part in (
            p for m in self.session.history.messages for p in m.parts if p.kind == "output"
        ):
            view = self.session.view
            visible = view.state(part.message) == "visible" or any(
                f"{part.call.id} step 30" in quote.text for _, quote in view.quotes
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
        sent = Sent.by(self.session)
        try:
            change = getattr(self.session, operation)(*targets, **options)
        except RecallError:
            assert self.state() == before
        else:
            self.check_step(operation, options, change, sent, Sent.by(self.session))
            if operation in ("discard", "extract"):  # taking a quote out is no proof of hiding
                self.succeeded[operation] += len(self.session.view.hidden) > hidden
            else:
                self.succeeded[operation] += self.state() != before

    def check_step(self, operation, options, change, before, after):
        assert (change.before, change.after) == (before.tokens, after.tokens)
        assert REPLACED not in after.text
        if operation in ("restore", "pin"):
            assert before.parts <= after.parts
            # A block that opens takes its summary and statement along, which may be the larger.
            assert change.after >= change.before or after.blocks < before.blocks
        if operation in ("prune", "compress"):
            assert change.after < change.before or not change.targets
        if operation in ("prune", "compress", "restore", "pin") and PLAN in before.text:
            assert PLAN in after.text
        if operation in ("prune", "compress", "pin") and "summary" not in options:
            assert before.own_summaries <= after.own_summaries
        if operation in ("prune", "compress", "restore", "pin"):
            assert set(re.findall(WORDS, before.text)) <= set(re.findall(WORDS, after.text))
        if change.targets and options.get("note") and operation == "restore":
            assert options["note"] in after.text
        if operation == "pin":
            came = (part for part in after.parts - before.parts if part.tokens > LARGE_TOKENS)
            assert all(map(self.session.view.pins.on_part, came))

    def step(self):
        attempt, pick = self.attempt, self.random.choice
        pick([
            lambda: attempt("discard", pick([self.target, self.range])(), force=True),
            lambda: attempt("discard", self.target(), inputs=True, force=True),
            lambda: attempt("extract", self.output(), note="it compiled", force=True),
            lambda: attempt("compress", self.range(), summary=self.own_summary(), force=True),
            lambda: attempt("compress", self.range(), force=True),
            lambda: attempt("restore", pick([self.range, self.block])(), deep=pick([False, True])),
            lambda: attempt("prune", pick([None, "70%", "30%", "500"])),
            lambda: attempt("restore", self.target()),
            lambda: attempt("restore", self.output(), **self.lines(), note=self.note()),
            lambda: attempt("restore", self.target(), note=self.note()),
            lambda: attempt("pin", f"Keep to rule {pick('123')}."),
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
        walk = RandomWalk(
            with_big_integers(kind)(tmp_path / f"session-{seed}.jsonl"), seed, scratch_home
        )
        for _ in range(52):
            walk.step()
        walk.finish()
        succeeded += walk.succeeded
    assert [name for name in OPERATIONS if succeeded[name] < len(SEEDS) // 4] == []
