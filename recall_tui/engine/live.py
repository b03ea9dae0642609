"""A request goes in as the host made it, and comes out showing its session's view.

The session is the host's own file, so the TUI, the commands and the agent's tools share its plan.

live_finding    which session a request comes from
live_matching   which piece of it is which part of the history
live_rendering  the edits that make it show the view
live_notes      nudges, and the anchor after a compaction
live_tools      what the agent's tools do
live_callers    which session has called one
steering        the mode and the proxy's presence, shared with other processes
"""

import json
import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

import orjson

from recall_tui.core.history import Message
from recall_tui.core.tokens import Tally
from recall_tui.engine import live_finding, live_notes, pruning, steering
from recall_tui.engine.live_matching import UNIQUE_ID_LENGTH, Match, Prints, match
from recall_tui.engine.live_rendering import RequestRendering
from recall_tui.engine.session import Session
from recall_tui.errors import RecallError
from recall_tui.formats.wire import Piece, Wire
from recall_tui.formats.wire_anthropic import AnthropicWire
from recall_tui.formats.wire_chat import ChatWire
from recall_tui.formats.wire_responses import ResponsesWire
from recall_tui.settings import Settings

log = logging.getLogger("recall_tui.live")

_WIRES = {
    "/messages": AnthropicWire(),
    "/chat/completions": ChatWire(),
    "/responses": ResponsesWire(),
}
# These carry the conversation too. They show the plan, but never set the policy off.
_SIDE_ROUTES = ("/count_tokens", "/input_tokens", "/compact")
_MOST_OPEN = 16
_FILE_LAG_SECONDS = 0.3
_CALLS_LOOKED_FOR = 3


@dataclass(frozen=True, slots=True)
class Request:
    route: str  # the URL's path
    body: bytes = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # names in lower case
    file: Path | None = None  # the session, if the host itself has named it


def wire_of(route: str) -> Wire | None:
    for ending in _SIDE_ROUTES:
        route = route.removesuffix(ending)
    return next((wire for ending, wire in _WIRES.items() if route.endswith(ending)), None)


class Conversation:
    """One steered session. Its requests are rendered one at a time."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._lock = threading.Lock()
        self._prints = Prints(session.bodies)
        self._nudges = live_notes.Nudges()
        self._anchor = ("", "")  # a summary's key, and the text that follows it
        self._told: tuple[str, bool] | None = None
        self._openings: set[int] = set()
        self._saved: Tally | None = None

    def render(
        self, wire: Wire, messages: list[Any], pieces: list[Piece], is_turn: bool
    ) -> list[Any] | None:
        """The messages as the view shows them; the same list if that changes nothing, and None
        if they are another conversation's."""
        with self._lock:
            session = self.session
            session.refresh()
            found = self._match(wire, pieces)
            if not found.opens_alike and self._told and self._opens_anew(pieces):
                time.sleep(_FILE_LAG_SECONDS)  # the host may have compacted, and not yet said so
                if session.refresh():
                    found = self._match(wire, pieces)
            if not found.is_this_session:
                return None
            mode, setback = steering.mode(session), ""
            if is_turn and mode != "manual":
                setback = self._run_policy(only_if_full=mode == "agent")
                if self._prints.bodies is not session.bodies:  # it has read the file anew
                    found = self._match(wire, pieces)
            notes = self._notes(found, pieces, mode == "agent", is_turn)
            view = session.view
            rendering = RequestRendering(
                pieces, found, view, session.plan.written, self._prints, notes
            )
            if is_turn:
                self.tell(setback or _shortfall(rendering.left_out))
                if view.saved != self._saved:
                    session.note_sent()
                    self._saved = view.saved
            return wire.edited(messages, pieces, rendering.edits) if rendering.edits else messages

    def tell(self, text: str = "", failed: bool = False) -> None:
        if (text, failed) != self._told:
            steering.announce(self.session, text, failed)
            self._told = text, failed

    def greet(self) -> None:
        if self._told is None:
            self.tell()

    def _match(self, wire: Wire, pieces: list[Piece]) -> Match:
        if self._prints.bodies is not self.session.bodies:
            self._prints = Prints(self.session.bodies)
        return match(wire, pieces, self.session.plan.written, self._prints)

    def _opens_anew(self, pieces: list[Piece]) -> bool:
        opening = takewhile(lambda piece: piece.side != "assistant", pieces)
        known = len(self._openings)
        self._openings.add(hash(tuple(piece.text for piece in opening)))
        return len(self._openings) > known

    def _run_policy(self, only_if_full: bool) -> str:
        """If the policy fails, the plan so far still has to go out, or the request may not fit."""
        try:
            pruning.steer(self.session, only_if_full=only_if_full)
        except Exception as error:
            return f"the policy could not run: {_cause(error)}"
        return ""

    def _notes(
        self, found: Match, pieces: list[Piece], nudging: bool, is_turn: bool
    ) -> dict[str, str]:
        session = self.session
        if nudging and session.settings.tools.settings.nudge_enabled:
            self._nudges.consider(session, _newest_result(found, pieces) if is_turn else None)
        else:
            self._nudges = live_notes.Nudges()
        notes = dict(self._nudges.standing)
        if summary := live_notes.fresh_summary(session.history):
            if self._anchor[0] != summary.key:
                self._anchor = summary.key, live_notes.anchor(session)
            notes[summary.key] = self._anchor[1]
        return notes


