"""Every operation, defined once. A draft checks each, and shows the view with all of them applied.

Nothing is stored until a session commits the draft, so a draft is also the preview.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache

from recall_tui.core import pointers
from recall_tui.core.content import Content, Passage
from recall_tui.core.errors import ProtectedError, RecallError
from recall_tui.core.fencing import escaped, fenced, unfenced, user_quote, users_own
from recall_tui.core.json_values import dumps
from recall_tui.core.messages import Message, Part
from recall_tui.core.operations import (
    BY_HAND,
    Actor,
    Compress,
    Hide,
    Lift,
    Operation,
    Pin,
    Quote,
    Reset,
    Unpin,
    Unquote,
)
from recall_tui.core.origins import postscript
from recall_tui.core.protection import Guard
from recall_tui.core.tokens import Tally, short
from recall_tui.core.view import Block, View, host_edits
from recall_tui.core.wording import one_line
from recall_tui.pruning.plan import pins, restoration, statements
from recall_tui.pruning.plan.reasoning import reasoning_given_up
from recall_tui.pruning.plan.resources import Resources
from recall_tui.pruning.plan.spans import SHRINKS_BY, Range, Span, span_of
from recall_tui.pruning.summary.digest import digest
from recall_tui.pruning.summary.findings import findings_in
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.summariser import SummaryRequest
from recall_tui.store.masking import masked
from recall_tui.transcript import targets
from recall_tui.transcript.damage.pointers import strays
from recall_tui.transcript.line_selection import WHOLE, LineSelection
from recall_tui.transcript.targets import Target

_DIGEST_TOKENS = (200, 2500)  # the least and the most
_MODEL_TOKENS = (400, 3000)  # the same, for a model's summary with no budget
_HEADING_TOKENS = 60
_RULE = "The user's rule, in their own words. It holds from here on"
_COUNTING_ERROR = 0.1
_RULE_WIDTH = 60  # in a step's label
_MOST_FOR_WORDS = 0.6  # of its range, what a digest may take to keep the user's words


class Draft:
    def __init__(
        self, view: View, tools: Resources, last_block: int, by: Actor, force: bool
    ) -> None:
        self.base, self.view = view, view.copy()
        self.tools, self.by = tools, by
        self.guard = Guard(view, tools.rules)
        self.operations: list[Operation] = []
        self.touched: list[str] = []  # the ids of what the operations change
        self.skipped: list[str] = []  # a reason for each target that was passed over
        self.lost: list[str] = []  # a reason for each that could not be restored
        self.remark = ""  # to be added to the step's label
        self.force = force and by == "person"
        self._last_block = last_block
        self._stated = (view, 0)  # the view that the statement fits, and the operations up to it

    @property
    def saved(self) -> int:
        return self.tools.scale(self.base.tally) - self.tools.scale(self.view.tally)

    def result(self) -> View:
        """The view with its statement, and without the reasoning that the operations invalidate.

        That takes a walk through the context, so `view` and `saved` do without it.
        """
        self.restate()
        return self.tools.without_invalid_reasoning(self.view)

    def restate(self) -> None:
        """Bring the statement of where things stand into line with the operations so far."""
        before, known = self._stated
        if known != len(self.operations):
            sent = {(block.op.number, block.kept) for block in before.blocks}
            self._add_postscripts(b for b in self.view.blocks if (b.op.number, b.kept) not in sent)
            changes = statements.restated(before, self.view, self.tools)
            self.view.apply(changes)
            self.operations += changes
            self._stated = (self.view.copy(), len(self.operations))

    def _add_postscripts(self, blocks: Iterable[Block]) -> None:
        """What is sent after a summary, though it is older than its end, would read as new."""
        changed = [
            self._counted_block(replace(block.op, postscript=text))
            for block in blocks
            if block.first.place == "context" and (text := postscript(block)) != block.op.postscript
        ]
        self.view.apply(changed)
        for block in changed:
            made = (op for op in self.operations if isinstance(op, Compress))
            if earlier := [op for op in made if op.number == block.number]:
                self.operations[self.operations.index(earlier[-1])] = block
            else:
                self.operations.append(block)

    @contextmanager
    def must_save(self, what: str) -> Iterator[None]:
        """Refuse and take back the operations made inside, if the statement cancels the saving."""
        self.restate()
        view, stated, last_block = self.view.copy(), self._stated, self._last_block
        operations, touched, saved = len(self.operations), len(self.touched), self.saved
        yield
        self.restate()
        # Sizes are estimates, so a saving that is tiny beside the statement may really be a cost.
        growth = statements.statement_tokens(self.view) - statements.statement_tokens(view)
        doubt = max(0, growth) * _COUNTING_ERROR
        if len(self.operations) > operations and self.saved <= saved + doubt:
            self.view, self._stated, self._last_block = view, stated, last_block
            del self.operations[operations:], self.touched[touched:]
            raise RecallError(
                f"{what} would save nothing: the plan, to-do list and instructions stay whole",
                "discard one of those to drop it",
            )

    def reasoning_given_up(self) -> int:
        return reasoning_given_up(self.base, self.result(), self.tools.scale)

    @property
    def now(self) -> int:
        """The length of the history, by which operations are dated."""
        return len(self.view.history.messages)

    @property
    def reading(self) -> Reading:
        return Reading(self.view, self.tools.bodies.contents)

    def fork(self) -> "Draft":
        """A draft that starts from this one's view, and leaves it as it is."""
        return Draft(self.view, self.tools, self._last_block, self.by, self.force)

    def resolve(self, target: str) -> Target:
        return targets.resolve(self.view, self.tools.blobs, target)

    def ends(self, wanted: Range) -> tuple[Message, Message]:
        """Its first and last message. The file may have been replaced since it was chosen."""
        if wanted.last > self.now:
            raise RecallError(f"there is no m{wanted.last}: the session has {self.now} messages")
        return self.view.history.message(wanted.first), self.view.history.message(wanted.last)

    def add(self, id: str, *operations: Operation) -> None:
        self.view.apply(operations)
        self.operations += operations
        self.touched.append(id)

    def discard(self, *wanted: str, inputs: bool = False) -> None:
        self._hide_all(wanted, inputs, lambda _, __: "")

    def extract(self, *wanted: str, note: str | None = None, inputs: bool = False) -> None:
        given = _clean(note or "")
        self._hide_all(wanted, inputs, lambda part, text: given or findings_in(part, text))

    def hide(self, part: Part, note: str = "") -> None:
        """Hide one part, or raise the reason why not."""
        if refusal := self.refusal(part):
            raise refusal
        hide = self._pointer_for(part, note, by_policy=self.by == "policy")
        self.add(((part.call and part.call.output) or part).id, hide)  # the id of its row

    def _pointer_for(self, part: Part, note: str, by_policy: bool) -> Hide:
        scale, call = self.tools.scale, part.call
        what = f"{call.tool[:40]} {part.kind}" if call else part.kind
        content = self.tools.bodies.content(part) if part.kind == "input" else Content(part.kind)
        if content.raw and call and call.paths:  # it has no short arguments that could stay
            what += f" for {', '.join(call.paths[:3])[:200]}"
        size = "" if part.kind == "image" else f", {short(scale(part.tally))} tokens"
        label = " ".join(f"{what}{' (failed)' if part.is_error else ''}{size}".split())
        # In a call or its result the note is data already; elsewhere it has the message's role.
        note = masked(escaped(note) if call or self.by == "person" else fenced(note))
        hide = Hide(part.message.key, part.index, escaped(label), note, 0, self.now, "", by_policy)
        hide = self.counted(hide, content)
        left = scale(part.tally_at(hide.tokens))
        earlier = self.view.hidden.get(part)
        if earlier and hide.tokens >= earlier.tokens and earlier.by_policy <= hide.by_policy:
            raise RecallError(f"{part.id} is hidden already; restore it to keep a longer note")
        if left >= (whole := scale(part.tally)):
            raise RecallError(
                f"hiding {part.id} would save nothing: its tokens would go from {whole} to {left}"
            )
        return hide

    def counted(self, hide: Hide, content: Content) -> Hide:
        """The operation with the size of the pointer that it leaves in this content's place."""
        stand_in = pointers.stand_in(hide, content)
        text = stand_in if isinstance(stand_in, str) else dumps(stand_in).decode()
        return replace(hide, tokens=self.tools.count(text))

    def refusal(self, part: Part) -> RecallError | None:
        """Why the part may not be hidden, if it may not."""
        return self._obstacle(part) or self._protected(part.id, self.guard.on_part(part))

    def _obstacle(self, part: Part) -> RecallError | None:
        """A reason that `force` does not overrule."""
        message = part.message
        if part.kind == "thinking":
            return RecallError(
                f"{part.id} is reasoning, which is kept whole; compress its exchange"
            )
        if message.place == "abandoned" and self.view.history.breaks:
            return RecallError(
                f"{part.id} is cut off by a broken link; `doctor --fix` repairs that"
            )
        if message.place != "context":
            return RecallError(f"{part.id} is {message.place}, so the host does not send it anyway")
        if self.view.compressed(message) and (block := self.view.block_around(message)):
            return RecallError(f"{part.id} is already inside {block.id}; restore it first")
        if part in self.view.history.lost:
            return RecallError(f"{part.id} is a pointer whose blob is missing; see `doctor`")
        if message.replacement and len(message.parts) > 1:
            return RecallError(
                f"the host sends other content for {message.id}; compress it instead"
            )
        if part in self.view.history.tool_loaders:
            return RecallError(f"{part.id} loads a deferred tool, which the model would lose")
        if notes := self.view.history.referrers(part):
            return RecallError(
                f"{notes[0].id} says only that the file is unchanged since {part.id}",
                "compress the two together",
            )
        if pin := self.view.pins.on_part(part):
            return RecallError(
                f"{part.id} is pinned by {pins.pin_name(self.view, pin)}; unpin that first"
            )
        return None

    def span(self, wanted: str | Range) -> Span:
        if isinstance(wanted, str):
            return span_of(self.view, self.resolve(wanted))
        first, last = self.ends(wanted)
        return span_of(self.view, Target(str(wanted), first, last, is_range=True))

    def passages(self, span: Span) -> Iterator[Passage]:
        """What a summary of the span is written from."""
        return self.view.passages(span.items, self.tools.bodies.contents)

    def digest(self, span: Span) -> str:
        size = self.tools.scale.raw(span.tally)
        least, most = _DIGEST_TOKENS
        budget = min(max(size // SHRINKS_BY[span.tier], least), most, size // 2)
        messages = self.view.originals(span.items)
        return masked(digest(self.reading, messages, budget, int(size * _MOST_FOR_WORDS)))

    def summary_request(self, span: Span) -> SummaryRequest:
        """What a model is asked for when no budget sets the summary's size."""
        size, (least, largest) = self.tools.scale.raw(span.tally), _MODEL_TOKENS
        aim = min(max(size // SHRINKS_BY[span.tier], least), largest, size // 2)
        return self.sized_request(span, self.digest(span), aim, max(aim, size - _HEADING_TOKENS))

    def sized_request(self, span: Span, fallback: str, aim: int, most: int) -> SummaryRequest:
        size, count = self.tools.scale.raw(span.tally), self.tools.count
        return SummaryRequest(
            self.reading, span.first, span.items, size, count, fallback, aim, most
        )

    def compress(
        self, wanted: str | Range, summary: str | None = None, by_hand: bool = False
    ) -> Compress:
        """`by_hand` says that the person wrote the summary, which higher tiers then keep."""
        span = self.span(wanted)
        # Writing the statement takes a walk through the context, so many blocks share one: a
        # policy's, and those of a step that saves tokens even if all of this range stays whole.
        if self.by == "policy" or self.saved > self.tools.scale(span.tally):
            return self._compress(span, summary, by_hand)
        with self.must_save(f"compressing {span.id}"):
            return self._compress(span, summary, by_hand)

    def _compress(self, span: Span, summary: str | None, by_hand: bool) -> Compress:
        messages = [item for item in span.items if isinstance(item, Message)]
        for message in messages:
            if any(part in self.view.history.lost for part in message.parts):
                raise RecallError(f"{message.id} is a pointer whose blob is missing; see `doctor`")
            if refusal := self._protected(message.id, self.guard.on_message(message)):
                raise refusal
        if summary is not None and self.by == "agent":
            summary = fenced(unfenced(summary.strip()))
        text = self.digest(span) if summary is None else _fit_to_store(summary)
        if not text:
            raise RecallError("the summary is empty; write one, or leave it out to get a digest")
        number = self._last_block + 1
        label = f"b{number}, a summary of {span.first.id}–{span.last.id}"
        lifted = self.view.steering.lifted
        put_back = [Lift(m.key, self.now, lifted=False) for m in messages if m.key in lifted]
        if by_hand:
            label += BY_HAND
        else:
            inside = self.view.copy() if put_back else self.view
            inside.apply(put_back)  # a block that was emptied by restores stands again
            text = _with_own_words(text, inside.blocks_between(span.first.number, span.last.number))
        block = Compress(number, span.tier, span.first.key, span.last.key, label, text, 0, self.now)
        block = replace(block, outlined=True, edits_seen=self._edits_in(span))
        block = self._sized(block, span.tally, span.id)
        self.add(f"b{number}", *put_back, block)
        self._add_postscripts(self.view.blocks_between(span.first.number, span.last.number))
        self._last_block = number
        return self.view.steering.blocks[number]

    def retell(self, wanted: Range) -> None:
        """Make a block of what a provider refuses, although it is recent or nothing is saved."""
        span = self.span(wanted)
        if self.tools.scale.raw(span.tally) > _DIGEST_TOKENS[1]:
            text = self.digest(span)
        else:
            text = masked("\n".join(filter(None, map(_retold, self.passages(span)))))
        number = self._last_block = self._last_block + 1
        label = f"b{number}, a summary of {span.first.id}–{span.last.id}"
        ends = span.first.key, span.last.key
        block = Compress(number, span.tier, *ends, label, text or "(empty)", 0, self.now)
        size = self.tools.count(pointers.block_text(block))
        self.add(f"b{number}", replace(block, tokens=size, edits_seen=self._edits_in(span)))

    def _edits_in(self, span: Span) -> int:
        history = self.view.history
        return len(host_edits(history, history.between(span.first.number, span.last.number)))

    def reword(self, summaries: Iterable[tuple[Block, str]]) -> None:
        """Give blocks new summaries. Each has to stay smaller than what it replaced."""
        changed = [
            self._sized(replace(block.op, summary=summary), block.before, block.id)
            for block, text in summaries
            if (summary := _with_own_words(_fit_to_store(text), block.children)) != block.op.summary
        ]
        self.view.apply(changed)
        self.operations += changed
        self.touched += [f"b{block.number}" for block in changed]

    def restore(
        self, *wanted: str, deep: bool = False, selection: LineSelection = WHOLE, note: str = ""
    ) -> None:
        """`note` is the person's, and is sent as their word."""
        note = masked(users_own(_clean(note)))
        before, named = self._kept(), set[Part]()
        for target in [t if t.startswith(targets.PARENT) else self.resolve(t) for t in wanted]:
            if isinstance(target, str):
                restored = restoration.restore_inherited(
                    self.view, self.tools, target, selection, note
                )
            elif selection:
                restored = restoration.restore_lines(self.view, self.tools, target, selection, note)
            else:
                restored = restoration.restore(self.view, self.tools, target, deep, note)
                named.update(target.parts(self.view))
            self.lost += restored.losses
            if restored.operations:
                self.add(restored.id, *restored.operations)
        calls = {part.call for part in named}
        self._keep_hidden(p for p in self._came_out(before) if p.call and p.call not in calls)

    def restore_all(self) -> None:
        view, steering = self.view, self.view.steering
        self.lost += restoration.losses(view, self.tools.blobs, view.history.lost)
        self.lost += [fault.problem.message for fault in strays(view.history, self.tools.blobs)]
        recoverable = view.hidden or view.blocks or steering.quotes or steering.repaired_at
        if recoverable or view.omitted or (not self.lost and (steering.hides or steering.blocks)):
            self.add("everything", Reset())

    def pin(self, *wanted: str) -> None:
        before = self._kept()
        for text in map(_clean, wanted):
            if text.startswith(targets.PARENT):
                self.tools.inherited(text)  # raises if there is no such message
            named = pins.parse(self.view, self.tools.blobs, text)
            new: list[Operation] = [pin for pin in named if pin not in self.view.steering.pins]
            if named[0].kind == "rule":  # pinned again, it is said again if it has left the context
                text = one_line(pins.pin_name(self.view, named[0]), _RULE_WIDTH)
                new += restoration.free_quote(self.view, self.tools, "rule", _RULE, named[0].value)
            if new:
                self.add(text, *new)
        self._keep_hidden(self._came_out(before))
        self.remark = pins.coverage(
            self.view, [op for op in self.operations if isinstance(op, Pin)]
        )

    def unpin(self, *wanted: str) -> None:
        view = self.view
        for text in map(_clean, wanted):
            named = set(pins.parse(view, self.tools.blobs, text))
            pinned = (p for p in view.steering.pins if p in named or Pin(p.kind, p.value) in named)
            if held := [Unpin(pin.kind, pin.value, pin.call) for pin in pinned]:
                rules = (quote for quote in view.steering.quotes.values() if quote.is_rule)
                said = [Unquote(rule.key) for rule in rules if Pin("rule", rule.text) in named]
                self.add(one_line(text, _RULE_WIDTH) if said else text, *held, *said)
            elif any(pin in view.pins.all for pin in named):
                raise RecallError(
                    f"{text} is pinned by protectedFilePatterns; change it in the settings"
                )
            else:
                names = ", ".join(pins.pin_names(view))
                self.skipped.append(f"{text} is no pin; the pins are: {names or 'none'}")

    def _kept(self) -> list[Message]:
        """The messages that are sent although they lie in a block's range."""
        return [message for block in self.view.blocks for message in block.kept]

    def _came_out(self, kept_before: list[Message]) -> list[Part]:
        """A message can leave its block only with its whole exchange, which is mostly unwanted."""
        known = set(kept_before)
        return [part for message in self._kept() if message not in known for part in message.parts]

    def _keep_hidden(self, parts: Iterable[Part]) -> None:
        """Pins hold, and a part that is too small for a pointer stays."""
        hides: list[Operation] = []
        for part in parts:
            if part not in self.view.hidden and not self._obstacle(part):
                with suppress(RecallError):  # too small to be worth a pointer
                    hides.append(self._pointer_for(part, "", by_policy=True))
        self.view.apply(hides)
        self.operations += hides

    def _hide_all(
        self, wanted: Iterable[str], inputs: bool, note_for: Callable[[Part, str], str]
    ) -> None:
        """A single target that cannot be hidden is an error. In a range, it is skipped."""
        for target in [self.resolve(text) for text in wanted]:
            if quotes := self._quotes_named(target):
                for quote in quotes:
                    self.add(targets.quote_id(self.view, quote), Unquote(quote.key))
                continue
            if target.names_quote:
                raise RecallError(f"there is no quote {target.text}; `timeline` lists the quotes")
            refusals: list[RecallError] = []
            parts, done = self._hideable(target, inputs), False
            for part in parts:
                try:
                    if refusal := self.refusal(part):
                        raise refusal
                    note = masked(note_for(part, self.tools.bodies.content(part).text))
                    hide = self.view.hidden.get(part)
                    if (
                        hide is None
                        or hide.by_policy
                        or (note and escaped(note) != unfenced(hide.note))
                    ):
                        self.hide(part, note)
                    done = True
                except RecallError as error:
                    refusals.append(error)
            if not parts:
                raise RecallError(
                    f"{target.text} has no tool {'input' if inputs else 'output'}; "
                    "compress it instead"
                )
            if not done:
                first = next((r for r in refusals if isinstance(r, ProtectedError)), refusals[0])
                whole = f"nothing in {target.text} can be hidden: " if target.is_range else ""
                raise type(first)(whole + first.cause, first.advice)
            self.skipped += map(str, refusals)

    def _quotes_named(self, target: Target) -> list[Quote]:
        """The quote that the target names, or every quote of a message that is no longer sent."""
        if target.quote and self.view.pins.on_quote(target.quote):
            raise RecallError(f"{target.text} is pinned; unpin it first")
        if target.quote:
            return [target.quote]
        means_all = target.names_quote or target.first.place != "context"
        sent = restoration.sent_quotes(self.view) if means_all and not target.is_range else []
        return [quote for quote in sent if quote.source == target.first.key]

    def _hideable(self, target: Target, inputs: bool) -> list[Part]:
        """The parts that a target means: a call stands for its results, unless `inputs`."""
        if target.block:
            raise RecallError(
                f"{target.text} is a block, so it is hidden already; "
                "compress it further, or restore it"
            )
        parts = target.parts(self.view)
        if target.is_range:
            parts = [p for p in parts if p.message.place == "context"]
        if inputs:
            return list(dict.fromkeys(p.call.input for p in parts if p.call))
        if target.part and (call := target.part.call) and target.text == call.id:
            return call.results or parts
        if target.part and (
            target.part.kind != "input" or "." in target.text or "RCL" in target.text
        ):
            return parts
        results = (
            r for p in parts for r in (p.call.results if p.call and p.kind == "input" else [p])
        )
        bulky = list(dict.fromkeys(p for p in results if p.kind in ("output", "image")))
        if target.is_range:
            return [p for p in bulky if p.message.number <= target.last.number] or bulky
        return (
            bulky
            or [p for p in parts if p.kind == "text"]
            or [p for p in parts if p.kind == "thinking"]
        )

    def _counted_block(self, block: Compress) -> Compress:
        return replace(block, tokens=self.tools.count(pointers.block_text(block)))

    def _sized(self, block: Compress, before: Tally, name: str) -> Compress:
        block = self._counted_block(block)
        was, now = self.tools.scale(before), self.tools.scale(block.tally)
        if now >= was:
            raise RecallError(
                f"compressing {name} would save nothing: it has {was} tokens, and the summary {now}"
            )
        return block

    def _protected(self, id: str, reason: str | None) -> ProtectedError | None:
        if reason is None or self.force:
            return None
        way_out = "use --force to hide it anyway" if self.by == "person" else "leave it out"
        return ProtectedError(f"{id} {reason}", way_out)


def _retold(passage: Passage) -> str:
    if passage.kind == "thinking" or not passage.text.strip():
        return ""
    if passage.said and passage.kind == "text":
        return user_quote(passage.id, passage.said)
    source = f"{passage.tool} {passage.kind}" if passage.tool else passage.role
    return f"{passage.id} {escaped(source)}:\n{fenced(passage.text)}"


def _with_own_words(summary: str, children: Iterable[Block]) -> str:
    """The summary, followed by those that the person wrote for the blocks that it takes in."""
    own = (block for child in children for block in child.written_by_hand())
    missing = (
        f"The summary of {block.first.id}–{block.last.id}{BY_HAND}:\n{block.op.summary}"
        for block in own
        if block.op.summary not in summary
    )
    return "\n".join((summary, *missing))


@lru_cache(maxsize=512)  # a prune's blocks are added for its proposal, each preview, and for good
def _fit_to_store(summary: str) -> str:
    return masked(_clean(summary))


def _clean(text: str) -> str:
    """Arguments in a foreign encoding arrive with lone surrogates, which JSON cannot hold."""
    return text.encode(errors="replace").decode().strip()
