"""What an image costs, by Anthropic's rule: its pixels over 750, after scaling down to fit."""

import base64
import io

LONGEST_EDGE = 1568
MOST_TOKENS = 1600
_HEADER_CHARS = 1 << 16


def image_tokens(data: object) -> int:
    """For base64 data or a data URL. An image of unknown size counts as the largest."""
    if not isinstance(data, str):
        return MOST_TOKENS
    import imagesize  # slow to load, and most sessions have no image

    header = data[:_HEADER_CHARS].rpartition(",")[2]
    try:
        decoded = base64.b64decode(header[: len(header) // 4 * 4])
        width, height = imagesize.get(io.BytesIO(decoded))
    except ValueError:
        return MOST_TOKENS
    if min(width, height) <= 0:
        return MOST_TOKENS
    shrink = min(1.0, LONGEST_EDGE / max(width, height))
    return max(1, min(MOST_TOKENS, round(width * height * shrink * shrink / 750)))
