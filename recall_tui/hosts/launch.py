"""`Launcher`: how a host is steered live, and what launchers share."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from recall_tui.core.content import UNBOUND_MODELS, Json
from recall_tui.hosts.providers.network import Upstream
from recall_tui.store.home import Home
from recall_tui.store.settings.loader import PROJECT_FILES, user_files

SERVER = "recall"
# -P, or a project's own modules would be imported in place of ours.
PROGRAM = [sys.executable, "-P", "-m", "recall_tui"]
TOOLS_COMMAND = [*PROGRAM, "mcp"]
# Some hosts start a tool server with few variables, and it needs these to find its files.
TOOLS_VARIABLES = (
    "RECALL_HOME", "RECALL_OFFLINE", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME",
    "CODEX_HOME", "DSH_HOME", "HF_HOME", "TIKTOKEN_CACHE_DIR",
)  # fmt: skip
RUN_OPTIONS = "RECALL_EXTENSION"  # where `run` gives an extension its options
TOOLS_ONLY = "`recall-tui install {}` gives it the tools, and `write` prunes between runs"


@dataclass(frozen=True, slots=True)
class LaunchRequest:
    program: str
    arguments: list[str]
    url: str  # the proxy, as a base URL; empty if the host's extension steers
    upstream: str | None  # if the user has named one
    variables: Mapping[str, str] = field(default_factory=dict)  # for the host and our tools
    settings_file: Path | None = None  # a place for settings, which outlasts the run


@dataclass(frozen=True, slots=True)
class Launch:
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    upstream: Upstream | None = None  # None if the host sends its requests itself
    warnings: tuple[str, ...] = ()  # what this run lacks, for the person to read before it starts


class Launcher(ABC):
    takes_base_url = False  # its requests can go through the proxy
    session_header = ""  # the header of a model request that holds the session's id
    # The keys in the `_meta` of an MCP call that hold the session's id, and the call's.
    session_meta_key = ""
    call_meta_key = ""
    moves_sessions = False  # a session may go on in another file, under the same id
    batch_words: tuple[str, ...] = ()  # arguments with which it answers once and ends

    def needs_proxy(self, program: str, arguments: list[str]) -> bool:
        """Whether no extension could change the requests of this run."""
        return self.takes_base_url

    @abstractmethod
    def prepare(self, request: LaunchRequest) -> Launch:
        """The command line for one steered run. None of the host's files is changed."""

    def is_interactive(self, arguments: list[str]) -> bool:
        return not any(word.partition("=")[0] in self.batch_words for word in arguments)

    def finish(self, settings_file: Path) -> None:  # noqa: B027
        """Called once the run has ended: remove a proxy's address from all that the host keeps."""

    def session_id(self, headers: Mapping[str, str]) -> str:
        """The session that a request belongs to, if it says. The names are in lower case."""
        return headers.get(self.session_header, "")


def extension_options() -> Json:
    """What `steering.js` has to know of this installation."""
    return {
        "command": PROGRAM,
        "store": str(Home.locate().root),
        "userFiles": list(map(str, user_files())),
        "projectFiles": PROJECT_FILES,
        "unboundModels": UNBOUND_MODELS.pattern,
    }


def take_option(arguments: list[str], *names: str) -> list[str]:
    """Remove an option wherever it stands before `--`, and give its values."""
    values, at = [], 0
    while at < len(arguments) and arguments[at] != "--":
        name, equals, value = arguments[at].partition("=")
        if name in names and (equals or at + 1 < len(arguments)):
            values.append(value if equals else arguments.pop(at + 1))
            del arguments[at]
        else:
            at += 1
    return values
