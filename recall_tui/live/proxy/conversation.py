"""One steered session: before each request, the policy and the notes; then the view."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

from recall_tui.core.errors import RecallError
from recall_tui.core.history import History
from recall_tui.core.messages import Message
from recall_tui.core.operations import Quote
from recall_tui.core.reasoning import START
from recall_tui.core.view import View
from recall_tui.core.wording import first_few
from recall_tui.hosts.calls.tools import refers_back
from recall_tui.hosts.providers.base import UNSETTLED_MESSAGES, Piece, Wire, unmarked
from recall_tui.live.error_log import explain
from recall_tui.live.proxy.batches import Batches
from recall_tui.live.proxy.matcher import FingerprintCache, Match, match
from recall_tui.live.proxy.notes import Notes
from recall_tui.live.proxy.renderer import RequestRenderer
from recall_tui.session.files import base_file
from recall_tui.session.session import Session
from recall_tui.session.steered import SteeredSession
from recall_tui.store import extensions
from recall_tui.store.live_state import Carried, LiveState
from recall_tui.store.settings import Mode

UNCHANGED = "a request went out unchanged"
_FILE_LAG_SECONDS = 0.3  # a host may send a request before it has saved what is in it

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Extension:
    """What a host's extension says of the session of a request."""

    name: str  # under which it is attached
    mode: Mode | None = None  # that of its `run`; None if it is installed
    missed: bool = False  # it has sent a request with no thinking, which we did not see

    @property
    def is_installed(self) -> bool:
        return self.mode is None


class _FileLags(Exception):
    """The host's file may be behind its request. Unlock, wait a moment, and start again."""


@dataclass(slots=True)
class _Request:
    wire: Wire
    messages: list[Any]
    is_turn: bool
    adds_tools: bool
    # Matching is most of the work, so it is done on first use, and again if the session changes.
    matched: tuple[list[Piece], Match] | None = None
    waited_for: set[str] = field(default_factory=set)
    # What its rendering lacks of the plan: the ids that were not found, and quotes that come later.
    lacks: tuple[tuple[str, ...], tuple[Quote, ...]] = ((), ())

    def wait_once_for(self, what: str) -> None:
        """Has the rendering start again after a pause, unless it already has for this reason."""
        if what not in self.waited_for:
            self.waited_for.add(what)
            self.matched = None
            raise _FileLags


@dataclass(frozen=True, slots=True)
class _RenderedPrefix:
    """The start of an earlier request, with every edit in it. Most requests only add to it."""

    original: list[Any]
    shown: list[Any] | None  # None if nothing was edited
    basis: object  # all else that the edits depend on

    def starts(self, messages: list[Any]) -> bool:
        return messages[: len(self.original)] == self.original

    def applied_to(self, messages: list[Any]) -> list[Any]:
        return messages if self.shown is None else self.shown + messages[len(self.original) :]


@dataclass(slots=True)
class _Fallback:
    """Remembers the last valid rendering, to send in place of one that breaks a provider's rule."""

    _original: list[Any] | None = None
    _shown: list[Any] | None = None

    def checked(self, wire: Wire, original: list[Any], shown: list[Any]) -> tuple[list[Any], str]:
        """The messages to send and, if they are not `shown`, what the person has to be told."""
        if not (fault := _introduced(wire, original, shown)):
            self._original, self._shown = original, shown
            return shown, ""
        cause = f"in the plan's version, {fault}"
        earlier = self._continued(original)
        if earlier and not _introduced(wire, original, earlier):
            return earlier, f"a request went out without the newest changes: {cause}"
        return original, f"{UNCHANGED}: {cause}"

    def _continued(self, original: list[Any]) -> list[Any] | None:
        """The last valid rendering with what the host has appended since, if that is all it did."""
        before, shown = self._original, self._shown
        if before is None or shown is None or shown is before:
            return None
        if list(map(unmarked, original[: len(before)])) != list(map(unmarked, before)):
            return None
        added = original[len(before) :]
        return [*map(unmarked, shown), *added] if added else shown


