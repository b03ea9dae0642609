"""Which of Claude Code's records reach the model, as the running host showed it."""

import pytest

from recall_tui import open_session
from tests.support.steps import context, save_lines

LONG = "tray 7 came out of the oven too dark\n" * 80


def said(role, text):
    return {"type": role, "message": {"role": role, "content": text}}


def attached(kind, **fields):
    return {"type": "attachment", "attachment": {"type": kind, **fields}}


@pytest.fixture
def transcript(tmp_path):
    def write(*records):
        lines = (
            {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, "sessionId": "s"}
            | {"timestamp": f"2026-06-01T08:00:{n:02}Z"}
            | record
            for n, record in enumerate(records)
        )
        return save_lines(tmp_path / "s.jsonl", lines)

    return write


@pytest.mark.parametrize(
    ("record", "sent"),
    [
        (attached("skill_listing", content="x"), ("system", "x")),
        (
            attached("skill_listing", content="x") | {"rendered": [{"content": "y"}]},
            ("system", "y"),
        ),
        (attached("hook_additional_context", content=["x", "y"]), ("note", "x\ny")),
        (attached("hook_success", content="x", hookEvent="SessionStart"), ("note", "x")),
        (attached("hook_success", content="x", hookEvent="PostToolUse"), None),
        (attached("queued_command", prompt="Stop."), ("user", "Stop.")),
        (attached("file", content=7), None),
        (attached("from_the_future", content="x"), None),
        ({"type": "system", "subtype": "local_command", "content": "x"}, ("note", "x")),
        ({"type": "system", "subtype": "away_summary", "content": "x"}, None),
        (said("assistant", "x") | {"isApiErrorMessage": True}, None),
        (said("user", "x") | {"isVirtual": True}, None),
    ],
)
def test_a_record_is_in_the_context_only_if_the_host_sends_it(transcript, record, sent):
    assert context(transcript(said("user", "Bake."), record))[1:] == ([sent] if sent else [])


@pytest.mark.parametrize(
    "record",
    [
        attached("file", filename="/srv/a.log", content={"file": {"content": LONG}}),
        attached("edited_text_file", snippet=LONG) | {"rendered": [{"content": LONG}]},
        attached("hook_additional_context", content=[LONG]),
        attached("from_the_future") | {"rendered": [{"content": "Read:"}, {"content": LONG}]},
    ],
)
def test_a_hidden_attachment_leaves_no_copy_for_the_host_to_send(transcript, record):
    path = transcript(said("user", "Bake."), record)
    original, session = path.read_bytes(), open_session(path)
    session.discard("m2", force=True)
    session.write()
    assert b"too dark" not in path.read_bytes()
    session.restore_all()
    session.write()
    assert path.read_bytes() == original


def test_the_run_that_a_compaction_keeps_is_sent_after_its_summary(transcript):
    run = {"preservedSegment": {"headUuid": "u1", "anchorUuid": "u3", "tailUuid": "u1"}}
    boundary = {"type": "system", "subtype": "compact_boundary", "parentUuid": None}
    path = transcript(
        said("user", "Gone."),
        said("assistant", "Kept."),
        boundary | {"compactMetadata": run},
        said("user", "Summary.") | {"isCompactSummary": True},
        said("user", "New."),
    )
    assert [text for _, text in context(path)] == ["Summary.", "Kept.", "New."]


def test_a_rewind_names_the_leaf(transcript):
    rewind = {"type": "last-prompt", "uuid": None, "leafUuid": "u1", "explicit": True}
    path = transcript(said("user", "One."), said("assistant", "Yes."), said("user", "Two."), rewind)
    assert [text for _, text in context(path)] == ["One.", "Yes."]
