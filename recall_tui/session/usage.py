"""What a session has spent, and why."""

import threading

from recall_tui.core.charges import Charge
from recall_tui.session.state import SessionState
from recall_tui.usage.charges import ChargeReader
from recall_tui.usage.prices import Prices


class SessionUsage:
    def __init__(self, state: SessionState) -> None:
        self._state = state
        self._reader: ChargeReader | None = None
        self._lock = threading.Lock()

    @property
    def prices(self) -> Prices:
        return Prices(self._state.settings.prices)

    def charges(self) -> list[Charge]:
        """Each call that the file records, once, whether or not its messages are hidden now."""
        state = self._state
        with self._lock:
            if not self._reader or self._reader.history is not state.history:
                self._reader = ChargeReader(state.history, state.reader.format.meter())
            return self._reader.charges()
