"""One session's plan: an append-only file of JSON lines that several processes share."""

import math
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path

import orjson

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import loads
from recall_tui.core.operations import Actor, Compress, Operation, Pin, from_json, to_json
from recall_tui.core.reasoning import Difference, Period, SendLog
from recall_tui.core.tokens import Tally
from recall_tui.core.usage import Saving
from recall_tui.store import atomic, posix
from recall_tui.store.home import PLAN_VERSION, VERSION, Home, refuse_newer

_LOCK_SECONDS = 120

_PINS_VERSION = 2  # of a list with a rule, or a pin on an excerpt or on one call


@dataclass(frozen=True, slots=True)
class Step:
    """What one `undo` takes back."""

    label: str
    by: Actor
    saved: int
    operations: tuple[Operation, ...] = field(repr=False)
    time: float = field(default_factory=time.time)


class Ledger:
    def __init__(self, home: Home, name: str, session: Path) -> None:
        self.path = home.plans / f"{name}.jsonl"
        self._home, self._session = home, session
        self.read_only = False  # then what is added lasts only as long as this object
        self._inode = 0
        self._clear()

    def _clear(self) -> None:
        self.done: list[Step] = []
        self.undone: list[Step] = []
        self.savings: list[Saving] = []
        self.last_block = 0  # the highest number given, even to a block that was undone
        self.copies: dict[Path, str] = {}  # as `note_copy` was told: each with its signature
        # Fingerprints of the pointers in the host's file: as last written, and as about to be.
        self.written, self.writing = "", ""
        self.written_saving: Saving = (0, Tally())
        self.send_log, self.has_log = SendLog(), False  # a plan of version 1 has none
        # If the file came to us with invalid reasoning in it, the edits that it had then.
        self.flawed: frozenset[Difference] | None = None
        self.hashes: dict[str, str] = {}  # of pointers that the last write gave new blobs
        self._listed: set[str] = set()  # the blobs that its notes have named
        self._version = 0
        self._offset = 0

    def as_of(self, messages: int, ended: float) -> "Earlier":
        """As it stood when the history had this many messages, which was until the time `ended`.

        An undo does not say how long the history was. It counts from the next entry that does,
        which is the write or the request that made it reach the model.
        """
        with self._explained("read"):
            stored = self.path.read_bytes()[: self._offset] if self._offset else b""
        entries = [loads(line) for line in stored.split(b"\n")[:-1]]
        end, following = 0, None
        for count, entry in enumerate(entries, 1):
            lengths = [one["at"] for one in (entry, *entry.get("operations", ())) if "at" in one]
            if lengths and max(lengths) > messages:
                following = entry
                break
            if lengths or ended == math.inf or entry.get("time", math.inf) < ended:
                end = count
        earlier = Ledger(self._home, self.path.stem, self._session)
        earlier.read_only, written = True, list[Step]()
        for entry in entries[:end]:
            earlier._take(entry)
            written = list(earlier.done) if "written" in entry else written
        is_adoption = following and following["is"] == "step" and "written" in following
        adopted = following["operations"] if following and is_adoption else ()
        return Earlier(earlier, written, tuple(map(from_json, adopted)), following is None)

    def is_behind(self) -> bool:
        return self._offset != (self.path.stat().st_size if self.path.exists() else 0)

    def refresh(self) -> bool:
        """Take in what has been appended, by any process. A half-written line is not there yet."""
        try:
            with self._explained("read"), self.path.open("rb") as file:
                status = os.fstat(file.fileno())
                replaced = self._offset > 0 and status.st_ino != self._inode  # by a redaction
                shrunk, self._inode = replaced or status.st_size < self._offset, status.st_ino
                if shrunk:
                    self._clear()
                file.seek(self._offset)
                *lines, _ = file.read().split(b"\n")
        except RecallError as error:
            if not isinstance(error.__cause__, FileNotFoundError | NotADirectoryError):
                raise
            if had_entries := self._offset > 0:
                self._clear()
            return had_entries
        for line in lines:
            try:
                self._take(loads(line))
            except (ValueError, KeyError, TypeError, IndexError) as error:
                raise RecallError(
                    f"the plan {self.path} is damaged; move it away, "
                    "and what was written is recovered from the session itself"
                ) from error
            self._offset += len(line) + 1
        return shrunk or bool(lines)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Every change is made under this lock, after a `refresh`."""
        self.read_only = self.read_only or not _can_write(self.path)
        if self.read_only:
            yield
            return
        with ExitStack() as held:
            with self._explained("lock"):
                self._home.prepare(self._home.plans)
                lock = posix.locked(self.path.with_suffix(".lock"), seconds=_LOCK_SECONDS)
                try:
                    held.enter_context(lock)
                except TimeoutError:
                    raise RecallError("another process is changing this plan; try again") from None
            held.enter_context(self._home.locked())
            yield

    def add(self, step: Step) -> None:
        self._append(_step_entry(step))

    def adopt(self, step: Step, fingerprint: str, saving: Saving) -> None:
        """Take on pointers that this plan did not write, as in a copy. `step` describes them."""
        self._append({**_step_entry(step), "written": fingerprint, **_saving_entry(saving)})

    def undo(self) -> None:
        self._append({"is": "undo"})

    def redo(self) -> None:
        self._append({"is": "redo"})

    def begin_write(self, fingerprint: str, blobs: set[str]) -> None:
        """`blobs` are listed so that they count as in use even if the file is moved."""
        self._append({"is": "note", "writing": fingerprint, "blobs": sorted(blobs - self._listed)})

    def end_write(
        self, fingerprint: str, saving: Saving, period: Period | None, hashes: Mapping[str, str]
    ) -> None:
        written = {"written": fingerprint, "hashes": hashes, **_saving_entry(saving)}
        self._append({"is": "note", **written, **_periods_entry([period] if period else [])})

    def add_period(self, period: Period) -> None:
        self._append({"is": "note", **_periods_entry([period])})

    def start_log(self, periods: Iterable[Period], flawed: bool) -> None:
        """Replace the log of what was sent."""
        self._append({"is": "note", "anew": True, "flawed": flawed, **_periods_entry(periods)})

    def note_copy(self, path: Path, blobs: set[str], signature: str = "") -> None:
        """Record another file that points to the session's blobs, and how we left it."""
        copy = {"copy": _as_hex(path), "signature": signature}
        self._append({"is": "note", **copy, "blobs": sorted(blobs - self._listed)})

    def leave_pins(self, fingerprint: str, pins: Iterable[Pin]) -> None:
        """Save the pins under the pruned file's fingerprint, so that a copy of it finds them."""
        if fingerprint and not self.read_only:
            path = self._home.plans / f"{fingerprint}.pins"
            with self._explained("save"):
                if listed := [to_json(pin) for pin in pins]:
                    is_newer = any(p["kind"] in ("rule", "quote") or "call" in p for p in listed)
                    left = {"version": _PINS_VERSION if is_newer else VERSION, "pins": listed}
                    atomic.write_file(path, [orjson.dumps(left)])
                else:
                    path.unlink(missing_ok=True)

    def pins_left(self, fingerprint: str) -> list[Operation]:
        """Those that `leave_pins` saved, in the plan of any session."""
        try:
            left = orjson.loads((self._home.plans / f"{fingerprint}.pins").read_bytes())
        except (OSError, ValueError):
            return []
        refuse_newer(left["version"], "a list of pins", _PINS_VERSION)
        return [from_json(pin) for pin in left["pins"]]

    def note_saving(self, saving: Saving) -> None:
        """Record that requests are this much smaller from now on, with no write."""
        self._append({"is": "note", **_saving_entry(saving)})

    def _take(self, entry: Json) -> None:
        match entry["is"]:
            case "plan":
                refuse_newer(entry["version"], f"the plan {self.path}", PLAN_VERSION)
                self._version = entry["version"]
            case "step":
                operations = tuple(map(from_json, entry["operations"]))
                self.done.append(
                    Step(entry["label"], entry["by"], entry["saved"], operations, entry["time"])
                )
                self.undone.clear()
                numbers = [op.number for op in operations if isinstance(op, Compress)]
                self.last_block = max([self.last_block, *numbers])
            case "undo":
                self.undone.append(self.done.pop())
            case "redo":
                self.done.append(self.undone.pop())
        if "written" in entry:
            self.written = self.writing = entry["written"]
        self.writing = entry.get("writing", self.writing)
        self._listed.update(entry.get("blobs", ()))
        if "copy" in entry:
            self.copies[_path_from(entry["copy"])] = entry.get("signature", "")
        if "saving" in entry:
            self.savings.append((entry["at"], Tally(*entry["saving"])))
            if "written" in entry:
                self.written_saving, self.hashes = self.savings[-1], entry.get("hashes", {})
        if "periods" in entry:
            self._take_periods(entry)

    def _take_periods(self, entry: Json) -> None:
        self.has_log = True
        if "anew" in entry:
            self.send_log = SendLog()
        for at, added, removed, known, live in entry["periods"]:
            added, removed = (tuple(starmap(Difference, side)) for side in (added, removed))
            self.send_log.add(Period(at, added, removed, known, live))
        if "anew" in entry:
            self.flawed = frozenset(self.send_log.current) if entry["flawed"] else None

    def _append(self, entry: Json) -> None:
        if self.read_only:
            self._take(entry)
            return
        header = {"is": "plan", "version": PLAN_VERSION, "session": _as_hex(self._session)}
        # An older plan gets a second header, so that older releases know to refuse it.
        entries = [entry] if self._version == PLAN_VERSION else [header, entry]
        with self._explained("save"):
            descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600)
            with open(descriptor, "wb") as file:
                file.truncate(self._offset)  # what a killed writer left half done
                file.seek(self._offset)
                file.writelines(orjson.dumps(one) + b"\n" for one in entries)
                file.flush()
                posix.flush_to_disk(descriptor)
            if not self._offset:
                atomic.sync(self.path.parent)
        self.refresh()

    def _explained(self, verb: str) -> AbstractContextManager[None]:
        return atomic.explained(
            f"{verb} the plan {self.path}", "free space there, or set RECALL_HOME"
        )


