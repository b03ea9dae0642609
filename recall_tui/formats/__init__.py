"""One module for each host's file, behind the interface in `base`.

base       the Format interface
framing    how a file divides into records
anthropic  content blocks, which several formats share
images     what an image costs
"""

from collections.abc import Sequence

from recall_tui.core.content import Json
from recall_tui.formats.base import Format
from recall_tui.formats.claude import Claude
from recall_tui.formats.pi import Pi

FORMATS: tuple[Format, ...] = (
    Pi(),
    Claude(),
)


def recognise(opening: Sequence[Json]) -> Format | None:
    """The format of a file that starts with these records."""
    return next((format for format in FORMATS if format.recognises(opening)), None)


def named(name: str) -> Format:
    return next(format for format in FORMATS if format.name == name)
