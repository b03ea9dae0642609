"""The sessions that may point into the store: those with a plan, their copies, and all hosts'."""

import os
import re
import sqlite3
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from recall_tui.discovery.places import session_files
from recall_tui.errors import RecallError
from recall_tui.hosts.dsh import frames
from recall_tui.hosts.opencode import database
from recall_tui.session import Session
from recall_tui.settings import load_settings
from recall_tui.store import atomic
from recall_tui.store.home import PLAN_VERSION, Home, refuse_newer
from recall_tui.store.ledger import quoted_hashes
from recall_tui.transcript.containers import locate

IMPORTED = "imported"

_POINTER = re.compile(rb"RCL:[a-z]:([0-9a-f]{12})")
_OVERLAP = len("RCL:o:") + 12
_SCANNED_AT_ONCE = 4 << 20
_TABLES = ("message", "part")  # of OpenCode


@dataclass(frozen=True, slots=True)
class PlanFile:
    path: Path
    sessions: tuple[Path, ...]  # its own, then the copies written from it
    blobs: frozenset[str]
    damaged: bool

    @property
    def orphaned(self) -> bool:
        """None of its sessions is where it was. They may have been deleted, or only moved."""
        return bool(self.sessions) and not any(map(exists, self.sessions))


def plan_files(home: Home) -> list[PlanFile]:
    return [_read_plan(path) for path in sorted(home.plans.glob("*.jsonl"))]


def known_sessions(home: Home, plans: Iterable[PlanFile]) -> list[Path]:
    """A host's fork carries our pointers to a file that has no plan, so every host's are known."""
    paths = [
        *(path for plan in plans for path in plan.sessions),
        *(home.root / IMPORTED).glob("*/[!.]*"),
        *(Path(place.path) for place in session_files(subagents=True)),
        *_pruned_in_opencode(),
    ]
    return [path for path in dict.fromkeys(map(Path.resolve, paths)) if exists(path)]


def exists(session: Path) -> bool:
    """What cannot be looked at may well be there."""
    with suppress(RecallError, OSError):
        if _is_opencode(session):
            return bool(_ask_opencode("SELECT 1 FROM session WHERE id = ?", session.stem))
        return session.is_file()
    return True


def pointers_in(session: Path) -> set[str]:
    """Every hash that the session mentions, be it in a pointer or in text that quotes one."""
    if _is_opencode(session):
        query = "SELECT data FROM {} WHERE session_id = ? AND instr(data, 'RCL:')"
        rows = (_ask_opencode(query.format(t), session.stem) for t in _TABLES)
        return _mentioned(row.encode() for table in rows for row in table)
    if session == database.database().resolve():
        raise RecallError(f"cannot read {session}, whose sessions may need blobs; check OpenCode")
    with _reading(session), session.open("rb") as file:
        if file.peek().startswith(frames.MAGIC):
            unpacked = list(frames.unpack(file.read()))
            origins = {frame.origin for frame in unpacked if frame.origin}
            return origins | _mentioned(frame.plain for frame in unpacked)
        return _mentioned(iter(lambda: file.read(_SCANNED_AT_ONCE), b""))


def hashes_in(content: bytes) -> set[str]:
    """The blobs that a plan or a blob may name. Too many is safe; too few is not."""
    return _mentioned([content]) | quoted_hashes(content)


def reopen(path: Path) -> Session:
    """Open a session from any folder, although its project may keep blobs in a store of its own."""
    session = Session(path, load_settings())
    if session.file.losses and (cwd := session.history.about.cwd):
        with suppress(RecallError, OSError, ValueError):
            if (settings := load_settings(Path(cwd))).store:
                return Session(path, settings)
    return session


def _read_plan(path: Path) -> PlanFile:
    with _reading(path):
        content = path.read_bytes()
    sessions, damaged = [], False
    for line in content.split(b"\n")[:-1]:
        try:
            entry = orjson.loads(line)
            refuse_newer(entry.get("version", 0), f"the plan {path}", PLAN_VERSION)
            if named := entry.get("session") or entry.get("copy"):
                sessions.append(Path(os.fsdecode(bytes.fromhex(named))))
        except (ValueError, TypeError, AttributeError):
            damaged = True
    return PlanFile(path, tuple(dict.fromkeys(sessions)), frozenset(hashes_in(content)), damaged)


def _mentioned(chunks: Iterable[bytes]) -> set[str]:
    found: set[bytes] = set()
    carried = b""
    for chunk in chunks:
        chunk = carried + chunk
        found.update(_POINTER.findall(chunk))
        carried = chunk[-_OVERLAP:]
    return set(map(bytes.decode, found))


def _is_opencode(path: Path) -> bool:
    named = database.SESSION_ID.fullmatch(path.stem)
    return bool(named) and locate(path.stem).resolve() == path


def _pruned_in_opencode() -> list[Path]:
    """An unreadable database stands for its sessions, and so fails by itself like any of them."""
    query = "SELECT DISTINCT session_id FROM {} WHERE instr(data, 'RCL:')"
    try:
        return [locate(id) for table in _TABLES for id in _ask_opencode(query.format(table))]
    except RecallError:
        return [database.database()]


def _ask_opencode(query: str, *values: str) -> list[str]:
    if not (store := database.database().absolute()).is_file():
        return []
    try:
        with closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)) as connection:
            return [row[0] for row in connection.execute(query, values)]
    except sqlite3.Error as error:
        raise RecallError(f"cannot read {store}: {error}; its sessions may need blobs") from None


def _reading(path: Path) -> AbstractContextManager[None]:
    return atomic.explained(f"read {path}", "it may point to blobs, so make it readable first")
