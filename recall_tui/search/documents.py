"""What goes into the index, and what a search gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Layer = Literal["literal", "fuzzy", "semantic"]
LAYERS: tuple[Layer, ...] = ("literal", "fuzzy", "semantic")

TextSpan = tuple[int, int]
"""The start and end of some characters, as in a slice."""

StageProgress = Callable[[str, int, int], None]
"""Told the stage ("index", "download", "embed" or "sessions"), how much is done, and the total."""

Cancel = Callable[[], bool]
"""Asked between steps of long work; true stops it, keeping what is done."""


class DocumentPart(NamedTuple):
    """One part of a document."""

    document: int
    part: int


Accept = Callable[[DocumentPart], bool]


@dataclass(frozen=True, slots=True)
class Document:
    """A text in parts.

    Positive numbers are a sequence, such as messages, in which neighbours lend each other weight.
    Negative ones stand alone, as block summaries do. A new `stamp` means new content.
    """

    number: int
    parts: tuple[str, ...]
    stamp: str = ""
    unembedded: frozenset[int] = frozenset()
    """The parts that are found by their words alone."""


@dataclass(frozen=True, slots=True)
class Snippet:
    """One line of text, with the spans of it that matched."""

    text: str
    spans: tuple[TextSpan, ...] = ()


@dataclass(frozen=True, slots=True)
class DocumentMatch:
    """The best place in one document. Scores of different indexes can be compared."""

    place: DocumentPart
    line: int
    score: float
    exact: bool
    snippet: Snippet


@dataclass(frozen=True, slots=True)
class Ranking:
    """Matches, best first, and the layers that took part."""

    matches: tuple[DocumentMatch, ...]
    layers: tuple[Layer, ...]
