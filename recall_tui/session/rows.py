"""The timeline. A `Slot` is a light handle on a row, and `Rows.row` describes one."""

from collections.abc import Iterable
from dataclasses import dataclass

from recall_tui.core import pointers
from recall_tui.core.fencing import unfenced
from recall_tui.core.messages import Call, Message, Part
from recall_tui.core.operations import Quote
from recall_tui.core.plain_text import arguments_title, short_paths, without_markdown, without_tags
from recall_tui.core.reports import THINKING, Row
from recall_tui.core.terminal import printable
from recall_tui.core.titles import request_title, summary_title
from recall_tui.core.tokens import Scale, Tally
from recall_tui.core.view import Block, Item, View
from recall_tui.hosts.calls.tools import json_in
from recall_tui.pruning.plan.restoration import sent_quotes
from recall_tui.store.masking import detection, masked_line
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.call_outcomes import call_outcome
from recall_tui.transcript.call_titles import call_title
from recall_tui.transcript.targets import quote_id

# A Part stands for a call with its result: the output or, while there is none, the input.
Slot = Message | Part | Block | Quote

_SCRIPT_CHARS = 4000


def slots(items: Iterable[Item]) -> list[Slot]:
    """A reply that holds nothing but answered calls gets no row; its calls' rows stand for it."""
    found: list[Slot] = []
    for item in items:
        if not isinstance(item, Message):
            found.append(item)
            continue
        said = False
        for part in item.parts:
            call = part.call
            if call is None:
                if not said:
                    found.append(item)
                said = True
            elif part.kind == "output" or call.output is None:
                found.append(part)
    return found


def inside(view: View, block: Block) -> list[Slot]:
    """The rows one level down in a block. Those kept visible stand after it, not in it."""
    items: list[Item] = []
    at, kept = block.first.number, set(block.kept)
    for child in (*block.children, None):
        end = child.first.number - 1 if child else block.last.number
        between = view.history.between(at, end)
        items += [m for m in between if m.place == block.first.place and m not in kept]
        if child:
            items += [
                child,
                *(m for m in child.kept if m not in kept and m.place == block.first.place),
            ]
            at = child.last.number + 1
    return slots(items)


def slot_of(message: Message) -> Slot:
    """The row that shows a message."""
    own = slots([message])
    call = next((part.call for part in message.parts if part.call), None)
    return own[0] if own else (call.output or call.input) if call else message


def message_in(slot: Message | Part) -> Message:
    return slot if isinstance(slot, Message) else slot.message


def parts_of(slot: Message | Part) -> list[Part]:
    if isinstance(slot, Message):
        return [part for part in slot.parts if part.call is None]
    return list(dict.fromkeys([slot.call.input, slot])) if slot.call else [slot]


