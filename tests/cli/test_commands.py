import json
import os
import subprocess
import sys

import pytest

from tests.support.hosts_in_miniature import Pi, log


@pytest.fixture
def host(tmp_path):
    return Pi(tmp_path / "session.jsonl").turns(8)


def test_every_step_of_the_job_prints_one_json_object(host, recall):
    def run(command, *words):
        return json.loads(recall(command, host.path, *words, "--json").stdout)

    assert run("pin", "src/file_10_*")["targets"] == ["src/file_10_*"]
    pointer = run("discard", "call_2_0")["pointers"][0]
    assert run("extract", "m7", "--note", "fine")["staged"] == 2
    assert run("compress", "m9..m16", "--write")["written"]["changes"] == 3
    assert run("undo")["saved"] < 0 < run("redo")["saved"]
    status = run("status")
    assert (status["format"], status["messages"], status["blocks"], status["staged"]) == (
        "pi",
        32,
        1,
        0,
    )
    assert status["tokens"]["current"] < status["tokens"]["original"]
    rows = {row["id"]: row for row in run("timeline")["rows"]}
    assert (rows["b1"]["range"], rows["m3"]["state"], rows["m11"]["pinned"]) == (
        ["m9", "m16"],
        "hidden",
        True,
    )
    hit = run("search", "call_2_0 step 30")["hits"][0]
    assert (hit["id"], hit["hidden"]) == ("m3", True)
    assert recall("show", pointer).stdout == log("call_2_0") + "\n"
    assert run("unpin", "src/file_10_*")["targets"]
    assert run("restore", "--all")["staged"] == run("write")["changes"] == 3
    assert host.path.read_bytes() == host.appended


def test_a_copy_can_be_written_while_the_plan_stays_staged(host, recall, tmp_path):
    recall("discard", host.path, "m3")
    recall("write", host.path, "-o", tmp_path / "copy.jsonl")
    assert b"[RCL:o:" in (tmp_path / "copy.jsonl").read_bytes()
    assert host.path.read_bytes() == host.appended
    assert json.loads(recall("status", host.path, "--json").stdout)["staged"] == 1


def test_a_write_follows_a_symlink_and_keeps_the_mode(host, recall, tmp_path):
    host.path.chmod(0o440)
    (link := tmp_path / "link.jsonl").symlink_to(host.path)
    recall("discard", link, "m3", "--write")
    assert link.is_symlink()
    assert b"[RCL:o:" in host.path.read_bytes()
    assert host.path.stat().st_mode & 0o777 == 0o440


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no"),
        (b"", "empty"),
        (bytes(range(256)) * 9, "binary"),
        (b'{"a": 1}\n', "known format"),
    ],
)
def test_a_bad_file_gets_one_line(content, cause, recall, tmp_path):
    path = tmp_path / "bad.jsonl"
    if content is not None:
        path.write_bytes(content)
    [line] = recall("status", path, expect=1).stderr.splitlines()
    assert cause in line.replace(str(path), "").lower()


@pytest.mark.parametrize(
    "target", ["m0", "m999", "m3.9", "b7", "m9..m2", "what", "0123456789ab", ""]
)
def test_a_wrong_target_gets_one_line_and_changes_nothing(host, recall, target):
    [_] = recall("discard", host.path, "m3", target, "--write", expect=1).stderr.splitlines()
    assert host.path.read_bytes() == host.appended
    assert json.loads(recall("status", host.path, "--json").stdout)["staged"] == 0


def test_a_read_only_folder_is_refused_with_the_way_out(host, tmp_path):
    powerless = ["unshare", "--user"] if os.geteuid() == 0 else []  # root may write anywhere
    command = [
        *powerless,
        sys.executable,
        "-m",
        "recall_tui",
        "discard",
        host.path,
        "m3",
        "--write",
    ]
    tmp_path.chmod(0o500)
    done = subprocess.run(command, capture_output=True, text=True)
    tmp_path.chmod(0o700)
    [refusal] = done.stderr.splitlines()
    assert done.returncode == 1
    assert "Permission denied" in refusal and "-o" in refusal
    assert host.path.read_bytes() == host.appended


def test_a_session_that_a_host_holds_open_is_not_written(host, recall):
    with host.path.open("ab"):
        refusal = recall("discard", host.path, "m3", "--write", expect=1).stderr
    assert "live" in refusal and "-o" in refusal
    assert host.path.read_bytes() == host.appended


def test_wrong_usage_exits_with_2(host, recall):
    assert "'status'" in recall("statsu", host.path, expect=2).stderr
    recall("restore", host.path, expect=2)


def test_a_terminal_gets_no_escape_but_colour(host):
    host.turn(output="\x1b[31mred\x1b[0m \x1b]0;title\x07 \x1b[2J \x9b2J [bold]plain")
    reader, terminal = os.openpty()
    subprocess.run(
        [sys.executable, "-m", "recall_tui", "show", host.path, "m35"], stdout=terminal, check=True
    )
    shown = os.read(reader, 4096).decode()
    assert shown.replace("\x1b[0m", "").split() == ["\x1b[31mred", "2J", "[bold]plain"]


def test_commands_that_need_no_screen_do_not_load_one(host, recall):
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    for words in (["--help"], ["status", host.path]):
        loaded = {line.split()[-1] for line in recall(*words, env=environment).stderr.splitlines()}
        assert not loaded & {"textual", "rich", "numpy", "onnxruntime", "httpx", "mcp"}


def test_a_copy_replaces_our_last_one_but_no_other_file(host, recall, tmp_path):
    copy = tmp_path / "copy.jsonl"
    recall("discard", host.path, "m3")
    recall("write", host.path, "-o", copy)
    recall("write", host.path, "-o", copy)
    with copy.open("ab") as file:
        file.write(b'{"type": "custom"}\n')
    assert "exists" in recall("write", host.path, "-o", copy, expect=1).stderr
    assert copy.read_bytes().endswith(b'{"type": "custom"}\n')


def test_a_pin_says_what_it_holds_and_goes_with_a_copy(host, recall, tmp_path):
    assert "matches no call in the context" in recall("pin", host.path, "nosuch.py").stdout
    assert "holds 1 call" in recall("pin", host.path, "file_6_0.py", "m9–m11").stdout
    recall("discard", host.path, "m3")
    recall("write", host.path, "-o", tmp_path / "copy.jsonl")
    status = json.loads(recall("status", tmp_path / "copy.jsonl", "--json").stdout)
    assert status["pins"] == ["nosuch.py", "file_6_0.py", "m9..m11"]
