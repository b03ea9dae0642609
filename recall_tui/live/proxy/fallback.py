"""A rendering that breaks a provider's rule never leaves: the last valid one goes in its place."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from recall_tui.hosts.providers.base import Wire, unmarked


@dataclass(slots=True)
class Fallback:
    """Remembers a conversation's last valid rendering, with the messages that it was made from."""

    _original: list[Any] | None = None
    _shown: list[Any] | None = None

    def checked(self, wire: Wire, original: list[Any], shown: list[Any]) -> tuple[list[Any], str]:
        """The messages to send and, if they are not `shown`, what the person has to be told."""
        if not (fault := _introduced(wire, original, shown)):
            self._original, self._shown = original, shown
            return shown, ""
        cause = f"in the plan's version, {fault}"
        earlier = self._continued(original)
        if earlier and not _introduced(wire, original, earlier):
            return earlier, f"a request went out without the newest changes: {cause}"
        return original, f"a request went out unchanged: {cause}"

    def _continued(self, original: list[Any]) -> list[Any] | None:
        """The last valid rendering with what the host has appended since, if that is all it did."""
        before, shown = self._original, self._shown
        if before is None or shown is None or shown is before:
            return None
        if list(map(unmarked, original[: len(before)])) != list(map(unmarked, before)):
            return None
        added = original[len(before) :]
        return [*map(unmarked, shown), *added] if added else shown


def _introduced(wire: Wire, original: list[Any], shown: list[Any]) -> str:
    """A fault that the host's own request does not have."""
    if shown is original or not (faults := Counter(wire.faults(shown))):
        return ""
    return next(iter(faults - Counter(wire.faults(original))), "")
