"""`Meter`: reads from a host's records what each call was charged, and for what overhead."""

from recall_tui.core.charges import Charge
from recall_tui.core.content import Json
from recall_tui.hosts.providers.preamble import Preamble

RECEIPT = "u"  # the letter in the mark of a record that only keeps the usage of a hidden call


class Meter:
    """Each file gets an instance of its own. This one is for a host that records no usage."""

    # A record without any of these bytes is of no interest, and need not be parsed.
    markers: tuple[bytes, ...] = ()
    preamble_markers: tuple[bytes, ...] = ()  # likewise, for `read_preamble`

    def read(self, record: Json) -> list[Charge]:
        """Called with each record in turn. A call may come again, with higher counts."""
        return []

    def concerns(self, body: bytes) -> bool:
        return any(map(body.__contains__, self.markers))

    def receipt(self, record: Json, block: Json | None, mark: str) -> Json | None:
        """A record with this one's usage and nothing to send. None if the host has no such thing.

        `block` is the record that has taken its place. Without one, the receipt has to be of a
        kind that the host cannot mistake for a part of the conversation, if there is such a kind.
        The `mark` is added as any other, so only a host that drops those needs to look at it.
        """
        return None

    def read_preamble(self, record: Json, preamble: Preamble) -> None:
        """Called with each record in turn. Adds what it says of the system prompt and the tools."""

    def server_of(self, tool: str) -> str:
        """The MCP server that offers a tool; empty for one of the host's own."""
        return tool.split("__")[1] if tool.startswith("mcp__") else ""
