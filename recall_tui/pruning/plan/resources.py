"""What a draft needs from the layers around it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from recall_tui.core.history import Message, Part
from recall_tui.core.protection import Rules
from recall_tui.core.tokens import Scale
from recall_tui.core.view import View
from recall_tui.store.blobs import Blobs
from recall_tui.transcript.bodies import Bodies


@dataclass(frozen=True, slots=True)
class Resources:
    bodies: Bodies
    blobs: Blobs
    scale: Scale
    rules: Rules
    count: Callable[[str], int]  # raw tokens of a text
    # A summary in about so many tokens or, to keep the user's words, in so many at most.
    digest: Callable[[View, Sequence[Message], int, int], str]
    # Where things stood at a message, given which messages the reader no longer has.
    statement: Callable[[View, Message, Callable[[Message], bool]], str]
    findings: Callable[[Part, str], str]  # the lines of an output that matter
    without_invalid_reasoning: Callable[[View], View] = lambda view: view
