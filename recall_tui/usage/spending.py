"""What all the sessions on this machine have spent. A call counts for the first file that has it.

Each session's priced calls are cached, so that only the files that have changed are read.
"""

import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from msgspec import DecodeError, Raw, Struct, msgpack, structs

from recall_tui import hosts
from recall_tui.core.charges import Charge
from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import printable
from recall_tui.hosts.host import Host
from recall_tui.hosts.storage import DatabaseSession
from recall_tui.store import atomic
from recall_tui.store.home import Home
from recall_tui.store.masking import masked_line
from recall_tui.store.settings import Settings
from recall_tui.transcript.discovery.lookup import session_files
from recall_tui.usage.prices import Prices, table_version
from recall_tui.usage.totals import Totals, grouped, total

_FILE = "usage-1.msgpack"
_VERSION = 2  # raise it whenever what is read or stored changes

AccountLine = tuple[str, str, Totals]  # a day, a model, and their calls

Grouping = Literal["day", "project", "model", "session", "host"]
GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)


class PricedCharge(Struct, array_like=True, gc=False):
    charge: Charge
    day: str  # local; empty if the host gave no time
    usd: float | None

    @property
    def size(self) -> int:
        return self.charge.prompt + self.charge.output


class SessionAccount(Struct, array_like=True):
    """What one session has spent, in total and call by call."""

    id: str
    host: str
    revision: str  # changes whenever the session does
    modified: float
    title: str = ""
    cwd: str = ""
    subagent: bool = False
    parents: tuple[str, ...] = ()  # of which one may be the id of the session that started it
    started: float = 0.0
    lines: list[AccountLine] = []
    hashes: bytes = b""  # of the calls' ids, eight bytes each
    packed: Raw = Raw(msgpack.encode([]))  # the calls, decoded only if `entries` is asked for

    @property
    def call_hashes(self) -> memoryview:
        return memoryview(self.hashes).cast("q")

    def entries(self) -> list[PricedCharge]:
        return msgpack.decode(self.packed, type=list[PricedCharge])


class _Cache(Struct):
    basis: bytes  # all that the days and the prices depend on
    accounts: dict[bytes, SessionAccount]
    version: int = 1


class _Source(NamedTuple):
    address: str  # a path or, in a database, an id
    host: Host
    blank: SessionAccount  # what its listing gives, with no calls yet


def read_accounts(
    settings: Settings, progress: Callable[[int, int], None] | None = None
) -> tuple[list[SessionAccount], list[str]]:
    """Every session's account, and why any could not be read."""
    home, prices, basis = Home.locate(), Prices(settings.prices), _basis(settings)
    stored, accounts, unread = _load(home), dict[bytes, SessionAccount](), list[str]()
    sources, changed = list(_sources(unread)), stored.basis != basis
    for done, source in enumerate(sources):
        account = stored.accounts.get(name := os.fsencode(source.address))
        if account is None or account.revision != source.blank.revision:
            if progress:
                progress(done, len(sources))
            try:
                account, changed = _priced(*_read(source, settings), prices), True
            except (RecallError, OSError) as error:
                unread.append(str(error))
                continue
        elif stored.basis != basis:
            account = _priced(account, [entry.charge for entry in account.entries()], prices)
        accounts[name] = account
    if changed or accounts.keys() != stored.accounts.keys():
        with suppress(OSError):  # a read-only store only makes the next run slow
            content = msgpack.encode(_Cache(basis, accounts, _VERSION))
            atomic.write_cache(home.prepare(home.cache) / _FILE, content)
    return list(accounts.values()), unread


def lines_of(entries: Iterable[PricedCharge]) -> list[AccountLine]:
    groups = defaultdict[tuple[str, str], Totals](Totals)
    for entry in entries:
        groups[entry.day, entry.charge.model].add(Totals.of(entry.charge, entry.usd))
    return [(day, model, totals) for (day, model), totals in groups.items()]


def _sources(unread: list[str]) -> Iterator[_Source]:
    for host in hosts.agents():
        for id, path, subagent, _ in session_files(host, subagents=True):
            with suppress(OSError):  # it has gone since it was listed
                status = os.stat(path)  # noqa: PTH116
                revision = f"{status.st_size} {status.st_mtime_ns}"
                blank = SessionAccount(id, host.name, revision, status.st_mtime, subagent=subagent)
                yield _Source(path, host, blank)
        try:
            listed: list[DatabaseSession] = host.database.sessions() if host.database else []
            for id, title, cwd, modified, parent in listed:
                revision = host.database.revision(id) if host.database else ""
                blank = SessionAccount(id, host.name, revision, modified, title, cwd, bool(parent))
                yield _Source(id, host, blank)
        except RecallError as error:
            unread.append(str(error))


