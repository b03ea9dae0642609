"""`Summariser`: whoever writes blocks' summaries, be it the digest's rules or a model."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from recall_tui.core.messages import Message
from recall_tui.core.view import Block
from recall_tui.pruning.summary.reading import Reading
from recall_tui.store.settings import Writer


@dataclass(frozen=True, slots=True)
class SummaryRequest:
    """One block to write. Sizes are raw tokens."""

    reading: Reading  # before the block is added
    first: Message
    items: Sequence[Message | Block]  # what the summary replaces
    size: int
    count: Callable[[str], int]
    digest: str  # it stands in if a model fails
    aim: int
    most: int


@dataclass(frozen=True, slots=True)
class Summary:
    text: str
    by: Writer
    notice: str = ""  # why the model's summary, or some of it, was not used


@dataclass(frozen=True, slots=True)
class WritingProgress:
    done: int
    total: int
    seconds: float


@dataclass(frozen=True, slots=True)
class Watch:
    """How the person follows and stops the writing. Cancelling raises `Cancelled`."""

    progress: Callable[[WritingProgress], None] | None = None
    cancel: threading.Event | None = None


UNWATCHED = Watch()


class Summariser(ABC):
    writer: Writer

    @abstractmethod
    def write(self, requests: Sequence[SummaryRequest]) -> list[Summary]:
        """One summary for each request, in order. It changes nothing, and holds no lock."""


class DigestSummariser(Summariser):
    writer = "digest"

    def write(self, requests: Sequence[SummaryRequest]) -> list[Summary]:
        return [Summary(request.digest, "digest") for request in requests]


def notice_of(summaries: Sequence[Summary]) -> str:
    """One line for all that went wrong."""
    notices = list(dict.fromkeys(summary.notice for summary in summaries if summary.notice))
    if len(summaries) == 1 or not notices:
        return "".join(notices)
    troubled = sum(1 for summary in summaries if summary.notice)
    more = "; …" if len(notices) > 2 else ""
    return f"in {troubled} of {len(summaries)} blocks, {'; '.join(notices[:2])}{more}"
