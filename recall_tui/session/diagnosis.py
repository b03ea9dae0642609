"""What to tell a person whose session is stuck: the last error, and the likeliest way on."""

from dataclasses import dataclass
from typing import Literal

from recall_tui.core.history import Problem
from recall_tui.core.reports import Unknown
from recall_tui.pruning.plan.pins import pin_name
from recall_tui.session.session import Session
from recall_tui.transcript.damage.request import last_failure
from recall_tui.transcript.unknown import unknown_in


@dataclass(frozen=True, slots=True)
class NextStep:
    """The likeliest way to get a session with problems going again."""

    action: Literal["repair", "prune", "settings", "handoff"]
    guesses: tuple[str, ...] = ()  # if the error names nothing: what to leave out, likeliest first
    pins: tuple[str, ...] = ()  # those that keep the repair from hiding a part

    @property
    def guessing(self) -> str:
        if not self.guesses:
            return ""
        listed = (f"\n  {at}. {guess}" for at, guess in enumerate(self.guesses, 1))
        return (
            "The error names no part. A repair leaves out the first of these, and after another "
            f"refusal the next:{''.join(listed)}\n"
        )


def next_step(session: Session, live: bool) -> NextStep | None:
    """None if there is no problem, or only such as neither stop the session nor have a repair."""
    found = session._state.faults(session.view, live)
    if any(fault.remedy for fault in found):
        guesses, view = next((fault.guesses for fault in found if fault.guesses), ()), session.view
        hidden = (p for fault in found if fault.remedy in ("hide", "discard") for p in fault.parts)
        pins = (pin_name(view, pin) for pin in map(view.pins.on_part, hidden) if pin)
        return NextStep("repair", guesses, tuple(dict.fromkeys(pins)))
    failure = last_failure(session._state.reader)
    if not (failure and any(fault.problem.kind == "provider-error" for fault in found)):
        return None
    if failure.error.is_overflow:
        return NextStep("prune")
    return NextStep("settings" if failure.error.is_about_settings else "handoff")


def unknown_content(session: Session) -> tuple[Unknown, ...]:
    return unknown_in(session.history)


def last_error(session: Session) -> Problem | None:
    """The provider's error that the session ends in, even one that is no fault of the file."""
    if failure := last_failure(session._state.reader):
        said = f"the last request failed: {failure.quotation}"
        return Problem(failure.record.line, "provider-error", said)
    return None
