"""The summary that needs no model: a colleague's handover, cut to a budget."""

import math
from collections import Counter
from collections.abc import Iterable, Set

from recall_tui.core.content import Passage
from recall_tui.core.tokens import estimate
from recall_tui.summary.facts import ELSEWHERE, ESSENTIAL, Handover, Line, Section, gather
from recall_tui.summary.sentences import clip, names

TITLE_WIDTH = 70
# The most of the budget that each kind of fact takes before the others have had their turn.
_ESSENTIAL_SHARE = 0.7
_FILES_SHARE = 0.2
_SHARES = {
    Section.OPEN: 0.06,
    Section.DECIDED: 0.15,
    Section.COMMANDS: 0.07,
    Section.ERRORS: 0.06,
    Section.ASKED: 0.04,
}
_ONE_FILE = 50  # tokens
_STRONG = 0.5
_SYMBOLS_PER_FILE = 12
_PASSING_MENTION = 0.6  # the score of a name that only went by once, long ago, in some output


def digest(passages: Iterable[Passage], budget: int) -> str:
    """A title, then the handover, in about `budget` tokens at most."""
    return write(gather(passages), budget)


def write(handover: Handover, budget: int, known: Set[str] | None = None) -> str:
    """Given the names `known` to be kept elsewhere, spare room goes to keeping all the others."""
    title = _title(handover)
    page = _Page(handover, budget - estimate(title))
    ranked = sorted(handover.lines, key=lambda line: -line.weight)
    strong = [line for line in ranked if line.weight >= _STRONG]
    page.take_lines([x for x in strong if x.weight >= ESSENTIAL], _ESSENTIAL_SHARE * budget)
    page.take_files(max(_FILES_SHARE * budget, _ONE_FILE))
    for section, share in _SHARES.items():
        lines = [line for line in strong if line.section is section]
        first = estimate(lines[0].text) + 10 if lines else 0  # however small the share
        page.take_lines(lines, max(share * budget, first))
    page.take_names(known or set(), _SYMBOLS_PER_FILE if known is None else math.inf)
    page.take_files(budget)
    page.take_lines(ranked, budget)
    return "\n".join((title, *page.text()))


def essential_tokens(handover: Handover) -> int:
    """The least budget in which every request's opening and every rule has its place."""
    lines = sum(estimate(line.text) + 2 for line in handover.lines if line.weight >= ESSENTIAL)
    return int((lines + 10) / _ESSENTIAL_SHARE) + TITLE_WIDTH // 4


def _title(handover: Handover) -> str:
    openings = (x.text for x in handover.lines if x.section is Section.ASKED and not x.continues)
    asks = [ask for ask in openings if len(ask.encode()) >= 25]
    changed = [path for path, verb in handover.files.items() if verb != "read"]
    listed = ", ".join(path.rpartition("/")[2] for path in reversed(changed or handover.files))
    candidates = (
        next((ask for ask in asks if ask[0].isalnum()), ""),  # not a pasted prompt or list
        next(iter(asks), ""),
        listed and f"{'Edited' if changed else 'Read'} {listed}",
        max(handover.lines, key=lambda line: line.weight).text if handover.lines else "",
    )
    return clip(next(filter(None, candidates), "Earlier work"), TITLE_WIDTH)


def _shared_folder(paths: Iterable[str]) -> str:
    """The folder whose naming once, in the heading, saves the most."""
    paths = list(paths)
    if not all(path.startswith("/") for path in paths):
        return ""
    folders = Counter(p[: at + 1] for p in paths for at, letter in enumerate(p) if letter == "/")
    best = max(folders, key=lambda folder: (folders[folder] - 1) * (len(folder) - 1), default="")
    return best if folders[best] > 1 and best != "/" else ""


class _Page:
    """The facts chosen so far, and the room that is left."""

    def __init__(self, handover: Handover, room: int) -> None:
        self._handover = handover
        self._room: float = room
        self._lines: set[Line] = set()
        self._said: set[str] = set()
        self._headed: set[Section] = set()
        self._symbols: dict[str, list[str]] = {}
        self._folder = _shared_folder(handover.files)

    def take_lines(self, lines: list[Line], allowance: float) -> None:
        floor = max(0, self._room - allowance)
        for line in lines:
            if self._room - floor < 5:
                break
            wanted = line.opening in self._lines if line.opening else line.text not in self._said
            if line in self._lines or not wanted:
                continue
            if self._pay(line.section, estimate(line.text) + 2, floor):
                self._lines.add(line)
                self._said.add(line.text)

    def take_files(self, allowance: float) -> None:
        floor, files = max(0, self._room - allowance), self._handover.files
        newest_first = list(files)[::-1]
        for path in sorted(newest_first, key=lambda path: files[path] == "read"):
            if path not in self._symbols and self._pay(Section.FILES, self._file_cost(path), floor):
                self._symbols[path] = []

    def take_names(self, known: Set[str], most_per_file: float) -> None:
        scores = self._handover.scores
        present = names("\n".join((*self._said, *self._symbols)))
        wanted = (
            name
            for name, score in scores.items()
            if score > _PASSING_MENTION and name not in present and name not in known
        )
        for name in sorted(wanted, key=lambda name: -scores[name] / (len(name) + 12)):
            if self._room < 3:
                break
            home = self._handover.homes.get(name, ELSEWHERE)
            home = home if home in self._symbols else ELSEWHERE
            listed = self._symbols.get(home)
            cost = (len(name) + 2) / 3.8 + (4 if listed is None else 0)
            if len(listed or ()) < most_per_file and self._pay(Section.FILES, cost, 0):
                self._symbols.setdefault(home, []).append(name)

    def text(self) -> list[str]:
        entries: dict[Section, list[str]] = {section: [] for section in Section}
        for line in filter(self._lines.__contains__, self._handover.lines):
            section = entries[line.section]
            if not line.continues:
                section.append(line.text)
            elif line.continues in self._lines:
                section[-1] += line.text
            else:
                section[-1] += f"… {line.text.removeprefix('… ')}"
        entries[Section.ASKED] = [f'"{ask.strip()}"' for ask in entries[Section.ASKED]]
        for path in sorted(self._symbols, key=lambda path: path == ELSEWHERE):
            symbols = ", ".join(self._symbols[path])
            entries[Section.FILES].append(self._file(path) + (symbols and f": {symbols}"))
        return [
            text
            for section, items in entries.items()
            if items
            for text in (self._heading(section), *(f"- {item}" for item in items))
        ]

    def _pay(self, section: Section, cost: float, floor: float) -> bool:
        cost += 0 if section in self._headed else estimate(self._heading(section)) + 1
        if self._room - cost < floor:
            return False
        self._room -= cost
        self._headed.add(section)
        return True

    def _heading(self, section: Section) -> str:
        under = f", under {self._folder}" if section is Section.FILES and self._folder else ""
        return f"{section}{under}:"

    def _file(self, path: str) -> str:
        verb = self._handover.files.get(path)
        return f"{clip(path.removeprefix(self._folder), 300)} ({verb})" if verb else path

    def _file_cost(self, path: str) -> int:
        return estimate(self._file(path)) + 1
