"""Every host's sessions on this machine: listing them, filtering the list, and finding one."""

import os
import time
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from msgspec import MsgspecError, Struct, msgpack

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.hosts.host import Host
from recall_tui.store import archive, index
from recall_tui.store.home import Home
from recall_tui.store.index import Basis, Entry, key_of
from recall_tui.store.masking import masked_line
from recall_tui.store.settings import working_folder
from recall_tui.transcript import containers
from recall_tui.transcript.discovery import lookup

_SHORT_ID = 8
_TYPO_SCORE = 80
_QUICKLY_READ = 256 << 10  # bytes
_SOON_SECONDS = 7 * 86400
_AGES = (("y", 365 * 86400), ("mo", 30 * 86400), ("d", 86400), ("h", 3600), ("m", 60))


class Listing(Struct):
    id: str
    host: str
    title: str
    cwd: str  # as the host wrote it, so not safe to print
    address: str  # what `open_session` takes: the path or, in a database, the id
    modified: float
    size: int | None = None  # unknown in a database
    subagent: bool = False
    live: bool = False
    here: bool = False
    short_id: str = ""  # a prefix that no other session has
    archived: bool = False  # the archive has a copy of it
    only_archived: bool = False  # and its host has none
    expires: float | None = None  # when its host may delete it, by the host's own settings
    pid: int | None = None  # of the host, while it is `live`

    @property
    def path(self) -> Path | None:
        return Path(self.address) if os.sep in self.address else None

    @property
    def fate(self) -> str:
        """Empty unless its host has deleted it, or is about to."""
        if self.only_archived:
            return "archived"
        if self.archived or self.expires is None or self.expires > time.time() + _SOON_SECONDS:
            return ""
        return (
            f"goes in {age(0, left)}" if (left := self.expires - time.time()) > 60 else "goes now"
        )


class _Facts(NamedTuple):
    """What the index keeps of a file, for the list."""

    title: str | None  # masked; None for one of the files with no conversation that hosts leave
    cwd: str
    modified: float
    size: int
    subagent: bool


_KIND = "listing"
_DECODER = msgpack.Decoder(_Facts)


def find_sessions(
    here: Path | None = None, *, subagents: bool = False, growing: Collection[str] = ()
) -> list[Listing]:
    """The sessions of the folder `here` come first, and then the newest.

    A large file whose address is in `growing` is not searched again for a newer title.
    """
    found = listed(here, subagents, growing=growing)
    _mark_live(found)
    _mark_fates(found)
    shorten_ids(found)
    return found


def matching(listings: Sequence[Listing], query: str) -> list[Listing]:
    """Those that hold every word of the query; then those with a typo or left-out letters."""
    from rapidfuzz.distance import LCSseq  # slow to load, and only a filter needs it
    from rapidfuzz.fuzz import partial_ratio

    def fit(word: str, listing: Listing) -> float:
        title = listing.title.casefold()
        text, folded = f"{title} {listing.cwd.casefold()} {listing.host}", word.casefold()
        if folded in text or lookup.has_prefix(hosts.named(listing.host), listing.id, word):
            return 100
        abbreviates = any(LCSseq.similarity(folded, one) == len(folded) for one in title.split())
        return max(partial_ratio(folded, text), _TYPO_SCORE * abbreviates)

    scored = []
    for listing in listings:
        score = min((fit(word, listing) for word in query.split()), default=100)
        if score >= _TYPO_SCORE:
            scored.append((score, listing))
    return [listing for _, listing in sorted(scored, key=lambda pair: -pair[0])]


def locate(text: str) -> Path:
    """The session that a path, an id, its prefix or `latest` names."""
    if text and os.path.lexists(text):
        return Path(text)
    if text == "latest":
        if found := listed(None, subagents=False):
            return containers.locate(found[0].address)
        raise RecallError("no host has a session on this machine; name a session's file instead")
    if not text or os.sep in text or "." in text:
        raise RecallError(
            f"there is no file {text!r}; check the path, or see `recall-tui sessions`"
        )
    return lookup.by_prefix(text)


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


def listed(
    here: Path | None, subagents: bool, unread: list[str] | None = None,
    growing: Collection[str] = (),
) -> list[Listing]:  # fmt: skip
    """As `find_sessions`, but quicker: without `live`, `short_id` and what `fate` needs.

    For each file that cannot be read, the reason is added to `unread`.
    """
    unread = [] if unread is None else unread
    folder = here or working_folder()
    spellings = {str(folder), str(folder.resolve())} if folder else set()
    home, read = Home.locate(), dict[str, Entry]()
    kept = index.entries(home, _KIND)
    every = (
        one
        for host in hosts.agents()
        for one in _sessions_of(host, subagents, growing, unread, kept, read)
    )
    found = [listing for listing in every if subagents or not listing.subagent]
    index.keep(home, _KIND, read)
    for listing in found:
        listing.here = listing.cwd in spellings
    return sorted(found, key=lambda listing: (not listing.here, -listing.modified))


