"""What the timeline lists in the place of the context: a history, or what a compaction dropped."""

from contextlib import closing
from dataclasses import dataclass, field, replace

from recall_tui.core.messages import Message, Part
from recall_tui.core.reports import Row
from recall_tui.session import dropped, histories
from recall_tui.session.histories import Step, Subject, Trail
from recall_tui.session.log import LogEntry, changed_lines, entry_of, headline
from recall_tui.session.rows import Rows, Slot, slot_of
from recall_tui.session.session import Session
from recall_tui.store.masking import masked_line
from recall_tui.tui.timeline.lines import Delegated, Line, Remark

# A message is the summary that a compaction left.
Question = Subject | Message

_UNTIL_SIZE_IS_REPORTED = 30  # messages after a compaction, among which is the next call
_RESULTS = {"passed": "✓ passed", "failed": "✗ failed", None: "? not proven"}


@dataclass(frozen=True, slots=True, eq=False)
class Answer:
    """The lines that answer a question. All but a remark and a subagent's call are real rows."""

    title: str
    headline: str
    basis: object  # it holds for as long as this stays the same
    trail: Trail | None = None
    lines: list[Line] = field(default_factory=list)
    indented: set[Line] = field(default_factory=set)
    steps: dict[Line, Step] = field(default_factory=dict)
    titles: dict[Line, str] = field(default_factory=dict)

    def row(self, line: Line, usual: Row) -> Row:
        """A call's row, with only what bears on the question."""
        if isinstance(line, Part) and (step := self.steps.get(line)):
            return _about(entry_of(step), usual)
        return replace(usual, title=self.titles.get(line, usual.title))


def answer_to(session: Session, question: Question, earlier: Answer | None) -> Answer:
    history = session.history
    if isinstance(question, Message):
        return dropped_at(session.rows, history.by_key.get(question.key, question), earlier)
    basis = question, history, history.epoch, len(history.messages)
    if earlier and earlier.basis == basis:
        return earlier
    with closing(histories.trail_of(session, question)) as trail:
        return _history(trail, basis)


def _history(trail: Trail, basis: object) -> Answer:
    """Each call is listed under the request behind it."""
    kind = "history" if trail.subject.kind == "file" else "runs"
    title = f"{kind} of {masked_line(trail.subject.name, 50)}"
    answer = Answer(title, headline([s.touch for s in trail.steps]), basis, trail)
    turned = {turning.after: turning for turning in trail.turnings}
    listed: set[Line] = set()
    for step in trail.with_edits():
        if (request := step.request) and request not in listed:
            listed.add(request)
            asked = slot_of(request)
            answer.lines.append(_delegated(step, asked) if step.prefix else asked)
        part = step.touch.part
        line = part if step.session is trail.session else _delegated(step, part)
        if line not in answer.indented:
            answer.lines.append(line)
            answer.indented.add(line)
            answer.steps[line] = step
        elif step.touch.kind == "run":  # it made an edit too
            answer.steps[line] = step
        if turning := turned.get(step):
            style = "bold red" if turning.is_failure else "green"
            answer.lines.append(Remark(f"↑ {turning.words}", style, len(answer.lines)))
    return answer


def _delegated(step: Step, slot: Slot) -> Delegated:
    """The step's call or request. Its row is read now, so that its file need not stay open."""
    entry, row = entry_of(step), step.session.rows.row(slot)
    if slot is step.touch.part:
        row = _about(entry, row)
    id, state = (step.prefix + row.id, "inherited") if step.prefix else ("", "subagent")
    return Delegated(entry.session, row.id, replace(row, id=id, state=state, pinned=False))


def _about(entry: LogEntry, row: Row) -> Row:
    if entry.kind == "run":
        outcome = _RESULTS[entry.result]
    else:
        outcome = changed_lines(entry) if entry.certain else "? may change it"
    return replace(
        row, title=entry.title, path=entry.path or row.path, outcome=outcome,
        is_error=entry.result == "failed",
    )  # fmt: skip


def dropped_at(rows: Rows, summary: Message, earlier: Answer | None) -> Answer:
    history = rows.view.history
    since = min(len(history.messages) - summary.number, _UNTIL_SIZE_IS_REPORTED)
    basis = summary, history.epoch, rows.view.pins.all, since
    if earlier and earlier.basis == basis:
        return earlier
    compaction = dropped.compaction_at(rows, summary)
    items = dropped.items_of(rows, compaction) if compaction else []
    headline = dropped.headline(compaction, items) if compaction else ""
    answer = Answer(f"dropped at {summary.id}", headline, basis, lines=[summary])
    for heading, group in dropped.by_mention(items).items():
        answer.lines.append(Remark(heading, "yellow", len(answer.lines)))
        for item in group:
            if item.slot not in answer.indented:
                answer.lines.append(item.slot)
                answer.indented.add(item.slot)
                if item.path:
                    answer.titles[item.slot] = f"edit {item.title(rows)}"
            elif item.path and item.slot in answer.titles:  # one patch may edit several files
                answer.titles[item.slot] += f", {item.title(rows)}"
    return answer
