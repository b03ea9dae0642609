"""Each real host makes a session, we steer it, and the host's next request is the proof."""

import threading

import pytest

from tests.e2e.harness import SECONDS
from tests.e2e.scenes import (
    POINTER,
    attempt,
    closing,
    expected_tokens,
    make_log,
    next_request,
    reading,
    recall,
    restore_all,
    row_of,
)
from tests.support.provider.server import Reply

NOTE = "The worker retries without a pause."
SUMMARY = "Read gamma and delta; neither shows the fault."


def test_a_pruned_session_resumes_and_a_restored_one_is_whole_again(host, server):
    logs = [make_log(host, name) for name in ("alpha", "beta", "gamma", "delta", "omega")]
    alpha, beta, gamma, delta, omega = logs
    draft = "a long line of the draft " * 100
    writing = host.shell(f"echo {draft} > draft.txt")
    server.script(reading(alpha, beta), Reply(calls=[writing]), reading(gamma), reading(delta))
    server.script(reading(omega), *closing(host))
    session = host.start("Find the fault.")
    whole = server.last
    assert all(log.line in whole.text for log in logs)
    assert expected_tokens(host, session) == pytest.approx(whole.tokens, rel=0.03)

    span = f"{row_of(host, session, 'gamma')}..{row_of(host, session, 'delta')}"
    recall(host, "discard", session, alpha.call.id)
    recall(host, "discard", session, writing.id, "--input")
    recall(host, "extract", session, beta.call.id, "--note", NOTE)
    recall(host, "compress", session, span, "--summary", SUMMARY)
    recall(host, "write", session)
    expected = expected_tokens(host, session)
    server.script(Reply("It is the retry loop."))
    pruned = next_request(host, server, session, "What did you find?")

    assert sorted(POINTER.findall(pruned.text)) == ["b", "i", "o", "o"]
    assert all(kept in pruned.text for kept in ("Find the fault.", NOTE, SUMMARY, omega.line))
    assert not any(gone in pruned.text for gone in (draft, *(log.line for log in logs[:4])))
    assert expected == pytest.approx(pruned.tokens, rel=0.03)
    assert whole.tokens - expected == pytest.approx(whole.tokens - pruned.tokens, rel=0.05)

    restore_all(host, session)
    restored = next_request(host, server, session)

    assert not POINTER.search(restored.text)
    assert all(back in restored.text for back in (draft, *(log.line for log in logs)))
    assert all(new in restored.text for new in ("What did you find?", "It is the retry loop."))


def test_a_block_can_take_whole_turns_up_to_the_last_message(host, server):
    alpha, beta = make_log(host, "alpha"), make_log(host, "beta")
    server.script(reading(alpha), Reply("Nothing there."), reading(beta), Reply("Nor there."))
    session = host.start("Find the fault.")
    host.resume(session, "Try the other log.")

    span = f"{row_of(host, session, 'Find the fault')}..{row_of(host, session, 'Nor there')}"
    recall(host, "compress", session, span, "--summary", SUMMARY, "--force", "--write")
    pruned = next_request(host, server, session, "What now?")
    assert SUMMARY in pruned.text
    assert not any(gone in pruned.text for gone in (alpha.line, beta.line, "Nothing there."))

    restore_all(host, session)
    restored = next_request(host, server, session).text
    places = [restored.index(text) for text in (alpha.line, beta.line, "Nor there.", "What now?")]
    assert places == sorted(places)


def test_write_refuses_while_the_host_runs_and_works_once_it_has_ended(host, server):
    alpha = make_log(host, "alpha")
    server.script(reading(alpha), *closing(host))
    session = host.start("Find the fault.")
    asked, released = threading.Event(), threading.Event()

    def slow_reply(_):
        asked.set()
        released.wait(SECONDS)
        return Reply("At last.")

    server.script(slow_reply)
    with host.running(*host.arguments("Think hard.", session)) as process:
        assert asked.wait(SECONDS)
        recall(host, "discard", session, alpha.call.id)
        live, refused = recall(host, "status", session)["live"], attempt(host, "write", session)
        released.set()
        process.communicate(timeout=SECONDS)
    assert live
    assert refused.returncode == 1
    assert "-o" in refused.stderr

    recall(host, "write", session)
    request = next_request(host, server, session)
    assert "At last." in request.text
    assert alpha.line not in request.text
