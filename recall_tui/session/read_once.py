"""A session that is opened only for the index to go through its messages."""

from recall_tui.session.state import SessionState
from recall_tui.transcript.reader import Reader

_LARGEST_HELD = 32 << 20  # bytes of a file whose texts are held in memory


class ReadOnce(SessionState):
    """It has no token figures, and parses each record only once."""

    def _new_reader(self) -> Reader:
        reader = super()._new_reader()
        if self.path.stat().st_size <= _LARGEST_HELD:
            reader.bodies.unclaimed = {}
        return reader

    def update(self) -> None:
        self.plan.fold()
