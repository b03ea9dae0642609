"""Searching a workspace's sessions, or every one, while opening as few of them as possible."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from weakref import WeakKeyDictionary

from recall_tui.discovery.listings import Listing, find_sessions
from recall_tui.errors import RecallError
from recall_tui.loader import open_session
from recall_tui.search.index import Index
from recall_tui.search.indexer import address_of, index_of, indexer_of, unreported
from recall_tui.search.model import Model
from recall_tui.search.searcher import Request, Scope, SearchResult, search_one
from recall_tui.search.vectors import READY_SHARE
from recall_tui.session import Session

_KEPT_OPEN = 16
_openers: WeakKeyDictionary[Session, Callable[[str], Session]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class _Other:
    """Another session, and its index."""

    listing: Listing
    index: Index
    opener: Callable[[str], Session]

    def opened(self) -> Session:
        session = self.opener(self.listing.address)
        session.refresh()
        return session

    def catch_up(self, request: Request) -> None:
        """Opens the session only if it or its plan has changed since it was last indexed."""
        if self.index.note("indexed") == self._state(self.index.note("plan")):
            return
        session = self.opened()
        plan = str(session.plan.ledger.path)
        state = self._state(plan)
        indexer = indexer_of(session)
        work = partial(indexer.catch_up, session, unreported, request.cancel)
        if indexer.index.recovering(work):
            self.index.keep_note("plan", plan)
            self.index.keep_note("indexed", state)

    def embedded(self, request: Request, model: Model) -> tuple[int, int]:
        self.catch_up(request)
        return self.index.embedded(model)

    def best_score(self, request: Request, model: Model | None) -> float:
        """No hit of this session scores more, whatever the filter."""
        self.catch_up(request)
        ranking = self.index.search(request.query, limit=1, layers=request.layers, model=model)
        return max((match.score for match in ranking.matches), default=0)

    def _state(self, plan: str) -> str:
        planned = Path(plan).stat().st_size if Path(plan).is_file() else 0
        return f"{self.listing.modified} {self.listing.size} {planned}"


def search_many(
    session: Session, scope: Scope, request: Request, model: Model | None
) -> SearchResult:
    """The session itself and the others in scope. One that cannot be read is passed over."""
    others = list(_others(session, scope))
    result = search_one(session, request, model)
    if model and not ("semantic" in result.layers and _embedded(session, others, request, model)):
        model = None
        result = search_one(session, request, None)

    promising: list[tuple[float, _Other]] = []
    for other in _each(others, request):
        with suppress(RecallError):
            if best := other.index.recovering(partial(other.best_score, request, model)):
                promising.append((best, other))

    hits = list(result.hits)
    for best, other in sorted(promising, key=lambda pair: -pair[0]):
        if request.cancel() or (len(hits) == request.limit and hits[-1].score >= best):
            break
        with suppress(RecallError):
            hits += search_one(other.opened(), request, model).hits
            hits = sorted(hits, key=lambda hit: -hit.score)[: request.limit]
    return replace(result, hits=tuple(hits), complete=not request.cancel())


def _others(session: Session, scope: Scope) -> Iterator[_Other]:
    opener = _openers.setdefault(
        session,
        lru_cache(_KEPT_OPEN)(partial(open_session, settings=session.settings, count=False)),
    )
    own, cwd = address_of(session.path), session.history.about.cwd
    for listing in find_sessions(Path(cwd) if cwd else None):
        path = Path(listing.address)
        if (listing.here or scope == "all") and address_of(path) != own:
            yield _Other(listing, index_of(session.home, path), opener)


def _embedded(session: Session, others: list[_Other], request: Request, model: Model) -> bool:
    """Whether enough of all that is searched is embedded for the semantic layer to join."""
    own = indexer_of(session).index
    counts = [own.recovering(partial(own.embedded, model))]
    for other in _each(others, request):
        with suppress(RecallError):
            counts.append(other.index.recovering(partial(other.embedded, request, model)))
    return sum(done for done, _ in counts) >= READY_SHARE * sum(total for _, total in counts)


def _each(others: list[_Other], request: Request) -> Iterator[_Other]:
    for done, other in enumerate(others):
        if request.cancel():
            return
        request.progress("sessions", done, len(others))
        yield other
