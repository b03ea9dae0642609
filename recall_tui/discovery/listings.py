"""Every host's sessions on this machine: listing them, filtering the list, and finding one."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import orjson

from recall_tui.discovery.places import Place, codex_home, session_files
from recall_tui.errors import RecallError
from recall_tui.settings import working_folder
from recall_tui.terminal import printable

_TITLE_CHARS = 160
_SHORT_ID = 8
_TYPO_SCORE = 80
_AGES = (("y", 365 * 86400), ("mo", 30 * 86400), ("d", 86400), ("h", 3600), ("m", 60))


@dataclass(slots=True)
class Listing:
    id: str
    host: str
    title: str
    cwd: str  # as the host wrote it, so not safe to print
    address: str  # what `open_session` takes: the path or, for OpenCode, the id
    modified: float
    size: int | None = None
    subagent: bool = False
    live: bool = False
    here: bool = False
    short_id: str = ""  # a prefix that no other session has

    @property
    def path(self) -> Path | None:
        return None if self.host == "opencode" else Path(self.address)


def find_sessions(here: Path | None = None, *, subagents: bool = False) -> list[Listing]:
    """The sessions of the folder `here` come first, and then the newest."""
    from recall_tui.discovery.liveness import Hosts

    found, hosts, folders = _ordered(here, subagents), Hosts.running(), set()
    for listing in found if hosts else ():
        where = listing.host, listing.cwd
        owner = hosts.owner(
            Path(listing.address), listing.host, listing.id, listing.cwd,
            listing.modified, newest=where not in folders,
        )  # fmt: skip
        listing.live = owner is not None
        folders.add(where)
    _shorten_ids(found)
    return found


def matching(listings: Sequence[Listing], query: str) -> list[Listing]:
    """Those that hold every word of the query; then those with a typo or left-out letters."""
    from rapidfuzz.distance import LCSseq
    from rapidfuzz.fuzz import partial_ratio

    def fit(word: str, listing: Listing) -> float:
        title = listing.title.casefold()
        text, folded = f"{title} {listing.cwd.casefold()} {listing.host}", word.casefold()
        if folded in text or _has_prefix(listing.id, word):
            return 100
        shortens = any(LCSseq.similarity(folded, one) == len(folded) for one in title.split())
        return max(partial_ratio(folded, text), _TYPO_SCORE * shortens)

    scored = []
    for listing in listings:
        if (
            score := min((fit(word, listing) for word in query.split()), default=100)
        ) >= _TYPO_SCORE:
            scored.append((score, listing))
    return [listing for _, listing in sorted(scored, key=lambda pair: -pair[0])]


def locate(text: str) -> Path:
    """The session that a path, an id, its prefix or `latest` names."""
    if text and os.path.lexists(text):
        return Path(text)
    if text == "latest":
        if found := _ordered(None, subagents=False):
            return _openable(found[0].address)
        raise RecallError("no host has a session on this machine; name a session's file instead")
    if not text or os.sep in text or "." in text:
        raise RecallError(
            f"there is no file {text!r}; check the path, or see `recall-tui sessions`"
        )
    known = [*session_files(subagents=True), *_opencode_places()]
    near = [place for place in known if place.id == text] or [
        place for place in known if _has_prefix(place.id, text)
    ]
    if not near:
        raise RecallError(f"{text!r} is no file and no session's id; see `recall-tui sessions`")
    if len(ids := sorted({place.id for place in near})) > 1:
        raise RecallError(
            f"{len(ids)} sessions' ids start with {text!r}, such as {ids[0]} and {ids[1]}; "
            "give more of the id"
        )
    return _newest(near)


def by_host_id(session_id: str, host: str | None = None) -> Path | None:
    """The session with exactly this id. No session's file is read."""
    stored = _opencode_places() if session_id.startswith("ses_") else ()
    known = (*session_files(host), *(place for place in stored if host in (None, place.host)))
    found = [place for place in known if place.id == session_id]
    return _newest(found) if found else None


