"""Every place that may have a session's text, which `secrets` searches and `redact` cleans."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import loads
from recall_tui.hosts.jsonl import decode
from recall_tui.maintenance import references
from recall_tui.maintenance.redaction import erasure
from recall_tui.maintenance.redaction.session_file import blobs_in_use, read_journal
from recall_tui.session.files import FileContents, subagent_transcript
from recall_tui.session.secrets import find_secrets
from recall_tui.session.session import Session
from recall_tui.store import archive, handoffs
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.store.home import Home, name_for
from recall_tui.store.masking import detection
from recall_tui.store.masking.detection import Credential
from recall_tui.transcript import blob_format
from recall_tui.transcript.containers import locate
from recall_tui.transcript.partial_reads import records_in

_HEADER_BYTES = 1 << 17
_SEARCHED_AT_ONCE = 4 << 20
_SHORTEST_KEY = 20  # characters


@dataclass(frozen=True, slots=True)
class Place:
    kind: str
    path: Path
    detail: str = ""
    searched: bool = True


def unread(kind: str, path: Path, error: Exception) -> Place:
    cause = error.cause if isinstance(error, RecallError) else getattr(error, "strerror", error)
    return Place(kind, path, f"not searched: {cause}", searched=False)


class Places:
    """Opens a session's subagents, earlier files, and the forks and copies that share its blobs."""

    def __init__(self, session: Session) -> None:
        self.session, self._host, self._opened = session, hosts.named(session.format), ExitStack()
        self.sessions = {session: "session"}  # each with its kind
        self.strangers: list[Path] = []  # all other known sessions
        self.unopened: list[Place] = []  # relatives that are no valid session, such as a torn one
        self.unread: list[Place] = []
        self._plans = references.plan_files(Home.locate())
        self._named: dict[Path, set[str]] = {}
        try:
            session.refresh()
            self._open_related()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def blobs_of(self, path: Path) -> set[str]:
        """Those that a session or its plan names, or did before a redaction that was cut short."""
        if path not in self._named:
            named = references.pointers_in(path)
            named.update(*(plan.blobs for plan in self._plans if plan.sessions[:1] == (path,)))
            if journal := read_journal(Home.locate(), path):
                named |= journal.blobs
            self._named[path] = references.reachable(self.session._state.blobs, named)
        return self._named[path]

    def copies_of(self, session: Session) -> list[Path]:
        """The files that are cleaned as plain text."""
        return host_copies(session) + (self._torn_subagents() if session is self.session else [])

    def _torn_subagents(self) -> list[Path]:
        return [one.path for one in self.unopened if one.kind == "subagent"]

    def _open_related(self) -> None:
        own, relatives = self.session, self._relatives()
        journal = read_journal(Home.locate(), own.path)
        shared = _own_blobs(own) | references.reachable(
            own._state.blobs, journal.blobs if journal else ()
        )
        known = references.known_sessions(Home.locate(), self._plans)
        for path in dict.fromkeys([*sorted(relatives), *known]):
            if path == own.path.resolve():
                continue
            try:
                if path in relatives or (shared and shared & self.blobs_of(path)):
                    other = self._opened.enter_context(references.reopen(path))
                    self.sessions[other] = relatives.get(path, "fork or copy")
                else:
                    self.strangers.append(path)
            except RecallError as error:
                if path in relatives and _is_plain_file(path):
                    self.unopened.append(Place(relatives[path], path))
                    self.strangers += [] if path in self._torn_subagents() else [path]
                else:
                    self.unread.append(unread(relatives.get(path, "another session"), path, error))
        self.unread += [place for session in self.sessions for place in _lost_blobs(session)]

    def _relatives(self) -> dict[Path, str]:
        """Its subagents, its earlier files, and the forks that read its file."""
        own, id = self.session, self.session.history.about.session_id
        calls = {part.call for message in own.history.messages for part in message.parts}
        transcripts = (subagent_transcript(own, call) for call in calls if call)
        found = {path.resolve(): "subagent" for path in transcripts if path}
        for file in self._host.session_files(subagents=True):
            path = Path(file.path).resolve()
            if own.path.resolve().with_suffix("") in path.parents:
                found[path] = "subagent"
            elif file.superseded and file.id == id:
                found[path] = "earlier file"
            elif id and self._inherits(path, id):
                found[path] = "fork or copy"
        for entry in _entries_with(own):
            for name, member in entry.members.items():
                if member.id and (member.id == id or member.subagent or name == entry.main):
                    found.setdefault((entry.folder / name).resolve(), "archived copy")
                    origin = archive.origin_of(name) or locate(member.id)
                    if references.exists(origin):
                        found.setdefault(origin.resolve(), "the host's session")
        return found

    def _inherits(self, path: Path, id: str) -> bool:
        with suppress(OSError, RecallError):
            if opening := records_in(path, 0, _HEADER_BYTES)[:1]:
                base = self._host.format().read(opening[0].data).base
                return base is not None and base.session_id == id
        return False


