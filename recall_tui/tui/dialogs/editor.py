"""A note or a summary, to edit before it takes the original's place."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import TextArea

from recall_tui.core.errors import Cancelled, RecallError
from recall_tui.core.fencing import refenced, unfenced
from recall_tui.core.terminal import printable
from recall_tui.core.tokens import short
from recall_tui.pruning.summary.summariser import Watch, WritingProgress
from recall_tui.pruning.writers import recipient_of, write_summary
from recall_tui.session import orders
from recall_tui.session.costs import payback_at
from recall_tui.session.orders import Order
from recall_tui.session.session import Session
from recall_tui.store.settings import Writer
from recall_tui.tui.background import in_thread
from recall_tui.tui.dialogs.base import Dialog, key
from recall_tui.tui.dialogs.questions import TYPING_SECONDS
from recall_tui.tui.text import MUTED, count, dotted, payback, reasoning_lost, saving, wrapped
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint

T = TypeVar("T")


class Note(TextArea):
    """As in an agent's own prompt, Enter sends and ctrl+j breaks the line."""

    async def on_key(self, event: events.Key) -> None:
        if event.key in ("enter", "ctrl+j", "shift+enter"):
            event.prevent_default()
            await self.run_action("screen.accept" if event.key == "enter" else "screen.new_line")


class NoteDialog(Dialog[T]):
    """A line of advice over a text to edit, shown without its fences. `verb` names Enter."""

    BINDINGS: ClassVar[list[BindingType]] = [key("ctrl+s", "accept"), key("ctrl+l", "clear")]

    def __init__(self, heading: str, advice: str, verb: str, text: str = "") -> None:
        super().__init__(heading, large=True)
        self._advice, self._verb = Text(advice, MUTED), verb
        self._offered = printable(text).strip()
        self._note = Note(unfenced(self._offered), highlight_cursor_line=False)
        self._note.cursor_blink = False
        self._head = Canvas(lambda width: wrapped(self._advice, width))

    def body(self) -> ComposeResult:
        yield self._head
        yield self._note

    def hints(self) -> list[Hint]:
        accept = Hint("enter", self._verb, "accept")
        return [accept, Hint("ctrl+j", "new line", "new_line"), Hint("ctrl+l", "clear", "clear")]

    def _offer(self, text: str) -> None:
        self._offered = printable(text).strip()
        self._note.text = unfenced(self._offered)

    def _text(self) -> str:
        return refenced(self._note.text.strip(), self._offered)

    def action_new_line(self) -> None:
        if not self._note.read_only:
            self._note.replace("\n", *self._note.selection, maintain_selection_offset=False)

    def action_clear(self) -> None:
        self._note.clear()


class SummaryEditor(NoteDialog[str]):
    """For a row of a proposal. `saves` runs in a thread, and raises if a summary will not do."""

    def __init__(self, target: str, summary: str, saves: Callable[[str], int]) -> None:
        advice = f"This replaces {target} once you accept the prune. Its first line is its title."
        super().__init__("Summary", advice, "keep it", summary)
        self._saves = saves

    def on_text_area_changed(self) -> None:
        async def tell() -> None:
            await asyncio.sleep(TYPING_SECONDS)
            summary = self._text()
            saved = await in_thread(lambda: self._saves(summary)) if summary else 0
            self.status.say(saving(saved) if saved else "")

        self.begin(tell, "preview")

    def action_accept(self) -> None:
        async def accept() -> None:
            if not (summary := self._text()):
                raise RecallError("the summary is empty", "write one, or cancel")
            await in_thread(lambda: self._saves(summary))
            self.finish(summary)

        self.workers.cancel_group(self, "preview")
        self.begin(accept, "accept")


