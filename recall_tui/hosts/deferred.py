"""A part of a host that is imported when it is first used.

Opening any file loads every host, to ask whose it is. Few commands launch or install one.
"""

from functools import cached_property
from importlib import import_module
from typing import Any


def deferred(name: str) -> Any:
    """An attribute that is an instance of "module.Class", from the folder of its host."""
    module, _, kind = name.partition(".")

    def load(host: object) -> object:
        folder = type(host).__module__.rpartition(".")[0]
        return getattr(import_module(f"{folder}.{module}"), kind)()

    return cached_property(load)
