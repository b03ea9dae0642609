"""What a draft needs from the layers around it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from recall_tui.core.content import Passage
from recall_tui.core.history import Part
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
    digest: Callable[[Iterable[Passage], int], str]  # a summary in about so many tokens
    findings: Callable[[Part, str], str]  # the lines of an output that matter
    without_invalid_reasoning: Callable[[View], View] = lambda view: view
