"""The pane that shows the row under the cursor."""

from collections.abc import Iterator
from functools import lru_cache

from rich.text import Text

from recall_tui.core.actions import Edit
from recall_tui.core.messages import Message, Part
from recall_tui.core.paths import relative
from recall_tui.core.reports import Row
from recall_tui.core.tokens import short
from recall_tui.core.view import View
from recall_tui.core.wording import duration, local_time, one_line
from recall_tui.session.histories import Step
from recall_tui.session.loader import open_session
from recall_tui.session.log import diff_in
from recall_tui.session.rows import Rows
from recall_tui.session.session import Session
from recall_tui.session.usage import overhead_of
from recall_tui.transcript.events import FileEdit
from recall_tui.transcript.sent import SentContext
from recall_tui.tui import sections
from recall_tui.tui.text import MUTED, count, dotted, label
from recall_tui.tui.text_layout import Section
from recall_tui.tui.timeline.answers import Answer, Question
from recall_tui.tui.timeline.lines import (
    Caption,
    Delegated,
    Line,
    Remark,
    SystemAndTools,
    is_heavy,
    key_of,
    line_of,
)
from recall_tui.tui.timeline.outcomes import TurnOutcome, outcome_of
from recall_tui.tui.timeline.outline import Outline
from recall_tui.tui.timeline.turns import Pause, Turn
from recall_tui.tui.turn_text import changed_lines
from recall_tui.tui.widgets.rows import size, who
from recall_tui.tui.widgets.viewer import Viewer
from recall_tui.usage.overhead import Overhead

# Wait before reading a row, so that the rows that a held key passes are not read.
_DELAY_SECONDS = 0.02
_HEAVY_DELAY_SECONDS = 0.2
_LONGEST_REQUEST = 1500  # characters; a pasted log would push the outcome out of sight
_TEST_MARKS = {"passed": ("✓", "green"), "failed": ("✗", "red"), "unknown": ("?", MUTED)}


class Detail(Viewer, can_focus=True, inherit_bindings=False):
    def __init__(self, session: Session) -> None:
        super().__init__(classes="pane")
        self.as_sent = False
        self._session = session
        # Working out what is sent rehearses a write, so do it once for each state of the view.
        self._sent = lru_cache(maxsize=1)(lambda *_: session.sent())
        self._shown: tuple[str, Row, bool, View | None, Question | None] | None = None

    def describe(self, outline: Outline, line: Line | None, row: Row | None, wanted: str) -> None:
        if line is None or row is None:
            self._shown, self.border_title = None, ""
            self.show(tuple)
            return
        view, question = outline.rows.view if self.as_sent else None, outline.arrangement.question
        shown = key_of(line), row, self.as_sent, view, question
        if shown == self._shown and wanted in ("", self.wanted):
            return
        same = self._shown is not None and self._shown[::2] == shown[::2]
        self._shown = shown
        side = "as the model sees it" if self.as_sent else "original"
        if row.kind == "overhead" or (row.kind == "turn" and not self.as_sent):
            side = ""
        title = dotted(
            [row.id, who(row), size(row), Text(side, "green" if self.as_sent else MUTED)]
        )
        self.border_title = label(title)
        delay = (
            _HEAVY_DELAY_SECONDS
            if is_heavy(line) and not isinstance(line, Turn)
            else _DELAY_SECONDS
        )
        wanted = wanted or (self.wanted if same else "")
        self.show(lambda: self._sections(outline, line), wanted, delay, stay=same)

    def compare(self, first: str, second: str, diff: str) -> None:
        """Show a diff, until the cursor moves."""
        self.border_title = label(Text(f"diff from {first} to {second}", "bold"))
        hunks = Section(diff.split("\n", 2)[-1], "diff")
        self.show(lambda: [hunks if diff else Section("They are the same.", "prose", MUTED)])

    def _sections(self, outline: Outline, line: Line) -> Iterator[Section]:
        rows, answer = outline.rows, outline.answer
        sent = self._sent(rows.view, len(rows.view.history.messages)) if self.as_sent else None
        if isinstance(line, SystemAndTools):
            yield from overhead_items(overhead_of(self._session))
        elif isinstance(line, Turn):
            yield from turn_as_sent(sent, line) if sent else turn_story(rows, line)
        elif isinstance(line, Delegated):
            with open_session(line.session, settings=self._session.settings, count=False) as own:
                read = list(sections.original(own.rows, line_of(own.resolve(line.target))))
            yield from read
        elif isinstance(line, Caption | Pause | Remark):
            return
        elif sent:
            yield from sections.as_sent(sent, line)
        else:
            if isinstance(line, Message) and line.role == "summary" and not answer:
                yield from _dropped(rows, outline.dropped_at(line))
            elif answer and (step := answer.steps.get(line)) and step.touch.kind != "run":
                yield from _file_step(rows, step)
            yield from sections.original(rows, line)


