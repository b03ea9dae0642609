"""What only the model sees: a nudge to compress, and a recap after the host has compacted."""

import re
from collections.abc import Callable
from itertools import islice

from recall_tui.core.fencing import fenced
from recall_tui.core.messages import Message
from recall_tui.core.tokens import short
from recall_tui.core.view import View
from recall_tui.pruning.policy.batches import FinishedRange, worth_compressing
from recall_tui.pruning.policy.proposals import policy_context
from recall_tui.pruning.policy.tiers import growth_step
from recall_tui.session.compaction import has_recap, recap_of
from recall_tui.session.session import Session
from recall_tui.store.live_state import LiveState

_RANGES_NAMED = 3
_RANGE_LINE = re.compile(r"(?m)^- m(\d+)\.\.m(\d+) \(.*\n")
_OPENING = "<recall-note>\nFrom recall-tui, which manages your context. The user does not see this."


class Notes:
    """A note stays where it was put, after a resume too. Taking one away would cost the cache and
    the reasoning that follow it, unless a new block before it has already."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._texts = LiveState(session.path).notes()  # by the key of the message that each follows
        self._plan_seen: object = None
        noted = filter(None, map(session.history.by_key.get, self._texts))
        # The number of the newest message at the last nudge or change of plan.
        self._since = max((message.number for message in noted), default=0)

    def visible(self) -> dict[str, str]:
        view = self._session.view
        messages = filter(None, map(view.history.by_key.get, self._texts))
        sent = (m for m in messages if m.place == "context" and not view.compressed(m))
        texts = {message.key: _still_true(self._texts[message.key], view) for message in sent}
        return {key: text for key, text in texts.items() if text}

    def consider_nudge(self, newest: Callable[[], Message | None]) -> None:
        """`newest` gives the last result in the request, if a nudge may follow it."""
        session = self._session
        history, steps = session.history, session.steps
        if (plan := (len(steps), steps[-1:])) != self._plan_seen:
            self._since = len(history.messages) if self._plan_seen else self._since
            self._plan_seen = plan
        if not self._nudge_is_due(history.messages[self._since :]):
            return
        ranges = worth_compressing(policy_context(session.draft("agent")))
        if ranges and (result := newest()):
            self._add(result, _nudge(ranges))
            self._since = len(history.messages)

    def consider_recap(self) -> None:
        """Only before the first reply to a compaction, while adding it changes nothing sent."""
        history = self._session.history
        summary = history.summary
        if summary is None or summary.key in self._texts:
            return
        answered = any(
            m.role == "assistant" for m in islice(history.messages, summary.number, None)
        )
        gone = any(message.place == "compacted" for message in history.messages)
        if gone and not answered and not has_recap(self._session):  # a hook's
            self._add(summary, recap_of(self._session))

    def _add(self, after: Message, text: str) -> None:
        if after.key not in self._texts:
            self._texts[after.key] = text
            LiveState(self._session.path).save_notes(self._texts)

    def _nudge_is_due(self, since: list[Message]) -> bool:
        session = self._session
        sent = [message for message in since if message.place == "context"]
        results = sum(part.kind == "output" for message in sent for part in message.parts)
        if results >= session.settings.tools.settings.nudge_frequency:
            return True
        step = growth_step(policy_context(session.draft("policy")))
        return session.scale(session.view.tally_of(sent)) >= step


def _still_true(note: str, view: View) -> str:
    """A nudge loses each range that a block has since taken from, and goes with the last."""
    if not note.startswith(_OPENING):
        return note
    left = _RANGE_LINE.sub(
        lambda line: "" if view.blocks_between(int(line[1]), int(line[2])) else line[0], note
    )
    return left if _RANGE_LINE.search(left) else ""


def _nudge(ranges: list[FinishedRange]) -> str:
    named = (f"- {r.target} ({short(r.tokens)} tokens): {r.title}" for r in ranges[:_RANGES_NAMED])
    return "\n".join(
        [
            _OPENING,
            "This work looks finished. If you no longer need its detail, call `compress` on it:",
            fenced("\n".join(named)),
            "It can be brought back. If you still need it, carry on and do not answer this note.",
            "</recall-note>",
        ]
    )
