"""The export of the context, against an independent reading of the file that a write then gives."""

import json

import orjson
import pytest
from markdown_it import MarkdownIt

from recall_tui import open_session
from recall_tui.session.export import export
from recall_tui.store.home import Home
from recall_tui.store.samples import scratch_copy
from tests.session.export.test_export import Page
from tests.support.builders import STORY, Ask, Step
from tests.support.shapes import BY_NAME
from tests.support.signing_agent import call


def fenced(session):
    tokens = MarkdownIt().parse("".join(export(session)))
    return [token.content.rstrip() for token in tokens if token.type == "fence"]


def in_the_file(name, path):
    """Each text that the host would send, with a call's arguments as the export lays them out."""
    shape, texts = BY_NAME[name], []
    for seen in shape.reading(shape.file.load(shape.file.unpack(path.read_bytes()))):
        if seen.kind != "call":
            texts.append(seen.text.rstrip())
            continue
        values = {
            k: v if type(v) is str else orjson.dumps(v).decode()
            for k, v in json.loads(seen.text).items()
        }
        lines = (f"{k}:\n{v}" if "\n" in v else f"{k}: {v}" for k, v in values.items())
        texts.append("\n".join(lines).rstrip() or "{}")
    return texts


def check(name, session):
    """Before the write, after it, and once the session is opened again. Gives the text."""
    staged = fenced(session)
    session.write(force=True)
    written = in_the_file(name, session.path)
    # A format may join a quote to the message before it, and has reasoning that is not text.
    assert lines(staged) == [line for line in lines(written) if line not in opaque(session)]
    assert fenced(session) == fenced(open_session(session.path, count=False)) == staged
    return "\n".join(staged)


def lines(texts):
    return sorted(line for text in texts for line in text.split("\n") if line)


def opaque(session):
    records = (json.loads(record.body()) for record in session.history.records)
    return {record.get("payload", record).get("encrypted_content") for record in records}


@pytest.mark.parametrize("name", BY_NAME)
def test_blocks_pointers_and_hidden_inputs_are_as_in_the_written_file(name, save):
    long = Step("Writing it.", "call_long", "echo " + "a long command " * 99, "done")
    path = save(name, content=BY_NAME[name].content([*STORY, Ask("Go on."), long]))
    session = open_session(path, count=False)
    session.extract("call_5", note="The fifth is hot.", force=True)
    session.discard("call_long", inputs=True, force=True)
    first = session.history.turns[0]
    session.compress(f"m{first}..m{first + 4}", summary="Tried the *ovens*.", force=True)
    text = check(name, session)
    assert all(f"[RCL:{letter}:" in text for letter in "boi")
    assert "a long command" not in text + "".join(export(session, "html"))
    page = Page("".join(export(session, "html")))
    assert all(piece in page.text for piece in fenced(session))


def test_a_block_has_the_hash_that_a_later_pin_gives_it(save, prune):
    session = prune(save(), write=False)
    planned = session.view.blocks[0].op.blob
    session.pin("call_1")
    blobs = set(Home.locate().blobs.rglob("*"))
    assert planned not in "".join(export(session))
    assert set(Home.locate().blobs.rglob("*")) == blobs
    check("pi", session)


def test_the_statement_of_where_things_stand_has_its_pointer(tmp_path):
    session = open_session(scratch_copy("long", tmp_path), count=False)
    session.prune("10%")
    assert "[RCL:q:" in check("claude", session)
    assert "Where things stand" in "".join(export(session))


def test_reasoning_that_a_change_makes_invalid_is_not_there(agent):
    session = agent.open()
    session.discard(call("b"))
    text = check("claude", session)
    assert "a is worth a thought" in text and "c is worth a thought" not in text
    assert "Reasoning is left out here" in "".join(export(session))


@pytest.mark.parametrize("lost", ["tool_call_id", "tool_calls"])
def test_what_a_repair_puts_in_is_there(lost, save):
    shape = BY_NAME["openai-lines"]
    records = shape.records()
    records.remove(next(record for record in records if lost in record))
    session = open_session(save(shape.name, content=shape.plain(records)), count=False)
    assert session.repair().targets
    text = check(shape.name, session)
    assert "never recorded" in text or "whose call is lost" in text
