"""A request's messages as a flat list of pieces, and the way back, whatever the protocol."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from recall_tui.core.content import Content, Json, Kind
from recall_tui.core.json_values import dumps, object_of, objects_of, text_of, without

# "host" is whatever neither party said: system text, and items that we do not know.
Side = Literal["user", "assistant", "host"]

CACHE_MARKER = "cache_control"
MOST_CACHE_MARKERS = 4  # in one request to Anthropic
UNSETTLED_MESSAGES = 3  # hosts move their cache markers along this many of the newest

_COUNTER = re.compile(r"(?i)token|budget")
_COUNTER_CHARS = 200
_FIGURE = re.compile(r"\d[\d,.]*")


@dataclass(slots=True, eq=False)
class Piece:
    """A block of a message, or a whole message that has no blocks.

    One that we do not know gets the kind "thinking", since that kind is never rewritten.
    """

    message: int  # its message's index in the request
    side: Side
    kind: Kind
    value: Any
    text: str = ""
    call_id: str = ""
    raw: bool = False  # a custom tool's input, which is text and not JSON


@dataclass(frozen=True, slots=True)
class Addition:
    """Messages to add: a reply, the results of its calls, and text on the user's side."""

    reply: Sequence[Content] = ()
    results: Sequence[Content] = ()
    texts: Sequence[str] = ()
    marker: Json | None = None  # a cache marker, taken over from a piece that is dropped


@dataclass(slots=True)
class Edits:
    """Changes to a list of pieces, each by its index."""

    dropped: set[int] = field(default_factory=set)
    rewritten: dict[int, str] = field(default_factory=dict)  # for an input, its arguments
    added: dict[int, list[Addition]] = field(default_factory=dict)  # before this piece

    def __bool__(self) -> bool:
        return bool(self.dropped or self.rewritten or self.added)


class Wire(ABC):
    field = "messages"

    @abstractmethod
    def split(self, index: int, message: Json) -> list[Piece]:
        """The message's pieces. A message with none is passed on unchanged."""

    @abstractmethod
    def arguments(self, piece: Piece) -> Any:
        """A call's arguments, as an object or as the text that the model wrote."""

    @abstractmethod
    def rewrite(self, piece: Piece, text: str) -> Json:
        """The piece's value with this text in it."""

    @abstractmethod
    def join(self, message: Json, pieces: list[Piece]) -> Json:
        """The message with only these pieces."""

    @abstractmethod
    def compose(self, addition: Addition, others: list[Any]) -> list[Json]:
        """New messages, in the same shape as the request's `others`."""

    @abstractmethod
    def faults(self, messages: list[Any]) -> Iterator[str]:
        """Each reason for which the provider would refuse these messages."""

    def for_model(self, model: str) -> "Wire":
        """The variant of the protocol that this model's provider speaks."""
        return self

    def append(self, messages: list[Any], message: Any) -> None:
        """Add a message at a seam: a place where two messages meet only because of an edit."""
        messages.append(message)

    def is_reply(self, message: Any) -> bool:
        return object_of(message).get("role") == "assistant"

    def arranged(self, messages: list[Any]) -> list[Any]:
        """All that an edit has left between two replies, in an order that the provider takes."""
        return _without_repeats(messages)

    def pieces(self, messages: list[Any]) -> list[Piece]:
        pieces: list[Piece] = []
        for index, message in enumerate(messages):
            split = self.split(index, message) if isinstance(message, dict) else None
            pieces += split or [Piece(index, "host", "thinking", message)]
        return pieces

    def edited(self, messages: list[Any], pieces: list[Piece], edits: Edits) -> list[Any]:
        """The edited messages. One that no edit touches stays the same object."""
        dropped = edits.dropped
        remade = {pieces[at].message for at in (*edits.rewritten, *edits.added) if at < len(pieces)}
        cut = {pieces[at].message for at in dropped}
        remade |= cut & {piece.message for at, piece in enumerate(pieces) if at not in dropped}
        places: dict[int, list[int]] = {index: [] for index in remade}
        for at, piece in enumerate(pieces):
            if piece.message in remade:
                places[piece.message].append(at)
        result: list[Any] = []
        seams: list[int] = []

        def attach(message: Any) -> None:
            self.append(result, message)
            seams.append(len(result) - 1)

        for index, message in enumerate(messages):
            if index in remade:
                for new in self._remade(messages, pieces, places[index], edits):
                    attach(new)
            elif index in cut:
                continue
            elif index - 1 in remade or index - 1 in cut:
                attach(message)
            else:
                result.append(message)
        for addition in edits.added.get(len(pieces), ()):
            for message in self.compose(addition, messages):
                attach(message)
        self._arrange_around(seams, result)
        return result

    def _arrange_around(self, seams: list[int], messages: list[Any]) -> None:
        start = len(messages) + 1
        for seam in reversed(seams):
            if seam >= start:
                continue
            start = end = seam
            while start and not self.is_reply(messages[start - 1]):
                start -= 1
            while end < len(messages) and not self.is_reply(messages[end]):
                end += 1
            if end - start > 1:
                messages[start:end] = self.arranged(messages[start:end])

    def _remade(
        self, messages: list[Any], pieces: list[Piece], places: list[int], edits: Edits
    ) -> Iterator[Any]:
        message, own = messages[pieces[places[0]].message], pieces[places[0] : places[-1] + 1]

        def joined(run: list[Piece]) -> list[Any]:
            if run == own:
                return [message]
            return [self.join(message, run)] if run else []

        run: list[Piece] = []
        for at in places:
            for addition in edits.added.get(at, ()):
                yield from joined(run)
                yield from self.compose(addition, messages)
                run = []
            piece = pieces[at]
            if at in edits.rewritten:
                value = self.rewrite(piece, edits.rewritten[at])
                piece = Piece(piece.message, piece.side, piece.kind, value)
            if at not in edits.dropped:
                run.append(piece)
        yield from joined(run)


