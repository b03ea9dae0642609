"""Sessions that the host can load, but whose next request its provider refuses."""

import json
import os
from dataclasses import replace

import pytest

from recall_tui import open_session
from recall_tui.core.operations import from_json, to_json
from recall_tui.session.diagnosis import last_error
from tests.support import builders
from tests.support.builders import Ask, Step
from tests.support.media import BMP, GIF, HTML, pdf, png
from tests.support.refusals import ASKED, BINDING, CLAUDE, GPT, attach, failing, objects, story
from tests.support.shapes import BY_NAME

MB = 1 << 20
LARGE = png(padding=80_000)


@pytest.fixture
def save(tmp_path):
    def save(name, records):
        shape = BY_NAME[name]
        path = tmp_path / f"session{shape.file.suffix}"
        path.write_bytes(shape.file.pack(shape.plain(records)))
        os.utime(path, (0, 0))
        return path

    return save


def kinds(path):
    return [problem.kind for problem in open_session(path).problems()]


def mended(path):
    """The file's text after a repair, which is then shown to be one step that loses nothing."""
    original, session = path.read_bytes(), open_session(path)
    problems = session.problems()
    session.repair()
    assert session.problems() == []
    session.undo()
    assert (session.problems(), session.staged()) == (problems, [])
    session.redo()
    session.write()
    repaired = path.with_name(f"repaired-{path.name}")
    repaired.write_bytes(path.read_bytes())
    moved = open_session(path.rename(path.with_name(f"moved-{path.name}")))
    assert (moved.problems(), moved.staged()) == ([], [])
    moved.restore_all()
    moved.write()
    assert moved.path.read_bytes() == original
    return repaired


WITH_MEDIA = ["claude", "pi", "opencode", "openai-lines", "responses-lines", "anthropic-request"]
ANTHROPIC = ["claude", "pi", "opencode", "anthropic-request"]
WITH_ERRORS = ["claude", "pi", "codex", "opencode", "dsh"]


@pytest.mark.parametrize("name", WITH_MEDIA)
@pytest.mark.parametrize(
    "data",
    [HTML, png()[:60], "", LARGE[:-400], LARGE[:50_000] + "[...cut]" + LARGE[50_000:]],
    ids=len,
)
def test_a_corrupt_image_goes_and_the_text_beside_it_stays(save, name, data):
    path = save(name, attach(story(name), ("image/png", data)))
    assert kinds(path) == ["bad-image"]
    written = mended(path).read_text()
    assert "image/png" not in written
    assert "oven 1 tray 59" in written


@pytest.mark.parametrize("name", WITH_MEDIA)
def test_sound_images_are_no_problem(save, name):
    files = ("image/png", png(7999, 1)), ("image/gif", GIF), ("image/png", png(padding=6 * MB))
    assert kinds(save(name, attach(story(name), *files))) == []


@pytest.mark.parametrize("name", ANTHROPIC)
@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ([("image/jpeg", png())], "bad-image"),
        ([("image/bmp", BMP)], "bad-image"),
        ([("image/png", png(8001, 1))], "large-image"),
        ([("image/png", png(2001, 1))] * 21, "large-image"),
    ],
)
def test_some_images_are_a_problem_only_for_anthropic(save, name, files, kind):
    path = save(name, attach(story(name), *files))
    assert kinds(path) == [kind]
    mended(path)
    if name != "anthropic-request":
        assert kinds(save(name, attach(story(name, model="kimi-k2"), *files))) == []


@pytest.mark.parametrize(
    ("data", "found"),
    [
        (pdf(100), []),
        (pdf(password=""), []),
        (pdf(601), ["large-document"]),
        (pdf(password="secret"), ["bad-document"]),
        (pdf()[:200], ["bad-document"]),
        (HTML, ["bad-document"]),
    ],
    ids=["sound", "restricted", "long", "locked", "cut", "html"],
)
def test_a_document_is_a_problem_only_if_it_is_unreadable_or_too_long(save, data, found):
    path = save("claude", attach(story("claude"), ("application/pdf", data), kind="document"))
    assert kinds(path) == found
    assert not found or "application/pdf" not in mended(path).read_text()


