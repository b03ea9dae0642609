"""Content of types that no format knows, and the other agents whose files it points to."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from recall_tui.core.content import Content, Entry, Json
from recall_tui.core.json_values import dumps, object_of, objects_of, text_of

_ENCODED_FILE = re.compile(r'(?:(?<="data":")|(?<=;base64,))[A-Za-z0-9+/=]{200,}')
# The fields in which agents' files hold what is said. A record with none of them is bookkeeping.
_CONTENT_FIELDS = (
    "message", "content", "parts", "text", "output", "result", "arguments", "tool_calls",
)  # fmt: skip
_LONG_TEXT = 200  # characters


def unknown_part(kind: object, value: Any) -> Content:
    """Like thinking, it is counted and shown, but never edited."""
    text = _ENCODED_FILE.sub("…", dumps(value).decode())
    return Content("thinking", text, blocks=value, unknown=text_of(kind) or "untyped")


def hold_unknown(entry: Entry, kind: object, value: Json) -> None:
    """Make a message of a record that holds content which its format cannot read."""
    entry.role, entry.contents = "note", [unknown_part(kind, value)]
    entry.is_unknown, entry.sticky = True, False


def holds_content(record: Json) -> bool:
    values = map(record.get, _CONTENT_FIELDS)
    return any(value and isinstance(value, str | list | dict) for value in values)


def long_texts(value: Any) -> Iterator[str]:
    """Those at any depth that are too long for bookkeeping, and are no encoded data."""
    if isinstance(value, str) and len(value) >= _LONG_TEXT and " " in value:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from long_texts(inner)


def may_hold_content(record: Json) -> bool:
    """For a record of an unknown type, whose fields may have any names."""
    return holds_content(record) or any(long_texts(record))


def seems_to_be(records: Iterable[Json]) -> str:
    """What a file with these records is likely to be; empty if there is no telling."""
    return next(filter(None, map(_origin, records)), "")


def _origin(record: Json) -> str:
    blocks = objects_of((object_of(record.get("message")) or record).get("content"))
    match record:
        case {"parentUuid": _, "message": {"parts": _}} | {"type": "qwen"}:
            return "a session of Qwen Code, iFlow or another fork of Gemini CLI"
        case {"type": "assistant", "model_id": _} | {"type": "tool_result", "tool_call_id": _}:
            return "a Grok log"
        case {"method": "session/update"}:
            return "a log of the Agent Client Protocol"
        case {"type": "title", "v": _}:
            return "a session of Oh My Pi"
        case {"providerData": _} | {"type": "function_call_result"}:
            return "a session of CodeBuddy or of OpenAI's Agents SDK"
        case {"type": "session_start", "payload": _}:
            return "a session of LLxprt Code"
        case {"type": "session_start"}:
            return "a session of Droid"
        case {"type": "session.start" | "assistant.message"}:
            return "a session of Copilot CLI"
        case {"type": "system", "subtype": "init"} | {"type": "thread.started"}:
            return "what an agent printed in a run without a screen"
        case {"display": _, "pastedContents": _} | {"session_id": _, "ts": _, "text": _}:
            return "an agent's history of prompts"
        case {"role": _, "message": {"content": _}}:
            return "a transcript of Cursor"
        case {"type": "human" | "ai"}:
            return "a log of LangChain"
        case {"role": "model", "parts": _}:
            return "a checkpoint or request in Gemini's protocol"
        case {"toolInvocations": _} | {"role": _, "parts": [{"type": "text", "text": _}, *_]}:
            return "a log of the AI SDK"
    return next(filter(None, map(_origin_of_block, blocks)), "")


def _origin_of_block(block: Json) -> str:
    match block:
        case {"toolUseID": _}:
            return "an Amp thread"
        case {"type": "tool_result", "content": {"responseParts": _} | {"functionResponse": _}}:
            return "a session of iFlow"
        case {"type": "tool-call" | "tool-result", "toolName": _}:
            return "a log of the AI SDK"
        case {"type": "toolRequest" | "toolResponse"}:
            return "a session of goose"
        case {"toolUse": _} | {"toolResult": _}:
            return "a log in Bedrock's Converse protocol"
    return ""
