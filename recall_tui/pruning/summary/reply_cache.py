"""Models' replies that passed the gate, by content, so that no block is paid for twice."""

import hashlib
from contextlib import suppress
from pathlib import Path

import orjson

from recall_tui.pruning.summary.model import Prompt
from recall_tui.store import atomic
from recall_tui.store.home import Home
from recall_tui.transcript import caches


class ReplyCache:
    def __init__(self, home: Home, session: Path, model: str, afresh: bool = False) -> None:
        """`model` tells one model from another. With `afresh`, nothing is found."""
        self._home, self._session, self._model, self._afresh = home, session, model, afresh

    def get(self, prompt: Prompt) -> str | None:
        try:
            return None if self._afresh else self._file(prompt).read_text(encoding="utf-8")
        except (OSError, UnicodeError):
            return None

    def put(self, prompt: Prompt, reply: str) -> None:
        file = self._file(prompt)
        with suppress(OSError):  # a full disk costs only the cache
            self._home.prepare(file.parent)
            caches.register(self._home, self._session, file)
            atomic.write_file(file, [reply.encode(errors="replace")])

    def _file(self, prompt: Prompt) -> Path:
        texts = (self._model, prompt.system, *prompt.turns)
        key = orjson.dumps([text.encode(errors="replace").decode() for text in texts])
        return self._home.cache / "summaries" / f"{hashlib.sha256(key).hexdigest()[:32]}.txt"
