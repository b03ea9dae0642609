"""OpenCode's own store, which it reads out with `opencode export` and fills with `import`.

Its import skips every message that it already has, and deleting the session first would take the
subagents and the to-do list along. So the changed messages are imported into an empty store, which
proves that OpenCode accepts them, and their rows replace the old ones in a single transaction.
"""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import dumps, dumps_leniently, loads, loads_leniently, without
from recall_tui.core.terminal import printable
from recall_tui.hosts.folders import from_environment
from recall_tui.hosts.opencode import rows
from recall_tui.hosts.storage import Database, DatabaseSession
from recall_tui.store import atomic

_SESSION_ID = re.compile(r"ses_[0-9A-Za-z]+")
_SECONDS = 600
_QUIET = dict.fromkeys(
    ("OPENCODE_PURE", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_AUTOUPDATE"), "1"
)


class OpenCodeDatabase(Database):
    def path(self) -> Path:
        return next(iter(stores()), _path())

    def is_id(self, text: str) -> bool:
        return bool(_SESSION_ID.fullmatch(text))

    def sessions(self) -> list[DatabaseSession]:
        """A session that several stores have goes by the one in which it was last used."""
        query = "SELECT id, title, directory, time_updated, parent_id FROM session"
        found = sorted((row for _, row in _in_every_store(query)), key=lambda row: row[3])
        newest = {row[0]: row for row in found}.values()
        return [
            DatabaseSession(id, title, cwd, updated / 1000, parent or "")
            for id, title, cwd, updated, parent in newest
        ]

    def texts_with(self, text: str, session_id: str | None = None) -> Iterator[tuple[str, str]]:
        only = "AND session_id = :id" if session_id else ""
        for path in filter(Path.is_file, [_store_of(session_id)] if session_id else stores()):
            with _connect(path, "ro") as store:
                for table in rows.MESSAGE_TABLES:
                    query = f"SELECT session_id, data FROM {table} WHERE instr(data, :text) {only}"
                    yield from store.execute(query, {"text": text, "id": session_id})

    def revision(self, session_id: str) -> str:
        with _connect(_store_of(session_id), "ro") as store:
            return _revision(store, session_id)

    def export(self, session_id: str, revision: str, file: Path) -> None:
        """`opencode export` takes seconds, so it is skipped once the rows have matched an export.

        A note beside the file has its revision, and the word "rows" if they matched.
        """
        from tempfile import TemporaryDirectory  # slow to load

        note = file.with_suffix(".revision")
        known = note.read_text().split() if note.exists() and file.exists() else []
        if revision in known:
            return
        note.unlink(missing_ok=True)
        content = _reread(session_id, file.read_bytes()) if "rows" in known else None
        rows_agree = content is not None
        if content is None:
            with TemporaryDirectory() as folder:
                chosen = {"OPENCODE_DB": str(_store_of(session_id))}
                content = _run(["export", session_id], Path(folder), chosen)
            rows_agree = _reread(session_id, content) == content
        atomic.write_file(file, [content])
        note.write_text(revision + (" rows" if rows_agree else ""))

    def replace(self, session_id: str, old: bytes, new: bytes, revision: str) -> bool:
        from tempfile import TemporaryDirectory

        before = {message["info"]["id"]: message for message in loads_leniently(old)["messages"]}
        session = loads_leniently(new)
        changed = [m for m in session["messages"] if before.get(m["info"]["id"]) != m]
        same = {m["info"]["id"] for m in session["messages"] if before.get(m["info"]["id"]) == m}
        with TemporaryDirectory() as name:
            folder = Path(name)
            staged, file = folder / "staged.db", folder / "session.json"
            file.write_bytes(dumps_leniently({"info": session["info"], "messages": changed}))
            _run(["import", str(file)], folder, {"OPENCODE_DB": str(staged)})
            with _connect(_store_of(session_id), "rw") as store:
                store.execute("ATTACH ? AS staged", [str(staged)])
                store.execute("BEGIN IMMEDIATE")
                if _revision(store, session_id) != revision:
                    return False
                _swap(store, before.keys() - same, changed)
                store.execute("COMMIT")
        return True

    def copy_out(self, session_id: str) -> tuple[bytes, bytes]:
        with _connect(_store_of(session_id), "ro") as store, _familiar(session_id):
            store.execute("BEGIN")
            return rows.copy_out(store, session_id)

    def put_back(self, export: bytes, others: bytes) -> None:
        if not stores():
            raise RecallError(f"OpenCode has no store at {_path()}", "start OpenCode once")
        with _connect(self.path(), "rw") as store, _familiar("the archived session"):
            store.execute("BEGIN IMMEDIATE")
            rows.put_back(store, export, others)
            store.execute("COMMIT")


@contextmanager
def _familiar(session: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RecallError(f"the rows of {session} are damaged or of an unknown kind") from None


def stores() -> list[Path]:
    """The usual one first. A build from another channel than the release has its own."""
    others = [_folder() / "opencode.db", *sorted(_folder().glob("opencode-*.db"))]
    return [path for path in dict.fromkeys([_path(), *others]) if path.is_file()]


def _folder() -> Path:
    return from_environment("XDG_DATA_HOME", "~/.local/share") / "opencode"


def _path() -> Path:
    return _folder() / (os.environ.get("OPENCODE_DB") or "opencode.db")


def _store_of(session_id: str) -> Path:
    if len(every := stores()) < 2:
        return next(iter(every), _path())
    found = _in_every_store("SELECT time_updated FROM session WHERE id = ?", session_id)
    return max(found, key=lambda pair: pair[1], default=(every[0], ()))[0]


def _in_every_store(query: str, *values: str) -> list[tuple[Path, tuple[Any, ...]]]:
    """One that cannot be read does not hide the others."""
    found: list[tuple[Path, tuple[Any, ...]]] = []
    failure = None
    for path in stores():
        try:
            with _connect(path, "ro") as store:
                found += [(path, row) for row in store.execute(query, values)]
        except RecallError as error:
            failure = failure or error
    if failure and not found:
        raise failure
    return found


def _reread(session_id: str, earlier: bytes) -> bytes | None:
    """An earlier export, brought up to date from the store's rows. None if they are unfamiliar."""
    try:
        with _connect(_store_of(session_id), "ro") as store:
            store.execute("BEGIN")
            info = _info(store, session_id, loads(earlier)["info"])
            session = {"info": info, "messages": rows.messages_of(store, session_id)}
        return dumps(session, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    except (RecallError, ValueError, LookupError, TypeError):
        return None


def _info(store: sqlite3.Connection, session_id: str, earlier: Json) -> Json:
    query = "SELECT title, directory, revert FROM session WHERE id = ?"
    title, directory, revert = store.execute(query, [session_id]).fetchone()
    info = {**earlier, "title": title, "directory": directory}
    undone = loads(revert or "{}")
    return info | {"revert": undone} if undone else without(info, "revert")


def _swap(store: sqlite3.Connection, outdated: set[str], changed: list[Json]) -> None:
    keys = [[message_id] for message_id in outdated]
    store.executemany("DELETE FROM main.part WHERE message_id = ?", keys)
    store.executemany("DELETE FROM main.message WHERE id = ?", keys)
    tables = {
        "message": [message["info"] for message in changed],
        "part": [part for message in changed for part in message["parts"]],
    }
    for table, values in tables.items():
        names = store.execute("SELECT name FROM pragma_table_info(?, 'staged')", [table])
        columns = ", ".join(f'"{name}"' for (name,) in names)
        copy = f"INSERT INTO main.{table} ({columns}) SELECT {columns} FROM staged.{table}"
        if store.execute(copy).rowcount != len(values):
            raise RecallError("OpenCode imported only some of the messages; nothing was changed")
        # The import reorders fields and drops those it does not know. A restore has to be exact.
        exact = [(rows.data_of(value), value["id"]) for value in values]
        store.executemany(f"UPDATE main.{table} SET data = ? WHERE id = ?", exact)


def _revision(store: sqlite3.Connection, session_id: str) -> str:
    found = store.execute("SELECT time_updated FROM main.session WHERE id = ?", [session_id])
    figures = found.fetchone()
    if figures is None:
        raise RecallError(f"OpenCode has no session {session_id}; see `recall-tui sessions`")
    for table in rows.MESSAGE_TABLES:
        query = f"SELECT count(*), sum(time_updated) FROM main.{table} WHERE session_id = ?"
        figures += store.execute(query, [session_id]).fetchone()
    return "-".join(map(str, figures))


@contextmanager
def _connect(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    if not path.exists():
        raise RecallError(f"OpenCode has no store at {path}; open an exported file instead")
    try:
        address = f"{path.as_uri()}?mode={mode}"
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as store:
            yield store
    except sqlite3.Error as error:
        raise RecallError(f"OpenCode's store at {path}: {error}; nothing was changed") from None


def _run(arguments: list[str], folder: Path, variables: Mapping[str, str]) -> bytes:
    """Runs without plugins and in an empty folder, so that it starts nothing of a project's."""
    import shutil  # slow to load
    import subprocess  # slow to load
    from tempfile import TemporaryFile  # slow to load

    command = shutil.which("opencode")
    if command is None:
        raise RecallError("`opencode` is not on the PATH; install it, or open an exported file")
    # Into a file, because OpenCode may exit before it has drained a pipe.
    with TemporaryFile() as output:
        try:
            done = subprocess.run(
                [command, *arguments],
                cwd=folder,
                env={**os.environ, "PWD": str(folder), **_QUIET, **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise RecallError(f"`opencode {arguments[0]}` did not finish: {error}") from None
        if done.returncode:
            reason = " ".join(printable(done.stderr.decode(errors="replace")).split())
            raise RecallError(f"`opencode {arguments[0]}` failed: {reason[-300:]}")
        output.seek(0)
        return output.read()
