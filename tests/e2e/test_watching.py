"""The fill and the state that we show, against what each host shows on its own screen."""

import json
import re

import pytest

from tests.e2e.harness import Call
from tests.e2e.scenes import make_log, reading, recall
from tests.support.provider.server import Reply
from tests.support.screen import open_screen

# How to have each host show its fill, and where its percentage then stands.
OWN_FILL = {
    "claude": ("/context", r"k/200k tokens \((\d+)%\)"),
    "pi": ("", r"([\d.]+)%/200k"),
    "opencode": ("", r"K \((\d+)%\)|(\d+)% used"),
}


def only(*names):
    return pytest.mark.parametrize("host", names, indirect=True)


def elsewhere(host, *arguments):
    """From another shell, which lacks what the host's own has set."""
    env = host.env
    host.env = {name: value for name, value in env.items() if "COMPACT" not in name}
    try:
        return recall(host, *arguments)
    finally:
        host.env = env


def agent(host):
    return next(iter(elsewhere(host, "sessions", "--live")["sessions"]), {})


@only("claude", "pi", "opencode")
def test_every_door_agrees_with_the_hosts_screen(host, server):
    recall(host, "install", host.name)
    logs = [make_log(host, name, lines=200) for name in ("oven", "mixer", "scales")]
    command, pattern = OWN_FILL[host.name]
    with open_screen(host, rows=60) as screen:
        screen.start()
        screen.ask("Find the fault.", server, *map(reading, logs))
        screen.ask("Thanks.", server)
        if command:
            screen.command(command)
        found = screen.until(lambda: re.search(pattern, screen.text), "the host's fill")
        theirs = float(found[found.lastindex])

        def line_agrees():
            ours = re.search(r"recall · ~?(\d+)% of 200K", screen.text)
            return ours and abs(int(ours[1]) - theirs) <= 1

        screen.until(line_agrees, f"{theirs}% on our status line")
        tokens = elsewhere(host, "status", host.sessions()[0])["tokens"]
        assert (tokens["window"], tokens["window_guessed"]) == (200_000, False)
        assert (tokens["current"] + tokens["overhead"]) / 2000 == pytest.approx(theirs, abs=1)
        assert agent(host)["fill"] * 100 == pytest.approx(theirs, abs=1) and theirs > 5
        overhead = elsewhere(host, "usage", host.sessions()[0])["overhead"]
        assert overhead["tokens"] == tokens["overhead"]

        if host.name == "claude":
            screen.command("/compact")
            measured = r"recall · ~(\d+)% of 200K · the host has compacted"
            assert int(screen.until(lambda: re.search(measured, screen.text))[1]) < theirs


@only("codex")
def test_our_fill_is_that_on_codexs_screen(host, server):
    with open_screen(host) as screen:
        screen.start()
        screen.ask("Find the fault.", server, reading(make_log(host, "oven", lines=400)))
        screen.command("/status")
        found = screen.until(lambda: re.search(r"(\d+)% left \(.* used / (\d+)K", screen.text))
        ours = agent(host)
    assert ours["window"] == int(found[2]) * 1000
    assert ours["fill"] * 100 == pytest.approx(100 - int(found[1]), abs=1) and ours["fill"] > 0.02


@only("claude")
@pytest.mark.parametrize("env, settings", [
    ({}, {"autoCompactWindow": 300_000}),
    ({"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "50000"}, {"autoCompactWindow": 300_000}),
    ({}, {"env": {"CLAUDE_CODE_DISABLE_1M_CONTEXT": "1"}}),
    ({}, {"autoCompactEnabled": False}),
    ({"ANTHROPIC_MODEL": "gpt-5.2", "CLAUDE_CODE_AUTO_COMPACT_WINDOW": "300000"}, {}),
])  # fmt: skip
def test_claude_codes_settings_give_its_window_and_its_buffer(host, server, env, settings):
    del host.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"]
    host.env |= env
    host.put(".claude/settings.json", json.dumps(settings))
    tokens = recall(host, "status", host.start("Hello."))["tokens"]
    shown = host.run("--print", "/context").replace("/ 1m", "/ 1000k")
    assert f"/ {tokens['window'] // 1000}k" in shown
    buffer = re.search(r"Autocompact buffer \| (\d+)k", shown)
    assert tokens["compacts_at"] == (buffer and tokens["window"] - 1000 * int(buffer[1]))


@only("claude", "codex", "pi", "opencode")
def test_an_agent_is_idle_then_working_and_then_ended(host, server):
    go = host.project / "go"
    with open_screen(host) as screen:
        screen.start()
        screen.ask("Hello.", server)
        screen.until(lambda: agent(host).get("state") == "idle", "idle")
        server.script(Reply(calls=[host.shell(f"until test -e {go}; do sleep 1; done")]))
        screen.command("Wait for it.")
        screen.until(lambda: (one := agent(host))["call"] and one["state"] == "working", "working")
        go.touch()
        screen.until(lambda: agent(host)["state"] == "idle", "idle again")
        screen.quit()
        if host.name == "codex":
            host.run("app-server", "daemon", "stop")
        screen.until(lambda: not agent(host), "its end")
    assert {one["state"] for one in recall(host, "sessions")["sessions"]} == {"ended"}


@only("claude")
def test_claude_code_waits_for_permission_and_runs_a_subagent(host, server):
    permissions = {"defaultMode": "default", "allow": ["Bash(sleep:*)"]}
    host.put(".claude/settings.json", json.dumps({"permissions": permissions}))
    with open_screen(host) as screen:
        screen.start()
        server.script(Reply(calls=[host.shell("touch loaf")]), Reply("Touched."))
        screen.command("Touch it.")
        screen.wait_for("proceed")
        screen.until(lambda: agent(host).get("state") == "waiting", "waiting")
        assert "touch loaf" in agent(host)["alerts"][0]["text"]
        screen.press("Enter")
        screen.wait_for("Touched.")

        task = {"description": "Watch the oven", "prompt": "Watch.", "run_in_background": False}
        slow = Reply(calls=[host.shell("sleep 20")])
        server.script(Reply(calls=[Call("Agent", task)]), slow, slow)
        screen.command("Send someone.")
        (subagent,) = screen.until(lambda: agent(host)["subagents"], "a subagent")
        assert subagent["task"] == "Watch the oven"


@only("opencode")
def test_opencode_waits_for_permission_and_runs_a_subagent(host, server):
    recall(host, "install", host.name)
    permission = {"permission": {"*": "allow", "bash": {"touch *": "ask"}}}
    config = json.loads((host.home / ".config/opencode/opencode.json").read_text())
    host.put(".config/opencode/opencode.json", json.dumps(config | permission))
    with open_screen(host) as screen:
        screen.start()
        task = {"description": "Watch the oven", "prompt": "Watch.", "subagent_type": "general"}
        calls = [host.shell("touch loaf"), Call("task", task), host.shell("sleep 100")]
        server.script(*(Reply(calls=[call]) for call in calls))
        screen.command("Touch it, and send someone.")
        screen.wait_for("Allow once")
        screen.until(lambda: agent(host).get("state") == "waiting", "waiting")
        assert "touch loaf" in agent(host)["alerts"][0]["text"]
        screen.press("Enter")
        (subagent,) = screen.until(lambda: agent(host)["subagents"], "a subagent")
        assert subagent["task"] == "Watch the oven"
        assert agent(host)["state"] != "waiting"
