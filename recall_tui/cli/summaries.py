"""`--writer`, and what a command says while a model writes summaries."""

import click

from recall_tui.cli.common import warn
from recall_tui.pruning.summary.summariser import Watch, WritingProgress
from recall_tui.pruning.writers import WritingCost, recipient_of
from recall_tui.session.session import Session
from recall_tui.store.settings import Writer

writer_option = click.option(
    "--writer",
    type=click.Choice(["digest", "agent", "model"]),
    help="Who writes summaries: rules, the session's own agent, or the model of the settings.",
)


def announce(session: Session, writer: Writer, cost: WritingCost) -> Watch:
    """Say who is sent how much, and then each summary that is done."""
    if cost.blocks:
        recipient = recipient_of(session.settings, session.host, writer)
        warn(f"asking {recipient} for {cost}; Ctrl+C cancels")
    told = 0

    def tell(progress: WritingProgress) -> None:
        nonlocal told
        if progress.total > 1 and progress.done > told:
            told = progress.done
            warn(f"{told} of {progress.total} done after {progress.seconds:.0f} s")

    return Watch(tell)
