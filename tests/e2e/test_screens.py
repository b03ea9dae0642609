"""A day with each host under `run`, through its screen, with the TUI in a pane beside it."""

import json
import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from recall_tui.live.run.supervisor import GRACE_SECONDS
from tests.e2e.scenes import (
    POINTER,
    attempt,
    make_log,
    next_request,
    reading,
    recall,
    row_of,
    steer,
)
from tests.support.provider.server import Reply
from tests.support.screen import open_screen
from tests.support.service import services

SUMMARY = "The second and third logs are clean."


class Day:
    """The logs are read in turns 1 to 3. The first is discarded, and the others are a block."""

    def __init__(self, host, server, screen):
        self.host, self.server, self.screen = host, server, screen
        self.logs = [make_log(host, name) for name in ("first", "second", "third")]
        host.wrapper = ["recall-tui", "run", "--tui", "--mode", "auto", "--"]
        screen.start()
        self.tui = screen.panes()[1]

    @property
    def run(self):
        home = Path(self.host.env.get("RECALL_HOME", self.host.home / ".local/share/recall-tui"))
        for file in home.glob("live/runs/*.run"):
            with suppress(FileNotFoundError):  # the run has just ended
                return json.loads(file.read_text())
        return None

    @property
    def current(self):
        return self.screen.until(lambda: self.run["current"], "the run's session")

    def shown(self, request):
        assert self.server.faults == self.server.dropped == []
        return [log.name for log in self.logs if log.line in request.text]

    def work_and_prune(self):
        self.tui.wait_for("● steered, auto")
        self.tui.wait_for("new session")
        for log in self.logs:
            self.screen.ask(f"Look at the {log.name} log.", self.server, reading(log))
        self.tui.wait_for("Look at the third log")
        self.tui.wait_for("steered, auto")
        host, session, (first, _, third) = self.host, self.current, self.logs
        recall(host, "discard", session, first.call.id, "--force")
        span = f"{row_of(host, session, 'Reading second')}..{third.call.id}"
        recall(host, "compress", session, span, "--summary", SUMMARY, "--force")
        self.assert_steered("Sum it up.")

    def assert_steered(self, prompt):
        request = self.screen.ask(prompt, self.server)
        assert self.shown(request) == [] and POINTER.findall(request.text)[:2] == ["o", "b"]
        self.tui.wait_for(prompt)
        self.tui.wait_for("● steered, auto")
        return request

    def moves_on(self, action):
        """The run, and so the TUI, is on another session before the next prompt."""
        before = self.current
        action()
        self.screen.until(lambda: self.run["current"] != before, "the run to move on")

    def crash(self):
        if self.host.name != "codex":
            for service in services(self.host.home):
                service.kill()
            return
        proxy = self.run["proxy"]["pid"]
        os.kill(proxy, signal.SIGKILL)
        self.screen.until(lambda: self.run["proxy"]["pid"] != proxy, "a new proxy")

    def suspend(self):
        self.screen.press("C-z")
        self.screen.wait_for("Stopped")
        self.screen.command("fg")
        self.screen.until(lambda: "Stopped" not in self.screen.text[-300:], "the host")
        # Claude Code may draw its footer again without the hint that shows it ready at the start.
        signs = (self.screen.signs.ready, "? for shortcuts")
        self.screen.until(lambda: any(sign in self.screen.text for sign in signs), "the prompt")

    def quit_and_write(self):
        proxy = psutil.Process(self.run["proxy"]["pid"])  # or the host itself, with an extension
        self.screen.command(self.screen.signs.quit)
        self.screen.wait_for("Write the plan now?")
        self.screen.press("Enter")
        self.screen.wait_for(f"Resume with: {self.host.name} ")
        self.screen.until(lambda: not proxy.is_running() and not self.run, "the proxy's end")
        self.screen.until(lambda: len(self.screen.panes()) == 1, "the TUI's end")


def pick(screen, *keys):
    for key in keys:
        before = screen.look
        screen.press(key)
        screen.until(lambda before=before: screen.look != before, f"an effect of {key}")


