"""What a person should be told of an agent, and when: a function of its figures and the time.

The status line runs this several times a turn, so it imports next to nothing.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Self

from recall_tui.core.tokens import short
from recall_tui.core.wording import counted, duration

# "waiting" is for the person, in the middle of a turn. "idle" is between turns.
State = Literal["working", "waiting", "idle", "ended", "unknown"]
AlertKind = Literal["waiting", "compacting", "compacted", "cache", "quota"]
Remedy = Literal["", "prune", "dropped"]

_FEW_CALLS = 10
_NEARLY_FULL = 0.9  # of the size at which the host compacts
_COMPACTION_NEWS_SECONDS = 600
_COOLING_SHARE = 0.4  # of the cache's lifetime
_MOST_COOLING_SECONDS = 300
_LEAST_RESENT = 30_000  # tokens; to send fewer again costs cents
_WORTH_A_PRUNE = 0.9  # the most that a pruned request may cost, as a share of the unpruned
_LOW_QUOTA = 90  # percent used


class Quota(NamedTuple):
    """One of a subscription's limits."""

    minutes: int  # the length of its period
    used: float  # percent
    resets: float  # seconds since the epoch


class Outlook(NamedTuple):
    """The figures that alerts rest on. They hold until the session or its plan changes."""

    state: State = "unknown"
    waits_for: str = ""  # masked, and one line
    used: int = 0  # the tokens of the next request
    compacts_at: int | None = None  # None if the host does not
    calls_left: int | None = None  # until then; None if that is too far off to foresee
    compacted: float = 0  # when the host last did, if that is recorded
    cold_at: float = 0  # when the prompt cache expires; 0 if there is none
    lifetime: float = 0  # of the cache, in seconds
    lifetime_known: bool = True  # some providers keep a prompt for anything up to a day
    warmed_until: float = 0  # until then the host renews the cache by itself
    usd_per_token: float | None = None  # to write to the cache
    pruned: int | None = None  # `used` after a prune; None until that is worked out
    quotas: Sequence[Quota] = ()

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Self:
        outlook = cls(*fields)
        return outlook._replace(quotas=[Quota(*one) for one in outlook.quotas])


class Alert(NamedTuple):
    kind: AlertKind  # the name of its switch in the settings
    text: str
    remedy: Remedy = ""  # the command that helps
    occasion: object = None  # the same while the text only counts down, so that it is told once


def alerts(outlook: Outlook, now: float, muted: Collection[str] = ()) -> list[Alert]:
    """The most urgent first."""
    return [alert for alert in _every(outlook, now) if alert.kind not in muted]


def needs_prune_figure(outlook: Outlook, now: float, muted: Collection[str]) -> bool:
    """`Outlook.pruned` is slow to work out, so that waits until an alert would show it."""
    shown = (alert.kind for alert in alerts(outlook, now, muted))
    return outlook.pruned is None and "cache" in shown


def _every(outlook: Outlook, now: float) -> Iterator[Alert]:
    if outlook.state == "waiting":
        what = f": {outlook.waits_for}" if outlook.waits_for else ""
        yield Alert("waiting", f"waiting for you{what}", "", (outlook.used, what))
    low = [one for one in outlook.quotas if one.used >= _LOW_QUOTA and one.resets > now]
    quota = max(low, key=lambda one: (one.used, one.resets), default=None)
    if quota and quota.used >= 100:
        yield _quota(quota, now)
    yield from _compacting(outlook)
    if outlook.state != "ended" and now - outlook.compacted < _COMPACTION_NEWS_SECONDS:
        yield Alert("compacted", "the host has compacted", "dropped", outlook.compacted)
    yield from _cache(outlook, now)
    if quota and quota.used < 100:
        yield _quota(quota, now)


def _compacting(outlook: Outlook) -> Iterator[Alert]:
    limit, calls = outlook.compacts_at, outlook.calls_left
    if limit is None or outlook.state == "ended":
        return
    if outlook.used >= limit:
        text = "compacts at the next call"
    elif calls is not None and calls <= _FEW_CALLS:
        text = f"compacts in ~{counted(max(1, calls), 'call')}"
    elif outlook.used >= limit * _NEARLY_FULL:
        text = f"compacts in {short(limit - outlook.used)} tokens"
    else:
        return
    yield Alert("compacting", text, "prune", outlook.compacted)


def _cache(outlook: Outlook, now: float) -> Iterator[Alert]:
    if not outlook.cold_at or outlook.used < _LEAST_RESENT or outlook.state == "working":
        return
    left = outlook.cold_at - now
    if left <= 0:
        lead = "cache cold" if outlook.lifetime_known else "cache may be cold"
    elif outlook.cold_at <= outlook.warmed_until:
        return
    elif left <= min(_MOST_COOLING_SECONDS, outlook.lifetime * _COOLING_SHARE):
        lead = f"cache {'cold' if outlook.lifetime_known else 'may be cold'} in {_time_left(left)}"
    else:
        return
    price, pruned = outlook.usd_per_token, outlook.pruned
    text = f"{lead}: resuming {'resends' if left <= 0 else 'then resends'} {_size(outlook.used)}"
    text += f", ${outlook.used * price:.2f}" if price else ""
    if pruned is None or pruned > outlook.used * _WORTH_A_PRUNE:
        yield Alert("cache", text, "", (outlook.cold_at, left <= 0))
    else:
        text += f"; a prune makes that {f'${pruned * price:.2f}' if price else _size(pruned)}"
        yield Alert("cache", text, "prune", (outlook.cold_at, left <= 0))


def _quota(quota: Quota, now: float) -> Alert:
    period = duration(quota.minutes * 60).replace(" days", "-day") + " " if quota.minutes else ""
    spent = quota.used >= 100
    used = "used up" if spent else f"{int(quota.used)}% used"
    text = f"{period}quota {used}, resets in {_time_left(quota.resets - now)}"
    return Alert("quota", text, "prune", (quota.minutes, spent))


def _size(tokens: int) -> str:
    return short(round(tokens, -3)).replace(".0", "")


def _time_left(seconds: float) -> str:
    """In whole minutes, so that an alert does not change with each second."""
    return duration(60 * math.ceil(seconds / 60))
