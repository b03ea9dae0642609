"""Overviews on disk, one file for each session."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import MsgspecError, Struct, msgpack

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.session.files import FileContents, plan_files, subagent_files
from recall_tui.session.loader import open_session
from recall_tui.session.overview.values import Overview, overview_of
from recall_tui.session.session import Session
from recall_tui.store import atomic
from recall_tui.store.home import Home
from recall_tui.store.settings import Settings, with_project
from recall_tui.store.versions import FileVersion, versions_of
from recall_tui.transcript import caches
from recall_tui.transcript.discovery.listings import Listing
from recall_tui.transcript.token_counter import TokenCounter
from recall_tui.usage.prices import table_version

_FOLDER = "overviews"


class _Entry(Struct):
    conditions: str
    files: list[bytes]  # the session's own comes first
    versions: list[FileVersion]
    overview: Overview

    @property
    def paths(self) -> list[Path]:
        return [Path(os.fsdecode(file)) for file in self.files]


def cached(listing: Listing, settings: Settings) -> Overview | None:
    with suppress(RecallError):
        home = Home.locate()
        if (
            (entry := _read(_file(home, listing)))
            and entry.versions == versions_of(entry.paths)
            and entry.conditions == _conditions(home, listing, settings)
        ):
            return entry.overview
    return None


def measure(listing: Listing, settings: Settings) -> Overview:
    """Read the whole session, and keep its overview."""
    home = Home.locate()
    conditions = _conditions(home, listing, settings)
    with open_session(listing.address, settings=settings) as session:
        paths = list(_sources(session))
        versions = versions_of(paths)
        # Read after the versions were taken, so that a change meanwhile is a miss.
        session.refresh()
        overview = overview_of(session, listing.live)
    entry = _Entry(conditions, list(map(os.fsencode, paths)), versions, overview)
    with suppress(OSError):  # a read-only store only makes the next run slow
        file = _file(home, listing)
        home.prepare(file.parent)
        caches.register(home, paths[0], file)
        atomic.stage(file, [msgpack.encode(entry)], durable=False).replace(file)
    return overview


def sessions(home: Home) -> dict[Path, Path | None]:
    """Each file of the cache with its session; None if that cannot be told."""
    entries = ((file, _read(file)) for file in (home.cache / _FOLDER).glob("*.msgpack"))
    return {file: entry.paths[0] if entry else None for file, entry in entries}


def _sources(session: Session) -> Iterator[Path]:
    yield session.path
    yield from plan_files(session)
    yield from subagent_files(session)
    if (
        FileContents.of(session).blobs or FileContents.of(session).losses
    ):  # a blob that is lost or found is a change
        for home in session._state.blobs.homes:
            yield from (home.blobs, *home.blobs.glob("*"))


def _conditions(home: Home, listing: Listing, settings: Settings) -> str:
    """All that an overview depends on besides the session's files."""
    database = hosts.named(listing.host).database
    conditions = (
        with_project(settings, listing.cwd), listing.live, TokenCounter(home).ready,
        table_version(), versions_of([Path(__file__)]), database and database.revision(listing.id),
    )  # fmt: skip
    return hashlib.sha256(repr(conditions).encode()).hexdigest()


def _file(home: Home, listing: Listing) -> Path:
    name = hashlib.sha256(os.fsencode(listing.address)).hexdigest()[:20]
    return home.cache / _FOLDER / f"{name}.msgpack"


def _read(file: Path) -> _Entry | None:
    with suppress(OSError, MsgspecError, UnicodeError):
        return msgpack.decode(file.read_bytes(), type=_Entry)
    return None
