"""Hits close together are one event."""

from collections.abc import Sequence
from dataclasses import dataclass

EVENT_GAP = 5


@dataclass(frozen=True, slots=True)
class Cluster:
    first: int
    last: int
    hits: int


def clusters(numbers: Sequence[int]) -> list[Cluster]:
    """Merge numbers at most `EVENT_GAP` apart, in the order of their first mention."""
    groups: list[list[int]] = []
    for number in sorted(set(numbers)):
        if groups and number - groups[-1][-1] <= EVENT_GAP:
            groups[-1].append(number)
        else:
            groups.append([number])
    groups.sort(key=lambda group: min(map(numbers.index, group)))
    return [Cluster(group[0], group[-1], len(group)) for group in groups]
