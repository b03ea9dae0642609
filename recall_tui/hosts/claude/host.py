"""Claude Code. Each running process registers the session that it is on."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import orjson

from recall_tui.core.history import SessionInfo
from recall_tui.core.windows import Window
from recall_tui.hosts.claude import paths, spills
from recall_tui.hosts.claude.appearance import ClaudeAppearance
from recall_tui.hosts.claude.format import ClaudeFormat
from recall_tui.hosts.claude.redaction import ClaudeRedactor
from recall_tui.hosts.claude.window import window_of
from recall_tui.hosts.deferred import deferred
from recall_tui.hosts.folders import files_under
from recall_tui.hosts.host import Host, Registration, SessionPath


class Claude(Host):
    format = ClaudeFormat
    label = "Claude Code"
    redactor = ClaudeRedactor
    launcher = deferred("launch.ClaudeLauncher")
    installer = deferred("installer.ClaudeInstaller")
    appearance = ClaudeAppearance("/rewind offers a block with its first prompt's checkpoint.")
    writer = deferred("writer.ClaudeWriter")
    title_marker = b'-title"'
    subagent_label = "agentId"
    programs = ("claude", "claude-code")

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

    def resume_command(self, path: Path, about: SessionInfo) -> list[str]:
        session = about.session_id if path.stem == about.session_id else str(path)
        return ["claude", "--resume", session]

    def window(self, about: SessionInfo) -> Window | None:
        return window_of(about)

    def spill_file(self, path: Path, output: str) -> Path | None:
        return spills.spill_file(path, output)

    def would_resume(self, path: Path, session_id: str) -> bool:
        return path.parent.parent.name == "projects" and path.stem == session_id

    def registrations(self, path: Path | None) -> Mapping[int, Registration]:
        """The session may lie in another CLAUDE_CONFIG_DIR than ours, so that is read too."""
        homes = {paths.home(), *(path.parents[2:3] if path else ())}
        found, jobs, parked = {}, {}, {}
        for file in (file for home in homes for file in home.glob("sessions/[0-9]*.json")):
            with suppress(OSError, ValueError, KeyError, TypeError):
                entry = orjson.loads(file.read_bytes())
                started = entry["startedAt"] / 1000
                found[int(file.stem)] = Registration(str(entry["sessionId"]), started)
                jobs[entry.get("jobId")] = str(entry["sessionId"])
                parked[int(file.stem)] = entry.get("parkedJobId")
        # The ← key parks a session as a background job, which is a fork with an id of its own.
        # The process counts as being on that fork once it has a file, at its first prompt.
        for pid, job in parked.items():
            file_name = f"projects/*/{glob.escape(jobs.get(job, ''))}.jsonl"
            if job and any(file for home in homes for file in home.glob(file_name)):
                found[pid] = found[pid]._replace(session_id=jobs[job])
        return found


HOST = Claude()
