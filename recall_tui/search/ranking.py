"""One order for the three layers.

Whole strings set a chunk's rank. Within a rank, its score decides: its words, its meaning, and a
share of its neighbours' scores, since an answer often stands next to the words of the question.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from recall_tui.search.catalog import Catalog, IndexReader, Scores, best_first
from recall_tui.search.documents import Accept, DocumentMatch, Layer
from recall_tui.search.query import Query, looks_like_code
from recall_tui.search.snippets import Highlighter
from recall_tui.search.strings import EXACT_PIECE, StringSearch
from recall_tui.search.words import WordScores, score_words

MEANING = 1.0
NEIGHBOURS = {-2: 0.2, -1: 0.3, 1: 0.2, 2: 0.1}
"""The share of a document's score that goes to another, by where the lender stands."""

_SPARE = 5
"""More exact matches are sought than are shown, as meaning and neighbours may reorder them."""
_RELATED = 0.3
"""The cosine from which meaning alone makes a hit."""
_MOST_OF_IT = 0.5
"""How much of a path or an identifier a chunk must have."""


@dataclass(frozen=True, slots=True)
class Ranked:
    """Every chunk's score for one query; 0 for those that do not match."""

    reader: IndexReader
    scores: Scores
    exact_from: float
    highlighter: Highlighter

    def chunks(self) -> Iterator[int]:
        return best_first(np.flatnonzero(self.scores > 0), self.scores)

    def matches(self, accept: Accept) -> Iterator[DocumentMatch]:
        """The best accepted chunk of each document, best first."""
        seen: set[int] = set()
        for chunk in self.chunks():
            place = self.reader.catalog.place(chunk)
            if place.document not in seen and accept(place):
                seen.add(place.document)
                line, text = self.reader.chunk(chunk)
                focus, snippet = self.highlighter.snippet(text)
                score = float(self.scores[chunk])
                line += text.count("\n", 0, focus)
                yield DocumentMatch(place, line, score, score >= self.exact_from, snippet)


def rank(
    reader: IndexReader,
    query: Query,
    layers: Collection[Layer],
    closeness: Scores | None,
    accept: Accept,
    limit: int,
) -> Ranked:
    catalog = reader.catalog
    literal, fuzzy = "literal" in layers, "fuzzy" in layers
    words = WordScores(catalog.zeros(), catalog.zeros(), frozenset(), 0)
    if literal or fuzzy:
        words = score_words(reader, query, fuzzy=fuzzy)
    strings = StringSearch(reader, words.scores, accept, enough=limit + _SPARE).ranks(
        query, literal=literal, fuzzy=fuzzy
    )

    scores = words.scores
    matching = (strings.ranks > 0) | (words.coverage > 0)
    if query.is_one_piece and len(query.terms) > 1:
        matching = (strings.ranks > 0) | (words.coverage >= _MOST_OF_IT)
    if closeness is not None:
        scores = scores + MEANING * closeness.clip(min=0)
        # Embeddings say nothing useful about an identifier or a symbol.
        by_name = not query.terms or (query.is_one_piece and looks_like_code(query.text))
        if not (by_name and (literal or fuzzy)):
            matching |= closeness >= _RELATED
    scores = scores + _from_neighbours(catalog, scores)
    # Scale to below 1, so that a whole string always wins. Words that no chunk has lower it more.
    squashed = (scores + 0.01) / (scores + 1) * (0.25 + 0.75 * words.attainable)
    return Ranked(
        reader,
        np.where(matching, strings.ranks + squashed, 0).astype(np.float32),
        EXACT_PIECE,
        Highlighter(strings.strings, (*query.terms, *words.spellings)),
    )


def _from_neighbours(catalog: Catalog, scores: Scores) -> Scores:
    reach = max(map(abs, NEIGHBOURS))
    documents = catalog.documents.clip(min=0)
    best = np.zeros(int(documents.max()) + reach + 1, np.float32)
    np.maximum.at(best, documents, scores)
    best[0] = 0
    lent = np.zeros_like(best)
    for offset, share in NEIGHBOURS.items():
        lent += share * np.roll(best, -offset)
    # A block has no neighbours, so boost it by its own score, or it could never compete.
    return np.where(documents > 0, lent[documents], scores * sum(NEIGHBOURS.values()) / 2)
