"""Each kind of damage in each format."""

import codecs
import json
from dataclasses import replace

import pytest

from recall_tui import RecallError, open_session
from recall_tui.hosts import json_document, jsonl
from tests.support.builders import NEEDLE, STORY, Ask, Step, log
from tests.support.shapes import SHAPES, Document, body
from tests.support.steps import compress, prune, restore_all, steering, texts

TREES = [shape for shape in SHAPES if shape.parent_field]
# Gemini's log is only ever appended to, so its damage is never mended; see test_gemini.py.
edited_in_place = pytest.mark.parametrize(
    "shape", [shape for shape in SHAPES if shape.name != "gemini"], ids=lambda shape: shape.name
)
STUB = b'{"type": "note", "half": {"a record": "cut sho'


def at(records, words):
    return next(index for index, record in enumerate(records) if words in str(record))


def with_prefix(prefix):
    """Debris before the record in the middle of the story."""

    def damage(shape):
        target = body(shape.records()[at(shape.records(), "Oven two runs hot")])
        return shape.plain(shape.records()).replace(target, prefix + target)

    return damage


def with_text(escaped):
    return lambda shape: shape.plain(shape.records()).replace(b"ERROR ", b"ERROR " + escaped)


def torn_last_line(shape):
    whole = shape.plain(shape.records())
    if isinstance(shape.file, Document):
        return whole.removesuffix(shape.file.closing) + b",\n" + STUB
    return whole + STUB


def twice(words):
    def damage(shape):
        records = shape.records()
        index = at(records, words)
        return shape.plain([*records[: index + 1], *records[index:]])

    return damage


def unknown_records(shape):
    records = shape.records()
    strangers = [{"type": "from-the-future", "message": 7, "data": [], "payload": None}, {}]
    index = at(records, "Then three")
    return shape.plain([*records[:index], *strangers, *records[index:]])


def call_without_result(shape):
    story = [replace(s, output=None) if getattr(s, "call", "") == "call_3" else s for s in STORY]
    return shape.plain(shape.records(story))


def reworked(change):
    return lambda shape: change(shape.plain(shape.records()))


# Each kind, and the problem that it is reported as.
DAMAGE = {
    "torn-last-line": (torn_last_line, "torn-line"),
    "torn-line-glued-to-next": (with_prefix(STUB), "torn-line"),
    "nul-run": (with_prefix(b"\0" * 300 + b"\n"), "nul-run"),
    "lone-surrogate": (with_text(rb"\ud83d "), "lone-surrogate"),
    "invalid-utf-8": (with_text(b"\xff\xc3 "), "lone-surrogate"),
    "written-twice": (twice(NEEDLE), "duplicate-record"),
    "call-without-result": (call_without_result, "call-without-result"),
    "line-separators": (with_text("\u2028 \u2029 \x85 ".encode()), None),
    "special-token": (with_text(b"<|endoftext|> "), None),
    "markup-and-escapes": (with_text(rb"[/bold] \u001b]0;title\u0007 \u001b[2J "), None),
    "byte-order-mark": (reworked(lambda whole: codecs.BOM_UTF8 + whole), None),
    "crlf": (reworked(lambda whole: whole.replace(b"\n", b"\r\n")), None),
    "cr": (reworked(lambda whole: whole.replace(b"\n", b"\r")), None),
    "blank-lines": (reworked(lambda whole: b"\n" + whole.replace(b"\n", b"\n \n\n")), None),
    "no-final-newline": (reworked(bytes.rstrip), None),
    "unknown-records": (unknown_records, None),
}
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


def mutations(value):
    """The value with each field in turn missing, or of another type."""
    for key in value if isinstance(value, dict) else range(len(value)):
        changes = list(mutations(value[key])) if isinstance(value[key], dict | list) else []
        for change in [None, 7, "text", [None], {"type": []}, *changes]:
            changed = value.copy()
            changed[key] = change
            yield changed
        changed = value.copy()
        del changed[key]
        yield changed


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
