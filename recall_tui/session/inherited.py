"""The sessions from which a fork inherits, where the host leaves its earlier messages in them."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from recall_tui.core.errors import RecallError
from recall_tui.core.history import Message
from recall_tui.transcript.reader import Reader
from recall_tui.transcript.targets import PARENT, Target

if TYPE_CHECKING:
    from recall_tui.session.state import SessionState

_MOST_ANCESTORS = 20


class Ancestor(NamedTuple):
    prefix: str
    state: "SessionState"
    last: int  # the number of the last message that is inherited


def open_ancestors(
    fork: "SessionState", open_state: Callable[[Path], "SessionState"]
) -> list[Ancestor]:
    """The nearest first, as far as their files are there."""
    found: list[Ancestor] = []
    with suppress(RecallError, OSError):
        while (base := fork.history.about.base) and len(found) < _MOST_ANCESTORS:
            path = fork.reader.host.base_file(fork.path, base)
            if path is None or any(path == one.state.path for one in found):
                break
            fork = open_state(path)
            last = last_message_before(fork.reader, base.end)
            found.append(Ancestor(PARENT * (len(found) + 1), fork, last.number if last else 0))
    return found


def last_message_before(reader: Reader, offset: int) -> Message | None:
    last = None
    for record in reader.history.records:
        if record.source is reader.file and record.start >= offset:
            break
        last = record.message or last
    return last


def inherited(ancestors: list[Ancestor], text: str) -> tuple[Ancestor, Target]:
    """What a target such as `parent:m12` or `parent:m3..m9` names."""
    holder = next((one for one in reversed(ancestors) if text.startswith(one.prefix)), None)
    if holder is None or text.removeprefix(holder.prefix).startswith(PARENT):
        raise RecallError(f"there is no {text}: no such parent of this session is on this machine")
    holder.state.refresh()
    target = holder.state.resolve(text.replace(PARENT, ""))
    if target.last.number > holder.last:
        raise RecallError(f"there is no {text}: the fork was made at {holder.prefix}m{holder.last}")
    return holder, target
