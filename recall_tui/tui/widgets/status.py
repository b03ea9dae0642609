"""The line above the keys: what just happened or else what the selection would save."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from rich.text import Text

from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Message
from recall_tui.core.tokens import short
from recall_tui.core.view import Block
from recall_tui.session import orders
from recall_tui.session.costs import payback_at
from recall_tui.session.orders import Verb
from recall_tui.session.session import Session
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.text import KEY, MUTED, dotted, payback, reasoning_lost, saving, wrapped
from recall_tui.tui.timeline import insights, selections
from recall_tui.tui.timeline.lines import Line, NotSent, SystemAndTools, message_of
from recall_tui.tui.widgets.canvas import Canvas

KeyOf = Callable[[str], str]  # an action's key, by its id

_DELAY_SECONDS = 0.12
_BUSY_AFTER_SECONDS = 0.4
_MOST_LINES = 4
_WORTH_A_SUMMARY = 200  # tokens; a block in the place of fewer would hardly be smaller


class StatusLine(Canvas):
    def __init__(self) -> None:
        super().__init__(self._draw_status)
        self._notice, self._forecast = Text(), Text()

    @property
    def text(self) -> str:
        return (self._notice or self._forecast).plain

    def say(self, notice: Text | str = "", style: str = "") -> None:
        """A notice stays until the next key."""
        self._notice = Text(notice, style) if isinstance(notice, str) else notice
        self.redraw()

    @contextmanager
    def busy(self, doing: str) -> Iterator[None]:
        """Show `doing`, but only if the work takes long enough to be noticed."""
        notice = Text(f"{doing}…", "yellow")
        timer = self.set_timer(_BUSY_AFTER_SECONDS, lambda: self.say(notice))
        try:
            yield
        finally:
            timer.stop()
            if self._notice is notice:
                self.say()

    def show_error(self, why: str) -> None:
        self.say(f"✗ {why}", "red")

    def show_forecast(
        self, session: Session, lines: Sequence[Line], selecting: bool, is_turn: bool, key: KeyOf
    ) -> None:
        lead = Text(f"{len(lines):,} selected" if selecting else "", "bold blue")

        async def work_out() -> None:
            await asyncio.sleep(_DELAY_SECONDS)
            self._forecast = dotted(
                [lead, *await in_thread(lambda: _forecast(session, lines, is_turn, key))]
            )
            self.redraw()

        self._forecast = lead
        self.redraw()
        start(self, work_out, self.log, group="preview")

    def _draw_status(self, width: int) -> list[Text]:
        return wrapped(self._notice, width)[:_MOST_LINES] if self._notice else [self._forecast]


def _forecast(session: Session, lines: Sequence[Line], is_turn: bool, key: KeyOf) -> list[Text]:
    """The likeliest operation on these lines, with its effect."""
    if not lines or isinstance(lines[0], NotSent | SystemAndTools):
        return []
    view, first = session.view, lines[0]
    if all(selections.is_restorable(view, line) for line in lines):
        by = insights.hidden_by(session, first) if len(lines) == 1 else None
        done = "compressed" if isinstance(first, Block) else "hidden"
        who = Text(f"{done} by {'you' if by == 'person' else f'the {by}'}" if by else "", MUTED)
        return [who, *_effect(session, "restore", lines, key)]
    if len(lines) == 1 and (pins := insights.pins_on(view, first)):
        return [Text(f"pinned by {', '.join(pins)}", "blue")]
    if is_turn:
        return _effect(session, "compress", lines, key)
    said = all(isinstance(line, Message) for line in lines)
    if said and (len(lines) > 1 or (isinstance(first, Message) and first.role == "user")):
        return _effect(session, "compress", lines, key)
    effect = _effect(session, "discard", lines, key)
    return effect or (_effect(session, "compress", lines, key) if len(lines) > 1 else [])


def _effect(session: Session, verb: Verb, lines: Sequence[Line], key: KeyOf) -> list[Text]:
    order = selections.order_for(session.view, verb, lines)
    lead = Text.assemble((key(verb), KEY), f" {order.verb} ")
    try:
        if verb == "compress":
            span = session.draft().span(order.targets[0])
            tokens, lost = session.scale(span.tally), 0
            if session.history.has_signed:  # the forecast does not depend on the summary's text
                lost = orders.forecast(session, replace(order, text="…")).reasoning
            if tokens + lost < _WORTH_A_SUMMARY:
                return []
            size = Text(f"saves up to {short(tokens + lost)}", "bold green")
            ends = "–".join(dict.fromkeys([span.first.id, span.last.id]))
            return [Text.assemble(lead, f"{ends} ", size), reasoning_lost(lost)]
        forecast = orders.forecast(session, order)
    except RecallError:
        return []
    if not forecast.done:
        return []
    effect = [Text.assemble(lead, saving(forecast.saved)), reasoning_lost(forecast.reasoning)]
    if forecast.protected:
        effect.append(Text("some are protected" if len(lines) > 1 else "protected", "yellow"))
    starts = [message.number for message in map(message_of, lines) if message]
    if forecast.saved > 0 and starts:
        calls = payback_at(session, f"m{min(starts)}", forecast.saved)
        effect.append(Text(payback(calls), MUTED))
    return effect
