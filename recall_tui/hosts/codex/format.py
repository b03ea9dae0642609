"""Codex: a list of Responses items, among events that repeat them for the screen.

A rollout whose records have an `ordinal` is addressed by byte offset, both from its forks and from
Codex's own index. In such a file an edit is padded, and a removed record leaves an inert one.
"""

import re
from collections.abc import Collection, Iterable, Sequence

from recall_tui.core.appended import OPENING_TAG
from recall_tui.core.charges import Charge
from recall_tui.core.content import Base, Content, Cut, Entry, Json
from recall_tui.core.json_values import (
    count_of,
    nested,
    object_of,
    objects_of,
    only,
    seconds,
    text_of,
)
from recall_tui.hosts.base import (
    ErrorRecords,
    Meter,
    Placeholders,
    Renames,
    Repairs,
    Thinking,
    UsageRecords,
)
from recall_tui.hosts.codex.calls import ERROR, TOOLS
from recall_tui.hosts.providers import limits
from recall_tui.hosts.providers.anthropic_blocks import without_blocks
from recall_tui.hosts.providers.calls import rename_item
from recall_tui.hosts.providers.fields import without_field
from recall_tui.hosts.providers.limits import Limits
from recall_tui.hosts.providers.preamble import Preamble, PreambleKind
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.hosts.providers.responses_items import (
    is_unknown,
    read_item,
    replace_in_item,
    user_item,
)
from recall_tui.hosts.unknown import hold_unknown, may_hold_content, unknown_part
from recall_tui.hosts.user_words import find_words, host_tags

_without_tags = host_tags(
    r"skill|user_(?:instructions|action|shell_command)|turn_aborted|recommended_plugins"
    r"|hook_prompt|codex_\w+|external_\w+|[\w-]+[_-](?:context|notification|instructions)"
)
_IMAGE_FRAME = re.compile(r"</?image(?: name=[^<>]*)?>")
# The editor and the desktop app put open tabs, files and selections before this heading.
_REQUEST = re.compile(r"^#+ My request(?: for Codex)?:\s*", re.MULTILINE)
_SETTING = re.compile(rb'"payload": ?\{"type": ?"(?:additional_tools|configuration_update)"')

_OPENING_CHARS = 24

DESTROYED = "recallRedacted"  # marks the event that stands where `redact` destroyed reasoning
_OPENERS = ("session_meta", "response_item", "turn_context", "event_msg", "compacted")
_ECHOES = ("user_message", "agent_message", "item_completed")
# Codex says these once, in the user's name, and afterwards only what has changed.
_STANDING = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions")
_OUTPUT_TOKENS = 12_000  # the file may hold more of an output, but no more is sent
_CHARS_PER_TOKEN = 4  # Codex's own rule


def unwrap(text: str) -> str:
    text = _without_tags(text)
    if _IMAGE_FRAME.fullmatch(text):
        return ""
    return _REQUEST.split(text)[-1] if text.startswith("#") else text


class CodexMeter(Meter):
    """Each call is followed by an event that has its usage and the running total."""

    markers = (b'"token_count"', b'"turn_context"')
    preamble_markers = (b'"session_meta"', b'"developer"', b"# AGENTS.md")

    def __init__(self) -> None:
        self._model = self._turn = self._effort = ""
        self._total: Json = {}

    def read(self, record: Json) -> list[Charge]:
        payload = object_of(record.get("payload"))
        if record.get("type") == "turn_context":
            self._model = text_of(payload.get("model")) or self._model
            self._effort = text_of(payload.get("effort"))
            self._turn = text_of(payload.get("turn_id") or payload.get("cwd"))
        info = object_of(payload.get("info")) if payload.get("type") == "token_count" else {}
        usage, total = (object_of(info.get(f"{kind}_token_usage")) for kind in ("last", "total"))
        if not usage or (total and total == self._total):  # it is repeated with new rate limits
            return []
        self._total = total
        # A fork copies the events with new time stamps, so the turn and the totals name a call.
        so_far = [total.get(f"{kind}_tokens") for kind in ("input", "cached_input", "output")]
        id = f"{self._turn} {so_far if total else record.get('timestamp')}"
        prompt = count_of(usage.get("input_tokens"))
        read = min(prompt, count_of(usage.get("cached_input_tokens")))
        written = min(prompt - read, count_of(usage.get("cache_write_input_tokens")))
        time, output = seconds(record.get("timestamp")), count_of(usage.get("output_tokens"))
        fresh = prompt - read - written
        return [Charge(id, time, self._model, fresh, read, written, 0, output, setup=self._effort)]

    def read_preamble(self, record: Json, preamble: Preamble) -> None:
        """A text is said again after a compaction, so its opening words are its key."""
        payload = object_of(record.get("payload"))
        if record.get("type") == "session_meta":
            prompt = text_of(object_of(payload.get("base_instructions")).get("text"))
            preamble.add_prompt(prompt[:_OPENING_CHARS], prompt)
            preamble.add_tools(payload.get("dynamic_tools"))
        elif record.get("type") == "response_item":
            preamble.add_tools(payload.get("tools") if "role" in payload else None)
            for block in objects_of(payload.get("content")):
                text, is_prompt = text_of(block.get("text")), payload.get("role") == "developer"
                kind: PreambleKind = "prompt" if is_prompt else "message"
                preamble.add_prompt(text[:_OPENING_CHARS], text, kind)


