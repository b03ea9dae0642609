"""Ranked words: as typed (the literal layer) and as they may have been meant (the fuzzy one).

The score is BM25's, counting a word once in a chunk. FTS5 finds the chunks and numpy adds up,
because FTS5's own `bm25()` is too slow on common words and cannot count a word and its variants
as one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from recall_tui.search.catalog import Ids, IndexReader, Scores
from recall_tui.search.query import Query
from recall_tui.search.text import is_unspaced, subwords

# What a variant is worth, where the word itself is worth 1.
SPLIT = 0.8
TYPO = 0.8
FRAGMENT = 0.5
PAIR = 0.3

_LENGTH_PENALTY = 0.2
_COMMON = 2000
"""A word in more chunks than this has matches enough, and its variants and pairs are slow."""
_MOST_FRAGMENTS = 40
_MOST_GUESSES = 6
"""Words of one query whose spelling is guessed at; each costs a pass over the vocabulary."""


@dataclass(frozen=True, slots=True)
class WordScores:
    scores: Scores
    """About 1 for a chunk that has all that any chunk has of the query."""
    coverage: Scores
    """The share of the query's weight that each chunk has, counting words that none has."""
    spellings: frozenset[str]
    """What was looked for besides the query's own terms."""
    attainable: float
    """The share of the query's weight that the index has anywhere."""


@dataclass(frozen=True, slots=True)
class _Variant:
    worth: float
    phrases: list[str]
    in_subwords: bool = False


def score_words(reader: IndexReader, query: Query, *, fuzzy: bool) -> WordScores:
    catalog = reader.catalog
    count = int(np.count_nonzero(catalog.documents))
    gains = {term: catalog.zeros() for term in query.terms}
    weights: dict[str, float] = {}
    spellings: set[str] = set()

    def credit(term: str, ids: Ids, worth: float) -> None:
        # A rare variant of a common word is worth no more than the word.
        gain = worth * min(_rarity(len(ids), count), weights[term])
        gains[term][ids] = np.maximum(gains[term][ids], gain)

    found = {term: reader.holding([term]) for term in query.terms}
    for term, ids in found.items():
        weights[term] = _rarity(max(len(ids), 1), count)
        credit(term, ids, 1)

    if fuzzy:
        rarest = sorted(query.terms, key=lambda term: len(found[term]))[:_MOST_GUESSES]
        for term in (term for term in rarest if len(found[term]) <= _COMMON):
            for variant in _variants(reader, query, term, known=len(found[term]) > 0):
                ids = reader.holding(variant.phrases, in_subwords=variant.in_subwords)
                credit(term, ids, variant.worth)
                spellings.update(variant.phrases if len(ids) else ())
        for pair in query.pairs:
            joined = pair.replace(" ", "").lower()
            if joined in catalog.vocabulary:
                ids = reader.holding([joined])
                spellings.add(joined)
                for term in gains.keys() & pair.split():
                    credit(term, ids, SPLIT)

    total = sum(gains.values(), catalog.zeros())
    whole = sum(weights.values()) or 1
    coverage = total / np.float32(whole)
    for pair in query.pairs:
        if min(len(found.get(word, ())) for word in pair.split()) <= _COMMON:
            ids = reader.holding([pair])
            total[ids] += PAIR * _rarity(len(ids), count)
    attainable = sum(weights[term] for term, gain in gains.items() if gain.max() > 0)
    relative_size = catalog.sizes.astype(np.float32) * (count / int(catalog.sizes.sum() or 1))
    scores = total / (1 + _LENGTH_PENALTY * (relative_size - 1)) / (attainable or 1)
    return WordScores(scores.astype(np.float32), coverage, frozenset(spellings), attainable / whole)


def _rarity(holders: int, count: int) -> float:
    return math.log(1 + (max(count - holders, 0) + 0.5) / (holders + 0.5))


def _variants(reader: IndexReader, query: Query, term: str, *, known: bool) -> Iterator[_Variant]:
    if is_unspaced(term):
        return
    vocabulary, word = reader.catalog.vocabulary, term.lower()
    split = subwords(term)
    yield _Variant(SPLIT, [split or term], in_subwords=True)
    if split:
        yield _Variant(SPLIT, [split])
    # A word that is in the index counts as spelt right, unless the query has few other words.
    if known and len(query.terms) > 1:
        return
    if len(word) >= 3:
        # Prefixes first: the word may still be being typed.
        for fragment, worth in ((f" {word}", SPLIT), (word, FRAGMENT)):
            yield _Variant(worth, list(islice(vocabulary.containing(fragment), _MOST_FRAGMENTS)))
    if len(word) >= (5 if known else 3 if len(query.terms) > 1 else 4):
        meant = vocabulary.misspelt_as(word)
        worth = TYPO * (FRAGMENT if known else 1)
        yield from (_Variant(worth, [spelling]) for spelling in meant)
        yield _Variant(worth * SPLIT, meant, in_subwords=True)
        yield _Variant(worth, vocabulary.run_together_as(word))
