"""The stubs that a block leaves keep the host's own totals, and are never sent."""

import pytest

from recall_tui.transcript.containers import locate
from recall_tui.usage.charges import recorded_in
from tests.e2e.scenes import POINTER, closing, make_log, next_request, reading, recall, row_of


@pytest.mark.parametrize("host", ["claude", "pi", "opencode", "dsh"], indirect=True)
def test_a_block_keeps_the_bill_and_the_host_sends_no_more(host, server, monkeypatch):
    logs = [make_log(host, name) for name in ("first", "second", "third")]
    server.script(*map(reading, logs), *closing(host))
    session = host.start("Find the fault.")
    spent = recall(host, "usage", session)
    turns = [request for request in server.requests if "Find the fault." in request.text]
    assert recall(host, "usage")["output"] == spent["output"]
    assert spent["calls"] == len(logs) + len(closing(host)) <= len(turns)

    span = f"{row_of(host, session, 'Find the')}..{row_of(host, session, 'step 2')}"
    recall(host, "compress", session, span, "--summary", "All are clean.", "--force", "--write")
    for name in ("HOME", "PATH"):
        monkeypatch.setenv(name, host.env[name])
    seen = recorded_in(locate(session), originals=False)
    assert (len(seen), sum(call.output for call in seen)) == (spent["calls"], spent["output"])

    before = len(server.requests)
    request = next_request(host, server, session)
    assert len(server.requests) == before + 1
    assert POINTER.findall(request.text) == ["b"]
    assert "All read." in request.text and logs[0].line not in request.text
    replies = [message for message in request.body["messages"] if message["role"] == "assistant"]
    assert len(replies) == 2
    assert recall(host, "usage", session)["calls"] == spent["calls"] + 1
