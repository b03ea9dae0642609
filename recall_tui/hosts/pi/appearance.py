"""pi lists a session under its first prompt, unless a record names it."""

from recall_tui.core.content import Json
from recall_tui.hosts.appearance import Appearance


class PiAppearance(Appearance):
    def title(self, text: str, header: Json, id: str) -> Json:
        """It stands beside the tree, so that no link has to change."""
        links: Json = {"id": id, "parentId": None} if "version" in header else {}
        return {"type": "session_info", **links, "timestamp": header.get("timestamp"), "name": text}
