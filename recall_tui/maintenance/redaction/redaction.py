"""`redact`: finds every place that has a session's secrets, and destroys them there.

Cleaned are the session, its subagents and earlier files, the pruned forks and copies that share its
blobs, the host's own copies of its text, and our store. All else that has a secret is named.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import loads
from recall_tui.core.wording import counted
from recall_tui.hosts import zstd
from recall_tui.hosts.jsonl import decode
from recall_tui.maintenance import references
from recall_tui.maintenance.redaction import erasure
from recall_tui.maintenance.redaction.session_file import SessionRedaction, read_journal
from recall_tui.maintenance.sizes import blob_files
from recall_tui.session.session import Session
from recall_tui.store import atomic
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.store.home import Home
from recall_tui.store.masking.texts import SecretTexts
from recall_tui.transcript import blob_format
from recall_tui.transcript.containers import database_of, locate
from recall_tui.transcript.excerpts import records_in

ROTATE = "Rotate the key all the same: the provider was sent it, and backups may have it."

_DATABASE_SUFFIXES = ("-wal", "-shm", "-journal")
_HEADER_BYTES = 1 << 17
# Folders that are not searched: downloads in our cache, and programs in a host's folder.
_SKIPPED = ("models", "tiktoken", "node_modules", "bin", "packages")


@dataclass(frozen=True, slots=True)
class Place:
    kind: str
    path: Path
    detail: str = ""


@dataclass(slots=True)
class Survey:
    places: list[Place] = field(default_factory=list)  # that are cleaned
    left: list[Place] = field(default_factory=list)  # that are not, each with the reason
    unfinished: bool = False  # an earlier run was cut short


class Redaction:
    """Making one changes nothing. `survey` is the preview, and `apply` destroys."""

    def __init__(self, session: Session, texts: Iterable[str]) -> None:
        self._secrets, self._session, self._home = SecretTexts(texts), session, session.home
        self._host, self._opened = hosts.named(session.format), ExitStack()
        self._targets: list[Session] = []  # those that are cleaned
        self._others: list[Place] = []  # sessions that have a secret, and stay as they are
        self.survey = Survey()
        try:
            session.refresh()
            self._find_sessions()
            self._list_files()
        except BaseException:
            self._opened.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def refuse_if_live(self) -> None:
        for session in (self._session, *self._targets):
            SessionRedaction(session.state, self._secrets).refuse_if_live()

    def apply(self) -> list[Place]:
        """Gives the places that a search afterwards still finds, or cannot see into."""
        self.refuse_if_live()
        redactions = self._redactions()
        for redaction in reversed(redactions):  # forks first, since they may read their parent
            redaction.apply()
        journals = list(filter(None, (redaction.journal() for redaction in redactions)))
        gone = {digest for journal in journals for digest in journal.gone}
        with atomic.explained("finish the redaction", "run this again"):
            failures = list(self._clean_copies(gone))
            with self._home.locked(alone=True):
                self._clean_store({blob for journal in journals for blob in journal.blobs})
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

    def _redactions(self) -> list[SessionRedaction]:
        return [SessionRedaction(session.state, self._secrets) for session in self._targets]

    def _target_paths(self) -> set[Path]:
        return {session.path.resolve() for session in self._targets}

    # Finding

    def _find_sessions(self) -> None:
        own, plans = self._session, references.plan_files(self._home)
        family = self._family()
        shared = self._with_chunks(SessionRedaction(own.state, self._secrets).blobs())
        self._consider(own, "session")
        planned = {plan.sessions[0]: plan for plan in plans if plan.sessions}
        known = (*references.known_sessions(self._home, plans), *self._in_databases())
        for path in dict.fromkeys([*sorted(family), *known]):
            if path == own.path.resolve():
                continue
            try:
                named = references.pointers_in(path)
                named |= planned[path].blobs if path in planned else set()
                journal = read_journal(self._home, path)
                named = self._with_chunks(named | (journal.blobs if journal else set()))
                if path in family or named & shared:
                    other = self._opened.enter_context(references.reopen(path))
                    self._consider(other, family.get(path, "fork or copy"))
                elif self._has_secret(path, named):
                    self._others.append(Place("another session", path, "run `redact` on it too"))
            except RecallError as error:
                self._others.append(Place("another session", path, f"not searched: {error.cause}"))
        self.survey.left += self._others

    def _consider(self, session: Session, kind: str) -> None:
        redaction = SessionRedaction(session.state, self._secrets)
        preview, unfinished = redaction.preview(), redaction.journal_file.exists()
        if not (preview.records or preview.reasoning or unfinished or redaction.in_plan()):
            return
        self._targets.append(session)
        self.survey.unfinished |= unfinished
        ids = [
            message.id
            for message in session.history.messages
            if self._secrets.found_in(message.record.body())
        ]
        details = [
            f"{counted(preview.records, 'record')} ({', '.join(ids)})".removesuffix(" ()"),
            f"later reasoning in {counted(preview.reasoning, 'record')}" * bool(preview.reasoning),
            "its plan loses its undo history" * bool(session.steps or session.undone_steps),
        ]
        self.survey.places.append(Place(kind, session.path, "; ".join(filter(None, details))))
        self.survey.left += [_unreadable(session.path, what) for what in preview.unreadable]

    def _family(self) -> dict[Path, str]:
        """Its subagents, its earlier files, and the forks that read its file."""
        own, id = self._session, self._session.history.about.session_id
        calls = {part.call for message in own.history.messages for part in message.parts}
        transcripts = (own.subagent_transcript(call) for call in calls if call)
        found = {path.resolve(): "subagent" for path in transcripts if path}
        for file in self._host.session_files(subagents=True):
            path = Path(file.path).resolve()
            if own.path.resolve().with_suffix("") in path.parents:
                found[path] = "subagent"
            elif file.superseded and file.id == id:
                found[path] = "earlier file"
            elif id and self._inherits(path, id):
                found[path] = "fork or copy"
        return found

    def _inherits(self, path: Path, id: str) -> bool:
        with suppress(OSError, RecallError):
            if opening := records_in(path, 0, _HEADER_BYTES)[:1]:
                base = self._host.format().read(opening[0].data).base
                return base is not None and base.session_id == id
        return False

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
        sessions = dict.fromkeys([self._session, *self._targets])
        copies = dict.fromkeys(file for session in sessions for file in self._copies(session))
        places = self.survey.places
        places += [
            Place("the host's copy", file) for file in copies if self._file_or_log_holds(file)
        ]
        theirs = self._needed_by_others()
        blobs = [file for file in self._blob_files() if file.stem not in theirs]
        places += [Place("blob", file) for file in blobs if self._blob_holds(file.stem)]
        places += [
            Place("our file", file) for file in self._store_files() if self._file_holds(file)
        ]
        self.survey.left += self._remaining({place.path.resolve() for place in places})

    def _copies(self, session: Session) -> list[Path]:
        redactor = hosts.named(session.format).redactor()
        files = redactor.copies(session.path.resolve(), session.history.about.session_id)
        return [file for file in files if file.is_file() and not file.is_symlink()]

    def _remaining(self, expected: Iterable[Path]) -> Iterator[Place]:
        """Whatever else has a secret, in the host's folders and in our store."""
        known = {*expected, *(place.path for place in self._others)}
        folders = (*self._host.redactor().folders(), *(home.root for home in self._homes()))
        own = (session.path for session in self._targets)
        for file in dict.fromkeys([*own, *(file for folder in folders for file in _files(folder))]):
            if _main_file(file).resolve() in known:
                continue
            try:
                found = (
                    self._blob_holds(file.stem)
                    if _is_blob(file)
                    else erasure.holds(file, self._secrets)
                )
            except FileNotFoundError:
                continue
            except OSError as error:
                yield Place("file", file, f"not searched: {error.strerror}")
                continue
            if found and _is_blob(file):
                yield Place("blob", file, "another session needs it")
            elif found:
                yield Place("file", file, "it is not this session's alone; check it by hand")

    # Cleaning

    def _clean_copies(self, gone: set[str]) -> Iterator[RecallError]:
        for session in dict.fromkeys([self._session, *self._targets]):
            id, in_database = session.history.about.session_id, bool(database_of(session.path))
            for file in self._copies(session):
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

    def _clean_store(self, had: set[str]) -> None:
        """`had` are the blobs that the sessions named before they were redacted."""
        redactions, own = self._redactions(), self._target_paths()
        current = {redaction.plan_file for redaction in redactions}
        for plan in references.plan_files(self._home):  # a plan is named after the first message
            if plan.sessions and plan.sessions[0] in own and plan.path not in current:
                plan.path.unlink()
        theirs = self._needed_by_others()
        in_use = theirs | self._with_chunks({b for one in redactions for b in one.blobs_in_use()})
        had = self._with_chunks(had)
        doomed = [
            file
            for file in self._blob_files()
            if (file.stem not in theirs and self._blob_holds(file.stem))
            or (file.stem in had - in_use and self._has_reasoning(file.stem))
        ]
        leftovers = [
            file
            for folder in {*(path.parent for path in own), self._home.plans}
            for file in folder.glob(f".*{atomic.SUFFIX}")
            if folder == self._home.plans or self._file_holds(file)
        ]
        leftovers += [f for home in self._homes() for f in home.blobs.glob(f"*/.*{atomic.SUFFIX}")]
        for file in (*doomed, *leftovers):
            file.unlink(missing_ok=True)
        for session in self._targets:
            session.index.forget()
        for file in self._store_files():
            if not self._file_holds(file):
                continue
            cached = file.is_relative_to(self._home.cache) and file.resolve() not in own
            if cached or erasure.is_database(_main_file(file)):
                for suffix in (*_DATABASE_SUFFIXES, ""):
                    Path(f"{_main_file(file)}{suffix}").unlink(missing_ok=True)
            else:
                erasure.overwrite(file, self._secrets)

    def _store_files(self) -> Iterator[Path]:
        """All but the blobs, and the plans and imported files of the sessions that stay."""
        home, own = self._home, self._target_paths()
        plans = references.plan_files(home)
        theirs = {p.path for p in plans if not p.orphaned and own.isdisjoint(p.sessions[:1])}
        for file in _files(home.root):
            folder = file.relative_to(home.root).parts[0]
            if folder not in (home.blobs.name, references.IMPORTED) and file not in theirs:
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
        return self._with_chunks(named)

    def _homes(self) -> list[Home]:
        """The stores that the sessions read, less each one's last: that of the shipped samples."""
        sessions = (self._session, *self._targets)
        return list(dict.fromkeys(home for one in sessions for home in one.blobs.homes[:-1]))

    def _blob_files(self) -> list[Path]:
        return [file for home in self._homes() for file in blob_files(home)]

    def _content(self, blob: str) -> bytes:
        with suppress(LostBlobError):
            return Blobs(*self._homes()).load(blob)
        return b""

    def _with_chunks(self, blobs: set[str]) -> set[str]:
        headers = (self._content(blob).partition(b"\n")[0] or b"{}" for blob in blobs)
        return blobs | {chunk for header in headers for chunk in loads(header).get("chunks", ())}

    def _blob_holds(self, blob: str) -> bool:
        if not (content := self._content(blob)):  # it is corrupt, but some of it may still unpack
            files = (self._session.blobs.path(blob, home) for home in self._homes())
            return any(map(self._file_holds, files))
        if (records := content.partition(b"\n")[2]).startswith(zstd.MAGIC):
            content += b"".join(frame.plain for frame in zstd.frames(records))
        return self._secrets.found_in(content)

    def _has_reasoning(self, blob: str) -> bool:
        """Also true of streamed pieces and compressed frames, which cannot be looked into."""
        with suppress(LostBlobError):
            for body in blob_format.bodies(Blobs(*self._homes()), blob):
                redactor, record = self._host.redactor(), decode(body)[0]
                if (
                    not record
                    or redactor.streamed(record)
                    or redactor.without_reasoning(record) != record
                ):
                    return True
            return False
        return True

    def _file_holds(self, file: Path) -> bool:
        with suppress(FileNotFoundError), atomic.explained(f"read {file}", "make it readable"):
            return file.exists() and erasure.holds(file, self._secrets)
        return False

    def _file_or_log_holds(self, file: Path) -> bool:
        return self._file_holds(file) or self._file_holds(Path(f"{file}-wal"))


def _files(folder: Path) -> Iterator[Path]:
    if folder.is_file():
        yield folder
    elif folder.is_dir():
        with suppress(OSError):
            for inner in sorted(folder.iterdir()):
                if not inner.is_symlink() and inner.name not in _SKIPPED:
                    yield from _files(inner)


def _is_blob(file: Path) -> bool:
    return file.suffix == ".zst" and file.parent.parent.name == "blobs"


def _main_file(file: Path) -> Path:
    """The file itself, unless it is one of those that SQLite keeps beside a database."""
    suffix = next((one for one in _DATABASE_SUFFIXES if file.name.endswith(one)), "")
    return file.with_name(file.name.removesuffix(suffix))


def _unreadable(path: Path, what: str) -> Place:
    return Place("unreadable", path, f"{what} has to stay, and may repeat it")
