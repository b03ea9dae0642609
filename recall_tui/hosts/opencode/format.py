"""OpenCode's export: the session's `info`, then its messages, each an `info` and its `parts`.

A tool part holds both a call and its result. Messages are ordered by their time and id, so a block
takes over those of the first message that it hides.
"""

import re
import zlib
from collections.abc import Collection, Iterator

from recall_tui.core import pointers
from recall_tui.core.actions import Action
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
from recall_tui.hosts.base import (
    ErrorRecords,
    FieldMarks,
    Forks,
    Meter,
    Relation,
    Relations,
    Renames,
    Slots,
    Thinking,
    UsageRecords,
)
from recall_tui.hosts.calls import tools
from recall_tui.hosts.calls.shell import Result, run_command, shell_actions
from recall_tui.hosts.calls.toolset import ToolCall, Toolset, resolve
from recall_tui.hosts.jsonl import encode
from recall_tui.hosts.opencode.rows import LINK_FIELDS
from recall_tui.hosts.providers.fields import without_field
from recall_tui.hosts.providers.images import image_tokens
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.hosts.providers.reasoning import behind_encryption, behind_signature
from recall_tui.hosts.unknown import hold_unknown, unknown_part

_OWN_VERBS = ("apply", "plan", "list", "read")  # as in apply_patch

_REFUSAL = re.compile(
    r"(?:Error: )?The user (?:dismissed this question|rejected permission to use this specific"
    r" tool call(?: with the following feedback:(.*))?)",
    re.DOTALL,
)
# A command that timed out or was aborted has no exit code, and its result ends in this tag.
_STOPPED = ("</bash_metadata>", "</shell_metadata>")


_PART_TYPES = (
    "text", "reasoning", "file", "tool", "step-start", "step-finish", "snapshot", "patch", "agent",
    "retry", "compaction", "subtask",
)  # fmt: skip
_CLEARED_TOKENS = 8  # OpenCode sends a short notice in place of an output that it has cleared
_INLINED_FILES = ("text/plain", "application/x-directory")  # a text part repeats these


class OpenCodeMeter(Meter):
    """Each call has a message, which counts the reasoning apart from the output."""

    markers = (b'"tokens"',)

    def read(self, record: Json) -> list[Charge]:
        info = object_of(record.get("info")) or record  # as a row of its store has it
        if info.get("role") != "assistant":
            return []
        tokens, created = object_of(info.get("tokens")), object_of(info.get("time")).get("created")
        cache, model = object_of(tokens.get("cache")), text_of(info.get("modelID"))
        fresh, output = count_of(tokens.get("input")), count_of(tokens.get("output"))
        read, written = count_of(cache.get("read")), count_of(cache.get("write"))
        if tokens.get("total") != fresh + read + written + output:  # older versions included it
            output += count_of(tokens.get("reasoning"))
        id = f"{created or info.get('id')} {model} {output}"  # a fork gives messages new ids
        aside = info.get("summary") is True
        charge = Charge(id, seconds(created), model, fresh, read, written, 0, output, aside)
        charge.setup = f"{text_of(info.get('agent'))} {text_of(info.get('variant'))}".strip()
        return [charge]

    def usage_stub(self, record: Json, block: Json | None, mark: str) -> Json | None:
        """OpenCode sends no message without parts. The block has taken the first one's id."""
        info = record["info"]
        if block is None:
            return None
        taken = block["info"]["id"]
        id = f"{taken}0" if info.get("id") == taken else info.get("id")
        return {"info": {**info, "id": id, "parentID": taken}, "parts": []}

    def server_of(self, tool: str) -> str:
        server, joined, _ = tool.partition("_")
        return server if joined and server not in _OWN_VERBS else ""


def _bash(call: ToolCall) -> list[Action]:
    if not (call.output or "").rstrip().endswith(_STOPPED):
        return run_command(call)
    return shell_actions(call.text("command"), resolve(call.cwd, call.text("workdir")), Result())


TOOLS = Toolset(
    {
        "bash": _bash,
        "read": tools.read_file,
        "write": tools.write_file,
        **dict.fromkeys(("edit", "multiedit"), tools.edit_file),
        **dict.fromkeys(("apply_patch", "patch"), tools.apply_patch),
        **dict.fromkeys(("grep", "glob", "list", "webfetch", "websearch"), tools.search),
        "todowrite": tools.todo_list,
        "question": tools.quoted_answers,
        "skill": tools.skill,
        "task": tools.delegate,
    },
    _REFUSAL,
    frozenset({"question"}),
    shells=frozenset({"bash"}),
)