def side_of(message: Json) -> Side:
    role = message.get("role")
    return "assistant" if role == "assistant" else "user" if role == "user" else "host"


def block_piece(
    index: int, side: Side, value: Any, texts: Collection[str], pictures: Collection[str]
) -> Piece:
    """For a block that is no call or result, given the protocol's types of text and of picture."""
    block = object_of(value)
    kind = text_of(block.get("type"))
    if kind in texts:
        return Piece(index, side, "text", block, text_of(block.get("text")))
    return Piece(index, side, "image" if kind in pictures else "thinking", value)


def blocks_of(content: Any, text_type: str = "text") -> list[Any]:
    if isinstance(content, list):
        return content
    return [{"type": text_type, "text": content}] if content and isinstance(content, str) else []


def text_in(content: Any) -> str:
    """The text of a result, which is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    return "\n".join([text_of(object_of(block).get("text")) for block in blocks_of(content)])


def marker_in(value: Any) -> Json | None:
    """The cache marker on a block, or on a block inside it."""
    if not isinstance(value, dict):
        return None
    if CACHE_MARKER in value or not isinstance(inner := value.get("content"), list):
        return value.get(CACHE_MARKER)
    return next(filter(None, map(marker_in, inner)), None)


def unmarked(message: Any) -> Any:
    """The message without its cache markers, which hosts move from one request to the next."""
    if not isinstance(message, dict):
        return message
    bare = without(message, CACHE_MARKER)
    if "content" in bare:
        bare["content"] = list(map(unmarked, blocks_of(bare["content"]))) or bare["content"]
    return bare


def text_block(text: str, marker: Json | None = None) -> Json:
    return {"type": "text", "text": text} | ({CACHE_MARKER: marker} if marker else {})


def result_content(old: Any, text: str) -> str | list[Json]:
    """A result's new content, in the shape of the old and with its cache marker."""
    return [text_block(text, marker_in({"content": old}))] if isinstance(old, list) else text


def _without_repeats(messages: list[Any]) -> list[Any]:
    """Drops each reminder that a later one repeats. There is no reply between these messages.

    A host adds reminders to every call, and they would pile up where a block takes the calls away.
    """
    subjects = list(map(_subject, messages))
    last = {subject: at for at, subject in enumerate(subjects)}
    return [m for at, m in enumerate(messages) if not subjects[at] or last[subjects[at]] == at]


def _subject(value: Any) -> str:
    """The same for two reminders or settings of one kind, and empty for anything else."""
    message = object_of(value)
    if message.get("type") == "configuration_update":
        return dumps(sorted(message)).decode()
    if message.get("role") not in ("system", "developer") or "tools" in message:
        return ""
    content = message.get("content")
    blocks = objects_of(content)
    if any("text" not in block for block in blocks):  # such as a change of tools
        return ""
    text = text_of(content) or "\n".join(text_of(block["text"]) for block in blocks)
    if len(text) <= _COUNTER_CHARS and _COUNTER.search(text):
        text = _FIGURE.sub("", text)  # a count of the tokens left differs only in its figures
    settings = sorted(object_of(message.get("output_config")))
    return dumps([text, sorted(message), settings]).decode()
