"""Searches one session's whole history, and fits the hits into a result."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from recall_tui.core.actions import Todos
from recall_tui.core.content import Role
from recall_tui.core.errors import RecallError
from recall_tui.core.history import Call, Part
from recall_tui.core.pins import covers
from recall_tui.core.view import Block, View
from recall_tui.search.documents import (
    Cancel,
    DocumentMatch,
    DocumentPart,
    Layer,
    Snippet,
    StageProgress,
)
from recall_tui.search.indexer import Indexer, searched_texts, unreported
from recall_tui.search.model import Model
from recall_tui.search.periods import ALWAYS, Period
from recall_tui.search.results import Event, Hit, HitState, SearchResult
from recall_tui.search.snippets import fitted, masked_snippet
from recall_tui.transcript.bodies import Bodies

_EVENT_GAP = 5  # hits at most this many messages apart are one event
_TOKENS_AROUND_A_SNIPPET = 32
_FEWEST_SNIPPET_TOKENS = 12
_PATIENCE_SECONDS = 0.3
_EMBEDDED_IN_PASSING = 32
"""A backlog of up to this many chunks is embedded by the search itself."""


@dataclass(frozen=True, slots=True)
class Filter:
    role: str | None = None
    tool: str | None = None
    file: str | None = None
    state: str | None = None
    period: Period = ALWAYS

    def passes(self, hit: Hit, call: Call | None) -> bool:
        file = self.file
        paths = call.paths if call and file else ()
        return (
            self.role in (None, hit.role)
            and self.state in (None, hit.state)
            and self.period.holds(hit.time)
            and (not self.tool or self.tool.lower() == hit.tool.lower())
            and (not file or any(file in path or covers(file, path) for path in paths))
        )


@dataclass(frozen=True, slots=True)
class SearchRequest:
    query: str
    limit: int
    layers: Collection[Layer]
    only: Filter
    progress: StageProgress
    cancel: Cancel


def finish(result: SearchResult, tokens: int | None) -> SearchResult:
    """Put the hits in their final order, cut them to about `tokens`, and find the events."""
    hits = tuple(_originals_first(result.hits))
    hits = hits if tokens is None else _within(hits, tokens)
    return replace(result, hits=hits, events=tuple(_events(hits)))


def search_one(
    indexer: Indexer, view: View, bodies: Bodies, request: SearchRequest, model: Model | None, *,
    wait: bool = True,
) -> SearchResult:  # fmt: skip
    deadline = time.monotonic() + _PATIENCE_SECONDS

    def gives_up() -> bool:
        return request.cancel() or (not wait and time.monotonic() > deadline)

    def work() -> SearchResult:
        grown = indexer.is_behind(view.history)
        complete = indexer.catch_up(view, bodies, request.progress, gives_up)
        if grown and (indexer.warming or not (complete or wait)):
            indexer.warm_up(view, bodies)
        elif grown and model and len(indexer.index.backlog(model)) <= _EMBEDDED_IN_PASSING:
            with suppress(RecallError):
                indexer.embed(model, unreported, gives_up)
        places = _HitLocator(view, bodies, indexer.address)
        ranking = indexer.index.search(
            request.query,
            limit=request.limit,
            layers=request.layers,
            model=model,
            accept=places.has if request.only == Filter() else partial(places.passes, request.only),
            is_minor=places.is_todo_list,
        )
        return SearchResult(tuple(places.hits(ranking.matches)), (), ranking.layers, complete)

    return indexer.index.recovering(work)


class _HitLocator:
    """What the index's places are in one view. The index may hold more, such as undone blocks."""

    def __init__(self, view: View, bodies: Bodies, session: str) -> None:
        self._view, self._bodies, self._session = view, bodies, session
        self._blocks: dict[int, Block] = {block.op.number: block for block in view.all_blocks()}

    def hits(self, matches: Collection[DocumentMatch]) -> Iterator[Hit]:
        for match in matches:
            call = self._call(match.place)
            snippet = masked_snippet(match.snippet, self._text(match.place))
            yield replace(
                self._at(match.place), path=call.file if call else "",
                snippet=snippet.text, spans=snippet.spans,
                line=match.line, exact=match.exact, score=match.score,
            )  # fmt: skip

    def has(self, place: DocumentPart) -> bool:
        if place.document < 0:
            return -place.document in self._blocks
        messages = self._view.history.between(place.document, place.document)
        return bool(messages) and place.part < len(messages[0].parts)

    def passes(self, only: Filter, place: DocumentPart) -> bool:
        return self.has(place) and only.passes(self._at(place), self._call(place))

    def is_todo_list(self, place: DocumentPart) -> bool:
        """Such a list names every topic of the work, again and again, and says little of any."""
        call = self._call(place)
        return bool(call and call.meaning.of(Todos) and call.meaning.only(Todos))

    def _text(self, place: DocumentPart) -> str:
        if place.document < 0:
            return self._blocks[-place.document].op.summary
        return searched_texts(self._bodies, self._view.history.message(place.document))[place.part]

    def _call(self, place: DocumentPart) -> Call | None:
        if place.document < 0:
            return None
        return self._view.history.message(place.document).parts[place.part].owner

    def _role(self, part: Part) -> Role:
        """The user's words are theirs wherever they stand, and a host's wrapper is only a note."""
        role = part.message.role
        if part.kind == "output":
            return "user" if part.call and part.call.said else "tool"
        if part.kind != "text" or role not in ("user", "tool"):
            return role
        return "user" if part.said(self._bodies.content(part)) else "note"

    def _at(self, place: DocumentPart) -> Hit:
        view = self._view
        if place.document < 0:
            return self._of_block(self._blocks[-place.document])
        message = view.history.message(place.document)
        part, call = message.parts[place.part], message.parts[place.part].owner
        around = view.block_around(message) if view.compressed(message) else None
        state: HitState = "hidden" if around or part in view.hidden else "visible"
        return Hit(
            message.id, self._session, state if message.place == "context" else message.place,
            "", (), part.id, self._role(part),
            call.tool if call else "", "", around.id if around else "", time=message.time,
        )  # fmt: skip

    def _of_block(self, block: Block) -> Hit:
        outer = self._view.block_around(block.first)
        inside = outer.id if outer and outer is not block else ""
        place = block.first.place
        state: HitState = place if place != "context" else "hidden" if inside else "visible"
        hit = Hit(block.id, self._session, state, "", (), block.id, "block", block=inside)
        return replace(hit, time=block.last.time)


