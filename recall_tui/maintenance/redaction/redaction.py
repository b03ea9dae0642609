"""`redact`: finds every place that has a session's secrets, and destroys them there.

Cleaned are the session, its subagents and earlier files, the pruned forks and copies that share its
blobs, the host's own copies of its text, and our store. All else that has a secret is named.
"""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.core.wording import counted
from recall_tui.hosts import zstd
from recall_tui.maintenance import references
from recall_tui.maintenance.redaction import erasure
from recall_tui.maintenance.redaction.erasure import SecretTexts
from recall_tui.maintenance.redaction.places import Place, Places, unread
from recall_tui.maintenance.redaction.records import redacted_blob
from recall_tui.maintenance.redaction.session_file import SessionRedaction, blobs_in_use
from recall_tui.search.text import tokens
from recall_tui.session.session import Session
from recall_tui.store import atomic, index, posix
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.store.home import Home
from recall_tui.transcript import blob_format
from recall_tui.transcript.containers import database_of, locate
from recall_tui.transcript.damage.pointers import stray_blobs

ROTATE = "Rotate the key all the same: the provider was sent it, and backups may have it."

_DATABASE_SUFFIXES = ("-wal", "-shm", "-journal")
# Folders that are not searched: downloads in our cache, and programs in a host's folder.
_SKIPPED = ("models", "tiktoken", "node_modules", "bin", "packages")


@dataclass(slots=True)
class Survey:
    places: list[Place] = field(default_factory=list)  # that are cleaned
    left: list[Place] = field(default_factory=list)  # that are not, each with the reason
    unfinished: bool = False  # an earlier run was cut short


