"""One steered session: before each request, the policy and the notes; then the view."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from recall_tui.core.history import Message
from recall_tui.core.reasoning import START
from recall_tui.errors import RecallError
from recall_tui.hosts.tools import refers_back
from recall_tui.live.batches import Batches
from recall_tui.live.failures import explain
from recall_tui.live.fallback import Fallback
from recall_tui.live.matcher import FingerprintCache, Match, match
from recall_tui.live.notes import Notes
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
        self._fallback = Fallback()
        self._notes = Notes(session)
        self._batches = Batches(session)
        self._told: tuple[str, bool] | None = None
        self._openings: set[int] = set()
        self._noted: object = None
        self._may_be_fork = True
        self._adds_tools = False

    @cached_property
    def base_file(self) -> Path | None:
        return self.session.lineage.base_file()

    @property
    def is_behind(self) -> bool:
        """Its file has no message yet, as when a fork has still to be copied."""
        if self._may_be_fork:
            with self._lock:
                self._catch_up()
        return self._may_be_fork and not self.session.history.messages

    def render(
        self, wire: Wire, messages: list[Any], is_turn: bool, adds_tools: bool = False
    ) -> list[Any] | None:
        """The messages as the view shows them; the same list if that changes nothing, and None
        if they are another conversation's."""
        with self._lock:
            session, head = self.session, self._head
            if _ends_in_reference(wire, messages):  # the read that it points at may have to return
                time.sleep(_FILE_LAG_SECONDS)
            self._catch_up()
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

            def newest_result() -> Message | None:
                pieces, found = aligned()
                if _ends_in_result(pieces) and not _newest_result(pieces, found):
                    time.sleep(_FILE_LAG_SECONDS)  # a host may save a result after it has sent it
                    self._catch_up()
                    aligned.cache_clear()
                return _newest_result(*aligned())

            if is_turn and mode == "agent" and session.settings.tools.settings.nudge_enabled:
                self._notes.consider_nudge(newest_result)
            self._notes.consider_anchor()
            notes = self._notes.visible()
            basis = wire, session.view, session.written_view, notes
            if head and head.basis == basis:
                shown = (
                    messages if head.shown is None else head.shown + messages[len(head.original) :]
                )
                shortfall = ""
            else:
                shown, shortfall = self._render_whole(wire, messages, *aligned(), notes, basis)
            if shortfall and (shortfall, False) != self._told:
                time.sleep(_FILE_LAG_SECONDS)  # the host may have rewound, and not yet said so
                self._catch_up()
                aligned.cache_clear()
                notes = self._notes.visible()
                basis = wire, session.view, session.written_view, notes
                shown, shortfall = self._render_whole(wire, messages, *aligned(), notes, basis)
            shown, refused = self._fallback.checked(wire, messages, shown)
            if refused:
                self._head = None
                self.tell(refused, failed=True)
            elif is_turn:
                self.tell(setback or shortfall)
                self._adds_tools |= adds_tools  # a request for a title, with none, may come later
                own = {*notes, START} if self._adds_tools else set(notes)
                self._note_sent(wire, own, not shortfall, aligned)
            return shown

    def render_as_base(self, wire: Wire, messages: list[Any], offset: int) -> list[Any]:
        """A later session's messages, of which our file holds the first, up to `offset`."""
        with self._lock:
            session = self.session
            session.refresh()
            view, written = session.lineage.view_as_base(offset), session.written_view
            notes = self._notes.visible()
            if not (notes or any(v.hidden or v.blocks or v.quotes for v in (view, written))):
                return messages
            pieces = wire.pieces(messages)
            found = self._match(wire, pieces)
            notes = {k: v for k, v in notes.items() if view.history.by_key[k] in found.pieces}
            edits = RequestRenderer(pieces, found, view, written, self._fingerprints, notes).edits
            shown = wire.edited(messages, pieces, edits) if edits else messages
            shown, refused = Fallback().checked(wire, messages, shown)
            self.tell(refused, failed=bool(refused))
            return shown

    def tell(self, text: str = "", failed: bool = False) -> None:
        if (text, failed) != self._told:
            self.session.live.announce(text, failed)
            self._told = text, failed
        if failed:
            self._noted = None
            self.session.note_sent((), known=False)

    def close(self) -> None:
        self._batches.cancel()
        self.release()

    def release(self, unless_busy: bool = False) -> None:
        """The host has left the session. Its next request takes it up again."""
        with self._lock:
            if self._told is None or (unless_busy and self._awaits_reply()):
                return
            self._told = self._noted = self._head = None
            if self.session.live.is_ours():  # otherwise another proxy has taken the session over
                with suppress(RecallError):
                    self.session.note_unsteered()
                self.session.live.withdraw()

    def greet(self) -> None:
        with self._lock:
            self._catch_up()
            if self._told is None:
                self.tell()

    def _awaits_reply(self) -> bool:
        with suppress(RecallError):
            self.session.refresh()
        spoken = (m for m in reversed(self.session.history.context) if m.role != "note")
        last = next(spoken, None)
        return last is not None and (last.role != "assistant" or last.awaits_result)

    def _catch_up(self) -> None:
        """Take in what the host has done, forks and rewinds included."""
        session = self.session
        session.refresh()
        # A fork's file may be there a moment before its messages are.
        history = session.history
        replied = (message.role == "assistant" for message in history.messages)
        if self._may_be_fork and (history.about.base or any(replied)):
            self._may_be_fork = False
            if session.lineage.inherit_plan():
                self._notes = Notes(session)
        session.lineage.keep_cut_blocks()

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
        ends_alike = shown[-_UNSETTLED_MESSAGES:] == messages[settled:]
        early = last < len(pieces) and pieces[last].message + 1 < settled
        if rendering.complete and early and ends_alike:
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
            return self._batches.advance(only_if_full)
        except Exception as error:
            return f"the policy could not run: {explain(error)}"

    def _note_sent(
        self,
        wire: Wire,
        own: set[str],
        complete: bool,
        aligned: Callable[[], tuple[list[Piece], Match]],
    ) -> None:
        """Tell the plan what later replies are bound to. A write needs that for their reasoning."""
        session = self.session
        if (session.view, session.written_view, own, complete) == self._noted:
            return
        pieces, found = aligned()
        caught_up = _has_last_reply(pieces, found)
        if not caught_up and session.history.has_signed:
            time.sleep(_FILE_LAG_SECONDS)
            session.refresh()
            caught_up = _has_last_reply(pieces, self._match(wire, pieces))
        known = caught_up or not session.history.has_signed
        session.note_sent(own, complete and known)
        self._noted = (session.view, session.written_view, own, complete) if known else None


