"""Copies sessions into the archive, puts them back for their hosts, and forgets them."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Literal

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.hosts.host import Host, SessionPath
from recall_tui.hosts.storage import Database
from recall_tui.maintenance import references
from recall_tui.maintenance.inspection import disk_use
from recall_tui.store import archive, atomic, posix
from recall_tui.store.archive import Entry, Member
from recall_tui.store.blob_stores import blob_store
from recall_tui.store.home import Home, name_for
from recall_tui.transcript.containers import database_of, locate, open_file
from recall_tui.transcript.discovery import lookup
from recall_tui.transcript.discovery.listings import listed
from recall_tui.transcript.discovery.metadata import read_metadata
from recall_tui.transcript.reader import Reader, recognise

State = Literal["archived", "unchanged", "put back", "forgotten", "failed"]

_ROWS = ".rows"  # beside an export, the file with the rest of its rows
_PLAIN_ID = re.compile(r"\w[\w-]{0,99}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Outcome:
    id: str
    host: str
    state: State
    path: Path | None = None  # of the session: in the archive or, once put back, with its host
    files: int = 0
    bytes: int = 0  # as stored
    error: str = ""
    left: tuple[Path, ...] = ()  # the host's files that differ from ours, and were not replaced


def keep(path: Path) -> Outcome:
    """Archive one session, or bring its copy up to date."""
    if entry := archive.entry_of(path):
        return _outcome(entry, "unchanged")
    if database := database_of(path):
        database.revision(path.stem)  # raises if there is no such session
        return _Archiver(hosts.named(path.parent.name)).keep(path)
    with closing(open_file(path, blob_store(None))) as file:
        host = hosts.named(recognise(file)[0].name)
    return _Archiver(host).keep(path.absolute())


def keep_all(unasked: bool = False) -> Iterator[Outcome]:
    """One that fails does not stop the rest.

    `unasked` takes only what a host will delete by itself, and nothing that was forgotten.
    """
    unread: list[str] = []
    archivers = {host.name: _Archiver(host) for host in hosts.agents()}
    for one in listed(None, subagents=False, unread=unread):
        archiver, path = archivers[one.host], locate(one.address)
        try:
            if not (archive.entry_of(path) or (unasked and archiver.can_skip(path, one.cwd))):
                yield archiver.keep(path)
        except RecallError as error:
            yield Outcome(one.id, one.host, "failed", path, error=str(error))
    yield from (Outcome("", "", "failed", error=reason) for reason in unread)


def put_back(path: Path) -> Outcome:
    """The archive keeps its copy. The files count as just used, or the host would sweep them."""
    with _locked():
        entry = _entry_for(path)
        main, database = archive.origin_of(entry.main), hosts.named(entry.host).database
        with atomic.explained(f"put back {entry.id}", "check the folder and the free space"):
            _refuse_to_replace(entry, main)
            left = []
            for name in sorted(entry.members, key=entry.main.__eq__):  # the session itself last
                if (origin := archive.origin_of(name)) and not _put_file(entry, name, origin):
                    left.append(origin)
            if database and not main:
                _put_rows(entry, database)
        done = _outcome(entry, "put back")
        return replace(
            done, path=main or locate(entry.members[entry.main].own_id), left=tuple(left)
        )


def forget(path: Path) -> Outcome:
    """Delete the archive's copy. If the host still has the session, it is not taken unasked."""
    with _locked():
        entry = _entry_for(path)
        done, origin = _outcome(entry, "forgotten"), archive.origin_of(entry.main)
        with atomic.explained(f"forget {entry.id}", "check the store's permissions"):
            if origin and origin.exists():
                _refusal(entry.folder).touch(0o600)
            for inner in filter(Path.is_dir, entry.folder.iterdir()):
                shutil.rmtree(inner)
            shutil.rmtree(entry.folder)  # the manifest goes last, so a second run can finish
        return done


def preview_forgetting(path: Path) -> tuple[Outcome, bool]:
    """What `forget` would delete, and whether that is the only copy."""
    entry = _entry_for(path)
    origin = archive.origin_of(entry.main) or locate(entry.members[entry.main].own_id)
    return _outcome(entry, "archived"), not references.exists(origin)


