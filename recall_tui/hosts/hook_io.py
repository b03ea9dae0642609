"""The JSON that hosts give a hook or a status line, and take back. They share one shape.

The status line starts several times a turn, so this imports next to nothing.
"""

import json
from typing import NamedTuple

_INPUT_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class HookInput(NamedTuple):
    path: str = ""
    session_id: str = ""
    is_subagent: bool = False  # `path` is then its parent's
    used: int = 0  # tokens, by the host's own measure
    window: int = 0
    # Our extensions add these. A compaction names the first record that stays, or all that go.
    first_kept: str = ""
    compacted: tuple[str, ...] = ()


def read_input(text: str) -> HookInput:
    """Raises ValueError if it is no JSON. Fields of the wrong type count as missing."""
    given = _object(json.loads(text))
    context = _object(given.get("context_window"))
    usage = _object(context.get("current_usage"))
    compacted = given.get("compacted")
    return HookInput(
        _text(given.get("transcript_path")),
        _text(given.get("session_id")),
        bool(given.get("agent_id")),
        _count(context.get("used_tokens")) or sum(_count(usage.get(n)) for n in _INPUT_USAGE),
        _count(context.get("context_window_size")),
        _text(given.get("first_kept")),
        tuple(map(_text, compacted)) if isinstance(compacted, list) else (),
    )


def added_context(text: str) -> dict[str, object]:
    """The answer that has the host append this text to the conversation."""
    return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}


def _object(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 1e12 else 0
