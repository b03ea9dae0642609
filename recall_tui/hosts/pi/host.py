"""pi. A running one shows only the folder that it works in, since it overwrites its arguments."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from recall_tui.core.history import SessionInfo
from recall_tui.hosts.deferred import deferred
from recall_tui.hosts.folders import files_under
from recall_tui.hosts.host import Host, SessionPath
from recall_tui.hosts.pi import paths
from recall_tui.hosts.pi.appearance import PiAppearance
from recall_tui.hosts.pi.format import PiFormat
from recall_tui.hosts.pi.redaction import PiRedactor


class Pi(Host):
    format = PiFormat
    label = "pi"
    redactor = PiRedactor
    launcher = deferred("launch.PiLauncher")
    installer = deferred("installer.PiInstaller")
    appearance = PiAppearance("/tree and /fork offer each block as one prompt.")
    writer = deferred("writer.PiWriter")
    title_marker = b'"session_info"'
    programs = ("pi", "pi-coding-agent")
    resumes_silently = True

    def session_files(self, subagents: bool) -> Iterator[SessionPath]:
        for root in dict.fromkeys([paths.home() / "sessions", paths.chosen_session_folder()]):
            for file in files_under(root, 1, ".jsonl"):
                yield SessionPath(file.name.removesuffix(".jsonl").rpartition("_")[2], file.path)

    def start_command(self, prompt: str, file: Path, arguments: Sequence[str]) -> list[str]:
        return ["pi", *arguments, f"@{file}", prompt]

    def resume_command(self, path: Path, about: SessionInfo) -> list[str]:
        return ["pi", "--session", str(path)]

    def would_resume(self, path: Path, session_id: str) -> bool:
        usual = path.parent.parent.name == "sessions"
        placed = usual or path.parent == paths.chosen_session_folder().resolve()
        return placed and path.stem.endswith(session_id)


HOST = Pi()
