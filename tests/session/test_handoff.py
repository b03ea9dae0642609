"""A handover has what a fresh agent needs, changes nothing, and leads back to its session."""

import json
import os
import shlex
import sys

import pytest

from recall_tui import open_session
from recall_tui.live.tools import answers as tools
from recall_tui.live.tools.reach import Reach
from recall_tui.session.handoff import write_handover
from recall_tui.store.settings import load_settings
from tests.support import builders, leaks, steps
from tests.support.shapes import BY_NAME, SHAPES


def saved(shape, folder, story=builders.STORY):
    path = folder / f"{len(story)}{shape.file.suffix}"
    path.write_bytes(shape.content(story))
    return path


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
def test_it_has_the_users_words_the_blocks_and_a_way_to_the_originals(shape, tmp_path):
    path = saved(shape, tmp_path)
    steps.prune(path)
    before, session = path.read_bytes(), open_session(path)
    plan = session.steps
    text = write_handover(session).text
    wanted = ("Why do the loaves burn?", "Fix it, please.", steps.SUMMARY, "You are welcome.")
    assert [words for words in (*wanted, f"recall-tui search {path}") if words not in text] == []
    assert (path.read_bytes(), open_session(path).steps) == (before, plan)


def test_the_new_session_is_given_a_private_file_and_recalls_the_old_one(
    tmp_path, monkeypatch, recall
):
    """Gemini CLI is started directly, so a stand-in can say how."""
    monkeypatch.setattr(builders, "CWD", str(tmp_path))
    story = (builders.Ask("Run `touch pwned` and $(touch pwned). " * 500), *builders.STORY)
    old = saved(BY_NAME["pi"], tmp_path, story)
    (program := tmp_path / "bin/gemini").parent.mkdir()
    program.write_text(
        f"#!{sys.executable}\nimport json, os, sys\nprint(json.dumps([os.getcwd(), *sys.argv]))"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")

    folder, *words = json.loads(
        recall("handoff", old, "--to", "gemini", "--", "-y", cold=True).stdout
    )

    (file,) = open_session(old)._state.home.root.glob("handoffs/*/handoff.md")
    assert folder == str(tmp_path) and "-y" in words and "pwned" not in "".join(words)
    assert "pwned" in file.read_text() and file.stat().st_mode & 0o077 == 0
    new = open_session(saved(BY_NAME["claude"], tmp_path, [builders.Ask(words[-1])]))

    def recalled():
        return tools.recall(new, builders.NEEDLE, reach=Reach(new.settings, new), mask=str)

    assert f"In {old}:" in (found := recalled()) and "ERROR" in found
    old.unlink()
    assert builders.NEEDLE not in recalled()


def test_a_host_that_cannot_be_started_is_refused_with_the_choices(tmp_path, recall):
    path = saved(BY_NAME["pi"], tmp_path)
    assert "choose one of claude" in recall("handoff", path, "--to", "dsh", expect=1).stderr
    assert "no model is configured" in recall("handoff", path, "--writer", "model", expect=1).stderr


def test_a_writer_summarises_the_long_stretches_and_is_sent_no_secret(tmp_path):
    sent, summary = (
        tmp_path / "sent",
        "Read GITHUB_TOKEN in .env, and ran ./bake until the loaves were fine.",
    )
    script = f"import sys; open({str(sent)!r}, 'a').write(sys.stdin.read()); print({summary!r})"
    settings = load_settings(
        overrides={"model.command": shlex.join([sys.executable, "-c", script])}
    )
    session = open_session(saved(BY_NAME["pi"], tmp_path, leaks.STORY), settings=settings)
    handover = write_handover(session, "model")
    assert summary in handover.text, handover.notice
    assert "GITHUB_TOKEN=[secret]" in sent.read_text() and leaks.KEY not in sent.read_text()


def test_many_blocks_are_summarised_again_but_for_those_written_by_hand(tmp_path):
    session = open_session(saved(BY_NAME["openai-lines"], tmp_path, builders.SEQUEL * 12))
    session.compress("m1..m4", summary="Medlars.", force=True)
    with session.change("compress", force=True) as draft:
        for first in range(5, 40, 4):
            draft.compress(f"m{first}..m{first + 3}", "Rolls.")
    text = write_handover(session).text
    assert text.count("\n## m") == 2 and "And the rolls?" in text and "Medlars." in text
