from recall_tui.summary.clipping import clip
from recall_tui.summary.names import names

__all__ = ["clip", "names"]
