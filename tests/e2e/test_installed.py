"""After `install`, with no wrapper: each real host, used through its screen."""

import json
import re
from pathlib import Path

import pytest

from tests.e2e.scenes import make_log, next_request, reading, recall, row_of, steer, tool
from tests.support.provider.server import Call, Reply
from tests.support.screen import open_screen

RULE = "Find the fault. Never touch the rye recipe, whatever happens."
RECAP = "<recall-recap>"


def only(name):
    return pytest.mark.parametrize("host", [name], indirect=True)


def merge(host, path, **settings):
    file = host.home / path
    host.put(path, json.dumps((json.loads(file.read_text()) if file.exists() else {}) | settings))


def works(host):
    (checked,) = recall(host, "install", host.name, "--check")["hosts"]
    return checked["found"] and all(one["works"] for one in checked["features"])


def assert_recap(request):
    recap = request.text[request.text.index(RECAP) :]
    assert RULE in recap and "recall-tui search" in recap


@only("claude")
def test_claude_code_gets_the_status_line_the_recap_and_the_tools(host, server):
    mine = """echo "mine: $(grep -c transcript_path)" """
    merge(host, ".claude/settings.json", statusLine={"type": "command", "command": mine})
    recall(host, "install", "claude")
    log, notes = make_log(host, "oven"), host.project / "notes.txt"
    write = Call("Write", {"file_path": str(notes), "content": "Oven two runs hot."})
    with open_screen(host) as screen:
        screen.start()
        screen.ask(RULE, server, reading(log))
        screen.wait_for("mine: 1")
        screen.until(lambda: re.search(r"recall · \d+% of ", screen.text), "our status line")
        screen.ask("Take notes.", server, Reply(calls=[write]))
        screen.command("/compact")
        screen.wait_for("Compacted")
        found = screen.ask("Go on.", server, tool(host, "recall", query="oven entry 50"))

    assert found.text.count(RECAP) == 2  # its two halves
    assert_recap(found)
    assert "notes.txt" in found.text.partition(RECAP)[2]
    assert "entry 50" in str(found.messages[-2:]), "the tool ran, and nobody was asked"


@only("claude")
def test_claude_code_rewinds_the_work_of_a_written_block(host, server):
    first, second = host.project / "first.txt", host.project / "second.txt"

    def writing(file):
        text = "Oven two runs hot.\n" * 200
        return Reply(calls=[Call("Write", {"file_path": str(file), "content": text})])

    with open_screen(host) as screen:
        screen.start()
        screen.ask("Write the first.", server, writing(first))
        screen.ask("Write the second.", server, writing(second))
        screen.quit()
        (session,) = host.sessions()
        original = Path(session).read_bytes()
        span = f"{row_of(host, session, 'the first')}..{row_of(host, session, 'second.txt')}"
        recall(host, "compress", session, span, "--summary", "Wrote both.", "--force", "--write")
        screen.start("--resume", Path(session).stem)
        screen.command("/rewind")
        screen.wait_for("(current)")
        screen.press("Up")
        screen.until(lambda: re.search(r"❯ \[RCL:b.*\n(.*\n)?.*2 files", screen.text), "the block")
        screen.press("Enter")
        screen.wait_for("Restore code")
        screen.press("3")
        screen.until(lambda: not (first.exists() or second.exists()), "both files to go")
    recall(host, "restore", session, "--all", "--write")
    assert Path(session).read_bytes().startswith(original)


@pytest.mark.parametrize("host", ["claude", "pi"], indirect=True)
def test_under_run_too_an_automatic_compaction_is_followed_by_one_recap(host, server):
    recall(host, "install", host.name)
    steer(host)
    logs = [make_log(host, f"part{letter}", lines=250) for letter in "abcdefgh"]
    server.script(*map(reading, logs), Reply("Full.", input_tokens=host.window - 1000))
    request = next_request(host, server, host.start(RULE))

    assert logs[0].line not in request.text
    assert request.text.count(RECAP) == 1 and RULE in request.text
    assert ("[RCL:b:" in request.text) == (host.name == "pi")


@only("codex")
def test_codex_gets_the_recap_once_its_hook_is_trusted(host, server):
    recall(host, "install", "codex")
    log = make_log(host, "oven")
    with open_screen(host) as screen:
        screen.shell("codex")
        screen.wait_for("Trust all and continue")
        screen.press("Down", "Enter")
        screen.wait_for(screen.signs.ready)
        screen.ask(RULE, server, reading(log))
        screen.command("/compact")
        screen.wait_for("compacted")
        request = screen.ask("Go on.", server)

    assert request.text.count(RECAP) == 1 and log.line not in request.text
    assert_recap(request)
    assert works(host)
    recall(host, "uninstall", "codex")
    assert "recall_tui" not in (host.home / ".codex/config.toml").read_text()


