"""A text cut to one short line."""

from recall_tui.store.masking import masked

_LONGEST_KEY = 4000  # characters


def clip(text: str, width: int) -> str:
    """One line of at most `width` characters, cut between words where it has any."""
    line = " ".join(text[: 4 * width].split())
    if len(line) <= width and not text[4 * width :].strip():
        return line
    if len(line) < width:
        return f"{line}…"
    if " " not in line[width - 15 : width] or "PRIVATE KEY" in line:
        # Mask before cutting: what is left of a cut credential would not be recognised as one.
        line = " ".join(masked(text[: 4 * width + _LONGEST_KEY]).split())
        if len(line) <= width:
            return line
    space = line.rfind(" ", width - 15, width)
    return line[: space if space > 0 else width - 1] + "…"
