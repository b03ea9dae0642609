"""Fixtures that keep tests and snapshots apart from the machine on which they run."""

import os
import re
import time
from pathlib import Path

import pytest

from recall_tui import hosts
from recall_tui.session import writer
from recall_tui.transcript.discovery import liveness

KEPT_VARIABLES = re.compile(
    r"LANG|LC_.*|TZ|TERM|TMPDIR|(DY)?LD_.*|PY(THON|TEST).*|RECALL_TEST_.*|TEXTUAL_SNAPSHOT_TEMPDIR"
)


def runs_a_real_host(test):
    """Of the fixtures named `host`, only the real one needs a model server."""
    return {"host", "server"} <= set(test.fixturenames)


@pytest.fixture(scope="session", autouse=True)
def utc():
    """Times are shown in the local zone, and tests must not depend on the machine's."""
    os.environ["TZ"] = "UTC"
    time.tzset()


@pytest.fixture(autouse=True)
def quiet_machine(request, monkeypatch):
    """No other process runs, and a write waits neither for a host to show nor for the disk."""
    if not runs_a_real_host(request.node):
        monkeypatch.setattr(liveness, "other_processes", tuple)
        monkeypatch.setattr(writer, "_SETTLE_SECONDS", 0)
        monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(scope="session")
def path_without_agents(tmp_path_factory):
    """The PATH, with each folder that has an agent replaced by links to its other programs."""
    agents = {program for host in hosts.agents() for program in host.programs}
    folders = []
    for folder in map(Path, os.get_exec_path()):
        if any((folder / agent).exists() for agent in agents):
            programs = [path for path in folder.absolute().iterdir() if path.name not in agents]
            folder = tmp_path_factory.mktemp("bin")
            for program in programs:
                (folder / program.name).symlink_to(program)
        folders.append(str(folder))
    return os.pathsep.join(folders)


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, path_without_agents, monkeypatch):
    """Every test has a HOME and a store of its own, is offline, and estimates its tokens.

    It finds none of this machine's agents, nor their keys, proxies and other variables.
    """
    for name in [name for name in os.environ if not KEPT_VARIABLES.fullmatch(name)]:
        monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", path_without_agents)
    monkeypatch.setenv("RECALL_HOME", str(home / "recall"))
    monkeypatch.setenv("RECALL_OFFLINE", "1")
    return home
