"""What a query asks for. It is only ever text: nothing in it is an operator."""

import re
from itertools import groupby, pairwise

from msgspec import Struct

from recall_tui.search.text import OVERLAP, clean, is_unspaced, words

_LONGEST = 2000
_MOST_TERMS = 32
_MOST_STRINGS = 6
_QUOTED = re.compile(r'"([^"]+)"|`([^`]+)`|“([^”]+)”')
_PUNCTUATION = "\"'`“”‘’()[]{}<>,.;:!?"
_LIKE_CODE = re.compile(
    r"\w[_/.\\:=@]+\w|^--\w|[a-z][A-Z]|[A-Za-z]-?\d|\d[A-Za-z]{3}|\d{5}|[A-Z]{6}|\w-\w+-\w"
)
_FILLER_TEXT = """
    a about after all also am an and any are as at be been before being both but by can could d did
    do does doing during for from had has have having he her hers him his how i if in into is it its
    just ll m me might my of on or our re s she should so some such t than that the their them then
    there these they this those to us ve was we were what when where which while who whom whose why
    will with would you your
"""
_FILLER = frozenset(_FILLER_TEXT.split())


class Query(Struct, frozen=True):
    text: str
    terms: tuple[str, ...]
    """The words that carry meaning; in an unspaced script, each pair of characters."""
    pairs: tuple[str, ...]
    """Words that stand side by side."""
    strings: tuple[str, ...]
    """Pieces worth finding exactly: what is quoted, and what looks like code."""

    @property
    def is_one_piece(self) -> bool:
        """True of a word, a path or an identifier; false of a sentence in any script."""
        return " " not in self.text and not any(map(is_unspaced, self.terms))


def parse(raw: str) -> Query:
    text = " ".join(clean(raw).split())[:_LONGEST]
    tokens = words(text)
    pairs = [
        f"{first} {second}"
        for first, second in pairwise(tokens)
        if not (is_unspaced(first) or is_unspaced(second))
        and (" " not in text or _FILLER.isdisjoint((first.lower(), second.lower())))
    ]
    return Query(
        text,
        terms=_first(_terms(text), _MOST_TERMS),
        pairs=_first(pairs, _MOST_TERMS),
        strings=_first([found for found in _strings(text) if found != text], _MOST_STRINGS),
    )


def looks_like_code(piece: str) -> bool:
    return len(piece) >= 5 and _LIKE_CODE.search(piece) is not None


def _terms(text: str) -> list[str]:
    terms: list[str] = []
    for piece in text.split():
        for unspaced, group in groupby(words(piece), is_unspaced):
            run = list(group)
            terms += map(" ".join, pairwise(run)) if unspaced and len(run) > 1 else run
    if " " not in text:
        return terms
    return [term for term in terms if term.lower() not in _FILLER] or terms


def _strings(text: str) -> list[str]:
    strings = ["".join(groups).strip() for groups in _QUOTED.findall(text)]
    if len(text) > OVERLAP:
        # A long quotation may straddle two chunks; its ends cannot.
        strings += [text[: OVERLAP // 2].strip(), text[-OVERLAP // 2 :].strip()]
    pieces = (piece.strip(_PUNCTUATION) for piece in text.split())
    return [*filter(None, strings), *filter(looks_like_code, pieces)]


def _first(items: list[str], most: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))[:most]
