"""What nothing may hide."""

import posixpath
from collections.abc import Iterable
from functools import lru_cache

from recall_tui.core.messages import Message, Part
from recall_tui.core.operations import Pin, Quote


class Pins:
    """A pin on any part of a call holds its input, its output and the body that extends it."""

    def __init__(self, pins: Iterable[Pin], cwd: str = "") -> None:
        self.all = tuple(dict.fromkeys(pins))
        self._cwd = cwd
        self._messages = {(pin.value, pin.call): pin for pin in self.all if pin.kind == "message"}
        self._tools = {pin.value.lower(): pin for pin in self.all if pin.kind == "tool"}
        self._globs = [pin for pin in self.all if pin.kind == "path"]

    def on_part(self, part: Part) -> Pin | None:
        if not self.all:
            return None
        call = part.owner
        if call is None:
            return self._messages.get((part.message.key, ""))
        messages = (side.message for side in (part, call.input, call.output) if side)
        for key in (message.key for message in (*messages, call.body) if message):
            if pin := self._messages.get((key, "")) or self._messages.get((key, call.id)):
                return pin
        if pin := self._tools.get(call.tool.lower()):
            return pin
        if not self._globs:
            return None
        paths = [path for path in (call.path, *call.meaning.paths) if path]
        held = (p for p in self._globs for path in paths if covers(p.value, path, self._cwd))
        return next(held, None)

    def on_quote(self, quote: Quote) -> Pin | None:
        pin = Pin("rule", quote.text) if quote.is_rule else Pin("quote", quote.key)
        return pin if pin in self.all else None

    def on_message(self, message: Message) -> Pin | None:
        return next(filter(None, map(self.on_part, message.parts)), None)


@lru_cache(maxsize=1 << 16)
def covers(glob: str, path: str, cwd: str = "") -> bool:
    """Whether a glob names this file or a folder above it. A relative glob fits at any depth."""
    # A backslash may escape the next character, or be a separator as typed on Windows.
    return any(_covers(one, path, cwd) for one in {glob, glob.replace("\\", "/")})


def _covers(glob: str, path: str, cwd: str) -> bool:
    from wcmatch import glob as matcher  # slow to load, and most sessions have no such pin

    path = posixpath.normpath(posixpath.join(cwd, path).replace("\\", "/")).lstrip("/")
    stem = posixpath.normpath(glob)
    if stem.partition("/")[0] in (".", ".."):
        stem = posixpath.normpath(posixpath.join(cwd, stem)) if cwd else stem
    depth = "" if stem.startswith("/") else "**/"
    # The escaped form lets a name such as `[id].tsx` stand for itself.
    stems = (stem.lstrip("/"), matcher.escape(stem.lstrip("/")))
    patterns = [f"{depth}{one}{below}" for one in stems for below in ("", "/**")]
    return matcher.globmatch(
        path, patterns, flags=matcher.GLOBSTAR | matcher.DOTGLOB | matcher.BRACE
    )
