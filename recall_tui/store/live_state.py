"""What the doors tell each other about a steered session, through small files.

The service or a proxy writes its presence, its notes and any refusal. Anyone may write the mode.
"""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, cast, get_args

import orjson
import psutil

from recall_tui.core.alerts import Quota
from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.reports import Staged
from recall_tui.store import atomic, extensions
from recall_tui.store.home import VERSION, Home, name_for
from recall_tui.store.settings.definitions import Mode

MODES: tuple[Mode, ...] = get_args(Mode)

_REFUSAL_SECONDS = 24 * 3600


@dataclass(frozen=True, slots=True)
class ProcessId:
    """Names one process. Its start time is a part of that, since a pid may be used again."""

    pid: int
    started: float

    @classmethod
    def of(cls, pid: int) -> Self:
        with suppress(psutil.Error):
            return cls(pid, psutil.Process(pid).create_time())
        return cls(pid, 0.0)

    def exists(self) -> bool:
        return self._status() not in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE)

    def is_working(self) -> bool:
        return self.exists() and self._status() != psutil.STATUS_STOPPED

    def _status(self) -> str:
        with suppress(psutil.Error):
            if (process := psutil.Process(self.pid)).create_time() == self.started:
                return process.status()
        return psutil.STATUS_DEAD


@dataclass(frozen=True, slots=True)
class Notice:
    """Why the latest request did not carry the whole plan."""

    text: str
    failed: bool  # it went out as the host made it; otherwise only some of the plan was left out
    since: float  # seconds since the epoch; it does not move while the cause stays the same


@dataclass(frozen=True, slots=True)
class Refusal:
    """A provider's answer to a request that we had changed. Hosts may retry without a word."""

    cause: str
    time: float  # seconds since the epoch


@dataclass(frozen=True, slots=True)
class Presence:
    """The session's plan goes into the host's requests, through its extension or a proxy."""

    pid: int  # the proxy's, or with an extension the host's
    notice: Notice | None
    mode: Mode | None = None  # that of the `run` or proxy, for a session that has chosen none
    adds_recap: bool = True  # otherwise that is left to the installed hooks


@dataclass(frozen=True, slots=True)
class Carried:
    """How the latest steered request differed from the host's file."""

    sent: list[Staged] = field(default_factory=list)
    missed: list[Staged] = field(default_factory=list)  # they have no place in the host's request
    saved: int = 0  # tokens


@dataclass(frozen=True, slots=True)
class Shown:
    """What the host last gave its status line."""

    model: str = ""  # the session's at the time
    fill: tuple[int, int, int] = (0, 0, 0)  # as `hook_io.Fill`
    quotas: Sequence[Quota] = ()