def host_copies(session: Session) -> list[Path]:
    """The host's saved outputs, prompt history, logs and databases, and our archive's copies."""
    redactor, id = hosts.named(session.format).redactor(), session.history.about.session_id
    files = list(redactor.copies(session.path.resolve(), id))
    for entry in _entries_with(session):
        files.append(entry.folder / archive.MANIFEST)
        side = [name for name, member in entry.members.items() if not member.id]
        files += (entry.folder / name for name in side)
        files += filter(None, map(archive.origin_of, side))
        # The host's history and logs outlast the session's file.
        files += redactor.copies(archive.origin_of(entry.main) or locate(id), id)
    return [file for file in dict.fromkeys(files) if file.is_file() and not file.is_symlink()]


def _entries_with(session: Session) -> list[archive.Entry]:
    """The archive's entries that hold this session, or the file itself."""
    id, path = session.history.about.session_id, session.path.resolve()
    return [
        entry
        for entry in archive.entries(Home.locate(), session.format)
        if entry.folder.resolve() in path.parents
        or archive.name_of(path) in entry.members
        or (id and any(member.id == id for member in entry.members.values()))
    ]


def _is_plain_file(path: Path) -> bool:
    """Whether the file can be read and points to no blob, so that its bytes are all there is."""
    with suppress(RecallError):
        return path.is_file() and not references.pointers_in(path)
    return False


def _own_blobs(session: Session) -> set[str]:
    return references.reachable(session._state.blobs, blobs_in_use(session._state))


def _lost_blobs(session: Session) -> list[Place]:
    lost = {error.blob: error for _, error in FileContents.of(session).losses}
    return [unread("blob", session._state.blobs.path(blob), error) for blob, error in lost.items()]


@dataclass(slots=True)
class Leak:
    credential: Credential
    ids: list[str] = field(default_factory=list)  # of the messages that show it
    places: list[Place] = field(default_factory=list)  # wherever else it is