class SnapshotMarks(FieldMarks):
    """OpenCode imports only parts of known types, and neither sends nor shows a snapshot."""

    def add(self, record: Json, mark: str) -> bytes:
        if not _is_message(record):
            return super().add(record, mark)
        info = object_of(record.get("info"))
        part = _part({"type": "snapshot", "snapshot": mark}, info, "z")
        return encode({**record, "parts": [*record["parts"], part]})

    def find(self, record: Json, body: bytes) -> tuple[str, Json] | None:
        for part in objects_of(record.get("parts")):
            mark = text_of(part.get("snapshot"))
            if part.get("type") == "snapshot" and mark.encode().startswith(pointers.PREFIX):
                return mark, {**record, "parts": [p for p in record["parts"] if p is not part]}
        return super().find(record, body)


class OpenCodeFormat(Relations, Slots, Forks, Thinking, UsageRecords, Renames, ErrorRecords):
    name = "opencode"
    handled_faults = frozenset({"bad-call-id", "unsigned-thinking", "empty-text"})
    tools = TOOLS
    meter = OpenCodeMeter
    marks = SnapshotMarks()

    def __init__(self) -> None:
        self._indexes: dict[str, int] = {}
        self._tails: dict[str, str] = {}  # by a request to compact, the first message to keep
        self._reverted_from = ""
        self._reverted = False
        self._asked = ""  # the id of the user's latest message

    def owns(self, record: Json) -> bool:
        if "parts" in record:
            return "role" in object_of(record.get("info"))
        return text_of(record.get("id")).startswith("ses_")

    def read(self, record: Json) -> Entry:
        if "parts" not in record:
            session_id, cwd = text_of(record.get("id")), text_of(record.get("directory"))
            title = text_of(record.get("title"))
            return Entry("session", sticky=True, session_id=session_id, cwd=cwd, title=title)
        if not _is_message(record):
            return Entry(sticky=True)
        info, parts = record["info"], objects_of(record["parts"])
        entry = Entry("message", contents=[content for _, content in _contents(record)])
        entry.key = entry.reply = text_of(info.get("id"))
        entry.written = _created(info)
        entry.stamp = str(entry.written)  # a fork keeps the times, but not the ids
        if info.get("role") == "assistant":
            _read_reply(entry, info)
        elif info.get("role") == "user" and not _compaction(record):
            typed = any(p.get("type") in ("text", "file") and not p.get("synthetic") for p in parts)
            entry.role = "user" if typed else "note"
        elif info.get("role") != "user" and parts:
            hold_unknown(entry, info.get("role"), {"parts": parts})
        entry.sticky = entry.role is None
        return entry

    def relate(self, record: Json, entry: Entry, index: int) -> Relation | None:
        if entry.type == "session":
            revert = object_of(record.get("revert"))
            self._reverted_from = "" if "partID" in revert else text_of(revert.get("messageID"))
            return None
        if not _is_message(record):
            return None
        if (first := self._indexes.setdefault(entry.key, index)) != index:
            return Relation("repeats", first)
        # What the user has undone is deleted with the next prompt.
        self._reverted = self._reverted or (bool(entry.key) and entry.key == self._reverted_from)
        entry.sent = entry.sent and not self._reverted
        if entry.role not in ("assistant", "summary"):
            self._asked = entry.key
        if request := _compaction(record):
            self._tails[entry.key] = text_of(request.get("tail_start_id"))
        parent = text_of(object_of(record.get("info")).get("parentID"))
        if entry.role == "summary" and entry.sent:
            entry.cut = Cut(self._indexes.get(self._tails.get(parent, "")))
        return Relation("follows", self._indexes[parent]) if parent in self._indexes else None

    def follow(self, record: Json, leader: Json) -> Json:
        return {**record, "info": {**record["info"], "parentID": leader["info"]["id"]}}

    def replace(self, record: Json, part: int, stand_in: str | Json) -> Json:
        at, content = list(_contents(record))[part]
        parts = objects_of(record["parts"])
        old = parts[at]
        if content.kind == "input":
            parts[at] = {**old, "state": {**object_of(old.get("state")), "input": stand_in}}
        elif content.kind == "output":
            parts[at] = {**old, "state": _with_output(old["state"], stand_in)}
        elif content.kind == "image":
            parts[at] = {"type": "text", "text": stand_in, **only(old, *LINK_FIELDS)}
        else:
            parts[at] = {**old, "text": stand_in}
        return {**record, "parts": parts}

    def omit(self, record: Json, parts: Collection[int]) -> Json:
        """The other parts keep their positions, by which they are matched after a fork."""
        places = {at for index, (at, _) in enumerate(_contents(record)) if index in parts}
        left = [
            inert_part(part) if at in places else part
            for at, part in enumerate(objects_of(record["parts"]))
        ]
        return {**record, "parts": left}

    def strip(self, record: Json, field: str) -> Json:
        """What a provider has attached is in a part's `metadata`. Reasoning needs its own."""
        name = "itemId" if field == "id" else field
        parts = [
            {**part, "metadata": without_field(part["metadata"], name)}
            if "metadata" in part and (field != "id" or part.get("type") != "reasoning")
            else part
            for part in objects_of(record["parts"])
        ]
        return {**record, "parts": parts}

    def rename(self, record: Json, part: int, call_id: str, tool: str) -> Json:
        at, parts = list(_contents(record))[part][0], objects_of(record["parts"])
        parts[at] = {**parts[at], "callID": call_id, "tool": tool}
        return {**record, "parts": parts}

    def error(self, record: Json) -> ProviderError | None:
        error = object_of(object_of(record.get("info")).get("error"))
        if not error or error.get("name") == "MessageAbortedError":
            return None
        data = object_of(error.get("data"))
        said, body = text_of(data.get("message")), text_of(data.get("responseBody"))
        # A gateway's message may be only "Bad Request", with the provider's own in the body.
        return ProviderError(
            body if '"message"' in body else said, count_of(data.get("statusCode"))
        )

    def note(self, text: str, like: Json) -> Json:
        return _user_message(text, like["info"], text_of(like["info"].get("id")))

    def inserted(self, text: str, after: Json) -> Json:
        suffix = f"{zlib.crc32(text.encode()):08x}"  # so that it sorts just after
        return _user_message(text, after["info"], text_of(after["info"].get("id")) + suffix)

    def forked(self, record: Json, first: Json, block: Json) -> Json:
        """Ids are unique in the whole store, and the originals' still belong to the parent."""
        info, home = object_of(record.get("info")), block["info"]
        session = home.get("sessionID")
        if session == first["info"].get("sessionID") or not _is_message(record):
            return record
        suffix, id = text_of(session)[-8:], text_of(home.get("id"))
        if id in self._indexes:  # only the first gets back the id that the block took over
            id = text_of(info.get("id")) + suffix
        parent = {"parentID": self._asked} if "parentID" in info else {}
        links = {"sessionID": session, "messageID": id}
        parts = objects_of(record.get("parts"))
        parts = [{**part, "id": text_of(part.get("id")) + suffix, **links} for part in parts]
        return {"info": {**info, **parent, "id": id, "sessionID": session}, "parts": parts}

    def report_usage(self, record: Json, tokens: int) -> Json:
        old = record["info"]["tokens"]
        total = tokens + sum(charge.output for charge in self.meter().read(record))
        new = {**old, "total": total, "input": tokens, "cache": {"read": 0, "write": 0}}
        return {**record, "info": {**record["info"], "tokens": new}}


