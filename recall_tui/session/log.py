"""What `log` lists: a file's or a command's history as plain, masked values, and as text."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.core.inputs import FileChange, ShellCommand
from recall_tui.core.messages import Message
from recall_tui.core.paths import relative
from recall_tui.core.titles import request_title
from recall_tui.core.wording import counted, local_time, one_line
from recall_tui.search.results import address_of
from recall_tui.session.histories import Step, Subject, Trail, trail_of
from recall_tui.session.loader import open_session
from recall_tui.session.session import Session
from recall_tui.store.index import key_of
from recall_tui.store.masking import masked, masked_line
from recall_tui.store.settings import Settings
from recall_tui.transcript import containers
from recall_tui.transcript.call_titles import call_title
from recall_tui.transcript.discovery.listings import Listing, listed
from recall_tui.transcript.events import FileEdit, FileRead, is_certain
from recall_tui.transcript.touches import Kind, Touch

UNSEEN = "may have changed it unseen"
_STATES = {"visible": "", "compressed": "in block", "abandoned": "not sent"}


@dataclass(frozen=True, slots=True)
class LogEntry:
    """A step as plain values. Its texts are masked."""

    id: str
    session: str
    time: float
    request: str
    request_id: str
    kind: Kind
    title: str
    path: str
    added: int | None
    removed: int | None
    result: str | None
    hidden: bool
    state: str
    subagent: bool
    certain: bool  # that the call did what `kind` says
    diff: str
    call_id: str
    turned: str = ""  # how the result changed at this run


def log_of(session: Session, subject: Subject) -> list[LogEntry]:
    """Its history as plain values, with the edits before each run that turned."""
    with closing(trail_of(session, subject)) as trail:
        if not trail.steps:
            raise subject.not_found()
        return _entries(trail)


def log_across(
    settings: Settings, subject: Subject, everywhere: bool, folder: Path | None, unread: list[str],
    allowed: Callable[[str], bool] = lambda _: True,
) -> list[LogEntry]:  # fmt: skip
    """As `log_of`, over a folder's sessions or all `allowed` ones. `unread` gets what failed."""
    entries: list[LogEntry] = []
    seen: set[tuple[str, str, str]] = set()
    every = listed(folder, True, unread)
    listings = [one for one in every if one.here or (everywhere and allowed(one.cwd))]
    for listing in sorted(_mentioning(settings, subject, listings), key=lambda one: one.modified):
        try:
            with open_session(listing.address, settings=settings, count=False) as session:
                found = _entries(trail_of(session, subject, alone=True))
        except (RecallError, OSError) as error:
            unread.append(f"{listing.address}: {error}")
            continue
        # A fork has copies of its parent's calls, which may have new times.
        new = [one for one in found if (one.call_id, one.title, one.request) not in seen]
        seen.update((one.call_id, one.title, one.request) for one in new)
        entries += (replace(one, subagent=listing.subagent) for one in new)
    if not entries:
        raise subject.not_found("any session" if everywhere else "this project's sessions")
    return sorted(entries, key=lambda entry: entry.time)


def _mentioning(settings: Settings, subject: Subject, listings: list[Listing]) -> list[Listing]:
    """The sessions worth opening: the index finds the name in them, or could not read them."""
    from recall_tui.session.search import Searcher  # slow to load

    if not (subject.needle and listings):
        return listings
    folders = {one.cwd for one in listings}
    with closing(Searcher(settings)) as searcher:
        found = searcher.search(
            subject.needle.decode().lower(), limit=sys.maxsize, exact=True, one_per_session=True,
            folders=folders.__contains__, tokens=None,
        )  # fmt: skip
    keys = {hit.session for hit in found.hits}
    return [
        one
        for one in listings
        if (key := key_of(containers.locate(one.address))) in keys
        or any(key in reason for reason in found.unread)
    ]


def _entries(trail: Trail) -> list[LogEntry]:
    turned = {turning.after: turning.words for turning in trail.turnings}
    requests: dict[Message | None, str] = {None: ""}
    entries = []
    for step in trail.with_edits():
        if step.request and step.request not in requests:
            bodies = (step.session if step.prefix else trail.session).bodies
            said = " ".join(p.said for p in bodies.passages([step.request])).strip()
            requests[step.request] = masked_line(request_title(said) or said, 400)
        is_delegated = step.session is not trail.session and not step.prefix
        entry = entry_of(step, requests[step.request], is_delegated)
        if step.prefix:  # its id is one that the fork takes
            entry = replace(entry, session=address_of(trail.session.path))
        entries.append(replace(entry, turned=turned[step]) if step in turned else entry)
    return entries


