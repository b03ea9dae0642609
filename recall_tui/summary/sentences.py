"""A text on one line, and the names in a text that nobody could guess."""

import re
import string
from collections import Counter
from functools import lru_cache
from itertools import chain

from recall_tui.credentials import masked

_WORD_BYTES = (string.ascii_letters + string.digits + "_.-").encode()
_SPACE_OUT = bytes(byte if byte in _WORD_BYTES else 32 for byte in range(256))
_LONGEST_NAME = 64
_FILE = re.compile(r"(?!this\.|self\.)\.?[A-Za-z_][\w-]+(?:\.[\w-]+)*\.[a-z][a-z0-9]{0,4}")
_SYMBOL = re.compile(r"[a-z][A-Z]|[A-Za-z0-9]_+[A-Za-z0-9]|^[A-Z]{1,4}\d{3,5}$")
_NOISE = re.compile(r"\d[A-Za-z]+\d+[A-Za-z]+\d+[A-Za-z]+\d|^\d")  # hashes, ids and base64
_LONGEST_KEY = 4000


def clip(text: str, width: int) -> str:
    """One line of at most `width` characters, cut between words where it has any."""
    line = " ".join(text[: 4 * width].split())
    if len(line) <= width and not text[4 * width :].strip():
        return line
    if len(line) < width:
        return f"{line}…"
    if " " not in line[width - 15 : width] or "PRIVATE KEY" in line:
        # The start of a key that is cut would no longer look like one.
        line = " ".join(masked(text[: 4 * width + _LONGEST_KEY]).split())
        if len(line) <= width:
            return line
    space = line.rfind(" ", width - 15, width)
    return line[: space if space > 0 else width - 1] + "…"


def names(text: str) -> Counter[str]:
    """File names, compound identifiers and error codes, with how often each occurs."""
    # An escaped line end would lend its letter to the next word.
    words = text.encode(errors="replace").replace(b"\\n", b" ").translate(_SPACE_OUT).split()
    return Counter(chain.from_iterable(filter(None, map(_names_in_word, words))))


@lru_cache(maxsize=1 << 16)
def _names_in_word(raw: bytes) -> tuple[str, ...]:
    if len(raw) > 2 * _LONGEST_NAME:
        return ()
    word = raw.decode().rstrip(".-").lstrip("-")
    if _FILE.fullmatch(word):
        return (word,)
    pieces = word.replace("-", ".").split(".")
    return tuple(
        piece
        for piece in pieces
        if 3 < len(piece) <= _LONGEST_NAME and _SYMBOL.search(piece) and not _NOISE.search(piece)
    )
