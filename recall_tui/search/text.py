"""Cleaning text, and cutting it into words and chunks."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

CHUNK_SIZE = 1000
OVERLAP = 120
"""A string up to this long lies whole in some chunk."""

# Scripts that put no space between words, or glue endings on: Thai, Lao, Myanmar, Khmer, kana,
# Han and Hangul. Each character is indexed as a word, so a word of any length is a phrase.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003134f"
)
LETTER = rf"[^\W_{UNSPACED}]"

_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_WORD = re.compile(rf"{LETTER}+|[^\W_]")
_CAMEL_CASE_BOUNDARY = re.compile(
    r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})"
)
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_ASCII_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_LONGEST_IDENTIFIER = 64


class Chunk(NamedTuple):
    line: int
    text: str


def clean(text: str) -> str:
    """The text as a person would read it, on the same lines: no colours, no control codes."""
    plain = _ESCAPE.sub("", text).replace("\r\n", "\n")
    return unicodedata.normalize("NFC", _UNPRINTABLE.sub(" ", plain))


def words(text: str) -> list[str]:
    """The words of a text, split where the index splits them."""
    return _WORD.findall(text)


def distinct_words(text: str) -> set[str]:
    """The same words as `words` gives, several times faster."""
    rough = set(text.encode().translate(_ASCII_SEPARATORS).decode().split())
    if text.isascii():
        return rough
    foreign = set(filterfalse(str.isascii, rough))
    return (rough - foreign).union(words(" ".join(foreign)))


def string_pattern(string: str) -> str:
    """A regular expression for the string, with any white space between its pieces."""
    return r"\s+".join(map(re.escape, string.split()))


def is_unspaced(word: str) -> bool:
    return _UNSPACED_RUN.match(word) is not None


def spaced(text: str) -> str:
    """The text with each character of an unspaced script standing alone."""
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", text)


@lru_cache(maxsize=1 << 15)
def subwords(word: str) -> str:
    """`getUserName` as "get User Name"; empty for a word that is not in camel case."""
    if len(word) > _LONGEST_IDENTIFIER:
        return ""
    split = _CAMEL_CASE_BOUNDARY.sub(" ", word)
    return split if split != word else ""


def chunks(text: str) -> Iterator[Chunk]:
    """Overlapping pieces of a text, cut at the ends of lines or words where there are any."""
    start, line = 0, 1
    while len(text) - start > CHUNK_SIZE:
        end = _cut(text, start + CHUNK_SIZE)
        yield Chunk(line, text[start:end])
        following = _cut(text, end - OVERLAP)
        line += text.count("\n", start, following)
        start = following
    if text[start:].strip():
        yield Chunk(line, text[start:])


def _cut(text: str, latest: int) -> int:
    for separator in "\n ,":
        found = text.rfind(separator, latest - OVERLAP, latest)
        if found >= 0:
            return found + 1
    return latest
