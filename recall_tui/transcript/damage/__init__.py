"""Problems in a session file: where each is, what the host would lose, and what can be mended."""

from recall_tui.transcript.damage.structure import faults, open_faults

__all__ = ["faults", "open_faults"]
