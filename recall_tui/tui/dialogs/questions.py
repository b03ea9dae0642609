"""Short questions: a line of text, or one of a few keys."""

import asyncio
from collections.abc import Callable, Mapping
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Input

from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import printable
from recall_tui.tui.background import in_thread
from recall_tui.tui.dialogs.base import Dialog, key
from recall_tui.tui.text import MUTED
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint

TYPING_SECONDS = 0.06


class _Field(Input):
    def on_paste(self, event: events.Paste) -> None:
        event.text = " ".join(event.text.splitlines())  # Input keeps only the first line


def field(value: str = "", placeholder: str = "") -> Input:
    made = _Field(printable(value), placeholder)
    made.cursor_blink = False  # a blink would wake an idle app
    return made


class TextQuestion(Dialog[str]):
    """`preview` says, as the person types, what the answer would do; it runs in a thread.
    `check` raises if the answer will not do, and the prompt then stays open."""

    BINDINGS: ClassVar[list[BindingType]] = [key("enter", "submit")]

    def __init__(
        self,
        heading: str,
        advice: str,
        verb: str,
        value: str = "",
        preview: Callable[[str], Text] | None = None,
        check: Callable[[str], object] | None = None,
        hidden: bool = False,
    ) -> None:
        super().__init__(heading)
        self._advice, self._verb, self._preview, self._check = advice, verb, preview, check
        self._field = field(value)
        self._field.password = hidden

    def body(self) -> ComposeResult:
        yield Canvas.from_paragraphs(Text(self._advice, MUTED), classes="spaced")
        yield self._field

    def hints(self) -> list[Hint]:
        return [Hint("enter", self._verb, "accept")]

    def on_input_changed(self) -> None:
        preview, value = self._preview, self._field.value.strip()

        async def tell() -> None:
            await asyncio.sleep(TYPING_SECONDS)
            self.status.say(await in_thread(lambda: preview(value)) if preview and value else "")

        self.begin(tell, "preview")

    def action_accept(self) -> None:
        value = self._field.value.strip()
        try:
            if self._check and value:
                self._check(value)
        except (RecallError, OSError) as error:
            self.workers.cancel_group(self, "preview")
            self.status.show_error(str(error))
        else:
            self.finish(value)


class Choice(Dialog[str]):
    """The result is the key that was pressed."""

    def __init__(
        self, heading: str, says: list[Text], answers: Mapping[str, str], closing: str = "cancel"
    ) -> None:
        super().__init__(heading)
        self._says, self._answers, self.closing = says, answers, closing

    def body(self) -> ComposeResult:
        yield Canvas.from_paragraphs(Text(), *self._says)

    def hints(self) -> list[Hint]:
        return [Hint(name, label, f"answer('{name}')") for name, label in self._answers.items()]

    def on_key(self, event: events.Key) -> None:
        if event.key in self._answers:
            self.action_answer(event.key)
        elif event.key == "n":
            self.action_close()

    def action_answer(self, answer: str) -> None:
        self.finish(answer)
