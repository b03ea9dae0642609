"""Fits a row's title to its room. The outcome stays whole, and what says least is cut first."""

import re
from functools import partial

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from recall_tui.core.reports import THINKING, Row
from recall_tui.tui.text import MUTED, fit

_LONGEST_OUTCOME = 16  # cells; only an answer is longer, and that may take half of the room
# With one slash and no file name, as in "origin/main" or "and/or", it need not be a path.
_FOLDERS = re.compile(
    r"(?<![^\s\"'=(])(?:(?:[A-Z]:(?:[\w.~-]*[/\\])+|(?:[\w.~@…-]*/){2,})(?=[\w.*@-])"
    r"|[\w.@-]+/(?=[\w*-]*\.\w))"
)
_SITE = re.compile(r"[\w-]+(?:\.[\w-]+)+/")
_PLACE = re.compile(r" \(in [^()]+\)$")
_FILE_AT_END = re.compile(r"(?<!,) [\w.…/@*-]*[\w*]\.[a-z]{1,4}(?::[\d,-]+)?$")
_FILE_SHARE = 0.55  # of the room
_SHORTEST_WINDOW = 12


def draw_title(row: Row, width: int, style: str = "", above: Row | None = None) -> Text:
    """Exactly `width` cells. If it would look like the row `above`, it shows where they differ."""
    outcome = draw_outcome(row.outcome or ("✗" if row.is_error else ""))
    outcome.truncate(max(_LONGEST_OUTCOME, width // 2), overflow="ellipsis")
    gap = "  " if outcome else ""
    room = width - outcome.cell_len - len(gap)
    title = row.title
    if is_thought(row):
        title, style = title.removeprefix(THINKING).strip() or "(no text)", f"italic {MUTED}"
    elif row.kind == "tool" or row.path:
        title = shortened(title, room)
        if above and above.title != row.title and shortened(above.title, room) == title:
            title = _where_it_differs(row.title, above.title, room)
    start = Text(_start(title, room) + gap, style) if room > 0 else Text()
    return fit(Text.assemble(start, outcome), width)


def is_thought(row: Row) -> bool:
    return row.kind == "assistant" and row.title.startswith(THINKING)


def draw_outcome(outcome: str) -> Text:
    if outcome.startswith(("✗", "→")):
        return Text(outcome, "bold red" if outcome[0] == "✗" else "green")
    text = Text(outcome, "green" if outcome.startswith("✓") or "passed" in outcome else MUTED)
    text.highlight_regex(r"\+[\d,]+", "green")
    text.highlight_regex(r"−[\d,]+", "red")
    return text


def shortened(title: str, width: int) -> str:
    """Gives up outer folders, where it ran, all folders, then the words before a last file."""
    for shorter in (partial(_keep_folders, most=1), _without_place, partial(_keep_folders, most=0)):
        if cell_len(title) <= width:
            return title
        title = shorter(title)
    file = _FILE_AT_END.search(title)
    if cell_len(title) > width and file and cell_len(file[0]) <= width * _FILE_SHARE:
        return _start(title[: file.start()], width - cell_len(file[0])) + file[0]
    return _start(title, width)


def _keep_folders(title: str, most: int) -> str:
    """Each path with only its innermost folders. An address keeps its site."""

    def inner(found: re.Match[str]) -> str:
        site = _SITE.match(found[0])
        folders = re.split(r"[/\\]", found[0])[:-1]
        kept = "/".join(["…", *folders[len(folders) - most :], ""])
        return min(found[0], (site[0] if site else "") + kept, key=len)

    return _FOLDERS.sub(inner, title)


def _without_place(title: str) -> str:
    return _PLACE.sub("", title)


def _where_it_differs(title: str, other: str, width: int) -> str:
    """Its opening, then the text from the word or folder at which it leaves the other."""
    pairs = enumerate(zip(title, other, strict=False))
    shared = title[: next((at for at, (own, its) in pairs if own != its), len(other))]
    if shared == title or width < 2 * _SHORTEST_WINDOW:
        return shortened(title, width)
    word = max(shared.rfind(" "), shared.rfind("/")) + 1
    start = max(word, len(shared) - _SHORTEST_WINDOW)
    rest = _start(title[start:], width * 2 // 3)
    return _start(title[:start], width - cell_len(rest)) + rest


def _start(text: str, width: int) -> str:
    if cell_len(text) <= width:
        return text
    return set_cell_size(text, width - 1).rstrip(" ·") + "…" if width > 0 else ""
