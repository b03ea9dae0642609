"""What goes into the index, and what a search gives back."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct

Layer = Literal["literal", "fuzzy", "semantic"]
LAYERS: tuple[Layer, ...] = ("literal", "fuzzy", "semantic")

TextSpan = tuple[int, int]
"""The start and end of some characters, as in a slice."""

StageProgress = Callable[[str, int, int], None]
"""Told the stage ("index", "download" or "embed"), how much is done, and the total."""

Cancel = Callable[[], bool]
"""Asked between steps of long work; true stops it, keeping what is done."""


class Chunk(NamedTuple):
    """Where a piece of a document's part lies in that part's cleaned text."""

    id: int
    session: int
    document: int
    part: int
    start: int
    size: int
    digest: int


Accept = Callable[[Chunk], bool]


def unreported(stage: str, done: int, total: int) -> None:
    pass


class Document(Struct, frozen=True):
    """A text in parts.

    Positive numbers are a sequence, such as messages, in which neighbours lend each other weight.
    Negative ones stand alone, as block summaries do. A new `stamp` means new content.
    """

    number: int
    parts: tuple[str, ...]
    stamp: int = 0
    unembedded: frozenset[int] = frozenset()
    """The parts that are found by their words alone."""
    time: float = 0
    about: bytes = b""
    """Whatever else is to be kept with it."""


class Snippet(Struct, frozen=True):
    """One line of text, with the spans of it that matched."""

    text: str
    spans: tuple[TextSpan, ...] = ()


class DocumentMatch(Struct, frozen=True):
    """The best place in one document."""

    place: Chunk
    line: int
    score: float
    exact: bool
    snippet: Snippet
    more: tuple[Snippet, ...] = ()  # other stretches of the same part
    repeats: Chunk | None = None  # a better match with the same words


class Ranking(Struct, frozen=True):
    """Matches, best first, and the layers that took part."""

    matches: tuple[DocumentMatch, ...]
    layers: tuple[Layer, ...]
