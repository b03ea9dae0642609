"""What all the sessions on this machine have spent. A call counts for the first file with it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from recall_tui.core.terminal import printable
from recall_tui.store.settings import Settings
from recall_tui.usage.accounts import (
    AccountLine,
    PricedCharge,
    SessionAccount,
    lines_of,
    read_accounts,
)
from recall_tui.usage.totals import Totals, grouped, total

Grouping = Literal["day", "project", "model", "session", "host"]
GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)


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
