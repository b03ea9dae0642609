"""Searching one session, a workspace or every session, which all doors do through `Searcher`."""

import atexit
import os
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack, get_args
from weakref import WeakSet

from msgspec import Struct

from recall_tui.core.content import Content
from recall_tui.core.errors import RecallError
from recall_tui.search import vectors
from recall_tui.search.documents import (
    LAYERS,
    Cancel,
    Chunk,
    Layer,
    Ranking,
    StageProgress,
    unreported,
)
from recall_tui.search.hits import Filter, IndexedSession, States, finish, to_the_point
from recall_tui.search.model import chosen_model, fetched_model
from recall_tui.search.periods import ALWAYS, Period
from recall_tui.search.postings import Lookup
from recall_tui.search.ranking import Context, rank
from recall_tui.search.results import (
    RESULT_TOKENS,
    Hit,
    HitState,
    Indexed,
    Scope,
    SearchResult,
    Source,
)
from recall_tui.search.strings import occurrences
from recall_tui.session.indexing import Indexer, Searchable
from recall_tui.store.blob_stores import blob_store
from recall_tui.store.home import Home
from recall_tui.store.index import DamageError, Index, UnavailableError, key_of, using
from recall_tui.store.settings import Settings
from recall_tui.transcript.containers import locate
from recall_tui.transcript.discovery.listings import Listing, listed, shorten_ids
from recall_tui.transcript.places import Places, StoredMessages

if TYPE_CHECKING:
    from recall_tui.session.state import Ancestor, SessionState

_PATIENCE_SECONDS = 0.3
_EMBEDDED_IN_PASSING = 32
"""A backlog of up to this many chunks is embedded by the search itself."""
_GENTLE_REST = 4
"""A gentle warm-up rests this many times as long as it works."""
_KEPT_OPEN = 12
_SPARE_HITS = 4  # room for those that a brief search leaves out


class SessionFilter(Struct, frozen=True):
    """Which sessions are searched, and which of their messages."""

    host: str | None = None
    project: str | None = None  # a piece of its folder's path
    period: Period = ALWAYS

    def passes(self, listing: Listing) -> bool:
        return (
            self.host in (None, listing.host)
            and (self.project or "").casefold() in listing.cwd.casefold()
            # No message is newer than the file's mtime.
            and not self.period.starts_after(listing.modified)
        )


class SearchOptions(TypedDict, total=False):
    """What may be added to a query. Each is a field of `_Request`, which describes it."""

    brief: bool
    exact: bool
    regex: bool
    one_per_session: bool
    sort: Literal["best", "time"]
    role: str | None
    tool: str | None
    file: str | None
    state: HitState | None
    sessions: SessionFilter
    folders: Callable[[str], bool]
    tokens: int | None
    wait: bool
    progress: StageProgress
    cancel: threading.Event | None


class _Request(Struct, frozen=True):
    query: str
    limit: int
    scope: Scope
    layers: Collection[Layer]
    brief: bool = False  # leave out the hits that a reader would only skip
    exact: bool = False  # the whole query as one string
    regex: bool = False
    one_per_session: bool = False  # with either of those two
    sort: Literal["best", "time"] = "best"  # by time, the oldest is first
    role: str | None = None
    tool: str | None = None
    file: str | None = None  # a glob or a piece of a path
    state: HitState | None = None
    sessions: SessionFilter = SessionFilter()
    folders: Callable[[str], bool] = lambda _: True  # the other projects that "all" takes in
    tokens: int | None = RESULT_TOKENS  # about what the result may cost
    wait: bool = True  # or else search what is indexed, and index the rest in the background
    progress: StageProgress = unreported
    cancel: threading.Event | None = None

    @property
    def only(self) -> Filter:
        named = (self.role or None, self.tool or None, self.file or None, self.state or None)
        return Filter(*named, self.sessions.period)

    @property
    def sought(self) -> int:
        return self.limit + (_SPARE_HITS if self.brief else 0)

    def is_cancelled(self) -> bool:
        return bool(self.cancel and self.cancel.is_set())


