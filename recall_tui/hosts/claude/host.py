"""Claude Code. Each running process registers the session that it is on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import object_of, text_of
from recall_tui.hosts.claude import paths
from recall_tui.hosts.config_files import read_json
from recall_tui.hosts.folders import files_under
from recall_tui.hosts.host import Appearance, Host, Registration, Retention, SessionPath
from recall_tui.hosts.redaction import Redactor

if TYPE_CHECKING:
    from recall_tui.core.alerts import State
    from recall_tui.core.history import SessionInfo
    from recall_tui.core.models import Window
    from recall_tui.hosts.base import Format
    from recall_tui.hosts.hook_io import Fill
    from recall_tui.hosts.installer import Installer
    from recall_tui.hosts.launch import Launcher
    from recall_tui.hosts.writer import HostSummariser

_KEPT_DAYS = 30

_STATES: "dict[str, State]" = {"busy": "working", "waiting": "waiting", "idle": "idle"}
_LAST_REPLY = ("end_turn", "stop_sequence", "refusal")
_NO_PROMPT = ("[Request interrupted", "<local-command-", "<command-name>", "<bash-")

_SNAPSHOT, _DELTA = "file-history-snapshot", "file-history-delta"


class ClaudeAppearance(Appearance, frozen=True):
    """`/rewind` restores files from a snapshot, which it finds by its prompt's id.

    A snapshot lists a backup of each file edited so far. A file's first edit adds its backup to the
    running turn's snapshot, by a delta record or, in older versions, by the whole snapshot again.
    """

    def checkpoint_of(self, record: bytes) -> str:
        with suppress(ValueError):
            data = object_of(orjson.loads(record)) if b'"file-history-' in record else {}
            if data.get("type") == _DELTA:
                return text_of(data.get("snapshotMessageId"))
            if data.get("type") == _SNAPSHOT:
                return text_of(object_of(data.get("snapshot")).get("messageId"))
        return ""

    def merged_checkpoint(self, records: Sequence[Json], id: str) -> tuple[int, Json] | None:
        """It takes the last snapshot's place, since of two for one prompt the later counts."""
        snapshots = [at for at, record in enumerate(records) if record["type"] == _SNAPSHOT]
        if not snapshots:
            return None
        earliest: Json = {}
        for record in records:
            earliest = _backups(record) | earliest
        snapshot = records[snapshots[0]]["snapshot"] | {"messageId": id}
        changes = {"messageId": id, "snapshot": snapshot | {"trackedFileBackups": earliest}}
        return snapshots[-1], records[snapshots[-1]] | changes | {"isSnapshotUpdate": False}


def _backups(record: Json) -> Json:
    if record["type"] == _DELTA:
        return {text_of(record.get("trackingPath")): record.get("backup")}
    return object_of(record["snapshot"].get("trackedFileBackups"))


class ClaudeRedactor(Redactor):
    """Spilled outputs are in a folder beside the session, and prompts in a history file."""

    def without_reasoning(self, record: Json) -> Json:
        from recall_tui.hosts.claude.format import DESTROYED, unsent_link

        stripped = super().without_reasoning(record)
        message = object_of(stripped.get("message"))
        if stripped == record or record.get("type") != "assistant" or message.get("content"):
            return stripped
        return unsent_link(stripped, DESTROYED) | {"reply": message.get("id")}

    def copies(self, path: Path, session_id: str) -> Iterator[Path]:
        own = paths.folder_of(path)
        yield from own.glob("tool-results/**/*")
        yield from own.glob("subagents/**/*.meta.json")
        home = paths.home()
        yield home / "history.jsonl"
        yield from home.glob("paste-cache/*")
        yield from path.parent.glob("sessions-index.json")
        for folder in ("debug", "todos", "tasks"):
            yield from (file for file in home.glob(f"{folder}/**/*") if path.stem in str(file))

    def folders(self) -> list[Path]:
        return [paths.home(), paths.state_file()]


