"""Whole strings, found exactly (the literal layer) or with a typo or two (the fuzzy one)."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise

from msgspec import Struct

from recall_tui.core.errors import RecallError
from recall_tui.search.documents import Accept, Chunk, DocumentMatch, Snippet
from recall_tui.search.postings import Lookup, Scores, all_of, any_of
from recall_tui.search.query import Query, looks_like_code
from recall_tui.search.snippets import SNIPPET_SIZE, shortened
from recall_tui.search.text import OVERLAP, is_letter, is_unspaced, string_pattern, tokens
from recall_tui.search.words import WordScores

# Ranks, each of which outweighs any score of words and meaning.
EXACT = 8.0
EXACT_PIECE = 4.0
NEAR = 2.0
_SAME_CASE = 2.0
_WHOLE_WORDS = 3.0

_LONGEST_PHRASE = 24
_MOST_COMPLETIONS = 200
_MOST_NEAR_CANDIDATES = 120
_NEAR_COVERAGE = 0.35  # of the query's words, in a chunk that may have all of it but for typos
_SHORTEST_FRAGMENT = 6
_NEAR_RATIO = 84
_SHIFTS = (0, -1, 1, -2, 2)  # how far two typos can move a piece within its string
_MOST_PLACES = 20  # of a string in one chunk
_PATTERN_SECONDS = 10
_COMMON = 50
"""A piece of a longer query that more chunks than this hold is not distinctive."""


class StringSearch(Struct, frozen=True):
    """Checks candidates against their text, the most promising first, until it has enough."""

    lookup: Lookup
    words: WordScores
    accept: Accept
    enough: int

    def ranks(self, query: Query, *, literal: bool, fuzzy: bool) -> tuple[Scores, set[str]]:
        """With what was found, as it stands in the text."""
        ranks: Scores = defaultdict(float)
        strings: set[str] = set()
        if literal:
            for string in (query.text, *query.strings):
                whole = string == query.text
                if not whole and sum(rank >= EXACT for rank in ranks.values()) >= self.enough:
                    break
                for chunk, quality in self._exactly(string, only_if_rare=not whole):
                    ranks[chunk] += EXACT + quality if whole else EXACT_PIECE
                    strings.add(string)
        if fuzzy and not ranks and _SHORTEST_FRAGMENT <= len(query.text) <= OVERLAP:
            for chunk, ratio, string in self._nearly(query.text.lower()):
                ranks[chunk] = NEAR + NEAR * (ratio - _NEAR_RATIO) / (100 - _NEAR_RATIO)
                strings.add(string)
        return dict(ranks), strings

    def _exactly(self, string: str, *, only_if_rare: bool) -> list[tuple[int, float]]:
        words = tokens(string)
        phrase = any_of([" ".join(words[:_LONGEST_PHRASE])])
        candidates = self.lookup.holding(phrase, _COMMON + 1 if only_if_rare else None)
        if only_if_rare and len(candidates) > _COMMON:
            return []
        distinctive = len(string) >= _SHORTEST_FRAGMENT or looks_like_code(string) or not words
        found = list(self._checked(string, self._ordered(candidates), inside_words=distinctive))
        if distinctive and not found:
            ids = possible_holders(self.lookup, string)
            chunks = self.lookup.every() if ids is None else self._ordered(ids)
            # Plain words that leave so many candidates are not distinctive.
            plain = " ".join(words) == string.lower() and len(words) > 1
            chunks = islice(chunks, _MOST_COMPLETIONS if plain else None)
            found = list(self._checked(string, chunks, inside_words=True))
        return found

    def _checked(
        self, string: str, candidates: Iterable[Chunk], *, inside_words: bool
    ) -> Iterator[tuple[int, float]]:
        pattern = re.compile(string_pattern(string), re.IGNORECASE)
        perfect: set[tuple[int, int]] = set()
        unsettled = (one for one in candidates if (one.session, one.document) not in perfect)
        for checked, (chunk, text) in enumerate(self._texts(unsettled)):
            qualities = [
                _quality(match, string) for match in islice(pattern.finditer(text), _MOST_PLACES)
            ]
            quality = max(qualities, default=-1)
            if quality >= (0 if inside_words else _WHOLE_WORDS):
                yield chunk.id, quality
                # After so many candidates, settle for matches in another case.
                if quality == _WHOLE_WORDS + _SAME_CASE or checked > 10 * self.enough:
                    perfect.add((chunk.session, chunk.document))
            if len(perfect) >= self.enough:
                return

    def _nearly(self, string: str) -> Iterator[tuple[int, float, str]]:
        # In one name, the misspelt word may carry nearly all the weight.
        least = _NEAR_COVERAGE if " " in string else 0
        likely = {id for id, share in self.words.coverage.items() if share >= least}
        if likely and not least:  # that leaves many, and asking the index is quicker than reading
            holders = [possible_holders(self.lookup, piece) for piece in _thirds(string).values()]
            if None not in holders:
                likely.intersection_update(chain.from_iterable(filter(None, holders)))
        for chunk, text in islice(self._texts(self._ordered(likely)), _MOST_NEAR_CANDIDATES):
            ratio, start = _closest(string, text.lower())
            if ratio >= _NEAR_RATIO:
                yield chunk.id, ratio, text[max(start, 0) : start + len(string)].strip()

    def _ordered(self, ids: Iterable[int]) -> Iterator[Chunk]:
        return self.lookup.chunks(self.lookup.best_first(ids, self.words.scores))

    def _texts(self, candidates: Iterable[Chunk]) -> Iterator[tuple[Chunk, str]]:
        for chunk in candidates:
            if self.lookup.cancel():
                return
            if self.accept(chunk):
                yield chunk, self.lookup.text(chunk)


def _thirds(string: str) -> dict[int, str]:
    """By where they start. Two typos leave one of them as it was."""
    third = len(string) // 3
    cuts = (0, third, len(string) - third, len(string))
    return {start: string[start:end] for start, end in pairwise(cuts)}


def _closest(string: str, text: str) -> tuple[float, int]:
    """How alike, in percent, the string and the text's closest stretch are, and its start."""
    starts = {
        found.start() - offset + shift
        for offset, piece in _thirds(string).items()
        for found in islice(re.finditer(re.escape(piece), text), _MOST_PLACES)
        for shift in _SHIFTS
    }
    if not starts:
        return 0, 0

    from rapidfuzz.fuzz import ratio  # slow to load

    return max((ratio(string, text[max(at, 0) : at + len(string)]), at) for at in starts)


