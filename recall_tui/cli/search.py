"""Commands that find things again."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from recall_tui import hosts
from recall_tui.cli.common import (
    complete_path,
    json_option,
    opened,
    output_is_unread,
    say,
    say_json,
    session_argument,
    settings_in_force,
    warn,
    warn_of,
)
from recall_tui.core.errors import RecallError
from recall_tui.core.wording import counted
from recall_tui.search.documents import LAYERS, StageProgress
from recall_tui.search.periods import Period
from recall_tui.search.results import (
    BRIEF_HITS,
    BRIEF_TOKENS,
    Indexed,
    SearchResult,
    Source,
    as_text,
)
from recall_tui.session.search import Searcher, SessionFilter
from recall_tui.transcript.discovery.listings import path_of

# A query may begin with a dash, and "-hello" must not ask for help.
_FREE_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
_SHORT_ID = 8
_MOST_REASONS = 3
_HITS = 10
_DAY = click.DateTime(["%Y-%m-%d"])
_STAGES = {
    "index": "Indexing",
    "download": "Downloading the model",
    "embed": "Embedding",
}


def _layers(_: click.Context, __: click.Parameter, value: str) -> list[str]:
    layers = [name.strip() for name in value.split(",")]
    if not set(layers) <= set(LAYERS):
        raise click.BadParameter(f"choose among {','.join(LAYERS)}.")
    return layers


def _host(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value not in (None, *(names := [host.name for host in hosts.agents()])):
        raise click.BadParameter(f"choose among {', '.join(names)}.")
    return value


@click.command(context_settings=_FREE_TEXT)
@click.argument(
    "words", nargs=-1, required=True, metavar="[SESSION] QUERY", shell_complete=complete_path
)
@click.option("--limit", type=click.IntRange(1, 10_000), help="The most hits, with weak ones too.")
@click.option("--exact", is_flag=True, help="Only the whole query, as one string.")
@click.option("--regex", is_flag=True, help="The query is a regular expression.")
@click.option(
    "--sort", type=click.Choice(["best", "time"]), default="best", help="By time, oldest first."
)
@click.option(
    "--scope",
    type=click.Choice(["session", "workspace", "all"]),
    default="session",
    help="Search this project's sessions, or every session. Then SESSION may be left out.",
)
@click.option("--host", metavar="NAME", callback=_host, help="Only this host's sessions.")
@click.option("--project", metavar="TEXT", help="Only sessions with this in their folder's path.")
@click.option("--since", type=_DAY, metavar="DATE", help="Only what was said on that day or later.")
@click.option(
    "--until", type=_DAY, metavar="DATE", help="Only what was said on that day or before."
)
@click.option("--layers", default=",".join(LAYERS), callback=_layers, show_default=True)
@click.option(
    "--role",
    type=click.Choice(["user", "assistant", "tool", "note", "system", "summary", "block"]),
    help="Only what this role said.",
)
@click.option("--tool", metavar="NAME", help="Only this tool's calls and results.")
@click.option("--file", metavar="GLOB", help="Only calls on such files, and their results.")
@click.option(
    "--state",
    type=click.Choice(["visible", "hidden", "compacted", "abandoned"]),
    help="Only what is in this state.",
)
@json_option
def search(words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Find anything in the history, hidden or compacted too. Secrets are masked in the hits.

    To read on from a hit: recall-tui show SESSION ID --lines A:B, or --grep TEXT.
    With - as the QUERY, reads one query a line and prints one result a line.

    \b
    Examples:
      recall-tui search latest ECONNRESET
      recall-tui search latest 'Ran \\d+ tests' --regex --sort time
      recall-tui search ECONNRESET --scope all --since 2026-03-01
      recall-tui search latest "why the login test was flaky" --scope workspace
    """
    since, until = (day and day.date() for day in (options.pop("since"), options.pop("until")))
    sessions = SessionFilter(options.pop("host"), options.pop("project"), Period(since, until))
    if options["exact"] and options["regex"]:
        raise click.UsageError("Give --exact or --regex, not both.")
    if options["limit"] is None:
        options |= {"limit": _HITS, "brief": True}
        options |= {} if as_json else {"limit": BRIEF_HITS, "tokens": BRIEF_TOKENS}
    wide = options["scope"] != "session"
    if not wide and (len(words) < 2 or sessions != SessionFilter()):
        raise click.UsageError(
            "Give a SESSION and a QUERY, or --scope workspace or all; "
            "--host, --project, --since and --until need such a scope."
        )
    named = not wide or (len(words) > 1 and _names_a_session(words[0]))
    if unknown := [word for word in words[named + 1 :] if word.startswith("--")]:
        raise click.NoSuchOption(unknown[0])
    session, query = opened(words[0], count=False) if named else None, " ".join(words[named:])
    settings = session.settings if session else settings_in_force()
    path = session.path if session else None
    searcher = Searcher(settings)
    find: Callable[..., SearchResult] = session.search if session else searcher.search
    find = partial(find, sessions=sessions, **options)
    is_watched = not (session or as_json or query == "-") and sys.stdout.isatty()
    for one in _input_lines() if query == "-" else [query]:
        if session and query == "-":
            session.refresh()
        with _progress() as progress:
            result = find(one, progress=progress, wait=not is_watched)
            while not (result.complete or result.hits):
                result = find(one, progress=progress, wait=False)
            searcher.pause()
        if not result.complete:
            say(f"So far, in the newest:\n{as_text(result, path)}\n\nIn all sessions:")
            with _progress() as progress:
                result = find(one, progress=progress)
        wanted = settings.semantic and "semantic" in options["layers"]
        is_literal = options["exact"] or options["regex"]
        if wanted and "semantic" not in result.layers and not (result.hits or is_literal):
            command = f"recall-tui index {'--all' if wide else shlex.quote(words[0])}"
            result = replace(result, note=f"searched by words only; `{command}` adds meaning")
        if result.unread and not result.hits and query != "-":
            raise RecallError(f"no hit, but {result.warning}: {result.unread[0]}")
        warn_of(result.unread[:_MOST_REASONS])
        if as_json:
            say_json(_as_json(result))
        elif query == "-":
            say(as_text(result, path).replace("\n", "\t"))
        else:
            say(as_text(result, path))
        if result.note and query != "-":
            warn(result.note)
        if output_is_unread():
            return


