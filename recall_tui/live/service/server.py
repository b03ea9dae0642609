"""The service's process. It is given requests' bodies, never their headers, and sends nothing on.

It ends when it is idle, and when its code or the user's settings change. The next request then
starts another.
"""

import asyncio
import gc
import os
import secrets
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import msgspec
from aiohttp import web
from cachetools import TTLCache

import recall_tui
from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.live.error_log import log_to_store
from recall_tui.live.proxy.conversation import Conversation, Extension
from recall_tui.live.proxy.requests import LARGEST_REQUEST, Conversations, Request
from recall_tui.store import extensions, posix, runs
from recall_tui.store.index import Basis
from recall_tui.store.live_state import ProcessId
from recall_tui.store.settings import Mode, load_settings
from recall_tui.store.settings.loader import user_files
from recall_tui.transcript.discovery import lookup

IDLE_SECONDS = 600.0  # while a host is on one of its sessions
UNUSED_SECONDS = 10.0  # once none is
_POLL_SECONDS = 0.25
_PAGE_BYTES = 3 << 20
_PAGE_SECONDS = 60
_LONGEST_ERROR = 1 << 16

Result = TypeVar("Result")


class Caller(msgspec.Struct, frozen=True, rename="camel"):
    """What an extension says of itself and of a session, as `hosts/steering.js` sends it."""

    host: str
    pid: int
    name: str = ""
    file: str = ""
    id: str = ""
    is_subagent: bool = False
    run: str = ""
    mode: Mode | None = None
    route: str = ""
    missed: bool = False

    def request(self, body: bytes = b"") -> Request:
        headers = {hosts.launcher(self.host).session_header: self.id} if self.id else {}
        extension = Extension(self.name, self.mode, self.missed)
        return Request(self.route, body, headers, Path(self.file) if self.file else None, extension)


