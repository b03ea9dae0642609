"""Whole strings, found exactly (the literal layer) or with a typo or two (the fuzzy one)."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np
from rapidfuzz import fuzz

from recall_tui.search.catalog import IndexReader, Scores, best_first
from recall_tui.search.documents import Accept
from recall_tui.search.query import Query, looks_like_code
from recall_tui.search.text import LETTER, OVERLAP, is_unspaced, string_pattern, words

# Ranks, each of which outweighs any score of words and meaning.
EXACT = 8.0
EXACT_PIECE = 4.0
NEAR = 2.0
_SAME_CASE = 2.0
_WHOLE_WORDS = 3.0

_LONGEST_PHRASE = 24
_MOST_COMPLETIONS = 200
_MOST_NEAR_CANDIDATES = 120
_SHORTEST_FRAGMENT = 6
_NEAR_RATIO = 84
_COMMON = 50
"""A piece of a longer query that more chunks than this hold is not distinctive."""

_IS_LETTER = re.compile(LETTER)


@dataclass(frozen=True, slots=True)
class StringRanks:
    ranks: Scores
    strings: frozenset[str]
    """What was found, as it stands in the text."""


@dataclass(frozen=True, slots=True)
class StringSearch:
    """Checks candidates against their text, the most promising first, until it has enough."""

    reader: IndexReader
    promise: Scores
    accept: Accept
    enough: int

    def ranks(self, query: Query, *, literal: bool, fuzzy: bool) -> StringRanks:
        ranks = self.reader.catalog.zeros()
        strings: set[str] = set()
        if literal:
            for string in (query.text, *query.strings):
                whole = string == query.text
                if not whole and np.count_nonzero(ranks >= EXACT) >= self.enough:
                    break
                for chunk, quality in self._exactly(string, only_if_rare=not whole):
                    ranks[chunk] += EXACT + quality if whole else EXACT_PIECE
                    strings.add(string)
        if fuzzy and not ranks.any() and _SHORTEST_FRAGMENT <= len(query.text) <= OVERLAP:
            for chunk, ratio, string in self._nearly(query.text.lower()):
                ranks[chunk] = NEAR + NEAR * (ratio - _NEAR_RATIO) / (100 - _NEAR_RATIO)
                strings.add(string)
        return StringRanks(ranks, frozenset(strings))

    def _exactly(self, string: str, *, only_if_rare: bool) -> list[tuple[int, float]]:
        tokens = words(string)
        candidates = self.reader.holding([" ".join(tokens[:_LONGEST_PHRASE])] if tokens else [])
        if only_if_rare and len(candidates) > _COMMON:
            return []
        distinctive = len(string) >= _SHORTEST_FRAGMENT or looks_like_code(string) or not tokens
        ordered = self.reader.narrowed(best_first(candidates, self.promise), string)
        found = list(self._checked(string, ordered, inside_words=distinctive))
        if distinctive and not found:
            ordered = self.reader.narrowed(self._cut_short(string, tokens), string)
            found = list(self._checked(string, ordered, inside_words=True))
        return found

    def _checked(
        self, string: str, candidates: Iterable[int], *, inside_words: bool
    ) -> Iterator[tuple[int, float]]:
        pattern = re.compile(string_pattern(string), re.IGNORECASE)
        perfect: set[int] = set()
        documents = self.reader.catalog.documents
        unsettled = (chunk for chunk in candidates if documents[chunk] not in perfect)
        for checked, (chunk, text) in enumerate(self._texts(unsettled)):
            qualities = [_quality(match, string) for match in islice(pattern.finditer(text), 20)]
            quality = max(qualities, default=-1)
            if quality >= (0 if inside_words else _WHOLE_WORDS):
                yield chunk, quality
                # After so many candidates, settle for matches in another case.
                if quality == _WHOLE_WORDS + _SAME_CASE or checked > 10 * self.enough:
                    perfect.add(int(documents[chunk]))
            if len(perfect) >= self.enough:
                return

    def _cut_short(self, string: str, tokens: list[str]) -> Iterator[int]:
        """Candidates for a string that may begin or end in the middle of a word."""
        inner = tokens[1:-1][:_LONGEST_PHRASE]
        constraints = [self.reader.holding([" ".join(inner)])] if inner else []
        if constraints and len(constraints[0]) <= _COMMON:
            return best_first(constraints[0], self.promise)
        edges = [f"{tokens[0]} ", f" {tokens[-1]}"] if len(tokens) > 1 else tokens
        for edge in edges:
            holders = self.reader.catalog.vocabulary.containing(edge.lower())
            completions = list(islice(holders, _MOST_COMPLETIONS))
            if is_unspaced(edge.strip()):
                constraints.append(self.reader.holding([edge]))
            elif len(completions) < _MOST_COMPLETIONS:
                constraints.append(self.reader.holding(completions))
        if not constraints:
            return self.reader.scan(string)
        common = reduce(lambda some, others: some[np.isin(some, others)], constraints)
        # Plain words that leave so many candidates are not distinctive.
        plain = " ".join(tokens) == string and len(tokens) > 1
        return islice(best_first(common, self.promise), _MOST_COMPLETIONS if plain else None)

    def _nearly(self, string: str) -> Iterator[tuple[int, float, str]]:
        candidates = self._texts(best_first(np.flatnonzero(self.promise > 0), self.promise))
        # Two typos leave one third of the string as it was, which is quick to rule out.
        third = len(string) // 3
        thirds = (string[:third], string[third:-third], string[-third:])
        for chunk, text in islice(candidates, _MOST_NEAR_CANDIDATES):
            lower = text.lower().ljust(len(string))
            if any(piece in lower for piece in thirds):
                near = fuzz.partial_ratio_alignment(string, lower, score_cutoff=_NEAR_RATIO)
                if near:
                    yield chunk, near.score, text[near.dest_start : near.dest_end].strip()

    def _texts(self, candidates: Iterable[int]) -> Iterator[tuple[int, str]]:
        for chunk in candidates:
            if self.accept(self.reader.catalog.place(chunk)):
                yield chunk, self.reader.chunk(chunk).text


def _quality(match: re.Match[str], string: str) -> float:
    text = match.string
    cuts_a_word = any(
        edge > 0 and _IS_LETTER.match(text, edge - 1) and _IS_LETTER.match(text, edge)
        for edge in match.span()
    )
    # A query with no capitals matches any case.
    same_case = string.islower() or match[0].split() == string.split()
    return (0 if cuts_a_word else _WHOLE_WORDS) + (_SAME_CASE if same_case else 0)
