"""Each kind of damage in each format."""

import json

import pytest

from recall_tui import RecallError, open_session
from recall_tui.hosts import json_document, jsonl
from tests.support.builders import NEEDLE, STORY, Ask, Step, log
from tests.support.damage import DAMAGE, STUB, at, mutations
from tests.support.shapes import SHAPES, body
from tests.support.steps import compress, prune, restore_all, steering, texts

TREES = [shape for shape in SHAPES if shape.parent_field]
# Gemini's log is only ever appended to, so its damage is never mended; see test_gemini.py.
edited_in_place = pytest.mark.parametrize(
    "shape", [shape for shape in SHAPES if shape.name != "gemini"], ids=lambda shape: shape.name
)


FAULTS = [kind for kind, (_, problem) in DAMAGE.items() if problem]


@pytest.fixture(params=DAMAGE)
def kind(request):
    return request.param


@pytest.fixture
def damaged(shape, saved, kind):
    return saved(shape.file.pack(DAMAGE[kind][0](shape)))


def problems(path):
    return [problem.kind for problem in open_session(path).problems()]


@edited_in_place
def test_every_message_is_read_and_the_problem_is_named(damaged, kind):
    session, (_, problem) = open_session(damaged), DAMAGE[kind]
    assert problems(damaged) == ([problem] if problem else [])
    history = "\n".join(texts(damaged))
    assert all(history.count(step.text) == 1 for step in STORY)
    assert session.history.context == session.history.messages
    needle = session.history.calls["call_2"][0].output.message
    assert session.search(NEEDLE, layers=["literal"]).hits[0].id == needle.id


@edited_in_place
def test_pruning_works_and_restoring_gives_the_damage_back(shape, damaged):
    original, known = damaged.read_bytes(), problems(damaged)
    with steering(damaged) as session:
        session.discard("call_2", force=True)
    assert NEEDLE.encode() not in shape.file.unpack(damaged.read_bytes())
    compress(damaged, "Then three", "loaves are fine")
    assert set(problems(damaged)) <= set(known)
    assert restore_all(damaged) == original


@pytest.mark.parametrize("kind", FAULTS)
@edited_in_place
def test_a_repair_makes_the_file_valid_and_undo_takes_it_back(shape, damaged, kind):
    original = damaged.read_bytes()
    with steering(damaged) as session:
        session.repair()
    if kind == "call-without-result" and shape.format in ("opencode", "dsh", "gemini"):
        assert damaged.read_bytes() == original  # these hosts fill in the result themselves
        return
    assert problems(damaged) == []
    sent = shape.sent(damaged)
    assert sent.encode().count(NEEDLE.encode()) == 1 and "Oven two runs hot" in sent
    with steering(damaged) as session:
        session.undo()
    assert damaged.read_bytes() == original


@pytest.mark.parametrize("kind", ["torn-last-line", "torn-line-glued-to-next"])
@edited_in_place
def test_a_problem_names_its_line(shape, damaged):
    lines = shape.file.unpack(damaged.read_bytes()).split(b"\n")
    [problem] = open_session(damaged).problems()
    assert lines[problem.line - 1].startswith(STUB)


@pytest.mark.parametrize("shape", TREES, ids=lambda shape: shape.name)
@pytest.mark.parametrize("problem", ["missing-parent", "parent-cycle"])
def test_a_broken_link_says_what_is_lost_and_a_repair_brings_it_back(shape, saved, problem):
    records = shape.records()
    later = records[-1][shape.parent_field]
    records[at(records, "Fix it")][shape.parent_field] = later if "cycle" in problem else "gone"
    path = saved(shape.plain(records))
    [found] = open_session(path).problems()
    assert found.kind == problem and " 8 messages" in found.message
    with steering(path) as session:
        session.repair()
    assert NEEDLE in shape.sent(path)
    with steering(path) as session:
        session.undo()
    assert path.read_bytes() == shape.plain(records)


def test_text_that_quotes_a_pointer_stays_text(shape, path, saved):
    prune(path)
    sent = shape.sent(path)
    block = sent[sent.index("[RCL:b:") : sent.index("\nThen three")]
    output = sent[sent.index("[RCL:o:") :].partition("\n")[0]
    quoting = (Ask(block), Step(block, "call_6", "grep RCL", output), Step("[RCL:o:000000000000]"))
    saved(shape.grown(path.read_bytes(), sequel=quoting))
    status = open_session(path).status()
    assert (status.blocks, status.staged, status.problems) == (1, 0, ())
    assert restore_all(path) == shape.grown(shape.content(), sequel=quoting)


def test_a_lost_blob_is_named_and_the_rest_still_restores(shape, path):
    with steering(path) as session:
        session.discard("call_1", force=True)
        [pointer] = session.discard("call_2", force=True).pointers
    session._state.blobs.path(pointer[7:-1]).unlink()
    assert problems(path) == ["missing-blob"]
    restore_all(path)
    assert log(1) in shape.sent(path) and pointer in shape.sent(path)


@edited_in_place
def test_no_malformed_record_makes_reading_fail(shape, saved):
    records = shape.records(STORY[:2])
    path = saved(
        shape.file.pack(shape.plain([*records, *(m for r in records for m in mutations(r))]))
    )
    session = open_session(path)
    assert session.status().messages >= len(records)
    assert log(1) in session.show(f"m1..m{len(session.history.messages)}")
    assert session.timeline(whole_history=True)


@pytest.mark.parametrize("depth", [300, 100_000])
def test_nesting_past_the_limit_is_refused(shape, saved, depth):
    records = shape.records()
    arguments = json.dumps(STORY[2].arguments).encode()
    nested = b"[" * depth + b"]" * depth
    plain = shape.plain(records).replace(arguments, b'{"command": %s}' % nested)
    target = body(records[at(records, "oven 1 tray")])
    path = saved(shape.file.pack(plain.replace(target, b'{"deep": %s, %s' % (nested, target[1:]))))
    original = path.read_bytes()
    with pytest.raises(RecallError, match="nested deeper"), steering(path) as session:
        session.discard("call_1", force=True)
    assert path.read_bytes() == original


@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_nesting_up_to_the_limit_works(shape, saved, opening, closing):
    def depth(value):
        inner = value.values() if isinstance(value, dict) else value
        return 1 + max(map(depth, inner), default=0) if isinstance(value, dict | list) else 0

    records = shape.records()
    levels = jsonl.DEEPEST_NESTING - max(map(depth, records))
    nested = opening * levels + b"1" + closing * levels
    arguments = json.dumps(STORY[2].arguments).encode()
    plain = shape.plain(records).replace(arguments, b'{"command": %s}' % nested)
    target = body(records[at(records, "oven 1 tray")])
    nested = opening * 199 + b"1" + closing * 199
    path = saved(shape.file.pack(plain.replace(target, b'{"deep": %s, %s' % (nested, target[1:]))))
    original = path.read_bytes()
    with steering(path) as session:
        assert session.timeline() and session.search("oven").hits
        session.discard("call_1", force=True)
    assert path.read_bytes() != original
    with steering(path) as session:
        session.restore_all()
    assert path.read_bytes() == original


def test_a_record_past_the_longest_is_refused(path, monkeypatch):
    for module in (jsonl, json_document):
        monkeypatch.setattr(module, "LONGEST_LINE", 2000)
    with pytest.raises(RecallError, match="limit of 256 MB"):
        open_session(path)
