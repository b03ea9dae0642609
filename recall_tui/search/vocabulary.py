"""The indexed words that resemble a given one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rapidfuzz import process
from rapidfuzz.distance import OSA

LONGEST = 130
"""Longer words are data, not spelling: they share one bucket and have no typos."""

_MOST_TYPOS = 24
_SHORTEST_WITH_TWO_TYPOS = 8


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """Lower-case words, grouped by length.

    A bucket is one string, " like this ", which takes a tenth of the memory of a list and is
    searched for a fragment at the speed of `str.find`.
    """

    buckets: dict[int, str] = field(default_factory=dict)

    def extended(self, additions: Iterable[tuple[int, str]]) -> "Vocabulary":
        """With more words, given as lengths and the words of that length between spaces."""
        buckets = dict(self.buckets)
        for length, added in additions:
            buckets[length] = f"{buckets.get(length, ' ')}{added} "
        return Vocabulary(dict(sorted(buckets.items())))

    def __contains__(self, word: str) -> bool:
        return f" {word} " in self.buckets.get(min(len(word), LONGEST), "")

    def containing(self, fragment: str) -> Iterator[str]:
        """The words that hold `fragment`, shortest first. A space in it is a word's edge."""
        shortest = min(len(fragment.strip()), LONGEST)
        for length, bucket in self.buckets.items():
            found = bucket.find(fragment) if length >= shortest else -1
            while found >= 0:
                end = bucket.find(" ", found + 1)
                yield bucket[bucket.rfind(" ", 0, found + 1) + 1 : end]
                found = bucket.find(fragment, end)

    def misspelt_as(self, word: str) -> list[str]:
        """The words one edit away; failing that, for a long word, two."""
        return self._within(word, 1) or (
            self._within(word, 2) if len(word) >= _SHORTEST_WITH_TWO_TYPOS else []
        )

    def run_together_as(self, word: str) -> list[str]:
        """Pairs of words that make `word` when their separator is lost or mistyped."""
        return [
            f"{word[:cut]} {word[rest:]}"
            for cut in range(1, min(len(word), 40))
            if word[:cut] in self
            for rest in (cut, cut + 1)
            if word[rest:] in self
        ]

    def _within(self, word: str, edits: int) -> list[str]:
        lengths = range(len(word) - edits, min(len(word) + edits + 1, LONGEST))
        candidates = "".join(self.buckets.get(length, "") for length in lengths).split()
        close = process.extract(
            word, candidates, scorer=OSA.distance, score_cutoff=edits, limit=_MOST_TYPOS
        )
        return [found for found, distance, _ in close if distance]