class CodexFormat(Placeholders, Thinking, UsageRecords, Repairs, Renames, ErrorRecords):
    name = "codex"
    handled_faults = frozenset({"bad-image", "large-image", "long-output"})
    tools = TOOLS
    meter = CodexMeter

    def recognises(self, opening: Sequence[Json]) -> bool:
        return any(self.owns(record) and record["type"] in _OPENERS for record in opening)

    def owns(self, record: Json) -> bool:
        return "type" in record and isinstance(record.get("payload"), dict)

    def read(self, record: Json) -> Entry:
        kind, payload = text_of(record.get("type")), object_of(record.get("payload"))
        entry = Entry(kind, written=record.get("timestamp"))
        if kind == "response_item":
            entry.role, entry.contents = read_item(payload)
            if entry.role in ("user", "note") and _opens_with(entry.contents, _STANDING):
                entry.role = "system"
            elif entry.role in ("user", "note") and payload.get("role") == "user":
                find_words(entry, unwrap)
            elif entry.role == "user":  # a role that we do not know must not speak as the user
                entry.role, entry.stored_role = "note", "user"
            elif entry.role == "system" and _opens_with(entry.contents, OPENING_TAG):
                entry.role = "note"  # a hook's text comes as the developer's, but ours may go again
            elif entry.role == "tool":
                entry.contents[0].is_error |= bool(ERROR.match(entry.contents[0].text))
                _limit(entry.contents[0], object_of(record.get("metadata")))
            elif entry.role is None and is_unknown(payload):
                hold_unknown(entry, payload.get("type"), payload)
        elif kind == "compacted":
            entry.role, entry.contents, entry.cut = "summary", _read_compaction(payload), Cut()
            entry.sent = bool(payload.get("message")) or payload.get("replacement_history") != []
        elif DESTROYED in payload:
            entry.role = "assistant"
        elif kind == "event_msg":
            _read_event(entry, payload)
        elif kind == "turn_context":
            entry.model, entry.cwd = text_of(payload.get("model")), text_of(payload.get("cwd"))
        elif kind == "session_meta":
            entry.session_id, entry.cwd = text_of(payload.get("id")), text_of(payload.get("cwd"))
            if base := object_of(payload.get("history_base")):
                entry.base = Base(
                    text_of(base.get("thread_id")), count_of(base.get("end_byte_offset"))
                )
        elif kind != "world_state" and may_hold_content(payload):
            hold_unknown(entry, kind, payload)
        # A rollback goes with the turns that it dropped, or it would drop others in their place.
        entry.sticky = entry.role is None and not entry.rewinds
        return entry

    def replace(self, record: Json, part: int, stand_in: str | Json) -> Json:
        payload = object_of(record.get("payload"))
        if record["type"] == "response_item":
            return {**record, "payload": replace_in_item(payload, part, stand_in)}
        items = objects_of(payload.get("replacement_history"))
        for at, item in _summary_first(payload):
            if part < (parts := len(read_item(item)[1])):
                items[at] = replace_in_item(item, part, stand_in)
                return {**record, "payload": {**payload, "replacement_history": items}}
            part -= parts
        return {**record, "payload": {**payload, "message": stand_in}}

    def omit(self, record: Json, parts: Collection[int]) -> Json:
        payload = record["payload"]
        if record["type"] == "compacted":
            owners = _owners(payload)
            items = without_blocks(payload["replacement_history"], [owners[part] for part in parts])
            return {**record, "payload": {**payload, "replacement_history": items}}
        if "role" in payload and (content := without_blocks(payload["content"], parts)):
            return {**record, "payload": {**payload, "content": content}}
        return inert_event(record)

    def is_echo(self, record: Json) -> bool:
        return record.get("type") == "event_msg" and nested(record, "payload", "type") in _ECHOES

    def adds_system_message(self, record: bytes, failed: bytes) -> bool:
        return bool(_SETTING.search(record))

    def strip(self, record: Json, field: str) -> Json:
        payload = record["payload"]
        if record["type"] == "response_item":
            return {**record, "payload": without_field(payload, field)}
        items = [  # what is encrypted is bound to its id
            item if "encrypted_content" in item else without_field(item, field)
            for item in objects_of(payload.get("replacement_history"))
        ]
        return {**record, "payload": {**payload, "replacement_history": items}} if items else record

    def rename(self, record: Json, part: int, call_id: str, tool: str) -> Json:
        payload = record["payload"]
        if record["type"] == "response_item":
            return {**record, "payload": rename_item(payload, call_id, tool)}
        items = objects_of(payload.get("replacement_history"))
        at = _owners(payload)[part]
        items[at] = rename_item(items[at], call_id, tool)
        return {**record, "payload": {**payload, "replacement_history": items}}

    def limits(self, model: str, sample: Iterable[Json]) -> Limits:
        return limits.of_model(model) if model else limits.OPENAI

    def error(self, record: Json) -> ProviderError | None:
        event = object_of(record.get("payload")) if record.get("type") == "event_msg" else {}
        error = event if event.get("type") == "error" else object_of(event.get("error"))
        failed = event.get("type") in ("error", "task_complete") and error
        return ProviderError(text_of(error.get("message"))) if failed else None

    def note(self, text: str, like: Json) -> Json:
        return _record("response_item", user_item(text), like)

    def answer(self, call_id: str, tool: str, text: str, like: Json) -> Json:
        custom = object_of(like.get("payload")).get("type") == "custom_tool_call"
        kind = "custom_tool_call_output" if custom else "function_call_output"
        return _record("response_item", {"type": kind, "call_id": call_id, "output": text}, like)

    def keeps_offsets(self, first: Json) -> bool:
        return "ordinal" in first

    def vacate(self, record: Json) -> Json | None:
        return inert_event(record) if "ordinal" in record else None

    def report_usage(self, record: Json, tokens: int) -> Json:
        info = record["payload"]["info"]
        total = tokens + count_of(info["last_token_usage"].get("output_tokens"))
        usage = {"input_tokens": tokens, "cached_input_tokens": 0, "total_tokens": total}
        info = {**info, "last_token_usage": info["last_token_usage"] | usage}
        # Leaving out the rate limits, which are long stale, makes room for our mark.
        return {**record, "payload": {"type": "token_count", "info": info}}


