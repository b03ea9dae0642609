"""Codex. A session is a thread, whose records are in one rollout file, or more after a revert."""

import re
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import orjson

from recall_tui.core.content import Base, Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import (
    count_of,
    nested,
    object_of,
    objects_of,
    text_of,
    without,
)
from recall_tui.hosts import zstd
from recall_tui.hosts.codex import paths
from recall_tui.hosts.config_files import layered
from recall_tui.hosts.folders import files_under
from recall_tui.hosts.host import Host, Lineage, SessionPath
from recall_tui.hosts.redaction import Redactor
from recall_tui.hosts.storage import Archive, Container, Unpacked

if TYPE_CHECKING:
    from recall_tui.core.alerts import Quota, State
    from recall_tui.core.history import SessionInfo
    from recall_tui.hosts.base import Format
    from recall_tui.hosts.installer import Installer
    from recall_tui.hosts.launch import Launcher
    from recall_tui.hosts.writer import HostSummariser

_SKIPPABLE = 0x184D2A50
_MARK = re.compile(rb"\[RCL:f:([0-9a-f]{12})\]")
_MARK_BYTES = len("[RCL:f:]") + 12
_HEADER_WITHIN = 200
_ORDINAL = re.compile(rb'"ordinal":\s*(\d+)')

# Codex records and shows 95% of the model's window, and compacts at 90% of it.
_SHOWN_SHARE, _COMPACTING_SHARE = 0.95, 0.9
_STATES: "dict[str, State]" = {
    "task_started": "working", "turn_started": "working", "reasoning": "working",
    "function_call": "working", "custom_tool_call": "working",
    "task_complete": "idle", "turn_complete": "idle", "turn_aborted": "idle",
}  # fmt: skip


class CompressedRollout(Container):
    """A rollout that Codex has compressed, as `.jsonl.zst`.

    No two compressors give the same bytes, so a changed file keeps the original in a blob. It names
    that blob in a skippable frame at its end, which every zstd reader passes over.
    """

    def recognises(self, file: BinaryIO) -> bool:
        return (
            zstd.starts_with_frame(file)
            and b'"session_meta"' in zstd.opening(file, _HEADER_WITHIN).read()
        )

    def unpack(self, stored: bytes) -> Unpacked:
        mark = _MARK.fullmatch(stored[-_MARK_BYTES:])
        records = b"".join([frame.plain for frame in zstd.frames(stored)])
        return Unpacked(records, (mark[1].decode(),) if mark else ())

    def pack(self, records: bytes, stored: bytes, archive: Archive) -> bytes:
        mark = _MARK.fullmatch(stored[-_MARK_BYTES:])
        original = b"".join(archive.load(mark[1].decode())) if mark else stored
        if not original:  # only the host's own compression is lost
            return zstd.compress(records)
        if self.unpack(original).records == records:
            return original
        name = f"[RCL:f:{archive.keep([original])}]".encode()
        return zstd.compress(records) + struct.pack("<II", _SKIPPABLE, len(name)) + name

    def opening(self, file: BinaryIO) -> BinaryIO:
        return zstd.opening(file)


class CodexRedactor(Redactor):
    """Events repeat reasoning, and the databases and the history repeat a session's text."""

    _follows_reasoning = False

    def without_reasoning(self, record: Json) -> Json:
        from recall_tui.hosts.codex.format import DESTROYED, inert_event

        payload, is_item = object_of(record.get("payload")), record.get("type") == "response_item"
        kinds = (text_of(one.get("type")) for one in (payload, object_of(payload.get("item"))))
        if any("reasoning" in kind.lower() for kind in kinds):
            self._follows_reasoning |= is_item
            return inert_event(record, {DESTROYED: 1} if is_item else {})
        if is_item and self._follows_reasoning:
            # By its id, the provider would look for the reasoning that led to this item.
            self._follows_reasoning = False
            return {**record, "payload": without(payload, "id")}
        return super().without_reasoning(record)

    def unreadable(self, record: Json) -> str:
        payload = object_of(record.get("payload"))
        items = (payload, *objects_of(payload.get("replacement_history")))
        sealed = any(item.get("encrypted_content") for item in items)
        return "an encrypted compaction" if sealed else ""

    def packed(self, lines: bytes) -> bytes:
        return zstd.compress(lines)

    def copies(self, path: Path, session_id: str) -> Iterator[Path]:
        for pattern in ("history.jsonl", "session_index.jsonl", "log/*.log", "*.sqlite"):
            yield from paths.home().glob(pattern)

    def folders(self) -> list[Path]:
        return [paths.home()]