def possible_holders(lookup: Lookup, string: str) -> list[int] | None:
    """The chunks that may hold a string that begins or ends inside a word. None if any may."""
    words = tokens(string[: OVERLAP // 2])  # no more is sure to lie in one chunk
    needed = [any_of([" ".join(words[1:-1])])]
    if needed[0] and len(few := lookup.holding(needed[0], _COMMON + 1)) <= _COMMON:
        return few
    for edge in [f"{words[0]} ", f" {words[-1]}"] if len(words) > 1 else words:
        completions = [edge] if is_unspaced(edge.strip()) else lookup.vocabulary.containing(edge)
        if not completions:
            return []
        if len(completions) < _MOST_COMPLETIONS:
            needed.append(any_of(completions))
        elif edge.startswith(" "):
            needed.append(f'"{edge.strip()}"*')
    return lookup.holding(all_of(needed)) if any(needed) else None


def occurrences(
    lookup: Lookup, query: str, *, regex: bool, oldest_first: bool, accept: Accept
) -> Iterator[DocumentMatch]:
    """Each document that has the whole string or matches the pattern, by time.

    In a string, case matters only if it has a capital, and any white space is as good as another.
    """
    from recall_tui.transcript.line_selection import pattern_search  # slow to load

    any_case = re.IGNORECASE if query == query.lower() else 0
    search: Callable[[str], re.Match[str] | None]
    search = re.compile(string_pattern(query), any_case).search
    try:
        search = pattern_search(query, seconds=_PATTERN_SECONDS) if regex else search
    except ValueError as error:
        raise RecallError(f"the pattern is not valid: {error}", "correct it") from None
    seen = set()
    for chunk in lookup.by_time(None if regex else possible_holders(lookup, query), oldest_first):
        if lookup.cancel():
            return
        if (chunk.session, chunk.document) in seen:
            continue
        text = lookup.whole_text(chunk)
        if text and (match := search(text)) and accept(chunk):
            seen.add((chunk.session, chunk.document))
            line = text.count("\n", 0, match.start()) + 1
            yield DocumentMatch(chunk, line, EXACT, True, _around(match))


def _around(match: re.Match[str]) -> Snippet:
    text, (start, end) = match.string, match.span()
    end = min(end, start + SNIPPET_SIZE)
    first, last = max(0, start - 4 * SNIPPET_SIZE), end + 4 * SNIPPET_SIZE
    before, through = (" ".join(f"{text[first:at]}.".split())[:-1] for at in (start, end))
    line = " ".join(text[first:last].split())
    span = len(before), min(len(through), len(line))
    return shortened(Snippet(line, (span,) if span[0] < span[1] else ()), SNIPPET_SIZE, span)


def _quality(match: re.Match[str], string: str) -> float:
    text = match.string
    cuts_a_word = any(
        edge > 0 and is_letter(text[edge - 1]) and is_letter(text[edge : edge + 1])
        for edge in match.span()
    )
    # A query with no capitals matches any case.
    same_case = string.islower() or match[0].split() == string.split()
    return (0 if cuts_a_word else _WHOLE_WORDS) + (_SAME_CASE if same_case else 0)
