"""The TUI follows a run from session to session."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from recall_tui.store.live_state import LiveState, ProcessId
from recall_tui.store.runs import HostRun
from tests.support.builders import Ask
from tests.support.driver import opened
from tests.support.talk import save, story

GONE = ProcessId(os.getpid(), 1.0)


@pytest.fixture
def run():
    us = ProcessId.of(os.getpid())
    run = HostRun("1", "claude", str(Path.cwd()), "auto", us, us)
    run.save()
    return run


def move(run, path):
    LiveState(path, run.mode).announce()
    replace(run, current=str(path)).save()


async def test_latest_is_the_run_from_before_its_first_prompt(run, tmp_path):
    async with opened("latest") as me:
        await me.sees("● steered, auto")
        assert "new session" in me.screen
        replace(run, proxy=GONE).save()
        await me.sees("✗ not steered")
        move(run, save(tmp_path / "first.jsonl", story(2)))
        await me.sees("Why do the loaves burn?")
        await me.sees("● steered, auto")
        run.save()
        await me.sees("new session")


async def test_an_open_session_is_followed_on_but_not_out_of_a_dialog(run, tmp_path):
    move(run, first := save(tmp_path / "first.jsonl", story(2)))
    async with opened(first) as me:
        await me.until(lambda: me.app._followed)
        await me.press("M")
        move(run, save(tmp_path / "second.jsonl", [Ask("And the rolls?")]))
        me.app._follow_run()
        await me.settle()
        assert "Only you change the context" in me.screen
        await me.press("escape")
        await me.sees("And the rolls?")
