"""A host compacts by itself when its window is full. We forestall that, and reach behind it."""

import shutil

import pytest

from tests.e2e.scenes import (
    POINTER,
    closing,
    expected_tokens,
    make_log,
    next_request,
    reading,
    recall,
    row_of,
)
from tests.support.provider.server import Reply


@pytest.fixture
def logs(host):
    return [make_log(host, f"part{letter}", lines=250) for letter in "abcdefghijklmnopqrst"]


@pytest.fixture
def full(host, server, logs):
    """A session of 100,000 tokens or more, and a host whose window has just room for it."""
    server.script(*map(reading, logs), *closing(host))
    session = host.start("Find the fault.")
    assert logs[0].line in server.last.text
    host.window = server.last.tokens + 2000
    host.configure(server.url)
    return session


def test_a_full_session_is_not_compacted_once_it_is_pruned(host, server, logs, full, tmp_path):
    """Left as it is, it is compacted: see the next test."""
    saved = shutil.copytree(host.home, tmp_path / "saved", symlinks=True)

    def resumed():
        before = len(server.requests)
        request = next_request(host, server, full)
        assert len(server.requests) == before + 1
        return request

    recall(host, "discard", full, *(log.call.id for log in logs[1:]), "--write")
    request = resumed()
    assert logs[0].line in request.text
    assert len(POINTER.findall(request.text)) == len(logs) - 1

    # Again, with a block that takes the last reply, and with it the last record of usage.
    shutil.rmtree(host.home)
    saved.rename(host.home)
    host.env["RECALL_HOME"] = str(tmp_path / "another store")
    span = f"{row_of(host, full, 'partb')}..{row_of(host, full, 'All read')}"
    recall(host, "compress", full, span, "--summary", "All are clean.", "--force", "--write")
    assert POINTER.findall(resumed().text).count("b") == 1


def test_a_compacted_session_can_be_pruned_and_quoted_from(host, server, logs, full):
    assert logs[0].line not in next_request(host, server, full).text
    later, last = make_log(host, "later"), make_log(host, "last")
    server.script(reading(later), reading(last), *closing(host)[:-1], Reply("Still nothing."))
    whole = next_request(host, server, full, "Read the new logs.")
    assert expected_tokens(host, full) == pytest.approx(whole.tokens, rel=0.03)

    row = row_of(host, full, "Reading last")
    recall(host, "discard", full, later.call.id)
    recall(host, "compress", full, f"{row}..{row}", "--summary", "The last log is clean.")
    recall(host, "restore", full, logs[0].call.id, "--write")
    expected = expected_tokens(host, full)
    request = next_request(host, server, full, "Look at the first log again.")

    # DSH has no room for a new message, so there the quote joins the user's latest.
    before = "Read the new logs." if host.name == "dsh" else "Still nothing."
    assert request.text.index(before) < request.text.index(logs[0].line)
    assert sorted(POINTER.findall(request.text)) == ["b", "o", "q"]
    assert not any(log.line in request.text for log in (logs[1], later, last))
    # The quote is a quarter of the request, and no call has yet shown what such text costs.
    assert expected == pytest.approx(request.tokens, rel=0.06)
