"""The parts of one text that bear on a question, with their line numbers."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from recall_tui.errors import RecallError
from recall_tui.search.documents import Cancel, Document
from recall_tui.search.index import Index
from recall_tui.search.model import Model
from recall_tui.search.snippets import shortened
from recall_tui.search.text import CHUNK_SIZE, chunks, clean

SEPARATOR = "\n\n"

_PASSAGE_SIZE = 400
_MOST_PASSAGES = 8
_MOST_EMBEDDED = 200
"""Embedding more passages than this would keep the asker waiting."""


@dataclass(frozen=True, slots=True)
class Passage:
    first_line: int
    text: str

    @property
    def last_line(self) -> int:
        return self.first_line + self.text.count("\n")

    def numbered(self) -> str:
        lines = enumerate(self.text.split("\n"), self.first_line)
        return "\n".join(f"{number}: {line}" for number, line in lines)


class TextSearch:
    """An index of one text, in memory. If `cancel` cuts it short, `complete` is false."""

    def __init__(self, text: str, model: Model | None, cancel: Cancel) -> None:
        self._passages = passages(text)
        self._index = Index()
        self._model = model
        self._index.add(
            Document(number, (passage.text,))
            for number, passage in takewhile(lambda _: not cancel(), enumerate(self._passages, 1))
        )
        self.complete = len(self._index.stamps()) == len(self._passages)
        if model and len(self._passages) <= _MOST_EMBEDDED:
            with suppress(RecallError):
                for chunk in takewhile(lambda _: not cancel(), self._index.backlog(model)):
                    self._index.embed(model, [chunk])

    def best(self, question: str, characters: int) -> list[Passage]:
        """The best passages that fit in so many characters once numbered, best first."""
        chosen: list[Passage] = []
        ranking = self._index.search(question, limit=_MOST_PASSAGES, model=self._model)
        for match in ranking.matches:
            passage = self._passages[match.place.document - 1]
            if not chosen and len(passage.numbered()) > characters:
                line = passage.first_line + match.line - 1
                room = characters - len(f"{line}: ……")
                return [Passage(line, shortened(match.snippet, room).text)] if room > 0 else []
            if len(passage.numbered()) <= characters:
                chosen.append(passage)
                characters -= len(passage.numbered()) + len(SEPARATOR)
        return chosen


def passages(text: str) -> list[Passage]:
    """A text in short runs of whole lines; a line too long for that is in several passages."""
    found: list[Passage] = []
    run: list[str] = []
    first, size = 1, 0
    for number, line in enumerate(clean(text).removesuffix("\n").split("\n"), 1):
        if run and size + len(line) > _PASSAGE_SIZE:
            found.append(Passage(first, "\n".join(run)))
            run, first, size = [], number, 0
        if len(line) > CHUNK_SIZE:
            found += (Passage(number, piece.text) for piece in chunks(line))
            first = number + 1
        else:
            run.append(line)
            size += len(line) + 1
    return [*found, Passage(first, "\n".join(run))] if run else found
