"""The proxy connects as the host would have: its web proxy, certificates and outages."""

import asyncio
import json
import socket

import aiohttp
import pytest
import zstandard
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from recall_tui import RecallError, hosts, open_session
from recall_tui.hosts.claude import paths
from recall_tui.hosts.launch import LaunchRequest
from recall_tui.hosts.providers.network import Upstream
from recall_tui.live.proxy.requests import Conversations
from recall_tui.live.proxy.server import Proxy
from recall_tui.live.run.launch import listen
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import Settings
from tests.support.network import NAME, Authority, WebProxy
from tests.support.provider.server import ModelServer
from tests.support.talk import messages_of, save, story

WEB = "http://web.test:3128"
ROUTE = "/v1/chat/completions"


def sent_through(upstream, route=ROUTE):
    async def main():
        listener, url = listen()
        proxy = Proxy(Conversations(Settings(), None), upstream)
        async with proxy.serving(listener), aiohttp.ClientSession(url) as client:
            reply = await client.post(route)
            return reply.status, await reply.text()

    return asyncio.run(main())


def against(answer, scene, session=None, **route):
    """Plays `scene(client)` through the proxy, in front of a provider that gives `answer`."""

    async def main():
        listener, url = listen()
        async with RawTestServer(answer) as server:
            upstream = Upstream(f"http://127.0.0.1:{server.port}", **route)
            proxy = Proxy(Conversations(Settings(), session), upstream)
            client = aiohttp.ClientSession(url, auto_decompress=False)
            async with proxy.serving(listener), client:
                return await scene(client)

    return asyncio.run(main())


def put(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(value if isinstance(value, str) else json.dumps(value))


def prepared(host, upstream=f"https://{NAME}"):
    return hosts.launcher(host).prepare(LaunchRequest(host, [], "http://127.0.0.1:1", upstream))


@pytest.fixture
def session(tmp_path):
    opened = open_session(save(tmp_path / "session.jsonl", story()))
    opened.discard("m3")
    return opened


@pytest.fixture(autouse=True)
def managed(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "managed_folder", lambda: tmp_path / "managed")
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return tmp_path / "managed"


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"HTTPS_PROXY": WEB}, WEB),
        ({"ALL_PROXY": "web.test:3128"}, WEB),
        ({"https_proxy": WEB, "HTTPS_PROXY": "http://other.test"}, WEB),
        ({"HTTPS_PROXY": WEB, "NO_PROXY": f"a.test {NAME}"}, ""),
        ({"HTTPS_PROXY": WEB, "NO_PROXY": "a.test, .test"}, ""),
        ({"HTTPS_PROXY": WEB, "NO_PROXY": f"{NAME}:443"}, ""),
        ({"HTTPS_PROXY": WEB, "NO_PROXY": f"vider.test,{NAME}:80,10.0.0.0/8"}, WEB),
        ({"HTTPS_PROXY": WEB, "NO_PROXY": "*"}, ""),
    ],
)
def test_the_web_proxy_is_chosen_as_the_hosts_choose_it(env, expected):
    assert Upstream.at(f"https://{NAME}", env).web_proxy == expected


@pytest.mark.parametrize("name", ["NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"])
def test_a_private_ca_a_client_certificate_and_a_web_proxy_work_together(tmp_path, name):
    authority, server = Authority(tmp_path), ModelServer()
    authority.secure(server, asks_for_certificate=True)
    with server, WebProxy(server.server_port) as web_proxy:
        env = {name: authority.file, "HTTPS_PROXY": web_proxy.url, **authority.client_variables()}
        _, text = sent_through(Upstream.at(f"https://{NAME}", env), route="/there")
    assert "nothing at /there" in text
    assert web_proxy.asked == [f"CONNECT {NAME}:443"]


def test_an_unknown_authority_is_named_and_not_waited_for(tmp_path):
    server = ModelServer()
    url = Authority(tmp_path).secure(server)
    with server:
        status, text = sent_through(Upstream(url, waits_for_network=True))
    assert status == 502 and "certificate is refused" in text


def test_a_client_certificate_that_cannot_be_loaded_is_named_at_the_start(tmp_path):
    with pytest.raises(RecallError, match="client certificate"):
        Upstream.at(f"https://{NAME}", {"CLAUDE_CODE_CLIENT_CERT": str(tmp_path / "gone.pem")})


def test_a_request_waits_out_an_outage_and_the_screen_says_so(session, monkeypatch):
    monkeypatch.setattr("recall_tui.live.proxy.server._RECONNECT_SECONDS", 0.01)

    async def answer(_):
        return web.Response(text="back")

    async def main(closed):
        listener, url = listen()
        upstream = Upstream(f"http://127.0.0.1:{closed.getsockname()[1]}", waits_for_network=True)
        proxy = Proxy(Conversations(Settings(), session), upstream)
        async with proxy.serving(listener), aiohttp.ClientSession(url) as client:
            asking = asyncio.ensure_future(client.post(ROUTE, json={}))
            while not (notice := LiveState(session.path).presence().notice):
                await asyncio.sleep(0.01)
            async with RawTestServer(answer, socket_factory=lambda *_: closed):
                return (
                    notice.text,
                    await (await asking).text(),
                    LiveState(session.path).presence().notice,
                )

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        during, text, after = asyncio.run(asyncio.wait_for(main(closed), 30))
    assert "waiting for the network" in during and (text, after) == ("back", None)


