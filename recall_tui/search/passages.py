"""The parts of one text that bear on a question, with their line numbers."""

import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from heapq import nlargest

from recall_tui.core.errors import RecallError
from recall_tui.search import vectors
from recall_tui.search.documents import Cancel, Document, DocumentMatch, Snippet
from recall_tui.search.model import Model
from recall_tui.search.postings import Lookup, Writer
from recall_tui.search.query import parse
from recall_tui.search.ranking import rank
from recall_tui.search.snippets import Highlighter, shortened
from recall_tui.search.text import CHUNK_SIZE, chunks, clean
from recall_tui.store.index import Index

SEPARATOR = "\n\n"

_PASSAGE_SIZE = 400
_MOST_PASSAGES = 8
_MOST_INDEXED = 1000
_MOST_EMBEDDED = 200
"""Embedding more passages than this would keep the asker waiting."""


@dataclass(frozen=True, slots=True)
class Excerpt:
    first_line: int
    text: str

    @property
    def last_line(self) -> int:
        return self.first_line + self.text.count("\n")

    def numbered(self) -> str:
        lines = enumerate(self.text.split("\n"), self.first_line)
        return "\n".join(f"{number}: {line}" for number, line in lines)


class TextSearch:
    """Searches one text. With a model, a short text is embedded until `cancel` says otherwise."""

    def __init__(
        self, text: str, model: Model | None = None, cancel: Cancel = lambda: False
    ) -> None:
        self._passages = passages(text)
        self._model = model
        self._index, self._added = Index(), set[int]()
        self._id = self._index.session_id("text")
        weakref.finalize(self, self._index.close)
        if model and len(self._passages) <= _MOST_EMBEDDED:
            self._add(range(len(self._passages)))
            with suppress(RecallError):
                vectors.embed(self._lookup(), model, cancel=cancel)

    def best(self, question: str, characters: int) -> list[Excerpt]:
        """The best passages that fit in so many characters once numbered, best first."""
        self._add(self._worth_indexing(question))
        matches = rank(self._lookup(), question, limit=_MOST_PASSAGES, model=self._model).matches
        found = [self._passages[match.place.document - 1] for match in matches]
        if found and len(found[0].numbered()) > characters:
            found = [_line_of(matches[0], found[0], characters)]
        return list(_fitting(found, characters))

    def ends(self, characters: int) -> list[Excerpt]:
        """How the text begins and ends, which is where a log says what it is and how it went."""
        ends = dict.fromkeys([*self._passages[:1], *self._passages[-2:]])
        return list(_fitting(ends, characters))

    def _add(self, positions: Iterable[int]) -> None:
        new = [at for at in positions if at not in self._added]
        self._added.update(new)
        documents = (Document(at + 1, (self._passages[at].text,)) for at in new)
        Writer(self._index).add(self._id, documents)

    def _lookup(self) -> Lookup:
        return Lookup(self._index, [self._id], lambda at: self._passages[at.document - 1].text)

    def _worth_indexing(self, question: str) -> Iterable[int]:
        """Of a huge text, only the passages with the rarest pieces of the question's words."""
        if len(self._passages) <= _MOST_INDEXED:
            return range(len(self._passages))
        query = parse(question)
        terms = [term.replace(" ", "") for term in query.terms]
        # One half of a word survives both a typo and another ending.
        halves = [h for t in terms if len(t) > 5 for h in (t[: len(t) // 2], t[len(t) // 2 :])]
        texts = [passage.text.lower() for passage in self._passages]
        worth: defaultdict[int, float] = defaultdict(float)
        for piece in {piece.lower() for piece in (query.text, *query.strings, *terms, *halves)}:
            holders = [at for at, text in enumerate(texts) if piece in text]
            for at in holders:
                worth[at] += 1 / len(holders)
        return sorted(nlargest(_MOST_INDEXED, sorted(worth), key=worth.__getitem__))


def _fitting(passages: Iterable[Excerpt], characters: int) -> Iterator[Excerpt]:
    for passage in passages:
        if (size := len(passage.numbered())) <= characters:
            yield passage
            characters -= size + len(SEPARATOR)


def _line_of(match: DocumentMatch, passage: Excerpt, characters: int) -> Excerpt:
    number, line = passage.first_line + match.line - 1, passage.text.split("\n")[match.line - 1]
    marked = [match.snippet.text[start:end] for start, end in match.snippet.spans]
    snippet = Snippet(line, tuple(Highlighter(marked, ()).spans(line)))
    return Excerpt(number, shortened(snippet, max(characters - len(f"{number}: ……"), 1)).text)


def passages(text: str) -> list[Excerpt]:
    """A text in short runs of whole lines; a line too long for that is in several passages."""
    found: list[Excerpt] = []
    run: list[str] = []
    first, size = 1, 0
    for number, line in enumerate(clean(text).removesuffix("\n").split("\n"), 1):
        if run and size + len(line) > _PASSAGE_SIZE:
            found.append(Excerpt(first, "\n".join(run)))
            run, first, size = [], number, 0
        if len(line) > CHUNK_SIZE:
            found += (Excerpt(number, piece) for _, piece in chunks(line))
            first = number + 1
        else:
            run.append(line)
            size += len(line) + 1
    return [*found, Excerpt(first, "\n".join(run))] if run else found


def listed(passages: list[Excerpt]) -> str:
    return SEPARATOR.join(passage.numbered() for passage in passages)


def cut(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[: max(characters - 1, 0)]}…"