def with_a_picture_in_each_request(records, data):
    for one in objects(records):
        if one.get("role") == "user" and isinstance(one["content"], list):
            one["content"].append({"type": "image", "mimeType": "image/png", "data": data})
    return records


@pytest.mark.parametrize(("count", "edge", "left"), [(103, 8, 100), (23, 2400, 20)])
def test_of_too_many_images_only_the_oldest_go(save, count, edge, left):
    steps = [step for n in range(count) for step in (Ask(f"Look {n}."), Step("Seen."))]
    path = save("pi", with_a_picture_in_each_request(story("pi", steps), png(edge, 1)))
    assert len(kinds(path)) == 1
    asks = [line for line in mended(path).read_text().splitlines() if "Look" in line]
    assert ["image/png" in line for line in asks] == [False] * (count - left) + [True] * left


def test_a_refusal_lowers_a_limit_to_what_it_names(save):
    records = attach(story("claude", ASKED), ("image/png", png(padding=5 * MB)))
    assert kinds(save("claude", records)) == []
    path = save("claude", failing("claude", records, "image exceeds 5 MB maximum"))
    assert kinds(path) == ["large-image", "provider-error"]
    mended(path)


def test_what_the_host_mends_counts_only_once_it_was_refused(save):
    records = attach(story("codex", ASKED), ("image/png", HTML))
    assert kinds(save("codex", records)) == []
    path = save("codex", failing("codex", records, "The data does not represent a valid image."))
    assert kinds(path) == ["bad-image", "provider-error"]
    mended(path)


def test_an_image_that_looks_sound_but_was_never_accepted_is_suspect(save):
    records = with_a_picture_in_each_request(story("pi", ASKED), png())
    path = save("pi", failing("pi", records, "Could not process image"))
    assert kinds(path) == ["bad-image", "provider-error"]
    assert mended(path).read_text().count("image/png") == 3


def test_what_is_not_sent_is_no_problem_and_a_pin_holds(save):
    session = open_session(save("claude", attach(story("claude"), ("image/png", HTML))))
    session.compress("m1..m5", summary="Two ovens.")
    assert session.problems() == []
    session.undo()
    session.pin("call_1")
    change = session.repair()
    assert not change.targets
    assert "unpin" in change.skipped[0]


def with_ids(id):
    return [replace(s, call=id) if isinstance(s, Step) and s.call else s for s in builders.STORY]


def loaded(name, path):
    file = BY_NAME[name].file
    return file.load(file.unpack(path.read_bytes()))


def pairs(name, path):
    seen = list(BY_NAME[name].reading(loaded(name, path)))
    return [[one.call for one in seen if one.kind == kind] for kind in ("call", "result")]


@pytest.mark.parametrize("name", [*ANTHROPIC, "pi-v1", "dsh", "dsh-v4-raw"])
def test_repeated_call_ids_are_made_unique_for_anthropic(save, name):
    path = save(name, story(name, with_ids("same")))
    assert kinds(path) == ["duplicate-call-id"] * 4
    calls, results = pairs(name, mended(path))
    assert calls == results
    assert (calls[0], len(set(calls))) == ("same", 5)


@pytest.mark.parametrize("name", ["openai-lines", "codex", "pi", "opencode", "claude"])
def test_repeated_call_ids_are_sound_elsewhere(save, name):
    assert kinds(save(name, story(name, with_ids("functions.bash:0"), GPT))) == []


