"""The original messages, less what is hidden. No writer of summaries reads anything else."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from msgspec import structs
from msgspec.structs import replace

from recall_tui.core.actions import Edit, Meaning, Other, Read, Run, Wait
from recall_tui.core.content import Content, Json, Passage
from recall_tui.core.fencing import unfenced
from recall_tui.core.messages import Call, Message, Part
from recall_tui.core.paths import relative
from recall_tui.core.pointers import short_arguments
from recall_tui.core.view import Block, View
from recall_tui.hosts.additions import without_host_notes
from recall_tui.hosts.calls.toolset import is_absolute
from recall_tui.transcript.call_titles import call_title
from recall_tui.transcript.events import EventLog

HIDDEN = "[hidden]"
_LOOK_BACK = 1000  # messages


@dataclass(frozen=True, slots=True)
class Reading:
    """What a person or the agent hid is withheld. What the policy hid, only for room, is not."""

    view: View
    contents: Callable[[Message], Sequence[Content]]
    skims: bool = False  # it need not know which lines of a file were read or changed

    @property
    def events(self) -> EventLog:
        return EventLog(self.view.history, self.printed, self.meaning)

    def withheld(self, part: Part) -> bool:
        # Not `view.hidden`, which leaves out a hidden part for as long as a pin shows it.
        hides = self.view.steering.hides
        hide = hides.get((part.message.key, part.index)) if hides else None
        return bool(hide and not hide.by_policy) or part in self.view.history.lost

    def note(self, part: Part) -> str:
        """What was chosen to stand for a withheld part."""
        hide = self.view.hidden.get(part)
        return unfenced(hide.note) if hide and not hide.by_policy else ""

    def text(self, part: Part) -> str:
        return "" if self.withheld(part) else self.contents(part.message)[part.index].text

    def said(self, part: Part) -> str:
        """The user's own words in the part."""
        if part.kind == "output" and part.call:
            return "" if self.withheld(part) else part.call.said
        if part.kind != "text" or part.message.role == "assistant" or self.withheld(part):
            return ""
        return part.said(self.contents(part.message)[part.index]).strip()

    def words(self, message: Message | None) -> str:
        """The user's own words in the message."""
        return "\n".join(filter(None, map(self.said, message.parts if message else ())))

    def arguments(self, call: Call) -> Json:
        part = call.input
        if self.withheld(part):
            return {}
        return self.contents(part.message)[part.index].arguments or {}

    def title(self, call: Call) -> str:
        """The tool's name and, unless that is withheld, what it was given."""
        if self.withheld(call.input):
            return " ".join((call.tool, *map(self.relative, call.meaning.paths)))
        given = self.contents(call.input.message)[call.input.index]
        title = call_title(call, given, self.view.history.about.cwd, literal=True)
        # The title of a tool that we do not know opens with that tool's name.
        return title if call.meaning.only(Other) else f"{call.tool} {title}"

    def printed(self, call: Call) -> str:
        if not call.output:
            return ""
        return self.note(call.output) or without_host_notes(call.printed(self.text(call.output)))

    def meaning(self, call: Call) -> Meaning:
        """Of a withheld call, only the files remain and, if its input stays, the command."""
        meaning = call.skimmed if self.skims else call.meaning
        if not self.view.steering.hides:
            return meaning
        if self.withheld(call.input):
            kinds: tuple[type, ...] = (Read, Edit)
        elif any(map(self.withheld, (*call.results, *(call.body.parts if call.body else ())))):
            kinds = (Read, Edit, Run, Wait)
        else:
            return meaning
        actions = tuple(action for action in meaning.actions if isinstance(action, kinds))
        return structs.replace(meaning, actions=actions, reason="")

    def edited_file(self, path: str) -> str:
        """As `relative`. A path whose folder the records do not show is marked as cut."""
        unplaced = self.view.history.about.cwd and not (is_absolute(path) or path[:1] == "~")
        return f"…/{path}" if unplaced else self.relative(path)

    def relative(self, path: str) -> str:
        return relative(path, self.view.history.about.cwd)


def shown_passages(reading: Reading, items: Iterable[Message | Block]) -> Iterator[Passage]:
    """What a model may read: blocks as their summaries, and hidden parts as their notes."""
    for item in items:
        if isinstance(item, Block):
            yield Passage(item.id, "block", "text", item.op.summary)
            continue
        for part, content in zip(item.parts, reading.contents(item), strict=True):
            passage = part.passage(content)
            if hide := reading.view.hidden.get(part):
                arguments = short_arguments(passage.arguments) or None
                text = f"{HIDDEN} {hide.note}".strip()
                passage = replace(passage, text=text, arguments=arguments, said="")
            yield passage


def lead_in(reading: Reading, first: Message) -> list[Passage]:
    """The request that a range serves or, if it opens with a reply, what that answers."""
    history, number = reading.view.history, first.number
    wanted = {"user", "assistant"} if first.role == "user" else {"user"}
    found: list[Passage] = []
    for message in reversed(history.between(max(1, number - _LOOK_BACK), number - 1)):
        if message.place == "context" and message.role in wanted:
            said = [p for p in shown_passages(reading, [message]) if p.kind == "text"]
            found[:0] = said[-1:]
            wanted -= {message.role} if said else set()
    return found
