"""Commands in awkward surroundings: closed pipes, no working folder, a read-only store."""

import json
import os
import subprocess
import sys

import pytest

from recall_tui import open_session
from tests.support.hosts_in_miniature import Pi

RECALL = [sys.executable, "-m", "recall_tui"]


@pytest.fixture
def path(tmp_path):
    path = Pi(tmp_path / "session.jsonl").turns(12).path
    os.utime(path, (0, 0))
    return path


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def test_a_change_is_written_although_nobody_reads_the_output(path, closed_pipe):
    command = [*RECALL, "prune", path, "--budget", "10%", "--write"]
    assert subprocess.run(command, stdout=closed_pipe, stderr=closed_pipe).returncode == 0
    assert b"[RCL:" in path.read_bytes()


def test_a_stream_of_searches_ends_when_nobody_reads_it(path, closed_pipe):
    command = [*RECALL, "search", path, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=closed_pipe) as process:
        process.stdin.write(b"step\n")
        process.stdin.flush()
        assert process.wait(60) == 0


def test_a_command_works_with_its_standard_streams_closed(path):
    command = [*RECALL, "discard", path, "m3", "--write"]
    assert subprocess.run(command, preexec_fn=lambda: os.closerange(0, 3)).returncode == 0
    assert b"[RCL:" in path.read_bytes()


def test_a_deleted_working_folder_matters_only_to_relative_paths(path, tmp_path, recall):
    def nowhere():
        (gone := tmp_path / "gone").mkdir()
        os.chdir(gone)
        gone.rmdir()

    path.write_bytes(path.read_bytes().replace(b'"/app"', json.dumps(str(tmp_path)).encode()))
    assert "Wrote" in recall("discard", path, "m3", "--write", preexec_fn=nowhere).stdout
    recall("sessions", preexec_fn=nowhere)
    done = recall("write", path, "-o", "copy.jsonl", preexec_fn=nowhere, expect=1)
    assert "working folder has been deleted" in done.stderr


def test_ctrl_c_while_the_program_loads_gives_no_traceback():
    code = """
import os, signal, sys
from recall_tui.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(
    lambda event, args: event == "import" and args[0] == "click" and signal.raise_signal(2)
)
main()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "Aborted!\n")


def test_a_read_only_store_still_serves_restoring_and_copies(path, tmp_path, scratch_home):
    def run(*words):
        # Root ignores permissions until it gives that right up.
        limited = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        return subprocess.run([*limited, *RECALL, *words], capture_output=True, text=True)

    original, copy = path.read_bytes(), tmp_path / "copy.jsonl"
    with open_session(path) as session:
        session.discard("m3", "m7")
        session.write()
        session.compress("m9..m16")
    for one in (store := scratch_home / "recall", *store.rglob("*")):
        one.chmod(0o500 if one.is_dir() else 0o400)

    assert run("write", path, "-o", copy).stderr == ""
    assert b"[RCL:b:" in copy.read_bytes()
    for refused in (run("pin", path, "m3"), run("restore", path, "m3")):
        assert refused.returncode == 1 and "read-only" in refused.stderr
    for pruned in (copy, path):
        run("restore", pruned, "--all", "--write").check_returncode()
        assert pruned.read_bytes() == original
