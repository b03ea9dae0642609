"""Gemini CLI: a list of messages, in which a reply holds both its calls and their results.

That is the whole of a `.json` session. `log` brings a `.jsonl` one into the same shape.
"""

import zlib
from collections.abc import Sequence

from recall_tui.core.charges import Charge
from recall_tui.core.content import Content, Cut, Entry, Json
from recall_tui.core.json_values import (
    count_of,
    dumps,
    object_of,
    objects_of,
    only,
    seconds,
    text_of,
    without,
)
from recall_tui.hosts.base import ErrorRecords, Forks, Meter, Slots
from recall_tui.hosts.gemini import calls
from recall_tui.hosts.providers.fields import without_field
from recall_tui.hosts.providers.images import image_tokens
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.hosts.unknown import hold_unknown, may_hold_content, unknown_part

# `@file` adds this part, and then the files' text.
_REFERENCED = "--- Content from referenced files ---"
_FROM_THE_HOST = (
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "I ran the following shell command:",
    "System: ",
    "<hook_context>",
)

# Two fields in which `log` says what the later records of a log did to a message.
REMOVED = "removed"  # "rewound" or "compacted"
SUMMARY = "replacesEarlier"
_OF_THOUGHTS = {"thought", "thoughtSignature"}
_TYPES = ("user", "gemini", "info", "error", "warning")
# On resuming, the host leaves out a user's message that starts with any of these.
_REMADE = ("<session_context>", "<hook_context>")
_COMMANDS = ("/", "?")


class GeminiMeter(Meter):
    """Cached tokens are counted within the input, and thoughts apart from the output."""

    markers = (b'"tokens"',)

    def read(self, record: Json) -> list[Charge]:
        if not (tokens := object_of(record.get("tokens"))):
            return []
        prompt = count_of(tokens.get("input")) + count_of(tokens.get("tool"))
        read = min(prompt, count_of(tokens.get("cached")))
        output = count_of(tokens.get("output")) + count_of(tokens.get("thoughts"))
        id, model = text_of(record.get("id")), text_of(record.get("model"))
        return [
            Charge(id, seconds(record.get("timestamp")), model, prompt - read, read, 0, 0, output)
        ]

    def usage_stub(self, record: Json, block: Json | None, mark: str) -> Json | None:
        """Gemini CLI neither sends nor shows an empty reply. The block has taken the first's id."""
        stub = only(record, "id", "timestamp", "type", "model", "tokens") | {"content": ""}
        if block and block.get("id") == stub.get("id"):
            stub["id"] = f"{stub.get('id')}-usage"
        return stub


class GeminiFormat(Slots, Forks, ErrorRecords):
    name = "gemini"
    tools = calls.TOOLS
    meter = GeminiMeter
    handled_faults = frozenset({"unfinished-call"})

    def recognises(self, opening: Sequence[Json]) -> bool:
        """Updates mean a log that has lost its header, which the host cannot load either."""
        updates = any(record.keys() & {"$set", "$patch"} for record in opening)
        return super().recognises(opening) and not updates

    def owns(self, record: Json) -> bool:
        if "projectHash" in record:
            return "sessionId" in record
        return record.get("type") in _TYPES and record.keys() >= {"id", "timestamp", "content"}

    def read(self, record: Json) -> Entry:
        if "id" not in record:
            header = object_of(record.get("$set")) or record
            session_id, title = text_of(header.get("sessionId")), text_of(header.get("summary"))
            return Entry("session", sticky=True, session_id=session_id, title=title)
        entry = Entry(text_of(record.get("type")), stamp=text_of(record.get("timestamp")))
        entry.key, entry.sent = text_of(record["id"]), record.get(REMOVED) != "rewound"
        if entry.type == "gemini":
            _read_reply(entry, record)
        elif entry.type == "user":
            _read_user(entry, record)
        elif entry.type not in _TYPES and (may_hold_content(record) or record.get("toolCalls")):
            hold_unknown(entry, entry.type, without(record, "id", "timestamp"))
        entry.sticky = entry.role is None
        return entry

    def replace(self, record: Json, part: int, stand_in: str | Json) -> Json:
        contents = self.read(record).contents
        kind, failed = contents[part].kind, contents[part].is_error
        if record["type"] == "user":
            parts = parts_of(record["content"])
            answered = parts[part].get("functionResponse")
            parts[part] = _response(answered, stand_in, failed) if answered else {"text": stand_in}
            return {**record, "content": parts}
        if kind == "text":
            others = other_parts(record)
            return {**record, "content": [{"text": stand_in}, *others] if others else stand_in}
        edited = objects_of(record["toolCalls"])
        rank = [content.kind for content in contents[:part]].count(kind)
        if kind == "input":
            edited[rank] = {**edited[rank], "args": stand_in}
            return {**record, "toolCalls": edited}
        finished = [at for at, call in enumerate(edited) if result_of(call)]
        for at in finished:  # so that no other call's result keeps a copy of this one
            edited[at] = {**edited[at], "result": result_of(edited[at])}
        call = edited[finished[rank]]
        call |= {"result": [_response(call, stand_in, failed)], "resultDisplay": stand_in}
        return {**record, "toolCalls": edited}

    def strip(self, record: Json, field: str) -> Json:
        return {**record, **without_field(only(record, "content", "toolCalls"), field)}

    def error(self, record: Json) -> ProviderError | None:
        text = spoken(record.get("content")) if record.get("type") == "error" else ""
        return ProviderError(text) if "API Error" in text else None

    def note(self, text: str, like: Json) -> Json:
        kept = only(like, "id", "timestamp", REMOVED)
        return {**kept, "type": "user", "content": [{"text": text}]}

    def inserted(self, text: str, after: Json) -> Json:
        return self.note(text, after) | {"id": f"{after['id']}-{zlib.crc32(text.encode()):08x}"}

    def forked(self, record: Json, first: Json, block: Json) -> Json:
        """When the host takes a block out of its log, all that the block stands for goes too."""
        if REMOVED not in block:
            return record
        return record | {REMOVED: record.get(REMOVED, block[REMOVED])}


