"""What a draft needs from the layers around it."""

from collections.abc import Callable
from dataclasses import dataclass

from recall_tui.core.protection import Rules
from recall_tui.core.tokens import Scale
from recall_tui.core.view import View
from recall_tui.store.blobs import Blobs
from recall_tui.store.settings import Settings
from recall_tui.transcript.bodies import Bodies


@dataclass(frozen=True, slots=True)
class Resources:
    bodies: Bodies
    blobs: Blobs
    scale: Scale
    rules: Rules
    settings: Settings
    window: int  # tokens
    count: Callable[[str], int]  # raw tokens of a text
    address: Callable[[], str]  # names the session on a command line; finding it takes a search
    without_invalid_reasoning: Callable[[View], View] = lambda view: view
