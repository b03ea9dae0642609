"""Looking back: at a file, a command, two outputs, a moment, and what a compaction dropped."""

from contextlib import closing
from dataclasses import replace
from functools import partial

from rich.text import Text

from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Message, Part
from recall_tui.core.paths import relative
from recall_tui.core.view import Block
from recall_tui.session import histories
from recall_tui.session.histories import Subject
from recall_tui.session.moments import Moment, session_at
from recall_tui.tui.actions.lists import choose_file
from recall_tui.tui.actions.registry import action, press
from recall_tui.tui.background import Job, in_thread
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.questions import TextQuestion
from recall_tui.tui.text import MUTED, dotted
from recall_tui.tui.timeline.answers import Answer, Question, answer_to
from recall_tui.tui.timeline.lines import Delegated, Line, id_of, key_of, message_of
from recall_tui.tui.timeline.outline import Arrangement
from recall_tui.tui.timeline.turns import Turn
from recall_tui.tui.view_model import ViewModel, build_view_model

_CHANGES = ("edit", "write", "delete")


@action("Look back", "F", "File history")
async def files(controller: SessionController) -> None:
    """A file's reads and edits, and why; or all files."""
    row, cwd = controller.row, controller.session.history.about.cwd
    advice = "A file's name or path. With none, you choose from all files, by their tokens."
    default = relative(row.path, cwd) if row else ""
    name = await controller.ask(TextQuestion("History of a file", advice, "show", default))
    if name == "":
        name = await choose_file(controller)
    if name:
        await _show(controller, Subject("file", name))


@action("Look back", "I", "Command history")
async def runs(controller: SessionController) -> None:
    """A command's or test's runs, and where it turned."""
    advice = "Some words of a command, such as pytest, or the name of a test."
    default = _command_of(controller.timeline.current)  # at once, or typing would press keys
    if text := await controller.ask(TextQuestion("Runs of a command", advice, "show", default)):
        await _show(controller, Subject("command", text))


@action("Look back", "equals_sign", "Diff")
async def diff(controller: SessionController) -> None:
    """Compare two selected outputs, or a run with the last."""
    lines, session = controller.timeline.chosen(), controller.session
    ids = [id for line in lines if not isinstance(line, Block) and (id := id_of(line))]
    if len(lines) == 1 and isinstance(run := lines[0], Part | Delegated) and run.id:
        answer = controller.view_model.outline.answer
        ids[:0] = await in_thread(lambda: _run_before(controller, run, answer))
    if len(ids) != 2:
        raise RecallError(
            "there is no earlier run to compare with; "
            f"select two outputs with {press(controller, 'select')}"
        )
    text = await in_thread(partial(histories.diff_of, session, *ids))
    controller.detail.compare(ids[0], ids[1], text)


@action("Look back", "at", "Context then")
async def moment(controller: SessionController) -> None:
    """The context as it was at this row."""
    line = controller.line
    if isinstance(line, Delegated):
        raise RecallError(f"this row is in another file; {press(controller, 'subagent')} opens it")
    if not (newest := line.last if isinstance(line, Block | Turn) else message_of(line)):
        raise RecallError("this row is no moment of the session; choose a turn or a message")
    await open_moment(controller, newest.id)


@action("Look back", "less_than_sign", "Dropped")
async def dropped(controller: SessionController) -> None:
    """What a compaction dropped; again, the one before."""
    messages = controller.session.history.messages
    summaries = [m for m in messages if m.role == "summary" and m.place != "abandoned"]
    if not summaries:
        raise RecallError("the host has not compacted this session")
    shown, line = controller.arrangement.question, controller.timeline.current
    if isinstance(shown, Message):
        earlier = [summary for summary in summaries if summary.number < shown.number]
        chosen = (earlier or summaries)[-1]
    else:  # the one that took this row away, or else the newest
        number = message.number if line and (message := message_of(line)) else len(messages)
        chosen = next((one for one in summaries if one.number >= number), summaries[-1])
    await _show(controller, chosen)
    if len(summaries) > 1:
        place = f"compaction {summaries.index(chosen) + 1} of {len(summaries)}"
        keys = f"{press(controller, 'dropped')} shows another"
        controller.status.say(dotted([Text(place, "bold"), Text(keys, MUTED)]))


async def open_moment(controller: SessionController, target: str) -> None:
    def read(job: Job) -> tuple[Moment, ViewModel]:
        then = session_at(controller.present.session, target, job.progress)
        return then, build_view_model(then, Arrangement.at_first(then.view))

    controller.show_moment(*await controller.wait_for(f"Going back to {target}", read))


async def _show(controller: SessionController, question: Question) -> None:
    origin, now = controller.timeline.current, controller.arrangement
    with controller.status.busy("Looking back"):
        answer = await in_thread(partial(answer_to, controller.session, question, None))
    if isinstance(question, Subject) and not answer.lines:
        raise question.not_found()
    if now.question is None:
        controller.origin = origin
    await controller.arrange(replace(now.filtered(), question=question, by_size=False), answer)
    controller.timeline.select([])
    at = controller.view_model.outline.find(key_of(_first_look(answer, origin)))
    controller.timeline.move_to(at or 0, centre=True)
    if controller.pane is controller.detail:
        controller.switch_pane()


def _first_look(answer: Answer, origin: Line | None) -> Line:
    """Where the cursor starts: a command's first failure, the row asked about, or a likely row."""
    if not (trail := answer.trail):
        return next((line for line in answer.lines if line in answer.indented), answer.lines[0])
    asked = origin if isinstance(origin, Part) and origin in answer.steps else None
    if asked and trail.subject.kind == "command" and answer.steps[asked].touch.kind != "run":
        asked = None
    turned = {turning.after for turning in trail.turnings if turning.is_failure}
    earlier = answer.lines[: answer.lines.index(asked) + 1] if asked else answer.lines
    failures = [line for line in earlier if answer.steps.get(line) in turned]
    edits = [line for line, step in answer.steps.items() if step.touch.kind in _CHANGES]
    if trail.subject.kind == "file" and edits and not asked:
        return edits[-1]
    last = next(line for line in reversed(answer.lines) if line in answer.indented)
    failed = [line for line, step in answer.steps.items() if step.touch.result == "failed"]
    return failures[-1] if failures else asked or (failed[-1] if failed else last)


def _command_of(line: Line | None) -> str:
    return histories.command_of(line.call) if isinstance(line, Part) and line.call else ""


def _run_before(
    controller: SessionController, run: Part | Delegated, answer: Answer | None
) -> list[str]:
    if answer and answer.trail and answer.trail.subject.kind == "command":
        return answer.trail.run_before(run.id)
    if not (command := _command_of(run)):
        return []
    with closing(histories.trail_of(controller.session, Subject("command", command))) as trail:
        return trail.run_before(run.id)
