"""The part of a request that an earlier file holds, where a fork has only its own turns."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from recall_tui.hosts.providers.base import Wire
from recall_tui.live.proxy.conversation import Conversation

_MOST_ANCESTORS = 48  # each rewind may add one


def with_ancestors_plans(
    fork: Conversation, wire: Wire, messages: list[Any], opened: Callable[[Path], Conversation]
) -> list[Any]:
    """The messages, with each ancestor's plan applied to those that came from it."""
    for ancestor, offset in _ancestors(fork, opened):
        messages = ancestor.render_as_base(wire, messages, offset)
    return messages


def _ancestors(
    fork: Conversation, opened: Callable[[Path], Conversation]
) -> Iterator[tuple[Conversation, int]]:
    """The parent, its parent and so on, each with the offset at which its child branched off.

    A session that the host has compacted no longer sends its parent's messages.
    """
    for _ in range(_MOST_ANCESTORS):
        history = fork.session.history
        if not (history.about.base and fork.base_file) or history.leading:
            return
        fork = opened(fork.base_file)
        yield fork, history.about.base.end