def age(modified: float, now: float | None = None) -> str:
    seconds = (time.time() if now is None else now) - modified
    return next((f"{int(seconds // span)}{unit}" for unit, span in _AGES if seconds >= span), "now")


def file_size(size: int | None) -> str:
    if size is None:
        return ""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale * 0.9995:
            return f"{size / scale:.{int(size < 10 * scale)}f} {unit}"
    return f"{size} B"


def opencode_sessions() -> Iterator[Listing]:
    """A size would mean reading every part, so these have none."""
    from recall_tui.hosts.opencode.database import database

    if not (store := database().absolute()).is_file():
        return
    import sqlite3

    query = "SELECT id, title, directory, time_updated, parent_id FROM session"
    address = f"{store.as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as connection:
        for id, title, cwd, updated, parent in connection.execute(query).fetchall():
            yield Listing(id, "opencode", _line(title), cwd, id, updated / 1000, None, bool(parent))


def _ordered(here: Path | None, subagents: bool) -> list[Listing]:
    folder = here or working_folder()
    spellings = {str(folder), str(folder.resolve())} if folder else set()
    every = (*_file_sessions(subagents), *opencode_sessions())
    found = [listing for listing in every if subagents or not listing.subagent]
    for listing in found:
        listing.here = listing.cwd in spellings
    return sorted(found, key=lambda listing: (not listing.here, -listing.modified))


def _file_sessions(subagents: bool) -> Iterator[Listing]:
    from recall_tui.discovery.metadata import read_metadata

    names = _codex_names()
    for host, id, path, subagent in session_files(subagents=subagents):
        try:
            seen = read_metadata(host, path)
        except OSError:
            continue
        if seen.cwd or seen.prompt:  # hosts also leave files that hold no conversation
            title = names.get(id) or seen.name or seen.prompt or seen.remark or "(no prompt)"
            yield Listing(
                id, host, _line(title), seen.cwd, path,
                seen.modified, seen.size, subagent or seen.subagent,
            )  # fmt: skip


def _codex_names() -> dict[str, str]:
    names = {}
    with suppress(OSError):
        for line in (codex_home() / "session_index.jsonl").read_bytes().splitlines():
            with suppress(ValueError, KeyError, TypeError):
                named = orjson.loads(line)
                names[named["id"]] = str(named["thread_name"])
    return names


def _opencode_places() -> Iterator[Place]:
    return (Place(listing.host, listing.id, listing.address) for listing in opencode_sessions())


def _newest(places: Iterable[Place]) -> Path:
    """A host can keep one session in two projects' folders."""
    paths = (_openable(place.path) for place in places)
    return max(paths, key=lambda path: path.stat().st_mtime if path.exists() else 0)


def _openable(address: str) -> Path:
    from recall_tui.transcript import containers

    return containers.locate(address)


def _has_prefix(id: str, prefix: str) -> bool:
    return _bare(id).startswith(_bare(prefix))


def _bare(id: str) -> str:
    """DSH starts every id with the same word."""
    return id.removeprefix("session-")


def _shorten_ids(listings: list[Listing]) -> None:
    """Ids that start with the time share their first digits."""
    keys = sorted({_bare(listing.id) for listing in listings})
    lengths = dict.fromkeys(keys, _SHORT_ID)
    for one, other in pairwise(keys):
        if one[:_SHORT_ID] == other[:_SHORT_ID]:
            needed = next((at for at, digit in enumerate(one) if digit != other[at]), len(one)) + 1
            lengths[one], lengths[other] = max(lengths[one], needed), needed
    for listing in listings:
        bare = _bare(listing.id)
        listing.short_id = bare[: lengths[bare]]


def _line(text: str) -> str:
    text = text[: _TITLE_CHARS * 2]
    if not text.isprintable():
        text = " ".join(printable(text).split())
    return text if len(text) <= _TITLE_CHARS else text[: _TITLE_CHARS - 1] + "…"
