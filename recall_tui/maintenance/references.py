"""The sessions that may point into the store, and the blobs that they reach."""

import os
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from recall_tui import hosts
from recall_tui.core import pointers
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import loads
from recall_tui.hosts import zstd
from recall_tui.hosts.storage import Database
from recall_tui.session.files import FileContents
from recall_tui.session.session import Session
from recall_tui.store import archive, atomic
from recall_tui.store.archive import Entry
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.store.home import PLAN_VERSION, Home, refuse_newer
from recall_tui.store.ledger import quoted_hashes
from recall_tui.store.settings import load_settings
from recall_tui.transcript import blob_format
from recall_tui.transcript.containers import container_of, database_of, locate

IMPORTED = "imported"

_POINTER = re.compile(rb"RCL:[a-z]:([0-9a-f]{12})")
_OVERLAP = len("RCL:o:") + 12
_SCANNED_AT_ONCE = 4 << 20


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

    @property
    def is_missing(self) -> bool:
        """Whether its sessions are gone from their hosts, and from the archive too."""
        return self.orphaned and not any(map(is_archived, self.sessions))


def plan_files(home: Home) -> list[PlanFile]:
    return [read_plan(path) for path in sorted(home.plans.glob("*.jsonl"))]


def known_sessions(home: Home, plans: Iterable[PlanFile], skip_damaged: bool = False) -> list[Path]:
    """A host's fork carries our pointers to a file that has no plan, so every host's are known.

    An archived session with a damaged manifest may need blobs, so it is an error unless skipped.
    """
    entries = archive.entries(home) if skip_damaged else map(Entry.read, archive.folders(home))
    paths = [
        *(path for plan in plans for path in plan.sessions),
        *(home.root / IMPORTED).glob("*/[!.]*"),
        *(path for entry in entries for path in entry.transcripts()),
        *(Path(file.path) for host in hosts.agents() for file in host.session_files(True)),
        *(path for database in _databases() for path in _pruned_in(database)),
    ]
    return [path for path in dict.fromkeys(map(Path.resolve, paths)) if exists(path)]


def exists(session: Path) -> bool:
    """What cannot be looked at may well be there."""
    with suppress(RecallError, OSError):
        if database := database_of(session):
            return any(one.id == session.stem for one in database.sessions())
        return session.is_file()
    return True


def is_archived(session: Path) -> bool:
    """Whether the archive has a copy of the host's file, or rows, at this resolved path."""
    for entry in archive.entries(Home.locate()):
        for name, member in entry.members.items():
            origin = archive.origin_of(name) or locate(member.own_id)
            if origin.name == session.name and origin.resolve() == session:
                return True
    return False


def pointers_in(session: Path) -> set[str]:
    """Every hash that the session mentions, be it in a pointer or in text that quotes one."""
    if database := database_of(session):
        return _mentioned(text.encode() for _, text in database.texts_with("RCL:", session.stem))
    if any(session == database.path().resolve() for database in _databases()):
        raise RecallError(f"cannot read {session}, whose sessions may need blobs", "check its host")
    with _reading(session), session.open("rb") as file:
        if container := container_of(file):
            unpacked = container.unpack(file.read())
            return {*unpacked.blobs, *_mentioned([unpacked.records])}
        return _mentioned(iter(lambda: file.read(_SCANNED_AT_ONCE), b""))


def reachable(blobs: Blobs, named: Iterable[str], quoted: bool = False) -> set[str]:
    """These blobs, with their chunks and inner blocks. Lost ones are included.

    With `quoted`, also every blob whose hash their text merely mentions.
    """
    found, waiting = set[str](), set(named)
    while waiting:
        found.add(blob := waiting.pop())
        with suppress(LostBlobError):
            header = blob_format.load(blobs, blob)  # refuses a newer format, with unknown links
            inner = (pointers.hash_in(op.get("blob", "")) for op, _, _ in header.family)
            mentioned = _hashes_in(blobs.get(blob)) if quoted else ()
            waiting |= {*header.chunks, *filter(None, inner), *mentioned} - found
    return found


def holds_frames(content: bytes) -> bool:
    """Whether a blob has the compressed frames of a log, rather than records."""
    return content.partition(b"\n")[2].startswith(zstd.MAGIC)


def reopen(path: Path) -> Session:
    """Open a session from any folder, although its project may keep blobs in a store of its own."""
    session = Session(path, load_settings())
    if FileContents.of(session).losses and (cwd := session.history.about.cwd):
        with suppress(RecallError, OSError, ValueError):
            if (settings := load_settings(Path(cwd))).store:
                other = Session(path, settings)
                session.close()
                return other
    return session


def read_plan(path: Path) -> PlanFile:
    with _reading(path):
        content = path.read_bytes()
    sessions, damaged = [], False
    for line in content.split(b"\n")[:-1]:
        try:
            entry = loads(line)
            refuse_newer(entry.get("version", 0), f"the plan {path}", PLAN_VERSION)
            if named := entry.get("session") or entry.get("copy"):
                sessions.append(Path(os.fsdecode(bytes.fromhex(named))))
        except (ValueError, TypeError, AttributeError):
            damaged = True
    return PlanFile(path, tuple(dict.fromkeys(sessions)), frozenset(_hashes_in(content)), damaged)


def _hashes_in(content: bytes) -> set[str]:
    """The blobs that a plan or a blob may name. Too many is safe; too few is not."""
    return _mentioned([content]) | quoted_hashes(content)


def _mentioned(chunks: Iterable[bytes]) -> set[str]:
    found: set[bytes] = set()
    carried = b""
    for chunk in chunks:
        chunk = carried + chunk
        found.update(_POINTER.findall(chunk))
        carried = chunk[-_OVERLAP:]
    return set(map(bytes.decode, found))


def _databases() -> list[Database]:
    return [host.database for host in hosts.agents() if host.database]


def _pruned_in(database: Database) -> list[Path]:
    """If the database is unreadable, it is given in place of its sessions, to be reported."""
    try:
        return [locate(id) for id in {id for id, _ in database.texts_with("RCL:")}]
    except RecallError:
        return [database.path()]


def _reading(path: Path) -> AbstractContextManager[None]:
    return atomic.explained(f"read {path}", "it may point to blobs, so make it readable first")
