"""The names in a text that nobody could guess: files, compound identifiers and error codes."""

import re
import string
from collections import Counter
from functools import lru_cache
from itertools import chain

_WORD_BYTES = (string.ascii_letters + string.digits + "_.-").encode()
_SPACE_OUT = bytes(byte if byte in _WORD_BYTES else 32 for byte in range(256))
_LONGEST_NAME = 64
_DOTTED = re.compile(r"(?!this\.|self\.)\.?[A-Za-z_][\w-]+(?:\.[\w-]+)*\.[a-z][a-z0-9]{0,4}")
_SYMBOL = re.compile(r"[a-z][A-Z]|[A-Za-z0-9]_+[A-Za-z0-9]|^[A-Z]{1,4}\d{3,5}$")
_NOISE = re.compile(r"\d[A-Za-z]+\d+[A-Za-z]+\d+[A-Za-z]+\d|^\d")  # hashes, ids and base64
# Without a folder, only these endings tell a file from an attribute, a version or a domain.
_ENDINGS = (
    "bat c cc cfg cjs conf cpp cs css csv dart ex exs go gradle h hpp html ini ipynb java js json "
    "jsonc jsonl jsx kt lock lua md mjs php proto ps1 py pyi rb rs rst scala scss sh sql svelte "
    "swift tf toml ts tsx txt vue xml yaml yml zig"
)
_FILE = re.compile(rf"[\w-][\w.-]*\.(?:{'|'.join(_ENDINGS.split())})", re.ASCII)


def names(text: str) -> Counter[str]:
    """With how often each occurs."""
    # In JSON text, the "n" of an escaped line break would join the next word.
    words = text.encode(errors="replace").replace(b"\\n", b" ").translate(_SPACE_OUT).split()
    return Counter(chain.from_iterable(filter(None, map(_names_in_word, words))))


def is_file_name(name: str) -> bool:
    return bool(_FILE.fullmatch(name))


@lru_cache(maxsize=1 << 16)
def _names_in_word(raw: bytes) -> tuple[str, ...]:
    if len(raw) > 2 * _LONGEST_NAME:
        return ()
    word = raw.decode().rstrip(".-").lstrip("-")
    if _DOTTED.fullmatch(word):
        return (word,)
    pieces = word.replace("-", ".").split(".")
    return tuple(
        piece
        for piece in pieces
        if 3 < len(piece) <= _LONGEST_NAME and _SYMBOL.search(piece) and not _NOISE.search(piece)
    )
