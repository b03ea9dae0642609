"""The values that a session returns. Token figures are in the provider's own units."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from recall_tui.core.history import Problem
from recall_tui.core.tokens import short
from recall_tui.core.wording import counted

THINKING = "(thinking)"  # opens the title of a reply that only thinks

# What can reach a running agent: every change, only restores and notes, or nothing.
SteeringKind = Literal["full", "append", "none"]
# Nothing will deliver it as things are; it goes with the next request; a request has carried it.
ChangeState = Literal["staged", "waiting", "sent"]


@dataclass(frozen=True, slots=True)
class Tokens:
    original: int  # the conversation with nothing hidden by us
    current: int  # with the plan applied
    overhead: int  # current + overhead is what the provider would report next
    estimated: bool
    window: int
    by_kind: dict[str, int]  # `current`, split into outputs, inputs, text, thinking, images, blocks
    # `by_kind` also has "inherited" and "unexplained" for conversation that the file lacks.
    window_guessed: bool = False
    reported: int = 0  # the input of the last call, by its usage record
    unexplained: int = 0  # by how much that is above our count, or below it, if they are far apart
    compacts_at: int | None = None  # the size at which the host does; None if never, or unknown
    baseline: int = 0  # the size of a context that the host shows as 0% full

    def fill(self, used: int) -> float:
        """How full a context of this size is, overhead included, as the host would show it."""
        return max(0, used - self.baseline) / (self.window - self.baseline)

    @property
    def shares(self) -> dict[str, float]:
        """Each kind's share of all that is sent, with the overhead. The largest comes first."""
        sizes = self.by_kind | {"system+tools": self.overhead}
        used = self.current + self.overhead
        largest_first = sorted(sizes.items(), key=lambda one: -one[1])
        return {kind: size / used for kind, size in largest_first if size >= used / 200 > 0}

    @property
    def disagreement(self) -> str:
        """In words, for whoever is shown the figures."""
        if not self.unexplained:
            return ""
        way = "more" if self.unexplained > 0 else "less"
        gap = short(abs(self.unexplained))
        return f"the last call reported {short(self.reported)}, {gap} {way} than the file holds"


@dataclass(frozen=True, slots=True)
class Unknown:
    """Content of a type that the session's format does not know. It is no damage."""

    type: str
    count: int
    line: int  # of the first

    def __str__(self) -> str:
        return (
            f'{counted(self.count, "part")} of the unknown type "{self.type}", from line '
            f"{self.line}: kept and counted, and nothing around it is repaired"
        )


@dataclass(frozen=True, slots=True)
class Status:
    format: str
    title: str
    messages: int
    blocks: int
    staged: int
    live: bool
    tokens: Tokens
    pins: tuple[str, ...]
    problems: tuple[Problem, ...]
    unknown: tuple[Unknown, ...] = ()
    # The rest is its `delivery`. `staged`, `waiting` and `sent` count the changes in each state.
    steering: SteeringKind = "none"
    waiting: int = 0
    sent: int = 0
    changes: tuple["Staged", ...] = ()
    context: int = 0
    advice: str = ""

    @property
    def delivery(self) -> "Delivery":
        return Delivery(self.steering, self.changes, self.context, self.advice)


@dataclass(frozen=True, slots=True)
class Row:
    """A line of the timeline: a message, a call with its result, a block or a quote."""

    id: str
    kind: str  # user, assistant, tool, note, system, summary, block or quote
    state: str  # visible, hidden, compressed, compacted or abandoned
    pinned: bool
    tokens: int
    original: int
    title: str
    tool: str = ""
    path: str = ""
    call_id: str = ""
    is_error: bool = False
    extracted: bool = False
    tier: int = 0
    range: tuple[str, str] | None = None
    pointer: str = ""
    outcome: str = ""  # of a call, such as "+12 −3", "41 passed" or "✗ 2 failed"


@dataclass(frozen=True, slots=True)
class Change:
    """What an operation did. With no `targets`, there was nothing to do."""

    label: str
    targets: tuple[str, ...]
    before: int
    after: int
    saved: int
    pointers: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()  # each names a target and the reason
    lost: tuple[str, ...] = ()  # why something could not be restored
    reasoning: int = 0  # the tokens of later reasoning that it invalidated; `saved` has them too
    notice: str = ""  # why the configured model's summary was not used


@dataclass(frozen=True, slots=True)
class Staged:
    """One difference between the plan and the host's file."""

    action: str  # discard, extract, compress, quote, repair or restore
    id: str
    title: str
    saved: int
    state: ChangeState = "staged"  # only a `Delivery` tells the others


@dataclass(frozen=True, slots=True)
class Delivery:
    """How far the changes that the host's file lacks have come on their way to the agent."""

    steering: SteeringKind
    changes: tuple[Staged, ...]
    context: int  # the tokens of conversation that the agent really has
    advice: str = ""  # what would deliver those that are only staged

    def count(self, state: ChangeState) -> int:
        return sum(change.state == state for change in self.changes)

    @property
    def counts(self) -> dict[ChangeState, int]:
        """Leaves out the states that no change is in."""
        return {state: n for state in get_args(ChangeState) if (n := self.count(state))}

    @property
    def when(self) -> str:
        """When the waiting changes will be sent."""
        is_appended = self.steering == "append"
        return "the next prompt or tool result" if is_appended else "the next request"

    def __str__(self) -> str:
        """Such as "1 waiting for the next request, 2 sent"."""
        words = {"waiting": f"waiting for {self.when}"}
        return ", ".join(f"{n} {words.get(state, state)}" for state, n in self.counts.items())


@dataclass(frozen=True, slots=True)
class Written:
    path: Path
    changes: int
    tokens: int
    resume: str  # the shell command that resumes the session, if its host has one
    warning: str = ""  # why a provider may refuse it, which `repair` would fix
