"""What several benchmarks share: a scratch store, CPU clocks, and the report of targets."""

import os
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def scratch_store():
    """A temporary folder that is recall-tui's store, with downloads turned off."""
    with TemporaryDirectory() as folder:
        os.environ |= {"RECALL_HOME": folder, "RECALL_OFFLINE": "1"}
        yield Path(folder)


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def timed_output(command, **options):
    """A command's output and CPU seconds. What it leaves running is not counted."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, capture_output=True, text=True, check=True, **options)
    return done.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def exit_with(checks):
    """Print whether each target was met, and exit with 1 if any was not."""
    for name, passed in checks.items():
        print(f"{'met' if passed else 'MISSED':6} {name}")
    sys.exit(not all(checks.values()))
