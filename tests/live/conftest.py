import shutil
import subprocess

import pytest

from tests.e2e.harness import INSTALLED


@pytest.fixture
def run_javascript():
    if not (node := shutil.which("node") or shutil.which("node", path=INSTALLED)):
        pytest.skip("needs node")

    def run(script):
        command = [node, "--input-type=module", "--eval", script]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    return run