def test_a_refusal_in_zstd_keeps_its_cause(session):
    async def answer(_):
        packed = zstandard.compress(b'{"error": {"message": "that block is not allowed"}}')
        return web.Response(status=400, body=packed, headers={"Content-Encoding": "zstd"})

    body = {"messages": messages_of("chat", story())}
    against(answer, lambda client: client.post(ROUTE, json=body), session)
    assert "that block is not allowed" in str(LiveState(session.path).refusal())


def test_a_workspace_keeps_its_region_and_cookies_and_no_other_account_gets_them():
    seen = []

    async def answer(asked):
        seen.append((asked.headers.get("region"), dict(asked.cookies)))
        return web.Response(headers=[("Set-Cookie", "__cf_bm=a/b"), ("Set-Cookie", "login=c")])

    async def scene(client):
        accounts = ("mine", "mine", "other")
        return [(await client.post("/responses", headers={"account": a})).status for a in accounts]

    route = {"headers": {"region": "us"}, "only_for": {"account": "mine"}, "cookies": ("__cf",)}
    assert against(answer, scene, **route) == [200, 200, 400]
    assert seen == [("us", {}), ("us", {"__cf_bm": "a/b"})]


def test_a_request_that_cannot_be_steered_is_reported(session):
    body = {"input": [], "previous_response_id": "r1"}

    async def answer(request):
        return web.Response(status=204)

    async def scene(client):
        reply = await client.post("/secret/responses", json=body)
        return reply.status, LiveState(session.path).presence().notice

    status, notice = against(answer, scene, session)
    assert status == 204 and notice.failed and "the provider keeps" in notice.text


def test_a_web_proxy_in_claudes_settings_is_ours_to_use_and_is_kept_from_loopback(scratch_home):
    put(scratch_home / ".claude/settings.json", {"env": {"HTTP_PROXY": WEB, "NO_PROXY": "a b"}})
    start = prepared("claude")
    assert start.upstream.web_proxy == WEB
    assert json.loads(start.arguments[-1])["env"]["NO_PROXY"] == "a,b,127.0.0.1"


def test_a_web_proxy_in_codexs_settings_is_kept_from_loopback(scratch_home):
    put(scratch_home / ".codex/.env", f'# mine\nexport HTTP_PROXY="{WEB}"\n')
    assert prepared("codex").env["NO_PROXY"] == "127.0.0.1"


def test_a_projects_network_settings_count_once_it_is_trusted(scratch_home, tmp_path, monkeypatch):
    project = (tmp_path / "project").resolve()
    env = {"HTTPS_PROXY": WEB, "ANTHROPIC_BASE_URL": f"https://{NAME}"}
    put(project / ".claude/settings.json", {"env": env})
    monkeypatch.chdir(project)
    start = prepared("claude")
    assert (start.upstream.web_proxy, start.env["NO_PROXY"]) == ("", "127.0.0.1") and start.warnings
    trusted = {str(project): {"hasTrustDialogAccepted": True}}
    put(scratch_home / ".claude.json", {"projects": trusted})
    start = prepared("claude", upstream=None)
    assert (start.upstream.url, start.upstream.web_proxy) == (f"https://{NAME}", WEB)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"ANTHROPIC_BASE_URL": f"https://{NAME}"}, "managed settings"),
        ({"CLAUDE_CODE_USE_ANTHROPIC_AWS": 1}, "cannot be steered"),
        ({"HTTPS_PROXY": WEB, "NO_PROXY": "a.test"}, "your key in clear"),
    ],
)
def test_a_run_that_would_be_unsteered_or_leak_is_refused(managed, env, cause):
    put(managed / "managed-settings.d/10-network.json", {"env": env})
    with pytest.raises(RecallError, match=cause):
        prepared("claude")


def test_a_managed_install_is_steered_without_the_tools_and_told_so(managed):
    put(managed / "managed-mcp.json", {"mcpServers": {}})
    start = prepared("claude")
    assert "--mcp-config" not in start.arguments and "no recall tools" in start.warnings[0]


def test_claude_keeps_its_served_policy_and_tool_streaming(scratch_home):
    put(scratch_home / ".claude/remote-settings.json", {"permissions": {"deny": ["WebFetch"]}})
    settings = json.loads(prepared("claude", upstream=None).arguments[-1])
    assert settings["permissions"]["deny"] == ["WebFetch"]
    assert settings["env"]["CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING"] == "1"