def entry_of(step: Step, request: str = "", is_delegated: bool = False) -> LogEntry:
    session, touch, event = step.session, step.touch, step.touch.event
    view, cwd = session.view, session.history.about.cwd
    edit = event.edit if isinstance(event, FileEdit) else None
    if edit or isinstance(event, FileRead):
        title = f"{touch.kind} {relative(touch.path, cwd)}"
        if isinstance(event, FileRead) and event.read.first and event.read.ranged:
            title += f":{event.read.first}-{event.read.last or ''}"
    else:
        call = touch.calls[0] if touch.calls else event.call
        title = call_title(call, session.bodies.content(call.input), cwd, literal=True)
    state = view.state(event.message)
    if state in ("visible", "hidden"):
        state = "hidden" if {touch.part, event.call.input} & view.hidden.keys() else "visible"
    return LogEntry(
        step.id, address_of(session.path), event.time, request,
        step.prefix + step.request.id if step.request else "", touch.kind, masked_line(title),
        relative(touch.path, cwd), edit.added if edit else None, edit.removed if edit else None,
        None if touch.result == "unknown" else touch.result, state != "visible", state,
        is_delegated,
        is_certain(event.call, edit) if edit else touch.kind not in ("script", "sweep"),
        masked(diff_in(event)) if isinstance(event, FileEdit) else "", event.call.id,
    )  # fmt: skip


def diff_in(event: FileEdit) -> str:
    """An edit by a shell command has no diff but that command."""
    inputs = event.call.inputs()
    changes = [i for i in inputs if isinstance(i, FileChange) and i.edit.path == event.edit.path]
    if not changes:
        return "\n".join(f"$ {one.text}" for one in inputs if isinstance(one, ShellCommand))
    return "\n@@\n".join(
        "\n".join(f"+{line}" for line in one.text.splitlines()) if one.is_content else one.text
        for one in changes
    )


def changed_lines(entry: LogEntry) -> str:
    sizes = (("+", entry.added), ("−", entry.removed))
    return " ".join(f"{sign}{lines:,}" for sign, lines in sizes if lines)


def log_lines(
    subject: Subject, entries: Sequence[LogEntry], with_sessions: bool, diff_lines: int
) -> Iterator[str]:
    """Each call under its request, with at most so many lines of its diff."""
    yield f"{one_line(subject.name)}: {headline(entries)}"
    session = None
    for _, group in groupby(entries, lambda entry: (entry.session, entry.request_id)):
        first, *more = group
        yield ""
        if first.subagent or (with_sessions and first.session != session):
            yield f"In {'the subagent ' if first.subagent else ''}{first.session}"
        session = first.session
        if first.request_id:
            yield f"{first.request_id} you: {one_line(first.request, 100)}"
        for entry in (first, *more):
            when = local_time(entry.time, "%Y-%m-%d %H:%M")
            state = _STATES.get(entry.state, entry.state)
            yield f"  {entry.id:7} {when:16} {state:9} {_entry_line(entry)}"
            lines = entry.diff.splitlines() if subject.kind == "file" else []
            yield from (f"      {line}" for line in lines[:diff_lines])
            if len(lines) > diff_lines:
                yield f"      … and {len(lines) - diff_lines:,} more lines"


def _entry_line(entry: LogEntry) -> str:
    """Its title, and what came of it."""
    said = [changed_lines(entry), entry.turned]
    if entry.kind == "run":
        said.insert(0, {"passed": "✓ passed", "failed": "✗ failed"}.get(entry.result or "", "?"))
    elif not entry.certain:
        said.append(UNSEEN)
    return "  ".join(filter(None, (one_line(entry.title, 80), *said)))


def headline(entries: Sequence[LogEntry | Touch]) -> str:
    """Such as "3 runs: 2 passed, 1 failed" or "2 reads, 4 edits"."""
    results = (entry.result for entry in entries if entry.kind == "run")
    if runs := [result if result in ("passed", "failed") else "not proven" for result in results]:
        seen = (r for r in ("passed", "failed", "not proven") if r in runs)
        return f"{counted(len(runs), 'run')}: " + ", ".join(f"{runs.count(r)} {r}" for r in seen)
    kinds = [entry.kind for entry in entries]
    reads, unseen = kinds.count("read"), kinds.count("script") + kinds.count("sweep")
    said = f"{counted(reads, 'read')}, {counted(len(kinds) - reads - unseen, 'edit')}"
    return said + (f", and {counted(unseen, 'command')} that {UNSEEN}" if unseen else "")
