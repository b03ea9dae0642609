"""Where pi keeps its files."""

from contextlib import suppress
from pathlib import Path

from recall_tui.core.json_values import text_of
from recall_tui.hosts.config_files import layered
from recall_tui.hosts.folders import from_environment


def home() -> Path:
    return from_environment("PI_CODING_AGENT_DIR", "~/.pi/agent")


def session_folders(project: Path | None = None) -> list[Path]:
    """The sessions' usual root, and any that the environment or the settings name instead.

    A project's own setting, or a relative one, is known only for that project.
    """
    files = [home() / "settings.json", *([project / ".pi/settings.json"] if project else [])]
    chosen = [text_of(layered([file]).get("sessionDir")) for file in files]
    folders = []
    for one in (one for one in chosen if one and "\0" not in one):
        with suppress(RuntimeError):  # a user who does not exist
            folders.append((project or home()) / Path(one).expanduser())
    usual = home() / "sessions"
    every = [usual, from_environment("PI_CODING_AGENT_SESSION_DIR", usual), *folders]
    return list({folder.resolve(): folder for folder in reversed(every)}.values())
