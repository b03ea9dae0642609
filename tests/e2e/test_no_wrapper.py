"""After `install`, each host is steered however it is started. The requests are the proof."""

import json
from dataclasses import replace

import psutil
import pytest

from tests.e2e.harness import SECONDS
from tests.e2e.scenes import POINTER, make_log, meanwhile, next_request, reading, recall, row_of
from tests.e2e.test_installed import merge, only
from tests.e2e.test_screens import fork, rewind_to_third
from tests.support.provider.server import Call, Refusal, Reply
from tests.support.screen import open_screen
from tests.support.service import services

EXTENDED = pytest.mark.parametrize("host", ["claude", "opencode", "pi"], indirect=True)
FORKED = {"claude": "ranched", "opencode": "fork #1", "pi": "Cloned to new session"}
SUMMARY = "The second and third logs are clean."


@pytest.fixture
def installed(host, server):
    """In its default permission mode, and with a model that binds its thinking."""
    if host.name == "opencode":
        host.model = "claude-opus-5-5"
        host.configure(server.url)
        merge(host, ".config/opencode/opencode.json", permission={}, compaction={"tail_turns": 0})
    elif host.name == "claude":
        host.put(".claude/settings.json", "{}")
    else:
        merge(host, ".pi/agent/settings.json", compaction={"keepRecentTokens": 10})
    recall(host, "install", host.name)
    yield host
    for service in services(host.home):
        service.kill()


def shown(request, *logs):
    return [log.name for log in logs if log.line in request.text]


@EXTENDED
def test_a_day_through_the_screen(installed, server):
    host = installed
    logs = first, _, third = [make_log(host, name) for name in ("first", "second", "third")]
    with open_screen(host, columns=160, rows=50) as screen:
        screen.start()
        for log in logs:
            screen.ask(f"Look at the {log.name} log.", server, reading(log))
        assert not services(host.home), "a session with no plan starts nothing"

        (session,) = host.sessions()
        recall(host, "discard", session, first.call.id, "--force")
        span = f"{row_of(host, session, 'Reading second')}..{third.call.id}"
        recall(host, "compress", session, span, "--summary", SUMMARY, "--force")
        request = screen.ask("Sum it up.", server)
        assert shown(request, *logs) == [] and SUMMARY in request.text

        (service,) = services(host.home)
        service.kill()
        fork(screen)
        screen.wait_for(FORKED[host.name])
        request = screen.ask("Try another way.", server)
        assert len(host.sessions()) == 2
        assert shown(request, *logs) == [] and SUMMARY in request.text

        rewind_to_third(screen)
        request = screen.ask("Or rather not.", server)
        assert shown(request, *logs) == [] and POINTER.findall(request.text)[:2] == ["o", "b"]
        assert SUMMARY not in request.text and "third.log" not in request.text
    assert server.dropped == []


@EXTENDED
def test_an_excerpt_returns_after_two_compactions(installed, server):
    host, log = installed, make_log(installed, "oven")
    with open_screen(host) as screen:
        screen.start()
        screen.ask("Find the fault.", server, reading(log))
        (session,) = host.sessions()
        for count in (1, 2):
            screen.ask(f"Think it over, {count}.", server)
            screen.command("/compact")
            screen.until(
                lambda n=count: len(recall(host, "dropped", session)["compactions"]) == n,
                "the compaction",
            )
            screen.until(lambda: screen.signs.busy not in screen.text, "its end")
        assert log.line not in screen.ask("Go on.", server).text
        recall(host, "restore", session, log.call.id, "--lines", "50:52")
        request = screen.ask("And now?", server)
    assert request.text.count(log.line) == 1 and "oven entry 70:" not in request.text
    assert "<recall-recap>" in request.text


@pytest.mark.parametrize("host", ["claude", "pi"], indirect=True)
def test_two_sessions_at_once_keep_their_own_plans_until_uninstall(installed, server):
    host, logs = installed, [make_log(installed, name) for name in ("first", "second")]
    with open_screen(host, columns=240) as left:
        left.tmux("split-window", "-h", "-c", host.project, "env", "PS1=shell> ", "bash", "--norc")
        sessions, screens = [], left.panes()
        for screen, hidden in zip(screens, (0, 1), strict=True):
            both = [make_log(host, log.name) for log in logs]
            screen.start()
            screen.ask("Find the fault.", server, reading(*both))
            sessions += set(host.sessions()) - set(sessions)
            recall(host, "discard", sessions[-1], both[hidden].call.id, "--force")
        asked = [screen.ask("Go on.", server) for screen in screens]
        assert [shown(request, *logs) for request in asked] == [["second"], ["first"]]
        assert len(services(host.home)) == 1
        for screen in screens:
            screen.quit()

    recall(host, "uninstall", host.name)
    assert not host.find(".claude/skills/*") + host.find("**/recall-tui.js")
    assert shown(next_request(host, server, sessions[0]), *logs) == ["first", "second"]


@only("claude")
def test_a_host_that_answers_once_is_steered_in_the_middle_of_its_turn(installed, server):
    host, log = installed, make_log(installed, "oven")
    hide, restore = (
        meanwhile(host, *words)
        for words in (["discard", log.call.id, "--force"], ["restore", "--all"])
    )
    server.script(reading(log), hide, restore, Reply("Done."))
    host.start("Find the fault.")
    assert [log.line in request.text for request in server.turns[-3:]] == [True, False, True]