def _dropped(rows: Rows, answer: Answer) -> Iterator[Section]:
    """What went, before the summary that took its place."""
    if not answer.headline:
        return
    yield Section(f"The host {answer.headline}.", "prose", "bold")
    for line in answer.lines[1:]:
        if isinstance(line, Remark):
            yield Section(line.text, "heading")
        elif isinstance(line, Message | Part):
            row = answer.row(line, rows.row(line))
            said = f"{one_line(row.title, 60)}  {row.outcome}".rstrip()
            yield Section(said, "prose", bullet=f"{row.id:6} ")
    yield Section("the summary", "heading")


def _file_step(rows: Rows, step: Step) -> Iterator[Section]:
    """When and why and, if the call changed several files, this one's diff first."""
    event = step.touch.event
    request = step.request
    asked = f"for {request.id}: {one_line(rows.row(request).title, 50)}" if request else ""
    when = local_time(event.time, "%-d %b %H:%M")
    yield Section(" · ".join(filter(None, (when, asked))), "prose", MUTED)
    if isinstance(event, FileEdit) and len(event.call.meaning.of(Edit)) > 1:
        yield Section(relative(event.edit.path, rows.view.history.about.cwd), style="bold")
        yield Section(diff_in(event), "patch", file=event.edit.path)
        yield Section("the whole call", "heading")


def turn_story(rows: Rows, turn: Turn) -> Iterator[Section]:
    """The request, what was done, and the agent's closing words."""
    outcome = outcome_of(rows, turn)
    if request := turn.request:
        said = "\n".join(filter(None, (one.said for one in rows.bodies.passages([request]))))
        cut = f"… (the rest is in {request.id})" if len(said) > _LONGEST_REQUEST else ""
        yield Section(said[:_LONGEST_REQUEST].strip() + cut or "(no words)", "prose", "bold")
    yield Section(" · ".join(filter(None, _figures(turn, outcome))), "prose", MUTED)
    if outcome.files:
        yield Section("files edited", "heading")
        for path, lines in outcome.files.items():
            name = relative(path, rows.view.history.about.cwd)
            yield Section(f"{name}  {changed_lines(lines).plain}")
        if not outcome.lines.complete:
            yield Section(
                "Some of these edits do not show how many lines they changed.", "prose", MUTED
            )
    if outcome.tests:
        yield Section("tests, as last run", "heading")
        for run in outcome.tests.values():
            mark, style = _TEST_MARKS[run.outcome]
            yield Section(f"{mark} {' && '.join(run.tests)}", "prose", style)
    if commits := [commit for commit in outcome.commits if commit]:
        yield Section("commits", "heading")
        yield Section("\n".join(commits), "prose", "magenta")
    if outcome.reply:
        yield Section("reply", "heading")
        yield Section(outcome.reply, "markdown")


def turn_as_sent(sent: SentContext, turn: Turn) -> Iterator[Section]:
    is_sent = sent.view.is_in_sight(turn.first)
    for slot in turn.slots if is_sent else turn.slots[:1]:
        yield from sections.as_sent(sent, slot)


def overhead_items(overhead: Overhead) -> Iterator[Section]:
    yield Section(
        "Every call carries this before the conversation. Only the host's settings can shrink it.",
        "prose",
    )
    yield Section("what it holds", "heading")
    for item in overhead.items:
        use = f" ({item.use})" if item.use else ""
        style = "yellow" if item in overhead.unused else ""
        yield Section(f"{short(item.tokens):>7}  {item.label}{use}", style=style)
    if overhead.in_messages:
        more = f"{short(overhead.in_messages)} of this is in system messages, which have rows."
        yield from (Section("", "prose"), Section(more, "prose", MUTED))


def _figures(turn: Turn, outcome: TurnOutcome) -> Iterator[str]:
    yield "continued" if turn.is_continued and turn.request else ""
    yield local_time(turn.first.time, "%a %-d %b %Y, %H:%M")
    yield f"took {duration(turn.seconds)}" if turn.seconds >= 1 else ""
    if calls := outcome.tools.total():
        tools = ", ".join(f"{number} {tool}" for tool, number in outcome.tools.most_common())
        yield count(calls, "call") + (f": {tools}" if len(outcome.tools) > 1 else "")
