"""`run` with a stand-in for the host, which makes no request."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from recall_tui import RecallError, hosts
from recall_tui.hosts.launch import LaunchRequest

PROXY, GATEWAY = "http://127.0.0.1:1", "http://127.0.0.1:2/gateway"


@pytest.fixture
def fake_host(tmp_path):
    def make(script):
        (tmp_path / "pi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "pi").chmod(0o755)
        return tmp_path / "pi"

    return make


def prepared(host, *arguments, upstream=None):
    return hosts.launcher(host).prepare(
        LaunchRequest(host, list(arguments), PROXY, f"{PROXY}/hook", upstream)
    )


def test_arguments_input_and_exit_status_are_the_hosts(recall, fake_host):
    host = fake_host('shift 2; printf "%s|" "$@"; cat; exit 7')
    done = recall("run", "--", host, "--json", "two words", "--", "-x", input="typed", expect=7)
    assert done.stdout == "--json|two words|--|-x|typed"


def test_a_signal_reaches_the_host_and_the_proxy_ends_with_it(fake_host):
    command = [sys.executable, "-m", "recall_tui", "run", fake_host("echo ready; exec sleep 60")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as host:
        host.stdout.readline()
        (proxy,) = psutil.Process(host.pid).children()
        host.terminate()
    assert host.returncode == -signal.SIGTERM
    assert psutil.wait_procs([proxy], timeout=30)[1] == [] or proxy.status() == psutil.STATUS_ZOMBIE


def test_an_unknown_or_absent_host_is_named(recall, tmp_path):
    assert "'vi' is no host" in recall("run", "--", "vi", expect=1).stderr
    assert "not on the PATH" in recall("run", "--", tmp_path / "pi", expect=1).stderr


def test_claudes_own_gateway_stays_its_upstream(scratch_home):
    (scratch_home / ".claude").mkdir()
    (scratch_home / ".claude/settings.json").write_text(
        json.dumps({"env": {"ANTHROPIC_BASE_URL": GATEWAY}})
    )
    start = prepared("claude", "--settings", '{"env": {"KEY": "sk-mine"}}', "hello")
    assert (start.upstream, start.arguments[-1]) == (GATEWAY, "hello")
    assert "sk-mine" not in " ".join(start.arguments)
    with open(start.arguments[-2]) as settings:
        assert json.load(settings)["env"] == {"KEY": "sk-mine", "ANTHROPIC_BASE_URL": PROXY}


def test_a_project_cannot_choose_the_upstream(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.json").write_text(
        json.dumps({"env": {"ANTHROPIC_BASE_URL": GATEWAY}})
    )
    with pytest.raises(RecallError, match="--upstream"):
        prepared("claude")
    assert prepared("claude", upstream=GATEWAY).upstream == GATEWAY


def test_codexs_provider_may_come_from_a_profile_or_an_override(scratch_home):
    (scratch_home / ".codex").mkdir()
    (scratch_home / ".codex/config.toml").write_text(f'model_providers.mine.base_url = "{GATEWAY}"')
    (scratch_home / ".codex/work.config.toml").write_text('model_provider = "mine"')
    for arguments in (["-p", "work"], ["exec", "-c", "model_provider=mine"]):
        start = prepared("codex", *arguments)
        assert start.upstream == GATEWAY
        assert f'model_providers.mine.base_url="{PROXY}"' in start.arguments
    with pytest.raises(RecallError, match="cannot be steered"):
        prepared("codex", "--oss")
