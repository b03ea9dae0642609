"""What each thinking block that passed through a proxy is bound to. It holds only digests.

It is shared by all sessions, so that a fork or a resumed copy finds what its parent sent.
"""

import sqlite3
import time

from recall_tui.store.home import Home, refuse_newer

VERSION = 1
_KEPT_DAYS = 180
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS bindings (key BLOB PRIMARY KEY, request BLOB, day INTEGER)
        WITHOUT ROWID;
"""


class Bindings:
    """A key is the digest of a signature or, until the reply is seen, of the host's request.

    The caller keeps threads from using it at once.
    """

    def __init__(self, home: Home) -> None:
        path = home.prepare(home.live) / "reasoning.sqlite"
        path.touch(0o600)
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        refuse_newer(version, str(path), VERSION)
        self._database.executescript(f"{_SCHEMA} PRAGMA user_version = {VERSION};")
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
