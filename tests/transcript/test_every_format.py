"""What holds for every format. A new format joins by a builder and a line in `shapes`."""

import random
import shutil
from contextlib import suppress
from dataclasses import replace

import pytest

from recall_tui import RecallError, hosts, open_session
from tests.support.builders import NEEDLE, SEQUEL, STORY, Ask, Step, log
from tests.support.shapes import SHAPES, body
from tests.support.steps import SUMMARY, compress, holding, prune, restore_all, steering, texts


def test_the_suite_covers_every_format():
    assert {shape.format for shape in SHAPES} == set(hosts.NAMES)


def test_it_is_recognised_by_content_and_read_whole(shape, path):
    session = open_session(path.rename(path.with_name("no-suffix")))
    assert (session.format, session.problems()) == (shape.format, [])
    assert session.history.context == session.history.messages
    assert [session.show(f"m{number}") for number in session.history.turns] == [
        step.text for step in STORY if isinstance(step, Ask)
    ]
    for step in (step for step in STORY if isinstance(step, Step) and step.call):
        [call] = session.history.calls[step.call]
        assert call.tool == "bash"
        assert session.bodies.content(call.input).arguments == step.arguments
        assert session.show(call.output.id) == step.output


def test_a_copy_with_no_plan_has_the_same_bytes(path, tmp_path):
    open_session(path).write(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == path.read_bytes()


def test_a_pruned_file_is_valid_and_hides_what_it_should(shape, path):
    prune(path)
    sent = shape.sent(path)
    for hidden in (NEEDLE, "oven 1", "oven 4", "oven 5", "--slowly", "Why do the loaves"):
        assert hidden not in sent
    for shown in (
        SUMMARY,
        "All sixty trays",
        log(3),
        "Thank you.",
        "[RCL:b:",
        "[RCL:o:",
        "[RCL:i:",
    ):
        assert shown in sent


def test_a_pruned_file_reopens_with_its_whole_history_and_nothing_staged(path):
    history = texts(path)
    prune(path)
    status = open_session(path).status()
    assert texts(path) == history
    assert (status.blocks, status.staged, status.problems) == (1, 0, ())


def test_restoring_everything_gives_the_original_bytes(shape, path):
    prune(path)
    assert restore_all(path) == shape.content()


def test_restoring_keeps_what_the_host_has_added(shape, path, saved):
    prune(path)
    compress(path, "Baking again", "You are welcome")
    saved(shape.grown(path.read_bytes()))
    assert "Golden." in shape.sent(path)
    assert restore_all(path) == shape.grown(shape.content())


def test_an_open_session_takes_in_what_the_host_adds(shape, path):
    session = open_session(path)
    session.discard("call_1", force=True)
    path.write_bytes(shape.grown(path.read_bytes()))
    assert session.refresh()
    assert session.show("call_6") == log(6)
    session.write(force=True)
    assert "oven 1" not in shape.sent(path)
    assert restore_all(path) == shape.grown(shape.content())


def test_the_file_and_the_blobs_are_enough_after_a_move(shape, path, tmp_path):
    prune(path)
    shutil.rmtree(open_session(path)._state.home.plans)
    moved = path.rename(tmp_path / "moved")
    assert open_session(moved).status().blocks == 1
    assert restore_all(moved) == shape.content()


def test_records_that_nothing_touches_keep_their_bytes(shape, path):
    with steering(path) as session:
        session.discard("call_2", force=True)
    pruned = shape.file.unpack(path.read_bytes())
    changed = [record for record in shape.records() if body(record)[1:] not in pruned]
    assert [NEEDLE in str(record) for record in changed] == (
        [] if shape.name == "gemini" else [True]
    )


@pytest.mark.parametrize("words", ["Why do the loaves", "oven 1 tray", "oven 3 tray"])
def test_a_message_comes_out_of_a_block_wherever_it_stands(shape, path, tmp_path, words):
    compress(path, "Why do the loaves", "oven 3 tray")
    with steering(path) as session:
        session.restore(holding(session, words).id)
    sent = shape.sent(path)
    assert words in sent and SUMMARY in sent and NEEDLE not in sent
    assert not open_session(path).staged()
    moved = path.rename(tmp_path / "moved")
    rows = [(row.id, row.range) for row in open_session(moved).timeline()]
    assert rows == [(row.id, row.range) for row in session.timeline()]
    assert restore_all(moved) == shape.content()


def test_blocks_nest_and_open_one_level_at_a_time(shape, path):
    compress(path, "Why do the loaves", "Oven two runs hot", "First the ovens were tried in turn.")
    compress(path, "Fix it, please", "loaves are fine", "Then the second one was recalibrated.")
    with steering(path) as session:
        session.compress("b1..b2", summary="Fixed.", force=True)
    assert "ovens were tried" not in shape.sent(path)
    with steering(path) as session:
        session.restore("b3")
    assert "ovens were tried" in shape.sent(path)
    assert restore_all(path) == shape.content()


def test_call_ids_may_repeat(shape, saved):
    story = tuple(replace(s, call="call_1") if getattr(s, "call", "") else s for s in STORY)
    path = saved(shape.content(story))
    with steering(path) as session:
        session.discard(session.history.calls["call_1"][1].output.id, force=True)
    sent = shape.sent(path)
    assert NEEDLE not in sent and log(1) in sent and log(3) in sent
    assert restore_all(path) == shape.content(story)


def test_any_sequence_of_operations_stays_valid_and_can_be_taken_back(shape, path, saved):
    chance, expected = random.Random(0), shape.content()
    waiting, pruned_rounds = set(OPERATIONS), 0
    for round in range(60):
        with steering(path) as session:
            for name in chance.choices(OPERATIONS, k=3):
                ends = sorted(chance.sample(range(1, len(session.history.messages) + 1), 2))
                before = session.tokens().current
                with suppress(RecallError):
                    _operate(session, name, chance, *ends)
                if session.tokens().current != before:
                    waiting.discard(name)
        sent = shape.sent(path)
        assert sent
        pruned_rounds += "[RCL:" in sent
        assert not open_session(path).staged()
        if round == 2:
            expected = shape.grown(expected, STORY, SEQUEL)
            saved(shape.grown(path.read_bytes(), STORY, SEQUEL))
        if round >= 11 and not waiting:
            break
    assert not waiting, "these operations never changed anything"
    assert pruned_rounds >= 3
    assert restore_all(path) == expected


OPERATIONS = ("discard", "compress", "compress", "restore", "undo")


def _operate(session, name, chance, first, last):
    match name:
        case "discard":
            session.discard(f"m{first}..m{last}", inputs=chance.random() < 0.3, force=True)
        case "compress":
            session.compress(f"m{first}..m{last}", summary="Bread.", force=True)
        case "restore":
            session.restore(f"m{first}")
        case "undo":
            session.undo()
