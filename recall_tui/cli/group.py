"""The `recall-tui` command, which loads a subcommand's module only when it is used."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from recall_tui.cli.common import say_error, warn_of
from recall_tui.core.errors import MORE_MEMORY, NO_MEMORY, RecallError
from recall_tui.maintenance import upkeep
from recall_tui.store.home import Home

# By heading, each command with its module and its summary, so that listing them loads no module.
_SECTIONS: dict[str, dict[str, tuple[str, str]]] = {
    "Open": {
        "open": ("start", "Open a session in the TUI or, with none, pick one."),
        "demo": ("start", "Open a scratch copy of a made-up session."),
        "sessions": ("sessions", "List the sessions on this machine, this folder's first."),
    },
    "Look": {
        "status": ("look", "Show how full the context is, and what fills it."),
        "timeline": ("look", "List the blocks and messages, with their sizes."),
        "show": ("look", "Print the original text of a message, block or pointer."),
        "log": ("history", "List the history of a file, a command or a test."),
        "diff": ("history", "Print a unified diff of two outputs."),
        "dropped": ("history", "List what each of the host's compactions took out of the context."),
        "doctor": ("doctor", "List what the host would lose, or its provider refuse."),
        "search": ("search", "Find anything in the history, hidden or compacted too."),
        "explore": ("search", "Answer from hidden content without restoring it."),
        "index": ("search", "Build the search index now, embeddings included."),
        "usage": ("usage", "Show what was spent, in tokens and at API prices, and why."),
        "export": (
            "export",
            "Write the context as Markdown or as one HTML page, with secrets masked.",
        ),
        "handoff": ("handoff", "Print what a fresh agent needs to carry on, or start one from it."),
        "secrets": ("secrets", "List what looks like a credential, masked."),
    },
    "Steer": {
        "prune": ("prune", "Hide what the agent no longer needs, down to a budget."),
        "replay": ("prune", "Show what a session would have cost with and without the policy."),
        "pin": ("steer", "Keep files, tools or messages in the context."),
        "unpin": ("steer", "Take pins away."),
        "discard": ("steer", "Hide outputs behind pointers."),
        "extract": ("steer", "Hide outputs, and keep their findings."),
        "compress": ("steer", "Replace a range of messages or blocks with a summary."),
        "restore": ("steer", "Bring back what was hidden, compressed or compacted."),
        "undo": ("steer", "Take back the last step, even if it was written."),
        "redo": ("steer", "Take the undone step again."),
        "write": ("steer", "Write the staged changes into the host's file."),
    },
    "Steer a running agent": {
        "run": ("live", "Start a host with live steering and the agent's tools."),
        "proxy": ("live", "Serve a base URL that renders the plan into each request."),
        "mcp": ("live", "Serve the agent's tools over MCP, on standard input and output."),
    },
    "Help an agent, with no wrapper": {
        "install": ("hooks", "Give a host live steering, the tools, a recap and a status line."),
        "uninstall": ("hooks", "Take back exactly what `install` added."),
        "statusline": ("hooks", "Print one line for a host's status bar."),
        "hook": ("hooks", "Answer a host's hook."),
    },
    "Look after": {
        "archive": ("store", "Keep sessions in the store, where they outlive their hosts' files."),
        "store": ("store", "Measure, verify, bundle or clean the stored originals."),
        "redact": ("secrets", "Destroy the texts given on standard input, for good."),
        "config": ("config", "Show each setting and where its value came from."),
        "completion": ("start", "Print the script that completes commands in a shell."),
    },
}
_COMMANDS = {name: about for section in _SECTIONS.values() for name, about in section.items()}
_CACHE_USERS = ("open", "sessions", "status", "search", "index", "usage", "doctor", "run", "mcp")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        members = vars(import_module(f"{__package__}.{_COMMANDS[cmd_name][0]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Whatever is no command is a session to open, unless it is plainly a mistyped command."""
        if args[:1] == ["help"]:
            args = [*args[1:2], "--help"]
        elif args[:1] == ["--json"] and set(args[1:2]) & _COMMANDS.keys():
            args = [args[1], "--json", *args[2:]]
        own = (*_COMMANDS, *ctx.help_option_names, "--version")
        if not ctx.resilient_parsing and (not args or args[0] not in own):
            if args and args[0].isalpha() and not os.path.exists(args[0]):  # noqa: PTH110
                from difflib import get_close_matches  # slow to load

                near = get_close_matches(args[0], _COMMANDS, n=1, cutoff=0.75)
                if near or (len(args) > 1 and not args[1].startswith("-")):
                    hint = f" Did you mean {near[0]!r}?" if near else ""
                    ctx.fail(f"No such command {args[0]!r}.{hint}")
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:10}", text) for name, (_, text) in commands.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = (name for name in _COMMANDS if name.startswith(incomplete))
        commands = [CompletionItem(name, help=_COMMANDS[name][1]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (RecallError, OSError) as error:
            say_error(_explained(error), as_json=ctx.meta.get("json", False))
            ctx.exit(1)
        except MemoryError:
            say_error(RecallError(NO_MEMORY, MORE_MEMORY), as_json=ctx.meta.get("json", False))
            ctx.exit(1)


def _explained(error: RecallError | OSError) -> RecallError:
    """Words for an error of the system that no code on the way expected."""
    if isinstance(error, FileNotFoundError) or isinstance(error.__cause__, FileNotFoundError):
        try:
            Path.cwd()
        except FileNotFoundError:
            return RecallError("the working folder has been deleted", "change to another one")
    if isinstance(error, RecallError):
        return error
    return RecallError(
        (f"{error.filename}: " if error.filename else "") + (error.strerror or str(error))
    )


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    subcommand_metavar="[SESSION | COMMAND [ARGS]...]",
)
@click.version_option(package_name="recall-tui", message="%(prog)s %(version)s")
def cli() -> None:
    """See what fills a coding agent's context, steer it, and lose nothing.

    \b
    Examples:
      recall-tui demo                             try it on a sample
      recall-tui                                  pick one of your sessions
      recall-tui prune latest --budget 30% --write
      recall-tui restore latest --all --write     get the original back
    """
    command = click.get_current_context().invoked_subcommand
    if command in _CACHE_USERS:
        from recall_tui.transcript import (
            index_upkeep,  # it loads the hosts, which help does without
        )

        index_upkeep.forget_deleted(Home.locate(), wait=False)
        upkeep.trim_deleted(Home.locate())
        if command != "mcp":  # a host waits for that to start, so it archives in a thread
            warn_of(upkeep.archive_if_allowed(at_once=command == "sessions"))
