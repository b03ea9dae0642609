"""A chat log as a host."""

from functools import cached_property
from typing import TYPE_CHECKING

from recall_tui.core.content import Json
from recall_tui.hosts.host import Host
from recall_tui.hosts.redaction import REMOVAL_NOTICE, Redactor

if TYPE_CHECKING:
    from recall_tui.hosts.base import Format

_FIELDS = ("reasoning_content", "reasoning")


class ChatRedactor(Redactor):
    """A chat log goes to its provider as it stands, so no message in it may be left empty."""

    _follows_reasoning = False

    def without_reasoning(self, record: Json) -> Json:
        follows = self._follows_reasoning
        self._follows_reasoning = record.get("type") == "reasoning"
        if self._follows_reasoning:
            return {"role": "assistant", "content": REMOVAL_NOTICE}
        if record.get("role", "assistant") != "assistant":
            return record
        stripped = super().without_reasoning(record)
        stripped.pop("reasoning_details", None)
        if follows:  # by its id, the provider would look for the reasoning that led to this item
            stripped.pop("id", None)
        if record.get("content") and not stripped["content"]:
            stripped["content"] = REMOVAL_NOTICE
        # DeepSeek wants the field back with a call.
        return stripped | {name: REMOVAL_NOTICE for name in _FIELDS if record.get(name)}

    def unreadable(self, record: Json) -> str:
        return "an encrypted compaction" if record.get("encrypted_content") else ""


class Chat(Host):
    name = "chat"
    label = "a chat log"
    redactor = ChatRedactor

    @cached_property
    def format(self) -> "type[Format]":
        from recall_tui.hosts.chat.format import ChatFormat

        return ChatFormat


HOST = Chat()
