"""Claude Code: a tree by `uuid`, in which one reply spans several records."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from uuid import UUID

from recall_tui.core.charges import Charge
from recall_tui.core.content import Cut, Entry, Json, Reference
from recall_tui.core.json_values import (
    count_of,
    nested,
    object_of,
    objects_of,
    only,
    seconds,
    text_of,
    texts_of,
    without,
)
from recall_tui.hosts.base import (
    ErrorRecords,
    FieldMarks,
    Forks,
    Meter,
    Renames,
    Repairs,
    Thinking,
    Tree,
    UsageRecords,
)
from recall_tui.hosts.calls.tools import refers_back
from recall_tui.hosts.claude import requests
from recall_tui.hosts.claude.attachments import read_attachment, replace_attachment, unwrap
from recall_tui.hosts.claude.calls import TOOLS
from recall_tui.hosts.jsonl import encode
from recall_tui.hosts.providers import limits
from recall_tui.hosts.providers.anthropic_blocks import (
    is_typed,
    read_blocks,
    replace_block,
    without_blocks,
)
from recall_tui.hosts.providers.calls import rename_block
from recall_tui.hosts.providers.fields import without_field
from recall_tui.hosts.providers.limits import Limits
from recall_tui.hosts.providers.preamble import Preamble, PreambleText
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.hosts.unknown import hold_unknown, holds_content, may_hold_content
from recall_tui.hosts.user_words import find_words

_INERT = "recall-usage"  # Claude Code passes over a type that it does not know
_CALL_FIELDS = ("requestId", "timestamp", "sessionId", "costUSD")
_REPLY_FIELDS = ("parentUuid", "isSidechain", "message", "type", "uuid", "cwd", "version")

# In the host's own order, since it may skim a large file for these fields without parsing it.
_USER_FIELDS = (
    "parentUuid", "isSidechain", "agentId", "type", "message", "uuid", "timestamp", "userType",
    "entrypoint", "cwd", "sessionId", "version", "gitBranch",
)  # fmt: skip
_ENVELOPE = tuple(name for name in _USER_FIELDS if name != "message")
_INPUT_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
# The host repeats an output for its screen, and an input as the model wrote it.
_SECOND_COPIES = ("toolUseResult", "wireToolInputs")
_PRESERVED_ENDS = ("headUuid", "tailUuid")
DESTROYED = "reasoning_redacted"  # stands where `redact` destroyed a record of only reasoning
_OMITTED = "reasoning_omitted"
_TITLES = {
    "summary": ("summary", -1),
    "ai-title": ("aiTitle", 0),
    "custom-title": ("customTitle", 1),
}


class ClaudeMeter(Meter):
    """A reply's usage is repeated in each of its records, and the output grows as it goes."""

    markers = (b'"usage"',)
    preamble_markers = (b'"attachment"', b'"api-request-shape"')

    def __init__(self) -> None:
        self._last = ("", "", "")  # a record's uuid, its reply's id and its call's
        self._requests: dict[str, str] = {}
        self._starts: dict[str, str] = {}

    def read(self, record: Json) -> list[Charge]:
        aside = bool(record.get("isSidechain"))
        if record.get("type") == "progress":  # some versions relay a subagent's replies
            record, aside = object_of(object_of(record.get("data")).get("message")), True
        message = object_of(record.get("message"))
        if not (usage := object_of(message.get("usage"))):
            return []
        return _charges(self._call_id(record, message, usage), record, aside)

    def _call_id(self, record: Json, message: Json, usage: Json) -> str:
        """A relay may give all its replies one id, so their prompts or requests tell them apart."""
        uuid, request = text_of(record.get("uuid")), text_of(record.get("requestId"))
        reply = text_of(message.get("id")) or uuid
        prompt = sum(map(count_of, map(usage.get, _INPUT_USAGE)))
        id = f"{reply} {prompt or uuid}"
        # An id with no digit is no provider's, so other sessions have it too.
        if not re.search(r"\d", reply) and (time := text_of(record.get("timestamp"))):
            id += f" {self._starts.setdefault(id, time)}"
        if (record.get("parentUuid"), reply) == self._last[:2]:
            id = self._last[2]
        elif request and self._requests.setdefault(id, request) != request:
            id = f"{id} {request}"
        self._last = (uuid, reply, id)
        return id

    def usage_stub(self, record: Json, block: Json | None, mark: str) -> Json | None:
        if record.get("type") not in ("assistant", _INERT):
            return None
        message = {name: record["message"].get(name) for name in ("model", "id", "usage")}
        message |= {"type": "message", "role": "assistant", "content": []}
        message["stop_sequence"] = mark  # a fork drops the fields that it does not know
        if block is None:
            return {"type": _INERT, "message": message, **only(record, *_CALL_FIELDS)}
        kept = {name: record[name] for name in record if name in (*_CALL_FIELDS, *_REPLY_FIELDS)}
        return kept | {"message": message}

    def read_preamble(self, record: Json, preamble: Preamble) -> None:
        attachment, texts = object_of(record.get("attachment")), preamble.texts
        listing = "" if attachment.get("isInitial") else text_of(record.get("uuid"))
        added, removed = (texts_of(attachment.get(key)) for key in ("addedNames", "removedNames"))
        match attachment.get("type") or record.get("type"):
            case "api-request-shape" if object_of(record.get("shape")).get("tools"):
                preamble.add_prompt("system", record["shape"].get("system"))
                preamble.tools = {name: {} for name, sent in preamble.tools.items() if not sent}
                preamble.add_tools(record["shape"]["tools"])
            case "prompt_snapshot":
                preamble.add_prompt("system", attachment.get("systemPrompt"))
                tools = objects_of(attachment.get("tools"))
                preamble.add_tools([tool.get("schema", tool) for tool in tools])
            case "instructions":
                for file in objects_of(attachment.get("files")):
                    path = text_of(file.get("path"))
                    texts[path] = PreambleText("instructions", path, text_of(file.get("content")))
            case "skill_listing":
                preamble.add_prompt(f"skills {listing}", attachment.get("content"), "skills")
            case "agent_listing_delta":
                preamble.add_prompt(f"agents {listing}", attachment.get("addedLines"), "agents")
            case "deferred_tools_delta":
                preamble.tools = {name: {} for name in added} | without(preamble.tools, *removed)
            case "mcp_instructions_delta":
                for name, text in zip(added, texts_of(attachment.get("addedBlocks")), strict=False):
                    texts[f"server {name}"] = PreambleText(
                        "server", re.sub(r"[^\w-]", "_", name), text
                    )
                for name in removed:
                    texts.pop(f"server {name}", None)


