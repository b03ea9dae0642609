"""The `recall-tui` command, which loads a subcommand's module only when it is used."""

import os
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from recall_tui.cli.common import say_error
from recall_tui.errors import MORE_MEMORY, NO_MEMORY, RecallError

# Heading, then each module with its commands.
_SECTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "Open": {"start": ("open", "demo"), "sessions": ("sessions",)},
    "Look": {
        "look": ("status", "timeline", "show", "doctor"),
        "search": ("search", "explore", "index"),
        "export": ("export",),
    },
    "Steer": {
        "prune": ("prune", "replay"),
        "steer": (
            "pin",
            "unpin",
            "discard",
            "extract",
            "compress",
            "restore",
            "undo",
            "redo",
            "write",
        ),
    },
    "Steer a running agent": {"live": ("run", "proxy", "mcp", "install", "uninstall")},
    "Look after": {"store": ("store",), "config": ("config",), "start": ("completion",)},
}
_MODULE_OF = {
    name: module
    for group in _SECTIONS.values()
    for module, names in group.items()
    for name in names
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF:
            return None
        members = vars(import_module(f"{__package__}.{_MODULE_OF[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Whatever is no command is a session to open, unless it is plainly a mistyped command."""
        if args[:1] == ["help"]:
            args = [*args[1:2], "--help"]
        elif args[:1] == ["--json"] and set(args[1:2]) & _MODULE_OF.keys():
            args = [args[1], "--json", *args[2:]]
        own = (*_MODULE_OF, *ctx.help_option_names, "--version")
        if not ctx.resilient_parsing and (not args or args[0] not in own):
            if args and args[0].isalpha() and not os.path.exists(args[0]):  # noqa: PTH110
                near = [
                    f" Did you mean {n!r}?" for n in get_close_matches(args[0], _MODULE_OF, 1, 0.75)
                ]
                if near or (len(args) > 1 and not args[1].startswith("-")):
                    ctx.fail(f"No such command {args[0]!r}.{''.join(near)}")
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, modules in _SECTIONS.items():
            commands = (self.get_command(ctx, name) for names in modules.values() for name in names)
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{c.name:10}", c.get_short_help_str(64)) for c in commands if c]
                )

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
        f"{error.filename}: " * bool(error.filename) + (error.strerror or str(error))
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
