"""The proxy between a client and an upstream that are both the test's own, on loopback."""

import asyncio
import gzip
import json
import subprocess
import sys
from contextlib import asynccontextmanager
from threading import Event, Thread
from types import SimpleNamespace

import aiohttp
import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from recall_tui import open_session
from recall_tui.hosts.providers.network import Upstream
from recall_tui.live.proxy.requests import Conversations, Request
from recall_tui.live.proxy.server import Proxy
from recall_tui.live.run.launch import listen
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import Settings
from tests.support.provider.server import ModelServer
from tests.support.talk import Steered, messages_of, output, save, story


@asynccontextmanager
async def serving(answer):
    server = RawTestServer(answer)
    await server.start_server(auto_decompress=False, max_field_size=1 << 16)
    async with server:
        yield server


@asynccontextmanager
async def proxied(answer, base="", conversations=None):
    listener, url = listen()
    async with serving(answer) as upstream:
        proxy = Proxy(
            conversations or Conversations(Settings()),
            Upstream(f"http://127.0.0.1:{upstream.port}{base}"),
        )
        client = aiohttp.ClientSession(
            url, auto_decompress=False, timeout=aiohttp.ClientTimeout(20)
        )
        async with proxy.serving(listener), client:
            yield client


def exchange(response, *request, base="", **options):
    """What the upstream was sent, and what the client got."""
    seen = []

    async def answer(asked):
        seen.append((asked, await asked.read()))
        return response

    async def main():
        async with proxied(answer, base) as client, client.request(*request, **options) as reply:
            return seen, reply, await reply.read()

    return asyncio.run(main())


def test_an_error_comes_back_with_its_status_headers_and_encoded_bytes():
    packed = gzip.compress(b'{"error": "slow down"}')
    limits = {
        "retry-after": "7",
        "anthropic-ratelimit-tokens-remaining": "0",
        "Content-Encoding": "gzip",
    }
    refusal = web.Response(status=429, body=packed, headers=limits)
    seen, reply, body = exchange(
        refusal, "POST", "/v1/messages", data=b"{not json", headers={"x-api-key": "k"}
    )
    assert (seen[0][0].headers["x-api-key"], seen[0][1]) == ("k", b"{not json")
    assert (reply.status, body) == (429, packed)
    assert {name: reply.headers[name] for name in limits} == limits


@pytest.mark.parametrize("path", ["/files/a%2Fb?x=%20&y", "/v1/files/a%2Fb?x=%20&y"])
def test_an_unknown_path_passes_and_the_base_is_not_doubled(path):
    seen, _, _ = exchange(
        web.Response(), "PUT", URL(path, encoded=True), base="/v1", data=b"\xff\0"
    )
    assert [(r.method, r.raw_path, body) for r, body in seen] == [
        ("PUT", "/v1/files/a%2Fb?x=%20&y", b"\xff\0")
    ]


