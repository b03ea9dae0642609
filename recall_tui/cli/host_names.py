"""Choices and help texts that list the hosts. They load the hosts only when they are used."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import click

from recall_tui import hosts


class HostChoice(click.Choice[str]):
    def __init__(self, names: Callable[[], Iterable[str]]) -> None:
        self._names, self.case_sensitive = names, True

    @cached_property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        return tuple(self._names())


class HostCommand(click.Command):
    """In its help, `{hosts}` lists those that can be steered, `{proxied}` those whose requests go
    through the proxy, and `{host}` is one for an example."""

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        launchers = hosts.launchers()
        proxied = [name for name, launcher in launchers.items() if launcher.takes_base_url]
        self.help = (self.help or "").format(
            hosts=listed(launchers), proxied=listed(proxied), host=next(iter(launchers))
        )
        super().format_help_text(ctx, formatter)


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last