def _is_message(record: Json) -> bool:
    named = text_of(object_of(record.get("info")).get("id"))
    return bool(named) and isinstance(record.get("parts"), list)


def _read_reply(entry: Entry, info: Json) -> None:
    error = object_of(info.get("error"))
    has_output = any(content.kind != "thinking" for content in entry.contents)
    entry.sent = not error or (error.get("name") == "MessageAbortedError" and has_output)
    if info.get("summary") and info.get("finish") and not error:
        entry.role = "summary"
        return
    tokens = object_of(info.get("tokens"))
    cache = object_of(tokens.get("cache"))
    entry.role, entry.model = "assistant", text_of(info.get("modelID"))
    entry.provider = text_of(info.get("providerID"))
    entry.cached = count_of(cache.get("read"))
    entry.usage = count_of(tokens.get("input")) + entry.cached + count_of(cache.get("write"))


def inert_part(part: Json) -> Json:
    """What can hold this part's place: OpenCode neither sends nor shows a snapshot."""
    return {"type": "snapshot", "snapshot": "", **only(part, *LINK_FIELDS)}


def _is_signed(reasoning: Json) -> bool:
    """The metadata is filed under the name of the provider that served Claude."""
    states = map(object_of, object_of(reasoning.get("metadata")).values())
    return any(state.get("signature") or state.get("redactedData") for state in states)


