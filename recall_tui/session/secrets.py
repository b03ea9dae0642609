"""What looks like a credential, anywhere in the history."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from recall_tui.core.history import History
from recall_tui.core.messages import Message
from recall_tui.store.masking import detection, masked
from recall_tui.store.masking.detection import Credential
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.reader import Progress

_PROGRESS_EVERY = 50


class Readable(Protocol):
    """A session, or its reader."""

    @property
    def history(self) -> History: ...

    @property
    def bodies(self) -> Bodies: ...


@dataclass(frozen=True, slots=True)
class Finding:
    credential: Credential
    messages: tuple[Message, ...]


@dataclass(slots=True)
class _Scan:
    lock: threading.Lock = field(default_factory=threading.Lock)
    found: dict[str, Finding] = field(default_factory=dict)
    messages: int = 0  # how many have been read


_scans: WeakKeyDictionary[History, _Scan] = WeakKeyDictionary()


def find_secrets(session: Readable, progress: Progress | None = None) -> list[Finding]:
    """In order of first appearance. A later call reads only what was appended."""
    history, bodies = session.history, session.bodies
    messages, scan = history.messages, _scans.setdefault(history, _Scan())
    with scan.lock:
        for message in messages[scan.messages :]:
            contents = map(bodies.whole, bodies.originals(message))
            texts = (text for c in contents for text in _texts(c.arguments or c.text))
            for credential in detection.find("\n".join(texts)):
                known = scan.found.get(credential.value, Finding(credential, ()))
                scan.found[credential.value] = Finding(known.credential, (*known.messages, message))
            scan.messages += 1
            if progress and scan.messages % _PROGRESS_EVERY == 0:
                progress(scan.messages, len(messages))
        return list(scan.found.values())


def masker_for(session: Readable) -> "Masker":
    return Masker(tuple(one for found in find_secrets(session) for one in found.credential.lines))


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
