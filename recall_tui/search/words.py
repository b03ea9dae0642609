"""Ranked words: as typed (the literal layer) and as they may have been meant (the fuzzy one).

The score is BM25's, counting a word once in a chunk. FTS5 only finds the chunks, because its own
`bm25()` is too slow on common words and cannot count a word and its variants as one.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from msgspec import Struct

from recall_tui.search.postings import Lookup, Scores, all_of, any_of
from recall_tui.search.query import Query
from recall_tui.search.text import is_unspaced, subwords, tokens

# What a variant is worth, where the word itself is worth 1.
SPLIT = 0.8
TYPO = 0.8
FRAGMENT = 0.5
PAIR = 0.3

_COMMON = 2000
"""A word in more chunks than this has matches enough, and its variants and pairs are slow."""
_MOST_FRAGMENTS = 40
_MOST_FORMS_IN_PAIRS = 4
_MOST_GUESSES = 6
"""Words of one query whose spelling is guessed at; each costs a pass over the vocabulary."""


class WordScores(Struct, frozen=True):
    scores: Scores
    """About 1 for a chunk that has all that any chunk has of the query."""
    coverage: Scores
    """The share of the query's weight that each chunk has, counting words that none has."""
    spellings: frozenset[str] = frozenset()
    """What was looked for besides the query's own terms."""
    attainable: float = 0
    """The share of the query's weight that the index has anywhere."""


def score_words(lookup: Lookup, query: Query, *, fuzzy: bool, most: int | None) -> WordScores:
    """A word in more than `most` chunks is followed only into those that have others too."""
    spelt = {term: " ".join(tokens(term)) for term in query.terms}
    known = lookup.vocabulary.forms(spelt.values()) if spelt else {}
    forms = {term: [*dict.fromkeys([word, *known.get(word, ())])] for term, word in spelt.items()}
    counts = {term: lookup.count(any_of(forms[term])) for term in forms}
    chunks = lookup.totals[0]
    weights = {term: _rarity(max(count, 1), chunks) for term, count in counts.items()}
    gains: dict[str, Scores] = {term: {} for term in forms}
    spellings: set[str] = set()
    rare: list[str] = []

    def credit(term: str, phrases: list[str], worth: float) -> None:
        if not (ids := lookup.holding(expression := any_of(phrases), most)):
            return
        # A rare variant of a common word is worth no more than the word.
        gain = worth * min(_rarity(len(ids), chunks), weights[term])
        held = gains[term]
        held |= dict.fromkeys([id for id in ids if held.get(id, 0) < gain], gain)
        spellings.update(phrases)
        if len(ids) != most:
            rare.append(expression)

    common = {term: any_of(forms[term]) for term in forms if most and counts[term] >= most}
    for term in forms:
        if counts[term] and term not in common:
            credit(term, forms[term], 1)
    spellings.clear()
    if fuzzy:
        for term in sorted(counts, key=counts.__getitem__)[:_MOST_GUESSES]:
            if counts[term] <= _COMMON and not is_unspaced(term):
                for worth, phrases in _variants(lookup, query, term, known=counts[term] > 0):
                    credit(term, phrases, worth)
        for pair in query.pairs:
            for term in gains.keys() & pair.split():
                credit(term, [pair.replace(" ", "")], SPLIT)
    together = lookup.holding(all_of(common.values()), most)
    for term, expression in common.items():
        with_rare = lookup.holding(f"{expression} AND ({' OR '.join(rare)})") if rare else []
        ids = [*(together or lookup.holding(expression, most)), *with_rare]
        gains[term] |= dict.fromkeys(ids, weights[term])

    total: Scores = defaultdict(float)
    for gain in gains.values():
        for id, value in gain.items():
            total[id] += value
    whole = sum(weights.values()) or 1
    coverage = {id: value / whole for id, value in total.items()}
    for words in map(str.split, query.pairs):
        if min(counts.get(word, 0) for word in words) <= _COMMON:
            either = (forms.get(word, [word])[:_MOST_FORMS_IN_PAIRS] for word in words)
            ids = lookup.holding(any_of(map(" ".join, product(*either))), most)
            for id in ids:
                total[id] += PAIR * _rarity(len(ids), chunks)
    attainable = sum(weights[term] for term, gain in gains.items() if gain)
    scores = {id: value / (attainable or 1) for id, value in total.items()}
    return WordScores(scores, coverage, frozenset(spellings), attainable / whole)


def _rarity(holders: int, count: float) -> float:
    return math.log(1 + (max(count - holders, 0) + 0.5) / (holders + 0.5))


def _variants(
    lookup: Lookup, query: Query, term: str, *, known: bool
) -> Iterator[tuple[float, list[str]]]:
    """Other spellings of a term, with what they are worth."""
    vocabulary, word = lookup.vocabulary, "".join(tokens(term))
    yield SPLIT, [subwords(term)]
    # A word that is in the index counts as spelt right, unless the query has few other words.
    if known and len(query.terms) > 1:
        return
    if len(word) >= 3:
        holders = vocabulary.containing(word)
        # Prefixes first: the word may still be being typed.
        yield SPLIT, [one for one in holders if one.startswith(word)][:_MOST_FRAGMENTS]
        yield FRAGMENT, holders[:_MOST_FRAGMENTS]
    if len(word) >= (5 if known else 3 if len(query.terms) > 1 else 4):
        worth = TYPO * (FRAGMENT if known else 1)
        meant = vocabulary.misspelt_as(word)
        forms = vocabulary.forms(meant)
        yield from ((worth, forms.get(spelling, [spelling])) for spelling in meant)
        yield from ((worth, [pair]) for pair in vocabulary.run_together_as(word))