def _created(info: Json) -> int:
    return count_of(object_of(info.get("time")).get("created"))


def _compaction(record: Json) -> Json | None:
    return next((p for p in objects_of(record.get("parts")) if p.get("type") == "compaction"), None)


def _contents(record: Json) -> Iterator[tuple[int, Content]]:
    """What the model is sent, each with the index of the part that holds it."""
    for at, part in enumerate(objects_of(record.get("parts"))):
        kind, text = part.get("type"), text_of(part.get("text"))
        if kind == "text" and text and not part.get("ignored"):
            yield at, Content("text", text, said="" if part.get("synthetic") else None)
        elif kind == "reasoning":
            yield (
                at,
                Content(
                    "thinking", text, fixed_tokens=_encrypted_tokens(part), signed=_is_signed(part)
                ),
            )
        elif kind == "file" and part.get("mime") not in _INLINED_FILES:
            yield at, Content("image", fixed_tokens=image_tokens(part.get("url")), blocks=part)
        elif kind == "tool":
            yield from ((at, content) for content in _read_tool(part))
    for at, part in enumerate(objects_of(record.get("parts"))):  # last, so that no other moves
        if part.get("type") not in _PART_TYPES:
            yield at, unknown_part(part.get("type"), without(part, *LINK_FIELDS))
        elif _is_new_result(state := object_of(part.get("state"))):
            yield at, unknown_part("tool state", without(state, "input", "metadata"))


def _is_new_result(state: Json) -> bool:
    if state.get("status") == "completed":
        return isinstance(state.get("output"), dict | list)
    return state.get("status") not in (None, "pending", "running", "error")


def _encrypted_tokens(reasoning: Json) -> int:
    """The tokens of reasoning beyond its text, from what its provider has put in `metadata`."""
    text = text_of(reasoning.get("text"))
    for fields in map(object_of, object_of(reasoning.get("metadata")).values()):
        if signature := text_of(fields.get("signature") or fields.get("redactedData")):
            return behind_signature(signature, text)
        if encrypted := text_of(fields.get("reasoningEncryptedContent")):
            return behind_encryption(encrypted, text)
    return 0


def _read_tool(part: Json) -> Iterator[Content]:
    call_id, state = text_of(part.get("callID")), object_of(part.get("state"))
    arguments, metadata = object_of(state.get("input")), object_of(state.get("metadata"))
    tool = text_of(part.get("tool"))
    call = Content("input", dumps(arguments).decode(), call_id, tool, arguments)
    call.subagent = text_of(metadata.get("sessionId"))
    for fields in map(object_of, object_of(part.get("metadata")).values()):  # by provider
        call.namespace = text_of(fields.get("namespace")) or call.namespace
        call.thought_signature = text_of(fields.get("thoughtSignature")) or call.thought_signature
    yield call
    if state.get("status") == "error":
        partial = text_of(metadata.get("output")) if metadata.get("interrupted") else ""
        yield Content("output", partial or text_of(state.get("error")), call_id, is_error=True)
    elif state.get("status") == "completed":
        failed = bool(metadata.get("exit"))
        output = Content("output", text_of(state.get("output")), call_id, is_error=failed)
        if object_of(state.get("time")).get("compacted"):
            output.most_tokens = _CLEARED_TOKENS
        else:
            output.blocks = files = objects_of(state.get("attachments"))
            output.images = len(files)
            output.fixed_tokens = sum([image_tokens(file.get("url")) for file in files])
        yield output


def _with_output(state: Json, text: str | Json) -> Json:
    new = {**state, "error" if state["status"] == "error" else "output": text}
    new.pop("attachments", None)
    if "output" in object_of(state.get("metadata")):  # the copy for the screen
        new["metadata"] = {**state["metadata"], "output": text}
    return new


def _user_message(text: str, like: Json, id: str) -> Json:
    info = {
        "role": "user",
        "time": {"created": _created(like)},
        "agent": like.get("agent") or like.get("mode"),
        "model": like.get("model") or {name: like.get(name) for name in ("providerID", "modelID")},
        "id": id,
        "sessionID": like.get("sessionID"),
    }
    return {"info": info, "parts": [_part({"type": "text", "text": text}, info, "")]}


def _part(fields: Json, info: Json, rank: str) -> Json:
    """Parts are ordered by their ids, which have to be unique in the whole store."""
    message_id = text_of(info.get("id"))
    id = f"prt_{rank}{message_id.removeprefix('msg_')}"
    return {**fields, "id": id, "sessionID": info.get("sessionID"), "messageID": message_id}
