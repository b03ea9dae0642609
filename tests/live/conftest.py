import shutil
import subprocess

import pytest

from tests.e2e.harness import INSTALLED


@pytest.fixture
def node():
    return shutil.which("node") or shutil.which("node", path=INSTALLED) or pytest.skip("needs node")


@pytest.fixture
def run_javascript(node):
    def run(script):
        command = [node, "--input-type=module", "--eval", script]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    return run
