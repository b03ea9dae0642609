"""A text cut to one short line."""

from recall_tui.core.wording import one_line
from recall_tui.store.masking import masked

_LONGEST_KEY = 4000  # characters


def clip(text: str, width: int) -> str:
    """As `one_line`, for a text that is not masked yet."""
    line = one_line(text, width)
    # What is left of a cut credential would no longer be recognised as one.
    cut_in_word = line.endswith("…") and len(line) == width
    if cut_in_word or "PRIVATE KEY" in line:
        return one_line(masked(text[: 4 * width + _LONGEST_KEY]), width)
    return line