@pytest.mark.parametrize(
    ("name", "model", "old", "new", "kind"),
    [
        ("claude", CLAUDE, "call_2", "functions.bash:0", "bad-call-id"),
        ("anthropic-request", CLAUDE, "call_2", "a|b", "bad-call-id"),
        ("codex", GPT, "call_2", "c" * 65, "long-call-id"),
        ("responses-lines", GPT, "call_2", "c" * 65, "long-call-id"),
        ("opencode", GPT, "call_2", "c" * 65, "long-call-id"),
        ("claude", CLAUDE, "bash", "b" * 201, "bad-tool-name"),
        ("pi", CLAUDE, "bash", "b" * 201, "bad-tool-name"),
        ("codex", GPT, "bash", "b" * 129, "bad-tool-name"),
        ("codex", GPT, "./bake 1", " " * MB, "long-input"),
    ],
    ids=lambda value: value[:20],
)
def test_an_id_name_or_input_that_the_provider_refuses_is_replaced(
    save, name, model, old, new, kind
):
    path = save(name, json.loads(json.dumps(story(name, model=model)).replace(old, new)))
    assert set(kinds(path)) == {kind}
    repaired = mended(path)
    assert new not in repaired.read_text()
    assert "oven 2 tray 59" in BY_NAME[name].sent(repaired)


def test_a_tool_name_with_a_dot_counts_once_it_was_refused(save):
    records = json.loads(json.dumps(story("codex", ASKED)).replace("bash", "my.bash"))
    assert kinds(save("codex", records)) == []
    said = "Invalid 'input[3].name': string does not match pattern."
    assert mended(save("codex", failing("codex", records, said))).read_text().count("my_bash") == 5


@pytest.mark.parametrize("model", [CLAUDE, BINDING])
def test_a_signature_that_is_refused_takes_all_thinking_out(save, model):
    records = failing(
        "claude", story("claude", ASKED, model), "Invalid `signature` in `thinking` block"
    )
    path = save("claude", records)
    assert kinds(path) == ["refused-thinking", "provider-error"]
    assert "Try each oven." not in mended(path).read_text()


@pytest.mark.parametrize("fault", ["image", "id", "signature"])
def test_a_repair_takes_out_the_reasoning_that_it_invalidates(save, fault):
    steps = with_ids("same") if fault == "id" else builders.STORY
    records = story(
        "claude", [*steps, Ask("More?"), Step("No.", thinking="Bound to it all.")], BINDING
    )
    if fault == "image":
        attach(records, ("image/png", HTML))
    if fault == "signature":
        records[1]["message"]["content"][0]["signature"] = ""
    written = mended(save("claude", records)).read_text()
    assert "Bound to it all." not in written
    assert ("Try each oven." in written) == (fault != "signature")


def test_a_repair_of_the_released_version_mends_only_what_it_did_then(save):
    records = attach(story("claude", with_ids("call_1")), ("image/png", HTML))
    session = open_session(save("claude", records))
    before = session.problems()
    with session.change("repair") as draft:
        draft.add("line 1", from_json({"op": "repair", "at": draft.now}))
    assert to_json(draft.operations[0]) == {"op": "repair", "at": draft.now}
    session.write()
    assert open_session(session.path).problems() == before


def test_one_step_also_mends_what_a_broken_link_had_cut_off(save):
    records = attach(story("claude"), ("image/png", HTML))
    records[8]["parentUuid"] = "gone"
    path = save("claude", records)
    assert kinds(path) == ["missing-parent"]
    assert "image/png" not in mended(path).read_text()


def test_a_new_id_survives_pruning_and_a_second_repair(save):
    session = open_session(save("claude", story("claude", with_ids("same"))))
    session.repair()
    session.discard("m5")
    session.compress("m1..m3", summary="Oven one.")
    session.write()
    calls, results = pairs("claude", session.path)
    assert calls == results
    assert len(set(calls)) == 4
    assert not open_session(session.path).repair().targets


SERVER_CALL = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
SERVER_RESULT = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}


