"""Where a text has credentials: keys, passwords and private keys. It takes linear time."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress, count
from os.path import commonprefix

from msgspec import Struct

from recall_tui.store.masking import keys, passwords
from recall_tui.store.masking.keys import Found

SHORTEST = 6  # characters; a shorter text would match far too much
_SHOWN_FROM = 20  # a shorter secret shows none of its characters
_LEAST_START = 16  # characters; a known secret is masked even where a cut has left only so many
_MOST_COMPARED = 4096
_COLOUR = re.compile(r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\033)(?:\[[0-9;:]{0,60}[mK]|\(B)")
_PLAIN_WORDS = re.compile(r"[A-Za-z][a-z_. -]*|[A-Z_]+|\d+")
_JSON_ESCAPES = {"\\n": " \n", "\\r": "  ", "\\t": "  ", '\\"': '""'}


class Credential(Struct, frozen=True):
    rule: str
    value: str

    def __repr__(self) -> str:
        return f"Credential(rule={self.rule!r})"

    @property
    def lines(self) -> list[str]:
        """A private key is looked for by line, since a tool may print each with a number."""
        lines = map(str.strip, self.value.replace("\\n", "\n").splitlines())
        return [line for line in lines if len(line) >= SHORTEST and not line.startswith("-----")]

    @property
    def masked(self) -> str:
        """Enough to tell which key it is."""
        start = " ".join(self.value[:4].split()) if len(self.value) >= _SHOWN_FROM else ""
        return f"{start}… ({len(self.value)} characters)"


def find(text: str) -> list[Credential]:
    """Each once, in order, under the most specific rule that it matches."""
    found: dict[str, Credential] = {}
    done = 0
    for start, end, rule in sorted(_matches(text), key=lambda match: (match.start, -match.end)):
        if end > done:
            value, done = _COLOUR.sub("", text[start:end]), end
            found.setdefault(value, Credential(rule, value))
    return list(found.values())


def spans(text: str, known: Iterable[str] = ()) -> list[tuple[int, int]]:
    """Where secrets stand, and where they or the `known` ones recur. Sorted; some may overlap."""
    found = [(start, end) for start, end, _ in _matches(text)]
    values = {*known, *(text[start:end] for start, end in found)}
    # A password such as "orchard" is an ordinary word wherever else it stands.
    distinctive = {v for v in values if len(v) >= SHORTEST and not _is_word(v)}
    return sorted([*found, *_recurrences(text, distinctive)])


def _is_word(value: str) -> bool:
    return len(value) < _LEAST_START and bool(_PLAIN_WORDS.fullmatch(value))


def _matches(text: str) -> Iterator[Found]:
    """A colour code may stand inside a key, as grep's do, or be all that parts it from a word."""
    pieces = _COLOUR.split(text)
    if len(pieces) == 1:
        yield from _plain_matches(text)
        return
    joints = list(accumulate(map(len, pieces)))
    removed = [0, *accumulate(map(len, _COLOUR.findall(text)))]
    for start, end, rule in _plain_matches("".join(pieces)):
        before, within = removed[bisect(joints, start)], removed[bisect(joints, end - 1)]
        yield Found(start + before, end + within, rule)
    yield from keys.find(_simplified(_COLOUR.sub(lambda code: " " * len(code[0]), text)))


def _plain_matches(text: str) -> Iterator[Found]:
    text = _simplified(text)
    yield from keys.find(text)
    yield from passwords.find(text)


def _simplified(text: str) -> str:
    """In ASCII and without JSON's escapes, with every character still at its offset."""
    text = text.encode("ascii", "replace").decode()
    for escape, plain in _JSON_ESCAPES.items():
        text = text.replace(escape, plain)
    return text


def _recurrences(text: str, values: set[str]) -> Iterator[tuple[int, int]]:
    """One pass over the text, however many values there are."""
    if not values:
        return
    ordered, starts = sorted(values), {tuple(value[:SHORTEST]) for value in values}
    windows = zip(*(text[shift:] for shift in range(SHORTEST)), strict=False)
    done = 0
    for at in compress(count(), map(starts.__contains__, windows)):
        if at < done:
            continue
        rest = text[at : at + _MOST_COMPARED]
        place = bisect(ordered, rest)
        nearest = ordered[max(place - 1, 0) : place + 1]
        shared = max((commonprefix([value, rest]) for value in nearest), key=len)  # noqa: RUF071
        if len(shared) >= _LEAST_START or shared in values:
            done = at + len(shared)
            yield at, done