def inert_event(like: Json, fields: Json | None = None) -> Json:
    """An event that says nothing to Codex, to hold the place of `like`."""
    return _record("event_msg", {"type": "token_count", **(fields or {})}, like)


def _opens_with(contents: Sequence[Content], start: str | tuple[str, ...]) -> bool:
    return any(content.text.startswith(start) for content in contents)


def _limit(output: Content, metadata: Json) -> None:
    limit = count_of(metadata.get("fallback_token_limit_override")) or _OUTPUT_TOKENS
    if len(output.text) > limit * _CHARS_PER_TOKEN:
        output.most_tokens = limit


def _read_compaction(payload: Json) -> list[Content]:
    """One message holds the whole of the history that takes the old one's place."""
    contents = [content for _, item in _summary_first(payload) for content in read_item(item)[1]]
    contents += [
        unknown_part(item.get("type"), item)
        for _, item in _summary_first(payload)
        if read_item(item)[0] is None and is_unknown(item)
    ]
    return contents or [Content("text", text_of(payload.get("message")))]


def _owners(payload: Json) -> list[int]:
    """For each part of a compaction, the index of its item."""
    items = _summary_first(payload)
    unknown = [at for at, item in items if read_item(item)[0] is None and is_unknown(item)]
    return [at for at, item in items for _ in read_item(item)[1]] + unknown


def _summary_first(payload: Json) -> list[tuple[int, Json]]:
    """A compaction's items, each with its index. The summary, stored last, leads as their title."""
    items = list(enumerate(objects_of(payload.get("replacement_history"))))
    return items[-1:] + items[:-1] if payload.get("message") else items


def _read_event(entry: Entry, event: Json) -> None:
    match event.get("type"):
        case "token_count":
            info = object_of(event.get("info"))
            usage = object_of(info.get("last_token_usage"))
            entry.usage = count_of(usage.get("input_tokens"))
            entry.cached = count_of(usage.get("cached_input_tokens"))
            if "reasoning_output_tokens" in usage:
                entry.reasoning = count_of(usage["reasoning_output_tokens"])
            entry.window = count_of(info.get("model_context_window"))
        case "thread_rolled_back":
            entry.rewinds = count_of(event.get("num_turns"))
        case "thread_name_updated":
            entry.title = text_of(event.get("thread_name"))


def _record(kind: str, payload: Json, like: Json) -> Json:
    return {**only(like, "timestamp", "ordinal"), "type": kind, "payload": payload}
