"""What a session cost by our model of the cache, and what it would have with the policy."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile, takewhile

from recall_tui.core.actions import Edit, Read
from recall_tui.core.charges import Charge
from recall_tui.core.content import Content
from recall_tui.core.history import History
from recall_tui.core.messages import Message, Part, tally
from recall_tui.core.operations import STATEMENT, Compress, Operation, Steering
from recall_tui.core.tokens import Scale, Tally
from recall_tui.core.usage import ScaleFitter
from recall_tui.core.view import Block, View
from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.plan.reasoning import reasoning_given_up
from recall_tui.pruning.plan.resources import Resources
from recall_tui.pruning.policy.batches import apply_batch, is_due, writing_cost
from recall_tui.pruning.policy.playback import Playback
from recall_tui.pruning.policy.proposals import policy_context
from recall_tui.pruning.policy.summaries import BATCH_SHRINKS_BY
from recall_tui.pruning.summary.names import names
from recall_tui.usage.prompt_cache import Bill, CostMeter, Tariff, Terms, still_cached

_NEARLY = 0.85  # a context is nearly as large as another from this share on
_UNKNOWN_TOKENS = 10_000  # of conversation that the file lacks, and that no policy can hide


@dataclass(slots=True)
class HiddenUse:
    """How often the real agent's calls used something that the policy would have hidden."""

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


class _HiddenUseCounter:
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


@dataclass(frozen=True, slots=True)
class Money:
    """US dollars at API prices, output included. None where a model's price is unknown."""

    recorded: float | None = None
    modelled: float | None = None
    steered: float | None = None
    summaries: float | None = None  # the part of `steered` that a model writer takes
    unforeseen: float | None = None  # the part of `recorded` lost to misses with no visible cause


@dataclass(frozen=True, slots=True)
class Replay:
    baseline: Bill  # the whole history. It and `steered` are at flat prices, and never expire
    steered: Bill
    modelled: Bill  # the calls as the host made them, at their models' terms
    usd: Money
    batches: int
    tiers: Mapping[int, int]  # how many blocks of each tier were made
    compactions: tuple[int, int]  # the host's, and those of them that would still happen
    reasoning: int  # tokens of it that the batches left out
    hidden_use: HiddenUse


def replay(
    start: Draft, charges: Sequence[Charge], tariff: Tariff,
    writer: str | None, progress: Callable[[int, int], None] | None,
) -> Replay:  # fmt: skip
    """Every run starts from the original messages. `writer` is the model that writes summaries:
    empty for the session's own, and None for the digest."""
    calls = _calls(start.view.history, charges)
    replayer = _Replayer(start, tariff, writer, calls)
    for reply in replayer.playback.calls(calls, progress):
        replayer.call(reply, calls[reply.number])
    return replayer.result(charges)


class _SentContext:
    """One context as it is sent call after call, and its bill."""

    def __init__(self, view: View, cached: int, marked: bool) -> None:
        self.view, self.meter, self._marked = view, CostMeter(cached), marked
        self._changes: list[tuple[View, Message]] = []  # since the last call, each in its view
        self._sent, self._length = view.history.context, 0

    def follow(self, scale: Scale) -> None:
        """Take in the host's messages, and note where they differ from the last call's."""
        view, history = self.view, self.view.history
        if view.stale:
            self.view = View(history, view.steering, view.pins.all).omitting(view.omitted)
        if self._sent is not history.context:
            pairs = zip(self._sent[: self._length], history.context, strict=False)
            if first := next((new for old, new in pairs if old is not new), None):
                self._changes.append((self.view, first))
        if not scale.counts_thinking and (first := self._dropped_reasoning()):
            self._changes.append((self.view, first))
        self._sent, self._length = history.context, len(history.context)

    def change(self, view: View, first: Message) -> None:
        self._changes.append((self.view, first))
        self.view = view

    def sent(self, scale: Scale) -> Tally:
        """What a call sends. A block also hides its reasoning of this turn, which is in no row."""
        view = self.view
        if scale.counts_thinking or not view.blocks:
            return view.tally
        turn = takewhile(lambda message: message.role != "user", reversed(view.history.context))
        gone = round(tally([m for m in turn if view.compressed(m)]).thinking * scale.per_thinking)
        return view.tally._replace(unlisted=max(0, view.history.unlisted - gone))

    def found(self, scale: Scale, terms: Terms) -> float:
        """The tokens that a warm cache still holds after the changes since the last call."""
        cached = (still_cached(view, scale, m, terms, self._marked) for view, m in self._changes)
        return min(cached, default=math.inf)

    def bill(self, tokens: int, scale: Scale, terms: Terms, time: float, same_model: bool) -> None:
        self.meter.call(tokens, terms, self.found(scale, terms) if same_model else 0, time)
        self._changes.clear()

    def _dropped_reasoning(self) -> Message | None:
        """The first reasoning of a turn that has just ended, which some providers then drop."""
        context = self.view.history.context
        if not any(message.role == "user" for message in context[self._length :]):
            return None
        earlier = dropwhile(lambda message: message.role != "assistant", reversed(context))
        turn = takewhile(lambda message: message.role != "user", earlier)
        thinking = [m for m in turn if tally([m]).thinking and not self.view.compressed(m)]
        return thinking[-1] if thinking else None


