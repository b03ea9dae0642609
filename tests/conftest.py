import gc
import subprocess
import sys

import pytest

from tests.support.fork_server import ForkServer
from tests.support.isolation import (  # noqa: F401
    path_without_agents,
    quiet_machine,
    runs_a_real_host,
    scratch_home,
    utc,
)

pytest_plugins = ["tests.support.fixtures"]


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in this same hook
def pytest_collection_modifyitems(items):
    """Real hosts run one at a time, so one worker takes them all and no other waits for them."""
    for test in filter(runs_a_real_host, items):
        test.add_marker(pytest.mark.xdist_group("hosts"))


def pytest_collection_finish():
    """Modules and tests live until the end, so the collector need not walk them again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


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