class Conversation:
    """Its requests are rendered one at a time."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.steered = SteeredSession(session)
        self.live = LiveState(session.path, session.settings.mode)
        self._lock = threading.Lock()
        self._fingerprints = FingerprintCache(session.bodies)
        self._prefix: _RenderedPrefix | None = None
        self._fallback = _Fallback()
        self._notes = Notes(session)
        self.batches = Batches(session)
        self._extension: Extension | None = None
        # The notice last announced, and whether it was a failure. None while we do not steer.
        self._notice: tuple[str, bool] | None = None
        self._openings: set[int] = set()  # a hash of how each unmatched request began
        self._last_sent: object = None  # what the plan was last told has gone out
        self._may_be_fork = True
        self._adds_tools = False

    @cached_property
    def base_file(self) -> Path | None:
        return base_file(self.session)

    @property
    def is_behind(self) -> bool:
        """Its file has no message yet, as when a fork has still to be copied."""
        if self._may_be_fork:
            self._caught_up(lambda: None)
        return self._may_be_fork and not self.session.history.messages

    def takes_requests_of(self, extension: Extension | None) -> bool:
        """A proxy, which has no extension, leaves alone what the service has rendered already."""
        if extension is None:
            return not extensions.has_rendered(self.session.path)
        with self._lock:
            if not self._extension or self._extension.name != extension.name:
                self._notice = None
            self._extension = extension
            self.live = LiveState(self.session.path, extension.mode or self.session.settings.mode)
        return self.session.settings.enabled

    def render(
        self, wire: Wire, messages: list[Any], is_turn: bool, adds_tools: bool = False
    ) -> list[Any] | None:
        """The messages as the view shows them; the same list if that changes nothing, and None
        if they are another conversation's."""
        request = _Request(wire, messages, is_turn, adds_tools)
        return self._caught_up(lambda: self._render(request))

    def history_as_base(self, offset: int) -> History:
        with self._lock:
            return self.steered.history_as_base(offset)

    def render_as_base(self, wire: Wire, messages: list[Any], offset: int) -> list[Any]:
        """A later session's messages, of which our file holds the first, up to `offset`."""
        with self._lock:
            self.session.refresh()
            view, written = self.steered.views_as_base(offset)
            notes = self._notes.visible()
            if not (notes or any(v.hidden or v.blocks or v.quotes for v in (view, written))):
                return messages
            pieces = wire.pieces(messages)
            found = self._match(wire, pieces, written)
            notes = {k: v for k, v in notes.items() if view.history.by_key.get(k) in found.pieces}
            edits = RequestRenderer(pieces, found, view, written, self._fingerprints, notes).edits
            shown = wire.edited(messages, pieces, edits) if edits else messages
            shown, refused = _Fallback().checked(wire, messages, shown)
            self.set_notice(refused, failed=bool(refused))
            return shown

    def set_notice(self, text: str = "", failed: bool = False) -> None:
        if (text, failed) != self._notice:
            self.live.announce(text, failed, self._extension.name if self._extension else "")
            self._notice = text, failed
        if failed:
            self._last_sent = None
            self.steered.note_sent((), known=False)
            if text.startswith(UNCHANGED):
                self.live.save_carried(Carried())

    def close(self) -> None:
        self.batches.cancel()
        # If the service ends while a reply is on its way, that reply is still bound to our request.
        self.release(unless_busy=bool(self._extension and self.live.presence()))

    def release(self, unless_busy: bool = False) -> None:
        """The host has left the session. Its next request takes it up again."""
        with self._lock:
            if self._notice is None or (unless_busy and self._awaits_reply()):
                return
            self._notice = self._last_sent = self._prefix = None
            if self.live.is_ours():  # otherwise another proxy has taken the session over
                with suppress(RecallError):
                    self.steered.note_unsteered()
                self.live.withdraw()

    def announce(self) -> None:
        """Show the session as steered, even before a request has been matched to it."""
        self._caught_up(lambda: self.set_notice() if self._notice is None else None)

    def _caught_up(self, work: Callable[[], Result]) -> Result:
        """Does the work under the lock, on the session as it is now. It waits unlocked."""
        while True:
            with suppress(_FileLags), self._lock:
                self._catch_up()
                return work()
            time.sleep(_FILE_LAG_SECONDS)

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
            if self.steered.is_being_copied():
                raise _FileLags
            self._may_be_fork = False
            if self.steered.inherit_plan():
                self._notes = Notes(session)
        self.steered.keep_cut_blocks()
        self.steered.open_uncompacted()

    def _render(self, request: _Request) -> list[Any] | None:
        if _ends_in_reference(request.wire, request.messages):
            request.wait_once_for("a repeated read")  # the first may be hidden, and has to return
        prefix = self._prefix if self._prefix and self._prefix.starts(request.messages) else None
        if not prefix and not self._matched(request)[1].is_this_session:
            return None
        policy_notice = self._steer(request) if request.is_turn else ""
        if not (self._extension and self._extension.is_installed):  # or else a hook gives it
            self._notes.consider_recap()
        notes = self._notes.visible()
        shown, shortfall = self._with_view(request, prefix, notes)
        shown, refused = self._fallback.checked(request.wire, request.messages, shown)
        if refused:
            self._prefix = None
            self.set_notice(refused, failed=True)
        elif request.is_turn:
            self._note_sent(request, notes, complete=not shortfall)
            self.set_notice(policy_notice or shortfall)
        return shown

    def _with_view(
        self, request: _Request, prefix: _RenderedPrefix | None, notes: dict[str, str]
    ) -> tuple[list[Any], str]:
        """The messages, and a notice of what the plan hides that could not be found in them."""
        if prefix and prefix.basis == self._basis(request.wire, notes):
            return prefix.applied_to(request.messages), ""
        shown, shortfall = self._render_whole(request, notes)
        if shortfall and (shortfall, False) != self._notice:
            request.wait_once_for("a rewind")
        return shown, shortfall

    def _steer(self, request: _Request) -> str:
        """Let the policy prune and nudge, as the mode allows. Gives its notice, if it has one."""
        session, mode = self.session, self.live.mode()
        if mode == "manual":
            return ""
        revision = session.revision
        try:
            notice = self.batches.advance(mode == "agent", has_keys=not self._extension)
        except Exception as error:  # the plan so far has to go out, or the request may not fit
            notice = f"the policy could not run: {explain(error)}"
        if session.revision != revision:
            request.matched = None
        if mode == "agent" and session.settings.tools.settings.nudge_enabled:
            self._notes.consider_nudge(lambda: self._result_to_nudge_after(request))
        return notice

    def _result_to_nudge_after(self, request: _Request) -> Message | None:
        pieces, found = self._matched(request)
        if _ends_in_result(pieces) and not _newest_result(pieces, found):
            request.wait_once_for("the newest result")
        return _newest_result(pieces, found)

    def _basis(self, wire: Wire, notes: dict[str, str]) -> object:
        return wire, self.session.view, self.session.written_view, notes

    def _render_whole(self, request: _Request, notes: dict[str, str]) -> tuple[list[Any], str]:
        wire, messages = request.wire, request.messages
        pieces, found = self._matched(request)
        view, written = self.session.view, self.session.written_view
        basis = self._basis(wire, notes)
        rendering = RequestRenderer(pieces, found, view, written, self._fingerprints, notes)
        edits, self._prefix = rendering.edits, None
        request.lacks = tuple(rendering.left_out), tuple(rendering.waiting)
        shown = wire.edited(messages, pieces, edits) if edits else messages
        last_edit = max((*edits.dropped, *edits.rewritten, *edits.added), default=0)
        settled = len(messages) - UNSETTLED_MESSAGES
        ends_alike = shown[-UNSETTLED_MESSAGES:] == messages[settled:]
        edits_settled = last_edit < len(pieces) and pieces[last_edit].message + 1 < settled
        if rendering.complete and edits_settled and ends_alike:
            start = shown[:-UNSETTLED_MESSAGES] if edits else None
            self._prefix = _RenderedPrefix(messages[:settled], start, basis)
        if not rendering.left_out:
            return shown, ""
        missing = first_few(rendering.left_out)
        return shown, f"{missing} could not be found in the host's request; `write` applies all"

    def _matched(self, request: _Request) -> tuple[list[Piece], Match]:
        if request.matched is None:
            pieces = request.wire.pieces(request.messages)
            found = self._match(request.wire, pieces, self.session.written_view)
            if not found.opens_alike and self._notice and self._opens_anew(pieces):
                request.wait_once_for("a compaction")
            request.matched = pieces, found
        return request.matched

    def _match(self, wire: Wire, pieces: list[Piece], written: View) -> Match:
        if self._fingerprints.bodies is not self.session.bodies:
            self._fingerprints = FingerprintCache(self.session.bodies)
        return match(wire, pieces, written, self._fingerprints)

    def _opens_anew(self, pieces: list[Piece]) -> bool:
        """True only the first time that a request begins like this."""
        before_reply = takewhile(lambda piece: piece.side != "assistant", pieces)
        opening = hash(tuple(piece.text for piece in before_reply))
        is_new = opening not in self._openings
        self._openings.add(opening)
        return is_new

    def _note_sent(self, request: _Request, notes: dict[str, str], complete: bool) -> None:
        """Tell the plan what later replies are bound to. A write needs that for their reasoning."""
        session = self.session
        if self._extension and self._extension.missed:
            self.steered.note_missed()
            self._last_sent = None
        self._adds_tools |= request.adds_tools  # a request for a title, with none, may come later
        own = {*notes, START} if self._adds_tools else set(notes)
        sent = session.view, session.written_view, own, request.lacks
        if sent == self._last_sent:
            return
        known = _has_last_reply(*self._matched(request)) or not session.history.has_signed
        if not known:
            request.wait_once_for("the last reply")
        self.steered.note_sent(own, complete and known)
        self.steered.note_carried(*request.lacks)
        self._last_sent = (
            (session.view, session.written_view, own, request.lacks) if known else None
        )


def _ends_in_result(pieces: list[Piece]) -> bool:
    said = next((piece for piece in reversed(pieces) if piece.side != "host"), None)
    return said is not None and said.kind == "output"


def _ends_in_reference(wire: Wire, messages: list[Any]) -> bool:
    """Whether a new result only says that an earlier read still holds."""
    latest = reversed(wire.pieces(messages[-UNSETTLED_MESSAGES:]))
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


def _introduced(wire: Wire, original: list[Any], shown: list[Any]) -> str:
    """A fault that the host's own request does not have."""
    if shown is original or not (faults := Counter(wire.faults(shown))):
        return ""
    return next(iter(faults - Counter(wire.faults(original))), "")
