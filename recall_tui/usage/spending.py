"""What all the sessions on this machine have spent. A call counts for the first file that has it.

Each session's priced calls are kept in the index, so that only what has been added is read.
"""

import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from msgspec import DecodeError, Raw, Struct, msgpack, structs

from recall_tui import hosts
from recall_tui.core.charges import Charge
from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import printable
from recall_tui.core.wording import local_time
from recall_tui.hosts.host import Host
from recall_tui.hosts.storage import DatabaseSession
from recall_tui.store import index
from recall_tui.store.blob_stores import blob_store
from recall_tui.store.home import Home
from recall_tui.store.index import Basis, Entry, key_of
from recall_tui.store.masking import masked_line
from recall_tui.store.settings import Settings
from recall_tui.transcript.containers import locate
from recall_tui.transcript.discovery.lookup import session_files
from recall_tui.transcript.discovery.metadata import read_metadata
from recall_tui.usage.charges import Stop, recorded_in_database, recorded_since
from recall_tui.usage.prices import Prices, table_version
from recall_tui.usage.totals import Totals, grouped, total

_KIND = "usage"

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
    modified: float
    title: str = ""
    cwd: str = ""
    subagent: bool = False
    parents: tuple[str, ...] = ()  # of which one may be the id of the session that started it
    started: float = 0.0
    lines: list[AccountLine] = []
    hashes: bytes = b""  # of the calls' ids, eight bytes each
    packed: Raw = Raw(msgpack.encode([]))  # the calls, decoded only if `entries` is asked for
    pricing: bytes = b""  # all that the days and the prices depend on
    latest: Charge | None = None  # its own last call, whose prompt and output filled the context
    stop: Stop | None = None

    @property
    def call_hashes(self) -> memoryview:
        return memoryview(self.hashes).cast("q")

    def entries(self) -> list[PricedCharge]:
        return msgpack.decode(self.packed, type=list[PricedCharge])


class _Source(NamedTuple):
    address: str  # a path or, in a database, an id
    host: Host
    blank: SessionAccount  # what its listing gives, with no calls yet
    revision: str = ""  # in a database


def read_accounts(
    settings: Settings, progress: Callable[[int, int], None] | None = None,
    only: Container[str] | None = None,
) -> tuple[dict[str, SessionAccount], list[str]]:  # fmt: skip
    """By address, every session's account or `only` some; and why any could not be read."""
    home, prices, pricing = Home.locate(), Prices(settings.prices), _pricing(settings)
    accounts, unread, changed = dict[str, SessionAccount](), list[str](), dict[str, Entry]()
    sources = [one for one in _sources(unread) if only is None or one.address in only]
    stored = index.entries(home, _KIND) if only is None else {}
    for done, source in enumerate(sources):
        address = source.address
        key = key_of(address if os.sep in address else locate(address))
        entry = (stored if only is None else index.entries(home, _KIND, key)).get(key)
        basis, account = Basis.of([key] if os.sep in address else [], source.revision), None
        with suppress(DecodeError):
            if entry and entry.basis.is_ours:
                account = msgpack.decode(entry.value, type=SessionAccount)
        if account and entry and entry.basis == basis:
            if account.pricing == pricing:
                accounts[address] = account
                continue
            charges = [one.charge for one in account.entries()]
        else:
            if progress:
                progress(done, len(sources))
            try:
                account, charges = _read(source, settings, account)
            except (RecallError, OSError) as error:
                unread.append(str(error))
                continue
        account = accounts[address] = _priced(account, charges, prices)
        account.pricing = pricing
        changed[key] = Entry(basis, msgpack.encode(account))
    index.keep(home, _KIND, changed)
    return accounts, unread


def lines_of(entries: Iterable[PricedCharge]) -> list[AccountLine]:
    groups = defaultdict[tuple[str, str], Totals](Totals)
    for entry in entries:
        groups[entry.day, entry.charge.model].add(Totals.of(entry.charge, entry.usd))
    return [(day, model, totals) for (day, model), totals in groups.items()]


def _sources(unread: list[str]) -> Iterator[_Source]:
    for host in hosts.agents():
        for id, path, subagent, _ in session_files(host, subagents=True):
            with suppress(OSError):  # it has gone since it was listed
                modified = os.stat(path).st_mtime  # noqa: PTH116
                blank = SessionAccount(id, host.name, modified, subagent=subagent)
                yield _Source(path, host, blank)
        try:
            listed: list[DatabaseSession] = host.database.sessions() if host.database else []
            for id, title, cwd, modified, parent in listed:
                revision = host.database.revision(id) if host.database else ""
                blank = SessionAccount(id, host.name, modified, title, cwd, bool(parent))
                yield _Source(id, host, blank, revision)
        except RecallError as error:
            unread.append(str(error))


def _read(
    source: _Source, settings: Settings, earlier: SessionAccount | None
) -> tuple[SessionAccount, list[Charge]]:
    address, host, account, _ = source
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
    if not (about.cwd or about.fallback):  # hosts also leave files that hold no conversation
        return account, []
    known = (one.charge for one in earlier.entries()) if earlier else ()
    charges, account.stop = recorded_since(path, blobs, earlier.stop if earlier else None, known)
    return account, charges


def _priced(account: SessionAccount, charges: list[Charge], prices: Prices) -> SessionAccount:
    entries = [PricedCharge(charge, _day(charge.time), prices.usd(charge)) for charge in charges]
    digests = (hashlib.blake2b(charge.id.encode(), digest_size=8).digest() for charge in charges)
    return structs.replace(
        account,
        title=masked_line(account.title),
        started=charges[0].time if charges else 0.0,
        latest=next((one for one in reversed(charges) if account.subagent or not one.aside), None),
        lines=lines_of(entries),
        hashes=b"".join(digests),
        packed=Raw(msgpack.encode(entries)),
    )


def _day(seconds: float) -> str:
    return local_time(seconds, "%Y-%m-%d")


def _pricing(settings: Settings) -> bytes:
    return msgpack.encode([table_version(), settings.prices, time.tzname, time.timezone])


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
    ordered = sorted(accounts.values(), key=lambda account: (account.started, account.modified))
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
