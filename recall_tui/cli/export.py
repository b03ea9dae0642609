"""The command that turns a session into a document."""

import sys
from pathlib import Path
from typing import Literal

import click

from recall_tui.cli.common import at_option, json_option, opened_at, say, say_json, session_argument
from recall_tui.session.export import export as document
from recall_tui.store.home import write_output


@click.command()
@session_argument
@click.option("-o", "--output", type=click.Path(), metavar="FILE", help="Write this new file.")
@click.option(
    "--format",
    "chosen",
    type=click.Choice(["markdown", "md", "html"]),
    help="By default html for FILE.html, and otherwise markdown.",
)
@click.option(
    "--all", "--history", "whole", is_flag=True, help="The whole history, with nothing hidden."
)
@click.option("--mask/--no-mask", default=True, help="Mask secrets (the default), or leave them.")
@at_option
@json_option
def export(
    session: str, output: str | None, chosen: str | None, whole: bool, mask: bool, at: str | None,
    as_json: bool,
) -> None:  # fmt: skip
    """Write the context as Markdown or as one HTML page, with secrets masked.

    \b
    Examples:
      recall-tui export latest > context.md
      recall-tui export latest --all -o history.html
    """
    steered = opened_at(session, at)
    target = Path(output) if output and output != "-" else None
    named = chosen or (target.suffix.lower().lstrip(".") if target else "")
    form: Literal["markdown", "html"] = "html" if named in ("html", "htm") else "markdown"
    pieces = document(steered, form, whole, mask)
    if target is None:
        if as_json:
            say_json({"format": form, "text": "".join(pieces)})
        else:
            sys.stdout.writelines(pieces)
        return
    write_output(target, (piece.encode() for piece in pieces), steered.path)
    if as_json:
        say_json({"format": form, "path": target})
    else:
        say(f"Wrote {target}.")