@dataclass
class _Archiver:
    """Archives any number of one host's sessions, and lists that host's files only once."""

    host: Host
    home: Home = field(default_factory=Home.locate)

    @cached_property
    def _by_path(self) -> dict[Path, SessionPath]:
        return {Path(file.path).resolve(): file for file in self.host.session_files(True)}

    @cached_property
    def _by_id(self) -> dict[str, list[SessionPath]]:
        files = defaultdict(list)
        for file in self._by_path.values():
            files[file.id].append(file)
        return files

    def can_skip(self, path: Path, cwd: str) -> bool:
        folder = self._folder(path)
        if not any(self.host.retention(cwd)) or _refusal(folder).exists():
            return True
        with suppress(RecallError, OSError, KeyError):
            return Entry.read(folder).members[archive.name_of(path)].revision == _revision(path)
        return False

    def keep(self, path: Path) -> Outcome:
        if known := self._by_path.get(path.resolve()):
            path = Path(known.path)
        with _locked(), atomic.explained(f"archive {path}", "check it and the store's free space"):
            folder = self._folder(path)
            old = Entry.read(folder) if (folder / archive.MANIFEST).exists() else Entry(folder)
            new = self._survey(path, folder)
            if old.main and _would_lose(old, new, path):
                _set_aside(old)
                old = Entry(folder)
            changed = [
                name
                for name, member in new.members.items()
                if old.members.get(name) != member or not (folder / name).exists()
            ]
            for name in changed:
                self._copy(new, name)
            # What the host has deleted meanwhile stays, but not a file that it has only renamed.
            renamed = old.members.pop(old.main, None) and old.main not in new.members
            new.members = old.members | new.members
            if changed:
                new.save()
            if renamed:
                (folder / old.main).unlink(missing_ok=True)
            _refusal(folder).unlink(missing_ok=True)
            return _outcome(new, "archived" if changed else "unchanged")

    def _folder(self, path: Path) -> Path:
        """A copy of a session has its id too, so only the host's own file goes by that."""
        known = self._by_path.get(path.resolve())
        id = path.stem if database_of(path) else known.id if known else ""
        return (
            self.home.archive / self.host.name / (id if _PLAIN_ID.fullmatch(id) else name_for(path))
        )

    def _survey(self, path: Path, folder: Path) -> Entry:
        """The entry that the session would have now."""
        entry = Entry(folder)
        if database := database_of(path):
            self._add_rows(entry, database, path.stem)
        else:
            known = self._by_path.get(path.resolve())
            self._add_file(entry, known or SessionPath(folder.name, str(path)))
        entry.main = next(iter(entry.members))
        return entry

    def _add_file(self, entry: Entry, file: SessionPath) -> None:
        path, name = Path(file.path), archive.name_of(Path(file.path))
        if name in entry.members:
            return
        revision, read = _revision(path), read_metadata(self.host, file.path)
        title = self.host.titles().get(file.id) or read.title
        subagent = file.subagent or read.lineage.subagent
        entry.members[name] = Member(revision, file.id, subagent, file.superseded, title)
        earlier = (one for one in self._by_id.get(file.id, ()) if one.superseded)
        for other in (*earlier, *map(self._as_listed, self._linked(path))):
            self._add_file(entry, other)
        for side in self.host.side_files(path, file.id):
            if known := self._by_path.get(side.resolve()):
                self._add_file(entry, known)
            else:
                _add_side_files(entry, [side])
        with path.open("rb") as lines:
            _add_side_files(entry, (file for line in lines for file in self.host.named_files(line)))

    def _as_listed(self, path: Path) -> SessionPath:
        return self._by_path.get(path.resolve()) or SessionPath(path.stem, str(path), True)

    def _linked(self, path: Path) -> list[Path]:
        """Its subagents and, for a fork, the file that holds its start. Damage costs only these."""
        with suppress(RecallError), _read(path) as reader:
            about = reader.history.about
            calls = (call for same_id in reader.history.calls.values() for call in same_id)
            found = [lookup.transcript_of(reader, call) for call in calls]
            found.append(self.host.base_file(path, about.base) if about.base else None)
            folders = {path.stem, about.session_id}
            inside = self.host.subagent_files(path, about.session_id).values()
            found += (file for file in inside if folders.intersection(file.parts[-6:-1]))
            return [file for file in found if file and not archive.entry_of(file)]
        return []

    def _add_rows(self, entry: Entry, database: Database, id: str) -> None:
        sessions = lookup.database_sessions(self.host)
        for one in (one for one in sessions if one.id == id and database.is_id(id)):
            revision = database.revision(id)
            entry.members[f"rows/{id}.json"] = Member(revision, id, one.subagent, title=one.title)
            entry.members[f"rows/{id}{_ROWS}"] = Member(revision)
            texts = (text.encode() for _, text in database.texts_with("/", id))
            _add_side_files(entry, (file for text in texts for file in self.host.named_files(text)))
        for child in sessions:
            if child.parent == id and f"rows/{child.id}.json" not in entry.members:
                self._add_rows(entry, database, child.id)

    def _copy(self, entry: Entry, name: str) -> None:
        target, member = entry.folder / name, entry.members[name]
        self.home.prepare(target.parent)
        if origin := archive.origin_of(name):
            with origin.open("rb") as file:
                archive.write(target, archive.chunks_of(file), os.fstat(file.fileno()).st_mtime_ns)
        elif member.id and (database := self.host.database):
            modified = next(one.modified for one in database.sessions() if one.id == member.id)
            export, others = database.copy_out(member.id)
            archive.write(target.with_suffix(_ROWS), [others], int(modified * 1e9))
            archive.write(target, [export], int(modified * 1e9))


