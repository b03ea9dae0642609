"""What a search returns, and how it reads as text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from recall_tui.core.fencing import escaped
from recall_tui.core.terminal import folder_name
from recall_tui.core.wording import counted, one_line
from recall_tui.search.documents import Layer, TextSpan

Scope = Literal["session", "workspace", "all"]
HitState = Literal["visible", "hidden", "compacted", "abandoned"]

RESULT_TOKENS = 800
BRIEF_HITS, BRIEF_TOKENS = 6, 440  # unless a reader asks for more
_PATH_CHARACTERS = 40
_NEAR_THE_TOP = 20  # lines
_TITLE_CHARACTERS = 60


@dataclass(frozen=True, slots=True)
class Hit:
    """The best place in one message or block summary."""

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
    time: float = 0  # of its message, or of a block's last; 0 if the host did not record it
    repeats: str = ""  # the target of a better hit that has the same words

    @property
    def date(self) -> str:
        return _day(self.time) if self.time else ""

    @property
    def hidden(self) -> bool:
        """The model does not see it now."""
        return self.state != "visible"


@dataclass(frozen=True, slots=True)
class Event:
    """Hits that lie close together in one session."""

    range: tuple[str, str]
    hits: int
    session: str

    @property
    def target(self) -> str:
        return "..".join(self.range)


@dataclass(frozen=True, slots=True)
class Source:
    """The session that a hit is from."""

    title: str
    host: str
    project: str
    modified: float
    subagent: bool
    id: str = ""  # short, and no other session's; empty if only the path tells it apart

    @property
    def date(self) -> str:
        """Of its last change. A hit has a date of its own."""
        return _day(self.modified)

    @property
    def agent(self) -> str:
        return f"{self.host} subagent" if self.subagent else self.host

    def __str__(self) -> str:
        about = (one_line(self.title, _TITLE_CHARACTERS), self.agent, folder_name(self.project))
        return " · ".join(filter(None, about))


@dataclass(frozen=True, slots=True)
class SearchResult:
    """The hits of one query, and how far they can be taken for all that there is."""

    hits: tuple[Hit, ...]
    events: tuple[Event, ...]
    layers: tuple[Layer, ...]  # those that took part
    complete: bool = True  # False if some of what was to be searched is not indexed yet
    sources: Mapping[str, Source] = field(default_factory=dict, hash=False)  # by `Hit.session`
    note: str = ""  # why there may be more to find, and how
    unread: tuple[str, ...] = ()  # for each session that could not be searched whole, the reason

    @property
    def warning(self) -> str:
        """Empty if everything could be read."""
        sessions = counted(len(self.unread), "session")
        return f"{sessions} could not be read in full" if self.unread else ""


class Indexed(Struct, frozen=True):
    """What `index` has done."""

    sessions: int
    messages: int
    blocks: int
    semantic: bool  # whether everything is embedded too
    warning: str = ""  # why not, if it was meant to be
    unread: tuple[str, ...] = ()  # why each session that is left out could not be read


def _day(time: float) -> str:
    return datetime.fromtimestamp(time).date().isoformat()


def address_of(path: Path) -> str:
    """What opens the session from any folder: its real path or, for one in a database, its id."""
    return str(path.resolve() if path.exists() else path)


def short_path(path: str) -> str:
    """Its last folders and its name."""
    if len(path := one_line(path, 1000)) > _PATH_CHARACTERS:
        tail = path[-_PATH_CHARACTERS:]
        path = "…" + tail[max(0, tail.replace("\\", "/").find("/")) :]
    return path


def as_text(result: SearchResult, session: Path | None) -> str:
    """A result as a person or an agent reads it. Hits outside `session` name their own."""
    lines, shown = [], address_of(session) if session else ""
    listed = {(hit.session, hit.target) for hit in result.hits}
    for hit in result.hits:
        if (hit.session, hit.repeats) in listed:
            continue
        if hit.session != shown:
            source = result.sources.get(shown := hit.session)
            lines.append(
                f"In {source.id or shown} {escaped(str(source))}:" if source else f"In {shown}:"
            )
        same = [h.target for h in result.hits if (h.session, h.repeats) == (shown, hit.target)]
        about = (
            " ".join(filter(None, (hit.target, hit.tool or hit.role, short_path(hit.path)))),
            f"in {hit.block}" if hit.block and hit.state == "hidden" else hit.state,
            # A call's arguments are searched in other lines than `show` prints.
            f"line {hit.line}" if hit.line > _NEAR_THE_TOP and hit.role != "assistant" else "",
            hit.date if result.sources else "",
            f"also {' '.join(same)}" if same else "",
        )
        lines.append(f"{', '.join(filter(None, about))}: {hit.snippet}")
    if result.unread:
        lines.append(f"{'There may be more' if lines else 'It may be there'}: {result.warning}.")
    elif not (lines or result.complete):
        return "Nothing yet: the index is not complete."
    return "\n".join(lines) or "Nothing found."
