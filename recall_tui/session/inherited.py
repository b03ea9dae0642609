"""The sessions from which a fork inherits."""

from recall_tui.session.state import Ancestor

__all__ = ["Ancestor"]
