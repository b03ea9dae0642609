"""The files that belong to a session: its blobs, its plan, its subagents' and its parent's."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from recall_tui.core.messages import Call
from recall_tui.session.session import Session
from recall_tui.store.blobs import LostBlobError
from recall_tui.store.live_state import LiveState
from recall_tui.transcript.discovery import lookup


@dataclass(frozen=True, slots=True)
class FileContents:
    path: Path
    blobs: tuple[str, ...]  # those that it points to directly
    losses: tuple[tuple[int, LostBlobError], ...]  # by line
    is_replaced: Callable[[], bool]  # since it was read

    @classmethod
    def of(cls, session: Session) -> Self:
        file, restorer = session._state.reader.file, session._state.reader.restorer
        blobs, losses = (*restorer.pointers, *file.blobs), tuple(restorer.losses)
        return cls(file.path, blobs, losses, lambda: file.movement() == "replaced")


def steering_files(session: Session) -> list[Path]:
    """The files that change when the plan does, and when live steering starts or stops."""
    return [session._state.plan.ledger.path, LiveState(session.path).presence_file]


def subagent_transcript(session: Session, call: Call) -> Path | None:
    """The session of the subagent that this call started."""
    return lookup.transcript_of(session._state.reader, call)


def base_file(session: Session) -> Path | None:
    """The parent's file, for a fork that leaves its earlier messages there."""
    base = session.history.about.base
    return session.host.base_file(session.path, base) if base else None


def inherited_files(session: Session) -> list[tuple[Path, str, int]]:
    """A fork's ancestors, each with the prefix of its ids and the last message inherited."""
    return [(one.state.path, one.prefix, one.last) for one in session._state.ancestors()]


def subagent_files(session: Session) -> list[Path]:
    path, history = session.path.resolve(), session.history
    listed = session.host.subagent_files(path, history.about.session_id)
    folders = {session.path.stem, history.about.session_id}
    files = {file for file in listed.values() if folders.intersection(file.parts[-6:-1])}
    label = re.compile((session.host.subagent_label or "(?!)").encode())
    for call in history.all_calls() if listed or session.host.subagent_label else ():
        # With no files listed, only an id in a result can name one; the rest need no parsing.
        if listed or (call.output and label.search(call.output.message.record.body())):
            files.update(filter(None, [subagent_transcript(session, call)]))
    return sorted(files - {path})
