"""The last step before a request leaves: thinking that is bound to another request is left out.

We record what each reply was asked with, and keep its thinking only while all that precedes it is
still the same. This looks at requests alone, so it holds whatever changed them: a step of the plan,
a note, our tools, a fork, or a failure of ours that sends the original.
"""

import sqlite3
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache

from recall_tui.core.content import Json, binds_thinking
from recall_tui.core.json_values import objects_of, text_of
from recall_tui.hosts.providers import anthropic_thinking as thinking
from recall_tui.hosts.providers.anthropic_thinking import Prefixes, digest
from recall_tui.store.home import Home, refuse_newer

_MOST_CONVERSATIONS = 8
_ALWAYS_OFFERED = "rcl_restore"  # hosts put a prefix of their own before it

_VOID = b"void"  # a binding that no request meets
_BINDINGS_VERSION = 1
_KEPT_DAYS = 180
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS bindings (key BLOB PRIMARY KEY, request BLOB, day INTEGER)
        WITHOUT ROWID;
"""


class Bindings:
    """What each thinking block that passed through a proxy is bound to, as digests.

    All sessions share it, so that a fork or a resumed copy finds what its parent sent. A key is
    the digest of a signature or, until the reply is seen, of the host's request. The caller keeps
    threads from using it at once.
    """

    def __init__(self, home: Home) -> None:
        path = home.prepare(home.live) / "reasoning.sqlite"
        path.touch(0o600)
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        refuse_newer(version, str(path), _BINDINGS_VERSION)
        self._database.executescript(f"{_SCHEMA} PRAGMA user_version = {_BINDINGS_VERSION};")
        self._database.execute("DELETE FROM bindings WHERE day < ?", (_today() - _KEPT_DAYS,))

    def get(self, key: bytes) -> bytes | None:
        rows = self._database.execute("SELECT request FROM bindings WHERE key = ?", (key,))
        return next((request for (request,) in rows), None)

    def put(self, key: bytes, request: bytes) -> None:
        self._database.execute("REPLACE INTO bindings VALUES (?, ?, ?)", (key, request, _today()))

    def rename(self, old: bytes, new: bytes) -> None:
        self._database.execute("UPDATE OR REPLACE bindings SET key = ? WHERE key = ?", (new, old))

    def close(self) -> None:
        self._database.close()


def _today() -> int:
    return int(time.time() // 86400)


def has_our_tools(body: Json) -> bool:
    """Whether our tools are in the list that thinking is bound to, which a plain resume changes."""
    names = (text_of(tool.get("name")) for tool in objects_of(body.get("tools")))
    ours = any(name.endswith(_ALWAYS_OFFERED) for name in names)
    return ours and not thinking.declares_tool_changes(body)


@dataclass(slots=True)
class _Memory:
    """What one conversation's last request saves the next from working out again."""

    original: Prefixes = field(default_factory=Prefixes)
    rendered: Prefixes = field(default_factory=Prefixes)
    # By signature, the digest of the request that it answered; None if no proxy sent that.
    bound: dict[str, bytes | None] = field(default_factory=dict)


class ThinkingFilter:
    """Any thread may call it."""

    def __init__(self) -> None:
        self._bindings: Bindings | None = None
        self._memories = LRUCache[bytes, _Memory](_MOST_CONVERSATIONS)  # by first message
        self._lock = threading.Lock()

    def filtered(
        self, body: Json, rendered: list[Any], is_turn: bool, adds_tools: bool, missed: bool
    ) -> list[Any]:
        """`rendered` in the place of the body's messages; the same list if all of it is valid.

        `adds_tools` if the host by itself would send other tools. `missed` if an extension has
        since sent a request with no thinking, after which none that came before is sent again.
        """
        if not binds_thinking(text_of(body.get("model"))):
            return rendered
        with self._lock:
            bindings = self._bindings = self._bindings or Bindings(Home.locate())
            original = body["messages"]
            memory = self._memory(original)
            theirs = memory.original.of(original)
            sent = memory.original if rendered is original else memory.rendered
            ours = theirs if rendered is original else sent.of(rendered)
            asked = _learn(bindings, memory, theirs)
            for signature in asked if missed else ():
                bindings.put(digest(signature), _VOID)
                memory.bound[signature] = _VOID
            tools_digest = digest(thinking.loaded_tools(body))
            previous, invalid = "", set()
            for at, signed in enumerate(sent.signatures):
                if not signed:
                    continue
                if (bound := memory.bound.get(signed[0])) is not None:
                    valid = bound == digest(tools_digest, ours[at], previous)
                else:  # made with no proxy, and so bound to what the host sends by itself
                    valid = not adds_tools and asked.get(signed[0]) == (ours[at], previous)
                if valid:
                    previous = signed[-1]
                else:
                    invalid.add(at)
            if is_turn:
                bindings.put(theirs[-1], digest(tools_digest, ours[-1], previous))
        if not invalid:
            return rendered
        left = (
            thinking.without_thinking(message) if at in invalid else message
            for at, message in enumerate(rendered)
        )
        return [message for message in left if message is not None]

    def close(self) -> None:
        with self._lock:
            if self._bindings:
                self._bindings.close()
            self._bindings = None

    def _memory(self, messages: list[Any]) -> _Memory:
        opening = Prefixes().of(messages[:1])[-1]
        return self._memories.setdefault(opening, _Memory())


def _learn(
    bindings: Bindings, memory: _Memory, prefixes: list[bytes]
) -> dict[str, tuple[bytes, str]]:
    """Tie each new signature to the request that it answered.

    Gives, by signature, the prefix and the thinking that precede it in the host's own request.
    """
    preceding, previous = {}, ""
    for signed, prefix in zip(memory.original.signatures, prefixes, strict=False):
        if signed:
            if signed[0] not in memory.bound:
                key = digest(signed[0])
                if bindings.get(key) is None:
                    bindings.rename(prefix, key)
                memory.bound[signed[0]] = bindings.get(key)
            preceding[signed[0]], previous = (prefix, previous), signed[-1]
    return preceding
