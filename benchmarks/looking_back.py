"""Each view that looks back, against opening the session, on 100 MB of Claude Code and of Codex.

Run: python benchmarks/looking_back.py SHARED [--megabytes N]
"""

import argparse
import gc
from functools import partial
from pathlib import Path

import grown
from common import cpu_seconds, exit_with, scratch_store

from recall_tui import open_session
from recall_tui.cli import OBJECTS_BETWEEN_COLLECTIONS
from recall_tui.session.histories import Subject
from recall_tui.session.moments import session_at
from recall_tui.tui.timeline.outline import Arrangement
from recall_tui.tui.view_model import build_view_model

SCREEN = 50  # rows
# A session with a compaction in every lap, its most touched file, and its usual test command.
SESSIONS = {
    "Claude Code": (grown.claude, "compacted/claude-hooks.jsonl", "wingman.go", "mise run test"),
    "Codex": (grown.rollout, "recent/codex-shell.jsonl", "src/config/mod.rs", "cargo test"),
}


def show(session, question=None):
    """All that the screen works out before it can draw the view."""
    arrangement = Arrangement(question=question) if question else Arrangement.at_first(session.view)
    outline = build_view_model(session, arrangement).outline
    assert [outline.row(line) for line in outline.lines[-SCREEN:]]


def show_moment(session, share):
    with session_at(session, f"m{int(len(session.history.messages) * share)}") as then:
        show(then)


def show_dropped(session):
    show(session, [m for m in session.history.messages if m.role == "summary"][-1])


def ratios(path, file, command):
    """Each view gets a session that was only just opened, so that it finds nothing parsed."""
    views = {
        "a file's history": partial(show, question=Subject("file", file)),
        "a command's history": partial(show, question=Subject("command", command)),
        "what was dropped": show_dropped,
        "the context halfway": partial(show_moment, share=0.5),
        "the context near the end": partial(show_moment, share=0.95),
    }
    for name, view in views.items():
        opened = []
        gc.collect()
        opening = cpu_seconds(lambda to=opened: to.append(open_session(path, count=False)))
        with opened.pop() as session:
            opening += cpu_seconds(show, session)
            yield name, cpu_seconds(view, session), opening


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("--megabytes", type=int, default=100)
    given, checks = parser.parse_args(), {}
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)  # as the program does
    with scratch_store() as folder:
        for host, (grow, source, file, command) in SESSIONS.items():
            path = folder / "grown.jsonl"
            grow(given.shared, given.megabytes, path, given.shared / "corpus" / source)
            for name, seconds, opening in ratios(path, file, command):
                print(f"{host}, {name}: {seconds:.2f} s, {seconds / opening:.2f}× opening")
                checks[f"{host}: {name} takes no longer than opening"] = seconds <= opening
    exit_with(checks)


if __name__ == "__main__":
    main()
