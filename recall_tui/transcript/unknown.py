"""Content that a format cannot read: a little is kept and reported, and much refuses the file."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from recall_tui import hosts
from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.history import History
from recall_tui.core.messages import Message
from recall_tui.core.reports import Unknown
from recall_tui.core.wording import first_few
from recall_tui.hosts.unknown import seems_to_be
from recall_tui.store.masking import masked_line
from recall_tui.transcript.bodies import parsed

_SAMPLE = 50  # records
_LONGEST_TYPE = 40


def unknown_in(history: History) -> tuple[Unknown, ...]:
    """One report for each unknown type of content, in the order of their first lines."""
    unknown = history.unknown.copy()  # another thread may add to it
    counts = Counter(unknown.values())
    first = {kind: part for part, kind in reversed(unknown.items())}
    return tuple(
        Unknown(masked_line(kind, _LONGEST_TYPE), count, first[kind].message.record.line)
        for kind, count in counts.items()
    )


def refuse_if_foreign(path: Path, format: str, history: History) -> None:
    """Refuse another agent's file, which can look like that of the agent it was forked from."""
    if all(message.role == "system" for message in history.messages) and not history.about.base:
        _refuse_if_only_echoes(path, format, history)
    if not history.unknown:
        return
    unread = {part.message for part in history.unknown if _is_unread(history, part.message)}
    origin = seems_to_be(parsed(part.message.record) for part in list(history.unknown)[:_SAMPLE])
    read = [p for m in history.messages for p in m.parts if p not in history.unknown]
    no_replies = len(unread) > 1 and not any(part.message.role == "assistant" for part in read)
    no_results = origin and not any(part.kind == "output" and part.call for part in read)
    if no_replies or no_results or 2 * len(unread) > len(history.messages):
        types = first_few([one.type for one in unknown_in(history)])
        seems = f"seems to be {origin}" if origin else f"resembles the {format} format"
        raise _refusal(f"{path} {seems}, with content that we cannot read ({types})")


def unrecognised(path: Path, opening: Iterable[Json]) -> RecallError:
    if origin := seems_to_be(opening):
        return _refusal(f"{path} seems to be {origin}, which is not a known format")
    return _refusal(f"{path} is not a session in a known format")


def _refuse_if_only_echoes(path: Path, format: str, history: History) -> None:
    host = hosts.named(format)
    if any(map(host.format().is_echo, map(parsed, history.records))):
        raise RecallError(
            f"{path} has only what {host.label} showed on its screen, and none of what it sent",
            "open the session's own file; see `recall-tui sessions`",
        )


def _is_unread(history: History, message: Message) -> bool:
    """An output with an unknown block in it is still read as an output."""
    return all(part in history.unknown and part.kind != "output" for part in message.parts)


def _refusal(cause: str) -> RecallError:
    return RecallError(cause, f"the formats are {', '.join(hosts.NAMES)}")