class _Replayer:
    def __init__(
        self, start: Draft, tariff: Tariff, writer: str | None,
        calls: Mapping[int, Charge],
    ) -> None:  # fmt: skip
        self._original, self._tools = start.view.history, start.tools
        self._tariff, self._writer = tariff, writer
        self.playback = Playback(self._original, start.tools.bodies)
        self._fitter = ScaleFitter(self.playback.recorded)
        # A file that starts midway follows calls that it does not hold.
        cached = calls[min(calls)].prompt if calls and self._original.starts_midway else 0
        self._recorded = _SentContext(
            View(self.playback.recorded, Steering()), cached, marked=False
        )
        steered = View(self.playback.steered, Steering(), start.view.pins.all)
        self._steered = _SentContext(steered, cached, marked=True)
        self._flat_whole, self._flat_steered = CostMeter(), CostMeter()
        self._whole, self._counted = Tally(), 0
        self._hidden_use = _HiddenUseCounter(start.tools.bodies.contents)
        self._peak = max((call.prompt for call in calls.values()), default=0)
        self._made: list[Charge] = []
        self._compactions: list[bool] = []  # whether each would still happen
        self._batches = self._reasoning = 0
        self._summaries = self._unforeseen = 0.0

    def call(self, reply: Message, charge: Charge) -> None:
        """Bill one call in every run. The policy decides first, without seeing `charge`."""
        recorded, steered, made = self._recorded, self._steered, self._made
        compacts = not made
        if made and self.playback.has_compacted:
            compacts = self._would_compact()
            self._compactions.append(compacts)
        scale = self._fitter.scale(())
        self.playback.catch_up(compacts)
        recorded.follow(scale)
        steered.follow(scale)
        stamps = (message.time for message in self.playback.recorded.context[-1:])
        time = next(stamps, 0) or charge.time
        self._steer(replace(self._tools, scale=scale), time)
        answer = (m for m in self._original.exchange(reply) if m.role == "assistant")
        self._hidden_use.check(answer, recorded.view, steered.view)

        if not made:  # only the first call's total can show the system prompt and the tools
            scale = replace(scale, overhead=max(0, charge.prompt - scale(recorded.view.tally)))
        flat, fixed = self._tariff.flat, scale.overhead
        self._flat_whole.call(fixed + scale(self._whole_before(reply)), flat)
        self._flat_steered.call(
            fixed + scale(steered.sent(scale)), flat, steered.found(scale, flat)
        )
        same_model = not made or made[-1].model == charge.model
        made.append(charge)
        read_before = recorded.meter.read
        for run in (recorded, steered):
            tokens = self._size(scale, run.sent(scale))
            run.bill(tokens, scale, self._terms(tokens), time, same_model)
        missed = min(recorded.meter.read - read_before, charge.prompt) - charge.cache_read
        if missed > (1 - _NEARLY) * charge.prompt:
            terms = self._terms(charge.prompt)
            self._unforeseen += missed * (terms.write - terms.read) * (terms.usd or 0)

    def result(self, charges: Sequence[Charge]) -> Replay:
        made = Counter(block.tier for block in self._steered.view.steering.blocks.values())
        return Replay(
            self._flat_whole.bill(), self._flat_steered.bill(), self._recorded.meter.bill(),
            self._money(charges), self._batches, dict(sorted(made.items())),
            (len(self._compactions), sum(self._compactions)), self._reasoning,
            self._hidden_use.found,
        )  # fmt: skip

    def _steer(self, tools: Resources, now: float) -> None:
        view, history = self._steered.view, self.playback.steered
        draft = Draft(view, tools, max(view.steering.blocks, default=0), "policy", False)
        context = policy_context(draft)
        tokens = tools.scale.overhead + context.tokens
        cache = partial(self._tariff.state, self._made, tokens, now, marked=True)
        if not is_due(context, cache, by_model=self._writer is not None):
            return
        apply_batch(draft)
        if not draft.operations:
            return
        first = min(_first_number(history, operation) for operation in draft.operations)
        invalid = {message for message in history.messages[first - 1 :] if message.signed}
        changed = draft.view.omitting(view.omitted | invalid)
        self._steered.change(changed, history.message(first))
        self._batches += 1
        self._reasoning += reasoning_given_up(view, changed, tools.scale)
        self._pay_writer(changed, view, tools.scale)

    def _pay_writer(self, view: View, before: View, scale: Scale) -> None:
        """A writer whose price is unknown is taken to cost as much as the session's model."""
        if self._writer is None:
            return
        terms = self._tariff.terms([Charge("", 0, self._writer)], 0)
        terms = self._tariff.terms(self._made, 0) if terms.usd is None else terms
        for block in view.all_blocks():
            if block.op.number not in before.steering.blocks:
                read = scale(block.before)
                written = max(scale(block.tally), read / BATCH_SHRINKS_BY[block.op.tier])
                self._summaries += writing_cost(terms, read, written) * (terms.usd or 0)

    def _terms(self, tokens: int) -> Terms:
        terms = self._tariff.terms(self._made, tokens)
        return terms if self._made[-1].id else replace(terms, usd=None)

    def _would_compact(self) -> bool:
        """Whether the host's compaction would still have happened with the policy.

        It would if the steered context is nearly as large, or holds much that the file lacks. One
        that came well below the session's largest context was asked for, so it would too.
        """
        size = self._recorded.meter.last_size
        return (
            self._steered.meter.last_size >= _NEARLY * size
            or self.playback.steered.unlisted - self._fitter.turn_thinking > _UNKNOWN_TOKENS
            or self._made[-1].prompt < _NEARLY * self._peak
        )

    def _size(self, scale: Scale, conversation: Tally) -> int:
        """Where the host sent less than its file holds, both bills get the same share of that."""
        recorded = scale(self.playback.recorded.total)
        cleared = min(recorded, max(0, -self._fitter.reading.unexplained))
        return scale.overhead + round(scale(conversation) * (1 - cleared / (recorded or 1)))

    def _whole_before(self, reply: Message) -> Tally:
        """A summary with nothing before it is all that the model knew of the past, so it counts."""
        added = self._original.between(self._counted + 1, reply.number - 1)
        sent = [
            m for m in added if m.place != "abandoned" and (m.role != "summary" or m.number == 1)
        ]
        self._whole, self._counted = self._whole.plus(tally(sent)), reply.number - 1
        return self._whole._replace(unlisted=self.playback.recorded.unlisted)

    def _money(self, charges: Sequence[Charge]) -> Money:
        """Output, and calls with another context than the session's, are the same in every run."""
        priced = [(charge, self._tariff.prices.rates_of(charge)) for charge in charges]
        known = [(charge, rates) for charge, rates in priced if rates]
        if not known or len(known) < len(priced):
            return Money()
        replayed = {charge.id for charge in self._made}
        recorded = sum(rates.of(charge) for charge, rates in known)
        same = recorded - sum(rates.of_prompt(c) for c, rates in known if c.id in replayed)
        modelled, steered = same + self._recorded.meter.usd, same + self._steered.meter.usd
        figures = recorded, modelled, steered + self._summaries, self._summaries, self._unforeseen
        return Money(*(round(figure, 4) for figure in figures))


def _calls(history: History, charges: Sequence[Charge]) -> dict[int, Charge]:
    """By the number of each reply's first message. A call with no id is in no bill of money.

    Those are the replies of a session with no usage records, and copies of a call already charged.
    """
    calls = {c.message: c for c in reversed(charges) if c.message and not c.aside}
    has_records, model, exchange = bool(calls), "", 0
    for reply in history.messages:
        if charge := calls.get(reply.number):
            model = charge.model
        if reply.role != "assistant" or reply.exchange == exchange:
            continue
        exchange = reply.exchange
        if not charge and reply.place != "abandoned" and (reply.usage or not has_records):
            calls[reply.number] = Charge("", reply.time, model, reply.usage)
    return calls


def _first_number(history: History, operation: Operation) -> int:
    key = operation.first if isinstance(operation, Compress) else getattr(operation, "key", "")
    if key.startswith(STATEMENT):  # it stands after its message
        return history.by_key[key.removeprefix(STATEMENT)].number + 1
    return history.by_key[key].number
