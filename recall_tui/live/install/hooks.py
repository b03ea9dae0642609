"""What an installed hook answers. Whatever goes wrong, the host is told nothing and carries on."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.hosts.hook_io import HookInput, read_input
from recall_tui.session.appending import hand_over
from recall_tui.session.compaction import recap_of, supply_compaction
from recall_tui.session.loader import open_session
from recall_tui.session.session import Session
from recall_tui.store import atomic, posix
from recall_tui.store.home import Home
from recall_tui.store.live_state import LiveState

HookEvent = Literal["recap", "words", "standing", "compact", "append"]


def answer(host: str, event: HookEvent, given: str) -> str:
    """A failure is kept for `install --check`, until a later call succeeds."""
    try:
        text = _answer(host, event, read_input(given))
    except Exception as error:
        with suppress(OSError, RecallError):
            file = _failure_file(host)
            Home.locate().prepare(file.parent)
            cause = str(error) if isinstance(error, RecallError) else repr(error)
            atomic.write_file(file, [cause.encode(errors="replace")])
        return ""
    if text:
        with suppress(OSError):
            _failure_file(host).unlink(missing_ok=True)
    return text


def last_failure(host: str) -> str:
    file = _failure_file(host)
    return file.read_text(errors="replace") if file.is_file() else ""


def opened(given: HookInput) -> Session:
    if not (address := given.path or given.session_id):
        raise RecallError("the host named no session")
    return open_session(address)


def _answer(host: str, event: HookEvent, given: HookInput) -> str:
    if given.is_subagent or not (given.path or given.session_id):
        return ""
    if event == "append":
        return _append(host, given) if given.path else ""
    with opened(given) as session:
        if event == "compact":
            return supply_compaction(session, given.first_kept, given.compacted)
        if (steered := LiveState(session.path).presence()) and steered.adds_recap:
            return ""
        return recap_of(session) if event == "recap" else recap_of(session, [event])


def _append(host: str, given: HookInput) -> str:
    """A host runs several hooks at once. They take turns, and those that come too late leave."""
    live, started = LiveState(Path(given.path)), psutil.Process().create_time()
    is_prompt = given.event == "UserPromptSubmit"
    with posix.locked(Home.locate().prepare(live.due_file.parent)):
        if live.presence():
            live.set_due("unconfirmed")  # the requests have it, but a later resume may not
            return ""
        if not live.due_file.exists() or not (live.due_file.stat().st_size or is_prompt):
            return ""
        with open_session(given.path, count=False) as session:
            return hand_over(session, hosts.installer_of(host).append_bytes, is_prompt, started)


def _failure_file(host: str) -> Path:
    return Home.locate().cache / "hooks" / f"{host}.failure"