class Claude(Host):
    name = "claude"
    label = "Claude Code"
    redactor = ClaudeRedactor
    appearance = ClaudeAppearance("/rewind offers a block with its first prompt's checkpoint.")
    title_marker = b'-title"'
    subagent_label = "agentId"
    programs = ("claude", "claude-code")

    @cached_property
    def format(self) -> "type[Format]":
        from recall_tui.hosts.claude.format import ClaudeFormat

        return ClaudeFormat

    @cached_property
    def launcher(self) -> "Launcher":
        from recall_tui.hosts.claude.launch import ClaudeLauncher

        return ClaudeLauncher()

    @cached_property
    def installer(self) -> "Installer":
        from recall_tui.hosts.claude.installer import ClaudeInstaller

        return ClaudeInstaller()

    @cached_property
    def writer(self) -> "HostSummariser":
        from recall_tui.hosts.claude.writer import ClaudeSummariser

        return ClaudeSummariser()

    def session_files(self, subagents: bool) -> Iterator[SessionPath]:
        projects = paths.home() / "projects"
        for file in files_under(projects, 1, ".jsonl"):
            id = file.name.removesuffix(".jsonl")
            yield SessionPath(id, file.path, subagent=id.startswith("agent-"))
        for path in projects.glob("*/*/subagents/**/*.jsonl") if subagents else ():
            yield SessionPath(path.stem, str(path), subagent=True)

    def subagent_files(self, path: Path, session_id: str) -> Mapping[str, Path]:
        files = []
        for folder in dict.fromkeys([path.stem, session_id]):
            if re.fullmatch(r"[\w-]+", folder):
                files += sorted((path.parent / folder).glob("subagents/**/agent-*.jsonl"))
        files += path.parent.glob("agent-*.jsonl")  # where older versions kept them
        return {file.stem.removeprefix("agent-"): file for file in files}

    def start_command(self, prompt: str, file: Path, arguments: Sequence[str]) -> list[str]:
        """A mention attaches the file. The prompt comes first, or an option could take it."""
        return ["claude", f'{prompt} @"{file}"', *arguments]

    def resume_command(self, path: Path, about: "SessionInfo") -> list[str]:
        session = about.session_id if path.stem == about.session_id else str(path)
        return ["claude", "--resume", session]

    def window(
        self, about: "SessionInfo", env: Mapping[str, str], shown: "Fill"
    ) -> "Window | None":
        from recall_tui.hosts.claude import window as window_rules

        return window_rules.window(about, env, shown)

    def compacts_at(self, about: "SessionInfo", env: Mapping[str, str], window: int) -> int | None:
        from recall_tui.hosts.claude import window as window_rules

        return window_rules.compacts_at(about, env, window)

    def state_after(self, record: Json) -> "State | None":
        from recall_tui.hosts.providers.anthropic_blocks import read_blocks

        message = object_of(record.get("message"))
        if record.get("subtype") == "turn_duration" or record.get("isApiErrorMessage"):
            return "idle"
        if record.get("type") == "assistant":
            return "idle" if message.get("stop_reason") in _LAST_REPLY else "working"
        if record.get("type") != "user" or record.get("isMeta") or record.get("isCompactSummary"):
            return None
        said = (one.text for one in read_blocks(message.get("content")) if one.kind == "text")
        return "idle" if any(text.startswith(_NO_PROMPT) for text in said) else "working"

    def spill_file(self, path: Path, output: str) -> Path | None:
        return paths.spill_file(path, output)

    def side_files(self, path: Path, session_id: str) -> Iterator[Path]:
        """Its own folder's files, and the backups of edited files that `/rewind` needs."""
        yield from path.with_suffix("").rglob("*")
        if self.would_resume(path, session_id):
            yield from (path.parents[2] / "file-history" / path.stem).glob("*")

    def retention(self, cwd: str) -> Retention:
        """Started in any folder, it sweeps every project, so a project can only shorten this."""
        own = (Path(cwd, ".claude", name) for name in ("settings.local.json", "settings.json"))
        days = _cleanup_days(paths.settings_file()) or _KEPT_DAYS
        days = min(days, next(filter(None, map(_cleanup_days, own if cwd else ())), days))
        days = _cleanup_days(paths.managed_folder() / "managed-settings.json") or days
        return Retention(days * 86400)

    def would_resume(self, path: Path, session_id: str) -> bool:
        return path.parent.parent.name == "projects" and path.stem == session_id

    def registrations(self, path: Path | None, pid: int = 0) -> Mapping[int, Registration]:
        """The session may lie in another CLAUDE_CONFIG_DIR than ours, so that is read too."""
        import glob

        homes = {paths.home(), *(path.parents[2:3] if path else ())}
        found, jobs, parked = {}, {}, {}
        for file in (
            file for home in homes for file in home.glob(f"sessions/{pid or '[0-9]*'}.json")
        ):
            with suppress(OSError, ValueError, KeyError, TypeError):
                entry = orjson.loads(file.read_bytes())
                started = entry["startedAt"] / 1000
                state = _STATES.get(entry.get("status"), "unknown")
                found[int(file.stem)] = Registration(str(entry["sessionId"]), started, state)
                jobs[entry.get("jobId")] = str(entry["sessionId"])
                parked[int(file.stem)] = entry.get("parkedJobId")
        # The ← key parks a session as a background job, which is a fork with an id of its own.
        # The process counts as being on that fork once it has a file, at its first prompt.
        for parker, job in parked.items():
            file_name = f"projects/*/{glob.escape(jobs.get(job, ''))}.jsonl"
            if job and job in jobs and any(file for home in homes for file in home.glob(file_name)):
                found[parker] = found[parker]._replace(session_id=jobs[job], state="unknown")
        return found


def _cleanup_days(settings: Path) -> int | None:
    with suppress(RecallError, OSError):
        days = read_json(settings).get("cleanupPeriodDays")
        return days if isinstance(days, int) and days > 0 else None
    return None


HOST = Claude()
