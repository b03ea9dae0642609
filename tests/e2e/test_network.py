"""Real hosts under `recall-tui run`, on a company's network."""

import base64
import json
import time

import pytest

from tests.e2e.harness import SECONDS
from tests.support.network import NAME, Authority, WebProxy
from tests.support.provider.server import ModelServer, Reply

RUN = ["recall-tui", "run", "--"]


@pytest.mark.parametrize("host", ["claude"], indirect=True)
def test_claudes_web_proxy_ca_and_certificate_are_used_and_see_no_key(host, tmp_path):
    authority, provider = Authority(tmp_path), ModelServer()
    authority.secure(provider, asks_for_certificate=True)
    with provider, WebProxy(provider.server_port) as web_proxy:
        env = {"HTTP_PROXY": web_proxy.url, "NO_PROXY": "a.test b.test"}
        env |= {"NODE_EXTRA_CA_CERTS": authority.file, **authority.client_variables()}
        host.put(".claude/settings.json", json.dumps({"env": env}))
        host.wrapper = ["recall-tui", "run", "--upstream", f"https://{NAME}", "--"]
        provider.script(Reply("Done."))
        host.start("Hello.")
    assert len(provider.turns) == 1 and provider.faults == []
    assert not [asked for asked in web_proxy.asked if "127.0.0.1" in asked]


def chatgpt_log_in():
    account = {"chatgpt_account_id": "ours", "chatgpt_plan_type": "enterprise", "user_id": "u"}
    claims = {"email": "a@b.test", "exp": 1 << 32, "https://api.openai.com/auth": account}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "r", "account_id": "ours"}
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return json.dumps({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": now})


@pytest.mark.parametrize("host", ["codex"], indirect=True)
def test_a_chatgpt_workspace_keeps_its_region(host, server, tmp_path):
    authority, regional = Authority(tmp_path), ModelServer()
    origin = authority.secure(regional)
    account = {"id": "ours", "workspace_backend_origin": origin, "account_routing_override": "us"}

    class Accounts(server.RequestHandlerClass):
        def do_GET(self):
            self._send(200, {"accounts": [account]} if "accounts/check" in self.path else {})

    server.RequestHandlerClass = Accounts
    config = (host.home / ".codex/config.toml").read_text().replace("/v1", "/backend-api/codex")
    host.put(".codex/config.toml", f'chatgpt_base_url = "{server.url}/backend-api/"\n{config}')
    host.put(".codex/auth.json", chatgpt_log_in())
    del host.env["CODEX_API_KEY"]
    host.env["CODEX_CA_CERTIFICATE"], host.wrapper = authority.file, RUN
    with regional:
        regional.script(Reply("Done."))
        host.start("Hello.")
    assert server.requests == []
    assert regional.last.headers["x-openai-account-routing-override"] == "us"


@pytest.mark.parametrize("host", ["pi"], indirect=True)
def test_pi_says_that_it_is_unsteered_on_an_unknown_protocol(host, server):
    host.use(server.url, "google-generative-ai", "gemini-2.5-pro")
    host.wrapper = RUN
    server.script(Reply("Done."))
    with host.running(*host.arguments("Hello.", None)) as process:
        output, errors = process.communicate(timeout=SECONDS)
    assert "Done." in output and "cannot steer the protocol google-generative-ai" in errors
