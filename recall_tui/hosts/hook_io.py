"""The JSON that hosts give a hook or a status line, and take back. They share one shape.

The status line starts several times a turn, so this imports next to nothing.
"""

import json
from collections.abc import Iterator
from typing import NamedTuple

from recall_tui.core.alerts import Quota

_INPUT_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_QUOTA_MINUTES = {"five_hour": 5 * 60, "seven_day": 7 * 24 * 60}
_ROUND_SIZES = (100_000, 50_000, 10_000, 1000)


class Fill(NamedTuple):
    """How full the host says that its context is. A figure that it does not give is 0."""

    used: int = 0
    size: int = 0  # the most that the model takes
    percent: int = 0  # of the window at which the host compacts, which may be smaller than that

    def fits(self, window: int) -> bool:
        """Whether the host's percentage agrees with this window or with `size`, or is no guide."""
        if not (self.used and self.size and 0 < self.percent < 100):
            return True
        gaps = (abs(100 * self.used / one - self.percent) for one in (window, self.size))
        return min(gaps) <= 0.5

    def window(self) -> int:
        """`size` or, if the percentage implies a smaller window, the roundest one that fits it."""
        if self.fits(self.size):
            return self.size
        about = round(100 * self.used / self.percent)
        sizes = (max(step, round(about / step) * step) for step in _ROUND_SIZES)
        return min(self.size, next(filter(self.fits, sizes), about) or self.size)


class HookInput(NamedTuple):
    path: str = ""
    session_id: str = ""
    is_subagent: bool = False  # `path` is then its parent's
    used: int = 0  # these three are a `Fill`
    window: int = 0
    percent: int = 0
    quotas: tuple[Quota, ...] = ()
    # Our extensions add these. A compaction names the first record that stays, or all that go.
    first_kept: str = ""
    compacted: tuple[str, ...] = ()
    event: str = ""

    @property
    def fill(self) -> Fill:
        return Fill(self.used, self.window, self.percent)


def read_input(text: str) -> HookInput:
    """Raises ValueError if it is no JSON. Fields of the wrong type count as missing."""
    try:
        given = _object(json.loads(text.lstrip("\ufeff")))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    context = _object(given.get("context_window"))
    usage = _object(context.get("current_usage"))
    compacted = given.get("compacted")
    return HookInput(
        _text(given.get("transcript_path")),
        _text(given.get("session_id")),
        bool(given.get("agent_id")),
        _count(context.get("used_tokens")) or sum(_count(usage.get(n)) for n in _INPUT_USAGE),
        _count(context.get("context_window_size")),
        _count(context.get("used_percentage")),
        tuple(_quotas(_object(given.get("rate_limits")))),
        _text(given.get("first_kept")),
        tuple(map(_text, compacted)) if isinstance(compacted, list) else (),
        _text(given.get("hook_event_name")),
    )


def _quotas(limits: dict[str, object]) -> Iterator[Quota]:
    for name, minutes in _QUOTA_MINUTES.items():
        if limit := _object(limits.get(name)):
            yield Quota(
                minutes, _count(limit.get("used_percentage")), _count(limit.get("resets_at"))
            )


def has_compaction(records: bytes) -> bool:
    """Knows only the hosts with a status line. Quoted records are escaped, so never match."""
    return b'"compact_boundary"' in records or b'"firstKeptEntry' in records


def added_context(text: str, event: str = "") -> dict[str, object]:
    """The answer that has the host append this text to the conversation."""
    answer = {"hookEventName": event or "SessionStart", "additionalContext": text}
    return {"hookSpecificOutput": answer}


def _object(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 1e12 else 0