def _read(source: _Source, settings: Settings) -> tuple[SessionAccount, list[Charge]]:
    # These are slow to import, and a run in which no file has changed needs none of them.
    from recall_tui.transcript.discovery.metadata import read_metadata
    from recall_tui.transcript.originals import blob_store
    from recall_tui.usage.charges import recorded_in, recorded_in_database

    address, host, account = source
    blobs = blob_store(settings)
    if host.database and host.database.is_id(address):
        return account, recorded_in_database(host, address, blobs)
    about, path = read_metadata(host, address), Path(address)
    account.id, account.title = printable(account.id), about.title or about.fallback
    account.cwd = printable(about.cwd or host.about(address).cwd)
    account.subagent |= about.lineage.subagent
    if account.subagent:
        folders = (printable(folder.name) for folder in path.parents[:4])
        account.parents = (about.lineage.parent, *folders)
    # Hosts also leave files that hold no conversation, and are in no format.
    return account, recorded_in(path, blobs) if about.cwd or about.fallback else []


def _priced(account: SessionAccount, charges: list[Charge], prices: Prices) -> SessionAccount:
    entries = [PricedCharge(charge, _day(charge.time), prices.usd(charge)) for charge in charges]
    digests = (hashlib.blake2b(charge.id.encode(), digest_size=8).digest() for charge in charges)
    return structs.replace(
        account,
        title=masked_line(account.title),
        started=charges[0].time if charges else 0.0,
        lines=lines_of(entries),
        hashes=b"".join(digests),
        packed=Raw(msgpack.encode(entries)),
    )


def _day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(seconds)) if seconds else ""


def _basis(settings: Settings) -> bytes:
    return msgpack.encode([table_version(), settings.prices, time.tzname, time.timezone])


def _load(home: Home) -> _Cache:
    with suppress(OSError, DecodeError):
        stored = msgpack.decode((home.cache / _FILE).read_bytes(), type=_Cache)
        if stored.version == _VERSION:
            return stored
    return _Cache(b"", {})


class Share(NamedTuple):
    """What one session spent on one day with one model."""

    day: str
    project: str
    model: str
    session: str
    host: str
    totals: Totals


@dataclass(frozen=True, slots=True)
class Spending:
    shares: Sequence[Share]
    titles: dict[str, str]  # by session
    unread: Sequence[str]  # why each session that is left out could not be read

    @property
    def totals(self) -> Totals:
        return total(share.totals for share in self.shares)

    def by(self, grouping: Grouping) -> dict[str, Totals]:
        """Days in order; all else, the dearest first."""
        at = Share._fields.index(grouping)
        groups = grouped((str(share[at]), share.totals) for share in self.shares)
        return dict(sorted(groups.items())) if grouping == "day" else groups

    def label(self, grouping: Grouping, name: str) -> str:
        """A group's name as people know it."""
        if grouping == "session":
            name = f"{name[:8]} {self.titles[name]}"
        elif grouping == "project":
            name = "/".join(name.replace("\\", "/").split("/")[-2:])
        return " ".join(printable(name).split()) or "(unknown)"

    def since(self, day: str) -> "Spending":
        return Spending([one for one in self.shares if one.day >= day], self.titles, self.unread)


def spending_here(
    settings: Settings, progress: Callable[[int, int], None] | None = None
) -> Spending:
    """A subagent's calls go to its parent, where that is known."""
    accounts, unread = read_accounts(settings, progress)
    ordered = sorted(accounts, key=lambda account: (account.started, account.modified))
    sessions = {account.id: account for account in ordered if not account.subagent}
    shares, titles = [], {}
    for account, lines in _without_copies(ordered):
        owner = next(filter(None, map(sessions.get, account.parents)), account)
        titles[owner.id] = owner.title
        shares += [Share(day, owner.cwd, model, owner.id, owner.host, t) for day, model, t in lines]
    return Spending(shares, titles, unread)


def _without_copies(
    accounts: Sequence[SessionAccount],
) -> Iterator[tuple[SessionAccount, list[AccountLine]]]:
    """Each account with its lines, less the calls that it copied from an earlier one, as forks do.

    Few accounts share a call with another, and only theirs are decoded.
    """
    seen, shared = set[int](), set[int]()
    for account in accounts:
        shared |= seen.intersection(account.call_hashes)
        seen.update(account.call_hashes)
    owners: dict[int, tuple[int, PricedCharge]] = {}
    for at, account in enumerate(accounts):
        if not shared or shared.isdisjoint(account.call_hashes):
            yield account, account.lines
            continue
        for key, entry in zip(account.call_hashes, account.entries(), strict=True):
            owner, known = owners.setdefault(key, (at, entry))
            if entry is not known and entry.size > known.size:  # a copy made in mid-reply
                owners[key] = owner, entry
    owned: dict[int, list[PricedCharge]] = {}
    for owner, entry in owners.values():
        owned.setdefault(owner, []).append(entry)
    yield from ((accounts[at], lines_of(entries)) for at, entries in owned.items())
