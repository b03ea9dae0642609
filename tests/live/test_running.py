"""`run` with a stand-in for the host, which makes no request."""

import http.client
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest

from recall_tui import RecallError, hosts
from recall_tui.hosts.launch import LaunchRequest
from recall_tui.live.run import supervisor
from recall_tui.store import runs
from recall_tui.store.live_state import ProcessId
from tests.support.provider.server import ModelServer
from tests.support.screen import open_screen

RUN = [sys.executable, "-m", "recall_tui", "run", "--"]
PROXY, GATEWAY = "http://127.0.0.1:1", "http://127.0.0.1:2/gateway"


@pytest.fixture
def fake_host(tmp_path):
    def make(script, name="pi"):
        """It names no version, so as `claude` it is put behind the proxy."""
        (tmp_path / name).write_text(f'#!/bin/sh\n[ "$1" = --version ] && exit\n{script}\n')
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return make


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


def prepared(host, *arguments, upstream=None):
    return hosts.launcher(host).prepare(LaunchRequest(host, list(arguments), PROXY, upstream))


def test_arguments_input_and_exit_status_are_the_hosts(recall, fake_host):
    host = fake_host('shift 2; printf "%s|" "$@"; cat; exit 7')
    done = recall("run", "--", host, "--json", "two words", "--", "-x", input="typed", expect=7)
    assert done.stdout == "--json|two words|--|-x|typed"


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_scripts_signal_ends_the_host(fake_host, sent):
    command = [*RUN, fake_host("echo $$; exec sleep 600")]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as run:
        host = ProcessId.of(int(run.stdout.readline()))
        until(lambda: [one for one in runs.every() if one.process == host])
        run.send_signal(sent)
        assert run.wait(60) == -sent
    until(lambda: not host.exists())


def serving(besides=None):
    """The one run, once it has a proxy other than this one."""
    return until(lambda: [r for r in runs.every() if r.is_served and r.proxy != besides])[0]


def status_at(url):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    with closing(connection):
        connection.request("POST", f"{urlsplit(url).path}/messages", b"{}")
        return connection.getresponse().status


