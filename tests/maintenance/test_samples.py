import subprocess
import sys
from statistics import median

import pytest

from recall_tui import RecallError, open_session
from recall_tui.core.messages import tally
from recall_tui.session.costs import replay_policy
from recall_tui.store import samples


@pytest.fixture
def demo(tmp_path):
    return lambda name=None: open_session(samples.scratch_copy(name, tmp_path))


def test_the_samples_are_sound_and_from_three_hosts(demo):
    statuses = [demo(name).status() for name in samples.NAMES]
    assert [status.format for status in statuses] == ["claude", "pi", "codex"]
    assert not any(status.problems or status.staged or status.live for status in statuses)


def test_the_default_has_three_tiers_and_room_to_steer(demo, exact_tokens):
    session = demo()
    assert [block.op.tier for block in session.view.blocks] == [3, 2, 1]
    tokens = session.tokens()
    assert 0.7 < (tokens.current + tokens.overhead) / tokens.window < 0.9


def test_the_blocks_open_down_to_the_originals(demo, restored):
    session = demo()
    session.restore("b7")
    assert [block.id for block in session.view.blocks] == ["b3", "b6", "b10", "b11"]
    assert b"[RCL:" not in restored(session.path)
    assert b"[RCL:b:" in (samples.folder() / "long.jsonl").read_bytes()


def test_the_forgotten_error_lies_before_the_compaction(demo):
    session = demo()
    (holder,) = [m for m in session.history.messages if "READONLY" in session.bodies.text(m)]
    assert holder.place == "compacted"


def test_the_debugging_story_has_six_turns_and_a_repeated_failure(demo):
    session = demo("debugging")
    first, second = (session.show(row.id) for row in session.timeline() if row.is_error)
    assert len(session.history.turns) == 6
    assert first == second and "undefined reference" in first


@pytest.mark.parametrize("name", ["debugging", "translation"])
def test_the_usage_records_fit_the_text(name, demo, exact_tokens):
    session = demo(name)
    context, scale = session.history.context, session.scale
    errors = [
        abs((scale(tally(context[:at])) + scale.overhead) / message.usage - 1)
        for at, message in enumerate(context)
        if message.usage
    ]
    assert median(errors) < 0.03


@pytest.mark.parametrize("name", samples.NAMES)
def test_a_replay_comes_close_to_the_recorded_bill(name, demo, exact_tokens):
    usd = replay_policy(demo(name)).usd
    assert usd.modelled == pytest.approx(usd.recorded, rel=0.1)


def test_the_blobs_of_released_demos_are_still_shipped():
    released = (samples.folder() / "source/released_blobs.txt").read_text().split()
    assert {"11dc9621e9a4", "7f1dc23e3379"} <= set(released)  # b7 of each release
    assert set(released) <= samples.blob_names()


def test_an_unknown_sample_is_refused_with_the_names():
    with pytest.raises(RecallError, match="debugging"):
        samples.scratch_copy("../README")


def test_the_script_writes_the_same_conversations(demo, exact_tokens, tmp_path):
    (folder := tmp_path / "again").mkdir()
    script = samples.folder() / "source/regenerate.py"
    subprocess.run([sys.executable, "-B", script, folder], check=True, timeout=100)
    for name in ("debugging.jsonl", "translation.jsonl"):
        assert (folder / name).read_bytes() == (samples.folder() / name).read_bytes()
    long = (folder / "long.jsonl").read_text()
    assert long.count("[RCL:b:") == 3
    assert str(tmp_path) not in long
