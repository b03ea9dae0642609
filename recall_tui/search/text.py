"""Cleaning text, and cutting it into words and chunks."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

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

_ASCII_WORD = re.compile("[A-Za-z0-9]+")
_CAMEL_CASE_BOUNDARY = re.compile(
    r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})"
)
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# In UTF-8, the unprintable characters beyond ASCII start with C2 or ED.
_NEVER_IN_CONTROLS = bytes({9, 10, *range(32, 256)} - {0x7F, 0xC2, 0xED})
_FOREIGN_RUN = re.compile(r"[^\x00-\x7f]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_ASCII_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_ASCII = bytes(range(128))
_SEPARATORS = _ASCII_SEPARATORS[:128] + b" " * 128
_LONGEST_IDENTIFIER = 64


def clean(text: str) -> str:
    """The text as a person would read it, on the same lines: no colours, no control codes."""
    plain = text
    # Looking for these bytes is many times faster than a pattern, and most texts have none.
    if text.encode(errors="surrogatepass").translate(None, _NEVER_IN_CONTROLS):
        plain = _UNPRINTABLE.sub(" ", _ESCAPE.sub("", text).replace("\r\n", "\n"))
    return unicodedata.normalize("NFC", plain)


def words(text: str) -> list[str]:
    """The words of a text, split where the index splits them."""
    # The long ranges take milliseconds to compile, which most queries can be spared.
    return _ASCII_WORD.findall(text) if text.isascii() else re.findall(rf"{LETTER}+|[^\W_]", text)


def spaced(text: str) -> bytes:
    """The words between spaces, as they are indexed: with no accents, and with only ASCII capitals.

    Each character of an unspaced script stands alone.
    """
    encoded = text.encode()
    if text.isascii() or not _has_letters(encoded.translate(None, _ASCII)):
        return encoded.translate(_SEPARATORS)  # most often, all else is arrows and dashes
    return _FOREIGN_RUN.sub(lambda run: _folded(run[0]), text).encode().translate(_ASCII_SEPARATORS)


def _has_letters(foreign: bytes) -> bool:
    return any(_folded(sign) != " " for sign in set(foreign.decode()))


def tokens(text: str) -> list[str]:
    """The words of a text as the index spells them."""
    return spaced(text).lower().decode().split()


@lru_cache(maxsize=1 << 12)
def _folded(run: str) -> str:
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", run.casefold()))
    letters = (sign if sign.isalnum() else " " for sign in unicodedata.normalize("NFC", bare))
    return "".join(f" {sign} " if is_unspaced(sign) else sign for sign in letters)


def string_pattern(string: str) -> str:
    """A regular expression for the string, with any white space between its pieces."""
    return r"\s+".join(map(re.escape, string.split()))


def is_letter(sign: str) -> bool:
    """Whether a character joins its neighbours in a word."""
    return sign.isalnum() and not is_unspaced(sign)


def is_unspaced(word: str) -> bool:
    return not word.isascii() and re.match(f"[{UNSPACED}]", word) is not None


def subwords(word: str) -> str:
    """`getUserName` as "get User Name"; empty for a word that is not in camel case."""
    if len(word) > _LONGEST_IDENTIFIER:
        return ""
    split = _CAMEL_CASE_BOUNDARY.sub(" ", word)
    return split if split != word else ""


def chunks(text: str) -> Iterator[tuple[int, str]]:
    """Overlapping pieces of a text with their starts, cut at the ends of lines or words if any."""
    start = 0
    while len(text) - start > CHUNK_SIZE:
        end = _cut(text, start + CHUNK_SIZE)
        yield start, text[start:end]
        start = _cut(text, end - OVERLAP)
    if text[start:].strip():
        yield start, text[start:]


def _cut(text: str, latest: int) -> int:
    for separator in "\n ,":
        found = text.rfind(separator, latest - OVERLAP, latest)
        if found >= 0:
            return found + 1
    return latest
