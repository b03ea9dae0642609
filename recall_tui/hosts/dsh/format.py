"""DeepSeek Harness: a header, then events numbered by `seq` with no gap. Versions 0 to 4.

The model is sent the "surface": the message events, less those that a later event replaces. DSH's
own replace events would take numbers that the host then builds on, and so could never be taken out
again. We edit in place instead, and every message that a block hides stays on the surface as an
empty reply, which DSH skips. So whatever the host appends fits the original too.
"""

from collections.abc import Collection, Sequence
from typing import Any

from recall_tui.core.charges import Charge
from recall_tui.core.content import Content, Cut, Entry, Json
from recall_tui.core.errors import RecallError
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
from recall_tui.core.tokens import estimate
from recall_tui.hosts.base import (
    ErrorRecords,
    Meter,
    Placeholders,
    Relation,
    Relations,
    Renames,
    ShadowedMarks,
    Slots,
    Thinking,
    UsageRecords,
)
from recall_tui.hosts.dsh.calls import TOOLS
from recall_tui.hosts.providers.anthropic_blocks import without_blocks
from recall_tui.hosts.providers.images import USUAL_TOKENS
from recall_tui.hosts.providers.preamble import Preamble
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.hosts.providers.responses_items import read_item
from recall_tui.hosts.unknown import hold_unknown, unknown_part

INPUT_USAGE = ("inputTokens", "cacheReadTokens", "cacheWriteTokens")

NEWEST_VERSION = 4
_MESSAGES = ("user/message", "assistant/message", "tool/result")
_FIRST_WITH_STREAMS = 2  # from this version on, a reply carries the stream that it was built from


class DshMeter(Meter):
    """A reply's usage is in the reply's event."""

    markers = (b'"usage"',)
    preamble_markers = (b'"request/header"', b'"agent-instructions"', b'"skill-catalog"')

    def read(self, record: Json) -> list[Charge]:
        data = object_of(record.get("data"))
        is_reply = record.get("type") == "assistant/message"
        usage = object_of(data.get("usage"))
        if not usage or not (is_reply or record.get("type") == "compaction/summary"):
            return []
        source = object_of(object_of(data.get("message")).get("source")) or data
        id, time = f"{record.get('seq')}@{record.get('time')}", seconds(record.get("time"))
        fresh, read, written = (count_of(usage.get(name)) for name in INPUT_USAGE)
        model, output = text_of(source.get("model")), count_of(usage.get("outputTokens"))
        return [Charge(id, time, model, fresh, read, written, 0, output, aside=not is_reply)]

    def usage_stub(self, record: Json, block: Json | None, mark: str) -> Json | None:
        """There is no number free for another event, so one of ours takes the usage on."""
        if block is None or record.get("type") != "assistant/message":
            return None
        if block["type"] == "user/message":  # the block is written as the reply that it hides
            reply = _with_content(record, block["data"]["content"])
            reply["data"]["message"]["source"] = _model_of(record)
            return only(reply, "type", "seq", "time", "data", "surfaceOp")
        message = _message(block) | {"source": _model_of(record)}
        return block | {
            "data": block["data"] | {"message": message, **only(record["data"], "usage")}
        }

    def read_preamble(self, record: Json, preamble: Preamble) -> None:
        data = object_of(record.get("data"))
        if header := object_of(data.get("header")):
            preamble.add_prompt("system", header.get("system"))
            preamble.tools = {}
            preamble.add_tools(header.get("tools"))
        elif kind := text_of(object_of(data.get("source")).get("kind")):
            preamble.add_prompt(kind, data.get("content"), "message")


