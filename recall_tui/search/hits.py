"""A session's messages as documents of the index, and the index's matches as hits."""

import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, islice
from typing import TYPE_CHECKING

from msgspec import MsgspecError, Struct, msgpack

from recall_tui.core.actions import Edit, Meaning, Todos, is_our_tool
from recall_tui.core.content import Content
from recall_tui.hosts.calls.toolset import ToolCall
from recall_tui.search.documents import Chunk, Document, DocumentMatch, Snippet
from recall_tui.search.periods import ALWAYS, Period
from recall_tui.search.query import looks_like_code, parse
from recall_tui.search.results import Event, Hit, HitState, SearchResult
from recall_tui.search.snippets import cost_of, fitted, joined, masked_snippet, unnumbered
from recall_tui.search.strings import EXACT
from recall_tui.store.index import DamageError, Index
from recall_tui.store.masking import masked
from recall_tui.transcript.bodies import Bodies, unescaped
from recall_tui.transcript.places import StoredMessages

if TYPE_CHECKING:
    from recall_tui.core.messages import Message, Part
    from recall_tui.core.view import Block, View

_EVENT_GAP = 5  # hits at most this many messages apart are one event
_TOKENS_AROUND_A_SNIPPET = 24
_FEWEST_SNIPPET_TOKENS = 12
_FEWEST_HITS = 3  # for a word or two, where an exact match may be chance
_TODO_LIST = 0.5
_IN_SIGHT = 0.85
_SEARCHING_TOOLS = ("recall", "search_context")


class Filter(Struct, frozen=True):
    role: str | None = None
    tool: str | None = None
    file: str | None = None
    state: str | None = None
    period: Period = ALWAYS


