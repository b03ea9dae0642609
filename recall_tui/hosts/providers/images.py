"""What an image costs, by Anthropic's rule: one token for each square of 28 pixels.

OpenAI's rule comes to nearly the same. This is the cost on the models that take the largest
images; the history lowers it to what the session's own model takes.
"""

import io
from math import ceil

from recall_tui.core.content import LARGEST_IMAGE

LONGEST_EDGE = 2576
USUAL_TOKENS = 1600
_PATCH = 28
_HEADER_CHARS = 1 << 16


def image_tokens(data: object) -> int:
    """For base64 data or a data URL. An image of unknown size counts as a screenshot."""
    import base64

    if not isinstance(data, str):
        return USUAL_TOKENS
    import imagesize  # slow to load, and most sessions have no image

    header = data[:_HEADER_CHARS].rpartition(",")[2]
    try:
        decoded = base64.b64decode(header[: len(header) // 4 * 4])
        width, height = imagesize.get(io.BytesIO(decoded))
    except ValueError:
        return USUAL_TOKENS
    if min(width, height) <= 0:
        return USUAL_TOKENS
    shrink = min(1.0, LONGEST_EDGE / max(width, height))
    return min(LARGEST_IMAGE, ceil(width * shrink / _PATCH) * ceil(height * shrink / _PATCH))