def _originals_first(hits: tuple[Hit, ...]) -> Iterator[Hit]:
    """A summary that quotes the words is short, so it would outrank the evidence itself."""
    # A score's whole part is its rank, which is 0 unless a whole string has matched.
    for _, alike in groupby(hits, key=lambda hit: int(hit.score)):
        yield from sorted(alike, key=lambda hit: hit.score >= 1 and hit.role == "block")


def _within(hits: tuple[Hit, ...], tokens: int) -> tuple[Hit, ...]:
    share = max(tokens // max(len(hits), 1) - _TOKENS_AROUND_A_SNIPPET, _FEWEST_SNIPPET_TOKENS)
    snippets = (fitted(Snippet(hit.snippet, hit.spans), share) for hit in hits)
    return tuple(
        replace(hit, snippet=snippet.text, spans=snippet.spans)
        for hit, snippet in zip(hits, snippets, strict=True)
    )


def _events(hits: tuple[Hit, ...]) -> Iterator[Event]:
    numbers: dict[str, list[int]] = {}
    for hit in hits:
        if hit.role != "block":
            numbers.setdefault(hit.session, []).append(int(hit.id[1:]))
    for session, found in numbers.items():
        groups: list[list[int]] = []
        for number in sorted(set(found)):
            if groups and number - groups[-1][-1] <= _EVENT_GAP:
                groups[-1].append(number)
            else:
                groups.append([number])
        for group in sorted(groups, key=lambda group: min(map(found.index, group))):
            yield Event((f"m{group[0]}", f"m{group[-1]}"), len(group), session)
