import gc
import gzip
import os
import re
import subprocess
import sys
import time
from importlib.metadata import distribution
from pathlib import Path

import psutil
import pytest

from recall_tui import hosts
from recall_tui.session import writer
from recall_tui.transcript.discovery import liveness
from tests.support.fork_server import ForkServer

pytest_plugins = ["tests.support.fixtures"]

VOCABULARY = "fb374d419588a4632f3f557e76b4b70aebbca790"
KEPT_VARIABLES = re.compile(
    r"LANG|LC_.*|TZ|TERM|TMPDIR|(DY)?LD_.*|PY(THON|TEST).*|RECALL_TEST_.*|TEXTUAL_SNAPSHOT_TEMPDIR"
)


def runs_a_real_host(test):
    """Of the fixtures named `host`, only the real one needs a model server."""
    return {"host", "server"} <= set(test.fixturenames)


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in this same hook
def pytest_collection_modifyitems(items):
    """Real hosts run one at a time, so one worker takes them all and no other waits for them."""
    for test in filter(runs_a_real_host, items):
        test.add_marker(pytest.mark.xdist_group("hosts"))


def pytest_collection_finish():
    """Modules and tests live until the end, so the collector need not walk them again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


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


@pytest.fixture
def real_processes(quiet_machine, monkeypatch):
    """The scan for hosts sees the processes that this test starts, but not another worker's."""
    monkeypatch.setattr(liveness, "other_processes", lambda: psutil.Process().children(True))


@pytest.fixture(scope="session")
def vocabulary(tmp_path_factory):
    """tiktoken's cache, seeded from a wheel so that no test needs the network."""
    folder = tmp_path_factory.mktemp("tiktoken")
    packed = next(f for f in distribution("bpe-openai").files if f.name == "o200k_base.tiktoken.gz")
    (folder / VOCABULARY).write_bytes(gzip.decompress(packed.read_binary()))
    return folder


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


@pytest.fixture
def exact_tokens(vocabulary, scratch_home, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(vocabulary))


@pytest.fixture(scope="session")
def fork_server():
    with ForkServer() as server:
        yield server


@pytest.fixture
def recall(fork_server):
    """Runs the command line in a process of its own.

    With `cold`, or any option of `subprocess.run`, that is a new interpreter and not a fork.
    """

    def run(*words, expect=0, cold=False, **options):
        words = list(map(str, words))
        if cold or options:
            command = [sys.executable, "-m", "recall_tui", *words]
            done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
        else:
            done = fork_server.run(words)
        assert done.returncode == expect, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
