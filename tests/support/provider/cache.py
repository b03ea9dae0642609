"""The prompt cache, as the providers document it: breakpoints, look-back and expiry."""

import json
from dataclasses import dataclass
from itertools import accumulate

from tests.support.provider.prompts import digest, messages_of, positions

LOOK_BACK = 20
LIFETIMES = {"5m": 300, "1h": 3600}


@dataclass(frozen=True)
class Usage:
    """Tokens of input. What is neither read from the cache nor written to it is fresh."""

    total: int
    read: int = 0
    written_5m: int = 0
    written_1h: int = 0

    @property
    def written(self):
        return self.written_5m + self.written_1h

    @property
    def fresh(self):
        return self.total - self.read - self.written


@dataclass(frozen=True)
class Step:
    value: object
    ttl: str | None  # set at a breakpoint
    kind: str | None = None


def breakpoints(body):
    """The lifetime that each cache marker of an Anthropic request asks for, in order."""
    return [step.ttl for step in _anthropic_steps(body) if step.ttl]


def _anthropic_steps(body):
    def ttl(holder):
        inner = holder.get("content") if holder.get("type") == "tool_result" else None
        holders = [holder, *inner] if isinstance(inner, list) else [holder]
        markers = (each["cache_control"] for each in holders if each.get("cache_control"))
        return next((marker.get("ttl", "5m") for marker in markers), None)

    steps = [Step(p.value, ttl(p.block), p.block.get("type")) for p in positions(body)]
    if steps and ttl(body):  # a marker on the request stands for one on its last block
        steps[-1] = Step(steps[-1].value, ttl(body), steps[-1].kind)
    return steps


def _automatic_steps(protocol, body):
    """The other providers keep every prefix, unasked."""
    fixed = [body.get(key) for key in ("tools", "instructions", "systemInstruction")]
    return [Step(value, "5m") for value in (fixed, *messages_of(protocol, body))]


class Cache:
    def __init__(self, clock):
        self._clock = clock
        self._entries = {}  # a prefix's digest: (the start of its last use, its lifetime)

    def use(self, protocol, body, total):
        explicit = protocol == "anthropic"
        steps = _anthropic_steps(body) if explicit else _automatic_steps(protocol, body)
        texts = [json.dumps(step.value, sort_keys=True) for step in steps]
        keys = list(accumulate(texts, digest, initial=body.get("model", "")))[1:]
        sizes = list(accumulate(map(len, texts)))
        marked = [at for at, step in enumerate(steps) if step.ttl]
        reached = {at for mark in marked for at in _look_back(steps, mark)}
        now = self._clock()
        hits = [at for at in reached if self._is_fresh(keys[at], now)]
        for at in hits:
            self._entries[keys[at]] = now, self._entries[keys[at]][1]

        def tokens(at):
            return total * sizes[at] // sizes[-1] if at >= 0 else 0

        done = hit = max(hits, default=-1)
        written = dict.fromkeys(LIFETIMES, 0)
        for at in marked:
            if at not in hits:
                self._entries[keys[at]] = now, LIFETIMES[steps[at].ttl]
            if explicit and at > done:
                written[steps[at].ttl] += tokens(at) - tokens(done)
                done = at
        return Usage(total, tokens(hit), written["5m"], written["1h"])

    def _is_fresh(self, key, now):
        used, lifetime = self._entries.get(key, (now, 0))
        return now - used < lifetime


def _look_back(steps, mark):
    """Where a breakpoint looks for an entry. A run of calls, or of results, is one position."""
    counted = 0
    for at in range(mark, -1, -1):
        kind = steps[at].kind
        counted += (
            at == mark or kind not in ("tool_use", "tool_result") or kind != steps[at + 1].kind
        )
        if counted > LOOK_BACK:
            return
        yield at