def _ends_in_result(pieces: list[Piece]) -> bool:
    said = next((piece for piece in reversed(pieces) if piece.side != "host"), None)
    return said is not None and said.kind == "output"


def _ends_in_reference(wire: Wire, messages: list[Any]) -> bool:
    latest = reversed(wire.pieces(messages[-_UNSETTLED_MESSAGES:]))
    results = takewhile(lambda piece: piece.side != "assistant", latest)
    return any(piece.kind == "output" and refers_back(piece.text) for piece in results)


def _newest_result(pieces: list[Piece], found: Match) -> Message | None:
    """The last result of the last reply, unless a prompt or a request to compact follows it."""
    if not _ends_in_result(pieces):
        return None
    replied = max((at for at, piece in enumerate(pieces) if piece.side == "assistant"), default=0)
    results = [part for part, at in found.parts.items() if part.kind == "output" and at > replied]
    return max((part.message for part in results), key=lambda m: m.number, default=None)


def _has_last_reply(pieces: list[Piece], found: Match) -> bool:
    """Whether the host's file has caught up with its request."""
    replies = [at for at, piece in enumerate(pieces) if piece.side == "assistant"]
    return not replies or any(replies[-1] in places for places in found.pieces.values())


def _shortfall(ids: list[str]) -> str:
    more = f" and {len(ids) - 3} more" if len(ids) > 3 else ""
    names = ", ".join(ids[:3]) + more
    return f"{names} could not be found in the host's request; `write` applies all" if ids else ""
