"""The proxy: a host's base URL that renders requests and passes replies on as they are."""

import asyncio
import logging
import socket
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import aiohttp
import zstandard
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from recall_tui.hosts.providers.network import Upstream, cause_of
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.live.proxy.requests import (
    LARGEST_REQUEST,
    TOO_SLOW,
    Conversations,
    Request,
    wire_of,
)
from recall_tui.store import posix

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
_RECONNECT_SECONDS = 2.0
_NO_CONNECTION = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
_LARGEST_HEADER = 1 << 16
_LARGEST_ERROR = 1 << 16
# aiohttp quotes a header that it cannot parse, and that may be the one with the key.
_SILENT = logging.Logger("aiohttp", logging.CRITICAL + 1)


class Proxy:
    def __init__(self, conversations: Conversations, upstream: Upstream) -> None:
        self._conversations, self._upstream = conversations, upstream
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
        self._cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        async with _client_for(self._upstream) as self._client:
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
        return await self._forward(request, self._upstream)

    async def _forward(self, request: web.Request, upstream: Upstream) -> web.StreamResponse:
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return _refusal(426, "use HTTP; a WebSocket cannot be steered")  # hosts then fall back
        if any(request.headers.get(name, one) != one for name, one in upstream.only_for.items()):
            return _refusal(400, "the account has changed, and its region may have; start anew")
        original = await request.read()
        body = await self._render(request, original)
        headers = _end_to_end(request.headers, "Host", "Content-Length", "Expect")
        if body is not original and "br" in headers.get("Accept-Encoding", ""):
            headers["Accept-Encoding"] = "gzip"  # we could not read a refusal in Brotli
        try:
            reply = await self._send(request, upstream, headers, body)
        except (aiohttp.ClientError, TimeoutError) as error:
            return _refusal(502, f"no answer from {URL(upstream.url).host} ({cause_of(error)})")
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

    async def _send(
        self, request: web.Request, upstream: Upstream, headers: CIMultiDict[str], body: bytes
    ) -> aiohttp.ClientResponse:
        """In an outage it may try until the host hangs up. Nothing has been sent by then."""
        url, is_for_model = _address(URL(upstream.url), request.rel_url), wire_of(request.path)
        if is_for_model:
            headers.update(upstream.headers)
        waiting = False
        while True:
            try:
                reply = await self._client.request(
                    request.method, url, headers=headers, data=body or None,
                    cookies=self._cookies.filter_cookies(url), allow_redirects=False,
                )  # fmt: skip
            except _NO_CONNECTION as error:
                is_outage = not isinstance(error, aiohttp.ClientSSLError)
                if not (is_outage and is_for_model and upstream.waits_for_network):
                    raise
                if not waiting:
                    waiting = True
                    await self._notify(
                        request, f"waiting for the network: {url.host} is not reached"
                    )
                await asyncio.sleep(_RECONNECT_SECONDS)
                continue
            if waiting:
                await self._notify(request, "")
            kept = [(n, c) for n, c in reply.cookies.items() if n.startswith(upstream.cookies)]
            self._cookies.update_cookies(kept, url)
            return reply

    async def _notify(self, request: web.Request, text: str) -> None:
        await asyncio.to_thread(self._conversations.notify, _our_request(request, b""), text)

    async def _pass_error_on(self, asked: Request, reply: aiohttp.ClientResponse) -> web.Response:
        body = await reply.read()
        text = _unpacked(body, reply.headers.get("Content-Encoding", "identity").lower())
        error = ProviderError(text[:_LARGEST_ERROR].decode(errors="replace"), reply.status)
        await asyncio.to_thread(self._conversations.report_refusal, asked, error)
        headers = _end_to_end(reply.headers)
        return web.Response(body=body, status=reply.status, reason=reply.reason, headers=headers)

    async def _render(self, request: web.Request, body: bytes) -> bytes:
        if request.method != "POST" or wire_of(request.path) is None:
            return body
        asked, conversations = _our_request(request, body), self._conversations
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


def _our_request(request: web.Request, body: bytes) -> Request:
    headers = {name.lower(): value for name, value in request.headers.items()}
    return Request(request.path, body, headers)


def _client_for(upstream: Upstream) -> aiohttp.ClientSession:
    """One that adds nothing to a request, and takes nothing from a reply."""
    return upstream.client(
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=_CLIENT_DEFAULTS,
        auto_decompress=False,
        max_field_size=_LARGEST_HEADER,
    )


def _unpacked(error: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return error
    try:
        if encoding == "zstd":
            return zstandard.ZstdDecompressor().stream_reader(error).read(_LARGEST_ERROR)
        return zlib.decompressobj(wbits=zlib.MAX_WBITS | 32).decompress(error, _LARGEST_ERROR)
    except (zlib.error, zstandard.ZstdError):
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


def _refusal(status: int, reason: str) -> web.Response:
    """In a shape that the clients of all three protocols show."""
    error = {"type": "api_error", "message": f"recall-tui: {reason}"}
    return web.json_response({"type": "error", "error": error}, status=status)
