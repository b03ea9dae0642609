import base64
import statistics
import struct

import pytest

from benchmarks import tokens as benchmark
from recall_tui import open_session
from recall_tui.core.messages import tally
from recall_tui.core.tokens import Scale, Tally
from recall_tui.core.usage import Growth, fit
from recall_tui.store import samples
from recall_tui.transcript.bodies import parsed
from tests.support import builders
from tests.support import claude_trees as trees

OVERHEAD = 20_000


def session_of(tmp_path, records):
    return open_session(trees.write(tmp_path / "s.jsonl", records))


def billed(tmp_path, surplus, parent=0):
    """Sixty long turns, in which call n reports the overhead, our own count and `surplus(n)`."""
    records = trees.talk(1, 120, parent)
    for reply in records[1::2]:
        reply["message"]["usage"] = {}
    sizes = [row.tokens for row in session_of(tmp_path, records).timeline()]
    for call, reply in enumerate(records[1::2]):
        sent = OVERHEAD + sum(sizes[: 2 * call + 1]) + surplus(call)
        reply["message"]["usage"] = {"input_tokens": sent}
    return session_of(tmp_path, records).tokens(), sum(sizes)


def test_a_small_difference_from_the_record_is_a_change_of_overhead(tmp_path):
    tokens, size = billed(tmp_path, lambda call: 4000 * (call > 30))
    assert (tokens.current, tokens.overhead) == pytest.approx((size, OVERHEAD + 4000), abs=100)
    assert tokens.unexplained == 0


def test_much_that_the_file_lacks_is_said_and_is_not_overhead(tmp_path):
    tokens, size = billed(tmp_path, lambda call: 30_000 * (call > 30))
    assert tokens.overhead == pytest.approx(OVERHEAD, abs=100)
    assert tokens.by_kind["unexplained"] == tokens.unexplained == pytest.approx(30_000, abs=100)
    assert tokens.current == pytest.approx(size + 30_000, abs=100)


def test_what_the_host_cleared_only_in_memory_still_counts_and_is_said(tmp_path):
    tokens, size = billed(tmp_path, lambda call: -25_000 * (call > 50))
    assert (tokens.current, tokens.overhead) == pytest.approx((size, OVERHEAD), abs=100)
    assert tokens.unexplained == pytest.approx(-25_000, abs=100)
    assert "unexplained" not in tokens.by_kind


def test_the_missing_start_of_a_conversation_is_not_overhead(tmp_path):
    tokens, _ = billed(tmp_path, lambda call: 60_000, parent=500)
    assert tokens.overhead == 0
    assert tokens.unexplained == pytest.approx(80_000, abs=100)


def test_a_reply_in_several_iterations_had_the_input_of_the_first(tmp_path):
    kinds = ("message", "advisor_message", "message")
    iterations = [{"type": kind, "input_tokens": 30_000 + n} for n, kind in enumerate(kinds)]
    usage = {"input_tokens": 60_002, "iterations": iterations}
    tokens = session_of(tmp_path, [trees.ask(1, 0), trees.reply(2, 1, usage=usage)]).tokens()
    assert tokens.reported == 30_000


@pytest.mark.parametrize("block", [
    {"type": "thinking", "thinking": "", "signature": "A" * 8000},
    {"type": "thinking", "thinking": "In short: knead.", "signature": "A" * 8000},
    {"type": "redacted_thinking", "data": "A" * 8000},
])  # fmt: skip
def test_thinking_that_the_file_leaves_out_is_sized_from_its_signature(block, tmp_path):
    session = session_of(tmp_path, [trees.ask(1, 0), trees.reply(2, 1, content=[block])])
    assert session.scale(session.history.message(2).parts[0].tally) == pytest.approx(2000, abs=100)


@pytest.mark.parametrize("model, size, tokens", [
    ("claude-opus-5", (960, 540), 700),
    ("claude-opus-5", (2356, 1530), 4675),
    ("claude-opus-5", (8000, 8000), 4784),
    ("claude-sonnet-4-5", (2356, 1530), 1600),
])  # fmt: skip
def test_an_image_costs_what_its_model_takes_of_it(model, size, tokens, tmp_path):
    png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", *size) + bytes(40)
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(png).decode()}
    ask = trees.ask(1, 0)
    ask["message"]["content"] = [{"type": "image", "source": source}]
    session = session_of(tmp_path, [ask, trees.reply(2, 1, model=model)])
    assert session.history.total.images == tokens