class Conversations:
    """Every session that one proxy has seen. Any thread may call any method."""

    def __init__(self, settings: Settings, fixed: Session | None = None) -> None:
        self._settings = settings
        self._fixed = Conversation(fixed) if fixed else None
        self._open: dict[Path, Conversation] = {}  # the one used last is last
        self._paths: dict[tuple[str, str], Path] = {}
        self._lock = threading.Lock()
        if self._fixed and settings.enabled:
            self._fixed.greet()

    def render(self, request: Request) -> bytes:
        """The body to send. Whatever goes wrong here, that is the original."""
        wire = wire_of(request.route)
        if wire is None or not self._settings.enabled:
            return request.body
        conversation = None
        try:
            conversation = self._named(request)
            body, encode = _decoded(request.body)
            messages = body.get(wire.field) if isinstance(body, dict) else None
            if not isinstance(messages, list):
                return request.body
            pieces = wire.pieces(messages)
            conversation = conversation or self._by_calls(pieces)
            is_turn = not request.route.endswith(_SIDE_ROUTES)
            shown = conversation.render(wire, messages, pieces, is_turn) if conversation else None
            outcome = (
                "no session's"
                if shown is None
                else "as it came"
                if shown is messages
                else "steered"
            )
            log.debug("%s, %d messages: %s", request.route, len(messages), outcome)
            if shown is None or shown is messages:
                return request.body
            return encode({**body, wire.field: shown})
        except Exception as error:
            self.report(request, _cause(error), conversation)
            return request.body

    def report(self, request: Request, cause: str, known: Conversation | None = None) -> None:
        """Say that the request went out as it came, even if its session could not be opened."""
        text = f"a request went out unchanged: {cause}"
        log.warning("%s", text)
        name = live_finding.named_in(request.headers)
        path = request.file or (self._paths.get(name) if name else None)
        with suppress(RecallError):
            if conversation := known or (self._open.get(path) if path else self._fixed):
                conversation.tell(text, failed=True)
            elif path:
                steering.announce(path, text, failed=True)

    def greet(self, request: Request) -> bool:
        """Show the request's session as steered. False while the host has yet to make its file."""
        with suppress(RecallError, OSError):
            if self._settings.enabled and (conversation := self._named(request)):
                conversation.greet()
                return True
        return not (request.file or live_finding.named_in(request.headers))

    def close(self) -> None:
        for conversation in filter(None, (self._fixed, *self._open.values())):
            steering.withdraw(conversation.session)

    def _named(self, request: Request) -> Conversation | None:
        name, fixed = live_finding.named_in(request.headers), self._fixed
        if request.file:
            return self._opened(request.file) if request.file.exists() else None
        if name is None or (fixed and name[1] == fixed.session.history.about.session_id):
            return fixed
        if name not in self._paths and (path := live_finding.by_id(*name)):
            self._paths[name] = path
        return self._opened(self._paths[name]) if name in self._paths else fixed

    def _by_calls(self, pieces: list[Piece]) -> Conversation | None:
        ids = [
            p.call_id for p in pieces if p.kind == "input" and len(p.call_id) >= UNIQUE_ID_LENGTH
        ]
        path = live_finding.by_calls(ids[-_CALLS_LOOKED_FOR:]) if ids else None
        return self._opened(path) if path else None

    def _opened(self, path: Path) -> Conversation:
        with self._lock:
            conversation = self._open.pop(path, None)
        conversation = conversation or Conversation(live_finding.opened(path, self._settings))
        with self._lock:
            if len(self._open) >= _MOST_OPEN:
                steering.withdraw(self._open.pop(next(iter(self._open))).session)
            return self._open.setdefault(path, conversation)


def _decoded(body: bytes) -> tuple[Any, Callable[[Any], bytes]]:
    """The value, and what encodes it again. A host that cuts an output short may leave half of an
    emoji in it, which orjson refuses, and which would end steering for the rest of the session."""
    try:
        return orjson.loads(body), orjson.dumps
    except orjson.JSONDecodeError:
        return json.loads(body), lambda value: json.dumps(value).encode()


def _newest_result(found: Match, pieces: list[Piece]) -> Message | None:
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


def _cause(error: Exception) -> str:
    """A library's message may quote the request, so only ours and the system's are passed on."""
    if isinstance(error, json.JSONDecodeError):
        return "it is not valid JSON"
    return (
        str(error)
        if isinstance(error, RecallError | OSError)
        else f"{type(error).__name__} in recall-tui"
    )