@click.command()
@click.argument("session", required=False, shell_complete=complete_path)
@click.option("--all", "every", is_flag=True, help="Every session on this machine.")
@json_option
def index(session: str | None, every: bool, as_json: bool) -> None:
    """Build the search index now, embeddings included.

    The first run downloads the embedding model, unless RECALL_OFFLINE=1.

    It can be stopped at any time, and goes on from there when it is run again.

    Example: recall-tui index --all
    """
    if every == (session is not None):
        raise click.UsageError("Give either a SESSION or --all.")
    if session is None:
        _index_all(as_json)
        return
    with _progress() as progress:
        indexed = opened(session, count=False).build_index(progress)
    layers = _report_layers(indexed)
    if as_json:
        say_json({"messages": indexed.messages, "blocks": indexed.blocks, "layers": layers})
    else:
        say(f"Indexed {indexed.messages} messages for {', '.join(layers)} search.")


@click.command(context_settings=_FREE_TEXT)
@session_argument
@click.argument("target")
@click.argument("question")
@json_option
def explore(session: str, target: str, question: str, as_json: bool) -> None:
    """Answer from hidden content without restoring it.

    Prints the best passages with their line numbers or, if a model is configured, its conclusion.
    Secrets are masked.

    Example: recall-tui explore latest m131 "which test failed first?"
    """
    found = opened(session, count=False).explore(target, question)
    if found.warning:
        warn(found.warning)
    if as_json:
        say_json(found)
    else:
        say(found.answer)


def _index_all(as_json: bool) -> None:
    with _progress() as progress:
        indexed = Searcher(settings_in_force()).build(progress, every=True)
    warn_of(indexed.unread)
    layers = _report_layers(indexed)
    if as_json:
        say_json({"sessions": indexed.sessions, "layers": layers})
    else:
        say(f"Indexed {counted(indexed.sessions, 'session')} for {', '.join(layers)} search.")


def _report_layers(indexed: Indexed) -> list[str]:
    """The kinds of search that are ready, with a warning if search by meaning is not."""
    if indexed.warning:
        warn(f"search by meaning is left out: {indexed.warning}")
    return [layer for layer in LAYERS if layer != "semantic" or indexed.semantic]


def _names_a_session(word: str) -> bool:
    """Or else it is the first word of a query. A word such as "add" may start an id by chance."""
    if word == "latest" or word.endswith(".jsonl"):
        return True
    with suppress(RecallError, OSError):
        if Path(word).is_file() or not word.isalpha() or len(word) >= _SHORT_ID:
            return not path_of(word).is_dir()
    return False


def _input_lines() -> Iterator[str]:
    return (line.decode("utf-8-sig", "replace") for line in sys.stdin.buffer)


def _as_json(result: SearchResult) -> dict[str, object]:
    several = len({hit.session for hit in result.hits}) > 1
    hits = [
        asdict(hit)
        | {"hidden": hit.hidden, "date": hit.date or None, "score": round(hit.score, 4)}
        | _source_as_json(result.sources.get(hit.session))
        for hit in result.hits
    ]
    events = [
        {"range": event.range, "hits": event.hits} | ({"session": event.session} if several else {})
        for event in result.events
    ]
    unread = {"unread": result.unread} if result.unread else {}
    return {"hits": hits, "events": events, "layers": result.layers, **unread}


def _source_as_json(source: Source | None) -> dict[str, object]:
    if source is None:
        return {}
    return {
        "title": source.title, "host": source.host, "project": source.project,
        "short_id": source.id, "subagent": source.subagent,
    }  # fmt: skip


@contextmanager
def _progress() -> Iterator[StageProgress]:
    """One line on a terminal's standard error, for work that outlasts a blink."""
    due, drawn = time.monotonic() + 0.3, False

    def draw(stage: str, done: int, total: int) -> None:
        nonlocal due, drawn
        if time.monotonic() >= due and sys.stderr.isatty():
            due, drawn = time.monotonic() + 0.1, True
            click.echo(f"\r{_STAGES[stage]} {done / max(total, 1):.0%}\x1b[K", err=True, nl=False)

    try:
        yield draw
    finally:
        if drawn:
            click.echo("\r\x1b[K", err=True, nl=False)