@dataclass(frozen=True, slots=True)
class Earlier:
    """A plan at an earlier moment."""

    ledger: Ledger  # not to be refreshed
    written: list[Step]  # those that the host's file held
    adopted_next: tuple[Operation, ...]  # found in the file later, and perhaps made by then
    is_last: bool  # no entry is known to be later


def blobs_planned_for(home: Home, session: Path) -> set[str]:
    """The blobs of every plan that is for this path, or that has written a copy to it."""
    named = f'"{_as_hex(session.resolve())}"'.encode()
    plans = map(Path.read_bytes, home.plans.glob("*.jsonl"))
    return {blob for plan in plans if named in plan for blob in quoted_hashes(plan)}


def blobs_of_moved_sessions(home: Home) -> set[str]:
    """The blobs of every plan whose file is no longer at its path."""
    blobs = set()
    for plan in home.plans.glob("*.jsonl"):
        with suppress(OSError, ValueError, KeyError, TypeError), plan.open("rb") as file:
            if not _path_from(loads(file.readline())["session"]).exists():
                blobs |= quoted_hashes(file.read())
    return blobs


def planned_sessions(home: Home, mentioning: str = "") -> Iterator[Path]:
    """The sessions that have a plan, that with the latest change first. `mentioning` is a hash."""
    for plan in sorted(home.plans.glob("*.jsonl"), key=os.path.getmtime, reverse=True):
        with suppress(OSError, ValueError, KeyError, TypeError), plan.open("rb") as file:
            session = _path_from(loads(file.readline())["session"])
            if not mentioning or mentioning.encode() in file.read():
                yield session


def quoted_hashes(content: bytes) -> set[str]:
    return set(map(bytes.decode, re.findall(rb'"([0-9a-f]{12})"', content)))


def _as_hex(path: Path) -> str:
    """A path need not be valid UTF-8, as a string in JSON has to be."""
    return os.fsencode(path).hex()


def _path_from(digits: str) -> Path:
    return Path(os.fsdecode(bytes.fromhex(digits)))


def _can_write(path: Path) -> bool:
    """Checks the file if it exists, and the nearest folder above it that does."""
    folder = next(filter(Path.is_dir, path.parents))
    return all(os.access(one, os.W_OK) for one in (folder, path) if one.exists())


def _step_entry(step: Step) -> Json:
    described = {"label": step.label, "by": step.by, "saved": step.saved, "time": step.time}
    return {"is": "step", **described, "operations": [to_json(op) for op in step.operations]}


def _periods_entry(periods: Iterable[Period]) -> Json:
    listed = [
        [one.at, list(map(list, one.added)), list(map(list, one.removed)), one.known, one.live]
        for one in periods
    ]
    return {"periods": listed}


def _saving_entry(saving: Saving) -> Json:
    return {"at": saving[0], "saving": list(saving[1])}
