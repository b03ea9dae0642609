"""Searching a workspace's sessions, or every one, while opening as few of them as possible."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from cachetools import LRUCache

from recall_tui.core.errors import RecallError
from recall_tui.search.database import TransactionError
from recall_tui.search.directory import NAME, Directory, Version
from recall_tui.search.documents import LAYERS, Cancel, Layer, StageProgress
from recall_tui.search.index import Index
from recall_tui.search.indexer import Indexer, index_of, unreported
from recall_tui.search.model import Model
from recall_tui.search.periods import Period
from recall_tui.search.query import parse
from recall_tui.search.results import Hit, SearchResult, Source, address_of
from recall_tui.search.searcher import SearchRequest, search_one
from recall_tui.search.strings import EXACT
from recall_tui.search.text import words
from recall_tui.search.vectors import READY_SHARE
from recall_tui.session.state import SessionState
from recall_tui.store.home import Home
from recall_tui.store.settings import Settings
from recall_tui.transcript import caches
from recall_tui.transcript.containers import locate
from recall_tui.transcript.discovery.listings import Listing, path_of

T = TypeVar("T")

FEW_SESSIONS = 32
"""Up to this many sessions are all ranked. With more, an exact string is looked up first."""
_KEPT_OPEN = 16
_LITERAL: tuple[Layer, ...] = ("literal",)


@dataclass(frozen=True, slots=True)
class OpenSession:
    state: SessionState
    indexer: Indexer

    @property
    def unread(self) -> tuple[str, ...]:
        """Why some of its text cannot be searched, if that is so."""
        losses = self.state.reader.restorer.losses[:1]
        return tuple(f"{self.indexer.address}: {loss}" for _, loss in losses)

    def search(
        self, request: SearchRequest, model: Model | None, wait: bool = True
    ) -> SearchResult:
        view, bodies = self.state.view, self.state.bodies
        result = search_one(self.indexer, view, bodies, request, model, wait=wait)
        return replace(result, unread=self.unread)

    def identities(self, hit: Hit) -> set[tuple[str, str]]:
        """What a hit shares with its copy in a fork, which keeps a message's id or its time."""
        if hit.role == "block":
            return {(hit.id, hit.snippet)}
        message = self.state.history.message(int(hit.id[1:]))
        return {(mark, hit.snippet) for mark in (message.key, message.stamp) if mark}


@dataclass(frozen=True, slots=True)
class Candidate:
    """A session that is not open yet. It keeps no index, as a thousand would fill the memory."""

    listing: Listing
    home: Home
    opened: Callable[[], OpenSession]

    def ask(self, question: Callable[[Index], T], cancel: Cancel) -> tuple[Version | None, T]:
        """Bring its index up to date, and ask it. There is no version if that was cancelled."""
        index = index_of(self.home, locate(self.listing.address))
        return index.recovering(lambda: (self._catch_up(index, cancel), question(index)))

    def is_at(self, version: Version | None) -> bool:
        return version is not None and version == self._version(version.plan)

    def _catch_up(self, index: Index, cancel: Cancel) -> Version | None:
        """Opens the session only if it or its plan has changed since it was last indexed."""
        if self.is_at(version := Version(index.note("plan"), index.note("indexed"))):
            return version
        opened = self.opened()
        session, indexer = opened.state, opened.indexer
        version = self._version(str(session.plan.ledger.path))
        work = partial(indexer.catch_up, session.view, session.bodies, unreported, cancel)
        if not indexer.index.recovering(work):
            return None
        if opened.unread:  # so that each search opens it, until its blobs are back
            return version._replace(state="")
        times = (message.time for message in session.history.messages)
        index.keep_note("began", str(min(filter(None, times), default=0)))
        index.keep_note("plan", version.plan)
        index.keep_note("indexed", version.state)
        return version

    def _version(self, plan: str) -> Version:
        planned = Path(plan).stat().st_size if Path(plan).is_file() else 0
        return Version(plan, f"{self.listing.modified} {self.listing.size} {planned}")


