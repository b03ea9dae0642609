"""Raw token counts from tiktoken, with a cache. Without its vocabulary, counts stay estimates."""

import os
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import orjson

from recall_tui.core.messages import Message
from recall_tui.core.tokens import estimate
from recall_tui.store import atomic, posix
from recall_tui.store.home import Home, offline
from recall_tui.transcript.bodies import Bodies

ENCODING = "o200k_base"
_VOCABULARY_FILE = "fb374d419588a4632f3f557e76b4b70aebbca790"  # tiktoken's name for it
_DOWNLOAD = f"import tiktoken; tiktoken.get_encoding({ENCODING!r})"
_RETRY_SECONDS = 3600
# tiktoken is quadratic in a run of one character, so it gets short pieces, or a sample of them.
_PIECE = 2000
_MOST_PIECES = 100


class TokenCounter:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder = Path(os.environ.get("TIKTOKEN_CACHE_DIR") or home.cache / "tiktoken")

    @property
    def ready(self) -> bool:
        return (self._folder / _VOCABULARY_FILE).is_file()

    def fetch_in_background(self) -> None:
        """Download the vocabulary in a process that may outlive a short command."""
        if self.ready or offline():
            return
        with suppress(OSError):  # without it, counts stay estimates
            attempt = self._home.prepare(self._home.cache) / "vocabulary-attempt"
            if attempt.exists() and time.time() - attempt.stat().st_mtime < _RETRY_SECONDS:
                return
            attempt.touch(0o600)
            env = {**os.environ, "TIKTOKEN_CACHE_DIR": str(self._folder)}
            posix.start_detached([sys.executable, "-P", "-c", _DOWNLOAD], env=env)

    def count(self, text: str) -> int:
        encode = _encoder(self._folder)
        if encode is None:
            return estimate(text)
        starts = range(0, len(text), _PIECE)
        pieces = [text[at : at + _PIECE] for at in starts[:: len(starts) // _MOST_PIECES + 1]]
        tokens = sum(len(encode(piece)) for piece in pieces)
        return round(tokens * len(text) / sum(map(len, pieces))) if text else 0

    def count_messages(
        self,
        messages: list[Message],
        bodies: Bodies,
        cache_name: str | None,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[list[int]]:
        """The raw tokens of each part of each message."""
        path = self._home.cache / "tokens" / f"{cache_name}.json"
        known: dict[str, list[int]] = {}
        if cache_name:
            with suppress(OSError, ValueError):
                known = orjson.loads(path.read_bytes())
        size, counts = len(known), []
        for done, message in enumerate(messages):
            body = message.record.body()
            body += "".join(f"\0{one.text}" for one in message.replacement or ()).encode()
            key = f"{zlib.crc32(body):x}:{len(body)}:{len(message.parts)}"
            if key not in known:
                known[key] = [self.count(content.text) for content in bodies.contents(message)]
            counts.append(known[key])
            if progress and done % 200 == 0:
                progress(done, len(messages))
        if cache_name and len(known) > size:
            with suppress(OSError):
                self._home.prepare(path.parent)
                atomic.write_cache(path, orjson.dumps(known))
        return counts


@cache
def _encoder(folder: Path) -> Callable[[str], list[int]] | None:
    import tiktoken  # slow to load, and not needed while counts are estimates

    os.environ["TIKTOKEN_CACHE_DIR"] = str(folder)  # tiktoken has no other way to be told
    try:
        return tiktoken.get_encoding(ENCODING).encode_ordinary
    except (OSError, ValueError):
        return None
