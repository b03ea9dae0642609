"""The agents whose sessions we read. No other package names one.

Start at `host.Host`, which is all that is known of one agent, and at `base.Format`, which reads and
edits its records. Each host has a folder, whose `host.py` defines `HOST`, and a line in `NAMES`.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from recall_tui.core.errors import RecallError

if TYPE_CHECKING:
    from recall_tui.core.content import Json
    from recall_tui.hosts.base import Format
    from recall_tui.hosts.host import Host
    from recall_tui.hosts.installer import Installer
    from recall_tui.hosts.launch import Launcher

# The first to recognise a file reads it. A host loads on first use, to keep start-up short.
NAMES = (
    "codex",
    "dsh",
    "pi",
    "claude",
    "opencode",
    "gemini",
    "chat",
)


@cache
def named(name: str) -> "Host":
    if name not in NAMES:  # it may come from a blob or a run of a newer release
        raise RecallError(f"this version knows no host {name!r}", "upgrade recall-tui")
    host: Host = import_module(f"{__name__}.{name}.host").HOST
    return host


def every() -> Iterator["Host"]:
    return map(named, NAMES)


def agents() -> list["Host"]:
    """In alphabetical order, the hosts that are programs, with sessions of their own to list."""
    return [host for host in map(named, sorted(NAMES)) if host.programs]


def launchers() -> dict[str, "Launcher"]:
    return {host.name: host.launcher for host in agents() if host.launcher}


def launcher(name: str) -> "Launcher":
    if name not in (known := launchers()):
        raise RecallError(
            f"{name!r} is no host that we can steer",
            f"choose {', '.join(known)}, or point another at `recall-tui proxy --upstream URL`",
        )
    return known[name]


def installers() -> dict[str, "Installer"]:
    return {host.name: host.installer for host in agents() if host.installer}


def installer_of(name: str) -> "Installer":
    if name not in (known := installers()):
        raise RecallError(f"nothing can be installed in {name!r}", f"choose {', '.join(known)}")
    return known[name]


def recognise(opening: Sequence["Json"]) -> "Format | None":
    """A new instance of the format of a file that starts with these records."""
    formats = (host.format() for host in every())
    return next((format for format in formats if format.recognises(opening)), None)


def any_owns(record: "Json") -> bool:
    return any(host.format().owns(record) for host in every())
