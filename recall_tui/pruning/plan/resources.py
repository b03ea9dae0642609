"""What a draft needs from the layers around it."""

from collections.abc import Callable
from dataclasses import dataclass

from recall_tui.core.protection import Rules
from recall_tui.core.tokens import Scale
from recall_tui.core.view import View
from recall_tui.store.blobs import Blobs
from recall_tui.store.settings import Settings
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.targets import Target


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
    # For a target such as `parent:m12`: its ids' prefix, its session's view and bodies, and itself.
    inherited: Callable[[str], tuple[str, View, Bodies, Target]]
    without_invalid_reasoning: Callable[[View], View] = lambda view: view
    compacts_at: int | None = None  # as in `Tokens`
