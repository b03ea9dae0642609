"""What a search returns, and how it reads as text."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from recall_tui.search.documents import Layer, TextSpan

Scope = Literal["session", "workspace", "all"]
HitState = Literal["visible", "hidden", "compacted", "abandoned"]

RESULT_TOKENS = 800


@dataclass(frozen=True, slots=True)
class Hit:
    id: str  # m12 or b3
    session: str  # what `open_session` takes
    state: HitState
    snippet: str
    spans: tuple[TextSpan, ...]  # the characters of the snippet that matched
    target: str  # just the evidence, for `show` and `restore`: m12.2
    role: str  # a message's role, or "block"
    tool: str = ""
    path: str = ""
    block: str = ""  # the outermost block that covers it
    line: int = 1
    exact: bool = False
    score: float = 0

    @property
    def hidden(self) -> bool:
        """The model does not see it now."""
        return self.state != "visible"


@dataclass(frozen=True, slots=True)
class Event:
    range: tuple[str, str]
    hits: int
    session: str

    @property
    def target(self) -> str:
        return "..".join(self.range)


@dataclass(frozen=True, slots=True)
class SearchResult:
    hits: tuple[Hit, ...]
    events: tuple[Event, ...]
    layers: tuple[Layer, ...]  # those that took part
    complete: bool = True  # False if some of what was to be searched is not indexed yet


def address_of(path: Path) -> str:
    """What opens the session from any folder: its real path or, for one in a database, its id."""
    return str(path.resolve() if path.exists() else path)


def index_name(address: str) -> str:
    return hashlib.sha256(os.fsencode(address)).hexdigest()[:20]


def as_text(result: SearchResult, session: Path) -> str:
    """A result as a person or an agent reads it. Hits outside `session` name their own."""
    lines, shown = [], address_of(session)
    for hit in result.hits:
        if hit.session != shown:
            lines.append(f"In {(shown := hit.session)}:")
        state = f"in {hit.block}" if hit.block and hit.state == "hidden" else hit.state
        lines.append(f"{hit.target} {hit.tool or hit.role}, {state}: {hit.snippet}")
    here = (e for e in result.events if e.hits > 1 and e.session == address_of(session))
    if events := ", ".join(f"{event.target} ({event.hits} hits)" for event in here):
        lines.append(f"Events: {events}")
    return "\n".join(lines) or "Nothing found."
