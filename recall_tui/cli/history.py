"""Commands that look back: at a file, a command, two outputs, and what compactions dropped."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import click

from recall_tui.cli.common import (
    complete_path,
    json_option,
    opened,
    say,
    say_json,
    session_argument,
    settings_in_force,
    warn_of,
)
from recall_tui.core.tokens import short
from recall_tui.core.wording import one_line
from recall_tui.session import histories
from recall_tui.session.dropped import (
    NOUNS,
    Compaction,
    DroppedItem,
    by_mention,
    compactions_of,
    headline,
    items_of,
)
from recall_tui.session.histories import Subject
from recall_tui.session.log import LogEntry, log_across, log_lines, log_of
from recall_tui.session.rows import Rows
from recall_tui.store.masking import masked

_DIFF_LINES = 30
_MOST_REASONS = 3


@click.command()
@click.argument("session", required=False, shell_complete=complete_path)
@click.option("--file", metavar="PATH", help="Every read and edit of this file, with its diff.")
@click.option("--command", metavar="TEXT", help="Every run of such a command, or of this test.")
@click.option(
    "--scope",
    type=click.Choice(["session", "workspace", "all"]),
    default="session",
    help="Look in this project's sessions, or in every session. Then SESSION may be left out.",
)
@json_option
def log(
    session: str | None, file: str | None, command: str | None, scope: str, as_json: bool
) -> None:
    """List the history of a file, a command or a test.

    It has every call, in sight or not, oldest first.

    \b
    Examples:
      recall-tui log latest --file src/auth/session.ts
      recall-tui log latest --command "npm test"
      recall-tui log --file session.ts --scope workspace
    """
    if (file is None) == (command is None):
        raise click.UsageError("Give either --file PATH or --command TEXT.")
    if scope == "session" and not session:
        raise click.UsageError("Give a SESSION, or --scope workspace or all.")
    subject = Subject("command", command or "") if file is None else Subject("file", file)
    found = opened(session, count=False) if session else None
    if found and scope == "session":
        entries = log_of(found, subject)
    else:
        folder = found.history.about.cwd if found else ""
        settings, unread = found.settings if found else settings_in_force(), list[str]()
        try:
            entries = log_across(
                settings, subject, scope == "all", Path(folder) if folder else None, unread
            )
        finally:
            warn_of(unread[:_MOST_REASONS])
    if as_json:
        say_json(_log_json(subject, entries))
    else:
        say("\n".join(log_lines(subject, entries, scope != "session", _DIFF_LINES)))


@click.command()
@session_argument
@click.argument("first")
@click.argument("second")
@json_option
def diff(session: str, first: str, second: str, as_json: bool) -> None:
    """Print a unified diff of two outputs.

    Example: recall-tui diff latest m3 m7
    """
    text = masked(histories.diff_of(opened(session, count=False), first, second))
    if as_json:
        say_json({"first": first, "second": second, "diff": text})
    else:
        say(text or f"{first} and {second} are the same.")


@click.command()
@session_argument
@json_option
def dropped(session: str, as_json: bool) -> None:
    """List what each of the host's compactions took out of the context.

    These are your messages, edited files, failed runs and pins. `restore` takes their ids.

    Example: recall-tui dropped latest
    """
    rows = opened(session).rows
    found = [(one, items_of(rows, one)) for one in compactions_of(rows)]
    if as_json:
        say_json({"compactions": [_compaction_json(rows, *one) for one in found]})
    else:
        texts = ("\n".join(_compaction_lines(rows, *one)) for one in found)
        say("\n\n".join(texts) or "The host has not compacted this session.")


def _log_json(subject: Subject, entries: Sequence[LogEntry]) -> dict[str, object]:
    """`entries` has only the subject's own calls. Related calls go under another key."""

    def values(entry: LogEntry) -> dict[str, object]:
        time = datetime.fromtimestamp(entry.time, UTC).isoformat() if entry.time else None
        return asdict(entry) | {"time": time}

    def is_own(entry: LogEntry) -> bool:
        return entry.kind != "sweep" if subject.kind == "file" else entry.kind == "run"

    others = [values(entry) for entry in entries if not is_own(entry)]
    key = "unseen" if subject.kind == "file" else "edits"
    return {"entries": [values(entry) for entry in entries if is_own(entry)], key: others}


def _compaction_json(rows: Rows, one: Compaction, items: list[DroppedItem]) -> dict[str, object]:
    listed = [
        {
            "id": item.slot.id, "kind": item.kind, "title": item.title(rows),
            "tokens": rows.tokens(item.slot)[1], "in_summary": item.in_summary,
        }
        for item in items
    ]  # fmt: skip
    return {"id": one.summary.id, "before": one.before, "after": one.after, "items": listed}


def _compaction_lines(rows: Rows, one: Compaction, items: list[DroppedItem]) -> Iterator[str]:
    yield f"{one.summary.id} {headline(one, items)}"
    for heading, group in by_mention(items).items():
        yield f"  {heading.capitalize()}:"
        for item in group:
            size, title = short(rows.tokens(item.slot)[1]), one_line(item.title(rows), 80)
            yield f"    {item.slot.id:7} {NOUNS[item.kind]:11} {size:>6}  {title}"