@pytest.mark.parametrize("name", ["claude", "anthropic-request"])
@pytest.mark.parametrize(
    ("call_in", "result_in", "sound"),
    [
        (0, 0, True),
        (0, 1, True),
        (-1, None, True),
        (3, 4, False),
        (3, None, False),
        (None, 1, False),
    ],
)
def test_a_server_tools_call_and_result_stay_together(save, name, call_in, result_in, sound):
    records = story(name)
    replies = [one["content"] for one in objects(records) if one.get("role") == "assistant"]
    if result_in is not None:
        replies[result_in].insert(-1, SERVER_RESULT)
    if call_in is not None:
        replies[call_in].insert(-2, SERVER_CALL)
    path = save(name, records)
    assert kinds(path) == ([] if sound else ["split-server-tool"])
    assert sound or not any(
        "srvtoolu_1" in one.values() for one in objects(loaded(name, mended(path)))
    )


@pytest.mark.parametrize("name", ["claude", "anthropic-request"])
@pytest.mark.parametrize("signature", [{}, {"signature": ""}, {"signature": None}])
def test_unsigned_thinking_is_left_out(save, name, signature):
    records = story(name)
    thinking = next(one for one in objects(records) if one.get("type") == "thinking")
    del thinking["signature"]
    thinking |= signature
    path = save(name, records)
    assert kinds(path) == ["unsigned-thinking"]
    session = open_session(path)
    assert session.repair().saved > 0
    session.undo()
    sent = BY_NAME[name].sent(mended(path))
    assert "Oven one first." in sent
    assert "Try each oven." not in sent
    assert "RCL" not in sent


@pytest.mark.parametrize(("name", "model"), [("pi", CLAUDE), ("claude", "glm-5")])
def test_unsigned_thinking_is_sound_where_it_is_not_sent_or_not_checked(save, name, model):
    records = json.loads(json.dumps(story(name, model=model)).replace("c2lnbmVk", ""))
    assert kinds(save(name, records)) == []


def test_an_empty_text_in_a_log_for_anthropic_is_replaced(save):
    records = story("anthropic-request")
    records[1]["content"][1]["text"] = "\n\n"
    path = save("anthropic-request", records)
    assert kinds(path) == ["empty-text"]
    assert "oven 1 tray 59" in BY_NAME["anthropic-request"].sent(mended(path))


@pytest.mark.parametrize("name", WITH_ERRORS)
def test_an_overloaded_provider_is_shown_but_is_no_problem(save, name):
    session = open_session(save(name, failing(name, story(name, ASKED), "Overloaded", 529)))
    assert session.problems() == []
    assert "529 Overloaded" in last_error(session).message


def test_a_refusal_that_a_reply_has_followed_is_over(save):
    records = failing("pi", story("pi", ASKED), "Could not process image")
    reply = {**records[-3], "id": "later", "parentId": "failed", "timestamp": builders.stamp(1000)}
    session = open_session(save("pi", [*records, reply]))
    assert (session.problems(), last_error(session)) == ([], None)


@pytest.mark.parametrize(
    ("case", "kind", "line"),
    [
        ("not-an-image", "bad-image", 11),
        ("unsigned-thinking", "unsigned-thinking", 6),
        ("duplicate-call-id", "duplicate-call-id", 4),
        ("split-server-tool", "split-server-tool", 6),
    ],
)
def test_a_reported_refusal_is_traced_to_its_line_and_repaired(copy_of, case, kind, line):
    path = copy_of(f"cases/{case}.jsonl")
    os.utime(path, (0, 0))
    cause, error = open_session(path).problems()
    assert (cause.kind, cause.line, error.kind) == (kind, line, "provider-error")
    assert error.message.endswith(f"on line {line}")
    mended(path)


def test_a_corrupt_image_in_a_gemini_response_is_found_and_goes(save):
    records = story("gemini-json", ASKED)
    response = next(one for one in objects(records) if "functionResponse" in one)
    response["functionResponse"]["parts"] = [
        {"inlineData": {"mimeType": "image/png", "data": HTML}}
    ]
    said = '[API Error: {"error": {"message": "Bad image.", "status": "INVALID_ARGUMENT"}}]'
    error = {**records[-1], "id": "failed", "type": "error", "content": said}
    path = save("gemini-json", [*records, error])
    assert kinds(path) == ["bad-image", "provider-error"]
    assert HTML not in mended(path).read_text()
