"""A request goes in as the host made it, and comes out showing its session's view.

The session is the host's own file, so the TUI, the commands and the agent's tools share its plan.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
from cachetools import Cache, LRUCache

from recall_tui import hosts
from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import dumps, dumps_leniently, loads, loads_leniently, text_of
from recall_tui.hosts.providers.anthropic import AnthropicWire
from recall_tui.hosts.providers.anthropic_cache import with_breakpoint
from recall_tui.hosts.providers.base import Piece, Wire
from recall_tui.hosts.providers.chat import ChatWire
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.hosts.providers.responses import ResponsesWire
from recall_tui.live import session_lookup
from recall_tui.live.error_log import explain, log
from recall_tui.live.proxy.conversation import Conversation, Extension
from recall_tui.live.proxy.matcher import UNIQUE_ID_LENGTH
from recall_tui.live.proxy.reasoning import ThinkingFilter, has_our_tools
from recall_tui.session.loader import open_at
from recall_tui.session.session import Session
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import Settings
from recall_tui.usage.prompt_cache import breakpoint_text

LARGEST_REQUEST = 1 << 30  # a host keeps sending all that we hide
TOO_SLOW = "rendering it took too long"
_KEPT_BY_PROVIDER = "the provider keeps its earlier messages; send them all in each request"

_WIRES = {
    "/messages": AnthropicWire(),
    "/chat/completions": ChatWire(),
    "/responses": ResponsesWire(),
}
# These carry the conversation too. They show the plan, but never set the policy off.
_SIDE_ROUTES = ("/count_tokens", "/input_tokens", "/compact")
_MOST_OPEN = 64
_MOST_ANCESTORS = 48  # each rewind may add one
_CALLS_LOOKED_FOR = 3


@dataclass(frozen=True, slots=True)
class Request:
    route: str  # the URL's path
    body: bytes = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # names in lower case
    file: Path | None = None  # the session, if the host itself has named it
    extension: Extension | None = None  # that has brought it to the service
    # Set once its sender has stopped waiting for its rendering.
    abandoned: threading.Event = field(default_factory=threading.Event, repr=False)

    @property
    def is_turn(self) -> bool:
        return not self.route.endswith(_SIDE_ROUTES)

    def adds_tools(self, body: Json) -> bool:
        """Whether it has tools of ours that a plain resume would lack."""
        return has_our_tools(body) and not (self.extension and self.extension.is_installed)


def wire_of(route: str) -> Wire | None:
    for ending in _SIDE_ROUTES:
        route = route.removesuffix(ending)
    return next((wire for ending, wire in _WIRES.items() if route.endswith(ending)), None)


class Conversations:
    """Every session that the service, or one proxy, has seen. Any thread may call any method."""

    def __init__(self, settings: Settings, fixed: Session | None = None) -> None:
        self._settings = settings
        self._fixed = Conversation(fixed) if fixed else None
        self._open = LRUCache[Path, Conversation](_MOST_OPEN)
        self._paths: dict[tuple[str, str], Path] = {}  # by host and session id
        self._lock = threading.Lock()
        self._thinking = ThinkingFilter()
        self.on_announced: Callable[[Conversation], None] = lambda _: None
        if self._fixed and settings.enabled:
            self._fixed.announce()

    def render(self, request: Request) -> bytes:
        """The body to send. Whatever goes wrong here, it is the original, less invalid thinking."""
        wire = wire_of(request.route)
        if wire is None or not self._settings.enabled:
            return request.body
        conversation = None
        try:
            conversation = self.named(request)
            body, encode = _decoded(request.body)
            messages = body.get(wire.field) if isinstance(body, dict) else None
            if not isinstance(messages, list):
                return request.body
            if conversation and (body.get("previous_response_id") or body.get("conversation")):
                self.report(request, _KEPT_BY_PROVIDER, conversation)
                return request.body
            wire = wire.for_model(text_of(body.get("model")))
            if not conversation or conversation.is_behind:  # a fork's file may lag
                conversation = self._by_calls(wire.pieces(messages)) or conversation
            if conversation and not conversation.takes_requests_of(request.extension):
                return request.body
            shown = self._steered(conversation, request, wire, body) if conversation else None
            log.debug(
                "%s, %d messages: %s", request.route, len(messages), _outcome(shown, messages)
            )
            if request.abandoned.is_set():
                self.report(request, TOO_SLOW, conversation)  # the rendering counted itself as sent
                return request.body
            return self._finished(request, body, shown or messages, encode)
        except Exception as error:
            self.report(request, explain(error), conversation)
            return self.unsteered(request)

    def unsteered(self, request: Request) -> bytes:
        """The host's own request, less the thinking that is bound to one that we changed."""
        try:
            body, encode = _decoded(request.body)
            return self._finished(request, body, body["messages"], encode)
        except Exception:  # the cause has been reported, and the request has to go out
            return request.body

    def _steered(
        self, conversation: Conversation, request: Request, wire: Wire, body: Json
    ) -> list[Any] | None:
        """The messages with every plan that applies. None if they are not this session's."""
        session, messages = conversation.session, body[wire.field]
        shown = conversation.render(wire, messages, request.is_turn, request.adds_tools(body))
        if shown is not None and request.is_turn:
            conversation.steered.note_request(body)
        if conversation.base_file:
            shown = shown or messages
            for ancestor, offset in self._ancestors(conversation):
                shown = ancestor.render_as_base(wire, shown, offset)
        if (
            shown
            and isinstance(wire, AnthropicWire)
            and (block := breakpoint_text(session.view, session.scale))
        ):
            shown = with_breakpoint(body, shown, block)
        return shown

    def _ancestors(self, fork: Conversation) -> Iterator[tuple[Conversation, int]]:
        """The files that hold a fork's start, each with the offset at which its child branched off.

        A session that the host has compacted no longer sends its parent's messages.
        """
        history = fork.session.history
        for _ in range(_MOST_ANCESTORS):
            if not (history.about.base and fork.base_file) or history.leading:
                return
            fork, offset = self._opened(fork.base_file), history.about.base.end
            yield fork, offset
            history = fork.history_as_base(offset)

    def _finished(
        self, request: Request, body: Json, shown: list[Any], encode: Callable[[Any], bytes]
    ) -> bytes:
        wire = wire_of(request.route)
        if isinstance(wire, AnthropicWire):
            missed = bool(request.extension and request.extension.missed)
            adds_tools = request.adds_tools(body)
            shown = self._thinking.filtered(body, shown, request.is_turn, adds_tools, missed)
        if wire is None or shown is body[wire.field]:
            return request.body
        return encode({**body, wire.field: shown})

    def report(self, request: Request, cause: str, known: Conversation | None = None) -> None:
        """Say that the request went out as it came, even if its session could not be opened."""
        text = f"a request went out unchanged: {cause}"
        log.warning("%s", text)
        id = session_lookup.named_in(request.headers)
        path = request.file or (self._paths.get(id) if id else None)
        with suppress(RecallError):
            with self._lock:
                conversation = known or (self._open.get(path) if path else self._fixed)
            if conversation:
                conversation.set_notice(text, failed=True)
            elif path:
                name = request.extension.name if request.extension else ""
                LiveState(path).announce(text, failed=True, extension=name)

    def notify(self, request: Request, text: str) -> None:
        """Show a notice about the request's session, or with no text, clear it."""
        with suppress(RecallError, OSError):
            if self._settings.enabled and (conversation := self.named(request)):
                conversation.set_notice(text)

    def report_refusal(self, request: Request, error: ProviderError) -> None:
        """Record that the provider has refused what we made of this request."""
        if not error.is_refusal:
            return
        log.warning("the provider refused a changed request")  # its message may quote the request
        with suppress(RecallError, OSError, ValueError):
            conversation = self.named(request)
            if not conversation and request.body and (wire := wire_of(request.route)):
                conversation = self._by_calls(wire.pieces(_decoded(request.body)[0][wire.field]))
            if conversation:
                conversation.live.record_refusal(error.message)

    def announce(self, request: Request) -> bool:
        """Show the request's session as steered. False while the host has yet to make its file."""
        with suppress(RecallError, OSError):
            if self._settings.enabled and (conversation := self.named(request)):
                conversation.announce()
                self.on_announced(conversation)
                return True
        return not (request.file or session_lookup.named_in(request.headers))

    def every(self) -> list[Conversation]:
        with self._lock:
            # The base class reads an entry without counting that as a use.
            opened = [Cache.__getitem__(self._open, path) for path in self._open]
            return list(filter(None, (self._fixed, *opened)))

    def close_unsteered(self) -> None:
        """Let go of the sessions that their hosts have left. No request may be under way."""
        with self._lock:
            left = [self._open.pop(p) for p in list(self._open) if not LiveState(p).presence()]
        for conversation in left:
            self._close(conversation)

    def close(self) -> None:
        for conversation in self.every():
            self._close(conversation)
        self._thinking.close()

    def named(self, request: Request) -> Conversation | None:
        """The one that the request names by its file or in a header, or else the fixed one."""
        name, fixed = session_lookup.named_in(request.headers), self._fixed
        if request.file:
            return self._opened(request.file) if request.file.exists() else None
        if name is None or (fixed and name[1] == fixed.session.history.about.session_id):
            return fixed
        look = name not in self._paths or hosts.launcher(name[0]).moves_sessions
        if look and (path := session_lookup.by_id(*name)):
            self._paths[name] = path
        return self._opened(self._paths[name]) if name in self._paths else fixed

    def _by_calls(self, pieces: list[Piece]) -> Conversation | None:
        ids = [
            p.call_id for p in pieces if p.kind == "input" and len(p.call_id) >= UNIQUE_ID_LENGTH
        ]
        path = session_lookup.by_calls(ids[-_CALLS_LOOKED_FOR:]) if ids else None
        return self._opened(path) if path else None

    def _opened(self, path: Path) -> Conversation:
        with self._lock:
            if known := self._open.get(path):
                return known
        new = Conversation(open_at(path, self._settings))  # slow, so with no lock
        with self._lock:
            unused = [new] if path in self._open else []
            if not unused and len(self._open) == _MOST_OPEN:
                unused.append(self._open.popitem()[1])
            conversation = self._open.setdefault(path, new)
        for other in unused:
            self._close(other)
        return conversation

    def _close(self, conversation: Conversation) -> None:
        conversation.close()
        if conversation is not self._fixed:  # the caller closes that one's session
            conversation.session.close()


def _outcome(shown: list[Any] | None, messages: list[Any]) -> str:
    return "no session's" if shown is None else "as it came" if shown is messages else "steered"


def _decoded(body: bytes) -> tuple[Any, Callable[[Any], bytes]]:
    """The value, and what encodes it again. A host that cuts an output short may leave half of an
    emoji in it, which `loads` refuses, and which would end steering for the rest of the session."""
    try:
        return loads(body), dumps
    except orjson.JSONDecodeError:
        return loads_leniently(body), dumps_leniently
