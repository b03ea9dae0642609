"""What Claude Code adds to a conversation by itself, and the user's own words among that.

An attachment is a file, a hook's output or a list of skills. Recent versions store the text that
they sent, as `rendered`. Older ones make it anew from the attachment's fields.
"""

import re
from collections.abc import Sequence
from typing import Any

from recall_tui.core.content import Content, Entry, Json
from recall_tui.core.json_values import object_of, objects_of, text_of
from recall_tui.hosts.providers.anthropic_blocks import is_typed, read_blocks
from recall_tui.hosts.user_words import host_tags

_without_tags = host_tags(
    r"system-reminder|(?:ide_|local-command-|command-|bash-|task-|teammate-|mcp-)[\w-]+"
    r"|[\w-]+-(?:hook|notification|message|reminder|event|context)|user-memory-input"
    r"|channel|tick|fork-boilerplate|persisted-output|scheduled-task",
    final=r"(?:bash|local-command)-std(?:out|err)|task-notification",
    at_both_ends=r"system-reminder|[\w-]+-(?:hook|reminder|context)",
)
_COMMAND = re.compile(r"<command-name>/?(.*?)</command-name>")
_ARGUMENTS = re.compile(r"<command-args>(.*?)</command-args>", re.DOTALL)
_MID_TURN = re.compile(
    r"(?:<system-reminder>\s*)?The user sent (?:a new message while you were working|the following"
    r" message):\n(.*?)(?:\n\n(?:IMPORTANT: After completing|Please address this message).*)?"
    r"(?:\s*</system-reminder>)?\s*\Z",
    re.DOTALL,
)
_PLAN_FOOTER = "\n\nIf you need specific details from before exiting plan mode"
_SETTING_WORDS = 2  # as in `/model opus`

_TEXT_FIELD = {
    "agent_listing_delta": ("addedLines",),
    "deferred_tools_delta": ("addedLines",),
    "directory": ("content",),
    "edited_text_file": ("snippet",),
    "file": ("content", "file", "content"),
    "hook_additional_context": ("content",),
    "hook_success": ("content",),
    "mcp_instructions_delta": ("addedBlocks",),
    "nested_memory": ("content", "content"),
    "plan_file_reference": ("planContent",),
    "queued_command": ("prompt",),
    "selected_lines_in_ide": ("content",),
    "skill_listing": ("content",),
}
# Said once for the whole session. If a block took these, the host would only say them again.
_STANDING = (
    "agent_listing_delta", "date", "deferred_tools_delta", "deferred_tools_record", "environment",
    "instructions", "mcp_instructions_delta", "model", "prompt_snapshot", "remote_session_change",
    "session_context", "skill_listing",
)  # fmt: skip
# A few tokens after every result: part of the cost of a message, not a message to show.
_COUNTERS = ("total_tokens_reminder", "token_usage", "output_token_usage", "budget_usd")
_SENT_HOOKS = ("SessionStart", "UserPromptSubmit")  # only their output reaches the model


def unwrap(text: str) -> str:
    text = text.strip()
    if queued := _MID_TURN.match(text):
        return queued[1].strip()
    if text.startswith("<command-") and (name := _COMMAND.search(text)):
        arguments = found[1].strip() if (found := _ARGUMENTS.search(text)) else ""
        # A command that prompts the model opens with its message. The others steer the host.
        prompts = text.startswith("<command-message>") or len(arguments.split()) > _SETTING_WORDS
        return f"/{name[1]} {arguments}".strip() if prompts else ""
    text = _without_tags(text)
    if text.startswith("[Request interrupted"):
        return ""
    return text.partition(_PLAN_FOOTER)[0].strip()


def read_attachment(entry: Entry, record: Json) -> None:
    attachment = object_of(record.get("attachment"))
    kind = text_of(attachment.get("type"))
    entry.sticky = kind in _STANDING
    if kind == "model":
        entry.chosen_model = text_of(object_of(attachment.get("identity")).get("modelId"))
    own = _own_text(attachment)
    if kind == "queued_command" and is_typed([Content("text", own)]):
        entry.role, entry.contents = "user", [Content("text", own, said=unwrap(own))]
        return
    rendered = [_joined(item.get("content")) for item in objects_of(record.get("rendered"))]
    if kind not in _COUNTERS and (text := "\n".join(rendered) or own):
        entry.role = "system" if entry.sticky else "note"
        entry.contents = [Content("text", text, path=text_of(attachment.get("filename")))]
        if kind == "queued_command" and (said := unwrap(own)):
            entry.role, entry.stored_role, entry.contents[0].said = "user", "note", said


def replace_attachment(record: Json, text: str) -> Json:
    attachment = object_of(record.get("attachment"))
    if _own_text(attachment):
        record = {**record, "attachment": _put(attachment, _TEXT_FIELD[attachment["type"]], text)}
    return {**record, "rendered": [{"content": text}]} if "rendered" in record else record


def _own_text(attachment: Json) -> str:
    kind = text_of(attachment.get("type"))
    if kind == "hook_success" and attachment.get("hookEvent") not in _SENT_HOOKS:
        return ""
    value: Any = attachment
    for name in _TEXT_FIELD.get(kind, ()):
        value = object_of(value).get(name)
    return _joined(value)


def _joined(value: Any) -> str:
    """The text of a string, a list of strings or a list of blocks."""
    if isinstance(value, dict):
        return ""
    if _is_lines(value):
        return "\n".join(value)
    return "\n".join([part.text for part in read_blocks(value) if part.text])


def _is_lines(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(line, str) for line in value)


def _put(value: Any, path: Sequence[str], text: str) -> Any:
    if path:
        return {**value, path[0]: _put(value[path[0]], path[1:], text)}
    return [text] if _is_lines(value) else text
