"""The texts that a person wants destroyed, however JSON or a URL has escaped them."""

import json
import re
from collections.abc import Iterable, Iterator

from recall_tui.core.errors import RecallError

SHORTEST = 6
REDACTED = b"[REDACTED]"
# JSON inside JSON doubles the backslashes. With no upper limit, a run of them takes quadratic time.
_BACKSLASHES = r"\\\\{0,15}"


class SecretTexts:
    def __init__(self, texts: Iterable[str]) -> None:
        wanted = sorted({text.strip() for text in texts} - {""}, key=len, reverse=True)
        if not wanted:
            raise RecallError("there is no text to destroy", "give each on a line of its own")
        if len(wanted[-1]) < SHORTEST:
            raise RecallError(f"a text of under {SHORTEST} characters would match far too much")
        try:
            self._pattern = re.compile("|".join(map(_spellings, wanted)).encode())
        except UnicodeError:  # its message would quote the text
            raise RecallError("the texts are not UTF-8") from None
        self.count = len(wanted)
        self.longest = 32 * len(wanted[0])  # in bytes, however it is escaped
        if self.found_in(_filler(len(wanted[0]) + len(REDACTED))):
            raise RecallError("that text is the mark that a redaction leaves")

    def found_in(self, content: bytes) -> bool:
        return self._pattern.search(content) is not None

    def replacements(self, content: bytes) -> Iterator[tuple[int, bytes]]:
        """Each match's offset, with a filler of the same length, so that no offset moves."""
        for match in self._pattern.finditer(content):
            yield match.start(), _overwritten(match)

    def erased(self, content: bytes) -> bytes:
        return self._pattern.sub(_overwritten, content)


def _overwritten(match: re.Match[bytes]) -> bytes:
    return _filler(match.end() - match.start())


def _filler(size: int) -> bytes:
    return (REDACTED if size >= len(REDACTED) else b"").ljust(size, b"*")


def _spellings(text: str) -> str:
    return "".join(map(_character, text))


def _character(character: str) -> str:
    plain, units = character.encode(), character.encode("utf-16-be").hex(" ", 2).split()
    forms = ["".join(rf"\x{byte:02x}" for byte in plain)]
    forms.append("".join(f"{_BACKSLASHES}u(?i:{unit})" for unit in units))
    if not (character.isascii() and character.isalnum()):
        forms.append("".join(f"%(?i:{byte:02x})" for byte in plain))
    escaped = "\\/" if character == "/" else json.dumps(character)[1:-1]
    if len(escaped) == 2:
        forms.insert(0, rf"{_BACKSLASHES}\x{ord(escaped[1]):02x}")
    return f"(?:{'|'.join(forms)})"
