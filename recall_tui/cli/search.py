"""Commands that find things again."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from recall_tui.cli.common import (
    json_option,
    opened,
    output_is_unread,
    say,
    say_json,
    session_argument,
    warn,
)
from recall_tui.search.documents import LAYERS, StageProgress
from recall_tui.search.results import SearchResult, as_text

# A query may begin with a dash, and "-hello" must not ask for help.
_FREE_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
_STAGES = {
    "index": "Indexing",
    "download": "Downloading the model",
    "embed": "Embedding",
    "sessions": "Searching sessions",
}


def _layers(_: click.Context, __: click.Parameter, value: str) -> list[str]:
    layers = [name.strip() for name in value.split(",")]
    if not set(layers) <= set(LAYERS):
        raise click.BadParameter(f"choose among {','.join(LAYERS)}.")
    return layers


@click.command(context_settings=_FREE_TEXT)
@session_argument
@click.argument("words", nargs=-1, required=True, metavar="QUERY")
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, help="The most hits (10).")
@click.option(
    "--scope",
    type=click.Choice(["session", "workspace", "all"]),
    default="session",
    help="Also search this project's other sessions, or every session.",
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
def search(session: str, words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Find anything in the history, hidden or compacted too.

    With - as the QUERY, reads one query a line and prints one result a line.

    \b
    Examples:
      recall-tui search latest ECONNRESET
      recall-tui search latest "why the login test was flaky" --scope workspace
    """
    if unknown := [word for word in words[1:] if word.startswith("--")]:
        raise click.NoSuchOption(unknown[0])
    searched, query = opened(session, count=False), " ".join(words)
    for one in _input_lines() if query == "-" else [query]:
        if query == "-":
            searched.refresh()
        with _progress() as progress:
            result = searched.index.search(one, progress=progress, **options)
        if as_json:
            say_json(_as_json(result))
        elif query == "-":
            say(as_text(result, searched.path).replace("\n", "\t"))
        else:
            say(as_text(result, searched.path))
            wanted = searched.settings.semantic and "semantic" in options["layers"]
            if wanted and "semantic" not in result.layers and sys.stderr.isatty():
                warn("searched by words only; `recall-tui index` adds search by meaning")
        if output_is_unread():
            return


@click.command()
@session_argument
@json_option
def index(session: str, as_json: bool) -> None:
    """Build the search index now, embeddings included.

    The first run downloads the embedding model, unless RECALL_OFFLINE=1.

    Example: recall-tui index latest
    """
    with _progress() as progress:
        indexed = opened(session, count=False).index.build(progress)
    if indexed.warning:
        warn(f"search by meaning is left out: {indexed.warning}")
    layers = [layer for layer in LAYERS if layer != "semantic" or indexed.semantic]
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

    Example: recall-tui explore latest m131 "which test failed first?"
    """
    found = opened(session, count=False).index.explore(target, question)
    if found.warning:
        warn(found.warning)
    if as_json:
        say_json(found)
    else:
        say(found.answer)


def _input_lines() -> Iterator[str]:
    return (line.decode("utf-8-sig", "replace") for line in sys.stdin.buffer)


def _as_json(result: SearchResult) -> dict[str, object]:
    several = len({hit.session for hit in result.hits}) > 1
    hits = [
        {"id": hit.id, "session": hit.session, "hidden": hit.hidden, "snippet": hit.snippet}
        | ({"state": hit.state} if hit.hidden else {})
        | ({"target": hit.target} if hit.target != hit.id else {})
        for hit in result.hits
    ]
    events = [
        {"range": event.range, "hits": event.hits} | ({"session": event.session} if several else {})
        for event in result.events
    ]
    return {"hits": hits, "events": events, "layers": result.layers}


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
