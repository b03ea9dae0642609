"""pi: a header, then a list (version 1) or a tree (versions 2 and 3) of entries."""

import re
from collections.abc import Collection, Mapping, Sequence

from recall_tui.core import pointers
from recall_tui.core.charges import Charge
from recall_tui.core.content import Content, Cut, Entry, Json, Reference
from recall_tui.core.json_values import (
    count_of,
    object_of,
    objects_of,
    only,
    seconds,
    text_of,
    without,
)
from recall_tui.hosts.base import (
    ErrorRecords,
    Meter,
    Relation,
    Relations,
    Renames,
    Repairs,
    Replies,
    Thinking,
    Tree,
    UsageRecords,
)
from recall_tui.hosts.calls import tools
from recall_tui.hosts.calls.shell import run_command
from recall_tui.hosts.calls.toolset import Toolset
from recall_tui.hosts.providers.anthropic_blocks import (
    read_blocks,
    read_output,
    replace_block,
    without_blocks,
)
from recall_tui.hosts.providers.calls import rename_block
from recall_tui.hosts.providers.fields import without_field
from recall_tui.hosts.providers.preamble import Preamble
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.hosts.unknown import hold_unknown, holds_content, may_hold_content
from recall_tui.hosts.user_words import find_words, host_tags

# `/skill:name` and `@file` are replaced by the skill's and the file's text.
_without_tags = host_tags("skill|file")
_SKILL = re.compile(r'<skill name="([^"]+)"')

TOOLS = Toolset(
    {
        "bash": run_command,
        "read": tools.read_file,
        "write": tools.write_file,
        "edit": tools.edit_file,
        **dict.fromkeys(("grep", "find", "ls"), tools.search),
    },
    shells=frozenset({"bash"}),
)

ENVELOPE = ("id", "parentId", "timestamp")  # an entry's fields around its message
_REPLY_FIELDS = ("api", "provider", "model", "responseModel", "usage", "timestamp")

_REFERENCES = ("firstKeptEntryId", "firstKeptEntryIndex", "targetId")


def unwrap(text: str) -> str:
    skill = _SKILL.match(text)
    return _without_tags(text) or (f"/skill:{skill[1]}" if skill else "")


class PiMeter(Meter):
    """A reply's usage is in its message, and that of a summary in the summary's entry."""

    markers = (b'"usage"', b'"thinking_level_change"')
    preamble_markers = (b'"system"',)

    def __init__(self) -> None:
        self._model = self._level = ""

    def read(self, record: Json) -> list[Charge]:
        message = object_of(record.get("message"))
        holder = message or record
        self._level = text_of(record.get("thinkingLevel")) or self._level
        if not (usage := object_of(holder.get("usage"))):
            return []
        is_reply = message.get("role") == "assistant"
        model = text_of(holder.get("model")) or self._model
        self._model = model if is_reply else self._model
        stamp, written = record.get("timestamp"), count_of(usage.get("cacheWrite"))
        for_an_hour = min(written, count_of(usage.get("cacheWrite1h")))
        # Migration and forks give entries new ids, but keep both of their time stamps.
        charge = Charge(
            f"{stamp} {message.get('timestamp')} {usage.get('output')}", seconds(stamp), model,
            count_of(usage.get("input")), count_of(usage.get("cacheRead")),
            written - for_an_hour, for_an_hour, count_of(usage.get("output")), aside=not is_reply,
        )  # fmt: skip
        charge.warms, charge.setup = record.get("kind") == "cache_warm", self._level
        return [charge]

    def usage_stub(self, record: Json, block: Json | None, mark: str) -> Json | None:
        """pi sends no empty reply and shows none, unless it is marked as aborted or failed."""
        message = object_of(record.get("message"))
        envelope = only(record, *ENVELOPE)
        if message.get("role") != "assistant":
            holder = message or record
            named = {name: holder.get(name, "") for name in ("provider", "model")}
            return {
                "type": "usage",
                **envelope,
                "kind": "recall",
                **named,
                "usage": holder["usage"],
            }
        kept = only(message, *_REPLY_FIELDS)
        reply = {"role": "assistant", "content": [], **kept, "stopReason": "stop"}
        return {"type": "message", **envelope, "message": reply}

    def read_preamble(self, record: Json, preamble: Preamble) -> None:
        """The first system message has it all, and later ones what has changed."""
        message = object_of(record.get("message"))
        if message.get("role") == "system":
            preamble.add_prompt(text_of(record.get("id")), message.get("content"))
            for name, section in object_of(message.get("sections")).items():
                preamble.add_prompt(name, section)
            for tool in objects_of(message.get("toolsRemoved")):
                preamble.tools.pop(text_of(tool.get("name")), None)
            preamble.add_tools(message.get("toolsAdded"))