class Editor(NoteDialog[Order]):
    def __init__(
        self, session: Session, order: Order, writer: Writer = "digest", notice: str = ""
    ) -> None:
        one = len(order.targets) == 1
        what = order.targets[0] if one else count(len(order.targets), "output")
        heading = f"Extract {what}" if order.verb == "extract" else "Compress"
        super().__init__(heading, "Reading…", order.verb)
        self._session, self._order = session, order
        self._writer, self._notice = writer, notice
        self._filled = asyncio.Event()
        self._asking: threading.Event | None = None

    def hints(self) -> list[Hint]:
        self.closing = "stop the model" if self._asking else "cancel"
        return super().hints()

    def on_mount(self) -> None:
        self.begin(self._fill, "fill")

    def on_unmount(self) -> None:
        if self._asking:
            self._asking.set()

    def on_text_area_changed(self) -> None:
        async def tell() -> None:
            await asyncio.sleep(TYPING_SECONDS)
            order = self._edited()
            effect = await in_thread(lambda: _effect(self._session, order))
            if not self._asking:
                self.status.say(effect)

        self.begin(tell, "preview")

    def action_close(self) -> None:
        if self._asking:
            self._asking.set()
        else:
            super().action_close()

    def action_accept(self) -> None:
        async def accept() -> None:
            await self._filled.wait()
            order = self._edited()
            forecast = await in_thread(lambda: orders.forecast(self._session, order))
            if forecast.refused and not forecast.done:
                raise RecallError(forecast.refused[0])
            self.finish(order)

        self.begin(accept, "accept")

    def _edited(self) -> Order:
        text = self._text()
        return replace(self._order, text=text or None, by_hand=text not in ("", self._offered))

    def _advise(self, advice: Text) -> None:
        self._advice = advice
        self._head.redraw()
        self.footer.redraw()

    async def _fill(self) -> None:
        session, order = self._session, self._order
        try:
            advice = await in_thread(lambda: _advice(session, order))
            text = await in_thread(lambda: orders.first_text(session, order))
            if not self._note.text:  # the person may have begun their own
                self._offer(text)
                if order.verb == "extract":
                    self._note.select_all()
            self._advise(advice)
            notice = self._notice if self._writer == "digest" else await self._ask_model()
            if notice:
                self._advise(advice + Text(f" {printable(notice)}", "yellow"))
        finally:
            self._filled.set()
        self.on_text_area_changed()

    async def _ask_model(self) -> str:
        """Put the model's summary in the digest's place, and say whose it is in the end."""
        who = printable(recipient_of(self._session.settings, self._session.host, self._writer))

        def report(progress: WritingProgress) -> None:
            self.call_later(self.status.say, f"Asking {who}: {progress.seconds:.0f} s", "yellow")

        self._asking = stop = threading.Event()
        self._note.read_only = True
        self.footer.redraw()
        try:
            target = self._order.targets[0]
            summary = await in_thread(
                lambda: write_summary(
                    self._session.draft(force=True),
                    target,
                    self._session.summariser(self._writer, Watch(report, stop)),
                )
            )
        except Cancelled:
            return "The model was stopped; this is the digest."
        finally:
            self._asking, self._note.read_only = None, False
        self._offer(summary.text)
        return summary.notice or f"Written by {who}."


def _advice(session: Session, order: Order) -> Text:
    if order.verb == "compress":
        span = session.draft().span(order.targets[0])
        size = f"{count(len(span.items), 'item')}, {short(session.scale(span.tally))} tokens"
        return Text(f"This tier {span.tier} summary replaces {span.id} ({size}).", MUTED)
    if len(order.targets) > 1:
        return Text("Write one note for all, or leave it empty: each keeps its findings.", MUTED)
    return Text("These findings stay. Type to replace them, or press → to edit.", MUTED)


def _effect(session: Session, order: Order) -> Text:
    forecast = orders.forecast(session, order)
    if not forecast.done:
        return Text(forecast.refused[0] if forecast.refused else "nothing would change", "yellow")
    calls = payback_at(session, order.targets[0], forecast.saved)
    guarded = Text(forecast.protected[0] if forecast.protected else "", "yellow")
    lost = reasoning_lost(forecast.reasoning)
    return dotted([saving(forecast.saved), lost, Text(payback(calls), MUTED), guarded])