@dataclass(frozen=True, slots=True)
class Rows:
    view: View
    bodies: Bodies
    scale: Scale

    def tokens(self, slot: Slot) -> tuple[int, int]:
        """What a row costs now, and with nothing hidden. This reads no body."""
        if isinstance(slot, Block):
            return self.scale(slot.tally), self.scale(slot.original)
        if isinstance(slot, Quote):
            return (self.scale(slot.tally),) * 2
        parts = parts_of(slot)
        # A message's own cost goes to the row that shows its first part.
        now = whole = Tally(messages=sum(part.index == 0 for part in parts))
        for part in parts:
            now, whole = now.plus(self.view.part_tally(part)), whole.plus(part.tally)
        return self.scale(now), self.scale(whole)

    def row(self, slot: Slot) -> Row:
        view, (tokens, original) = self.view, self.tokens(slot)
        if isinstance(slot, Block):
            shown = "visible" if view.block_around(slot.first) is slot else "compressed"
            return Row(
                slot.id, "block", shown if slot.first.place == "context" else slot.first.place,
                False, tokens, original, _prose(summary_title(slot.op.summary)),
                tier=slot.op.tier, range=(slot.first.id, slot.last.id),
                pointer=pointers.pointer("b", slot.op.blob),
            )  # fmt: skip
        if isinstance(slot, Quote):
            pointer = pointers.pointer("q", slot.blob)
            return Row(
                quote_id(view, slot),
                "quote",
                "visible",
                bool(view.pins.on_quote(slot)),
                tokens,
                original,
                self._quote_title(slot),
                pointer=pointer,
            )
        parts = parts_of(slot)
        message = message_in(slot)
        call = slot.call if isinstance(slot, Part) else None
        hidden = [(part, view.hidden[part]) for part in parts if part in view.hidden]
        state = view.state(message)
        if state in ("visible", "hidden"):
            state = "hidden" if hidden else "visible"
        failed = any(part.is_error for part in parts) or bool(call and call.meaning.failed)
        letter = "i" if hidden and hidden[-1][0].kind == "input" else "o"
        return Row(
            slot.id, "tool" if call else message.role, state,
            any(map(view.pins.on_part, parts)), tokens, original,
            self._title(parts), call.tool if call else "",
            call.file if call else "", call.id if call else "", failed,
            any(hide.note for _, hide in hidden),
            pointer=pointers.pointer(letter, hidden[-1][1].blob) if hidden else "",
            outcome=self._outcome(call) if call else "",
        )  # fmt: skip

    def is_quoted(self, message: Message) -> bool:
        """Whether a quote of it is still sent."""
        return any(quote.source == message.key for quote in sent_quotes(self.view))

    def _quote_title(self, quote: Quote) -> str:
        """A call's quote opens with its raw arguments, so it takes the title of the call's row."""
        if quote.is_statement:
            return quote.label
        source = self.view.history.by_key.get(quote.source)
        match slots([source] if source else []):
            case [Part() as call]:
                return self._title(parts_of(call))
        return masked_line(unfenced(quote.text))

    def _outcome(self, call: Call) -> str:
        def printed() -> str:
            return call.printed(self.bodies.content(call.output).text) if call.output else ""

        return masked_line(call_outcome(call.meaning, printed))

    def _title(self, parts: list[Part]) -> str:
        cwd = self.view.history.about.cwd
        if parts and parts[0].kind == "input" and parts[0].call:
            given = self.bodies.content(parts[0])
            title = call_title(parts[0].call, given, cwd)
            # A script's title lists its strings without the names that show them to be secret.
            found = detection.find(given.text[:_SCRIPT_CHARS]) if "script" in title else []
            return masked_line(title, known=[one.value for one in found])
        contents = [self.bodies.content(part) for part in parts]
        if said := next(filter(None, map(Part.said, parts, contents)), "").strip():
            return _prose(request_title(said) or said)
        if attached := next((c.path for c in contents if c.path), ""):
            return masked_line(short_paths(attached.replace("\\", "/"), cwd))
        texts = [c.text for c in contents if c.kind != "thinking" and c.text.strip()]
        # What a host adds to a message comes in tags, and says less than what was typed.
        if text := next((t for t in texts if not t.startswith("<")), next(iter(texts), "")):
            if parts[0].message.role != "assistant":
                text = short_paths(printable(without_tags(text)), cwd)
            return _prose(text)
        if unknown := next((c for c in contents if c.unknown), None):
            return masked_line(f"(unknown content: {unknown.unknown}) {unknown.text}")
        if thoughts := [c.text for c in contents if c.kind == "thinking"]:
            thought = next(filter(str.strip, thoughts), "")
            # The provider's own tool calls are kept as reasoning, in JSON.
            return masked_line(f"{THINKING} {arguments_title(json_in(thought)) or _prose(thought)}")
        return "(image)" if any(c.kind == "image" for c in contents) else "(empty)"


def _prose(text: str) -> str:
    return masked_line(without_markdown(text)) or masked_line(text)