class DshFormat(Relations, Slots, Placeholders, Thinking, UsageRecords, Renames, ErrorRecords):
    name = "dsh"
    handled_faults = frozenset({"unsigned-thinking", "empty-text"})
    tools = TOOLS
    meter = DshMeter
    marks = ShadowedMarks()
    skips_debris = False

    def __init__(self) -> None:
        self._version = self._next_seq = 0
        self._gaps: list[int] = []
        self._indexes: dict[str, int] = {}  # by an event's stamp
        self._surface: list[tuple[Any, int]] = []  # each node's seq, and its message's index
        self._askers: dict[str, int] = {}  # by a call's id, the index of the reply that made it
        self._step: Json = {}
        self._steps: dict[str, Json] = {}  # the step that was open at each of the user's messages

    def recognises(self, opening: Sequence[Json]) -> bool:
        header = opening[0]
        if header.get("type") != "session" or "createdAt" not in header:
            return False
        if count_of(header.get("version")) > NEWEST_VERSION:
            raise RecallError(f"DSH's format version {header['version']} needs a newer recall-tui")
        return True

    def renumbered(self, stamp: str, now: str) -> bool:
        """A migration gives events new numbers, and keeps their times."""
        return stamp != now and stamp.partition("@")[2] == now.partition("@")[2]

    def owns(self, record: Json) -> bool:
        return "type" in record and any(name in record for name in ("seq", "seq0", "createdAt"))

    def read(self, record: Json) -> Entry:
        kind, data = text_of(record.get("type")), object_of(record.get("data"))
        entry = Entry(kind, stamp=_stamp(record), written=record.get("time"))
        if kind in _MESSAGES:
            _read_message(entry, record)
        elif kind == "session":
            entry.session_id, entry.cwd = text_of(record.get("id")), text_of(record.get("cwd"))
        elif kind == "session/title":
            entry.title = text_of(data.get("title"))
            entry.title_rank = int(object_of(data.get("source")).get("kind") == "user")
        elif kind == "request/context":
            entry.model = text_of(data.get("model"))
            entry.window = count_of(data.get("contextWindow"))
        elif "surfaceOp" in record and not kind.startswith(("system/", "developer/")):
            hold_unknown(entry, kind, data)
            entry.role = "system"  # no block can take it, as we cannot make its placeholder
        entry.sticky = entry.role is None
        return entry

    def relate(self, record: Json, entry: Entry, index: int) -> Relation | None:
        data = object_of(record.get("data"))
        if entry.stamp and (first := self._indexes.setdefault(entry.stamp, index)) != index:
            return Relation("repeats", first)
        if isinstance(seq := record.get("seq", record.get("seq0")), int):
            self._gaps += [index] if seq != self._next_seq else []
            # A packed row of chunks is one event, and one more for each pause that it lists.
            pauses = data.get("dt") if "seq0" in record else None
            self._next_seq = seq + 1 + (len(pauses) if isinstance(pauses, list) else 0)
        if entry.type == "session":
            self._version = count_of(record.get("version"))
        elif entry.type in ("step/start", "step/end"):
            self._step = data if entry.type == "step/start" else {}
        elif entry.type == "tool/call" and (asker := self._askers.get(text_of(data.get("callId")))):
            return Relation("follows", asker)
        elif entry.type in _MESSAGES:
            self._askers |= {c.call_id: index for c in entry.contents if c.kind == "input"}
            if entry.type == "user/message":
                self._steps[entry.stamp] = self._step
            if isinstance(record.get("surfaceOp"), dict):
                return self._supersede(record, entry, index)
            self._surface.append((record.get("seq"), index))
        return None

    def gaps(self) -> Sequence[int]:
        return self._gaps

    def _supersede(self, record: Json, entry: Entry, index: int) -> Relation | None:
        """The host has shortened one result, or put a summary in the place of the oldest run."""
        operation, seqs = record["surfaceOp"], [seq for seq, _ in self._surface]
        ends = [operation.get(end, operation.get(f"{end}Seq")) for end in ("start", "end")]
        if not all(end in seqs for end in ends):
            return None
        start, end = map(seqs.index, ends)
        replaced = self._surface[start][1]
        if entry.type == "tool/result":
            self._surface[start] = (record.get("seq"), replaced)
            size = sum([estimate(content.text) for content in entry.contents])
            entry.role, entry.sticky = None, True
            return Relation("follows", replaced, most_tokens=size)
        self._surface[start : end + 1] = [(record.get("seq"), index)]
        if start == 0 and entry.role:
            entry.role = "summary"
            entry.cut = Cut(self._surface[1][1] if self._surface[1:] else None)
        return None

    def follow(self, record: Json, leader: Json) -> Json:
        """A `tool/call` has to agree with its reply, and a shortened result with its original."""
        contents = self.read(leader).contents
        if record["type"] == "tool/result":
            if leader["type"] != "tool/result":
                return self.vacate(record) | only(record, "sourceEventSeqs", "surfaceOp")
            return self.replace(record, 0, contents[0].text)
        call_id = record["data"].get("callId")
        if call := next((c for c in contents if c.call_id == call_id), None):
            return {**record, "data": {**record["data"], "arguments": call.text}}
        # Every version knows this event, and this one changes nothing.
        return _event(
            "agent/inbox/spliced", {"target": "next-step", "start": 0, "inserted": []}, record
        )

    def replace(self, record: Json, part: int, stand_in: str | Json) -> Json:
        message = _message(record)
        blocks, text = objects_of(message.get("content")), _text(stand_in)
        if record["type"] == "tool/result":
            blocks = [{**blocks[0], "content": [text]}] if _is_wrapped(blocks) else [text]
        elif isinstance(stand_in, str):
            blocks[part] = text
        else:
            blocks[part] = {**blocks[part], "arguments": dumps(stand_in).decode()}
        return _with_content(record, blocks)

    def omit(self, record: Json, parts: Collection[int]) -> Json:
        """The reply's `replayState` describes its blocks one by one, so it has to go too."""
        message = _message(record)
        edited = _with_content(record, without_blocks(objects_of(message.get("content")), parts))
        if "replayState" not in (source := object_of(message.get("source"))):
            return edited
        message = _message(edited) | {"source": without(source, "replayState")}
        return {**edited, "data": {**edited["data"], "message": message}}

    def rename(self, record: Json, part: int, call_id: str, tool: str) -> Json:
        data, message = record["data"], _message(record)
        blocks = objects_of(message.get("content"))
        if record["type"] == "tool/call":
            return {**record, "data": {**data, "callId": call_id, "name": tool}}
        if record["type"] == "assistant/message":
            blocks[part] = {**blocks[part], "id": call_id, "name": tool}
            return _with_content(record, blocks)
        named = {"toolCallId": call_id}
        change = {"content": [blocks[0] | named]} if _is_wrapped(blocks) else named
        source = object_of(message.get("source")) | {"callId": call_id}
        return {**record, "data": {**data, "message": {**message, **change, "source": source}}}

    def error(self, record: Json) -> ProviderError | None:
        error = object_of(object_of(object_of(record.get("data")).get("reason")).get("error"))
        if record.get("type") != "turn/end" or not error:
            return None
        return ProviderError(text_of(error.get("message")), count_of(error.get("status")))

    def note(self, text: str, like: Json) -> Json:
        id = _message(like).get("id") or f"recall-{like.get('seq')}"
        message = {"id": id, "role": "user", "content": [_text(text)], "source": {"kind": "user"}}
        return _event("user/message", message, like) | {"surfaceOp": "append"}

    def inserted(self, text: str, after: Json) -> None:
        """There is no number free for another event."""

    def extend(self, record: Json, text: str) -> Json | None:
        if record.get("type") != "user/message":
            return None
        return _with_content(record, [*objects_of(record["data"].get("content")), _text(text)])

    def vacate(self, record: Json) -> Json:
        data = object_of(record.get("data"))
        step = self._steps.get(_stamp(record), data)
        if "step" not in step:  # DSH takes a reply only within a step
            return self.note("(summarised)", record)
        billed = record.get("type") == "assistant/message" and "usage" in data
        source = _model_of(record if billed else {})
        message = {"id": f"recall-{record.get('seq')}", "role": "assistant", "content": []}
        reply = {
            "turn": step.get("turn"),
            "step": step["step"],
            "message": message | {"source": source},
        }
        if billed:
            reply["usage"] = data["usage"]
        if self._version >= _FIRST_WITH_STREAMS:
            reply["stream"] = []
        return _event("assistant/message", reply, record) | {"surfaceOp": "append"}

    def report_usage(self, record: Json, tokens: int) -> Json:
        data = _without_stream(record["data"])
        usage = {"inputTokens": tokens, "outputTokens": count_of(data["usage"].get("outputTokens"))}
        return {**record, "data": {**data, "usage": usage}}


