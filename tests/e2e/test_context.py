"""What we take to be in the context, and how large it may grow, against the real hosts."""

import re

import pytest

from recall_tui import open_session
from tests.e2e.scenes import make_log, next_request, reading, recall
from tests.support import claude_trees as trees
from tests.support.provider.server import Reply

claude = pytest.mark.parametrize("host", ["claude"], indirect=True)


@claude
def test_claude_code_sends_what_is_listed_for_each_unusual_tree(host, server):
    for name, (records, expected) in trees.TREES.items():
        path = trees.write(host.place_for(trees.SESSION), records)
        assert trees.numbers_in(next_request(host, server, str(path)).text) == expected, name


@claude
@pytest.mark.parametrize("name, target, expected", [
    ("the list leaves records out", "m2", [8, 1, 99, 5, 6, 9, 10]),
    ("next hangs from the preserved tail", "m8..m9", [8, 5, 6, 99]),
    ("a result comes before its call", "m2", [99, 4, 5, 6]),
])  # fmt: skip
def test_claude_code_loses_nothing_around_a_block(host, server, name, target, expected):
    path = trees.write(host.place_for(trees.SESSION), trees.TREES[name][0])
    recall(host, "compress", path, target, "--summary", "<99>", "--force", "--write")
    assert trees.numbers_in(next_request(host, server, str(path)).text) == expected


@claude
@pytest.mark.parametrize("name", ["continued", "manual-compact", "microcompact", "result-first"])
def test_claude_code_sends_the_calls_and_results_of_our_context(host, server, shared, name):
    source = shared / f"corpus/recent/claude-{name}.jsonl"
    path = host.place_for(re.search(r'"sessionId":"([^"]+)"', source.read_text())[1])
    path.write_bytes(source.read_bytes())
    session = open_session(path)
    passages = list(session.bodies.passages(session.history.context))
    host.env["DISABLE_AUTO_COMPACT"] = "1"
    host.env["ANTHROPIC_MODEL"] = session.history.about.model
    with server.trusting():
        request = next_request(host, server, str(path))
    blocks = [b for m in request.messages if isinstance(m["content"], list) for b in m["content"]]
    calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
    assert calls == [passage.call_id for passage in passages if passage.kind == "input"]
    text = request.text
    long = [p for p in passages if p.role in ("tool", "summary") and len(p.text) > 500]
    assert [p.id for p in long if p.text[200:400] not in text] == []


@claude
@pytest.mark.parametrize("model", ["", "claude-sonnet-4-6", "claude-sonnet-4-6[1m]"])
def test_the_window_is_the_one_that_claude_code_shows(host, model):
    del host.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"]
    host.env |= {"ANTHROPIC_MODEL": model} if model else {}
    tokens = open_session(host.start("Hello.")).tokens()
    figure, unit = re.search(r"Tokens:.* / (\d+)([km])", host.run("--print", "/context")).groups()
    assert tokens.window == int(figure) * {"k": 1000, "m": 1_000_000}[unit]
    assert not tokens.window_guessed


@claude
def test_an_output_that_claude_code_spilled_is_found_and_shown(host, server):
    log = make_log(host, "alpha", lines=1500)
    server.script(reading(log), Reply("Read."))
    path = host.start("Find the fault.")
    assert log.line not in server.last.text
    session = open_session(path)
    assert log.line in session.show(session.search(f'"{log.line}"').hits[0].id)


@pytest.mark.parametrize("host", ["codex"], indirect=True)
def test_what_a_codex_fork_inherits_is_conversation(host, server):
    server.script(reading(make_log(host, "alpha", lines=400)), Reply("Read."))
    parent = host.start("Find the fault.")
    fork = host.fork(parent, "Try another way.")
    before, after = open_session(parent).tokens(), open_session(fork).tokens()
    assert after.by_kind["inherited"] == pytest.approx(before.current, rel=0.1)
    assert after.current + after.overhead == pytest.approx(server.last.tokens, rel=0.03)
