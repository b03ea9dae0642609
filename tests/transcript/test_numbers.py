"""A number keeps its digits wherever its record or request is encoded again."""

import json

import pytest

from recall_tui import open_session
from recall_tui.core.json_values import dumps, dumps_leniently, loads, loads_leniently
from recall_tui.live.proxy.requests import Request
from tests.support.builders import Step
from tests.support.shapes import BY_NAME
from tests.support.steps import prune, restore_all, steering
from tests.support.talk import ROUTES, Steered, field, messages_of, save, story

NUMBERS = "[123456789012345678901234567890,-9223372036854775809,0.12345678901234567890123,1.50,1E5]"
PLACE = "[7007]"


@pytest.fixture
def with_numbers(monkeypatch):
    arguments = property(lambda step: {"command": step.command, "wei": json.loads(PLACE)})
    monkeypatch.setattr(Step, "arguments", arguments)


@pytest.fixture
def file(with_numbers, shape, saved):
    plain = shape.plain(shape.records())
    return saved(shape.file.pack(plain.replace(PLACE.encode(), NUMBERS.encode())))


@pytest.mark.parametrize("text", [NUMBERS, '{"a":[1e999,-0.0,0.0000015,1e-07,0.25,7]}'])
def test_numbers_are_encoded_as_they_were_written(text):
    assert dumps(loads(text)).decode() == text
    cut = f'["\\ud83d é",{text}]'
    assert dumps_leniently(loads_leniently(cut)).decode() == cut


def test_a_hidden_input_keeps_its_short_numbers_and_all_is_restored(shape, file):
    original = file.read_bytes()
    with steering(file) as session:
        assert NUMBERS in session.show(session.history.calls["call_3"][0].input.id)
        session.discard("call_3", inputs=True, force=True)
    content = shape.file.unpack(file.read_bytes()).decode()
    assert "1.2345678901234568e" not in content and "1.5," not in content
    assert restore_all(file) == original


def test_a_file_whose_numbers_were_rounded_after_pruning_is_restored(with_numbers, tmp_path):
    file = tmp_path / "session.jsonl"
    file.write_bytes(original := BY_NAME["claude"].content().replace(b"7007", b"9" * 30))
    prune(file)
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(x.replace(b"9" * 30, b"1e30") if b"RCL" in x else x for x in lines))
    assert restore_all(file) == original
    assert open_session(file).problems() == []


@pytest.mark.parametrize("cut_emoji", ["", "\ud83d"])
@pytest.mark.parametrize("protocol", ROUTES)
def test_a_changed_request_keeps_every_number(with_numbers, tmp_path, protocol, cut_emoji):
    live = Steered(save(tmp_path / "session.jsonl", story()), protocol)
    live.session.discard("m3")
    body = {"user": cut_emoji, "seed": [7007], field(protocol): messages_of(protocol, story())}
    text = json.dumps(body).replace(PLACE, NUMBERS)
    sent = live.conversations.render(Request(ROUTES[protocol], text.encode())).decode()
    assert "[RCL:o:" in sent and sent.count(NUMBERS) == text.count(NUMBERS) > 1
