import json
import os
import re
import shlex

import pytest

from tests.support.builders import Step
from tests.support.media import HTML
from tests.support.refusals import ASKED, attach, failing, story
from tests.support.shapes import BY_NAME


@pytest.fixture
def put(scratch_home):
    def put(digit, records):
        name = f"{digit * 8}-0000-4000-8000-000000000000.jsonl"
        path = scratch_home / ".claude/projects/-srv-bakery" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(BY_NAME["claude"].plain(records))
        os.utime(path, (0, 0))
        return path

    return put


def advised(said):
    return [shlex.split(command) for command in re.findall(r"`recall-tui ([^`]+)`", said)]


def stuck():
    records = attach(story("claude", ASKED), ("image/png", HTML))
    return failing("claude", records, "Could not process \x1b[2J image")


def test_a_stuck_session_is_explained_and_mended(recall, put):
    path = put("a", stuck())
    cause, error, advice = recall("doctor", path).stdout.splitlines()
    assert cause.startswith("line 3: bad-image: the image in m3")
    assert "Could not process" in error
    assert "\x1b" not in error
    assert f"doctor {path} --fix" in advice
    [write] = advised(recall("doctor", path, "--fix").stdout)
    assert advised(recall("doctor", path).stdout) == [write]
    recall(*write)
    assert recall("doctor", path).stdout == "No problems.\n"


HUGE = Step("Reading.", "call_9", "cat all", "a crumb fell here\n" * 9000)


@pytest.mark.parametrize(
    ("steps", "error", "way_out"),
    [
        (ASKED, "prompt is too long: 201000 tokens > 200000 maximum", "prune"),
        (ASKED[-1:], "prompt is too long: 201000 tokens > 200000 maximum", "handoff"),
        ((*ASKED, HUGE), "prompt is too long: 201000 tokens > 200000 maximum", "doctor"),
        (ASKED, "messages.1.content.0: Extra inputs are not permitted", "doctor"),
        (ASKED, "messages.0: This is new", "doctor"),
        (ASKED, "Something else", "doctor"),
        (ASKED[-1:], "Something else", "handoff"),
    ],
)
def test_the_advice_works_as_printed(recall, put, steps, error, way_out):
    path = put("a", failing("claude", story("claude", steps), error))
    original = path.read_bytes()
    [look] = advised(recall("doctor").stdout)
    [command] = advised(recall(*look).stdout)
    assert command[0] == way_out
    assert recall(*command).stdout
    if way_out != "handoff":
        assert path.read_bytes() != original
        assert recall("doctor", path).stdout == "No problems.\n"


def test_the_advice_frees_a_pinned_part_first(recall, put):
    path = put("a", failing("claude", story("claude", ASKED), "The tool_result of call_2 is odd."))
    recall("pin", path, "call_2")
    for command in advised(recall("doctor", path).stdout):
        recall(*command)
    assert recall("doctor", path).stdout == "No problems.\n"


def test_an_error_that_is_no_fault_of_the_file_is_a_warning(recall, put):
    done = recall("doctor", put("a", failing("claude", story("claude", ASKED), "Overloaded", 529)))
    assert done.stdout == "No problems.\n"
    assert "529 Overloaded" in done.stderr


def test_with_no_session_all_are_checked_and_none_is_changed(recall, put):
    put("a", story("claude"))
    broken = put("b", stuck())
    deep = story("claude")
    put("c", deep).write_bytes(BY_NAME["claude"].plain(deep) + b'{"a":' * 2000 + b"1" + b"}" * 2000)
    found = json.loads(recall("doctor", "--json").stdout)
    by_id = {one["id"]: one for one in found["sessions"]}
    assert (found["checked"], sorted(by_id)) == (3, ["bbbbbbbb", "cccccccc"])
    assert by_id["bbbbbbbb"]["session"] == str(broken)
    assert [p["kind"] for p in by_id["bbbbbbbb"]["problems"]] == ["bad-image", "provider-error"]
    assert "nested deeper" in by_id["cccccccc"]["error"]
    assert "Problems in 2 of 3 sessions." in recall("doctor").stdout
    assert "takes one session" in recall("doctor", "--fix", expect=2).stderr


def test_a_repair_gives_the_size_that_status_gives(recall):
    long = recall("demo").stdout.strip()
    recall("restore", long, "--all", "--write")
    change = json.loads(recall("doctor", long, "--fix", "--write", "--json").stdout)
    status = json.loads(recall("status", long, "--json").stdout)
    assert change["after"] == status["tokens"]["current"]