def test_a_redirect_is_handed_back_and_not_followed():
    moved = web.Response(status=307, headers={"Location": "/elsewhere"})
    seen, reply, _ = exchange(moved, "GET", "/here", allow_redirects=False)
    assert (len(seen), reply.status, reply.headers["Location"]) == (1, 307, "/elsewhere")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://page.example"},
        {"Origin": "null"},
        {"Host": "page.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_web_page_is_refused(headers):
    seen, reply, _ = exchange(web.Response(), "POST", "/v1/messages", headers=headers)
    assert (seen, reply.status) == ([], 403)


def test_a_websocket_is_told_to_use_http():
    headers = {"Upgrade": "websocket", "Connection": "Upgrade"}
    seen, reply, _ = exchange(web.Response(), "GET", "/responses", headers=headers)
    assert (seen, reply.status) == ([], 426)


@pytest.mark.parametrize("started", [True, False])
def test_a_reply_streams_as_it_comes_and_a_cancel_reaches_the_upstream(started):
    async def main():
        asked, cancelled = asyncio.Event(), asyncio.Event()

        async def answer(request):
            if started:
                await (response := web.StreamResponse()).prepare(request)
                await response.write(b"data: one\n\n")
            asked.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        async with proxied(answer) as client, asyncio.timeout(20):
            asking = asyncio.ensure_future(client.post("/v1/messages"))
            await asked.wait()
            if started:
                reply = await asking
                assert await reply.content.readany() == b"data: one\n\n"
                reply.close()
            asking.cancel()
            assert await cancelled.wait()

    asyncio.run(main())


def test_a_reply_that_breaks_off_does_not_look_finished():
    async def answer(request):
        await (response := web.StreamResponse()).prepare(request)
        await response.write(b"data: one\n\n")
        request.transport.close()
        return response

    async def main():
        async with proxied(answer) as client:
            with pytest.raises(aiohttp.ClientPayloadError):
                await (await client.post("/v1/messages")).read()

    asyncio.run(main())


def test_a_request_goes_out_unchanged_while_its_session_is_busy(tmp_path, monkeypatch):
    monkeypatch.setattr("recall_tui.live.proxy.server.RENDER_SECONDS", 0.1)
    session = open_session(save(tmp_path / "session.jsonl", story()))
    session.discard("m3")
    conversations, busy, answered = Conversations(Settings(), session), Event(), Event()

    def hold_the_session():
        with session.change("pin"):
            busy.set()
            return answered.wait(20)

    async def echo(request):
        return web.Response(body=await request.read())

    async def main():
        async with proxied(echo, conversations=conversations) as client:
            holding = asyncio.ensure_future(asyncio.to_thread(hold_the_session))
            await asyncio.to_thread(busy.wait)
            body = {"messages": messages_of("chat", story())}
            reply = await client.post("/chat/completions", json=body)
            answered.set()
            return json.loads(await reply.read()) == body, await holding

    assert asyncio.run(main()) == (True, True)


def test_a_rendering_that_came_too_late_is_not_shown_as_sent(tmp_path):
    live = Steered(save(tmp_path / "session.jsonl", story()), "chat")
    live.session.discard("m3")
    body = json.dumps({"messages": messages_of("chat", story())}).encode()
    request = Request("/chat/completions", body)
    request.abandoned.set()
    assert live.conversations.render(request) is body
    assert "went out unchanged" in LiveState(live.session.path).presence().notice.text


def test_the_command_steers_a_session_and_keeps_no_credential(tmp_path, scratch_home):
    session = open_session(save(tmp_path / "session.jsonl", story()))
    (tmp_path / ".recall").mkdir()
    (tmp_path / ".recall/settings.jsonc").write_text('{"debug": true}')
    body, key = {"messages": messages_of("anthropic", story())}, "sk-not-to-be-kept"
    with ModelServer() as server:
        words = ["proxy", "--upstream", server.url, "--session", session.path, "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [sys.executable, "-m", "recall_tui", *words], cwd=tmp_path, **pipes
        ) as proxy:
            try:
                url = json.loads(proxy.stdout.readline())["url"]
                session.discard("m3")
                httpx.post(
                    f"{url}/v1/messages?key={key}",
                    json=body,
                    headers={"x-api-key": key},
                    timeout=30,
                )
                assert LiveState(session.path).presence().pid == proxy.pid
            finally:
                proxy.terminate()
            logged = proxy.stderr.read()
    assert output(1) not in server.requests[0].text and output(2) in server.requests[0].text
    assert (proxy.returncode, LiveState(session.path).presence()) == (0, None)
    assert "steered" in logged and key not in logged
    assert not any(key.encode() in f.read_bytes() for f in scratch_home.rglob("*") if f.is_file())


@pytest.mark.parametrize(
    "upstream", ["localhost", "ftp://localhost", "http://me:secret@localhost", "http://localhost:x"]
)
def test_a_bad_upstream_is_refused_without_being_quoted(recall, upstream):
    said = recall("proxy", "--upstream", upstream, expect=1).stderr
    assert "upstream" in said and "secret" not in said


def test_a_long_token_passes():
    async def main():
        async def answer(request):
            return web.Response(text=str(len(request.headers["Authorization"])))

        async with proxied(answer) as client:
            return await (await client.get("/", headers={"Authorization": "k" * 20_000})).text()

    assert asyncio.run(main()) == "20000"


def test_a_request_that_waits_for_the_hosts_file_holds_up_no_other(tmp_path, monkeypatch):
    live = Steered(save(tmp_path / "session.jsonl", story()))
    live.session.discard("m9")
    free = []

    def meanwhile(_):
        other = Thread(target=live.conversations.every()[0].announce, daemon=True)
        other.start()
        other.join(20)
        free.append(not other.is_alive())

    monkeypatch.setattr("recall_tui.live.proxy.conversation.time", SimpleNamespace(sleep=meanwhile))
    live.send(story(2))  # a rewind, which the file does not show yet
    assert free == [True]
