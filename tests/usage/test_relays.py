"""Bills behind a relay or a cloud."""

import pytest

from recall_tui import open_session
from recall_tui.usage.charges import recorded_in
from recall_tui.usage.prices import Prices
from tests.support.shapes import BY_NAME


@pytest.mark.parametrize("told_by", ["prompt", "request", "nothing"])
def test_each_call_counts_once_though_all_have_one_id(tmp_path, told_by):
    records = []
    for at, record in enumerate(BY_NAME["claude"].records()):
        if record["type"] == "assistant":
            prompt = {"prompt": 1000 + at, "request": 1000, "nothing": 0}[told_by]
            record["message"] |= {"id": "relay", "usage": {"input_tokens": prompt}}
            record |= {"requestId": f"req_{at}"} if told_by == "request" else {}
            opening = {**record["message"], "content": [{"type": "text", "text": "So."}]}
            records.append({**record, "uuid": f"opening-{at}", "message": opening})
            record["message"]["usage"] = {"input_tokens": prompt, "output_tokens": 7}
            record["parentUuid"] = f"opening-{at}"
        records.append(record)
    path = tmp_path / "session.jsonl"
    path.write_bytes(BY_NAME["claude"].plain(records))
    assert [charge.output for charge in recorded_in(path)] == [7] * 8
    session = open_session(path)
    session.compress("m1..m10", summary="Three ovens.", force=True)
    session.write(force=True)
    assert [charge.output for charge in recorded_in(path)] == [7] * 8


@pytest.mark.parametrize(
    ("dressed", "plain"),
    [
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"),
        ("global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
        ("arn:aws:bedrock:x:1:profile/us-gov.anthropic.claude-haiku-4-5", "claude-haiku-4-5"),
        ("publishers/anthropic/models/claude-sonnet-4-5@20250929", "claude-sonnet-4-5"),
        ("databricks-claude-sonnet-4-5", "claude-sonnet-4-5"),
        ("anthropic.claude-sonnet-4-5[1m]", "claude-sonnet-4-5"),
        ("azure/gpt-4.1", "gpt-4.1"),
        ("openai.gpt-5", "gpt-5"),
        ("vertex_ai/gemini-2.5-pro", "gemini-2.5-pro"),
    ],
)  # fmt: skip
def test_a_model_is_priced_whatever_a_cloud_adds_to_its_name(dressed, plain):
    prices = Prices({})
    assert prices.rates(dressed) == prices.rates(plain) is not None


def test_sessions_behind_one_relay_share_only_the_calls_that_a_fork_copied(tmp_path):
    def ids(day):
        records = BY_NAME["claude"].records()
        for at, record in enumerate(records):
            record["timestamp"] = record["timestamp"].replace("-01T", f"-{day}T")
            record["message"] |= {"id": "relay", "usage": {"input_tokens": 1000 + at}}
        (path := tmp_path / "session.jsonl").write_bytes(BY_NAME["claude"].plain(records))
        return {charge.id for charge in recorded_in(path)}

    assert ids("01") == ids("01")
    assert ids("01").isdisjoint(ids("02"))