@dataclass(frozen=True, slots=True)
class LiveState:
    """The files of the session at `path`."""

    path: Path
    default_mode: Mode = "manual"

    @property
    def presence_file(self) -> Path:
        return self._file("proxy")

    def presence(self) -> Presence | None:
        stored = read_state(self._file("proxy"))
        served, name = _presence(stored), stored.get("extension")
        host = extensions.attachment(self.path.stem, self.path)
        host = host or (extensions.attachment(name, self.path) if name else None)
        if host is None:
            return None if name else served
        notice = served.notice if served else None
        if host.failure:
            notice = Notice(f"a request went out unchanged: {host.failure}", True, host.since)
        return Presence(host.pid, notice, _mode({"mode": host.mode}), adds_recap=bool(host.mode))

    def announce(self, text: str = "", failed: bool = False, extension: str = "") -> None:
        """Say that this process steers the session, with a notice if there is `text`.

        The service does so only for as long as an `extension` is attached under that name.
        """
        notice = Notice(text, failed, time.time()) if text else None
        proxy = {**asdict(ProcessId.of(os.getpid())), "mode": self.default_mode, "notice": notice}
        place = {"path": str(self.path.resolve()), "extension": extension}
        write_state(self._file("proxy"), proxy | place)

    def is_ours(self) -> bool:
        """Whether this process was the last to announce itself."""
        return read_state(self._file("proxy")).get("pid") == os.getpid()

    def withdraw(self) -> None:
        if self.is_ours():
            self._file("proxy").unlink(missing_ok=True)

    def refusal(self) -> Refusal | None:
        """The latest, for a day, whether or not the session is still steered."""
        match read_state(self._file("refusal")):
            case {"cause": str(cause), "time": float(at)} if time.time() - at < _REFUSAL_SECONDS:
                return Refusal(cause, at)
        return None

    def record_refusal(self, cause: str) -> None:
        write_state(self._file("refusal"), {"cause": cause, "time": time.time()})

    def mode(self) -> Mode:
        """The mode chosen for this session, or else the one in the settings."""
        return self.chosen_mode() or self.default_mode

    def mode_under(self, presence: Presence | None) -> Mode:
        """As `mode`, but that of the `run` or proxy comes before the one in the settings."""
        return self.chosen_mode() or (presence and presence.mode) or self.default_mode

    def chosen_mode(self) -> Mode | None:
        return _mode(read_state(self._file("mode")))

    def set_mode(self, chosen: Mode) -> None:
        """It holds from the next request on, and after a resume."""
        if chosen not in MODES:
            raise RecallError(f"{chosen!r} is no mode; choose one of {', '.join(MODES)}")
        write_state(self._file("mode"), {"mode": chosen})
        if chosen != "manual":
            extensions.mark_planned([self.path.stem])

    def notes(self) -> dict[str, str]:
        """The texts that steering has added, each by the key of the message that it follows."""
        return dict(read_state(self._file("notes")).get("notes", {}))

    def save_notes(self, notes: dict[str, str]) -> None:
        write_state(self._file("notes"), {"notes": notes})

    def leave_announcement(self, line: str) -> None:
        """A line for the host's own screen. A later one replaces it."""
        write_state(self._file("announcement"), {"line": line})

    def take_announcement(self) -> str:
        """The waiting announcement, which is then deleted. Empty if there is none."""
        if line := read_state(file := self._file("announcement")).get("line", ""):
            file.unlink(missing_ok=True)
        return str(line)

    def carried(self) -> Carried:
        if (host := extensions.attachment(self.path.stem, self.path)) and host.failure:
            return Carried()
        stored = read_state(self._file("carried"))
        with suppress(KeyError, TypeError):
            sent, missed = ([Staged(**one) for one in stored[name]] for name in ("sent", "missed"))
            return Carried(sent, missed, stored["saved"])
        return Carried()

    def save_carried(self, carried: Carried) -> None:
        if carried != self.carried():
            write_state(self._file("carried"), asdict(carried))

    def handed(self) -> dict[str, float]:
        """When a hook gave the host each piece that its file does not show yet."""
        return dict(read_state(self._file("handed")).get("pieces", {}))

    def save_handed(self, pieces: Mapping[str, float]) -> None:
        if pieces != self.handed():
            write_state(self._file("handed"), {"pieces": pieces})

    @property
    def due_file(self) -> Path:
        return Home.locate().live / "due" / self.path.stem

    def set_due(self, state: Literal["now", "unconfirmed"] | None) -> None:
        """Tells `hosts/when_due.sh` to start us at every hook, only at a prompt, or never."""
        with suppress(OSError):  # a read-only store has nothing staged
            if state is None:
                self.due_file.unlink()
            else:
                Home.locate().prepare(self.due_file.parent)
                atomic.write_file(self.due_file, [b"now\n" if state == "now" else b""])

    def note_written(self) -> None:
        """The file now has all that requests carried, and all that hooks were to append."""
        self.set_due(None)
        with suppress(OSError):
            self._file("carried").unlink()

    def overhead(self) -> list[list[Any]]:
        """The names and sizes of what the latest request had before its conversation."""
        return list(read_state(self._file("overhead")).get("items", ()))

    def save_overhead(self, items: Sequence[Sequence[object]]) -> None:
        write_state(self._file("overhead"), {"items": items})

    def shown(self) -> Shown:
        stored = read_state(self._file("shown"))
        with suppress(KeyError, TypeError, ValueError):
            used, size, percent = map(int, stored["fill"])
            quotas = [Quota(*one) for one in stored["quotas"]]
            return Shown(stored["model"], (used, size, percent), quotas)
        return Shown()

    def save_shown(self, shown: Shown) -> None:
        if shown != self.shown():
            plain = {"fill": list(shown.fill), "quotas": list(map(list, shown.quotas))}
            write_state(self._file("shown"), {"model": shown.model, **plain})

    def inherit(self, parent: "LiveState", keys: Mapping[str, str]) -> None:
        """Take over the mode, and the notes of the messages whose new `keys` are given."""
        if (mode := parent.chosen_mode()) and not self.chosen_mode():
            self.set_mode(mode)
        if notes := {keys[key]: text for key, text in parent.notes().items() if key in keys}:
            self.save_notes(notes)

    def _file(self, kind: str) -> Path:
        return Home.locate().live / f"{name_for(self.path)}.{kind}"


def steered() -> dict[Path, Presence]:
    """Every session that is steered, and for which a request has been rendered."""
    stored = map(read_state, Home.locate().live.glob("*.proxy"))
    paths = (Path(one["path"]) for one in stored if "path" in one)
    return {path: found for path in paths if (found := LiveState(path).presence())}


def _presence(stored: Json) -> Presence | None:
    with suppress(KeyError, TypeError, ValueError):
        if ProcessId(stored["pid"], stored["started"]).is_working():
            notice = Notice(**stored["notice"]) if stored["notice"] else None
            return Presence(stored["pid"], notice, _mode(stored))
    return None


def _mode(stored: Json) -> Mode | None:
    return cast(Mode, stored["mode"]) if stored.get("mode") in MODES else None


def read_state(file: Path) -> Json:
    with suppress(OSError, ValueError):
        stored = orjson.loads(file.read_bytes())
        if isinstance(stored, dict) and stored.get("version") == VERSION:
            return stored
    return {}


def write_state(file: Path, values: Json) -> None:
    with atomic.explained(f"write {file}", "check RECALL_HOME"):
        Home.locate().prepare(file.parent)
        atomic.write_file(file, [orjson.dumps({"version": VERSION, **values})])
