"""A session's rows in OpenCode's store, copied out and put back without OpenCode's help.

Its own import gives a session to the working folder's project, and drops fields and to-do lists.
The messages go into an export, which can be read and redacted like any other. The rest of each row,
and the other tables' rows, go into a second file.
"""

import json
import sqlite3
from contextlib import suppress

from recall_tui.core.content import Json
from recall_tui.core.json_values import dumps_leniently, loads_leniently, without

LINK_FIELDS = ("id", "sessionID", "messageID")  # in its store, these are columns of their own
MESSAGE_TABLES = ("message", "part")


def messages_of(store: sqlite3.Connection, session_id: str) -> list[Json]:
    """As an export has them."""
    messages: dict[str, Json] = {}
    query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for id, data in store.execute(query, [session_id]):
        messages[id] = {"info": _value(data) | {"id": id, "sessionID": session_id}, "parts": []}
    query = "SELECT id, message_id, data FROM part WHERE session_id = ? ORDER BY id"
    for id, message_id, data in store.execute(query, [session_id]):
        links = {"id": id, "sessionID": session_id, "messageID": message_id}
        messages[message_id]["parts"].append(_value(data) | links)
    return list(messages.values())


def data_of(value: Json) -> str:
    """The `data` column for a message's `info`, or for a part."""
    return dumps_leniently(without(value, *LINK_FIELDS)).decode()


def copy_out(store: sqlite3.Connection, session_id: str) -> tuple[bytes, bytes]:
    (session,) = _rows(store, "session", "id", session_id)
    tables = {"project": _rows(store, "project", "id", session.get("project_id"))}
    tables["session"] = [session]
    names = store.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    tables |= {name: _rows(store, name, "session_id", session_id) for (name,) in names
               if name not in tables}  # fmt: skip
    for row in (row for table in MESSAGE_TABLES for row in tables[table]):
        if data_of(_value(row["data"])) == row["data"]:
            del row["data"]
    info = {"id": session_id, "title": session["title"], "directory": session["directory"]}
    if session.get("revert"):
        info["revert"] = _value(session["revert"])
    export = dumps_leniently({"info": info, "messages": messages_of(store, session_id)})
    return export, json.dumps({name: rows for name, rows in tables.items() if rows}).encode()


def put_back(store: sqlite3.Connection, export: bytes, others: bytes) -> None:
    """The export decides which messages there are, since it may have been pruned or redacted."""
    tables: dict[str, list[Json]] = json.loads(others)
    known = {row["id"]: row for table in MESSAGE_TABLES for row in tables.pop(table, [])}
    for message in loads_leniently(export)["messages"]:
        info = message["info"]
        time = info.get("time", {}).get("created", 0)
        new = {"session_id": info["sessionID"], "time_created": time, "time_updated": time}
        parts = (("part", part, new | {"message_id": info["id"]}) for part in message["parts"])
        for table, value, blank in (("message", info, new), *parts):
            row = known.get(value["id"], blank) | {"id": value["id"]}
            row |= {"message_id": info["id"]} if table == "part" else {}
            if "data" not in row or data_of(_value(row["data"])) != data_of(value):
                row["data"] = data_of(value)
            tables.setdefault(table, []).append(row)
    for table, rows in tables.items():
        columns = _columns(store, table)  # a later OpenCode may have dropped some
        verb = "INSERT OR IGNORE" if table == "project" else "INSERT"
        for row in rows if columns else ():
            kept = {name: value for name, value in row.items() if name in columns}
            names, marks = ", ".join(map(_quoted, kept)), ", ".join("?" * len(kept))
            values = [
                bytes.fromhex(*one) if isinstance(one, list) else one for one in kept.values()
            ]
            store.execute(f"{verb} INTO {_quoted(table)} ({names}) VALUES ({marks})", values)


def _rows(store: sqlite3.Connection, table: str, column: str, value: object) -> list[Json]:
    """JSON has no bytes, so those become a list that holds their hex digits."""
    if column not in _columns(store, table):
        return []
    found = store.execute(f"SELECT * FROM {_quoted(table)} WHERE {column} = ?", [value])
    names = [about[0] for about in found.description]
    rows = (([one.hex()] if isinstance(one, bytes) else one for one in row) for row in found)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _columns(store: sqlite3.Connection, table: str) -> set[str]:
    with suppress(sqlite3.OperationalError):  # a virtual table whose module we lack
        return {name for (name,) in store.execute("SELECT name FROM pragma_table_info(?)", [table])}
    return set()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _value(data: str) -> Json:
    value: Json = loads_leniently(data.encode())
    return value
