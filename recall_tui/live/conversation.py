"""One steered session: before each request, the policy and the notes; then the view."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Any

from recall_tui.core.history import Message
from recall_tui.core.tokens import Tally
from recall_tui.errors import RecallError
from recall_tui.live.matcher import FingerprintCache, Match, match
from recall_tui.live.notes import Nudges, anchor, fresh_summary
from recall_tui.live.renderer import RequestRenderer
from recall_tui.protocols.base import Piece, Wire
from recall_tui.session import Session

_FILE_LAG_SECONDS = 0.3
_UNSETTLED_MESSAGES = 3  # hosts move their cache markers along the newest ones


@dataclass(frozen=True, slots=True)
class Head:
    """The start of an earlier request, with every edit in it. Most requests only add to it."""

    original: list[Any]
    shown: list[Any] | None  # None if nothing was edited
    basis: object  # all else that the edits depend on


class Conversation:
    """Its requests are rendered one at a time."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._lock = threading.Lock()
        self._fingerprints = FingerprintCache(session.bodies)
        self._head: Head | None = None
        self._nudges = Nudges()
        self._anchor = ("", "")  # a summary's key, and the text that follows it
        self._told: tuple[str, bool] | None = None
        self._openings: set[int] = set()
        self._saved: Tally | None = None

    def render(self, wire: Wire, messages: list[Any], is_turn: bool) -> list[Any] | None:
        """The messages as the view shows them; the same list if that changes nothing, and None
        if they are another conversation's."""
        with self._lock:
            session, head = self.session, self._head
            session.refresh()
            aligned = cache(lambda: self._align(wire, messages))
            if head and messages[: len(head.original)] != head.original:
                head = None
            if not head and not aligned()[1].is_this_session:
                return None
            mode, setback, revision = session.live.mode(), "", session.revision
            if is_turn and mode != "manual":
                setback = self._run_policy(only_if_full=mode == "agent")
            if session.revision != revision:
                aligned.cache_clear()
            notes = self._notes(
                mode == "agent", lambda: _newest_result(*aligned()) if is_turn else None
            )
            basis = wire, session.view, session.written_view, notes
            if head and head.basis == basis:
                shown = (
                    messages if head.shown is None else head.shown + messages[len(head.original) :]
                )
                shortfall = ""
            else:
                shown, shortfall = self._render_whole(wire, messages, *aligned(), notes, basis)
            if is_turn:
                self.tell(setback or shortfall)
                if (saved := session.view.saved) != self._saved:
                    session.note_sent()
                    self._saved = saved
            return shown

    def tell(self, text: str = "", failed: bool = False) -> None:
        if (text, failed) != self._told:
            self.session.live.announce(text, failed)
            self._told = text, failed

    def greet(self) -> None:
        if self._told is None:
            self.tell()

    def _render_whole(
        self, wire: Wire, messages: list[Any], pieces: list[Piece], found: Match,
        notes: dict[str, str], basis: object,
    ) -> tuple[list[Any], str]:  # fmt: skip
        view, written = self.session.view, self.session.written_view
        rendering = RequestRenderer(pieces, found, view, written, self._fingerprints, notes)
        edits, self._head = rendering.edits, None
        shown = wire.edited(messages, pieces, edits) if edits else messages
        last = max((*edits.dropped, *edits.rewritten, *edits.added), default=0)
        settled = len(messages) - _UNSETTLED_MESSAGES
        if rendering.complete and last < len(pieces) and pieces[last].message + 1 < settled:
            start = shown[:-_UNSETTLED_MESSAGES] if edits else None
            self._head = Head(messages[:settled], start, basis)
        return shown, _shortfall(rendering.left_out)

    def _align(self, wire: Wire, messages: list[Any]) -> tuple[list[Piece], Match]:
        pieces = wire.pieces(messages)
        found = self._match(wire, pieces)
        if not found.opens_alike and self._told and self._opens_anew(pieces):
            time.sleep(_FILE_LAG_SECONDS)  # the host may have compacted, and not yet said so
            if self.session.refresh():
                found = self._match(wire, pieces)
        return pieces, found

    def _match(self, wire: Wire, pieces: list[Piece]) -> Match:
        if self._fingerprints.bodies is not self.session.bodies:
            self._fingerprints = FingerprintCache(self.session.bodies)
        return match(wire, pieces, self.session.written_view, self._fingerprints)

    def _opens_anew(self, pieces: list[Piece]) -> bool:
        opening = takewhile(lambda piece: piece.side != "assistant", pieces)
        known = len(self._openings)
        self._openings.add(hash(tuple(piece.text for piece in opening)))
        return len(self._openings) > known

    def _run_policy(self, only_if_full: bool) -> str:
        """If the policy fails, the plan so far still has to go out, or the request may not fit."""
        try:
            self.session.policy.steer(only_if_full=only_if_full)
        except Exception as error:
            return f"the policy could not run: {cause_of(error)}"
        return ""

    def _notes(self, nudging: bool, newest: Callable[[], Message | None]) -> dict[str, str]:
        session = self.session
        if nudging and session.settings.tools.settings.nudge_enabled:
            self._nudges.consider(session, newest)
        else:
            self._nudges = Nudges()
        notes = dict(self._nudges.standing)
        if summary := fresh_summary(session.history):
            if self._anchor[0] != summary.key:
                self._anchor = summary.key, anchor(session)
            if self._anchor[1]:
                notes[summary.key] = self._anchor[1]
        return notes


def cause_of(error: Exception) -> str:
    """A library's message may quote the request, so only ours and the system's are passed on."""
    if isinstance(error, json.JSONDecodeError):
        return "it is not valid JSON"
    if isinstance(error, RecallError | OSError):
        return str(error)
    return f"{type(error).__name__} in recall-tui"


def _newest_result(pieces: list[Piece], found: Match) -> Message | None:
    """The last result that the file has too, unless a prompt or a request to compact follows."""
    said = next((piece for piece in reversed(pieces) if piece.side != "host"), None)
    if said is None or said.kind != "output":
        return None
    results = [part for part in found.parts if part.kind == "output"]
    return max((part.message for part in results), key=lambda m: m.number, default=None)


def _shortfall(ids: list[str]) -> str:
    more = f" and {len(ids) - 3} more" if len(ids) > 3 else ""
    names = ", ".join(ids[:3]) + more
    return f"{names} could not be found in the host's request; `write` applies all" if ids else ""