class Service:
    def __init__(self, conversations: Conversations) -> None:
        self._conversations = conversations
        self._working, self._used = 0, time.monotonic()
        # The pages of long answers that an extension has yet to fetch.
        self._pages: TTLCache[str, bytes] = TTLCache(64, _PAGE_SECONDS)
        self._awaited: dict[str, Caller] = {}  # by name, the runs' sessions that have no file yet
        # An upgrade writes every file of the package anew, so one of them tells.
        self._basis = Basis.of([Path(recall_tui.__file__), *user_files()])

    async def serve(self, listener: socket.socket) -> None:
        address = Path(listener.getsockname())
        bound = Basis.of([address])
        app = web.Application(client_max_size=LARGEST_REQUEST)
        app.router.add_post("/render", self._handler(self._render))
        app.router.add_post("/refused", self._handler(self._refused))
        app.router.add_post("/entered", self._handler(self._entered))
        app.router.add_post("/page/{key}", self._next_page)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=_POLL_SECONDS
        )
        await runner.setup()
        await web.SockSite(runner, listener).start()
        waiting = asyncio.ensure_future(self._until_unneeded(bound))
        posix.on_stop_signal(asyncio.get_running_loop(), waiting.cancel)
        with suppress(asyncio.CancelledError):
            await waiting
        self._conversations.close()  # before the next service can take its sessions up
        if bound.holds():  # or else another service has taken over
            address.unlink(missing_ok=True)

    async def _until_unneeded(self, bound: Basis) -> None:
        """Between requests, it lets go of the sessions that their hosts have left."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for caller in list(self._awaited.values()):
                await self._in_thread(self._follow, caller)
            if self._working:
                continue
            self._conversations.close_unsteered()
            is_in_use = self._conversations.every() or self._awaited
            is_idle = time.monotonic() - self._used > (
                IDLE_SECONDS if is_in_use else UNUSED_SECONDS
            )
            if is_idle or not (self._basis.holds() and bound.holds()):
                return

    def _handler(
        self, answer: Callable[[Caller, Request], web.Response]
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(asked: web.Request) -> web.Response:
            self._working += 1
            request = None
            try:
                caller = msgspec.json.decode(asked.query.get("caller", ""), type=Caller)
                request = caller.request(await asked.read())
                return await self._in_thread(answer, caller, request)
            except (msgspec.DecodeError, RecallError) as error:
                return web.Response(status=400, text=str(error))
            except asyncio.CancelledError:  # the extension has stopped waiting
                if request:
                    request.abandoned.set()
                raise
            finally:
                self._working, self._used = self._working - 1, time.monotonic()

        return handle

    async def _in_thread(self, work: Callable[..., Result], *arguments: object) -> Result:
        """It counts as working until the thread is done, even if nobody waits for it any more."""

        def done(_: object) -> None:
            self._working -= 1

        self._working += 1
        running = asyncio.ensure_future(asyncio.to_thread(work, *arguments))
        running.add_done_callback(done)
        return await asyncio.shield(running)

    def _render(self, caller: Caller, request: Request) -> web.Response:
        body, headers = self._conversations.render(request), {}
        with suppress(RecallError, OSError):
            if conversation := self._follow(caller):
                if line := conversation.live.take_announcement():
                    headers["recall-say"] = quote(line)
                if conversation.batches.needs_writer:
                    headers["recall-batch"] = quote(str(conversation.session.path))
        if body is request.body:
            return web.Response(status=204, headers=headers)
        return self._page(body, headers)

    def _page(self, body: bytes, headers: dict[str, str]) -> web.Response:
        end = _PAGE_BYTES
        if len(body) > end:
            while body[end] & 0xC0 == 0x80:  # the middle of a character
                end -= 1
            self._pages[key := secrets.token_hex(8)] = body[end:]
            headers["recall-next"] = f"/page/{key}"
        return web.Response(body=body[:end], headers=headers)

    async def _next_page(self, asked: web.Request) -> web.Response:
        return self._page(self._pages.pop(asked.match_info["key"]), {})

    def _refused(self, _: Caller, request: Request) -> web.Response:
        error = ProviderError(request.body[:_LONGEST_ERROR].decode(errors="replace"))
        self._conversations.report_refusal(replace(request, body=b""), error)
        return web.Response(status=204)

    def _entered(self, caller: Caller, _: Request) -> web.Response:
        self._follow(caller)
        return web.Response(status=204)

    def _follow(self, caller: Caller) -> Conversation | None:
        """Open the caller's session, and note in the record of its `run` that the host is on it."""
        request, conversation = caller.request(), None
        with suppress(RecallError, OSError):
            conversation = self._conversations.named(request)
            if conversation and conversation.takes_requests_of(request.extension):
                conversation.announce()
            self._awaited.pop(caller.name, None)
            if caller.run and (run := runs.read(caller.run)):
                self._move(run, caller, conversation.session.path if conversation else None)
        return conversation

    def _move(self, run: runs.HostRun, caller: Caller, path: Path | None) -> None:
        if caller.is_subagent or (path and lookup.is_subagent(hosts.named(caller.host), path)):
            return
        if not path and caller.name and extensions.attachment(caller.name):
            self._awaited[caller.name] = caller
        # A background process of the host takes the TUI along only once its session has a file.
        host = ProcessId.of(caller.pid)
        if path or run.proxy is None or (caller.name and run.proxy == host):
            moved = replace(run.moved_to(str(path or "")), proxy=host)
            if moved != run:
                moved.save()


def main() -> None:
    os.chdir("/")  # so that no project's settings count for another's sessions
    gc.set_threshold(100_000)  # as `cli.main` does, and for the same reason
    settings = load_settings()
    if settings.debug:
        log_to_store()
    extensions.forget_ended()
    service = Service(Conversations(settings))
    asyncio.run(service.serve(socket.socket(fileno=int(sys.argv[1]))))


if __name__ == "__main__":
    main()