def choose(screen, command, heading, row):
    """Opens a list, and goes up it until the screen matches `row`."""
    screen.command(command)
    screen.wait_for(heading)
    while not re.search(row, screen.text.partition(heading)[2]):
        pick(screen, "Up")
    screen.press("Enter")


def fork(screen):
    match screen.host.name:
        case "opencode":
            choose(screen, "/fork", "Fork session", "")
        case name:
            screen.command({"claude": "/branch", "codex": "/fork", "pi": "/clone"}[name])


def rewind_to_third(screen):
    """Three prompts back, which is the middle of the block."""
    match screen.host.name:
        case "claude":
            choose(screen, "/rewind", "Rewind", "❯ Look at the third")
            screen.wait_for("Restore conversation")
            screen.press("Enter")
        case "codex":
            pick(screen, "Escape", "Escape", "Left", "Left", "Enter")
            screen.wait_for("reverted")
        case "opencode":
            for count in (1, 2, 3):
                screen.press("C-x", "u")
                screen.wait_for(f"{count} message reverted")
        case "pi":
            choose(screen, "/tree", "Session Tree", "›.*user: Look at the third")
            screen.wait_for("No summary")
            screen.press("Enter")
    screen.until(lambda: "Try another way" not in screen.text, "the rewind")
    screen.press("C-e", "C-u")  # the host has put that prompt back into its editor


def resume(screen, path):
    match screen.host.name:
        case "claude" | "codex":
            screen.command(f"/resume {Path(address(screen.host, path)).stem[-36:]}")
        case name:
            command, heading, words = {
                "opencode": ("/sessions", "Sessions", "fork"),
                "pi": ("/resume", "Resume Session", '"rather not"'),
            }[name]
            screen.command(command)
            screen.wait_for(heading)
            screen.command(words)
    screen.wait_for("Or rather not")


@pytest.mark.parametrize("host", ["claude", "codex", "opencode", "pi"], indirect=True)
def test_steering_survives_a_day(host, server):
    if host.name == "opencode":
        host.model = "claude-opus-5-5"  # which binds its thinking
        host.configure(server.url)
    with open_screen(host, columns=200, rows=50) as screen:
        day = Day(host, server, screen)
        day.work_and_prune()

        day.moves_on(lambda: fork(screen))
        day.crash()
        assert SUMMARY in day.assert_steered("Try another way.").text

        rewind_to_third(screen)
        request = day.assert_steered("Or rather not.")
        assert SUMMARY not in request.text and "third.log" not in request.text
        assert "could not be found" not in day.tui.text
        rewound = day.current

        day.suspend()
        screen.command("/clear" if host.name == "claude" else "/new")
        screen.until(lambda: "Or rather not" not in screen.text, "an empty screen")
        assert not POINTER.search(screen.ask("Start afresh.", server).text)
        day.tui.wait_for("Start afresh")
        day.tui.until(lambda: "Or rather not" not in day.tui.text, "only the new session")
        resume(screen, rewound)
        day.assert_steered("Back again.")

        day.quit_and_write()

    host.wrapper = ()
    resumed = next_request(host, server, address(host, rewound))
    assert day.shown(resumed) == [] and "Or rather not" in resumed.text
    assert "third.log" not in resumed.text and SUMMARY not in resumed.text


def has_idle_job(host):
    running = [json.loads(Path(file).read_text()) for file in host.find(".claude/sessions/*.json")]
    parked = {one.get("parkedJobId") for one in running} - {None}
    return any(one.get("jobId") in parked and one.get("status") == "idle" for one in running)


def is_idle(host, job):
    running = [json.loads(Path(file).read_text()) for file in host.find(".claude/sessions/*.json")]
    alive = (one for one in running if psutil.pid_exists(one["pid"]))
    return any(one["sessionId"].startswith(job) and one.get("status") == "idle" for one in alive)


def address(host, path):
    """As the harness resumes it: by its id, or by a name that ends in its thread's."""
    name = Path(path).name
    return {"opencode": name, "codex": name.partition("_")[0]}.get(host.name, path)


