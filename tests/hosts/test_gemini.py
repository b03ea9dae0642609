"""What is particular to Gemini CLI: its log of updates, its tools, and the user's words."""

import json

import pytest

from recall_tui import RecallError, open_session
from recall_tui.core.actions import Edit, Question, Read, Run
from tests.support import gemini_shapes
from tests.support.builders import NEEDLE, STORY, log
from tests.support.damage import DAMAGE, mutations
from tests.support.shapes import BY_NAME, body
from tests.support.steps import (
    SUMMARY,
    compress,
    context,
    holding,
    prune,
    restore_all,
    steering,
    texts,
)

MESSAGES = list(gemini_shapes.messages(STORY))
IDS = [message["id"] for message in MESSAGES]


@pytest.fixture
def shape():
    return BY_NAME["gemini"]


def append(path, *records):
    path.write_bytes(path.read_bytes() + b"".join(body(record) + b"\n" for record in records))


def said(id, text, type="user"):
    return {"id": id, "timestamp": id, "type": type, "content": [{"text": text}]}


def places(path):
    return [message.place for message in open_session(path).history.messages]


def test_both_forms_of_file_read_alike(path, tmp_path):
    (tmp_path / "chat.json").write_bytes(BY_NAME["gemini-json"].content())
    assert context(path) == context(tmp_path / "chat.json")
    assert (
        open_session(tmp_path / "chat.json").resume_command() == open_session(path).resume_command()
    )


def test_a_log_is_known_by_its_header_and_never_read_as_a_plain_list(path):
    whole, content = context(path), path.read_bytes()
    path.write_bytes(b"# a note\n" + content)
    assert context(path) == whole
    path.write_bytes(content.partition(b"\n")[2])
    with pytest.raises(RecallError, match="known format"):
        open_session(path)


def test_a_write_only_appends(path):
    original = path.read_bytes()
    prune(path)
    assert path.read_bytes().startswith(original)


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_log_is_pruned_and_restored_exactly(shape, saved, kind):
    damage, problem = DAMAGE[kind]
    path = saved(damage(shape))
    # A message written twice is an update, and lines that are no record are the host's to skip.
    reported = [problem] if problem not in (None, "duplicate-record") else []
    assert [one.kind for one in open_session(path).problems()] == reported
    with steering(path) as session:
        session.discard("call_2", force=True)
    compress(path, "Then three", "loaves are fine")
    status = open_session(path).status()
    assert (status.blocks, status.staged) == (1, 0)
    assert restore_all(path) == damage(shape)


def test_no_malformed_record_makes_reading_fail(shape, path):
    updates = [
        {"$rewindTo": IDS[-1]},
        {"$set": {"summary": "Rye", "messages": MESSAGES[:2]}},
        {"$patch": {"updates": [MESSAGES[1]], "removeIds": IDS[:1], "orderIds": IDS[:2]}},
    ]
    original = path.read_bytes()
    for record in (*shape.records(STORY[:2]), *updates):
        for mutation in mutations(record):
            path.write_bytes(original + body(mutation) + b"\n")
            assert open_session(path, count=False).history.messages


@pytest.mark.parametrize(
    "removal",
    [
        {"$rewindTo": IDS[5]},
        {"$patch": {"removeIds": [*IDS[5:], *(f"{id}-r" for id in IDS[5:])]}},
        {"$set": {"messages": MESSAGES[:5]}},
    ],
    ids=["rewind", "patch", "set"],
)
def test_what_the_host_has_removed_is_history_but_not_context(shape, path, removal):
    history = texts(path)
    append(path, removal, said("new", "Try again."))
    original = path.read_bytes()
    assert texts(path) == [*history, "Try again."]
    assert places(path) == ["context"] * 5 + ["abandoned"] * 6 + ["context"]
    compress(path, "Then three", "Try again.")
    assert SUMMARY in shape.sent(path) and log(4) not in shape.sent(path)
    assert restore_all(path) == original


def test_a_block_that_the_host_has_removed_does_not_come_back(shape, path):
    compress(path, "Fix it", "loaves are fine")
    append(path, {"$rewindTo": IDS[5]})
    assert places(path) == ["context"] * 5 + ["abandoned"] * 6
    restore_all(path)
    assert places(path) == ["context"] * 5 + ["abandoned"] * 6
    assert NEEDLE in shape.sent(path) and log(4) not in shape.sent(path)


def test_a_compaction_of_a_pruned_log_leaves_the_originals_to_quote(shape, path):
    prune(path)
    present = [one["id"] for one in gemini_shapes.replayed(shape.file.load(path.read_bytes()))]
    thanks = said("b", "Got it. Thanks for the additional context!", "gemini")
    append(path, said("a", "The ovens were tried."), thanks, {"$patch": {"removeIds": present}})
    assert places(path) == ["compacted"] * len(STORY) + ["context"] * 2
    assert context(path)[0] == ("summary", "The ovens were tried.")
    with steering(path) as session:
        session.restore_all()
        session.restore(holding(session, "Fix it").id)
    assert (
        shape.sent(path).count("Fix it") == 1 and "oven" not in shape.sent(path).split("tried.")[1]
    )


