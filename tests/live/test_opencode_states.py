"""What OpenCode's plugin and its store tell of a running session, without OpenCode itself."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import recall_tui
from recall_tui import open_session
from recall_tui.hosts.launch import extension_options
from recall_tui.session.files import subagent_transcript
from recall_tui.store import extensions
from tests.support import builders
from tests.support.agents import look
from tests.support.refusals import objects
from tests.support.shapes import BY_NAME

PLUGIN = Path(recall_tui.__file__).parent / "hosts/opencode/plugin.js"
HOST = """
import { createInterface } from "node:readline";
const { start } = await import(process.argv[1]);
const hooks = start({}, JSON.parse(process.argv[2]));
for await (const line of createInterface(process.stdin)) {
  await hooks.event({ event: JSON.parse(line) });
  console.log("done");
}
"""


def delegating(path):
    """A session whose last call runs the subagent ses_child."""
    shape = BY_NAME["opencode"]
    records = shape.records([builders.STORY[0], replace(builders.STORY[1], output=None)])
    [part] = (one for one in objects(records) if "callID" in one)
    part["tool"] = "task"
    part["state"] |= {"input": {"prompt": "Watch."}, "metadata": {"sessionId": "ses_child"}}
    path.write_bytes(shape.plain(records))
    return path


def test_a_subagent_is_found_before_its_call_has_a_result(database, tmp_path):
    session = open_session(delegating(tmp_path / "s.json"))
    [[call]] = session.history.calls.values()
    assert not call.output and subagent_transcript(session, call).name == "ses_child"


def test_a_session_waits_until_each_request_for_permission_is_over(node, tmp_path):
    path = delegating(tmp_path / "ses_bakery")
    extensions.prepare()
    command = [node, "--input-type=module", "-e", HOST, PLUGIN, json.dumps(extension_options())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:

        def waits_after(kind, session="ses_bakery", **more):
            event = {"type": kind, "properties": {"sessionID": session, **more}}
            host.stdin.write(json.dumps(event).encode() + b"\n")
            host.stdin.flush()
            assert host.stdout.readline()
            return look(path).outlook.state == "waiting"

        assert waits_after("permission.asked", id="1")
        assert waits_after("permission.asked", id="2")
        assert waits_after("permission.replied", requestID="1")
        assert not waits_after("permission.replied", requestID="2")
        assert not waits_after("session.created", info={"id": "ses_c", "parentID": "ses_bakery"})
        assert waits_after("permission.asked", "ses_c", id="3")
        assert not waits_after("session.idle", "ses_c")
        assert waits_after("permission.asked", id="4")
    assert look(path).outlook.state != "waiting", "the host has ended"
