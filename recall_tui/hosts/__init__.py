"""One module for each host's file, behind the interface in `base`. To add one, list it below.

base            the Format interface
framing         how a file divides into records; JSON Lines
document        records in one JSON document
frames          concatenated zstd frames
anthropic       content blocks, which several formats share
responses       the items of the Responses API, likewise
images          what an image costs
wires/          requests to a model, for live steering
opencode_store  OpenCode's export and import; the only module here that does I/O
"""

from collections.abc import Sequence

from recall_tui.core.content import Json
from recall_tui.hosts.base import Format
from recall_tui.hosts.chat.format import Chat
from recall_tui.hosts.claude.format import Claude
from recall_tui.hosts.codex.format import Codex
from recall_tui.hosts.dsh.format import Dsh
from recall_tui.hosts.opencode.format import OpenCode
from recall_tui.hosts.pi.format import Pi

# The first to recognise a file reads it.
FORMATS: tuple[Format, ...] = (
    Dsh(),
    Pi(),
    Claude(),
    Codex(),
    OpenCode(),
    Chat(),
)


def recognise(opening: Sequence[Json]) -> Format | None:
    """A reader of its own for a file that starts with these records."""
    return next((type(format)() for format in FORMATS if format.recognises(opening)), None)


def any_owns(record: Json) -> bool:
    return any(format.owns(record) for format in FORMATS)


def named(name: str) -> Format:
    return next(format for format in FORMATS if format.name == name)