def _add_side_files(entry: Entry, files: Iterable[Path]) -> None:
    for file in files:
        if file.is_file() and not file.is_symlink():
            entry.members.setdefault(archive.name_of(file), Member(_revision(file)))


def _would_lose(old: Entry, new: Entry, path: Path) -> bool:
    """Whether the archive has messages that the host's session no longer does."""
    if old.members[old.main] == new.members.get(old.main) or not old.path.exists():
        return False
    if old.main != new.main and old.main in new.members:  # it stays, as an earlier file
        return False
    with suppress(RecallError):
        if not (database := database_of(path)):
            if _starts_with(path, old.path):
                return False
            return not _keys(old.path) <= _keys(path)
        staged = atomic.stage(old.path, database.copy_out(path.stem)[:1], durable=False)
        try:
            return not _keys(old.path) <= _keys(staged)
        finally:
            staged.unlink()
    return True


def _set_aside(entry: Entry) -> None:
    """It becomes a session of its own, as `ID~1`."""
    ends = (f"~{number}" for number in count(1))
    end = next(end for end in ends if not Path(f"{entry.folder}{end}").exists())
    entry.folder = entry.folder.rename(f"{entry.folder}{end}")
    entry.members[entry.main].id += end
    entry.save()


def _starts_with(path: Path, archived: Path, whole: bool = False) -> bool:
    with path.open("rb") as theirs, archived.open("rb") as ours:
        same = all(theirs.read(len(chunk)) == chunk for chunk in archive.unpack(ours))
        return same and not (whole and theirs.read(1))


def _refuse_to_replace(entry: Entry, main: Path | None) -> None:
    host, id = hosts.named(entry.host), entry.members[entry.main].own_id
    if main and main.exists() and _starts_with(main, entry.path, whole=True):
        return  # an earlier run may have been cut short
    found = main if main and os.path.lexists(main) else lookup.by_id(id, host)
    if found and not archive.entry_of(found):
        place = "its database" if database_of(found) else found
        raise RecallError(f"{host.label} has this session in {place}", "nothing was replaced")


def _put_file(entry: Entry, name: str, origin: Path) -> bool:
    """False if another file is in its place."""
    if not os.path.lexists(origin):
        origin.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (entry.folder / name).open("rb") as file:
            staged = atomic.stage(origin, archive.unpack(file))
        try:
            os.link(staged, origin)  # unlike a rename, this replaces nothing
        finally:
            staged.unlink()
        atomic.sync(origin.parent)
    return origin.is_file() and _starts_with(origin, entry.folder / name, whole=True)


def _put_rows(entry: Entry, database: Database) -> None:
    present = {one.id for one in database.sessions()}
    # The session itself comes last, so that a second run can finish what a first began.
    for path, member in sorted(entry.transcripts().items(), key=lambda one: one[0] == entry.path):
        if member.own_id not in present:
            with archive.opened(path) as export, archive.opened(path.with_suffix(_ROWS)) as others:
                database.put_back(export.read(), others.read())


def _entry_for(path: Path) -> Entry:
    """The archive's entry for a path, which may be an archived file or the host's own."""
    if entry := archive.entry_of(path):
        return entry
    names = {f"rows/{path.stem}.json", *map(archive.name_of, (path.absolute(), path.resolve()))}
    for entry in archive.entries(Home.locate()):
        if entry.main in names:
            return entry
    raise RecallError(f"{path.name} is not archived", "see `recall-tui sessions --archived`")


def _outcome(
    entry: Entry, state: Literal["archived", "unchanged", "put back", "forgotten"]
) -> Outcome:
    used = disk_use(entry.folder / name for name in entry.members)
    return Outcome(entry.id, entry.host, state, entry.path, used.files, used.bytes)


def _refusal(folder: Path) -> Path:
    """An empty file that says not to archive the session unasked."""
    return folder.with_name(f"{folder.name}.forgotten")


def _revision(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _keys(path: Path) -> set[str]:
    with _read(path) as reader:
        return {message.key for message in reader.history.messages}


@contextmanager
def _read(path: Path) -> Iterator[Reader]:
    reader = Reader(path, blob_store(None))
    with closing(reader.file):
        reader.read()
        yield reader


@contextmanager
def _locked() -> Iterator[None]:
    """Keeps out a redaction, which locks the plans' folder, a clean-up, and another archiver."""
    home = Home.locate()
    with atomic.explained(f"use the store at {home.root}", "check it, or set RECALL_HOME"):
        plans, folder = home.prepare(home.plans), home.prepare(home.archive)
    with posix.locked(plans, shared=True), home.locked(), posix.locked(folder):
        yield
