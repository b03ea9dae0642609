"""The local service, reached through the script that the hosts' extensions share."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from recall_tui import hosts, open_session
from recall_tui.hosts.launch import extension_options
from recall_tui.live.service import start
from recall_tui.store import extensions
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import user_file
from tests.live.test_running import until
from tests.support.service import services
from tests.support.talk import messages_of, output, save, story

# It answers each line with the body that would be sent, and what the host's screen was told.
HOST = """
    import { createInterface } from "node:readline";
    const { steeringInNode } = await import(process.argv[1]);
    const said = [];
    const steering = steeringInNode(JSON.parse(process.argv[2]), (text) => said.push(text));
    for await (const line of createInterface({ input: process.stdin })) {
      const { session, body } = JSON.parse(line);
      const sent = await steering.render(session, "/v1/messages", body);
      console.log(JSON.stringify([sent, said.splice(0)]));
    }
"""


class Extension:
    def __init__(self, node, path, **options):
        self.session = {"name": path.stem, "file": str(path), "cwd": str(path.parent)}
        script = Path(hosts.__file__).with_name("node.js").as_uri()
        options = json.dumps(extension_options() | {"host": "claude"} | options)
        self.process = subprocess.Popen(
            [node, "--input-type=module", "--eval", HOST, script, options],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
            env=os.environ | {"ANTHROPIC_API_KEY": "sk-secret"},
        )  # fmt: skip

    def send(self, body=None):
        self.body = body or json.dumps({"messages": messages_of("anthropic", story(lines=60))})
        asked = {"session": self.session, "body": self.body}
        print(json.dumps(asked), file=self.process.stdin, flush=True)
        sent, self.said = json.loads(self.process.stdout.readline())
        return sent

    def hides(self):
        return json.dumps(output(1))[1:-1] not in self.send()


@pytest.fixture
def session(tmp_path):
    extensions.prepare()
    with open_session(save(tmp_path / "session.jsonl", story())) as opened:
        yield opened


@pytest.fixture
def extension(node, session, scratch_home):
    made = []
    yield lambda **options: made.append(Extension(node, session.path, **options)) or made[-1]
    for one in made:
        one.process.communicate()
    for service in services(scratch_home):
        service.kill()


def test_it_starts_with_the_first_plan_is_private_and_has_no_key(extension, session, scratch_home):
    host = extension()
    assert host.send() == host.body and not services(scratch_home)
    assert LiveState(session.path).presence().pid == host.process.pid

    session.discard("m3")
    assert host.hides() and host.said == []
    (service,) = services(scratch_home)
    assert "sk-secret" not in str(service.environ())
    assert start.address().parent.stat().st_mode & 0o777 == 0o700
    assert not service.net_connections("inet")


def test_it_ends_once_its_hosts_have(extension, session, scratch_home):
    session.discard("m3")
    host = extension()
    assert host.hides()
    host.process.kill()
    host.process.wait()
    assert LiveState(session.path).presence() is None
    until(lambda: not services(scratch_home))
    assert not start.address().exists()


def test_another_follows_a_kill_and_a_change_of_settings(extension, session, scratch_home):
    session.discard("m3")
    host = extension()
    assert host.hides()
    services(scratch_home)[0].send_signal(signal.SIGKILL)
    assert host.hides() and host.said == []

    user_file().parent.mkdir(parents=True, exist_ok=True)
    user_file().write_text('{"enabled": false}')
    until(lambda: not services(scratch_home))
    assert not host.hides()


def test_it_follows_an_upgrade(extension, session, scratch_home, tmp_path, monkeypatch):
    package = shutil.copytree(Path(hosts.__file__).parents[1], tmp_path / "site/recall_tui")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    session.discard("m3")
    host = extension()
    assert host.hides()
    (old,) = services(scratch_home)
    (package / "__init__.py").touch()
    until(lambda: not services(scratch_home))
    assert host.hides() and host.said == [] and services(scratch_home) != [old]


def test_without_it_the_request_is_valid_and_everyone_is_told(extension, session):
    session.discard("m3")
    host = extension(command=["/deleted/python"])
    said = {"type": "text", "text": "Hello."}
    reply = {"role": "assistant", "content": [{"type": "thinking", "signature": "s"}, said]}
    sent = json.loads(host.send(json.dumps({"model": "claude-opus-5-5", "messages": [reply]})))
    assert sent["messages"] == [{"role": "assistant", "content": [said]}]
    assert "the model is sent what you have hidden" in host.said[0]
    assert LiveState(session.path).presence().notice.failed

    older = json.dumps({"model": "claude-sonnet-4-5", "messages": [reply]})
    assert host.send(older) == older and host.said == []


def test_one_that_hangs_leaves_the_host_with_its_own_request(extension, session, scratch_home):
    session.discard("m3")
    host = extension()
    assert host.hides()
    services(scratch_home)[0].suspend()
    sent = host.send()
    assert json.dumps(output(1))[1:-1] in sent and "signature" not in sent
    assert "the model is sent what you have hidden" in host.said[0]
    assert LiveState(session.path).presence().notice.failed


def test_a_mode_in_the_projects_settings_is_enough_to_start_it(extension, session, scratch_home):
    (session.path.parent / ".recall").mkdir()
    (session.path.parent / ".recall/settings.jsonc").write_text('{"mode": "auto"}')
    extension().send()
    assert services(scratch_home)