def _read_message(entry: Entry, record: Json) -> None:
    message = _message(record)
    blocks, source = objects_of(message.get("content")), object_of(message.get("source"))
    entry.key = text_of(message.get("id"))
    if entry.type == "tool/result":
        result = blocks[0] if _is_wrapped(blocks) else message
        parts = [_read_block(block) for block in objects_of(result.get("content"))]
        text = "\n".join([part.text for part in parts if part.text])
        output = Content("output", text, text_of(result.get("toolCallId")))
        output.is_error = bool(result.get("isError")) or "\n[exit code: " in text[-24:]
        output.fixed_tokens = sum([part.fixed_tokens for part in parts])
        output.unknown = next((part.unknown for part in parts if part.unknown), "")
        entry.role, entry.contents = "tool", [output]
        return
    entry.contents = [_read_block(block) for block in blocks]
    if entry.type == "user/message":
        entry.role = "user" if source.get("kind") == "user" else "note"
    elif blocks:
        usage = object_of(record["data"].get("usage"))
        entry.role, entry.reply, entry.model = "assistant", entry.key, text_of(source.get("model"))
        entry.usage = sum([count_of(usage.get(name)) for name in INPUT_USAGE])
        entry.cached = count_of(usage.get("cacheReadTokens"))
        _mark_signed(entry, object_of(source.get("replayState")))