@pytest.mark.parametrize("kept", [True, False])
def test_the_fit_finds_each_rate_and_whether_old_thinking_is_sent(kept):
    true = Scale(1.4, 1.1, 1.3, 1.2, per_call=70)
    steps, thinking = [], 0
    for n in range(2000):
        added = Tally(n * 37 % 400, n * 53 % 300, n * 71 % 900, n * 97 % 3000, 0, 0, 3, 1 + n % 3)
        thinking += added.thinking
        finished = thinking if n % 10 == 9 else 0
        thinking -= finished
        steps.append(Growth(added, true(added) - (0 if kept else round(finished * 1.2)), finished))
    steps.append(Growth(Tally(text=10, messages=1), 50_000, 0))  # something unrecorded
    fitted = fit(steps, Scale(counts_thinking=not kept))
    assert fitted.counts_thinking is kept
    for kind in (Tally(text=1000), Tally(inputs=1000), Tally(outputs=1000)):
        assert fitted(kind) == pytest.approx(true(kind), rel=0.04)


def test_a_tally_stored_before_calls_were_counted_still_loads():
    assert Tally(*[1, 2, 3, 4, 5, 6, 7]) == Tally(1, 2, 3, 4, 5, 6, messages=7, calls=0)


@pytest.mark.parametrize("name", [
    "claude/37f83ec9-f2ea-42a9-925e-0d5c105cb6e8.jsonl",
    "claude/cb2e607c-c758-415a-8b45-c49e4631906a.jsonl",
    "pi/before-compaction.jsonl",
    "recent/claude-attachments.jsonl",
    "recent/claude-continued.jsonl",
    "recent/claude-manual-compact.jsonl",
    "recent/codex-code-mode.jsonl",
    "recent/codex-shell.jsonl",
    "recent/opencode-a.json",
    "recent/pi-v3.jsonl",
])  # fmt: skip
def test_real_growth_is_predicted_and_a_short_message_is_small(name, copy_of, exact_tokens):
    session = open_session(copy_of(f"corpus/{name}"))
    assert statistics.median(benchmark.growth_errors(session)) <= 0.05
    assert session.scale(Tally(text=6, messages=1)) <= 20  # "Excellent work, thank you!"


def test_iterations_are_not_added_up(copy_of):
    tokens = open_session(copy_of("cases/usage-iterations.jsonl")).tokens()
    assert tokens.current + tokens.overhead == pytest.approx(103_000, rel=0.02)
    assert tokens.window == 200_000


def test_codexs_own_count_sizes_encrypted_reasoning_also_when_it_comes_later(tmp_path):
    story = [builders.Ask("Why?"), builders.Step("Because.", thinking="Hm.")]
    path = trees.write(tmp_path / "s.jsonl", builders.codex(story))
    session = open_session(path)
    usage = {"input_tokens": 5000, "reasoning_output_tokens": 3000}
    count = {"type": "token_count", "info": {"last_token_usage": usage}}
    trees.write(path, [*builders.codex(story), {"type": "event_msg", "payload": count}])
    session.refresh()
    assert session.history.total.thinking == open_session(path).history.total.thinking == 3000


@pytest.mark.parametrize("name", ["attachments", "manual-compact", "result-first"])
def test_a_reply_that_thinks_is_about_the_size_that_was_billed(name, copy_of, exact_tokens):
    """The fit never sees output tokens, so they check the rows independently."""
    session, replies, errors = open_session(copy_of(f"corpus/recent/claude-{name}.jsonl")), {}, []
    for message in session.history.context:
        replies.setdefault(message.reply, []).append(message)
    for reply in (messages for id, messages in replies.items() if id):
        if tally(reply).thinking > 300:
            billed = parsed(reply[-1].record)["message"]["usage"]["output_tokens"]
            errors.append(abs(session.scale(tally(reply)) / billed - 1))
    assert statistics.median(errors) < 0.08


def test_the_error_of_an_estimate_is_not_taken_for_something_unexplained():
    tokens = open_session(samples.folder() / "long.jsonl").tokens()
    assert tokens.estimated
    assert tokens.unexplained == 0
