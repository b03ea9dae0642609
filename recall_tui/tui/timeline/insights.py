"""Where a session's tokens go, what its pins hold, and what is out of sight."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from recall_tui.core.messages import Call, Message, Part, tally
from recall_tui.core.operations import Actor, Compress, Hide, Quote, Reset
from recall_tui.core.pins import Pins
from recall_tui.core.reports import Change, Row
from recall_tui.core.view import Block, View
from recall_tui.pruning.plan.pins import is_inherited, pin_name
from recall_tui.pruning.plan.pins import parse as parse_pins
from recall_tui.session.rows import Rows, Slot, message_in, parts_of, slot_of, slots
from recall_tui.session.session import Session
from recall_tui.store.ledger import Step
from recall_tui.tui.timeline.lines import Delegated, Line, message_of
from recall_tui.tui.timeline.outline import files_of, pins_on_inherited


@dataclass(frozen=True, slots=True)
class CallGroup:
    """The calls that have one file or tool in common. A call may be in several."""

    name: str
    tokens: int
    repeats: int  # calls with the same tool and arguments as an earlier one
    pinned: bool
    calls: tuple[Part, ...]


@dataclass(frozen=True, slots=True)
class PinCoverage:
    """What one pin protects."""

    name: str
    tokens: int
    rows: tuple[str, ...]
    files: tuple[str, ...]
    gone: tuple[str, ...]  # compacted or inherited rows, which only a recap can bring back


@dataclass(frozen=True, slots=True)
class StepEntry:
    """A step of the plan, done or undone."""

    step: Step
    undone: bool
    distance: int  # how many undos take it back, or how many redos make it again


def step_entries(session: Session) -> list[StepEntry]:
    """The newest first."""
    done, undone = session.steps, session.undone_steps
    ahead = [StepEntry(step, True, len(undone) - at) for at, step in enumerate(undone)]
    return ahead + [StepEntry(step, False, at) for at, step in enumerate(reversed(done), 1)]


def undo_or_redo(session: Session, entry: StepEntry) -> Change:
    """Undo a step with all that came after it or, if it is undone, redo up to it."""
    now = next((m for m in step_entries(session) if m.step.time == entry.step.time), entry)
    changes = [session.redo() if now.undone else session.undo() for _ in range(now.distance)]
    first, last = changes[0], changes[-1]
    more = f" and {len(changes) - 1} more" if len(changes) > 1 else ""
    return replace(
        last, label=last.label + more, before=first.before, saved=first.before - last.after
    )


def by_file(session: Session) -> list[CallGroup]:
    """A file that is now only in a block, or compacted, is listed too."""
    messages = (m for m in session.history.messages if m.place != "abandoned")
    return _call_groups(session, slots(messages), lambda call: files_of(session.view, call))


def by_tool(session: Session) -> list[CallGroup]:
    return _call_groups(session, slots(session.view.items()), lambda call: [call.tool])


def tokens_sent(rows: Rows, calls: Iterable[Part]) -> int:
    return sum(rows.tokens(call)[0] for call in calls if rows.view.is_in_sight(call.message))


def pin_coverages(session: Session) -> list[PinCoverage]:
    view = session.view
    return [
        _coverage(session, pin_name(view, pin), Pins([pin], _cwd(view))) for pin in view.pins.all
    ]


def would_cover(session: Session, pattern: str) -> PinCoverage:
    """What pinning this would protect."""
    draft = session.draft()
    draft.unpin(*(pin_name(draft.view, pin) for pin in draft.view.steering.pins))
    draft.pin(pattern)
    return _coverage(session, pattern, Pins(draft.view.steering.pins, _cwd(draft.view)))


def is_pin(session: Session, name: str) -> bool:
    """A range is a pin if each of its messages is."""
    view = session.view
    if any(name == pin_name(view, pin) for pin in view.pins.all):
        return True
    return set(parse_pins(view, session.draft().tools.blobs, name)) <= set(view.pins.all)


def is_rule(session: Session, name: str) -> bool:
    return parse_pins(session.view, session.draft().tools.blobs, name)[0].kind == "rule"


def pins_on(view: View, line: Line) -> list[str]:
    if isinstance(line, Delegated):
        return [pin_name(view, pin) for pin in pins_on_inherited(view, line)]
    parts = parts_of(line) if isinstance(line, Part) else []
    parts = parts or (message.parts if (message := message_of(line)) else [])
    return list(dict.fromkeys(pin_name(view, p) for p in map(view.pins.on_part, parts) if p))


def hidden(session: Session) -> list[tuple[Slot, Row]]:
    """Every block and hidden part, in the order of the history."""
    rows = session.rows
    parts = (slot_of(p.message) if not p.call else p.call.output or p for p in rows.view.hidden)
    found: list[Slot] = [*rows.view.all_blocks(), *dict.fromkeys(parts)]
    found.sort(key=lambda slot: message.number if (message := message_of(slot)) else 0)
    return [(slot, rows.row(slot)) for slot in found]


def hidden_by(session: Session, line: Line) -> Actor | None:
    """Who hid or compressed this line."""
    wanted: list[Hide | Compress] = []
    if isinstance(line, Block):
        wanted = [line.op]
    elif message := message_of(line):
        parts = parts_of(line) if isinstance(line, Part) else message.parts
        wanted = [hide for hide in map(session.view.hidden.get, parts) if hide]
    # A step that starts with Reset adopts the pointers found in a file, whoever made them.
    steps = (s for s in reversed(session.steps) if wanted and s.operations[:1] != (Reset(),))
    return next((s.by for s in steps for op in s.operations if op is wanted[0]), None)


def context_curve(session: Session) -> dict[Message, int]:
    """The context at each call, by its reply: as the provider reported it, or else as counted."""
    messages = [m for m in session.history.messages if m.place != "abandoned"]
    if reported := {message: message.usage for message in messages if message.usage}:
        return reported
    curve, total, exchange = {}, session.scale.overhead, 0
    for message in messages:
        if message.role == "assistant" and message.exchange != exchange:
            curve[message] = total
            exchange = message.exchange
        before = session.scale.overhead if message.role == "summary" else total
        total = before + session.scale(tally([message]))
    return curve


def _cwd(view: View) -> str:
    return view.history.about.cwd


def _call_groups(
    session: Session, among: list[Slot], names_of: Callable[[Call], list[str]]
) -> list[CallGroup]:
    rows, groups = session.rows, defaultdict(list)
    for part, call in ((s, s.call) for s in among if isinstance(s, Part) and s.call):
        for name in filter(None, names_of(call)):
            groups[name].append((part, call))
    found = []
    for name, group in groups.items():
        parts = tuple(part for part, _ in group)
        distinct = {hash((call.tool, rows.bodies.content(call.input).text)) for _, call in group}
        tokens = tokens_sent(rows, parts)
        pinned = all(map(rows.view.pins.on_part, parts))
        found.append(CallGroup(name, tokens, len(group) - len(distinct), pinned, parts))
    return sorted(found, key=lambda one: -one.tokens)


def _coverage(session: Session, name: str, pins: Pins) -> PinCoverage:
    rows = session.rows
    held = [
        slot
        for slot in slots(m for m in rows.view.history.messages if m.place != "abandoned")
        if not isinstance(slot, Block | Quote) and any(map(pins.on_part, parts_of(slot)))
    ]
    calls = (slot.call for slot in held if isinstance(slot, Part) and slot.call)
    files = dict.fromkeys(file for call in calls for file in files_of(rows.view, call))
    sent = [slot for slot in held if message_in(slot).place == "context"]
    gone = [pin.value for pin in pins.all if is_inherited(pin)]
    gone += (slot.id for slot in held if message_in(slot).place != "context")
    tokens = sum(rows.tokens(slot)[1] for slot in sent)
    return PinCoverage(name, tokens, tuple(slot.id for slot in sent), tuple(files), tuple(gone))
