"""Pairs the provider's usage records with the context that each of them describes."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from recall_tui.core.history import History, Message, tally
from recall_tui.core.tokens import Sample, Scale, Tally, anchored, fit, prior

FITTED_MESSAGES = 600
_ANCHOR_MESSAGES = 60
WINDOWS = (200_000, 1_000_000)

# From this many messages on, the host was sending a context smaller by this much.
Saving = tuple[int, Tally]


class ScaleFitter:
    """Keeps a history's scale up to date. Between full fits only the overhead follows the calls."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._scale = Scale()
        self._fitted = self._seen = (-1, 0)  # the history's epoch and length

    def scale(self, savings: Sequence[Saving]) -> Scale:
        history = self._history
        now = (history.epoch, len(history.records))
        grown = now[1] - self._fitted[1]
        if now[0] != self._fitted[0] or grown > min(now[1], FITTED_MESSAGES) // 5:
            self._scale, self._fitted = scale(history, savings), now
        elif now != self._seen and (latest := _latest(history, savings, _ANCHOR_MESSAGES)):
            self._scale = anchored(self._scale, latest)
        self._seen = now
        return self._scale


def _latest(history: History, savings: Sequence[Saving], count: int) -> list[Sample]:
    summary = history.context[history.leading - 1].number if history.leading else 0
    recent = history.context[-count:]
    return _samples(recent, history.total.minus(tally(recent)), savings, after=summary)


def scale(history: History, savings: Sequence[Saving] = ()) -> Scale:
    start = prior(history.about.model)
    found = _latest(history, savings, FITTED_MESSAGES)
    if found or not history.leading:
        return fit(found, start)
    # No call since the host compacted, so learn from the session's first calls.
    opening = [m for m in history.messages[:FITTED_MESSAGES] if m.place != "abandoned"]
    end = next((at for at, m in enumerate(opening) if m.role == "summary" and at), len(opening))
    found = _samples(opening[:end], Tally(), savings, after=0)
    fitted = fit(found, start)
    return (
        replace(fitted, overhead=max(0, found[0].reported - fitted(found[0].tally)))
        if found
        else start
    )


def window(history: History) -> int:
    """The host's own figure, or else the smallest usual window that holds what it has sent."""
    reported = max((message.usage for message in history.messages[-FITTED_MESSAGES:]), default=0)
    peak = reported or Scale()(history.total)
    return history.about.window or next((size for size in WINDOWS if peak <= size), WINDOWS[-1])


def _samples(
    messages: list[Message], total: Tally, savings: Sequence[Saving], after: int
) -> list[Sample]:
    samples = []
    counted, thinking_this_turn = 0, 0
    for at, message in enumerate(messages):
        if message.role == "user":
            thinking_this_turn = 0
        if message.usage and message.number > after:
            total, counted = total.plus(tally(messages[counted:at])), at
            known = bisect_left(savings, message.number, key=lambda saving: saving[0])
            seen = total.minus(savings[known - 1][1]) if known else total
            samples.append(Sample(seen, message.usage, max(0, seen.thinking - thinking_this_turn)))
        thinking_this_turn += tally([message]).thinking if message.role == "assistant" else 0
    return samples
