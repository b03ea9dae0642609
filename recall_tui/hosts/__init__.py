"""The agents whose sessions we read. No other package names one.

host           `Host`: all that is known of one agent; start here
base           `Format`: reading and editing one record, and its optional capabilities
marks          where an edited record names the blob of its original
jsonl          how a file divides into records;  json_document  the same for one JSON document

Each host has a folder, whose `host.py` defines `HOST`. To add one, list its folder below.
"""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recall_tui.core.content import Json
    from recall_tui.hosts.base import Format
    from recall_tui.hosts.host import Host

# The first to recognise a file reads it. A host loads on first use, to keep start-up short.
NAMES = (
    "dsh",
    "pi",
    "claude",
    "codex",
    "opencode",
    "chat",
)


def named(name: str) -> "Host":
    host: Host = import_module(f"{__name__}.{NAMES[NAMES.index(name)]}.host").HOST
    return host


def every() -> Iterator["Host"]:
    return map(named, NAMES)


def recognise(opening: Sequence["Json"]) -> "Format | None":
    """A new instance of the format of a file that starts with these records."""
    formats = (host.format() for host in every())
    return next((format for format in formats if format.recognises(opening)), None)


def any_owns(record: "Json") -> bool:
    return any(host.format().owns(record) for host in every())