@only("pi")
def test_pi_compacts_with_no_model_and_can_take_that_back(host, server):
    merge(host, ".pi/agent/settings.json", compaction={"keepRecentTokens": 100})
    recall(host, "install", "pi")
    logs = [make_log(host, name) for name in ("oven", "mixer", "scales")]
    with open_screen(host) as screen:
        screen.start()
        screen.ask(RULE, server, reading(logs[0]))
        screen.until(lambda: re.search(r"recall · \d+% of 200", screen.text), "our status line")
        screen.ask("Now the mixer.", server, reading(logs[1]))
        before = len(server.requests)
        screen.command("/compact")
        screen.wait_for("Compacted from")
        assert len(server.requests) == before, "no model wrote the summary"
        opened = screen.ask("Look again.", server, tool(host, "decompress", block="b1"))
        compacted = server.turns[-2]
        screen.ask("Now the scales.", server, reading(logs[2]))
        screen.command("/compact Mind the scales.")
        (session,) = map(Path, host.sessions())
        screen.until(lambda: '"customType":"recall-tui"' in session.read_text(), "the recap")
        by_model = screen.ask("Go on.", server)
        uncompacted = []
        for count in (1, 2):
            screen.command("/uncompact")
            screen.until(
                lambda: "taken back" in screen.text.rpartition("is complete")[2], "a notice"
            )
            uncompacted.append(screen.ask(f"Once more, {count}.", server).text)

    assert "[RCL:b:" in compacted.text and logs[0].line not in compacted.text
    assert compacted.text.count(RECAP) == 1 and RULE in compacted.text
    assert logs[0].line in opened.text
    assert by_model.text.count(RECAP) == 1
    assert_recap(by_model)
    assert "[RCL:b:" in uncompacted[0] and "Now the scales." in uncompacted[0]
    assert uncompacted[1].index(logs[0].line) < uncompacted[1].index("Now the mixer.")
    assert "Once more, 1." in uncompacted[1]
    rows = recall(host, "timeline", session, "--all")["rows"]
    assert [row["kind"] for row in rows if row["state"] == "compacted"] == ["summary"] * 3


@only("pi")
def test_pi_keeps_the_title_of_a_written_session(host, server):
    server.script(reading(make_log(host, "oven")), Reply("All read."))
    session = host.start(RULE)
    recall(host, "compress", session, "m1..m4", "--summary", "Clean.", "--force", "--write")
    with open_screen(host) as screen:
        screen.shell("pi", "--resume")
        screen.wait_for("Find the fault. Never")
        assert "[RCL:" not in screen.text
        screen.press("Enter")
        screen.wait_for(screen.signs.ready)
        assert RULE not in screen.ask("Go on.", server).text


@only("opencode")
def test_opencode_compacts_without_sending_the_conversation(host, server):
    asking = {"permission": {"*": "ask", "bash": "allow"}, "compaction": {"tail_turns": 1}}
    merge(host, ".config/opencode/opencode.json", **asking)
    recall(host, "install", "opencode")
    log = make_log(host, "oven")
    with open_screen(host) as screen:
        screen.start()
        screen.ask(RULE, server, reading(log))
        screen.ask("Wait a moment.", server)
        screen.until(lambda: re.search(r"recall · ~\d+% of 200K", screen.text), "our status line")
        screen.command("/compact")
        screen.wait_for("</recall-recap>")
        asked = server.requests[-1]
        screen.until(lambda: screen.signs.busy not in screen.text, "the compaction's end")
        opened = screen.ask("Look again.", server, tool(host, "decompress", block="b1"))
        compacted = server.turns[-2]
        for count in (1, 2):
            screen.press("C-x", "u")  # /undo
            screen.wait_for(f"{count} message reverted")
        undone = screen.ask("Once more.", server)

    assert len(asked.text) < 200, "the model was not sent the conversation"
    assert log.line in undone.text and RECAP not in undone.text
    assert "[RCL:b:" in compacted.text and log.line not in compacted.text
    assert compacted.text.count(RECAP) == 1 and RULE in compacted.text
    assert log.line in opened.text, "the tool ran, and nobody was asked"
