"""A provider's error, as a host has recorded it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

from recall_tui.core.json_values import object_of, text_of

_LONGEST = 2000
_STATUS = re.compile(r"(?:API Error: |unexpected status )?([45]\d\d)\b")
_BAD_REQUEST = (400, 413, 422)
_BAD_REQUEST_WORDS = re.compile(r"invalid_request|INVALID_ARGUMENT|too large|too long")
_OVERFLOW = re.compile(
    r"(?i)(?:prompt|input) is too long|context[ _](?:window|length|limit)|input token count"
)


@dataclass(frozen=True, slots=True)
class ProviderError:
    text: str
    status: int = 0  # where the host keeps it apart from the text

    @property
    def is_refusal(self) -> bool:
        """Whether the request itself was at fault, and not the network, a key or a quota."""
        named = _STATUS.match(self.text)
        if status := self.status or (int(named[1]) if named else 0):
            return status in _BAD_REQUEST
        return bool(_BAD_REQUEST_WORDS.search(self.text[:_LONGEST]))

    @property
    def is_overflow(self) -> bool:
        """Whether the context was more than the model takes."""
        return bool(_OVERFLOW.search(self.text[:_LONGEST]))

    @property
    def message(self) -> str:
        """One line, with a JSON body reduced to its message."""
        before, brace, body = self.text.partition("{")
        inner = ""
        with suppress(ValueError, RecursionError):
            error = object_of(json.JSONDecoder().raw_decode(brace + body)[0]).get("error")
            inner = text_of(object_of(error).get("message"))
        text = before + inner if inner else self.text
        if self.status and str(self.status) not in text:
            text = f"{self.status} {text}"
        return " ".join(text[:_LONGEST].encode(errors="replace").decode().split())
