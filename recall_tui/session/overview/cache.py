"""Overviews, as entries of the index."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import MsgspecError, msgpack, structs

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.session.files import FileContents, steering_files, subagent_files
from recall_tui.session.loader import open_session
from recall_tui.session.overview import OVERVIEW
from recall_tui.session.overview.values import Overview, overview_of
from recall_tui.session.session import Session
from recall_tui.session.window import with_window_now
from recall_tui.store import index
from recall_tui.store.home import Home
from recall_tui.store.index import Basis, Entry, key_of
from recall_tui.store.settings import Settings, with_project
from recall_tui.transcript.containers import locate
from recall_tui.transcript.discovery.listings import Listing
from recall_tui.transcript.index_upkeep import blob_folders
from recall_tui.transcript.token_counter import TokenCounter
from recall_tui.usage.prices import table_version


def cached(listing: Listing, settings: Settings) -> Overview | None:
    with suppress(RecallError, MsgspecError, UnicodeError):
        home, key = Home.locate(), key_of(locate(listing.address))
        if value := index.cached(home, OVERVIEW, key, _conditions(home, listing, settings)):
            kept, chosen = msgpack.decode(value, type=Overview), with_project(settings, listing.cwd)
            now = with_window_now(kept.tokens, kept.about, listing.host, Path(key), chosen.window)
            pruned = kept.outlook.pruned if now.window == kept.tokens.window else None
            return structs.replace(kept, tokens=now, outlook=kept.outlook._replace(pruned=pruned))
    return None


def measure(listing: Listing, settings: Settings, with_prune: bool = False) -> Overview:
    """Read the whole session, and keep its overview. What a prune would save takes longer."""
    home = Home.locate()
    conditions = _conditions(home, listing, settings)
    with open_session(listing.address, settings=settings) as session:
        basis = Basis.of(_sources(session), conditions)
        session.refresh()  # after the basis was taken, so that a change meanwhile is a miss
        overview = overview_of(session, listing.live, with_prune)
    index.keep(home, OVERVIEW, {key_of(session.path): Entry(basis, msgpack.encode(overview))})
    return overview


def _sources(session: Session) -> Iterator[Path]:
    yield session.path
    yield from steering_files(session)
    yield from subagent_files(session)
    contents = FileContents.of(session)
    if contents.blobs or contents.losses:  # a blob that is lost or found is a change
        yield from blob_folders(session._state.blobs)


def _conditions(home: Home, listing: Listing, settings: Settings) -> str:
    """All that an overview depends on besides the session's files."""
    database = hosts.named(listing.host).database
    conditions = (
        with_project(settings, listing.cwd), listing.live, TokenCounter(home).ready,
        table_version(), database and database.revision(listing.id),
    )  # fmt: skip
    return hashlib.sha256(repr(conditions).encode()).hexdigest()
