"""DSH keeps a reply's signatures beside its blocks."""

import pytest

from recall_tui.hosts.dsh.format import DshFormat


@pytest.mark.parametrize(
    ("api", "model", "signed"),
    [("anthropic-messages", "claude-opus-5-5", True), ("openai-responses", "gpt-5", False)],
)
def test_only_claudes_thinking_is_bound_and_its_signature_goes_with_it(api, model, signed):
    states = [{"type": "reasoning", "thinkingSignature": "c2lnbmVk"}, {"type": "text"}]
    source = {"model": model, "replayState": {"response": {"api": api}, "blocks": states}}
    blocks = [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "Done."}]
    message = {"id": "a", "content": blocks, "source": source}
    record, format = {"type": "assistant/message", "data": {"message": message}}, DshFormat()
    assert [content.signed for content in format.read(record).contents] == [signed, False]
    assert "c2lnbmVk" not in str(format.omit(record, [0]))