class PiFormat(Tree, Thinking, UsageRecords, Repairs, Renames, ErrorRecords, Relations, Replies):
    name = "pi"
    handled_faults = frozenset(
        {
            "bad-call-id",
            "long-call-id",
            "unsigned-thinking",
            "empty-text",
            "media-in-error",
            "unfinished-call",
        }
    )
    tools = TOOLS
    meter = PiMeter

    def recognises(self, opening: Sequence[Json]) -> bool:
        return (
            opening[0].get("type") == "session" and "cwd" in opening[0] and "seq" not in opening[0]
        )

    def owns(self, record: Json) -> bool:
        return "type" in record and "timestamp" in record

    def read(self, record: Json) -> Entry:
        kind = text_of(record.get("type"))
        if kind == "session":
            session_id, cwd = text_of(record.get("id")), text_of(record.get("cwd"))
            return Entry(kind, sticky=True, session_id=session_id, cwd=cwd)
        id, parent = text_of(record.get("id")), text_of(record.get("parentId"))
        # Migration from version 1 makes ids up, so only the time stamp names a record for good.
        stamp = text_of(record.get("timestamp"))
        entry = Entry(kind, id or None, parent or None, key=stamp, stamp=stamp)
        if kind == "message":
            _read_message(entry, object_of(record.get("message")))
        elif kind == "custom_message":
            entry.role, entry.contents = "note", read_blocks(record.get("content"))
        elif kind == "branch_summary":
            entry.role, entry.contents = "note", read_blocks(record.get("summary"))
        else:
            entry.sticky = True
            named = (record.get(name) for name in _REFERENCES)
            entry.refers = tuple(value for value in named if isinstance(value, str | int))
            if kind == "compaction":
                entry.role, entry.contents = "summary", read_blocks(record.get("summary"))
                entry.cut = Cut(entry.refers[0] if entry.refers else None)
            elif kind == "session_info":
                entry.title = text_of(record.get("name"))
            elif kind not in ("custom", "context_edit", "label") and may_hold_content(record):
                hold_unknown(entry, kind, without(record, *ENVELOPE))
        return entry

    def relate(self, record: Json, entry: Entry, index: int) -> Relation | None:
        """A `context_edit` has pi send other content in an earlier message's place, or nothing."""
        if entry.type != "context_edit":
            return None
        target = text_of(record.get("targetId"))
        if not (replacement := object_of(record.get("replacement"))):
            return Relation("follows", target, omits=True)
        return Relation("follows", target, replacement=read_blocks(replacement.get("content")))

    def follow(self, record: Json, leader: Json) -> Json:
        """Keep a `context_edit` from replacing our text.

        One whose target's id has passed to a block loses its target. One whose target is hidden
        gets the pointer as its replacement.
        """
        found = [pointers.found_in(content) for content in self.read(leader).contents]
        if not (found and found[0] and all(found)):
            return record
        if found[0].letter == "b":
            return {**record, "targetId": ""}
        content = object_of(leader.get("message")).get("content", leader.get("content"))
        return (
            record | {"replacement": {"content": content}} if record.get("replacement") else record
        )

    def replace(self, record: Json, part: int, stand_in: str | Json) -> Json:
        if record["type"] == "custom_message":
            return {**record, "content": replace_block(record["content"], part, stand_in)}
        if record["type"] != "message":
            return {**record, "summary": stand_in}
        message = record["message"]
        if message["role"] == "toolResult":
            change: Json = {"content": [{"type": "text", "text": stand_in}]}
        elif message["role"] == "bashExecution":
            change = {("command", "output")[part]: stand_in}
        else:
            change = {"content": replace_block(message["content"], part, stand_in)}
        return {**record, "message": {**message, **change}}

    def omit(self, record: Json, parts: Collection[int]) -> Json:
        message = record["message"]
        content = without_blocks(message["content"], parts)
        return {**record, "message": {**message, "content": content}}

    def adds_system_message(self, record: bytes, failed: bytes) -> bool:
        """A model that takes a change of effort is told each reply's, before that reply."""
        return all(b'"providerThinkingLevel"' in body for body in (record, failed))

    def strip(self, record: Json, field: str) -> Json:
        """A text's signature is its item's id, or its thought signature."""
        if not (content := object_of(record.get("message")).get("content")):
            return record
        names = {"id": ["textSignature"], "thought_signature": [field, "textSignature"]}
        bare = without_field(content, *names.get(field, [field]))
        return {**record, "message": {**record["message"], "content": bare}}

    def rename(self, record: Json, part: int, call_id: str, tool: str) -> Json:
        message = record["message"]
        if message["role"] == "toolResult":
            return {**record, "message": {**message, "toolCallId": call_id, "toolName": tool}}
        content = rename_block(message["content"], part, call_id, tool)
        return {**record, "message": {**message, "content": content}}

    def error(self, record: Json) -> ProviderError | None:
        message = object_of(record.get("message"))
        failed = message.get("stopReason") == "error"
        return ProviderError(text_of(message.get("errorMessage"))) if failed else None

    def note(self, text: str, like: Json) -> Json:
        return _record({"role": "user", "content": [{"type": "text", "text": text}]}, like)

    def reply(self, text: str, like: Json, earlier: Json) -> Json:
        """pi resumes with the model of the last reply, and reads each reply's usage."""
        model = only(object_of(earlier.get("message")), "api", "provider", "model")
        counts = dict.fromkeys(("input", "cacheRead", "cacheWrite", "output"), 0)
        usage = {**counts, "totalTokens": 0, "cost": {**counts, "total": 0}}
        reply = {"role": "assistant", "content": [{"type": "text", "text": text}]}
        return _record({**reply, **model, "usage": usage, "stopReason": "stop"}, like)

    def answer(self, call_id: str, tool: str, text: str, like: Json) -> Json:
        content = [{"type": "text", "text": text}]
        result = {"toolCallId": call_id, "toolName": tool, "content": content, "isError": True}
        return _record({"role": "toolResult", **result}, like)

    def link(self, record: Json, id: str | None, parent: str | None) -> Json:
        return record if id is None else {**record, "id": id, "parentId": parent}

    def fresh_id(self, digest: str) -> str:
        return digest[:12]

    def repoint(self, record: Json, moved: Mapping[Reference, Reference]) -> Json:
        named = ((name, record.get(name)) for name in _REFERENCES)
        return record | {
            name: moved[old] for name, old in named if isinstance(old, str | int) and old in moved
        }

    def report_usage(self, record: Json, tokens: int) -> Json:
        message = record["message"]
        total = tokens + count_of(message["usage"].get("output"))
        usage = {"input": tokens, "cacheRead": 0, "cacheWrite": 0, "totalTokens": total}
        return {**record, "message": {**message, "usage": message["usage"] | usage}}