def _charges(id: str, record: Json, aside: bool) -> list[Charge]:
    message, usage = record["message"], record["message"]["usage"]
    time, model = seconds(record.get("timestamp")), text_of(message.get("model"))
    charges = [_charge(Charge(id, time, model, aside=aside), usage)]
    charges[0].miss_reason = text_of(nested(message, "diagnostics", "cache_miss_reason", "type"))
    charges[0].setup = f"{text_of(record.get('version'))} {text_of(record.get('effort'))}".strip()
    # The totals leave out the calls that the provider made to an advisor or to compact.
    for at, step in enumerate(objects_of(usage.get("iterations"))):
        if step.get("type") in ("advisor_message", "compaction"):
            other = Charge(f"{id}:{at}", time, text_of(step.get("model")) or model, aside=True)
            charges.append(_charge(other, step))
    return charges


def _charge(charge: Charge, usage: Json) -> Charge:
    written = count_of(usage.get("cache_creation_input_tokens"))
    for_an_hour = count_of(object_of(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    charge.input = count_of(usage.get("input_tokens"))
    charge.cache_read = count_of(usage.get("cache_read_input_tokens"))
    charge.cache_write_1h = min(written, for_an_hour)
    charge.cache_write_5m = written - charge.cache_write_1h
    charge.output = count_of(usage.get("output_tokens"))
    return charge


class LinkMarks(FieldMarks):
    """A record that stands for omitted reasoning has its mark as its text, which any copy keeps."""

    def add(self, record: Json, mark: str) -> bytes:
        if record.get("subtype") != _OMITTED:
            return super().add(record, mark)
        return encode(record | {"content": mark})

    def find(self, record: Json, body: bytes) -> tuple[str, Json] | None:
        if record.get("subtype") != _OMITTED:
            return super().find(record, body)
        return text_of(record.get("content")), without(record, "content")


class ClaudeFormat(Tree, Forks, Thinking, UsageRecords, Repairs, Renames, ErrorRecords):
    name = "claude"
    handled_faults = frozenset({"too-many-images", "empty-text", "unfinished-call"})
    usual_model = "claude"
    tools = TOOLS
    meter = ClaudeMeter
    marks = LinkMarks()

    def owns(self, record: Json) -> bool:
        return "type" in record and any(
            k in record for k in ("parentUuid", "leafUuid", "sessionId")
        )

    def read(self, record: Json) -> Entry:
        kind = text_of(record.get("type"))
        uuid = text_of(record.get("uuid"))
        entry = Entry(kind, uuid or None, text_of(record.get("parentUuid")) or None, key=uuid)
        entry.stamp = text_of(record.get("timestamp"))
        entry.session_id, entry.cwd = text_of(record.get("sessionId")), text_of(record.get("cwd"))
        entry.aside = bool(record.get("isSidechain")) or kind == "progress"
        entry.sticky = not uuid
        if kind in ("user", "assistant") and _is_readable(record.get("message")):
            _read_message(entry, record)
        elif kind == "attachment":
            read_attachment(entry, record)
        elif record.get("subtype") == DESTROYED:
            entry.role, entry.reply = "assistant", text_of(record.get("reply"))
        elif record.get("subtype") == "local_command":
            entry.role, entry.contents = "note", read_blocks(record.get("content"))
        elif record.get("subtype") == "compact_boundary":
            cut = entry.cut = _read_cut(object_of(record.get("compactMetadata")))
            entry.refers, entry.sticky = tuple(filter(None, (cut.keeps_from, cut.keeps_to))), True
        elif kind == "last-prompt" and record.get("explicit"):  # the person has rewound
            entry.leaf = text_of(record.get("leafUuid")) or None
        elif kind in _TITLES:
            field, entry.title_rank = _TITLES[kind]
            entry.title = text_of(record.get(field))
            entry.title_of = text_of(record.get("leafUuid")) or entry.session_id
            entry.session_id = ""  # the title may belong to another session
        elif _may_be_sent(record):
            hold_unknown(entry, kind, without(record, *_ENVELOPE))
        return entry

    def replace(self, record: Json, part: int, stand_in: str | Json) -> Json:
        if record["type"] == "attachment":
            return replace_attachment(record, text_of(stand_in))
        if record["type"] == "system":
            return {**record, "content": replace_block(record["content"], part, stand_in)}
        content = replace_block(record["message"]["content"], part, stand_in)
        return without(_with_content(record, content), *_SECOND_COPIES)

    def omit(self, record: Json, parts: Collection[int]) -> Json:
        """A record with nothing else in it has to stay, or its children would lose their parent."""
        if content := without_blocks(record["message"]["content"], parts):
            return _with_content(record, content)
        return unsent_link(record, _OMITTED)

    def system_positions(self, records: Iterable[bytes]) -> list[int]:
        return requests.system_positions(records)

    def strip(self, record: Json, field: str) -> Json:
        content = object_of(record.get("message")).get("content")
        return _with_content(record, without_field(content, field)) if content else record

    def rename(self, record: Json, part: int, call_id: str, tool: str) -> Json:
        content = rename_block(record["message"]["content"], part, call_id, tool)
        return without(_with_content(record, content), "wireToolInputs")  # keyed by the old id

    def limits(self, model: str, sample: Iterable[Json]) -> Limits:
        return limits.of_model(model or self.usual_model)

    def error(self, record: Json) -> ProviderError | None:
        if not record.get("isApiErrorMessage"):
            return None
        contents = read_blocks(object_of(record.get("message")).get("content"))
        implied = 400 if record.get("error") == "invalid_request" else 0
        status = count_of(record.get("apiErrorStatus")) or implied
        return ProviderError(" ".join(content.text for content in contents), status)

    def note(self, text: str, like: Json) -> Json:
        return _user_record(text, like)

    def answer(self, call_id: str, tool: str, text: str, like: Json) -> Json:
        result = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": True}
        return _user_record([result], like)

    def link(self, record: Json, id: str | None, parent: str | None) -> Json:
        return record if id is None else {**record, "uuid": id, "parentUuid": parent}

    def fresh_id(self, digest: str) -> str:
        return str(UUID(digest[:32], version=4))

    def repoint(self, record: Json, moved: Mapping[Reference, Reference]) -> Json:
        metadata = dict(record["compactMetadata"])
        run = metadata["preservedSegment"]
        ends = {end: moved[run[end]] for end in _PRESERVED_ENDS if text_of(run.get(end)) in moved}
        metadata.pop("preservedMessages", None)  # without this list, the host goes by the ends
        return {**record, "compactMetadata": {**metadata, "preservedSegment": run | ends}}

    def forked(self, record: Json, first: Json, block: Json) -> Json:
        session = block.get("sessionId", first.get("sessionId"))
        moved = "sessionId" in record and session != first.get("sessionId")
        return {**record, "sessionId": session} if moved else record

    def relist(self, record: Json, ids: Sequence[str]) -> Json:
        metadata = record["compactMetadata"]
        anchor = _read_cut(metadata).anchor
        listed = {"anchorUuid": anchor, "uuids": list(ids)}
        return {**record, "compactMetadata": {**metadata, "preservedMessages": listed}}

    def report_usage(self, record: Json, tokens: int) -> Json:
        message = record["message"]
        usage = message["usage"] | dict.fromkeys(_INPUT_USAGE, 0) | {"input_tokens": tokens}
        usage.pop("iterations", None)  # each repeats the old figures
        return {**record, "message": {**message, "usage": usage}}


def unsent_link(record: Json, subtype: str) -> Json:
    """A record that keeps this one's place in the tree, but has no message to send."""
    return without(record, "message") | {"type": "system", "subtype": subtype, "level": "info"}


def _is_readable(message: object) -> bool:
    return isinstance(message, dict) and ("content" in message or not holds_content(message))


def _may_be_sent(record: Json) -> bool:
    """For a record that we cannot read. The host's own bookkeeping has no id, or a known type."""
    if record.get("type") in ("system", "progress", _INERT):
        return False
    if "uuid" in record:
        return may_hold_content(record)
    return holds_content(record) and ("id" in record or "messageId" in record)


def _with_content(record: Json, content: object) -> Json:
    return {**record, "message": {**record["message"], "content": content}}


def _read_message(entry: Entry, record: Json) -> None:
    message = record["message"]
    contents = entry.contents = read_blocks(message.get("content"))
    entry.sent = not (record.get("isApiErrorMessage") or record.get("isVirtual"))
    if entry.type == "assistant":
        entry.role, entry.reply = "assistant", text_of(message.get("id"))
        if (model := text_of(message.get("model"))) != "<synthetic>":
            entry.model = model
        entry.host_version = text_of(record.get("version"))
        usage = _opening_usage(object_of(message.get("usage")))
        entry.usage = sum(map(count_of, map(usage.get, _INPUT_USAGE)))
        entry.cached = count_of(usage.get("cache_read_input_tokens"))
    elif record.get("isCompactSummary"):
        entry.role = "summary"
    elif any(part.kind == "output" for part in contents):
        entry.role = "tool"
        for content in contents:
            content.refers_back = content.kind == "output" and refers_back(content.text)
        find_words(entry, unwrap)
    elif record.get("isMeta"):
        entry.role, entry.extends = "note", text_of(record.get("sourceToolUseID"))
    else:
        entry.role = "user" if is_typed(contents) else "note"
        find_words(entry, unwrap)


def _opening_usage(usage: Json) -> Json:
    """With server tools, one reply takes several calls of the model, and `usage` adds them up."""
    iterations = usage.get("iterations")
    if not isinstance(iterations, list) or not iterations:
        return {} if any(object_of(usage.get("server_tool_use")).values()) else usage
    if len(iterations) == 1:
        return usage
    return next((one for one in objects_of(iterations) if one.get("type") == "message"), usage)


def _read_cut(metadata: Json) -> Cut:
    ends = object_of(metadata.get("preservedSegment"))
    run = object_of(metadata.get("preservedMessages"))
    head, tail = (text_of(ends.get(end)) or None for end in _PRESERVED_ENDS)
    listed = tuple(texts_of(run.get("uuids")))
    return Cut(head, tail, listed, text_of((run or ends).get("anchorUuid")) or None)


def _user_record(content: str | list[Json], like: Json) -> Json:
    fields = like | {"type": "user", "message": {"role": "user", "content": content}}
    return only(fields, *_USER_FIELDS)
