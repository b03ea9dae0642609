import json
import subprocess
import sys
from dataclasses import replace

import pytest

from recall_tui import open_session
from recall_tui.core.tokens import short
from recall_tui.live import statusline
from recall_tui.pruning.policy.proposals import waste_by_kind
from tests.support.talk import save, step, story

# The same command three times, and enough after it that none of them is protected.
TALK = [*story(1, 200), *(replace(step(1, 200), call=f"again_{n}") for n in range(2))]
TALK += [step(n, 1) for n in range(2, 8)]


def given(path, used=50_000):
    usage = {"input_tokens": 10, "cache_read_input_tokens": used - 10} if used else None
    context = {"context_window_size": 200_000, "current_usage": usage}
    return json.dumps({"transcript_path": str(path), "context_window": context})


def line(path, used=50_000):
    return statusline.status_line(given(path, used))


def hold_measurements(path):
    statusline.postpone(str(path.resolve()), 3600, is_under_way=True)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(statusline, "_WAIT_SECONDS", 100)  # the machine may be busy
    return save(tmp_path / "session.jsonl", TALK)


def test_it_shows_the_fill_the_waste_and_what_is_staged_and_then_hidden(path):
    session = open_session(path)
    waste = short(waste_by_kind(session.draft("policy"))["repeated calls"])
    assert line(path) == f"recall · 25% of 200K · waste: {waste} in repeated calls"
    saved = short(session.prune().saved)
    assert line(path) == f"recall · 25% of 200K · {saved} staged"
    session.write(force=True)
    assert line(path) == f"recall · 25% of 200K · {saved} hidden"


def test_what_a_block_has_replaced_is_no_waste(path):
    session = open_session(path)
    session.compress(f"m1..m{session.status().messages}", force=True)
    assert waste_by_kind(session.draft("policy")).total() == 0
    assert "waste" not in line(path)


def test_figures_outlast_an_append_but_no_compaction_and_no_change_of_plan(path, monkeypatch):
    waste = line(path).partition(" · waste")[2]
    monkeypatch.setattr(statusline, "_QUICK_BYTES", 0)  # as for a large session
    hold_measurements(path)
    save(path, [*TALK, step(8)])
    assert line(path, 60_000) == f"recall · 30% of 200K · waste{waste}"
    assert line(path, 10_000) == "recall · 5% of 200K"
    open_session(path).prune()
    assert line(path, 60_000) == "recall · 30% of 200K"


def test_with_no_figure_from_the_host_an_old_one_is_dated(path):
    assert "as of" not in line(path, 0)
    hold_measurements(path)
    save(path, [*TALK, step(8)])
    assert line(path, 0).endswith("as of m19")


def test_a_call_after_an_append_loads_none_of_the_engine(path):
    line(path)
    hold_measurements(path)
    save(path, [*TALK, step(8)])
    command = [sys.executable, "-X", "importtime", "-m", "recall_tui", "statusline"]
    done = subprocess.run(command, input=given(path), capture_output=True, text=True, check=True)
    assert "waste" in done.stdout
    assert not any(name in done.stderr for name in ("click", "recall_tui.session", "subprocess"))


@pytest.mark.parametrize("text", ["", "{", "[]", '{"transcript_path": "/no/such\\u0000"}'])
def test_bad_input_gives_the_host_no_error(text, recall):
    done = recall("statusline", input=text)
    assert (done.stdout, done.stderr) == ("", "")


def test_a_file_that_is_no_session_leaves_the_hosts_figure(tmp_path):
    (path := tmp_path / "junk.jsonl").write_text("junk")
    assert line(path) == "recall · 25% of 200K"
