"""`Host`: all that is known of one agent. Each has a subclass in `hosts/<name>/host.py`.

Only `name`, `format` and `label` are required. Every default says "this host has no such thing".
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from recall_tui.core.content import Base, Json
from recall_tui.hosts.redaction import Redactor
from recall_tui.hosts.storage import Container, Database

if TYPE_CHECKING:
    from recall_tui.core.alerts import Quota, State
    from recall_tui.core.history import SessionInfo
    from recall_tui.core.models import Window
    from recall_tui.hosts.base import Format
    from recall_tui.hosts.hook_io import Fill
    from recall_tui.hosts.installer import Installer
    from recall_tui.hosts.launch import Launcher
    from recall_tui.hosts.writer import HostSummariser


class Appearance(Struct, frozen=True):
    """What a host's own screen takes from the prompts that a block replaces."""

    # What the host's way back to an earlier prompt offers where there is a block.
    rewind_note: str = ""

    def title(self, text: str, header: Json, id: str) -> Json | None:
        """A record that names the session, if the host would name it after its first prompt."""
        return None

    def checkpoint_of(self, record: bytes) -> str:
        """The id of the prompt for which this record keeps the state of files, if it does."""
        return ""

    def merged_checkpoint(self, records: Sequence[Json], id: str) -> tuple[int, Json] | None:
        """One checkpoint for the prompt `id`, from before all of these, and which it replaces."""
        return None


class SessionPath(NamedTuple):
    id: str
    path: str  # not a Path, which is slow to make for thousands of files
    subagent: bool = False  # where the name alone tells
    superseded: bool = False  # the host has carried the session on in another file


class Lineage(Struct, frozen=True):
    subagent: bool = False
    parent: str = ""  # the id of the session that started it, if that is recorded


class Registration(NamedTuple):
    session_id: str
    started: float
    state: "State" = "unknown"


class Retention(NamedTuple):
    """When a host deletes its own sessions."""

    seconds: float | None = None  # after their last use
    most: int | None = None  # sessions of one project; the oldest go


class Host:
    name: str  # its folder's, and its format's
    label: str  # as people call it
    database: Database | None = None
    appearance = Appearance()
    redactor: type[Redactor] = Redactor

    # A host imports these five only when asked, since listing and search load every host.

    @property
    def format(self) -> "type[Format]":
        raise NotImplementedError

    @property
    def container(self) -> Container | None:
        return None

    @property
    def launcher(self) -> "Launcher | None":
        return None

    @property
    def installer(self) -> "Installer | None":
        return None

    @property
    def writer(self) -> "HostSummariser | None":
        """If it can be made to write summaries and nothing else."""
        return None

    # Finding sessions.

    id_prefix = ""  # what every id starts with, and a person may leave out
    title_marker = b""  # bytes that every record which renames the session holds
    subagent_label = ""  # a pattern for what stands before a subagent's id in a call's result

    def session_files(self, subagents: bool) -> Iterable[SessionPath]:
        """Without `subagents`, folders that hold only their transcripts may be skipped."""
        return ()

    def about(self, path: str) -> "SessionInfo":
        """What the file's name and place say of a session, and its records do not."""
        from recall_tui.core.history import SessionInfo  # slow to load

        return SessionInfo()

    def titles(self) -> Mapping[str, str]:
        """By session id, the titles that the host keeps outside the sessions' files."""
        return {}

    def lineage(self, first: Json) -> Lineage:
        """What a file's first record says of how the session began."""
        return Lineage()

    def subagent_files(self, path: Path, session_id: str) -> Mapping[str, Path]:
        """The files that may be this session's subagents, by the id that a call's result gives."""
        return {}

    def resume_command(self, path: Path, about: "SessionInfo") -> list[str]:
        """Empty if no command resumes the session."""
        return []

    def start_command(self, prompt: str, file: Path, arguments: Sequence[str]) -> list[str]:
        """Starts a new session with a prompt that asks it to read the file. Empty if none does."""
        return []

    # What a session's file leaves to other files, or unsaid.

    fill_baseline = 0  # tokens that its percentage leaves out of both the context and the window

    def window(
        self, about: "SessionInfo", env: Mapping[str, str], shown: "Fill"
    ) -> "Window | None":
        """As the host shows it: by its file, its settings, its environment and its status input."""
        from recall_tui.core.models import Window  # slow to load

        size = about.window or shown.size
        return Window(size) if size else None

    def compacts_at(self, about: "SessionInfo", env: Mapping[str, str], window: int) -> int | None:
        """The size at which it compacts by itself. None if it does not, or its rule is unknown."""
        return None

    def spill_file(self, path: Path, output: str) -> Path | None:
        """The file that holds the whole of an output, if the session has only its start."""
        return None

    def side_files(self, path: Path, session_id: str) -> Iterable[Path]:
        """The files beside a transcript that are a part of its session, such as spilled outputs."""
        return ()

    def named_files(self, records: bytes) -> Iterable[Path]:
        """The spilled outputs that these records name, in a folder that all sessions share.

        Records are untrusted, so they give only a name of the host's own pattern.
        """
        return ()

    def retention(self, cwd: str) -> Retention:
        """By the host's settings for a project."""
        return Retention()

    def base_file(self, path: Path, base: Base) -> Path | None:
        """The file whose start the session at `path` inherits."""
        return None

    def forks_reading(self, path: Path) -> Iterable[tuple[Path, int]]:
        """The sessions that inherit this file up to some byte, each with that offset."""
        return ()

    def note_rewritten(self, path: Path) -> None:
        """After a write: correct the byte offsets into the file that the host keeps elsewhere."""

    # Telling whether it is running on a session.

    programs: tuple[str, ...] = ()  # the names of its executable and of its npm package
    holds_file_open = False  # then only an open file shows which session it is on
    resumes_silently = False  # it writes nothing to a resumed session until the next prompt

    def is_server(self, arguments: Sequence[str]) -> bool:
        """Whether a process is one that stays on, and holds files open, after its user has quit."""
        return False

    def would_resume(self, path: Path, session_id: str) -> bool:
        """Whether the host resumes the session from this file. False for a copy elsewhere."""
        return any(folder.name == "sessions" for folder in path.parents[:4])

    def registrations(self, path: Path | None, pid: int = 0) -> Mapping[int, Registration]:
        """By process id, the session that the host says it is on. `path` is the one asked about.

        With a `pid`, the others may be left out.
        """
        return {}

    # Telling what a running one is doing.

    asks_permission = True  # so a call without a result may be running, or waiting for a yes

    def state_after(self, record: Json) -> "State | None":
        """Whether it is working or idle once it has written this. None if that does not say."""
        return None

    def quotas(self, record: Json) -> "Sequence[Quota]":
        """The subscription's limits, if this record has them."""
        return ()

    def warms_for(self) -> float:
        """For how many seconds after its last call it keeps the prompt cache warm by itself."""
        return 0
