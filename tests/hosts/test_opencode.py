"""What is particular to OpenCode's export. Its store is tested with the host, in tests/e2e."""

import pytest

from recall_tui import RecallError, open_session
from tests.support.builders import NEEDLE, STORY, Ask, Step
from tests.support.shapes import BY_NAME
from tests.support.steps import prune, restore_all, steering

pytestmark = pytest.mark.parametrize("shape", [BY_NAME["opencode"]], ids=["opencode"])


def in_context(path):
    return [message.id for message in open_session(path).history.context]


@pytest.mark.parametrize(
    ("tail", "context"),
    [({}, ["m12", "m13"]), ({"tail_start_id": "msg_0010"}, ["m12", "m10", "m11", "m13"])],
)
def test_a_compaction_keeps_only_its_tail_and_the_rest_can_be_quoted(shape, saved, tail, context):
    *records, request, summary, later = shape.records(
        (*STORY, Ask("-"), Step("So far."), Ask("Go on."))
    )
    request["parts"][0] |= {"type": "compaction", **tail}
    summary["info"] |= {"summary": True, "finish": "stop"}
    original = shape.plain([*records, request, summary, later])
    path = saved(original)
    assert in_context(path) == context
    with steering(path) as session:
        session.restore("call_2")
    assert NEEDLE in shape.sent(path).partition("Go on.")[2]
    assert restore_all(path) == original


def test_what_the_user_undid_and_a_failed_reply_are_not_sent(shape, saved):
    header, *messages = shape.records()
    messages[1]["info"]["error"] = {"name": "APIError"}
    messages[2]["info"]["error"] = {"name": "MessageAbortedError"}
    path = saved(shape.plain([header | {"revert": {"messageID": "msg_0006"}}, *messages]))
    assert in_context(path) == ["m1", "m3", "m4", "m5"]


def test_an_output_that_the_host_cleared_costs_little_and_can_still_be_read(shape, path, saved):
    whole = open_session(path).tokens().current
    records = shape.records()
    records[3]["parts"][-1]["state"]["time"]["compacted"] = 1
    session = open_session(saved(shape.plain(records)))
    assert session.tokens().current < whole - 500
    assert NEEDLE in session.show("call_2")


def test_a_message_that_names_no_session_is_not_taken_for_a_fork(shape, saved):
    records = shape.records()
    del records[1]["info"]["sessionID"]
    path = saved(shape.plain(records))
    prune(path)
    assert restore_all(path) == shape.plain(records)


def test_an_id_with_no_store_names_the_way_out(shape):
    with pytest.raises(RecallError, match="exported file"):
        open_session("ses_0123456789")
