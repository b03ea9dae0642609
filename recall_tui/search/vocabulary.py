"""The indexed words that resemble a given one."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice, pairwise

_LONGEST = 130  # a longer word is data, not spelling
_LONGEST_ENDING = 9
_MOST_TYPOS = 24
_MOST_COMPARED = 20_000
_SHORTEST_WITH_TWO_TYPOS = 8


class Vocabulary:
    """Lower-case words in one string, " like this ", which is searched at the speed of `find`."""

    def __init__(self, words: bytes) -> None:
        self._words = words

    def __contains__(self, word: str) -> bool:
        return f" {word} ".encode() in self._words

    def containing(self, fragment: str) -> list[str]:
        """The words that hold `fragment`, shortest first. A space in it is a word's edge."""
        return sorted(sorted(set(self._containing(fragment))), key=len)

    def forms(self, words: Iterable[str]) -> dict[str, list[str]]:
        """For each English word, the others with its stem, by the stemmer that SQLite has."""
        stems = _stems([word for word in words if word.isascii() and word.isalpha()])
        similar = _stems([
            word
            for stem in set(stems.values())
            # The stemmer may change a stem's last letter, as it does in "try" and "tried".
            for word in set(self._containing(f" {stem[: max(len(stem) - 1, 2)]}"))
            if word.isalpha() and len(word) <= len(stem) + _LONGEST_ENDING
        ])  # fmt: skip
        return {
            word: sorted(sorted(other for other in similar if similar[other] == stem), key=len)
            for word, stem in stems.items()
        }

    def misspelt_as(self, word: str) -> list[str]:
        """The words one edit away; failing that, for a long word, two."""
        return self._within(word, 1) or (
            self._within(word, 2) if len(word) >= _SHORTEST_WITH_TWO_TYPOS else []
        )

    def run_together_as(self, word: str) -> list[str]:
        """Pairs that make `word` when their separator is lost or mistyped. Few will be found."""
        return [
            f"{word[:cut]} {word[rest:]}"
            for cut in range(1, min(len(word), 40))
            for rest in (cut, cut + 1)
            if word[rest:]
        ]

    def _containing(self, fragment: str) -> Iterator[str]:
        words, wanted = self._words, fragment.encode()

        def each() -> Iterator[str]:
            found = words.find(wanted)
            while found >= 0 and (end := words.find(b" ", found + 1)) > 0:
                yield words[words.rfind(b" ", 0, found + 1) + 1 : end].decode(errors="replace")
                found = words.find(wanted, end)

        return islice(each(), _MOST_COMPARED)

    def _within(self, word: str, edits: int) -> list[str]:
        if len(word) > _LONGEST:
            return []
        # Cut into one more piece than there are edits, the word has a piece that none touches.
        # A letter is left out between the pieces, since a swap could otherwise touch two.
        cuts = [(len(word) + 1) * number // (edits + 1) for number in range(edits + 2)]
        pieces = [word[start : end - 1] for start, end in pairwise(cuts)]
        pieces[0], pieces[-1] = f" {pieces[0]}", f"{pieces[-1]} "
        similar = {other for piece in pieces for other in self._containing(piece)} - {word}
        return sorted(other for other in similar if _is_within(word, other, edits))[:_MOST_TYPOS]


def _is_within(one: str, other: str, edits: int) -> bool:
    """An edit adds, drops or changes a letter, or swaps two. Importing a library would take longer
    than the whole search."""
    if one == other or not edits or abs(len(one) - len(other)) > edits:
        return one == other
    same = next((at for at, sign in enumerate(one) if sign != other[at : at + 1]), len(one))
    one, other = one[same:], other[same:]
    rests = [(one[1:], other[1:]), (one[1:], other), (one, other[1:])]
    if one[:2] == other[1::-1]:
        rests.append((one[2:], other[2:]))
    return any(_is_within(*rest, edits - 1) for rest in rests)


def _stems(words: list[str]) -> dict[str, str]:
    if not words:
        return {}
    with closing(sqlite3.connect(":memory:")) as stemmer:
        stemmer.execute("CREATE VIRTUAL TABLE words USING fts5 (text, tokenize='porter ascii')")
        stemmer.execute("CREATE VIRTUAL TABLE stems USING fts5vocab (words, instance)")
        stemmer.execute("INSERT INTO words VALUES (?)", (" ".join(words),))
        return {words[at]: stem for at, stem in stemmer.execute("SELECT offset, term FROM stems")}
