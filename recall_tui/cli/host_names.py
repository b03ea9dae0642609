"""Help texts that take the hosts' names from the registry."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from recall_tui import hosts

_Function = TypeVar("_Function", bound=Callable[..., None])


def names_hosts(command: _Function) -> _Function:
    """In the docstring, `{hosts}` lists those that can be steered, `{proxied}` those whose requests
    go through the proxy, and `{host}` is one for an example."""
    launchers = hosts.launchers()
    proxied = [name for name, launcher in launchers.items() if launcher.takes_base_url]
    command.__doc__ = (command.__doc__ or "").format(
        hosts=_listed(launchers), proxied=_listed(proxied), host=next(iter(launchers))
    )
    return command


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last
