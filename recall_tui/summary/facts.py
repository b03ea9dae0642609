"""The facts of a stretch of work, each with a weight. `digest` chooses among them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from recall_tui.core.actions import Delegation, Edit, Meaning, Other, Read, Run, Search, Todos, Wait
from recall_tui.core.calls import argument_text
from recall_tui.core.content import Passage
from recall_tui.summary import cues
from recall_tui.summary.findings import error_lines, total_lines, without_asides
from recall_tui.summary.sentences import clip, names, prose, verbatim_pieces


class Section(StrEnum):
    ASKED = "The user said"
    DECIDED = "Found, decided and done"
    FILES = "Files and their symbols"
    COMMANDS = "Commands"
    ERRORS = "Errors and fixes"
    OPEN = "Still open"


ESSENTIAL = 10.0  # from this weight up: the opening of a request, and the user's rules
ELSEWHERE = "elsewhere"  # the home of a name that belongs to no file

_LOOKING = re.compile(
    r"(?:grep|rg|cat|ls|find|sed|head|tail|wc|echo|git (?:diff|show|log|status))\b"
)
_FILE_LINE = re.compile(r"(.+?)(?: \((read|edited|written)\))?(?:: (.*))?")
_ITEM = re.compile(r"^ *(?:[-*•]|\d+[.)]) +", re.MULTILINE)
_SPOKEN = 2  # the least weight of a text that the user or the agent wrote
_OPENING = 100
_LONGEST_ASK = 50_000
_MOST_RULES = 12
_OUTPUT_END = 3000


@dataclass(slots=True, eq=False)
class Line:
    section: Section
    text: str
    weight: float
    continues: "Line | None" = None  # the previous piece of the same message
    opening: "Line | None" = None  # and its first


@dataclass(slots=True)
class Handover:
    lines: list[Line] = field(default_factory=list)  # in the order in which things happened
    files: dict[str, str] = field(default_factory=dict)  # what was done to each; the latest last
    scores: dict[str, float] = field(default_factory=dict)  # how much each name matters
    homes: dict[str, str] = field(default_factory=dict)  # the file in which each name was seen
    spoken: set[str] = field(default_factory=set)  # names used by someone, not only printed


def gather(passages: Iterable[Passage]) -> Handover:
    reader = _Reader()
    ordered = list(passages)
    for number, passage in enumerate(ordered):
        reader.recency = 0.5 + number / len(ordered)
        reader.read(passage)
    return reader.finish()


def _as_proposals(match: re.Match[str]) -> str:
    """The items of a list of options or next steps must not read as work that was done."""
    return _ITEM.sub(r"\g<0>Proposed: ", match[0])


def _home(meaning: Meaning) -> str:
    """The file that a call works on, if it does nothing else."""
    return meaning.paths[0] if meaning.only(Read, Edit) and len(meaning.paths) == 1 else ""


def _verb(action: Read | Edit) -> str:
    return "read" if isinstance(action, Read) else "written" if action.kind == "write" else "edited"


def _last_words(output: str) -> str:
    return clip(output[-600:].strip().rpartition("\n")[2].strip("= "), 160)


@dataclass(slots=True)
class _Failure:
    line: Line
    edited: dict[str, None] = field(default_factory=dict)


class _Reader:
    def __init__(self) -> None:
        self.recency = 1.0
        self._result = Handover()
        self._inputs: dict[str, Passage] = {}
        self._commands: dict[str, Line] = {}
        self._failures: dict[str, _Failure] = {}
        self._reply: list[Line] = []  # the assistant's latest words, if no call has followed them
        self._folders: dict[str, str] = {}  # where each command was first run
        self._last_run = ""
        self._open: list[str] = []
        self._plan: list[str] = []

    def read(self, passage: Passage) -> None:
        if passage.role == "block":
            self._block(passage.text)
        elif passage.kind == "input":
            self._input(passage)
        elif passage.kind == "output":
            self._output(passage)
        elif passage.kind == "thinking":
            self._score(passage.text, 1.5)
        elif passage.said:
            self._close_turn()
            self._open = [text for text in self._open if not text.endswith(("?", "？"))]  # answered
            self._ask(passage.said)
            self._score(passage.said, 4)
        elif passage.role in ("assistant", "summary"):
            self._reply = self._statements(passage.text)
            self._score(passage.text, 3)
        elif passage.kind == "text":
            self._score(passage.text, 0.5)

    def finish(self) -> Handover:
        self._close_turn()
        for text in (*self._plan, *self._open):
            self._add(Section.OPEN, clip(text, 200), 3)
        # An earlier failure has most often been checked again in other words.
        if self._last_run in self._failures:
            self._add(Section.OPEN, f"`{self._last_run}` failed when last run", 2)
        # Of what was said twice, the later stands.
        latest = {(line.section, line.text): line for line in self._result.lines}
        self._result.lines = [
            line
            for line in self._result.lines
            if line.weight
            and (latest[line.section, line.text] is line or line.section is Section.ASKED)
        ]
        return self._result

    def _add(self, section: Section, text: str, weight: float) -> Line:
        self._result.lines.append(line := Line(section, text, weight * self.recency))
        return line

    def _score(self, text: str, weight: float, home: str = "") -> None:
        if not text:
            return
        scores, homes = self._result.scores, self._result.homes
        found = names(text)
        if weight >= _SPOKEN:
            self._result.spoken.update(found)
        weight *= self.recency
        for name, count in found.items():
            scores[name] = scores.get(name, 0) + weight * (1 + math.log(count))
            if home and name not in homes:
                homes[name] = home

    def _ask(self, text: str) -> None:
        """Its opening and its rules always stay, word for word; the rest if there is room."""
        typed = text[:_LONGEST_ASK].strip()
        pieces, start = verbatim_pieces(typed), ""
        while pieces and len(start) < _OPENING:
            start += pieces.pop(0)
        if not start:
            return
        line = opening = self._add(Section.ASKED, start, 0)
        # A rule outlives a request, and the first request says what all the rest is for.
        lasting = cues.RULE.search(start) or line is self._result.lines[0]
        line.weight = ESSENTIAL * (3 if lasting else 2) + self.recency
        rules = 0
        for number, piece in enumerate(pieces):
            # What is pasted into a message sits in its middle, and the person's words at its ends.
            weight = (4 if cues.WISH.search(piece) else 2) / min(number + 1, len(pieces) - number)
            if cues.RULE.search(piece) and (rules := rules + 1) <= _MOST_RULES:
                weight += ESSENTIAL
            line = Line(Section.ASKED, piece, weight, line, opening)
            self._result.lines.append(line)

    def _statements(self, text: str) -> list[Line]:
        lines = []
        for sentence in prose(cues.PROPOSALS.sub(_as_proposals, text[:6000])):
            lowered = sentence.lower()
            if len(sentence.encode()) < 25 or cues.FILLER.match(lowered):
                continue
            reasoned = cues.REASONING.search(lowered)
            if sentence.endswith((":", "：")):  # it only leads in to a list or a call
                self._add(Section.DECIDED, clip(sentence[:-1], 240), 1 if reasoned else 0.15)
            else:
                lines.append(
                    self._add(Section.DECIDED, clip(sentence, 240), 2 if reasoned else 0.3)
                )
        return lines

    def _close_turn(self) -> None:
        """A turn's last reply opens with its outcome, and says what is left."""
        for number, line in enumerate(self._reply):
            line.weight += 2.5 * self.recency / (number + 1)
        if self._reply:
            left = [x for x in self._reply if cues.PENDING.search(x.text) or x.text[-1] in "?？"]
            self._open = [line.text for line in left[-3:]]
            for line in left:
                if line.text[-1] in "?？":  # a question is no finding
                    line.weight = 0
        self._reply = []

    def _input(self, passage: Passage) -> None:
        self._reply = []
        self._inputs[passage.call_id] = passage
        meaning = passage.meaning or Meaning()
        text = argument_text(passage.arguments or {}) or passage.text
        home = _home(meaning)
        self._score(text, 2 if home else 3, home)
        for todos in meaning.of(Todos):
            if todos.whole:
                left = (item for item in todos.items if item.status in ("pending", "in_progress"))
                self._plan = [item.text for item in left]

    def _output(self, passage: Passage) -> None:
        call = self._inputs.pop(passage.call_id, passage)
        meaning, arguments = passage.meaning or Meaning(), call.arguments or {}
        home = _home(meaning) if meaning.done else ""
        self._score(passage.text, 1 if home else 0.7, home)
        for action in meaning.actions if meaning.done else ():
            if isinstance(action, Read | Edit):
                self._touch(action.path, _verb(action))
        if passage.said:
            self._ask(passage.said)
        elif runs := meaning.of(Run):
            for run in runs:
                self._ran(run, passage)
        elif passage.is_error:
            what = f"{call.tool} {call.path.rpartition('/')[2]}".strip()
            self._add(Section.ERRORS, f"{what}: {clip(passage.text, 120)}", 0.3)
        elif tasks := meaning.of(Delegation):
            answer = clip(" ".join(prose(passage.text[:2000])[:2]), 160)
            self._add(Section.COMMANDS, f"{call.tool} {clip(tasks[0].title, 80)} → {answer}", 1.5)
        elif meaning.only(Wait, Search, Other) and arguments:
            what = f"{call.tool} {clip(argument_text(arguments), 80)}"
            self._add(Section.COMMANDS, f"{what} → {clip(passage.printed, 120)}", 0.2)

    def _touch(self, path: str, verb: str) -> None:
        before = self._result.files.pop(path, "read")
        self._result.files[path] = before if verb == "read" or before == "written" else verb
        if verb != "read":
            for failure in list(self._failures.values())[-5:]:
                failure.edited[path.rpartition("/")[2]] = None

    def _ran(self, run: Run, output: Passage) -> None:
        command = clip(" && ".join(run.tests) if run.only_tests else run.command, 110)
        if self._folders.setdefault(command, run.folder) != run.folder:
            command = f"cd {run.folder} && {command}"
        text = without_asides(output.printed or output.text)
        if len(text) > 2 * _OUTPUT_END and not output.is_error:
            text = f"{text[:_OUTPUT_END]}\n{text[-_OUTPUT_END:]}"
        looking = _LOOKING.match(command)  # what it prints is a file's text, not its own outcome
        errors = [] if looking else error_lines(text, 2)
        totals = [] if looking else total_lines(text)
        failed = run.outcome == "failed" or bool(errors)
        self._last_run = self._last_run if looking else command
        outcome = "failed" if failed else "ok"
        if detail := totals[-1] if totals else text if len(text) < 100 else "":
            outcome += f": {clip(detail.strip('= '), 90)}"
        weight = 0.2 if looking else 1.5 if "git commit" in command else 1.0
        if earlier := self._commands.get(command):
            weight, earlier.weight = weight + earlier.weight / 2, 0
        self._commands[command] = self._add(Section.COMMANDS, f"`{command}` → {outcome}", weight)
        if failed and not looking:
            cause = "; ".join(clip(line, 160) for line in errors) or _last_words(text)
            self._failures.pop(command, None)
            line = self._add(Section.ERRORS, f"`{clip(command, 50)}`: {cause}", 1)
            self._failures[command] = _Failure(line)
        elif failure := self._failures.pop(command, None):
            edited = ", ".join(list(failure.edited)[:4])
            failure.line.text += (
                f" → passed after editing {edited}" if edited else " → passed later"
            )
            failure.line.weight *= 2

    def _block(self, summary: str) -> None:
        """Read one of our own digests back into facts, and any other summary as prose."""
        self._close_turn()
        section, folder, foreign, still_open = None, "", [], []
        for text in summary.split("\n"):
            heading, _, under = text.removesuffix(":").partition(", under ")
            if heading in tuple(Section):
                section, folder = Section(heading), under
            elif not section or not text.startswith("- "):
                foreign.append(text)
            elif section is Section.FILES:
                self._file_line(text[2:], folder)
            elif section is Section.ASKED:
                self._ask(text[2:].removeprefix('"').removesuffix('"'))
            elif section is Section.OPEN:
                still_open.append(text[2:])
            else:
                self._add(section, text[2:], 1.5)
        self._open = still_open
        self._score(summary, 2)
        # Our own title repeats what follows it; another writer's text is all chosen with care.
        for sentence in prose("\n".join(foreign[1:] if section else foreign)):
            self._add(Section.DECIDED, clip(sentence, 400), 3)

    def _file_line(self, text: str, folder: str) -> None:
        if not (match := _FILE_LINE.fullmatch(text)):
            return
        path = "" if not match[2] else match[1] if match[1].startswith("/") else folder + match[1]
        if path:
            self._touch(path, match[2])
        # Symbols are listed by weight, so their order carries it to the next tier.
        for rank, name in enumerate((match[3] or "").split(", ")):
            self._score(name, 8 / (rank + 4), path)
