"""The hosts that `run` can start."""

from recall_tui import hosts

PREPARE = {name: launcher.prepare for name, launcher in hosts.launchers().items()}


def known(name: str) -> str:
    hosts.launcher(name)
    return name