def test_a_pruned_json_session_is_restored_after_the_host_has_made_a_log_of_it(
    shape, path, tmp_path
):
    whole, chat = shape.sent(path), tmp_path / "chat.json"
    chat.write_text(json.dumps(gemini_shapes.HEADER | {"messages": MESSAGES}, indent=2))
    prune(chat)
    path.write_bytes(
        shape.plain([gemini_shapes.HEADER, *json.loads(chat.read_bytes())["messages"]])
    )
    status = open_session(path).status()
    assert (status.blocks, status.staged, status.problems) == (1, 0, ())
    restore_all(path)
    assert shape.sent(path) == whole


def test_a_call_whose_input_is_hidden_keeps_its_thought_signature(shape, path):
    call = {"id": "call_3", "name": "bash", "args": STORY[3].arguments}
    content = [{"text": STORY[3].text}, {"functionCall": call, "thoughtSignature": "signed"}]
    append(path, {"$patch": {"updates": [{"id": IDS[3], "content": content}]}})
    with steering(path) as session:
        session.discard("call_3", inputs=True, force=True)
    replayed = gemini_shapes.replayed(shape.file.load(path.read_bytes()))
    part = next(one for one in replayed if one["id"] == IDS[3])["content"][-1]
    assert part["thoughtSignature"] == "signed" and "[RCL:i:" in str(part["functionCall"]["args"])


def test_only_what_was_typed_is_the_users_words(path):
    typed = said("a", "Read @oven.py")
    typed["content"] += [{"text": "\n--- Content from referenced files ---"}, {"text": "x = 1"}]
    editor = said("b", "Here is the user's editor context as a JSON object.")
    append(
        path, said("c", "<session_context>…</session_context>"), typed, editor, said("d", "/help")
    )
    session = open_session(path)
    words = [
        (message.role, [part.said(session.bodies.content(part)) for part in message.parts])
        for message in session.history.context[len(STORY) :]
    ]
    assert words == [("user", ["Read @oven.py", "", ""]), ("note", [""])]


def meaning(path, name, arguments, **response):
    result = [{"functionResponse": {"id": "c", "name": name, "response": response}}]
    call = {"id": "c", "name": name, "args": arguments, "result": result}
    append(path, said("a", "", "gemini") | {"toolCalls": [call]})
    return open_session(path).history.calls["c"][0].meaning


@pytest.mark.parametrize(
    ("name", "arguments", "output", "action"),
    [
        (
            "read_file",
            {"file_path": "/a", "start_line": 3, "end_line": 9},
            "x",
            Read("/a", 3, 9, True),
        ),
        (
            "read_file",
            {"absolute_path": "/a", "offset": 2, "limit": 7},
            "x",
            Read("/a", 3, 9, True),
        ),
        (
            "read_file",
            {"file_path": "/a"},
            "\nIMPORTANT: The file content has been truncated.\n",
            Read("/a"),
        ),
        (
            "replace",
            {"file_path": "/a", "old_string": "x", "new_string": "y\nz"},
            "",
            Edit("/a", "change", 2, 1),
        ),
        (
            "replace",
            {"file_path": "/a", "old_string": "x", "new_string": "y", "allow_multiple": True},
            "",
            Edit("/a"),
        ),
        (
            "run_shell_command",
            {"command": "make", "dir_path": "/b"},
            "Output: ok\nProcess Group PGID: 7",
            Run("make", "/b", "passed"),
        ),
        (
            "run_shell_command",
            {"command": "make"},
            "Output: no\nExit Code: 2\nProcess Group PGID: 7",
            Run("make", "", "failed"),
        ),
        (
            "run_shell_command",
            {"command": "make"},
            "Command is running in background. PID: 7.",
            Run("make", job="7"),
        ),
        (
            "ask_user",
            {"questions": [{"question": "Which?"}]},
            '{"answers":{"0":"Rye"}}',
            Question("Which?", "Rye"),
        ),
    ],
)
def test_each_tool_is_read_as_what_it_did(path, name, arguments, output, action):
    assert meaning(path, name, arguments, output=output).actions == (action,)


def test_a_call_that_the_user_denied_is_refused(path):
    error = "[Operation Cancelled] Reason: User denied execution."
    assert meaning(path, "run_shell_command", {"command": "rm x"}, error=error).refused


def test_a_real_session_is_read_pruned_and_restored(copy_of):
    path = copy_of("corpus/recent/gemini.json")
    original, session = path.read_bytes(), open_session(path)
    assert session.title == "Extension logo/icon not visible in the extension marketplace"
    assert (len(session.history.turns), session.problems()) == (4, [])
    meanings = [call.meaning for calls in session.history.calls.values() for call in calls]
    assert "package.json" in {edit.path for one in meanings for edit in one.of(Edit)}
    assert sum(one.refused for one in meanings) == 1
    with steering(path) as session:
        session.discard("m2..m4", force=True)
        session.compress("m6..m20", summary="Made the icons.", force=True)
    assert (
        sum(
            bool(m["content"] or m.get("toolCalls"))
            for m in json.loads(path.read_bytes())["messages"]
        )
        < 35
    )
    assert restore_all(path) == original


def test_invalid_text_is_found_on_its_own_line_and_mended(shape, saved):
    path = saved(original := DAMAGE["lone-surrogate"][0](shape))
    (problem,) = open_session(path).problems()
    assert rb"\ud83d" in original.split(b"\n")[problem.line - 1]
    with steering(path) as session:
        session.repair()
    assert NEEDLE in shape.sent(path) and "\ud83d" not in shape.sent(path)
    assert open_session(path).problems() == []
    assert restore_all(path) == original
