"""The loopback server. It renders requests, and passes replies on as they are.

With an upstream it is a host's base URL. With a hook it only hands rendered requests back to a
shim, and so never sees a credential.
"""

import asyncio
import logging
import socket
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.live.proxy.requests import TOO_SLOW, Conversations, Request, wire_of
from recall_tui.store import posix

LARGEST_REQUEST = 1 << 30  # a host keeps sending all that we hide
RENDER_SECONDS = 60.0

_OWN_NAMES = ("127.0.0.1", "localhost")
_BROWSER_HEADERS = ("Origin", "Sec-Fetch-Site")
_HOP_BY_HOP = (
    "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
    "TE", "Trailer", "Transfer-Encoding", "Upgrade",
)  # fmt: skip
_CLIENT_DEFAULTS = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")
_ANNOUNCE_DELAYS = (0.3, 1, 2, 4, 8)  # seconds; a new session's file follows its first request
_CONNECT_SECONDS = 30
_LARGEST_HEADER = 1 << 16
_LARGEST_ERROR = 1 << 16
# aiohttp quotes a header that it cannot parse, and that may be the one with the key.
_SILENT = logging.Logger("aiohttp", logging.CRITICAL + 1)


class Proxy:
    def __init__(
        self, conversations: Conversations, upstream: str = "", hook: str = "",
        on_switch: Callable[[Request], None] | None = None,
    ) -> None:  # fmt: skip
        """`hook` is a secret path: what it answers may hold a session's hidden text.

        `on_switch` is told when a shim says that its host has moved to another session.
        """
        self._conversations, self._hook, self._on_switch = conversations, hook, on_switch
        self._upstream = URL(upstream) if upstream else None
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        app = web.Application(client_max_size=LARGEST_REQUEST)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(
            app,
            access_log=None,
            logger=_SILENT,
            max_field_size=_LARGEST_HEADER,
            handler_cancellation=True,
            auto_decompress=False,
            shutdown_timeout=0.2,
        )
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=_CLIENT_DEFAULTS,
            auto_decompress=False,
            max_field_size=_LARGEST_HEADER,
            proxy=_users_proxy(self._upstream),
        ) as self._client:
            await runner.setup()
            try:
                await web.SockSite(runner, listener).start()
                yield
            finally:
                await runner.cleanup()
                for task in self._tasks:
                    task.cancel()
                self._conversations.close()

    def serve(
        self, listener: socket.socket, until: Callable[[], Awaitable[object]] | None = None
    ) -> None:
        """Returns when `until` does, or on a signal to stop."""

        async def main() -> None:
            waiting = asyncio.ensure_future(until() if until else asyncio.Event().wait())
            posix.on_stop_signal(asyncio.get_running_loop(), waiting.cancel)
            async with self.serving(listener):
                with suppress(asyncio.CancelledError):
                    await waiting

        asyncio.run(main())

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        host = request.headers.get("Host", "").lower().partition(":")[0]
        if host not in _OWN_NAMES or any(header in request.headers for header in _BROWSER_HEADERS):
            return _refusal(403, "only programs on this machine are served, and no web page")
        if self._upstream:
            return await self._forward(request, self._upstream)
        if not request.path.startswith(f"/{self._hook}/"):
            return _refusal(404, "there is nothing here")
        original = await request.read()
        file = Path(name) if (name := request.query.get("file", "")) else None
        if request.path == f"/{self._hook}/refused":  # only the shim has seen the answer
            await self._report_refusal(_our_request(request, b"", file), original)
            return web.Response(status=204)
        if request.path == f"/{self._hook}/switched" and self._on_switch:
            await asyncio.to_thread(self._on_switch, _our_request(request, b"", file))
        body = await self._render(request, original, file)
        return web.Response(status=204) if body is original else web.Response(body=body)

    async def _forward(self, request: web.Request, upstream: URL) -> web.StreamResponse:
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return _refusal(426, "use HTTP; a WebSocket cannot be steered")  # hosts then fall back
        original = await request.read()
        body = await self._render(request, original, None)
        headers = _end_to_end(request.headers, "Host", "Content-Length", "Expect")
        try:
            reply = await self._client.request(
                request.method, _address(upstream, request.rel_url), headers=headers,
                data=body or None, allow_redirects=False,
            )  # fmt: skip
        except (aiohttp.ClientError, TimeoutError) as error:
            return _refusal(502, f"no answer from {upstream.host} ({type(error).__name__})")
        async with reply:  # leaving early hangs up, which is how a provider learns of a cancel
            response = web.StreamResponse(
                status=reply.status, reason=reply.reason, headers=_end_to_end(reply.headers)
            )
            try:
                if body is not original and not reply.ok:
                    return await self._pass_error_on(_our_request(request, original), reply)
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    await response.write(chunk)
            except (aiohttp.ClientError, ConnectionError):
                if request.transport:  # a reply that broke off must not look finished
                    request.transport.close()
            return response

    async def _pass_error_on(self, asked: Request, reply: aiohttp.ClientResponse) -> web.Response:
        body = await reply.read()
        text = _unpacked(body) if "Content-Encoding" in reply.headers else body
        await self._report_refusal(asked, text, reply.status)
        headers = _end_to_end(reply.headers)
        return web.Response(body=body, status=reply.status, reason=reply.reason, headers=headers)

    async def _report_refusal(self, asked: Request, text: bytes, status: int = 0) -> None:
        error = ProviderError(text[:_LARGEST_ERROR].decode(errors="replace"), status)
        await asyncio.to_thread(self._conversations.report_refusal, asked, error)

    async def _render(self, request: web.Request, body: bytes, file: Path | None) -> bytes:
        if request.method != "POST" or wire_of(request.path) is None:
            return body
        asked, conversations = _our_request(request, body, file), self._conversations
        if asked.headers.get("content-encoding", "identity") != "identity":
            cause = "it is compressed; turn the host's request compression off"
            await asyncio.to_thread(conversations.report, asked, cause)
            return body
        try:
            async with asyncio.timeout(RENDER_SECONDS):
                return await asyncio.to_thread(conversations.render, asked)
        except TimeoutError:
            asked.abandoned.set()
            # The report waits for the session, which whatever is slow may still be holding.
            self._in_background(asyncio.to_thread(conversations.report, asked, TOO_SLOW))
            return conversations.unsteered(asked)
        finally:
            self._in_background(self._announce(replace(asked, body=b"")))

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _announce(self, request: Request) -> None:
        for delay in _ANNOUNCE_DELAYS:
            await asyncio.sleep(delay)
            if await asyncio.to_thread(self._conversations.announce, request):
                return


