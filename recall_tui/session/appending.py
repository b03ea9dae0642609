"""Gives a host's hook the restores and notes that it is to append, each once."""

import time

from recall_tui.core.appended import arrived, holder, is_answered, last_holder
from recall_tui.pruning.plan.undelivered import additions
from recall_tui.session.session import Session
from recall_tui.store.live_state import LiveState

_SAME_EVENT_SECONDS = 2.0  # between the starts of the hooks that a host runs together


def hand_over(session: Session, room: int, is_prompt: bool, started: float) -> str:
    """The next pieces to append, up to `room` bytes. `started` is when the hook started.

    A piece that never reached the host's file, as when the person has interrupted the hook, is
    given again with a later prompt.
    """
    live, texts = LiveState(session.path), list[str]()
    lost_before = started - _SAME_EVENT_SECONDS if is_prompt else 0
    with session._state.exclusive():
        history, handed = session.history, live.handed()
        missing = {
            f"{mark.id} {mark.number}": text
            for one in additions(session.view, session.written_view)
            if not last_holder(history, one.id)
            for mark, text in one.pieces(session.bodies).items()
            if not holder(history, mark)
        }
        left = [name for name in missing if handed.get(name, -1) < lost_before]
        while left and (room := room - len(missing[left[0]].encode())) >= 0:
            texts.append(missing[name := left.pop(0)])
            handed[name] = time.time()
        live.save_handed({name: at for name, at in handed.items() if name in missing})
        # A prompt that is taken back before its reply takes what was appended with it.
        held = map(history.message, arrived(history).values())
        is_open = missing or any(m.place == "context" and not is_answered(history, m) for m in held)
        live.set_due("now" if left else "unconfirmed" if is_open else None)
    return "\n".join(texts)
