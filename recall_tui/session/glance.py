"""What can be said of a large session from the index, without reading all of it again."""

import hashlib
import re
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from msgspec import MsgspecError, Struct, msgpack

from recall_tui.core.errors import RecallError
from recall_tui.core.history import SessionInfo
from recall_tui.core.reports import Status
from recall_tui.session.window import with_window_now
from recall_tui.store import index
from recall_tui.store.home import Home
from recall_tui.store.index import Basis, Entry, key_of
from recall_tui.store.settings import Settings, with_project

SMALLEST_CACHED = 16 << 20  # bytes; a smaller file is read about as fast as the program starts

_STATUS = "status"
_MESSAGE = re.compile(r"m([0-9]{1,9})(?:\.([1-9][0-9]{0,8}))?")


class _KeptStatus(Struct):
    about: SessionInfo
    status: Status


def status_of(session: str, settings: Settings) -> tuple[Status, Settings]:
    """The status, and the settings with those of the session's own project added."""
    from recall_tui.transcript.discovery import liveness  # slow to load, and `show` does without

    path, home = Path(session).expanduser(), Home.locate()
    large = path.is_file() and path.stat().st_size > SMALLEST_CACHED
    basis = Basis()
    if large:
        key = key_of(path)
        basis = Basis.of([key, *sorted(home.plans.glob("*.jsonl")), *sorted(home.blobs.glob("*"))])
        with suppress(KeyError, MsgspecError):
            entry = index.entries(home, _STATUS, key)[key]
            kept = msgpack.decode(entry.value, type=_KeptStatus)
            in_force = with_project(settings, kept.about.cwd)
            holds = entry.basis == basis._replace(conditions=_conditions(in_force))
            if holds and not liveness.owner(path, kept.status.format, kept.about):
                status = kept.status
                now = with_window_now(
                    status.tokens, kept.about, status.format, path, in_force.window
                )
                return replace(status, tokens=now), in_force

    from recall_tui.session.loader import open_session  # a kept status loads none of the engine

    with open_session(session, settings=settings) as opened:
        status = opened.status()
    if large and not status.live:
        with suppress(UnicodeError):
            value = msgpack.encode(_KeptStatus(opened.history.about, status))
            basis = basis._replace(conditions=_conditions(opened.settings))
            index.keep(home, _STATUS, {key: Entry(basis, value)})
    return status, opened.settings


def _conditions(settings: Settings) -> str:
    stores = filter(None, (settings.store, *settings.project_stores))
    blobs = Basis.of(sorted(shard for store in stores for shard in Home(store).blobs.glob("*")))
    return hashlib.sha256(repr((blobs, settings)).encode()).hexdigest()


def message_text(
    session: str, target: str, settings: Settings, lines: str | None = None, grep: str | None = None
) -> str | None:
    """As `Session.show`, for a message or a part whose place is known. Otherwise None."""
    from recall_tui.store.blob_stores import blob_store
    from recall_tui.transcript import places  # slow to load, as are the next
    from recall_tui.transcript.bodies import plain, readable, unpacked
    from recall_tui.transcript.discovery.listings import path_of
    from recall_tui.transcript.line_selection import LineSelection

    if not (named := _MESSAGE.fullmatch(target)):
        return None
    number, blobs, selection = int(named[1]), blob_store(settings), LineSelection(lines, grep)
    contents = None
    with suppress(RecallError, OSError):  # opening the session says what is wrong
        if known := places.recalled(path := path_of(session), number, blobs):
            with closing(places.StoredMessages(path, known, blobs)) as stored:
                contents = stored.contents(number)
    if contents and named[2]:
        contents = contents[int(named[2]) - 1 : int(named[2])]
    if not contents:
        return None
    whole = (readable(stored.format, stored.bodies.whole(one)) for one in contents)
    text = plain((unpacked(stored.format, one) for one in whole) if selection else whole)
    return selection.shown(text, target)