class _PartFacts(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    role: str
    tool: str = ""  # this and the rest are of the call that it belongs to
    path: str = ""
    cwd: str = ""
    input: tuple[int, int] = (0, 0)  # a message's number, and a part's index


class _Facts(Struct, array_like=True, gc=False):
    marks: list[str]  # its id and its time, of which a fork keeps at least one
    parts: list[_PartFacts]


class States(Struct):
    """What the model sees of each message. A plan changes this, and none of the documents."""

    runs: list[tuple[int, HitState, str]] = []  # from a number on: the state, and the block
    hidden: set[tuple[int, int]] = set()  # parts, each as a number and an index
    blocks: dict[int, tuple[HitState, str, str]] = {}  # the state, the outer block, and the blob

    @classmethod
    def of(cls, view: "View") -> "States":
        states = cls(hidden={(part.message.number, part.index) for part in view.hidden})
        for message in view.history.messages:
            around = view.blocks and view.compressed(message) and view.block_around(message)
            states.add(message, block=around.id if around else "")
        for block in view.all_blocks():
            outer = view.block_around(block.first)
            inside = outer.id if outer and outer is not block else ""
            states.blocks[block.op.number] = _state(block.first, inside), inside, block.op.blob
        return states

    def add(self, message: "Message", shift: int = 0, block: str = "") -> None:
        state = _state(message, block)
        if not self.runs or self.runs[-1][1:] != (state, block):
            self.runs.append((message.number + shift, state, block))

    def at(self, chunk: Chunk) -> tuple[HitState, str]:
        if chunk.document < 0:
            return self.blocks[-chunk.document][:2]
        _, state, block = self.runs[bisect_right(self.runs, chunk.document, key=lambda r: r[0]) - 1]
        is_hidden = state == "visible" and (chunk.document, chunk.part) in self.hidden
        return "hidden" if is_hidden else state, block


def _state(message: "Message", block: str) -> HitState:
    return message.place if message.place != "context" else "hidden" if block else "visible"


def stamp(content: bytes) -> int:
    return len(content) << 32 | zlib.crc32(content)


def block_document(block: "Block") -> Document:
    summary, about = block.op.summary, msgpack.encode(_Facts([block.id], [_PartFacts("block")]))
    signed = stamp(summary.encode(errors="replace"))
    return Document(-block.op.number, (summary,), signed, time=block.last.time, about=about)


def message_document(message: "Message", bodies: Bodies, shift: int = 0) -> Document:
    """`shift` is added to the numbers of messages."""
    contents, parts = bodies.originals(message), []
    for part, content in zip(message.parts, contents, strict=True):
        role = _role(part, content)
        if call := part.owner:
            asked = call.input.message.number + shift, call.input.index
            parts.append(_PartFacts(role, call.tool, call.path, call.cwd, asked))
        else:
            parts.append(_PartFacts(role))
    return Document(
        message.number + shift,
        tuple([searched_text(bodies, content) for content in contents]),
        stamp(message.record.body()),
        frozenset([part.index for part in message.parts if not _is_embedded(part)]),
        message.time,
        msgpack.encode(_Facts([message.key, message.stamp], parts)),
    )


def searched_text(bodies: Bodies, content: Content) -> str:
    if content.kind != "input":
        return bodies.with_spill(content.text) if content.kind == "output" else content.text
    return f"{content.tool} {unescaped(content.arguments) if content.arguments else content.text}"


def _role(part: "Part", content: Content) -> str:
    """The user's words are theirs wherever they stand, and a host's wrapper is only a note."""
    role = part.message.role
    if part.kind == "output":
        return "user" if part.call and part.call.said else "tool"
    if part.kind != "text" or role not in ("user", "tool"):
        return role
    return "user" if part.said(content) else "note"


def _is_embedded(part: "Part") -> bool:
    """What is said, and calls such as commands. The rest is most of the work, and does not help."""
    if part.kind == "input":
        return not (part.call and part.call.path)
    return part.kind == "text" or bool(part.kind == "output" and part.call and part.call.said)


class IndexedSession:
    """What the chunks of one session are. `contents` reads a document by its number."""

    def __init__(
        self, index: Index, address: str, messages: int, states: States, stored: StoredMessages,
        contents: Callable[[int], list[Content]],
    ) -> None:  # fmt: skip
        self._index, self._address, self._messages = index, address, messages
        self.states, self._stored = states, stored
        self._contents = lru_cache(maxsize=4)(contents)
        self._meaning = lru_cache(maxsize=16)(self._read_meaning)
        self._facts = lru_cache(maxsize=64)(self._read_facts)

    def text(self, chunk: Chunk) -> str:
        """That of the chunk's whole part."""
        contents = self._contents(chunk.document)[chunk.part : chunk.part + 1]
        return searched_text(self._stored.bodies, contents[0]) if contents else ""

    def passes(self, chunk: Chunk, only: Filter) -> bool:
        """The index may have more than the session does, such as a block that was undone."""
        if not (0 < chunk.document <= self._messages or -chunk.document in self.states.blocks):
            return False
        time, facts = self._facts(chunk.session, chunk.document)
        part = facts.parts[chunk.part]
        return (
            only.role in (None, part.role)
            and only.state in (None, self.states.at(chunk)[0])
            and only.period.holds(time)
            and (not only.tool or only.tool.lower() == part.tool.lower())
            and (not only.file or _names(only.file, self._paths(part)))
        )

    def identities(self, chunk: Chunk) -> list[tuple[str, int]]:
        """What a chunk shares with its copy in a fork."""
        marks = self._facts(chunk.session, chunk.document)[1].marks
        return [(mark, chunk.digest) for mark in marks if mark]

    def weight(self, chunk: Chunk, *, is_own: bool) -> float:
        """A to-do list names every topic of the work, again and again, and says little of any.
        What the session's agent still sees is less likely to be what it is looking for."""
        meaning = self._meaning(self._part(chunk))
        weight = _TODO_LIST if meaning.of(Todos) and meaning.only(Todos) else 1
        return weight * (_IN_SIGHT if is_own and self.states.at(chunk)[0] == "visible" else 1)

    def call(self, chunk: Chunk) -> tuple[int, int] | None:
        """Where a result was asked for. Not of an edit, whose result only confirms it."""
        part = self._part(chunk)
        if part.role != "tool" or not part.tool or (part.path and self._meaning(part).of(Edit)):
            return None
        return part.input

    def hit(self, match: DocumentMatch) -> Hit:
        chunk, text = match.place, self.text(match.place)
        part, (state, block) = self._part(chunk), self.states.at(chunk)
        stretches = [masked_snippet(one, text) for one in (match.snippet, *match.more)]
        snippet = unnumbered(joined(stretches))
        target, path = self._target(chunk), masked(next(iter(self._paths(part)), ""))
        return Hit(
            target.partition(".")[0], self._address, state, snippet.text, snippet.spans, target,
            part.role, part.tool, path, block, match.line, match.exact,
            match.score, self._facts(chunk.session, chunk.document)[0],
            self._target(match.repeats) if match.repeats else "",
        )  # fmt: skip

    def _target(self, chunk: Chunk) -> str:
        id = f"m{chunk.document}" if chunk.document > 0 else f"b{-chunk.document}"
        is_alone = len(self._facts(chunk.session, chunk.document)[1].parts) == 1
        return id if is_alone else f"{id}.{chunk.part + 1}"

    def _part(self, chunk: Chunk) -> _PartFacts:
        return self._facts(chunk.session, chunk.document)[1].parts[chunk.part]

    def _read_facts(self, session: int, number: int) -> tuple[float, _Facts]:
        query = "SELECT time, about FROM documents WHERE session = ? AND number = ?"
        try:
            time, about = self._index.run(query, (session, number)).fetchone()
            return time, msgpack.decode(about, type=_Facts)
        except (TypeError, MsgspecError) as error:
            raise DamageError(error) from error

    def _read_meaning(self, part: _PartFacts) -> Meaning:
        """Read only for a hit, since reading every call would take as long as all the indexing."""
        number, index = part.input
        given = self._contents(number)[index : index + 1] if part.tool else []
        if not given:
            return Meaning()
        call = ToolCall(part.tool, given[0].arguments or {}, cwd=part.cwd)
        return self._stored.format.tools.read(call)

    def _paths(self, part: _PartFacts) -> list[str]:
        """As `Call.paths`."""
        paths = self._meaning(part).paths
        return [part.path] if part.path and len(paths) < 2 else paths


def _names(wanted: str, paths: Iterable[str]) -> bool:
    from recall_tui.core.pins import covers  # slow to load, and only this filter needs it

    return any(wanted in path or covers(wanted, path) for path in paths)


def to_the_point(hits: Iterable[Hit], query: str, most: int) -> tuple[Hit, ...]:
    """Without an agent's own searches, which hold the query and quote the hits; and if all of the
    query was found as it stands, without what is merely like it."""
    wanted = (
        hit for hit in hits
        if not is_our_tool(hit.tool, *_SEARCHING_TOOLS)
        and not (hit.tool and hit.role != "tool" and "recall-tui search " in hit.snippet)
    )  # fmt: skip
    hits = tuple(islice(wanted, most))
    if not (exact := sum(hit.score >= EXACT for hit in hits)):
        return hits
    is_distinctive = looks_like_code(query) or len(parse(query).terms) > 2
    return hits[: exact if is_distinctive else max(exact, _FEWEST_HITS)]


def finish(result: SearchResult, tokens: int | None, by_time: bool = False) -> SearchResult:
    """Put the hits in their final order, cut them to about `tokens`, and find the events."""
    hits = tuple(sorted(result.hits, key=_when) if by_time else _originals_first(result.hits))
    hits = hits if tokens is None else tuple(_within(hits, tokens, evenly=by_time))
    return replace(result, hits=hits, events=tuple(_events(hits)))


def _when(hit: Hit) -> tuple[float, int]:
    return hit.time, int(hit.id[1:])


def _originals_first(hits: tuple[Hit, ...]) -> Iterator[Hit]:
    """A summary that quotes the words is short, so it would outrank the evidence itself."""
    # A score's whole part is its rank, which is 0 unless a whole string has matched.
    for _, alike in groupby(hits, key=lambda hit: int(hit.score)):
        yield from sorted(alike, key=lambda hit: hit.score >= 1 and hit.role == "block")


def _within(hits: tuple[Hit, ...], tokens: int, evenly: bool) -> Iterator[Hit]:
    """The best hits get the most room, and what one does not use goes to the rest."""
    left = tokens - _TOKENS_AROUND_A_SNIPPET * len(hits)
    weights = [1 if evenly else 1 / (at + 2) for at in range(len(hits))]
    total = sum(weights)
    for at, hit in enumerate(hits):
        spare = left - _FEWEST_SNIPPET_TOKENS * (len(hits) - at)
        share = _FEWEST_SNIPPET_TOKENS + max(0, int(spare * weights[at] / total))
        snippet = fitted(Snippet(hit.snippet, hit.spans), share)
        left, total = left - cost_of(snippet.text), total - weights[at]
        yield replace(hit, snippet=snippet.text, spans=snippet.spans)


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
