"""How often the real agent went on to use something that the policy would have hidden."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from recall_tui.core.actions import Edit, Read
from recall_tui.core.content import Content
from recall_tui.core.history import Message, Part
from recall_tui.core.view import Block, View
from recall_tui.pruning.summary.names import names


@dataclass(slots=True)
class HiddenUse:
    """Counts of the agent's tool calls."""

    calls: int = 0
    names: int = 0  # used a file name or identifier that only hidden content held
    edits: int = 0  # changed a file
    blind_edits: int = 0  # changed one whose reads and writes were all hidden


class _Visible:
    """The names and the files that a view shows."""

    def __init__(self, contents: Callable[[Message], Sequence[Content]]) -> None:
        self.names: set[str] = set()
        self.files: set[str] = set()
        self._contents = contents
        self._basis: object = None
        self._length = 0

    def follow(self, view: View) -> None:
        """Catch up with the view. After an append, only the new messages are read."""
        history = view.history
        if self._basis == (view, history.epoch):
            self._add(view, history.context[self._length :])
        else:
            self.names, self.files = set(), set()
            items = view.items()
            self._add(view, (item for item in items if isinstance(item, Message)))
            for item in items:
                if not isinstance(item, Message):
                    self.names.update(
                        names(item.op.summary if isinstance(item, Block) else item.text)
                    )
        self._basis, self._length = (view, history.epoch), len(history.context)

    def _add(self, view: View, messages: Iterable[Message]) -> None:
        for part in (part for message in messages for part in message.parts):
            if hide := view.hidden.get(part):
                self.names.update(names(f"{hide.label} {hide.note}"))
            elif part.kind != "thinking":
                self.names.update(names(self._contents(part.message)[part.index].text))
                self.files.update(_files_shown(part))


class HiddenUseCounter:
    def __init__(self, contents: Callable[[Message], Sequence[Content]]) -> None:
        self.found = HiddenUse()
        self._contents = contents
        self._recorded, self._steered = _Visible(contents), _Visible(contents)

    def check(self, reply: Iterable[Message], recorded: View, steered: View) -> None:
        """`reply` is what the agent really did, with the `recorded` context before it."""
        calls = [p.call for message in reply for p in message.parts if p.kind == "input" and p.call]
        edited = [{e.path for e in call.meaning.of(Edit) if e.kind == "change"} for call in calls]
        self.found.calls += len(calls)
        self.found.edits += sum(map(bool, edited))
        if not (steered.blocks or steered.hidden):
            return
        before, after = self._recorded, self._steered
        before.follow(recorded)
        after.follow(steered)
        for call, paths in zip(calls, edited, strict=True):
            used = names(self._contents(call.input.message)[call.input.index].text).keys()
            self.found.names += any(
                name in before.names and name not in after.names for name in used
            )
            self.found.blind_edits += bool((paths & before.files) - after.files)


def _files_shown(part: Part) -> Iterator[str]:
    """A read shows a file in its result, and a write in its input."""
    if not (part.call and part.call.output):
        return
    meaning = part.call.meaning
    if part.kind == "output":
        yield from (read.path for read in meaning.of(Read))
    else:
        yield from (edit.path for edit in meaning.of(Edit) if edit.kind == "write")