def _sessions_of(
    host: Host, subagents: bool, growing: Collection[str], unread: list[str],
    kept: dict[str, Entry], read: dict[str, Entry],
) -> Iterator[Listing]:  # fmt: skip
    """From the entries that were `kept`. Those that have to be made anew are added to `read`."""
    name, titles = host.name, host.titles()
    files = lookup.session_files(host, subagents)
    earlier = {file.id: file.path for file in sorted(files, reverse=True) if file.superseded}
    for id, path, subagent, superseded in files:
        if superseded or (subagent and not subagents):
            continue
        key, given, facts = key_of(path), titles.get(id, ""), None
        # A title may hold a secret, so only its checksum is kept.
        conditions = str(zlib.crc32(given.encode(errors="replace"))) if given else ""
        if (entry := kept.get(key)) and entry.basis.holds(conditions):
            facts = _decoded(entry.value)
        elif entry and path in growing:
            facts = _grown(_decoded(entry.value), path)
        if not facts:
            basis = Basis.of([key], conditions)
            try:
                facts = _read_facts(host, path, given, earlier.get(id))
            except FileNotFoundError:  # it has gone since it was listed
                continue
            except OSError as error:
                unread.append(f"{path}: {error.strerror}")
                continue
            with suppress(UnicodeError):
                read[key] = Entry(basis, msgpack.encode(facts))
        title, cwd, modified, size, is_subagent = facts
        if title is not None:
            yield Listing(id, name, title, cwd, path, modified, size, subagent or is_subagent)
    for id, title, cwd, modified, parent in lookup.database_sessions(host):
        yield Listing(id, name, masked_line(title), cwd, id, modified, subagent=bool(parent))


def _read_facts(host: Host, path: str, title: str, first_file: str | None) -> _Facts:
    from recall_tui.transcript.discovery.metadata import read_metadata  # slow to load

    read = read_metadata(host, path)
    if read.inherits and first_file:  # which has its first prompt
        read.fallback = read_metadata(host, first_file).fallback
    if not (read.cwd or read.prompt):
        return _Facts(None, "", read.modified, read.size, False)
    title = masked_line(title or read.title or read.fallback or "(no prompt)")
    cwd = read.cwd or host.about(path).cwd
    return _Facts(title, cwd, read.modified, read.size, read.lineage.subagent)


def _grown(facts: _Facts | None, path: str) -> _Facts | None:
    with suppress(OSError):
        if facts and facts.size > _QUICKLY_READ:
            status = Path(path).stat()
            return facts._replace(modified=status.st_mtime, size=status.st_size)
    return None


def _decoded(value: bytes) -> _Facts | None:
    try:
        return _DECODER.decode(value)
    except (MsgspecError, UnicodeError):
        return None


def _mark_live(newest_first: list[Listing]) -> None:
    from recall_tui.transcript.discovery import liveness  # slow to load, and search does without

    processes, seen = liveness.running(hosts.agents()), set()
    # Asking every process about thousands of sessions is slow, and few are named or near.
    named = " ".join(word for p in processes for word in (p.registered, *p.arguments, *p.writing))
    folders = {process.cwd for process in processes if not process.registered}
    for listing in newest_first if processes else ():
        file_name = listing.address.rpartition(os.sep)[2]
        if not (listing.cwd in folders or listing.id in named or file_name in named):
            continue
        newest = (listing.host, listing.cwd) not in seen
        seen.add((listing.host, listing.cwd))
        path = listing.path or containers.locate(listing.address)
        owners = (
            process.owner_of(path, listing.id, listing.cwd, listing.modified, newest)
            for process in processes
            if process.host.name == listing.host
        )
        if owner := next(filter(None, owners), None):
            listing.live, listing.pid = True, owner.pid


def _mark_fates(newest_first: list[Listing]) -> None:
    home, newer = Home.locate(), Counter[tuple[str, str]]()
    retention = cache(lambda host, cwd: hosts.named(host).retention(cwd))
    kept = {
        (entry.host, member.id): (entry.folder / name).stat().st_mtime
        for entry in archive.entries(home)
        for name, member in entry.members.items()
        if member.id and not member.superseded and (entry.folder / name).exists()
    }
    for one in newest_first:
        one.only_archived = one.address.startswith(f"{home.archive}{os.sep}")
        # A copy from before the session's last use would not save all of it.
        one.archived = one.only_archived or kept.get((one.host, one.id), -2) + 1 >= one.modified
        if not (one.only_archived or one.subagent):
            seconds, most = retention(one.host, one.cwd)
            newer[one.host, one.cwd] += 1
            one.expires = one.modified + seconds if seconds else None
            if most and newer[one.host, one.cwd] >= most:  # the next start makes one more
                one.expires = time.time()


def shorten_ids(listings: list[Listing]) -> None:
    """Ids that start with the time share their first digits, and so need more than eight."""
    prefixes = {host.name: host.id_prefix for host in hosts.agents()}
    ids = [listing.id.removeprefix(prefixes[listing.host]) for listing in listings]
    keys = sorted(set(ids))
    lengths = dict.fromkeys(keys, _SHORT_ID)
    for one, other in pairwise(keys):
        if one[:_SHORT_ID] == other[:_SHORT_ID]:
            needed = next((at for at, digit in enumerate(one) if digit != other[at]), len(one)) + 1
            lengths[one], lengths[other] = max(lengths[one], needed), needed
    for listing, id in zip(listings, ids, strict=True):
        listing.short_id = id[: lengths[id]]


def path_of(session: str | PathLike[str]) -> Path:
    """A file, or the id of a session in a database; failing those, an id's prefix or "latest"."""
    path = containers.locate(session)
    if path != Path(session).expanduser():
        host = hosts.named(path.parent.name)
        archived = lookup.archived_files(host, True, ())
        ids = {f.id for f in archived} | {s.id for s in lookup.database_sessions(host)}
        if path.name not in ids and any(id.startswith(path.name) for id in ids):
            return lookup.by_prefix(path.name)
        return next((Path(file.path) for file in archived if file.id == path.name), path)
    if path.exists():
        return path
    return containers.locate(locate(str(session)))
