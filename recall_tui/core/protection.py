"""What policies and the agent never hide, and a person only with `force`."""

from dataclasses import dataclass

from recall_tui.core.actions import is_our_tool
from recall_tui.core.messages import Message, Part
from recall_tui.core.view import View

RECENT_MESSAGES = 5


@dataclass(frozen=True, slots=True)
class Rules:
    restored_turns: int = 4
    recent_turns: int = 0
    tools: frozenset[str] = frozenset()  # in lower case


class Guard:
    def __init__(self, view: View, rules: Rules) -> None:
        history = view.history
        self._rules, self._history = rules, history
        self._reasons: dict[Message, str] = {}
        for first_key, last_key, at in view.steering.restored:
            first, last = history.by_key.get(first_key), history.by_key.get(last_key)
            if first and last and history.turns_since(at) < rules.restored_turns:
                reason = f"was restored in the last {rules.restored_turns} turns"
                self._protect(history.between(first.number, last.number), reason)
        if rules.recent_turns and history.turns:
            start = history.turns[-rules.recent_turns :][0]
            self._protect(
                history.messages[start - 1 :], f"is in the last {rules.recent_turns} turns"
            )
        recent = history.context[-RECENT_MESSAGES:]
        self._protect(recent, f"is one of the last {RECENT_MESSAGES} messages")
        requests = (history.message(number) for number in reversed(history.turns))
        if request := next((m for m in requests if m.place == "context"), None):
            self._protect([request], "is the last user message")
        for message in history.exchange(recent[-1]) if recent else ():
            if message.awaits_result:
                self._protect([message], "has a call that is still running")

    def on_message(self, message: Message) -> str | None:
        """Why the message is protected, worded to follow its id."""
        by_tool = filter(None, map(self._for_its_tool, message.parts))
        return self._reasons.get(message) or next(by_tool, None)

    def on_part(self, part: Part) -> str | None:
        return self._reasons.get(part.message) or self._for_its_tool(part)

    def _for_its_tool(self, part: Part) -> str | None:
        if not (owner := part.owner):
            return None
        turns = self._rules.restored_turns
        is_restore = part.call and is_our_tool(part.call.tool, "rcl_restore", "decompress")
        if is_restore and self._history.turns_since(part.message.number) < turns:
            return f"was restored in the last {turns} turns"
        if owner.tool.lower() in self._rules.tools:
            return "belongs to a protected tool"
        return None

    def _protect(self, messages: list[Message], reason: str) -> None:
        self._reasons.update(dict.fromkeys(messages, reason))
