"""DeepSeek Harness. Each session has a folder, with one log for each format version it has had."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, text_of
from recall_tui.hosts import zstd
from recall_tui.hosts.dsh import paths
from recall_tui.hosts.folders import entries
from recall_tui.hosts.host import Host, Lineage, SessionPath
from recall_tui.hosts.redaction import REMOVAL_NOTICE, Redactor

if TYPE_CHECKING:
    from recall_tui.core.alerts import State
    from recall_tui.core.history import SessionInfo
    from recall_tui.hosts.base import Format
    from recall_tui.hosts.installer import Installer
    from recall_tui.hosts.launch import Launcher
    from recall_tui.hosts.storage import Container

_LOG = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
_COMPACTING_SHARE = 0.8  # its default
_STATES: "dict[str, State]" = {"step/start": "working", "tool/call": "working", "turn/end": "idle"}


_PIECES = ("text", "texts", "args", "argumentsDelta")


class DshRedactor(Redactor):
    """DSH records each reply twice: whole, and as the stream of small pieces that it arrived in."""

    def without_reasoning(self, record: Json) -> Json:
        """DeepSeek wants a call's reasoning back, and a reply with no block would be no message."""
        if "data" not in record:
            return record
        data = object_of(record["data"])
        stripped: Json = _without_reasoning(record)
        if stripped != record and "stream" in data:  # DSH checks a reply against any other
            stripped["data"]["stream"] = []
        return stripped

    def streamed(self, record: Json) -> list[str]:
        pieces: list[str] = []

        def note(piece: str) -> str:
            pieces.append(piece)
            return piece

        _with_pieces(_stream(record), note)
        return pieces

    def restreamed(self, record: Json, pieces: Sequence[str]) -> Json:
        if "stream" in record["data"]:
            return {**record, "data": {**record["data"], "stream": []}}
        waiting = iter(pieces)
        return {**record, "data": _with_pieces(record["data"], lambda _: next(waiting))}

    def packed(self, lines: bytes) -> bytes:
        """The header has to have a frame to itself."""
        return b"".join(map(zstd.compress, lines.splitlines(keepends=True)))

    def copies(self, path: Path, session_id: str) -> Iterator[Path]:
        yield from paths.home().glob("storages/**/*.json")

    def folders(self) -> list[Path]:
        return [paths.home()]


def _stream(record: Json) -> Any:
    data = object_of(record.get("data"))
    return data if text_of(record.get("type")).endswith(("chunk", "chunks")) else data.get("stream")


def _with_pieces(value: Any, edit: Callable[[str], str], name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _with_pieces(inner, edit, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_pieces(inner, edit, name) for inner in value]
    return edit(value) if isinstance(value, str) and name in _PIECES else value


def _without_reasoning(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_reasoning, value))
    if not isinstance(value, dict):
        return value
    kind = text_of(value.get("type"))
    if kind == "reasoning":
        return {"type": kind, "text": REMOVAL_NOTICE}
    if kind.startswith("reasoning-"):
        return _with_pieces(value, lambda _: "")
    # `replayState` has a provider's signatures and encrypted reasoning.
    return {key: _without_reasoning(inner) for key, inner in value.items() if key != "replayState"}


class Dsh(Host):
    name = "dsh"
    label = "DSH"
    redactor = DshRedactor
    id_prefix = "session-"
    title_marker = b'"session/title"'
    subagent_label = "started subagent"
    programs = ("dsh",)

    @cached_property
    def format(self) -> "type[Format]":
        from recall_tui.hosts.dsh.format import DshFormat

        return DshFormat

    @cached_property
    def container(self) -> "Container":
        from recall_tui.hosts.dsh.frames import Frames

        return Frames()

    @cached_property
    def launcher(self) -> "Launcher":
        from recall_tui.hosts.dsh.launch import DshLauncher

        return DshLauncher()

    @cached_property
    def installer(self) -> "Installer":
        from recall_tui.hosts.dsh.installer import DshInstaller

        return DshInstaller()

    def session_files(self, subagents: bool) -> Iterator[SessionPath]:
        for project in entries(paths.home() / "sessions"):
            for session in entries(project.path):
                names = ((_LOG.fullmatch(log.name), log.path) for log in entries(session.path))
                logs = sorted((int(match[1] or 0), path) for match, path in names if match)
                for log in logs:
                    yield SessionPath(session.name, log[1], superseded=log != logs[-1])

    def lineage(self, first: Json) -> Lineage:
        return Lineage(first.get("origin") == "subagent", text_of(first.get("parentSession")))

    def subagent_files(self, path: Path, session_id: str) -> Mapping[str, Path]:
        """They lie among the other sessions, and only their headers tell them apart."""
        return {one.id: Path(one.path) for one in self.session_files(True) if not one.superseded}

    def side_files(self, path: Path, session_id: str) -> Iterator[Path]:
        if path.parents[2:3] == (paths.home() / "sessions",):
            yield from (file for file in path.parent.rglob("*") if file.suffix != ".lock")

    def compacts_at(self, about: "SessionInfo", env: Mapping[str, str], window: int) -> int | None:
        return int(window * _COMPACTING_SHARE)

    def state_after(self, record: Json) -> "State | None":
        return _STATES.get(text_of(record.get("type")))

    def resume_command(self, path: Path, about: "SessionInfo") -> list[str]:
        return ["dsh", "web"]  # its page lists the sessions; no flag names one


HOST = Dsh()