def test_the_proxy_survives_crashes_and_the_host_and_ends_with_its_last_user(fake_host, server):
    script = fake_host(
        'sleep 600 >/dev/null & echo "$! $ANTHROPIC_BASE_URL"; exec sleep 600', "claude"
    )
    command = [*RUN[:-1], "--upstream", server.url, "--", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as host:
        background, url = host.stdout.readline().split()
        try:
            first = serving().proxy
            os.kill(first.pid, signal.SIGKILL)
            assert status_at(url) < 500, "the request waits for the next proxy"
            second = serving(besides=first).proxy
            psutil.Process(second.pid).parent().kill()
            third = serving(besides=second).proxy
            host.terminate()
            assert host.wait() == -signal.SIGTERM
            time.sleep(supervisor.GRACE_SECONDS + 1)
            assert status_at(url) < 500
        finally:
            host.kill()
            os.kill(int(background), signal.SIGKILL)
    until(lambda: not third.exists() and not any(runs.folder().iterdir()))
    with pytest.raises(ConnectionError):
        status_at(url)


def test_on_a_terminal_keys_resizes_and_the_exit_status_are_still_the_hosts(fake_host, tmp_path):
    script = fake_host(
        'trap "echo interrupted" INT; trap "echo resized" WINCH; trap "echo continued" CONT\n'
        'echo ready; until [ "$line" = end ]; do read line; done; exit 7',
        "claude",
    )
    terminal = SimpleNamespace(name="pi", env=dict(os.environ), project=tmp_path)
    with open_screen(terminal) as screen:
        screen.shell(*RUN, script)
        screen.wait_for("ready")
        proxy = psutil.Process(serving().proxy.pid)
        for process in (proxy.parent(), proxy):
            process.kill()
        until(lambda: serving().proxy.pid != proxy.pid)
        screen.press("C-c")
        screen.wait_for("interrupted")
        screen.tmux("resize-window", "-x", 90)
        screen.wait_for("resized")
        screen.press("C-z")
        screen.wait_for("Stopped")
        screen.command('fg; echo "status $?"')
        screen.wait_for("continued")
        screen.command("end")
        screen.wait_for("status 7")
        assert screen.text.count("interrupted") == 1


@pytest.mark.parametrize(
    ("version", "plan", "arguments", "needs_proxy"),
    [
        ("2.1.358", "max", [], False),
        ("2.1.358", "team", [], True),
        ("2.1.320", "max", [], True),
        ("2.1.358", "max", ["--bare"], True),
    ],
)
def test_claude_gets_the_proxy_only_where_a_mod_sees_no_request(
    tmp_path, version, plan, arguments, needs_proxy
):
    status, program = json.dumps({"subscriptionType": plan}), tmp_path / "claude"
    program.write_text(f"#!/bin/sh\n[ $1 = auth ] && echo '{status}' || echo {version}")
    program.chmod(0o755)
    assert hosts.launcher("claude").needs_proxy(str(program), arguments) == needs_proxy


def test_the_tui_flag_needs_tmux(recall, fake_host, monkeypatch):
    monkeypatch.delenv("TMUX_PANE", raising=False)
    assert "no tmux session" in recall("run", "--tui", "--", fake_host("true"), expect=1).stderr


def test_claude_keeps_tool_search_where_it_would_have_had_it(monkeypatch):
    name = "ENABLE_TOOL_SEARCH"
    assert prepared("claude").env[name] == "true"
    assert name not in prepared("claude", upstream=GATEWAY).env
    monkeypatch.setenv(name, "false")
    assert name not in prepared("claude").env


def test_a_sleeping_background_session_of_claude_is_left_no_dead_address(scratch_home, tmp_path):
    launcher, file = hosts.launcher("claude"), tmp_path / "run.json"
    own = ["--settings", '{"permissions": {"deny": ["WebFetch"]}}']
    start = launcher.prepare(LaunchRequest("claude", own, PROXY, None, settings_file=file))
    assert PROXY in file.read_text() and PROXY not in " ".join(start.arguments)
    (job := scratch_home / ".claude/jobs/1").mkdir(parents=True)
    (job / "state.json").write_text(json.dumps({"respawnFlags": start.arguments}))
    launcher.finish(file)
    assert PROXY not in file.read_text()
    assert json.loads(file.read_text())["permissions"]["deny"] == ["WebFetch"]


def test_codex_keeps_the_path_by_which_it_knows_chatgpt():
    start = prepared("codex", upstream="http://127.0.0.1:2/backend-api/codex")
    assert f'openai_base_url="{PROXY}/backend-api/codex"' in start.arguments


def test_an_unknown_or_absent_host_is_named(recall, tmp_path):
    assert "'vi' is no host" in recall("run", "--", "vi", expect=1).stderr
    assert "not on the PATH" in recall("run", "--", tmp_path / "pi", expect=1).stderr


def test_claudes_own_gateway_stays_its_upstream(scratch_home):
    (scratch_home / ".claude").mkdir()
    (scratch_home / ".claude/settings.json").write_text(
        json.dumps({"env": {"ANTHROPIC_BASE_URL": GATEWAY}})
    )
    start = prepared("claude", "--settings", '{"env": {"KEY": "sk-mine"}}', "hello")
    assert (start.upstream.url, start.arguments[-1]) == (GATEWAY, "hello")
    assert "sk-mine" not in " ".join(start.arguments)
    with open(start.arguments[-2]) as settings:
        assert json.load(settings)["env"] == {"KEY": "sk-mine", "ANTHROPIC_BASE_URL": PROXY}


@pytest.mark.parametrize(
    ("host", "file", "content", "upstream"),
    [
        ("claude", ".claude/settings.json", '{"é":0,"env":{"ANTHROPIC_BASE_URL":"%s"}}', GATEWAY),
        ("codex", ".codex/config.toml", '# café\nopenai_base_url = "%s"', GATEWAY),
        ("dsh", ".dsh/cordis.patch.yml", "# café %s", ""),
    ],
)
def test_a_hosts_settings_need_not_be_utf8(scratch_home, host, file, content, upstream):
    (scratch_home / file).parent.mkdir()
    (scratch_home / file).write_text(content % GATEWAY, encoding="latin-1")
    assert getattr(prepared(host).upstream, "url", "") == upstream


def test_a_project_cannot_choose_the_upstream(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.json").write_text(
        json.dumps({"env": {"ANTHROPIC_BASE_URL": GATEWAY}})
    )
    with pytest.raises(RecallError, match="--upstream"):
        prepared("claude")
    assert prepared("claude", upstream=GATEWAY).upstream.url == GATEWAY


def test_codexs_provider_may_come_from_a_profile_or_an_override(scratch_home):
    (scratch_home / ".codex").mkdir()
    (scratch_home / ".codex/config.toml").write_text(f'model_providers.mine.base_url = "{GATEWAY}"')
    (scratch_home / ".codex/work.config.toml").write_text('model_provider = "mine"')
    for arguments in (["-p", "work"], ["exec", "-c", "model_provider=mine"]):
        start = prepared("codex", *arguments)
        assert start.upstream.url == GATEWAY
        assert f'model_providers.mine.base_url="{PROXY}"' in start.arguments
    with pytest.raises(RecallError, match="cannot be steered"):
        prepared("codex", "--oss")