class Leaks:
    """What looks like a credential."""

    def __init__(self) -> None:
        self._by_value: dict[str, Leak] = {}
        self._searched: set[tuple[Path, str]] = set()
        self.unread: list[Place] = []

    @classmethod
    def of(cls, session: Session) -> Self:
        leaks = cls()
        for finding in find_secrets(session):
            ids = [message.id for message in finding.messages]
            leaks._by_value[finding.credential.value] = Leak(finding.credential, ids)
        with Places(session) as places:
            leaks.unread += places.unread
            for one, kind in places.sessions.items():
                leaks._search_session(one, kind)
            for place in places.unopened:
                leaks._search_file(place.path, place)
        return leaks

    @classmethod
    def everywhere(cls, home: Home) -> Self:
        leaks = cls()
        known = references.known_sessions(home, references.plan_files(home))
        for database in filter(None, (host.database for host in hosts.agents())):
            with suppress(RecallError):  # then it is among the known sessions, and reported
                known += [locate(one.id).resolve() for one in database.sessions()]
        for path in dict.fromkeys(known):
            try:
                with references.reopen(path) as session:
                    leaks.unread += _lost_blobs(session)
                    leaks._search_session(session, "session")
            except RecallError as error:
                if _is_plain_file(path):
                    leaks._search_file(path, Place("session", path))
                else:
                    leaks.unread.append(unread("session", path, error))
        for file in home.blob_files():
            leaks._search_blob(Blobs(home), file.stem, Place("blob", file))
        return leaks

    @property
    def found(self) -> list[Leak]:
        """Without the starts of a key that a clipped or streamed copy of it has left."""
        values = sorted(self._by_value)
        starts = {one for one, later in pairwise(values) if later.startswith(one)}
        return [leak for value, leak in self._by_value.items() if leak.ids or value not in starts]

    def _search_session(self, session: Session, kind: str) -> None:
        """What its blobs and our files about it have is put down to the session."""
        place, home = Place(kind, session.path), Home.locate()
        self._search_file(session.path, place)
        blobs, reported = session._state.blobs, {one.path for one in self.unread}
        for blob in sorted(_own_blobs(session)):  # not all that looks like a hash names a blob
            if blobs.has(blob) or (blobs.path(blob).exists() and blobs.path(blob) not in reported):
                self._search_blob(blobs, blob, place)
        ours = [session._state.plan.ledger.path, *home.live.glob(f"{name_for(session.path)}.*")]
        for folder, source in handoffs.sources(home).items():
            if source.resolve() == session.path.resolve():
                ours += folder.iterdir()
        for file in filter(Path.exists, ours):
            self._search_file(file, place, with_names=False)
        for file in host_copies(session):
            self._search_file(
                file, Place("the host's copy", file), session.history.about.session_id
            )

    def _search_file(self, file: Path, place: Place, id: str = "", with_names: bool = True) -> None:
        try:
            searched = (file, id if erasure.is_database(file) else "")
            if searched not in self._searched:
                self._searched.add(searched)
                self._search(_texts(erasure.contents_of(file, id), with_names), place)
        except (OSError, sqlite3.Error, RecallError) as error:
            self.unread.append(unread(place.kind, file, error))

    def _search_blob(self, blobs: Blobs, blob: str, place: Place) -> None:
        if place.kind == "blob" and (blobs.path(blob), "") in self._searched:
            return
        self._searched.add((blobs.path(blob), ""))
        try:
            if references.holds_frames(blobs.get(blob)):  # its records have blobs of their own
                return
            header = blob_format.load(blobs, blob)
            self._search(_strings(header.operation, with_names=False), place)
            if not header.chunks:
                self._search(_texts(blob_format.bodies(blobs, blob), with_names=True), place)
        except LostBlobError as error:
            self.unread.append(unread("blob", blobs.path(blob), error))

    def _search(self, texts: Iterable[str], place: Place) -> None:
        for credential in (one for text in texts for one in detection.find(text)):
            leak = self._by_value.setdefault(credential.value, Leak(credential))
            if place not in leak.places and not (leak.ids and place.kind == "session"):
                leak.places.append(place)


def _texts(lines: Iterable[bytes], with_names: bool) -> Iterator[str]:
    """JSON is decoded, since its escapes would hide a key. Other lines are searched together."""
    plain = bytearray()
    for line in lines:
        if not line[:1].isspace() and (record := decode(line)[0]):
            yield "\n".join(_strings(record, with_names))
            continue
        plain += line
        if len(plain) > _SEARCHED_AT_ONCE and not plain.startswith((b"{\n", b"[\n")):
            yield plain.decode(errors="replace")
            plain.clear()
    try:
        yield from _strings(loads(bytes(plain)), with_names)
    except ValueError:
        yield plain.decode(errors="replace")


def _strings(value: Any, with_names: bool, name: str = "") -> Iterator[str]:
    """A field's name can show that its value is a password. In our own files, it only misleads."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if len(key) >= _SHORTEST_KEY:  # a map may be keyed by them
                yield key
            yield from _strings(inner, with_names, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner, with_names, name)
    elif isinstance(value, str):
        if value.startswith('{"') and (nested := decode(value.encode())[0]):
            yield from _strings(nested, with_names)
        else:
            yield f"{name}: {value}" if name and with_names else value
