"""Commands that start the TUI, and shell completion."""

import sys

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from recall_tui.cli.common import json_option, opened, say, say_json
from recall_tui.core.errors import RecallError
from recall_tui.store.samples import scratch_copy


@click.command("open")
@click.argument("session", required=False, type=click.Path(readable=False))
@click.option("--theme", metavar="NAME", help="Use this theme for once.")
@click.option("--run", default="", hidden=True)  # how `run --tui` starts its pane
@json_option
def open_tui(session: str | None, theme: str | None, run: str, as_json: bool) -> None:
    """Open a session in the TUI or, with none, pick one. The default.

    Example: recall-tui sessions/2026-03-01.jsonl
    """
    if session and as_json:
        say_json(opened(session).status())
    elif _on_terminal() and not as_json:
        _run_tui(session, theme, run)
    else:
        if session:
            opened(session, count=False)  # report a bad file before a missing terminal
        raise RecallError(
            "the TUI needs a terminal; for text, use `status`, `timeline` or `sessions`"
        )


@click.command()
@click.argument("sample", required=False)
@json_option
def demo(sample: str | None, as_json: bool) -> None:
    """Open a scratch copy of a made-up session.

    In a pipe, or with --json, this prints the copy's path for use with other commands.

    Example: recall-tui demo debugging
    """
    path = scratch_copy(sample)
    if as_json:
        say_json({"path": path})
    elif _on_terminal():
        _run_tui(str(path), None)
    else:
        say(str(path))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@json_option
@click.pass_context
def completion(ctx: click.Context, shell: str, as_json: bool) -> None:
    """Print the script that completes commands in a shell.

    Example: eval "$(recall-tui completion bash)"
    """
    completer = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    script = completer(ctx.find_root().command, {}, "recall-tui", "_RECALL_TUI_COMPLETE").source()
    if as_json:
        say_json({"script": script})
    else:
        say(script)


def _on_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _run_tui(session: str | None, theme: str | None, run_id: str = "") -> None:
    from recall_tui.tui import run  # slow to load

    run(session, theme=theme, run=run_id)
