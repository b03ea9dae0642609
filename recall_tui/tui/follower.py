"""Keeps the screen in step with what others do: the host, the service, the policy and the agent."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from rich.text import Text

from recall_tui.core.errors import RecallError
from recall_tui.core.history import Problem
from recall_tui.core.operations import Hide
from recall_tui.core.wording import local_time
from recall_tui.session.diagnosis import last_error
from recall_tui.session.secrets import find_secrets
from recall_tui.store.ledger import Step
from recall_tui.store.settings import Settings
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.controller import SessionController
from recall_tui.tui.text import count, dotted, saving
from recall_tui.tui.timeline.watcher import Activity, watch

_RECOUNT_SECONDS = 5.0
_GIVE_WAY_SECONDS = 0.05
_REFUSED = "The provider refused the last request. “Problems” has the way out."
_STAGES = {"index": "indexing", "download": "downloading the model", "embed": "embedding"}


class Follower:
    def __init__(self, controller: SessionController, redraw: Callable[[], None]) -> None:
        self._controller, self._redraw = controller, redraw
        self._last_step = max((step.time for step in controller.session.steps), default=0.0)
        self._examined: object = None  # the state in which the file was last checked for problems
        self._stopped = threading.Event()
        self._scanned = False  # for secrets, all of it once; then only what is appended

    def begin(self) -> None:
        for work in (self._watch, self._prepare):
            threading.Thread(target=work, name="recall-follower", daemon=True).start()

    def end(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        watch(self._controller.session, self._stopped, self._tell)

    def _tell(self, activity: Activity) -> None:
        with suppress(RuntimeError):  # the app has quit
            self._controller.timeline.call_later(self._receive, activity)

    def _prepare(self) -> None:
        """Exact counts, secrets and the search index are wanted, but nothing waits for them."""
        session, closed = self._controller.session, self._stopped

        def give_way(done: int, total: int) -> None:
            if self._controller.changing.locked():  # the person is waiting for that
                closed.wait(_GIVE_WAY_SECONDS)
            if closed.is_set():
                raise RecallError("the session was closed")

        with suppress(RecallError, OSError):
            counted = session.count_tokens(give_way)
            give_way(0, 0)
            find_secrets(session, give_way)
            self._scanned = True
            with suppress(RuntimeError):  # the app has quit
                self._controller.timeline.call_later(self._mark_secrets)
            session.start_indexing(self._note_index_progress)
            while not counted and not closed.wait(_RECOUNT_SECONDS):
                counted = session.count_tokens(give_way)

    def _mark_secrets(self) -> None:
        controller, timeline = self._controller, self._controller.timeline

        async def mark() -> None:
            findings = await in_thread(partial(find_secrets, controller.session))
            found = {message for finding in findings for message in finding.messages}
            if found and not timeline.with_secrets:
                said = f"{count(len(findings), 'secret')} may be in this session"
                controller.status.say(f"{said}; see “Secrets” in the palette.", "yellow")
            if found != timeline.with_secrets:
                timeline.with_secrets = found
                timeline.redraw()

        if self._scanned:
            start(timeline, mark, timeline.log)

    def _note_index_progress(self, stage: str, done: int, total: int) -> None:
        doing = _STAGES.get(stage) if done < total else None
        self._controller.index_progress = f"{doing} {done / total:.0%}" if doing else ""

    def _receive(self, activity: Activity) -> None:
        controller = self._controller
        before, controller.activity = controller.activity, activity
        notice = activity.presence.notice if activity.presence else None
        if activity.error and activity.error != before.error:
            controller.status.show_error(activity.error)
        elif (refusal := activity.refusal) and refusal != before.refusal:
            at = local_time(refusal.time, "%H:%M")
            controller.status.say(f"✗ Refused by the provider at {at}: {refusal.cause}", "red")
        elif notice and notice != (before.presence.notice if before.presence else None):
            lead = "✗ " if notice.failed else ""
            controller.status.say(lead + notice.text, "red" if notice.failed else "yellow")
        elif (
            before.presence
            and not activity.presence
            and not activity.error
            and controller.view_model.staged
        ):
            controller.status.say(
                "Steering has stopped: nothing is hidden until you write.", "yellow"
            )
        elif (before.error and not activity.error) or _has_recovered(before, activity):
            controller.status.say()
        self._redraw()
        if not activity.error:
            start(controller.timeline, self._catch_up, controller.status.show_error)

    async def _catch_up(self) -> None:
        controller, session = self._controller, self._controller.session
        await controller.sync(follow=True)
        self._mark_secrets()
        step = next(reversed(session.steps), None)
        if step and step.time > self._last_step:
            self._last_step = step.time
            ours = controller.changing.locked() or step.time <= controller.changed_at
            if not ours and (news := _news(step, session.settings)):
                controller.status.say(news)
        live = controller.activity.live
        # A check walks the whole context, so a plain append does not start one.
        state = session.history, step, live, await in_thread(partial(last_error, session))
        if state != self._examined:
            self._examined = state
            was_refused = _is_refused(controller.problems)
            controller.problems = await in_thread(lambda: session.problems(live))
            if _is_refused(controller.problems) and not (
                was_refused or controller.activity.refusal
            ):
                controller.status.show_error(_REFUSED)
            self._redraw()


def _is_refused(problems: list[Problem]) -> bool:
    return any(problem.kind == "provider-error" for problem in problems)


def _has_recovered(before: Activity, now: Activity) -> bool:
    """Steering is back, or whole again, so what was said of it no longer holds."""
    was_short = before.presence.notice is not None if before.presence else before.revision >= 0
    return was_short and now.presence is not None and now.presence.notice is None


def _news(step: Step, settings: Settings) -> Text | None:
    if settings.prune_notification == "off":
        return None
    who = "another window" if step.by == "person" else f"the {step.by}"
    detailed = settings.prune_notification == "detailed"
    what = Text.assemble((who, "bold magenta"), f": {step.label}" if detailed else "")
    notes = [op.note for op in step.operations if isinstance(op, Hide) and op.note]
    kept = notes[0] if notes and settings.tools.extract.show_distillation else ""
    return dotted([what, saving(step.saved, past=True), " ".join(kept.split())])
