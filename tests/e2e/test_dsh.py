"""What is particular to DSH: it checks its whole log on loading, and builds on its numbers."""

from pathlib import Path

import pytest

from tests.e2e.scenes import (
    closing,
    expected_tokens,
    make_log,
    next_request,
    reading,
    recall,
    row_of,
)

pytestmark = pytest.mark.parametrize("host", ["dsh"], indirect=True)


def test_a_restore_gives_the_compressed_bytes_back_with_those_appended(host, server):
    alpha, beta = make_log(host, "alpha"), make_log(host, "beta")
    server.script(reading(alpha), reading(beta), *closing(host))
    session = host.start("Find the fault.")
    original = Path(session).read_bytes()

    recall(host, "discard", session, beta.call.id)
    recall(host, "compress", session, f"m1..{row_of(host, session, 'alpha')}", "--force", "--write")
    pruned = Path(session).read_bytes()
    assert beta.line not in next_request(host, server, session).text
    appended = Path(session).read_bytes().removeprefix(pruned)

    recall(host, "restore", session, "--all", "--write")
    assert Path(session).read_bytes() == original + appended


def test_a_log_still_loads_when_the_host_has_compacted_over_a_block_that_we_then_restore(
    host, server
):
    logs = [make_log(host, f"part{letter}", lines=80) for letter in "abcdefghijklmnop"]
    server.script(*map(reading, logs), *closing(host))
    session = host.start("Find the fault.")
    recall(host, "compress", session, f"m1..{row_of(host, session, 'partb')}", "--force", "--write")
    host.window = expected_tokens(host, session) + 2000
    host.configure(server.url)
    assert logs[2].line not in next_request(host, server, session).text

    recall(host, "restore", session, "--all")
    recall(host, "restore", session, logs[0].call.id, "--write")
    request = next_request(host, server, session)

    assert logs[0].line in request.text
    assert logs[1].line not in request.text