def _mark_signed(entry: Entry, replay: Json) -> None:
    """Every provider's reasoning state is kept beside the blocks, but only Claude's is bound."""
    api = (object_of(replay.get("response")) or replay).get("api")
    if api == "anthropic-messages" or "claude" in entry.model:
        for content, state in zip(entry.contents, objects_of(replay.get("blocks")), strict=False):
            content.signed = content.kind == "thinking" and bool(state.get("thinkingSignature"))


def _read_block(block: Json) -> Content:
    kind = block.get("type")
    if kind == "tool-call":
        return read_item({**block, "type": "function_call", "call_id": block.get("id")})[1][0]
    if kind in ("image", "file"):
        return Content("image", fixed_tokens=USUAL_TOKENS)  # its bytes are kept outside the log
    if kind not in ("text", "reasoning"):
        return unknown_part(kind, block)
    return Content("text" if kind == "text" else "thinking", text_of(block.get("text")))


def _stamp(record: Json) -> str:
    seq = record.get("seq", record.get("seq0"))
    return "" if seq is None else f"{seq}@{record.get('time', record.get('time0'))}"


def _message(record: Json) -> Json:
    data = object_of(record.get("data"))
    return data if record.get("type") == "user/message" else object_of(data.get("message"))


def _model_of(reply: Json) -> Json:
    """The `source` of a reply of ours."""
    named = only(object_of(_message(reply).get("source")), "provider", "model")
    return {"kind": "model", "provider": "recall-tui", "model": "none", **named}


def _is_wrapped(blocks: list[Json]) -> bool:
    """Before version 4, a result is one block inside a user's message."""
    return bool(blocks) and blocks[0].get("type") == "tool-result"


def _with_content(record: Json, blocks: list[Json]) -> Json:
    message = {**_message(record), "content": blocks}
    if record["type"] == "user/message":
        return {**record, "data": message}
    data = _without_stream(object_of(record.get("data")))
    return {**record, "data": {**data, "message": message}}


def _without_stream(data: Json) -> Json:
    """DSH checks a reply against its stream, unless that is empty."""
    return {**data, "stream": []} if "stream" in data else data


def _event(kind: str, data: Json, like: Json) -> Json:
    return {"type": kind, "seq": like.get("seq"), "time": like.get("time"), "data": data}


def _text(text: str | Json) -> Json:
    return {"type": "text", "text": text}
