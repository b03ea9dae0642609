"""The values that a session returns. Token figures are in the provider's own units."""

from dataclasses import dataclass
from pathlib import Path

from recall_tui.core.history import Problem


@dataclass(frozen=True, slots=True)
class Tokens:
    original: int  # the conversation with nothing hidden by us
    current: int  # with the plan applied
    overhead: int  # current + overhead is what the provider would report next
    estimated: bool
    window: int
    by_kind: dict[str, int]  # `current`, split into outputs, inputs, text, thinking, images, blocks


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


@dataclass(frozen=True, slots=True)
class Written:
    path: Path
    changes: int
    tokens: int
    resume: str  # the shell command that resumes the session, if its host has one
    warning: str = ""  # why a provider may refuse it, which `repair` would mend