def _read_reply(entry: Entry, record: Json) -> None:
    """Its `thoughts` are shown on the host's screen, but are not sent again."""
    text, tool_calls = spoken(record.get("content")), objects_of(record.get("toolCalls"))
    contents = [Content("text", text)] if text else []
    for call in tool_calls:
        arguments, tool = object_of(call.get("args")), text_of(call.get("name"))
        contents.append(Content("input", dumps(arguments).decode(), id_of(call), tool, arguments))
    contents += [
        _read_result(id_of(call), result) for call in tool_calls if (result := result_of(call))
    ]
    contents += [unknown_part(next(iter(part)), part) for part in other_parts(record)]
    tokens = object_of(record.get("tokens"))
    if contents:
        entry.role, entry.contents, entry.reply = "assistant", contents, entry.key
        entry.usage, entry.cached = count_of(tokens.get("input")), count_of(tokens.get("cached"))
    entry.model = text_of(record.get("model"))


def _read_user(entry: Entry, record: Json) -> None:
    parts, text = parts_of(record.get("content")), spoken(record.get("content")).lstrip()
    if not parts or text.startswith(_REMADE):
        return
    entry.contents = contents = [_read_part(part) for part in parts]
    entry.sent = entry.sent and not text.startswith(_COMMANDS)
    if record.get(SUMMARY) is True:
        entry.role, entry.cut = "summary", Cut()
    elif by_call(parts):
        entry.role = "tool"
    else:
        set_apart(contents)
        said = any(content.kind == "image" or content.words("user") for content in contents)
        entry.role = "user" if said else "note"


def _read_part(part: Json) -> Content:
    if "functionResponse" in part:
        return _read_result(id_of(object_of(part["functionResponse"])), [part])
    if "inlineData" in part or "fileData" in part:
        data = object_of(part.get("inlineData")).get("data")
        return Content("image", fixed_tokens=image_tokens(data), blocks=part)
    if part and "text" not in part:
        return unknown_part(next(iter(part)), part)
    return Content("text", text_of(part.get("text")))


def _read_result(call_id: str, parts: Sequence[Json]) -> Content:
    output, texts = Content("output", call_id=call_id, blocks=list(parts)), []
    for part in parts:
        others = [part]
        if "functionResponse" in part:
            function = object_of(part["functionResponse"])
            response = object_of(function.get("response"))
            others = objects_of(function.get("parts"))
            output.is_error = "error" in response
            texts += [v if isinstance(v, str) else dumps(v).decode() for v in response.values()]
        for other in map(_read_part, others):
            texts.append(other.text)
            output.fixed_tokens += other.fixed_tokens
    output.text = "\n".join(filter(None, texts))
    return output


def _response(call: Json, text: str | Json, is_error: bool) -> Json:
    named = only(call, "id", "name")
    return {"functionResponse": {**named, "response": {"error" if is_error else "output": text}}}


def set_apart(contents: Sequence[Content]) -> None:
    """Mark the parts of a user's message that the host wrote."""
    referenced = False
    for content in contents:
        text = content.text.lstrip()
        referenced = referenced or text.startswith(_REFERENCED)
        if referenced or text.startswith(_FROM_THE_HOST):
            content.said = ""


def parts_of(content: object) -> list[Json]:
    """Content is a string, a part, or a list of either."""
    listed = content if isinstance(content, list) else [content] if content else []
    return [{"text": part} if isinstance(part, str) else object_of(part) for part in listed]


def other_parts(reply: Json) -> list[Json]:
    """A reply's parts other than its text, thoughts and calls."""
    parts = parts_of(reply.get("content"))
    return [p for p in parts if p.keys() - _OF_THOUGHTS and not p.keys() & {"text", "functionCall"}]


def spoken(content: object) -> str:
    """All the text that is no thought."""
    return "".join([text_of(p.get("text")) for p in parts_of(content) if not p.get("thought")])


def id_of(call: Json) -> str:
    """Of a call or of its response. The oldest have only the tool's name."""
    return text_of(call.get("id") or call.get("name"))


def by_call(parts: list[Json]) -> dict[str, list[Json]]:
    """Each `functionResponse` with the parts after it, such as a file that the tool has read."""
    responses: dict[str, list[Json]] = {}
    current: list[Json] = []
    for part in parts:
        if "functionResponse" in part:
            current = [] if responses else current  # the first also takes what comes before it
            responses.setdefault(id_of(object_of(part["functionResponse"])), current)
        current.append(part)
    return responses


def result_of(call: Json) -> list[Json]:
    """A call's `result` may hold the responses to all the calls of its message."""
    parts = parts_of(call.get("result"))
    responses = by_call(parts)
    if len(responses) > 1:
        return responses.get(id_of(call), [])
    return parts