class Redaction:
    """Making one changes nothing. `survey` is the preview, and `apply` destroys."""

    def __init__(self, session: Session, texts: Iterable[str]) -> None:
        texts = list(texts)
        self._secrets, self._clipped = SecretTexts(texts), SecretTexts(texts, clipped=True)
        self._words = [tokens(text) for text in texts if text.strip()]  # as the index has them
        self._session, self._home, self._host = session, Home.locate(), hosts.named(session.format)
        self._targets: list[Session] = []  # those that are cleaned
        self._others: list[Place] = []  # sessions that have a secret, and stay as they are
        self.survey = Survey()
        # Redactions take turns by a lock on the plans' folder. Without it, none is under way.
        plans = self._home.plans
        with posix.locked(plans, shared=True) if plans.is_dir() else nullcontext():
            self._places = Places(session)
            try:
                self._find_sessions()
                self._list_files()
            except BaseException:
                self._places.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._places.close()

    def refuse_if_live(self) -> None:
        for session in (self._session, *self._targets):
            self._redaction(session).refuse_if_live()

    def apply(self) -> list[Place]:
        """Gives the places that a search afterwards still finds, or cannot see into."""
        with atomic.explained(
            f"use the store at {self._home.root}", "check it, or set RECALL_HOME"
        ):
            plans = self._home.prepare(self._home.plans)
        with posix.locked(plans):
            for session in self._targets:  # another redaction may have come first
                session.refresh()
            return self._apply()

    def _apply(self) -> list[Place]:
        self.refuse_if_live()
        redactions = list(map(self._redaction, self._targets))
        for redaction in reversed(redactions):  # forks first, since they may read their parent
            redaction.apply()
        journals = list(filter(None, (redaction.journal() for redaction in redactions)))
        gone = {digest for journal in journals for digest in journal.gone}
        with atomic.explained("finish the redaction", "run this again"):
            failures = list(self._clean_copies(gone))
            with self._home.locked(alone=True):
                self._clean_store({blob for journal in journals for blob in journal.blobs}, gone)
            if failures:
                raise RecallError(f"all else is cleaned, but {failures[0]}")
            for redaction in reversed(redactions):
                redaction.journal_file.unlink(missing_ok=True)
        unreadable = [
            _unreadable(session.path, what)
            for session, journal in zip(self._targets, journals, strict=True)
            for what in dict.fromkeys(journal.unreadable)
        ]
        return [*self._others, *unreadable, *self._remaining(())]

    def _redaction(self, session: Session) -> SessionRedaction:
        return SessionRedaction(session._state, self._secrets, self._clipped)

    def _target_paths(self) -> set[Path]:
        return {session.path.resolve() for session in self._targets}

    # Finding

    def _find_sessions(self) -> None:
        places = self._places
        for session, kind in places.sessions.items():
            self._consider(session, kind)
        related = {session.path.resolve() for session in places.sessions}
        self._others += places.unread
        for path in dict.fromkeys([*places.strangers, *self._in_databases()]):
            try:
                if path not in related and self._has_secret(path, places.blobs_of(path)):
                    self._others.append(Place("another session", path, "run `redact` on it too"))
            except RecallError as error:
                self._others.append(unread("another session", path, error))
        self.survey.left += self._others

    def _consider(self, session: Session, kind: str) -> None:
        redaction = self._redaction(session)
        preview, unfinished = redaction.preview(), redaction.journal_file.exists()
        astray = references.reachable(session._state.blobs, stray_blobs(session._state.reader))
        elsewhere = redaction.in_plan() or any(map(self._blob_holds, astray))
        if not (preview.records or preview.reasoning or unfinished or elsewhere):
            return
        self._targets.append(session)
        self.survey.unfinished |= unfinished
        ids = [
            message.id
            for message in session.history.messages
            if self._secrets.found_in(message.record.body())
        ]
        details = []
        if preview.records:
            listed = f" ({', '.join(ids)})" if ids else ""
            details.append(counted(preview.records, "record") + listed)
        if preview.reasoning:
            details.append(f"later reasoning in {counted(preview.reasoning, 'record')}")
        if session.steps or session.undone_steps:
            details.append("its plan loses its undo history")
        self.survey.places.append(Place(kind, session.path, "; ".join(details)))
        self.survey.left += [_unreadable(session.path, what) for what in preview.unreadable]

    def _in_databases(self) -> Iterator[Path]:
        for database in filter(None, (host.database for host in hosts.agents())):
            with suppress(RecallError):  # then it is among the known sessions, and reported
                rows = database.texts_with("")
                ids = {id for id, text in rows if self._secrets.found_in(text.encode())}
                yield from (locate(id).resolve() for id in sorted(ids))

    def _has_secret(self, path: Path, blobs: set[str]) -> bool:
        if any(map(self._blob_holds, blobs)):
            return True
        if database := database_of(path):
            rows = database.texts_with("", path.stem)
            return any(self._secrets.found_in(text.encode()) for _, text in rows)
        return self._file_holds(path)

    def _list_files(self) -> None:
        of_each = map(self._places.copies_of, self._places.sessions)
        copies = dict.fromkeys(file for files in of_each for file in files)
        places = self.survey.places
        places += [
            Place("the host's copy", file) for file in copies if self._file_or_log_holds(file)
        ]
        theirs = self._needed_by_others()
        ours = (file for file in self._blob_files() if file.stem not in theirs)
        blobs = [file for file in ours if self._blob_holds(file.stem)]
        places += [Place("blob", file) for file in blobs]
        self._others += (missing := list(self._missing_sessions({file.stem for file in blobs})))
        self.survey.left += missing
        places += [
            Place("our file", file)
            for file in self._store_files()
            if self._file_holds(file, ours=True)
        ]
        self.survey.left += self._remaining({place.path.resolve() for place in places})

    def _missing_sessions(self, blobs: set[str]) -> Iterator[Place]:
        for plan in references.plan_files(self._home):
            if plan.is_missing and blobs & references.reachable(self._blobs(), plan.blobs):
                detail = "its blobs lose the text; if it was moved, run `redact` on it too"
                yield Place("missing session", plan.sessions[0], detail)

    def _remaining(self, expected: Iterable[Path]) -> Iterator[Place]:
        """Whatever else has a secret, in the host's folders and in our store."""
        known = {*expected, *(place.path for place in self._others)}
        folders = (*self._host.redactor().folders(), *(home.root for home in self._homes()))
        own = (session.path for session in self._targets)
        for file in dict.fromkeys([*own, *(file for folder in folders for file in _files(folder))]):
            if _main_file(file).resolve() in known:
                continue
            try:
                if _is_blob(file):
                    self._blobs().load(file.stem)
                    found = self._blob_holds(file.stem)
                else:
                    found = erasure.holds(file, self._secrets)
            except FileNotFoundError:
                continue
            except (OSError, RecallError) as error:
                yield unread("file", file, error)
                continue
            if found and _is_blob(file):
                yield Place("blob", file, "another session needs it")
            elif found:
                yield Place("file", file, "it is no copy of the session; check it by hand")

    # Cleaning

    def _clean_copies(self, gone: set[str]) -> Iterator[RecallError]:
        for session in self._places.sessions:
            id, in_database = session.history.about.session_id, bool(database_of(session.path))
            for file in self._places.copies_of(session):
                try:
                    if erasure.is_database(file):
                        dirty = (
                            in_database or self.survey.unfinished or self._file_or_log_holds(file)
                        )
                        erasure.erase_rows(file, id, self._secrets, gone, dirty)
                    elif self._file_holds(file):
                        erasure.overwrite(file, self._secrets)
                except (RecallError, OSError) as error:
                    yield RecallError(str(error))

    def _clean_store(self, had: set[str], gone: set[str]) -> None:
        """`had` are the blobs that the sessions named before they were redacted."""
        own = self._target_paths()
        current = {self._redaction(session).plan_file for session in self._targets}
        for plan in references.plan_files(self._home):  # a plan is named after the first message
            if plan.sessions and plan.sessions[0] in own and plan.path not in current:
                plan.path.unlink()
        self._clean_blobs(had, gone)
        leftovers = [
            file
            for folder in {*(path.parent for path in own), self._home.plans}
            for file in folder.glob(f".*{atomic.SUFFIX}")
            if folder == self._home.plans or self._file_holds(file)
        ]
        leftovers += [f for home in self._homes() for f in home.blobs.glob(f"*/.*{atomic.SUFFIX}")]
        for file in leftovers:
            file.unlink(missing_ok=True)
        for session in self._targets:
            session._search().pause()
        index.erase(self._home, [index.key_of(path) for path in own], self._words)
        for file in self._store_files():
            if not self._file_holds(file, ours=True):
                continue
            cached = file.is_relative_to(self._home.cache) and file.resolve() not in own
            if cached or erasure.is_database(_main_file(file)):
                for suffix in (*_DATABASE_SUFFIXES, ""):
                    Path(f"{_main_file(file)}{suffix}").unlink(missing_ok=True)
            else:
                erasure.overwrite(file, self._clipped)

    def _clean_blobs(self, had: set[str], gone: set[str]) -> None:
        """Each is rewritten under its old name, since a backup or a moved session may need it."""
        blobs, theirs = self._blobs(), self._needed_by_others()
        named = (blob for session in self._targets for blob in blobs_in_use(session._state))
        replaced = references.reachable(blobs, had) - references.reachable(blobs, named)
        formats = self._formats()
        for home in self._homes():
            with Blobs(home).batch() as batch:
                for file in home.blob_files():
                    blob = file.stem
                    if blob in theirs or not (blob in replaced or self._blob_holds(blob)):
                        continue
                    content = self._content(blob)
                    if not content or references.holds_frames(content):
                        file.unlink()  # it is corrupt, or keeps only how records were compressed
                        continue
                    format = formats.get(blob) or self._session.format
                    clean = redacted_blob(content, format, self._secrets, self._clipped, gone)
                    if clean != content:
                        batch.put_as(blob, clean)

    def _formats(self) -> dict[str, str]:
        """By blob. A chunk does not say what its format is, but its block does."""
        blobs, formats = self._blobs(), dict[str, str]()
        for file in self._blob_files():
            with suppress(LostBlobError):
                if (header := blob_format.load(blobs, file.stem)).format:
                    formats |= dict.fromkeys([file.stem, *header.chunks], header.format)
        return formats

    def _store_files(self) -> Iterator[Path]:
        """All but the blobs, the archive, imported files, and the plans of sessions that stay."""
        home, own = self._home, self._target_paths()
        plans = references.plan_files(home)
        theirs = {p.path for p in plans if not p.orphaned and own.isdisjoint(p.sessions[:1])}
        kept_folders = (home.blobs.name, home.archive.name, references.IMPORTED)
        for file in _files(home.root):
            folder = file.relative_to(home.root).parts[0]
            is_kept = folder in kept_folders or file in theirs
            if not is_kept and file.is_file():
                yield file

    def _needed_by_others(self) -> set[str]:
        own = self._target_paths()
        plans, named = references.plan_files(self._home), set[str]()
        for plan in plans:
            if not plan.orphaned and own.isdisjoint(plan.sessions[:1]):
                named |= plan.blobs
        for path in set(references.known_sessions(self._home, plans)) - own:
            with suppress(RecallError):
                named |= references.pointers_in(path)
        return references.reachable(self._blobs(), named)

    def _homes(self) -> list[Home]:
        """The stores that the sessions read, less each one's last: that of the shipped samples."""
        sessions = self._places.sessions
        return list(dict.fromkeys(home for one in sessions for home in one._state.blobs.homes[:-1]))

    def _blobs(self) -> Blobs:
        return Blobs(*self._homes())

    def _blob_files(self) -> list[Path]:
        return [file for home in self._homes() for file in home.blob_files()]

    def _content(self, blob: str) -> bytes:
        with suppress(LostBlobError):
            return self._blobs().load(blob)
        return b""

    def _blob_holds(self, blob: str) -> bool:
        if not (content := self._content(blob)):  # it is corrupt, but some of it may still unpack
            files = (self._session._state.blobs.path(blob, home) for home in self._homes())
            return any(map(self._file_holds, files))
        header, _, records = content.partition(b"\n")
        if references.holds_frames(content):
            records += b"".join(frame.plain for frame in zstd.frames(records))
        return self._clipped.found_in(header) or self._secrets.found_in(records)

    def _file_holds(self, file: Path, ours: bool = False) -> bool:
        with suppress(FileNotFoundError), atomic.explained(f"read {file}", "make it readable"):
            return file.exists() and erasure.holds(file, self._clipped if ours else self._secrets)
        return False

    def _file_or_log_holds(self, file: Path) -> bool:
        return self._file_holds(file) or self._file_holds(Path(f"{file}-wal"))


def _files(folder: Path) -> Iterator[Path]:
    """A folder that cannot be listed is given too, so that reading it fails and is reported."""
    if folder.is_file():
        yield folder
    elif folder.is_dir():
        try:
            for inner in sorted(folder.iterdir()):
                if not inner.is_symlink() and inner.name not in _SKIPPED:
                    yield from _files(inner)
        except OSError:
            yield folder


def _is_blob(file: Path) -> bool:
    return file.suffix == ".zst" and file.parent.parent.name == "blobs"


def _main_file(file: Path) -> Path:
    """The file itself, unless it is one of those that SQLite keeps beside a database."""
    suffix = next((one for one in _DATABASE_SUFFIXES if file.name.endswith(one)), "")
    return file.with_name(file.name.removesuffix(suffix))


def _unreadable(path: Path, what: str) -> Place:
    return Place("unreadable", path, f"{what} has to stay, and may repeat it")