class Codex(Host):
    name = "codex"
    label = "Codex"
    redactor = CodexRedactor
    container = CompressedRollout()
    subagent_label = "agent_id"
    title_marker = b'"thread_name_updated"'
    programs = ("codex",)
    holds_file_open = True
    fill_baseline = 12_000

    @cached_property
    def format(self) -> "type[Format]":
        from recall_tui.hosts.codex.format import CodexFormat

        return CodexFormat

    @cached_property
    def launcher(self) -> "Launcher":
        from recall_tui.hosts.codex.launch import CodexLauncher

        return CodexLauncher()

    @cached_property
    def installer(self) -> "Installer":
        from recall_tui.hosts.codex.installer import CodexInstaller

        return CodexInstaller()

    @cached_property
    def writer(self) -> "HostSummariser":
        from recall_tui.hosts.codex.writer import CodexSummariser

        return CodexSummariser()

    def session_files(self, subagents: bool) -> Iterator[SessionPath]:
        threads = defaultdict(list)
        for folder in ("sessions", "archived_sessions"):
            for file in files_under(paths.home() / folder, 3, *paths.SUFFIXES):
                thread, rollout = paths.parse_name(file.name)
                # A revert's file outranks the first, and rollout ids sort by time. Codex reads a
                # plain file rather than its compressed twin.
                rank = (rollout != thread, rollout, file.name.endswith(".jsonl"))
                threads[thread].append((rank, file.path))
        for thread, files in threads.items():
            current = max(files)[0]
            for rank, path in files:
                yield SessionPath(thread, path, superseded=rank != current)

    def titles(self) -> Mapping[str, str]:
        titles = {}
        with suppress(OSError):
            for line in (paths.home() / "session_index.jsonl").read_bytes().splitlines():
                with suppress(ValueError, KeyError, TypeError):
                    named = orjson.loads(line)
                    titles[named["id"]] = str(named["thread_name"])
        return titles

    def lineage(self, first: Json) -> Lineage:
        return Lineage("subagent" in object_of(object_of(first.get("payload")).get("source")))

    def base_file(self, path: Path, base: Base) -> Path | None:
        for file in self._rollouts_around(path):
            if paths.parse_name(file.name).rollout == base.session_id:
                return file
        return None

    def forks_reading(self, path: Path) -> Iterator[tuple[Path, int]]:
        from recall_tui.hosts.codex.format import CodexFormat
        from recall_tui.hosts.jsonl import decode

        if not self.would_resume(path.resolve(), ""):  # no fork reads a copy
            return
        rollout = paths.parse_name(path.resolve().name).rollout
        for file in self._rollouts_around(path):
            with suppress(OSError, RecallError), file.open("rb") as stored:
                records = zstd.opening(stored) if file.suffix == ".zst" else stored
                base = CodexFormat().read(decode(records.readline())[0] or {}).base
                if base and base.session_id == rollout:
                    yield file, base.end

    def note_rewritten(self, path: Path) -> None:
        """Codex's screen reads on from a stored offset, and would skip turns if that were stale."""
        path = path.resolve()
        homes = (folder.parent for folder in path.parents[:4] if folder.name == "sessions")
        for index in (home / "thread_history_1.sqlite" for home in homes):
            if index.exists() and path.suffix == ".jsonl":
                with suppress(sqlite3.Error, OSError), closing(sqlite3.connect(index)) as database:
                    _correct_offsets(database, path)

    def _rollouts_around(self, path: Path) -> list[Path]:
        """Those beside a copy come first, and a plain file before its compressed twin."""
        beside = (file.path for file in files_under(path.parent, 0, *paths.SUFFIXES))
        stored = (file.path for file in self.session_files(subagents=True))
        files = map(Path, dict.fromkeys(chain(sorted(beside), sorted(stored))))
        return [file for file in files if file != path]

    def compacts_at(self, about: "SessionInfo", env: Mapping[str, str], window: int) -> int | None:
        own = [Path(about.cwd, ".codex", "config.toml")] if about.cwd else []
        chosen = layered([paths.home() / "config.toml", *own]).get("model_auto_compact_token_limit")
        usual = round(window / _SHOWN_SHARE * _COMPACTING_SHARE)
        return min(usual, count_of(chosen) or usual)

    def state_after(self, record: Json) -> "State | None":
        return _STATES.get(text_of(nested(record, "payload", "type")))

    def quotas(self, record: Json) -> "list[Quota]":
        from recall_tui.core.alerts import Quota

        found = []
        for name in ("primary", "secondary"):
            limit = object_of(nested(record, "payload", "rate_limits", name))
            if isinstance(used := limit.get("used_percent"), int | float) and 0 <= used < 1e6:
                minutes, resets = (count_of(limit.get(k)) for k in ("window_minutes", "resets_at"))
                found.append(Quota(minutes, used, resets))
        return found

    def is_server(self, arguments: Sequence[str]) -> bool:
        return "app-server" in arguments

    def start_command(self, prompt: str, file: Path, arguments: Sequence[str]) -> list[str]:
        return ["codex", *arguments, prompt]

    def resume_command(self, path: Path, about: "SessionInfo") -> list[str]:
        # A fork can repeat its parent's header, so the file's name is the surer source of the id.
        thread = paths.parse_name(path.name).thread
        named = path.name.startswith("rollout-") and not thread.startswith("rollout-")
        return ["codex", "resume", thread if named else about.session_id]


def _correct_offsets(index: sqlite3.Connection, path: Path) -> None:
    """Each offset in the index stands beside its record's ordinal, which a write never changes."""
    starts, ends, at = dict[int, int](), dict[int, int](), 0
    with path.open("rb") as file:
        for line in file:
            if found := _ORDINAL.search(line, 0, _HEADER_WITHIN):
                starts.setdefault(int(found[1]), at)
                ends[int(found[1])] = at + len(line)
            at += len(line)
    index.create_function("start_of", 1, starts.get)
    index.create_function("end_of", 1, ends.get)
    rollout = (paths.parse_name(path.name).rollout,)
    with index:
        index.execute(
            "UPDATE thread_history_projection_state SET next_rollout_byte_offset ="
            " coalesce(end_of(next_rollout_ordinal - 1), next_rollout_byte_offset)"
            " WHERE thread_id = ?",
            rollout,
        )
        index.execute(
            "UPDATE thread_turns SET"
            " rollout_byte_offset = coalesce(start_of(rollout_ordinal), rollout_byte_offset),"
            " rollout_end_byte_offset ="
            " coalesce(end_of(rollout_end_ordinal), rollout_end_byte_offset)"
            " WHERE thread_id = ?",
            rollout,
        )


HOST = Codex()