class Searcher:
    """For any thread. `own` is the open session, if there is one."""

    def __init__(self, settings: Settings, own: "SessionState | None" = None) -> None:
        self._home, self._settings, self._own = Home.locate(), settings, own
        self._key = key_of(own.path) if own else ""
        self._own_entry: tuple[int, Searchable] | None = None  # with the session's revision
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._threads: dict[str, threading.Thread] = {}
        self._caught_up: set[str] = set()  # sessions that the background has been through
        self._warm_up_progress: StageProgress | None = None
        self._memory: Index | None = None
        self._memory_lock = threading.Lock()

    def close(self) -> None:
        """Stop the work in the background, without waiting for it. What it has done is kept."""
        self._stop.set()

    def settle(self, seconds: float | None = None) -> None:
        """Wait for the work in the background."""
        for thread in list(self._threads.values()):
            thread.join(seconds)

    def pause(self) -> None:
        """Stop the work in the background, and wait for that. A later search may start more."""
        self._stop.set()
        self.settle()
        self._stop.clear()

    def search(
        self, query: str, *, limit: int = 10, scope: Scope = "all",
        layers: Collection[Layer] | None = None, **options: Unpack[SearchOptions],
    ) -> SearchResult:  # fmt: skip
        """Find messages and block summaries, hidden or not. Snippets are masked."""
        request = _Request(query, limit, scope, LAYERS if layers is None else layers, **options)
        if limit < 1 or scope not in get_args(Scope) or not set(request.layers) <= set(LAYERS):
            raise RecallError(
                "a search needs a limit of 1 or more, a scope of session, workspace or all, "
                f"and layers among {', '.join(LAYERS)}"
            )
        unread: list[str] = []
        listings = self._in_scope(request, unread)
        work = partial(self._search, request, listings, unread)
        # Once its file has been replaced, what the open session has read is nobody else's truth.
        if not (self._own and self._own.is_replaced()):
            with suppress(UnavailableError):
                return using(self._home, work)
        with self._memory_lock:
            self._memory = self._memory or Index()
            return work(self._memory)

    def build(self, progress: StageProgress = unreported, *, every: bool = False) -> Indexed:
        """Index the open session or `every` one, and embed it. A stop loses only a batch."""
        listings = self._in_scope(_Request("", 1, "all" if every else "session", ()), [])
        return using(self._home, partial(self._build, list(listings), progress, lambda: False))

    def warm_up(self, progress: StageProgress | None = None) -> None:
        """Index and embed the open session in a thread, as the `warmup` setting says.

        From then on, a search that finds new messages starts the thread again.
        """
        self._warm_up_progress = report = progress or self._warm_up_progress or unreported
        pace = self._settings.warmup
        work = partial(
            self._build, [self._key], report, self._stop.is_set,
            embed=pace != "off", rest=_GENTLE_REST if pace == "gentle" else 0,
        )  # fmt: skip
        if self._own and not self._own.is_replaced():
            self._in_background("warm-up", work)

    def _ancestors(self, request: _Request) -> dict[str, "Ancestor"]:
        """By key. In a wider scope, a fork's parents are searched as sessions of their own."""
        ancestors = self._own.ancestors() if self._own and request.scope == "session" else []
        return {key_of(one.state.path): one for one in ancestors}

    def _as_inherited(self, hit: Hit, ancestors: dict[str, "Ancestor"]) -> Hit:
        if not (self._own and (ancestor := ancestors.get(hit.session))):
            return hit
        return replace(
            hit, id=ancestor.prefix + hit.id, target=ancestor.prefix + hit.target, block="",
            session=self._key, state="compacted" if self._own.history.summary else hit.state,
        )  # fmt: skip

    def _in_scope(self, request: _Request, unread: list[str]) -> dict[str, Listing | None]:
        """By key: the open session, then this workspace's, then the newest."""
        found: dict[str, Listing | None] = {}
        if self._own:
            self._own.check_open()
            if not (request.sessions.host or request.sessions.project):
                found[self._key] = None
                found |= dict.fromkeys(self._ancestors(request))
        if request.scope != "session":
            cwd = self._own.history.about.cwd if self._own else ""
            shorten_ids(every := listed(Path(cwd) if cwd else None, subagents=True, unread=unread))
            uses = Counter(one.short_id for one in every)
            for one in every:
                one.short_id = one.short_id if uses[one.short_id] == 1 else ""  # a copied file
                wanted = one.here or (request.scope == "all" and request.folders(one.cwd))
                if wanted and request.sessions.passes(one):
                    found[key_of(one.address if one.size else locate(one.address))] = one
        return found

    def _search(
        self, request: _Request, listings: dict[str, Listing | None], unlisted: list[str],
        index: Index,
    ) -> SearchResult:  # fmt: skip
        indexer = Indexer(index, self._settings, request.progress, request.is_cancelled)
        for is_last in (False, True):
            left = self._catch_up(index, indexer, list(listings), request)
            # An open session's first messages can be searched while the rest are indexed.
            left_out = {*left, *indexer.unread} - {self._key}
            ready = [session for session in listings if session not in left_out]
            with closing(self._reading(index, ready)) as reading:
                if self._key in ready and not left:
                    self._embed_news(reading.lookup(request.is_cancelled, self._key))
                with index.transaction():
                    lookup = reading.lookup(request.is_cancelled)
                    ranking = self._rank(request, lookup, reading)
                    made = (reading.of(one.place).hit(one) for one in ranking.matches)
                    most = request.limit + 1  # one more tells that there are more
                    hits = to_the_point(made, request.query, most) if request.brief else tuple(made)
            changed = [reading.paths[id] for id in lookup.changed]
            if is_last or left or not changed:
                break
            for session in changed:
                indexer.reset(session)
        unread = [*reading.warnings, *indexer.unread.values(), *unlisted]
        unread += [f"{session} changed during the search" for session in changed if not left]
        is_cut = len(hits) > request.limit and (request.exact or request.regex)
        hits, note = hits[: request.limit], "there are more matches than these" if is_cut else ""
        sources = {
            hit.session: Source(
                one.title, one.host, one.cwd, one.modified, one.subagent, one.short_id
            )
            for hit in hits
            if (one := listings[hit.session])
        }
        complete = not (left or request.is_cancelled())
        result = SearchResult(hits, (), ranking.layers, complete, sources, note, tuple(unread))
        result = finish(result, request.tokens, by_time=request.sort == "time")
        ancestors = self._ancestors(request)
        return replace(result, hits=tuple(self._as_inherited(h, ancestors) for h in result.hits))

    def _rank(self, request: _Request, lookup: Lookup, reading: "_Reading") -> Ranking:
        only, owners = request.only, dict[tuple[str, int], int]()

        ends = {key: one.last for key, one in self._ancestors(request).items()}

        def accept(chunk: Chunk) -> bool:
            """Of a message's copies in several sessions, the first to come is kept."""
            end = ends.get(reading.paths[chunk.session])
            if end is not None and not 0 < chunk.document <= end:  # the fork did not inherit it
                return False
            session = reading.of(chunk)
            return session.passes(chunk, only) and all(
                owners.setdefault(identity, chunk.session) == chunk.session
                for identity in session.identities(chunk)
            )

        answered: set[int] = set()

        def accept_first(chunk: Chunk) -> bool:
            if is_first := chunk.session not in answered and accept(chunk):
                answered.add(chunk.session)
            return is_first

        if request.exact or request.regex:
            found = occurrences(
                lookup, request.query, regex=request.regex, oldest_first=request.sort == "time",
                accept=accept_first if request.one_per_session else accept,
            )  # fmt: skip
            most = request.sought if request.query.strip() else 0
            return Ranking(tuple(islice(found, most)), ("literal",))
        model = chosen_model(self._home, self._settings) if "semantic" in request.layers else None
        return rank(
            lookup, request.query, limit=request.sought, layers=request.layers, model=model,
            accept=accept, exhaustive=only != Filter(),
            context=Context(
                lambda chunk: reading.of(chunk).weight(chunk, is_own=request.scope == "session"),
                lambda chunk: reading.of(chunk).call(chunk),
            ),
        )  # fmt: skip

    def _catch_up(
        self, index: Index, indexer: Indexer, sessions: list[str], request: _Request
    ) -> list[str]:
        """Gives the sessions that are not all in the index yet."""
        if request.wait or not index.folder:
            return self._update(indexer, sessions)
        stale = [one for one in indexer.stale(sessions) if one not in self._caught_up]

        def work(other: Index) -> None:
            try:
                self._update(Indexer(other, self._settings, request.progress, stopped), stale)
            finally:
                self._caught_up.update(stale)

        if stale:
            stopped = self._stop.is_set
            self._in_background("catch-up", work).join(_PATIENCE_SECONDS)
            if left := indexer.stale(one for one in stale if one not in self._caught_up):
                return indexer.stale(sessions) or left
        return self._update(indexer, sessions)

    def _update(self, indexer: Indexer, sessions: list[str]) -> list[str]:
        others, left = [one for one in sessions if one != self._key], []
        if self._own and self._key in sessions and not indexer.update_open(self._key, self._own):
            left.append(self._key)
        return left + indexer.update(indexer.stale(others)) if others else left

    def _embed_news(self, own: Lookup) -> None:
        if self._warm_up_progress:
            self.warm_up()
        elif model := chosen_model(self._home, self._settings):
            with suppress(RecallError):
                vectors.embed(own, model, cancel=own.cancel, most=_EMBEDDED_IN_PASSING)

    def _build(
        self, sessions: list[str], progress: StageProgress, cancel: Cancel, index: Index, *,
        embed: bool = True, rest: float = 0,
    ) -> Indexed:  # fmt: skip
        indexer = Indexer(index, self._settings, progress, cancel)
        left = self._update(indexer, sessions)
        ready = [session for session in sessions if session not in indexer.unread]
        semantic, warning = False, ""
        with closing(self._reading(index, ready)) as reading:
            lookup = reading.lookup(cancel)
            if embed and ready and self._settings.semantic and not left:
                try:
                    model = fetched_model(self._home, self._settings, progress)
                    semantic = vectors.embed(lookup, model, progress, cancel, rest=rest)
                except RecallError as error:
                    warning = str(error)
        view = self._own.view if self._own else None
        sizes = (len(view.history.messages), len(list(view.all_blocks()))) if view else (0, 0)
        unread = (f"{session} is left out: {why}" for session, why in indexer.unread.items())
        return Indexed(len(ready), *sizes, semantic, warning, tuple(unread))

    def _in_background(self, name: str, work: Callable[[Index], object]) -> threading.Thread:
        """Unless work of that name is still going on."""

        def run() -> None:
            with suppress(RecallError, OSError):  # the next search meets it too, and reports it
                using(self._home, work)

        with self._lock:
            if not ((thread := self._threads.get(name)) and thread.is_alive()):
                thread = self._threads[name] = threading.Thread(target=run, name=name, daemon=True)
                _working.add(self)
                thread.start()
            return thread

    def _reading(self, index: Index, sessions: Sequence[str]) -> "_Reading":
        reading = _Reading(index, self._settings, sessions)
        if own := self._own:
            if not (self._own_entry and self._own_entry[0] == own.revision):
                revision, view = own.revision, own.view
                self._own_entry = revision, Searchable(Places.of(own.reader), States.of(view))
            reading.lend(self._key, own, self._own_entry[1])
        return reading


