"""Which changes have reached the agent, judged by what was sent, and how to deliver the rest."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from recall_tui.core.appended import is_answered, last_holder
from recall_tui.core.reports import Delivery, Staged
from recall_tui.session.state import SessionState
from recall_tui.store.live_state import Carried, LiveState, Presence
from recall_tui.transcript.discovery.steering import steering_of


def delivery_of(state: SessionState, live: bool) -> Delivery:
    """`live` says that a host is running on the session."""
    files = LiveState(state.path)
    presence = files.presence()
    steering = steering_of(state.path, state.format, live)
    changes, context = state.plan.staged(state.scale), state.scale(state.plan.written.tally)
    if presence:
        carried = files.carried()
        changes = list(_by_requests(state, changes, carried, retries=steering == "full"))
        is_whole = all(one.state == "sent" for one in changes)
        context = state.scale(state.view.tally) if is_whole else context - carried.saved
    elif steering == "append":
        changes = list(_by_hooks(state, changes))
    delivery = Delivery(steering, tuple(changes), context)
    advice = _advice(state, presence, steering, live) if delivery.count("staged") else ""
    return replace(delivery, advice=advice)


def _by_requests(
    state: SessionState, changes: list[Staged], carried: Carried, retries: bool
) -> Iterator[Staged]:
    sent, missed = ({_name(one) for one in listed} for listed in (carried.sent, carried.missed))
    for one in changes:
        if _name(one) in sent:
            yield replace(one, state="sent")
        else:
            yield replace(one, state="waiting") if retries and _name(one) not in missed else one
    # What has been taken back is no change to the file, but the latest request still had it.
    view = state.view
    planned = {one.id for one in changes} | {part.id for part in view.hidden}
    planned |= {f"b{number}" for number in view.steering.blocks}
    for one in carried.sent:
        if one.id not in planned and one.action != "repair":
            action = "discard" if one.action in ("quote", "restore") else "restore"
            yield Staged(action, one.id, one.title, -one.saved, "waiting" if retries else "staged")


def _name(change: Staged) -> tuple[str, str, str]:
    """What identifies a change. Its size does not, since that moves with each reported figure."""
    return change.action, change.id, change.title


def _by_hooks(state: SessionState, changes: list[Staged]) -> Iterator[Staged]:
    """The host's own file shows what it has appended, and a reply after that shows it was sent."""
    from recall_tui.pruning.plan.undelivered import additions  # slow to load

    history, covered, waiting = state.history, set[str](), set[str]()
    for one in additions(state.view, state.plan.written):
        covered |= one.changes
        if not ((last := last_holder(history, one.id)) and is_answered(history, last)):
            waiting |= one.changes
    for change in changes:
        is_due = change.id in covered and change.action not in ("discard", "extract")
        reached = replace(change, state="waiting" if change.id in waiting else "sent")
        yield reached if is_due else change
    for message, quote in state.view.appended_in_sight():
        label, size = quote.label, state.scale(quote.tally)
        is_sent = is_answered(history, message)
        yield Staged("quote", message.id, label, -size, "sent" if is_sent else "waiting")


def _advice(state: SessionState, presence: Presence | None, steering: str, live: bool) -> str:
    """What would deliver a change that is only staged."""
    host, write = state.reader.host, f"`recall-tui write {shlex.quote(str(state.path))}`"
    if presence and presence.notice:
        return presence.notice.text
    if not (live or presence):
        return f"{write} puts that into the file"
    advice = f"to deliver what is staged, quit {host.label}, run {write} and resume"
    if presence or not host.launcher:
        return advice
    advice += f", or resume under `recall-tui run -- {host.programs[0]}`"
    if host.installer and steering == "none":
        advice += f"; see also `recall-tui install {host.name}`, which needs no wrapper"
    return advice