@pytest.mark.parametrize("host", ["claude"], indirect=True)
def test_claude_codes_background_sessions_stay_steered_after_run_has_ended(host, server):
    with open_screen(host, columns=200, rows=50) as screen:
        day = Day(host, server, screen)
        day.work_and_prune()
        before = day.current
        screen.press("Left")
        screen.wait_for("enter to return")
        screen.until(lambda: has_idle_job(host), "the background session")
        assert day.current == before, "which has no file yet"
        screen.press("Enter")
        screen.until(lambda: re.search("Sum it up.*for agents", screen.text, re.DOTALL), "the job")
        day.assert_steered("Go on in the background.")
        assert day.current != before
        job = Path(day.current).stem[:8]
        screen.press("Left")
        screen.wait_for("describe a task")
        screen.press("C-c")
        screen.press("C-c")
        screen.wait_for("is still steered")
        screen.wait_for("Write the plan now?")  # for the session that it was forked from
        screen.press("n", "Enter")
        screen.wait_for_shell()

        screen.shell("claude", "attach", job)
        screen.wait_for("Go on in the background.")
        assert day.shown(screen.ask("And now?", server)) == []

        host.wrapper = ()
        screen.tmux("respawn-pane", "-k")
        screen.wait_for_shell()
        host.run("daemon", "stop", "--any")
        screen.shell("claude", "attach", job)
        screen.wait_for("And now?")
        screen.until(lambda: is_idle(host, job), "the woken session")
        assert day.shown(screen.ask("Woken much later.", server)) == []


@pytest.mark.parametrize("host", ["claude"], indirect=True)
def test_a_session_started_with_bg_reaches_the_provider_long_after_run_has_ended(host, server):
    host.wrapper = ["recall-tui", "run", "--upstream", server.url, "--"]
    server.script(Reply(calls=[host.shell(f"sleep {GRACE_SECONDS + 2}; echo awake$((1 + 1))")]))
    with open_screen(host) as screen:
        screen.shell(*host.wrapper, "claude", "--bg", "Find the fault.")
        screen.wait_for_shell()
        screen.until(lambda: server.turns and "awake2" in server.last.text, "the second request")
        assert "context_status" in json.dumps(server.last.tools)


@pytest.mark.parametrize("host", ["claude"], indirect=True)
def test_claude_code_has_tool_search_and_its_large_window_behind_the_proxy(host, server):
    del host.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"]
    host.wrapper = ["recall-tui", "run", "--upstream", server.url, "--"]
    host.start("Hello.")
    assert "ToolSearch" in {tool["name"] for tool in server.last.tools}
    assert "/ 400k" in host.run("--print", "/context")


@pytest.mark.parametrize("host", ["claude", "codex", "pi"], indirect=True)
def test_a_fork_from_the_command_line_inherits_a_plan_that_no_run_has_seen(host, server):
    log = make_log(host, "first")
    server.script(reading(log))
    parent = host.start("Find the fault.")
    recall(host, "discard", parent, log.call.id, "--force")
    for file in host.find("**/*.jsonl"):
        os.utime(file, (time.time() - 3600,) * 2)
    steer(host)
    *resuming, prompt = host.arguments("Try another way.", parent)
    renamed = {"codex": {"resume": "fork"}, "pi": {"--session": "--fork"}}.get(host.name, {})
    added = ["--fork-session"] if host.name == "claude" else []
    host.run(*(renamed.get(word, word) for word in resuming), prompt, *added)
    assert len(host.sessions()) == 2
    assert prompt in server.last.text and log.line not in server.last.text


@pytest.mark.parametrize("host", ["codex"], indirect=True)
def test_write_waits_for_codexs_background_server(host, server):
    log = make_log(host, "first")
    with open_screen(host) as screen:
        screen.start()
        screen.ask("Find the fault.", server, reading(log))
        (session,) = host.sessions()
        recall(host, "discard", session, log.call.id, "--force")
        assert "quit the host first" in attempt(host, "write", session).stderr
        screen.quit()
        screen.shell("recall-tui", "write", session)
        screen.wait_for("waiting for the host's background server")
        host.run("app-server", "daemon", "stop")  # sooner than it would let go by itself
        screen.wait_for("Wrote 1 change")
    assert log.line not in next_request(host, server, session).text