@pytest.mark.parametrize(("host", "returns"), [("claude", False), ("pi", True)], indirect=["host"])
def test_with_no_service_to_be_had_the_host_carries_on(installed, server, returns):
    host, log = installed, make_log(installed, "oven")

    def break_it(_):
        host.put(".config/recall-tui/settings.jsonc", "{ not JSON")  # on which it cannot start
        psutil.wait_procs(services(host.home), SECONDS)
        return Reply(calls=[host.shell("echo going on")], thinking="Bound to the plan.")

    hide = meanwhile(host, "discard", log.call.id, "--force")
    server.script(reading(log), hide, break_it, Reply("Done.", thinking="Bound to no plan."))
    session = host.start("Find the fault.")
    assert [log.line in request.text for request in server.turns[-2:]] == [False, True]
    host.put(".config/recall-tui/settings.jsonc", "{}")
    if returns:
        server.script(Reply("Back.", thinking="Bound to the plan again."))
        assert log.line not in next_request(host, server, session).text

    recall(host, "write", session)
    recall(host, "uninstall", host.name)
    assert log.line not in next_request(host, server, session, "With no extension.").text
    assert server.dropped == []


@pytest.mark.parametrize("host", ["claude", "opencode"], indirect=True)
def test_a_subagent_has_a_plan_of_its_own(installed, server):
    host, (outer, inner) = installed, (make_log(installed, name) for name in ("outer", "inner"))
    task = {"description": "Look", "prompt": "Read the inner log."}
    call = {
        "claude": Call("Agent", task | {"run_in_background": False}),
        "opencode": Call("task", task | {"subagent_type": "general"}),
    }[host.name]

    def hide_in_subagent(_):
        newest = recall(host, "sessions", "--subagents")["sessions"][0]
        recall(host, "discard", newest["id"], inner.call.id, "--force")
        return Reply(calls=[host.shell("echo going on")])

    server.script(reading(outer), meanwhile(host, "discard", outer.call.id, "--force"))
    server.script(
        Reply(calls=[call]), reading(inner), hide_in_subagent, Reply("Clean."), Reply("Done.")
    )
    host.start("Find the fault.")
    before, after, parent = server.turns[-3:]
    assert [shown(request, outer, inner) for request in (before, after, parent)] == [
        ["inner"],
        [],
        [],
    ]
    assert "Find the fault." in parent.text and "Find the fault." not in after.text


@pytest.mark.parametrize("host", ["claude", "pi"], indirect=True)
def test_auto_mode_needs_only_the_setting_and_its_batch_is_announced(installed, server):
    host = installed
    host.put(".config/recall-tui/settings.jsonc", '{"mode": "auto", "tiers": {"step": 10000}}')
    logs = [make_log(host, f"part{letter}", lines=200) for letter in "abcdefghijkl"]
    with open_screen(host, rows=200) as screen:
        screen.start()
        request = screen.ask("Find the fault.", server, *map(reading, logs))
        screen.wait_for("recall-tui hid")
    assert logs[0].line not in request.text


@only("claude")
def test_claude_code_as_an_editor_runs_it(installed, server):
    host, log = installed, make_log(installed, "oven")
    streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    server.script(reading(log), Reply("Read."), Reply("Done."))
    with host.running("--print", *streams, stdin=-1) as process:

        def ask(text):
            prompt = {"type": "user", "message": {"role": "user", "content": text}}
            print(json.dumps(prompt), file=process.stdin, flush=True)
            assert any(json.loads(line)["type"] == "result" for line in process.stdout)
            return server.last

        assert log.line in ask("Find the fault.").text
        recall(host, "discard", host.sessions()[-1], log.call.id, "--force")
        assert log.line not in ask("Go on.").text


@only("claude")
def test_a_request_of_more_than_a_mod_can_read_at_once(installed, server):
    host, log, padding = installed, make_log(installed, "oven"), "é " * 1_700_000
    host.put("padding.txt", padding)
    hide = meanwhile(host, "discard", log.call.id, "--force")
    small = [
        lambda request, reply=reply: replace(reply(request), input_tokens=1000)
        for reply in (lambda _: reading(log), hide, lambda _: Reply("Done."))
    ]
    server.script(*small)
    host.run("--append-system-prompt-file", str(host.home / "padding.txt"), "--print", "Go.")
    assert log.line in server.turns[1].text and log.line not in server.turns[2].text
    assert server.turns[2].body["system"] == server.turns[1].body["system"]
    assert len(json.dumps(server.turns[2].body["system"])) > len(padding)


@only("claude")
def test_a_refused_request_goes_again_with_no_thinking_and_then_with_no_plan(installed, server):
    host, log = installed, make_log(installed, "oven")
    hide, refusal = meanwhile(host, "discard", log.call.id, "--force"), Refusal("a new rule")
    again = Reply(calls=[host.shell("echo again")], thinking="Bound to no plan.")
    server.script(reading(log), hide, refusal, refusal, again, Reply("Done."))
    host.start("Find the fault.")
    assert [log.line in request.text for request in server.turns[-2:]] == [True, False]


@only("claude")
def test_a_team_log_in_keeps_our_mod_out_and_the_person_is_told(installed, server):
    host, log = installed, make_log(installed, "oven")
    tokens = {"accessToken": "dummy", "refreshToken": "dummy", "expiresAt": 1 << 42}
    account = {"scopes": ["user:inference", "user:profile"], "subscriptionType": "team"}
    host.put(".claude/.credentials.json", json.dumps({"claudeAiOauth": tokens | account}))
    del host.env["ANTHROPIC_API_KEY"]
    with open_screen(host, columns=200) as screen:
        screen.start()
        screen.ask("Find the fault.", server, reading(log))
        (session,) = host.sessions()
        recall(host, "discard", session, log.call.id, "--force")
        assert log.line in screen.ask("Go on.", server).text
        screen.wait_for("your organisation keeps mods from")
        assert not services(host.home)
        screen.quit()

    host.wrapper = ["recall-tui", "run", "--"]
    assert log.line not in next_request(host, server, session, "Behind the proxy.").text