def _our_request(request: web.Request, body: bytes, file: Path | None = None) -> Request:
    headers = {name.lower(): value for name, value in request.headers.items()}
    return Request(request.path, body, headers, file)


def _unpacked(error: bytes) -> bytes:
    try:
        return zlib.decompressobj(wbits=zlib.MAX_WBITS | 32).decompress(error, _LARGEST_ERROR)
    except zlib.error:  # neither gzip nor deflate
        return b"(the cause is in the host's own output)"


def _address(upstream: URL, asked: URL) -> URL:
    """A base URL's path, such as /v1, may be given to us, to the host, or to both."""
    base, path = upstream.raw_path.rstrip("/"), asked.raw_path
    query = "&".join(filter(None, (upstream.raw_query_string, asked.raw_query_string)))
    return URL.build(
        scheme=upstream.scheme, authority=upstream.raw_authority, query_string=query,
        path=path if f"{path}/".startswith(f"{base}/") else base + path, encoded=True,
    )  # fmt: skip


def _end_to_end(headers: CIMultiDictProxy[str], *ours: str) -> CIMultiDict[str]:
    kept = headers.copy()
    for name in (*_HOP_BY_HOP, *headers.get("Connection", "").split(","), *ours):
        kept.popall(name.strip(), None)
    return kept


def _users_proxy(upstream: URL | None) -> str | None:
    """aiohttp's own reading of the environment would also add credentials from .netrc."""
    if upstream is None or upstream.host in _OWN_NAMES or proxy_bypass(upstream.host or ""):
        return None
    return getproxies().get(upstream.scheme)


def _refusal(status: int, reason: str) -> web.Response:
    """In a shape that the clients of all three protocols show."""
    error = {"type": "api_error", "message": f"recall-tui: {reason}"}
    return web.json_response({"type": "error", "error": error}, status=status)
