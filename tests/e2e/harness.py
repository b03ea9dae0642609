"""Runs a real host, in a scratch HOME, against a model at some base URL.

A host is one module `host_<name>.py` beside this one, with a subclass of `Host` named `HOST`.
It runs with its built-in provider and its default model, and thinks.
"""

import importlib
import os
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.provider.protocols import Call

HERE = Path(__file__).parent
INSTALLED = Path(os.environ.get("RECALL_TEST_HOSTS", HERE.parents[1] / ".hosts")).resolve() / "bin"
NAMES = ["claude", "codex", "dsh", "opencode", "pi"]  # those that can be steered live
SECONDS = 120


class Host(ABC):
    name: str  # the name of its format, and of its command at the newest version
    window: int  # the context window that it is told to assume
    tool_prefix = ""

    def __init__(self, root: Path, url: str, command: str | None = None):
        self.home, self.project = root / "home", root / "project"
        self.home.mkdir(exist_ok=True)
        self.project.mkdir(exist_ok=True)
        self.wrapper: Sequence[str] = ()  # goes before the command line: recall-tui run --
        self.env = {name: value for name, value in os.environ.items() if _is_ours(name)}
        self.env |= {"HOME": str(self.home), "LANG": "C.UTF-8", "SHELL": "/bin/bash"}
        self.env |= {"PATH": f"{INSTALLED}{os.pathsep}{os.environ['PATH']}", "DO_NOT_TRACK": "1"}
        if command and command != self.name:  # an older version, under the usual name
            (root / "bin").mkdir()
            (root / "bin" / self.name).symlink_to(INSTALLED / command)
            self.env["PATH"] = f"{root / 'bin'}{os.pathsep}{self.env['PATH']}"
        self.configure(url)

    @abstractmethod
    def configure(self, url: str) -> None:
        """Points the host at `url` (no /v1) with a dummy key; turns updates and telemetry off."""

    @abstractmethod
    def arguments(self, prompt: str, session: str | None) -> list[str]:
        """What follows the command to answer one prompt and exit, resuming `session` if given."""

    @abstractmethod
    def sessions(self) -> list[str]:
        """This HOME's sessions, oldest first, as recall-tui takes them: paths or ids."""

    @abstractmethod
    def shell(self, command: str) -> Call:
        """A call to the host's own shell tool."""

    def recall_tool(self, name: str, **arguments) -> Call:
        """A call to one of our tools, as this host offers it."""
        return Call(self.tool_prefix + name, arguments)

    def start(self, prompt: str) -> str:
        self.run(*self.arguments(prompt, None))
        return self.sessions()[-1]

    def resume(self, session: str, prompt: str) -> str:
        return self.run(*self.arguments(prompt, session))

    def fork(self, session: str, prompt: str) -> str:
        """Answers the prompt in a copy of the session, and gives the copy."""
        before = set(self.sessions())
        self.run(*self.fork_arguments(prompt, session))
        (fork,) = set(self.sessions()) - before
        return fork

    def fork_arguments(self, prompt: str, session: str) -> list[str]:
        raise NotImplementedError

    def run(self, *arguments: str) -> str:
        with self.running(*arguments) as process:
            output, errors = process.communicate(timeout=SECONDS)
        assert process.returncode == 0, f"{self.name} failed:\n{output}\n{errors}"
        return output

    @contextmanager
    def running(self, *arguments: str, stdin=subprocess.DEVNULL):
        """The host as a process, which ends with the block, and its children with it."""
        with subprocess.Popen(
            [*self.wrapper, self.name, *arguments],
            cwd=self.project,
            env=self.env,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def put(self, path: str, text: str) -> None:
        """Writes a file under the scratch HOME."""
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)

    def find(self, pattern: str) -> list[str]:
        """The files under the scratch HOME that match, oldest first."""
        return [str(path) for path in sorted(self.home.glob(pattern), key=os.path.getmtime)]


def _is_ours(variable: str) -> bool:
    return variable.startswith(("RECALL_", "TIKTOKEN_"))


def open_host(name: str, root: Path, url: str) -> Host:
    """`name` is a host's, or with a version one that .ci/install-hosts keeps: pi-0.73."""
    if not (INSTALLED / name).exists():
        pytest.skip(f"{name} is not installed: run .ci/install-hosts")
    driver = importlib.import_module(f"tests.e2e.host_{name.partition('-')[0]}")
    return driver.HOST(root, url, name)
