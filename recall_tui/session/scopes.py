"""Searching a workspace's sessions, or every one, while opening as few of them as possible."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from recall_tui.discovery.listings import Listing, find_sessions
from recall_tui.errors import RecallError
from recall_tui.search.index import Index
from recall_tui.search.indexer import Indexer, index_of, unreported
from recall_tui.search.model import Model
from recall_tui.search.results import Scope, SearchResult, address_of
from recall_tui.search.searcher import SearchRequest, search_one
from recall_tui.search.vectors import READY_SHARE
from recall_tui.session.paths import path_of
from recall_tui.session.state import SessionState

_KEPT_OPEN = 16


@dataclass(frozen=True, slots=True)
class _OpenSession:
    state: SessionState
    indexer: Indexer

    def search(self, request: SearchRequest, model: Model | None) -> SearchResult:
        return search_one(self.indexer, self.state.view, self.state.bodies, request, model)


@dataclass(frozen=True, slots=True)
class _Candidate:
    """Another session, and its index."""

    listing: Listing
    index: Index
    opened: Callable[[], _OpenSession]

    def catch_up(self, request: SearchRequest) -> None:
        """Opens the session only if it or its plan has changed since it was last indexed."""
        if self.index.note("indexed") == self._state(self.index.note("plan")):
            return
        opened = self.opened()
        session, indexer = opened.state, opened.indexer
        plan = str(session.plan.ledger.path)
        state = self._state(plan)
        work = partial(indexer.catch_up, session.view, session.bodies, unreported, request.cancel)
        if indexer.index.recovering(work):
            self.index.keep_note("plan", plan)
            self.index.keep_note("indexed", state)

    def embedded(self, request: SearchRequest, model: Model) -> tuple[int, int]:
        self.catch_up(request)
        return self.index.embedded(model)

    def best_score(self, request: SearchRequest, model: Model | None) -> float:
        """No hit of this session scores more, whatever the filter."""
        self.catch_up(request)
        ranking = self.index.search(request.query, limit=1, layers=request.layers, model=model)
        return max((match.score for match in ranking.matches), default=0)

    def _state(self, plan: str) -> str:
        planned = Path(plan).stat().st_size if Path(plan).is_file() else 0
        return f"{self.listing.modified} {self.listing.size} {planned}"


class OtherSessions:
    """Keeps the sessions that it used last open, since a search is often refined at once."""

    def __init__(self, state: SessionState, indexer: Indexer) -> None:
        self._own = _OpenSession(state, indexer)
        self._open: dict[str, _OpenSession] = {}  # by address, the one used longest ago first
        self._lock = threading.Lock()

    def search(self, scope: Scope, request: SearchRequest, model: Model | None) -> SearchResult:
        """The session itself and the others in scope. One that cannot be read is passed over."""
        with self._lock:  # or one search could close a session that another is reading
            return self._search(scope, request, model)

    def close(self) -> None:
        for opened in list(self._open.values()):
            opened.state.close()

    def _search(self, scope: Scope, request: SearchRequest, model: Model | None) -> SearchResult:
        others = list(self._others(scope))
        result = self._own.search(request, model)
        if model and not (
            "semantic" in result.layers
            and _embedded(self._own.indexer.index, others, request, model)
        ):
            model = None
            result = self._own.search(request, None)

        promising: list[tuple[float, _Candidate]] = []
        for other in _each(others, request):
            with suppress(RecallError):
                if best := other.index.recovering(partial(other.best_score, request, model)):
                    promising.append((best, other))

        hits = list(result.hits)
        for best, other in sorted(promising, key=lambda pair: -pair[0]):
            if request.cancel() or (len(hits) == request.limit and hits[-1].score >= best):
                break
            with suppress(RecallError):
                hits += other.opened().search(request, model).hits
                hits = sorted(hits, key=lambda hit: -hit.score)[: request.limit]
        return replace(result, hits=tuple(hits), complete=not request.cancel())

    def _others(self, scope: Scope) -> Iterator[_Candidate]:
        own, cwd = self._own, self._own.state.history.about.cwd
        for listing in find_sessions(Path(cwd) if cwd else None):
            path = Path(listing.address)
            if (listing.here or scope == "all") and address_of(path) != own.indexer.address:
                opened = partial(self._opened, listing.address)
                yield _Candidate(listing, index_of(own.state.home, path), opened)

    def _opened(self, address: str) -> _OpenSession:
        if (opened := self._open.pop(address, None)) is None:
            state = SessionState(path_of(address), self._own.state.given_settings)
            opened = _OpenSession(state, Indexer(state.home, state.path, state.settings))
        self._open[address] = opened
        if len(self._open) > _KEPT_OPEN:
            self._open.pop(next(iter(self._open))).state.close()
        opened.state.refresh()
        return opened


def _embedded(own: Index, others: list[_Candidate], request: SearchRequest, model: Model) -> bool:
    """Whether enough of all that is searched is embedded for the semantic layer to join."""
    counts = [own.recovering(partial(own.embedded, model))]
    for other in _each(others, request):
        with suppress(RecallError):
            counts.append(other.index.recovering(partial(other.embedded, request, model)))
    return sum(done for done, _ in counts) >= READY_SHARE * sum(total for _, total in counts)


def _each(others: list[_Candidate], request: SearchRequest) -> Iterator[_Candidate]:
    for done, other in enumerate(others):
        if request.cancel():
            return
        request.progress("sessions", done, len(others))
        yield other
