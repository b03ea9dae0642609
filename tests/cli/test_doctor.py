import json
import os

import pytest

from tests.support.media import HTML
from tests.support.shapes import BY_NAME
from tests.transcript.test_refused_requests import ASKED, attach, failing, story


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
    recall("doctor", path, "--fix")
    assert "once `recall-tui write`" in recall("doctor", path).stdout
    recall("write", path)
    assert recall("doctor", path).stdout == "No problems.\n"


@pytest.mark.parametrize(
    ("error", "way_out"),
    [
        ("prompt is too long: 201000 tokens > 200000 maximum", "prune {} --budget 50% --write"),
        ("messages.1.content.0: Extra inputs are not permitted", "compress {} m2 --force --write"),
        ("Something else", "handoff {} --to HOST"),
    ],
)
def test_a_refusal_with_no_repair_gets_another_way_out(recall, put, error, way_out):
    path = put("a", failing("claude", story("claude", ASKED), error))
    for flags in ((), ("--fix",)):
        assert f"`recall-tui {way_out.format(path)}`" in recall("doctor", path, *flags).stdout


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