class _Reading:
    """The sessions of one search. Each is read only where a chunk is wanted."""

    def __init__(self, index: Index, settings: Settings, sessions: Iterable[str]) -> None:
        self._index, self._settings, self._blobs = index, settings, blob_store(settings)
        rows = index.run("SELECT path, id, warning FROM sessions")
        known = {os.fsdecode(path): (id, warning) for path, id, warning in rows}
        self.paths = {known[one][0]: one for one in sessions if one in known}
        warnings = (known[session][1] for session in self.paths.values())
        self.warnings = [os.fsdecode(warning) for warning in warnings if warning]
        self._sessions: dict[int, IndexedSession] = {}
        self._lent: dict[str, tuple[SessionState, Searchable]] = {}
        self._open: dict[StoredMessages, SessionState | None] = {}

    def lend(self, session: str, state: "SessionState", entry: Searchable) -> None:
        self._lent[session] = state, entry

    def close(self, keep: int = 0) -> None:
        while len(self._open) > keep:
            stored = next(iter(self._open))
            stored.close()
            if state := self._open.pop(stored):
                state.close()

    def lookup(self, cancel: Cancel, only: str = "") -> Lookup:
        ids = [id for id, session in self.paths.items() if only in ("", session)]
        return Lookup(self._index, ids, lambda chunk: self.of(chunk).text(chunk), cancel)

    def of(self, chunk: Chunk) -> IndexedSession:
        if chunk.session not in self._sessions:
            session = self.paths[chunk.session]
            state, entry = self._lent.get(session) or (None, Searchable.find(self._index, session))
            if entry is None:
                raise DamageError(f"{session} has words and no entry")
            stored = StoredMessages(Path(session), entry.places, self._blobs)
            contents = partial(self._contents, session, entry.states, stored, state)
            self._sessions[chunk.session] = IndexedSession(
                self._index, session, len(entry.places), entry.states, stored, contents
            )
        return self._sessions[chunk.session]

    def _contents(
        self, session: str, states: States, stored: StoredMessages, state: "SessionState | None",
        number: int,
    ) -> list[Content]:  # fmt: skip
        """Empty if it cannot be read, which the lookup takes for a change."""
        if not state:
            self._open[stored] = state = self._open.pop(stored, None)
            self.close(keep=_KEPT_OPEN)
        with suppress(RecallError, OSError, KeyError, IndexError):
            if not state and number > 0 and (contents := stored.contents(number)):
                return contents
            if not state and number < 0 and (blob := states.blocks[-number][2]):
                from recall_tui.transcript import blob_format  # slow to load

                operation = blob_format.load(self._blobs, blob).operation or {}
                return [Content("text", operation["summary"])]
        with suppress(RecallError, OSError, KeyError, IndexError):
            if not state:
                from recall_tui.session.state import SessionState  # slow to load

                state = self._open[stored] = SessionState(Path(session), self._settings)
            if number < 0:
                return [Content("text", state.view.steering.blocks[-number].summary)]
            return state.bodies.originals(state.history.message(number))
        return []


_working: WeakSet[Searcher] = WeakSet()


@atexit.register
def _stop_working() -> None:
    """ONNX Runtime aborts the process if the interpreter ends under a running model."""
    for searcher in list(_working):
        searcher.close()
        searcher.settle(2)