class _Merger:
    """The best hits of several sessions. Of a message's copies, the first to come is kept."""

    def __init__(self, limit: int) -> None:
        self.hits: list[Hit] = []
        self.sources: dict[str, Source] = {}
        self._limit = limit
        self._seen: set[tuple[str, str]] = set()

    @property
    def is_full(self) -> bool:
        return len(self.hits) == self._limit

    def add(self, session: OpenSession, hits: Sequence[Hit], listing: Listing | None) -> None:
        identities = [session.identities(hit) for hit in hits]
        new = (hit for hit, own in zip(hits, identities, strict=True) if self._seen.isdisjoint(own))
        self.hits = sorted([*self.hits, *new], key=lambda hit: -hit.score)[: self._limit]
        self._seen.update(*identities)
        if listing:
            self.sources[session.indexer.address] = Source(
                listing.title, listing.host, listing.cwd, listing.modified, listing.subagent
            )

    def result(self, layers: tuple[Layer, ...], complete: bool, note: str = "") -> SearchResult:
        sources = {
            h.session: self.sources[h.session] for h in self.hits if h.session in self.sources
        }
        return SearchResult(tuple(self.hits), (), layers, complete, sources, note)


class ManySessions:
    """Keeps the sessions that it used last open, since a search is often refined at once."""

    def __init__(self, home: Home, settings: Settings, own: OpenSession | None = None) -> None:
        self._home, self._settings, self._own = home, settings, own
        self._open = LRUCache[str, OpenSession](_KEPT_OPEN)  # by address
        self._lock = threading.Lock()
        self._unread: dict[str, str] = {}  # by address, what the current search could not read

    def search(
        self, listings: Sequence[Listing], request: SearchRequest, model: Model | None,
        unlisted: Sequence[str] = (),
    ) -> SearchResult:  # fmt: skip
        """These sessions, and the open one if there is one. `unlisted` says why others are not."""
        with self._lock:  # or one search could close a session that another is reading
            self._unread.clear()
            candidates = self.candidates(listings)
            result = self._look_up(candidates, request) or self._rank(candidates, request, model)
            own = self._own.unread if self._own else ()
            return replace(result, unread=(*own, *self._unread.values(), *unlisted))

    def show(self, address: str, target: str) -> str:
        with self._lock:
            return self._opened(address).state.show(target)

    def close(self) -> None:
        for opened in list(self._open.values()):
            opened.state.close()

    def close_when_idle(self) -> None:
        with self._lock:
            self.close()

    def candidates(self, listings: Sequence[Listing]) -> list[Candidate]:
        return [Candidate(one, self._home, partial(self._opened, one.address)) for one in listings]

    def updated_directory(
        self, candidates: Sequence[Candidate], progress: StageProgress, cancel: Cancel
    ) -> Directory:
        directory = Directory(self._home.prepare(self._home.cache / "search"))
        versions = directory.file.replacing_if_damaged(directory.versions)
        behind = [one for one in candidates if not one.is_at(versions.get(one.listing.address))]
        for one in with_progress(behind, "index", progress, cancel):
            with self._reading(one):
                version, vocabulary = one.ask(Index.vocabulary, cancel)
                if version:
                    session = locate(one.listing.address)
                    caches.register(self._home, session, self._home.cache / "search" / NAME)
                    directory.enter(one.listing.address, version, vocabulary)
        return directory

    def _look_up(self, candidates: list[Candidate], request: SearchRequest) -> SearchResult | None:
        """The quick way, for a string that stands somewhere exactly: its first hits, as listed."""
        query = parse(request.query)
        is_string = query.is_one_piece or set(request.layers) == {"literal"}
        wanted = words(query.text) if is_string and "literal" in request.layers else []
        if self._own or len(candidates) <= FEW_SESSIONS or not wanted:
            return None
        try:
            directory = self.updated_directory(candidates, request.progress, request.cancel)
            holders = directory.holding(wanted)
        except (TransactionError, OSError):  # as on a full disk; ranking does without the file
            return None
        merger, literal = _Merger(request.limit), replace(request, layers=_LITERAL)
        period = request.only.period
        left = [one for one in candidates if one.listing.address in holders]
        while left and not (merger.is_full or request.cancel()):
            one = left.pop(0)
            with self._reading(one):
                if period and one.ask(partial(_begins_after, period), request.cancel)[1]:
                    continue
                opened = one.opened()
                exact = [hit for hit in opened.search(literal, None).hits if hit.score >= EXACT]
                merger.add(opened, exact, one.listing)
        note = "only exact matches are shown; `--layers fuzzy,semantic` finds near ones"
        if left:
            note = (
                f"these are the first exact matches, and {len(left):,} more sessions have the "
                "words; raise --limit, or filter"
            )
        return merger.result(_LITERAL, not request.cancel(), note) if merger.hits else None

    def _rank(
        self, candidates: list[Candidate], request: SearchRequest, model: Model | None
    ) -> SearchResult:
        own, merger, own_listing = self._own, _Merger(request.limit), None
        if own:
            for one in list(candidates):
                if address_of(locate(one.listing.address)) == own.indexer.address:
                    candidates.remove(one)
                    own_listing = one.listing
            result = own.search(request, model)
            model = model if "semantic" in result.layers else None
        if model and not _embedded(own, candidates, request, model):
            model = None
            result = own.search(request, None) if own else SearchResult((), (), ())
        if own:
            merger.add(own, result.hits, own_listing)

        def best_score(index: Index) -> float:
            """No hit of this session scores more, whatever the filter."""
            if _begins_after(request.only.period, index):
                return 0
            ranking = index.search(request.query, limit=1, layers=request.layers, model=model)
            return max((match.score for match in ranking.matches), default=0)

        promising: list[tuple[float, Candidate]] = []
        for one in with_progress(candidates, "sessions", request.progress, request.cancel):
            with self._reading(one):
                if best := one.ask(best_score, request.cancel)[1]:
                    promising.append((best, one))

        for best, one in sorted(promising, key=lambda pair: -pair[0]):
            if request.cancel() or (merger.is_full and merger.hits[-1].score >= best):
                break
            with self._reading(one):
                opened = one.opened()
                merger.add(opened, opened.search(request, model).hits, one.listing)
        layers = (one for one in LAYERS if one in request.layers and (model or one != "semantic"))
        return merger.result(tuple(layers), not request.cancel())

    @contextmanager
    def _reading(self, one: Candidate) -> Iterator[None]:
        """A session that cannot be read is passed over, and the result says so."""
        try:
            yield
        except (RecallError, OSError) as error:
            self._unread[one.listing.address] = str(error)

    def _opened(self, address: str) -> OpenSession:
        if (opened := self._open.get(address)) is None:
            state = SessionState(path_of(address), self._settings)
            opened = OpenSession(state, Indexer(state.home, state.path, state.settings))
            if len(self._open) == _KEPT_OPEN:
                self._open.popitem()[1].state.close()
            self._open[address] = opened
        opened.state.refresh()
        for reason in opened.unread:
            self._unread[address] = reason
        return opened


def _begins_after(period: Period, index: Index) -> bool:
    """Then the session need not be opened."""
    return bool(period.until) and period.ends_before(float(index.note("began") or 0))


def _embedded(
    own: OpenSession | None, others: list[Candidate], request: SearchRequest, model: Model
) -> bool:
    """Whether enough of all that is searched is embedded for the semantic layer to join."""
    count = partial(Index.embedded, model=model)
    counts = [own.indexer.index.recovering(partial(count, own.indexer.index))] if own else []
    for other in with_progress(others, "sessions", request.progress, request.cancel):
        with suppress(RecallError):
            counts.append(other.ask(count, request.cancel)[1])
    return sum(done for done, _ in counts) >= READY_SHARE * sum(total for _, total in counts)


def with_progress(
    candidates: Sequence[Candidate], stage: str, progress: StageProgress, cancel: Cancel
) -> Iterator[Candidate]:
    for done, one in enumerate(candidates):
        if cancel():
            return
        progress(stage, done, len(candidates))
        yield one