def _read_message(entry: Entry, message: Json) -> None:
    role = message.get("role")
    if role != "bashExecution" and "content" not in message and holds_content(message):
        hold_unknown(entry, role, message)
    elif role == "toolResult":
        call_id, failed = text_of(message.get("toolCallId")), bool(message.get("isError"))
        entry.role, entry.contents = "tool", [read_output(message.get("content"), call_id, failed)]
    elif role == "assistant":
        entry.role, entry.contents = "assistant", read_blocks(message.get("content"))
        entry.model = text_of(message.get("model"))
        entry.provider = text_of(message.get("provider"))
        _mark_parts(entry, message)
        entry.sent = message.get("stopReason") not in ("aborted", "error")
        usage = object_of(message.get("usage"))
        entry.cached = count_of(usage.get("cacheRead"))
        uncached = count_of(usage.get("input")) + count_of(usage.get("cacheWrite"))
        entry.usage = entry.cached + uncached if entry.sent else 0
    elif role == "system":  # the prompt and the tools, or a change to them
        entry.sticky = True
    elif role == "bashExecution":
        command, output = text_of(message.get("command")), text_of(message.get("output"))
        failed = bool(message.get("exitCode"))
        entry.role = "note"
        entry.contents = [Content("text", command), Content("output", output, is_error=failed)]
        entry.sent = not message.get("excludeFromContext")
    elif role in ("user", "custom", "hookMessage"):
        entry.role = "user" if role == "user" else "note"
        entry.contents = read_blocks(message.get("content"))
        if role == "user":
            find_words(entry, unwrap)
    elif message:
        hold_unknown(entry, role, message)


def _mark_parts(reply: Entry, message: Json) -> None:
    """pi keeps every provider's reasoning state in one field, but only Claude's is bound."""
    is_claude = message.get("api") == "anthropic-messages" or "claude" in reply.model
    blocks = message.get("content")
    for index, content in enumerate(reply.contents):
        if "|ctc_" in content.call_id:  # OpenAI's custom calls, with their text as one argument
            content.raw = True
        elif content.kind == "thinking" and is_claude and isinstance(blocks, list):
            content.signed = bool(object_of(blocks[index]).get("thinkingSignature"))


def _record(message: Json, like: Json) -> Json:
    envelope = only(like, *ENVELOPE)
    time = count_of(object_of(like.get("message")).get("timestamp"))
    return {"type": "message", **envelope, "message": {**message, "timestamp": time}}
