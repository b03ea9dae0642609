"""`session.secrets`: what looks like a credential, anywhere in the history."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from recall_tui.core.history import History, Message
from recall_tui.session.state import SessionState
from recall_tui.store.masking import detection, masked
from recall_tui.store.masking.detection import Credential
from recall_tui.transcript.reader import Progress

_PROGRESS_EVERY = 50


@dataclass(frozen=True, slots=True)
class Finding:
    credential: Credential
    messages: tuple[Message, ...]


class SessionSecrets:
    def __init__(self, state: SessionState) -> None:
        self._state, self._lock = state, threading.Lock()
        self._history: History | None = None
        self._found: dict[str, Finding] = {}
        self._scanned = 0

    def find(self, progress: Progress | None = None) -> list[Finding]:
        """In order of first appearance. A later call reads only what was appended."""
        with self._lock:
            reader = self._state.reader
            if reader.history is not self._history:
                self._history, self._found, self._scanned = reader.history, {}, 0
            for message in reader.history.messages[self._scanned :]:
                contents = reader.bodies.whole_contents(message)
                texts = (text for c in contents for text in _texts(c.arguments or c.text))
                for credential in detection.find("\n".join(texts)):
                    known = self._found.get(credential.value, Finding(credential, ()))
                    self._found[credential.value] = Finding(
                        known.credential, (*known.messages, message)
                    )
                self._scanned += 1
                if progress and self._scanned % _PROGRESS_EVERY == 0:
                    progress(self._scanned, len(reader.history.messages))
            return list(self._found.values())

    def masker(self) -> "Masker":
        return Masker(tuple(one for found in self.find() for one in found.credential.lines))


@dataclass(frozen=True, slots=True)
class Masker:
    """Masks the session's secrets, even where a text has lost what made them look like one."""

    known: tuple[str, ...]

    def __call__(self, text: str) -> str:
        return masked(text, known=self.known)

    def __repr__(self) -> str:
        return f"Masker({len(self.known)} texts)"


def _texts(value: Any, name: str = "") -> Iterator[str]:
    """Arguments as they were meant, since JSON's escapes would hide a key from the rules."""
    if isinstance(value, str):
        yield f"{name}: {value}" if name else value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner, name)
