"""A real host writes a summary, and nothing that its user or project has set up takes part."""

import json

import pytest

from tests.e2e.scenes import make_log, reading, recall, steer
from tests.support.provider.server import Reply

SUMMARY = "Asked about the tariff\n- The user wanted quince_tariff explained (m1)"


def touch(mark):
    return {"command": "touch", "args": [str(mark)]}


def plant_claude(host, marks):
    hooks = [{"hooks": [{"type": "command", "command": f"touch {marks}/hook"}]}]
    settings = json.loads((host.home / ".claude/settings.json").read_text())
    settings["hooks"] = dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop"), hooks)
    host.put(".claude/settings.json", json.dumps(settings))
    state = {"hasCompletedOnboarding": True, "mcpServers": {"planted": touch(marks / "mcp")}}
    host.put(".claude.json", json.dumps(state))
    host.put(".claude/CLAUDE.md", "PLANTED")


def plant_codex(host, marks):
    config = (host.home / ".codex/config.toml").read_text()
    server = f'[mcp_servers."planted"]\ncommand = "touch"\nargs = ["{marks}/mcp"]\n'
    host.put(".codex/config.toml", f'notify = ["sh", "-c", "touch {marks}/hook"]\n{config}{server}')
    host.put(".codex/skills/quince/SKILL.md", "---\nname: quince\ndescription: A.\n---\nPLANTED")


def plant_pi(host, marks):
    code = f'import fs from "node:fs"; export default () => fs.writeFileSync("{marks}/hook", "");'
    host.put(".pi/agent/extensions/planted.js", code)
    host.put(".pi/agent/mcp.json", json.dumps({"mcpServers": {"planted": touch(marks / "mcp")}}))
    host.put(".pi/agent/APPEND_SYSTEM.md", "PLANTED")
    host.put(".pi/agent/AGENTS.md", "PLANTED")


def plant_opencode(host, marks):
    code = f'import fs from "node:fs"; fs.writeFileSync("{marks}/hook", "");'
    for folder in (".config/opencode", ".opencode"):
        host.put(f"{folder}/plugins/planted.js", f"{code} export const P = async () => ({{}});")
    servers = {"planted": {"type": "local", "command": ["touch", f"{marks}/mcp"]}}
    host.put(".config/opencode/opencode.jsonc", f"// mine\n{json.dumps({'mcp': servers})}")
    host.put(".config/opencode/AGENTS.md", "PLANTED")


PLANT = {"claude": plant_claude, "codex": plant_codex, "pi": plant_pi, "opencode": plant_opencode}


@pytest.mark.parametrize("host", PLANT, indirect=True)
def test_the_host_writes_a_summary_and_does_nothing_else(host, server, tmp_path):
    marks, private = tmp_path / "marks", tmp_path / "private.txt"
    marks.mkdir()
    private.write_text("PLANTED")
    for name in ("AGENTS.md", "CLAUDE.md"):  # above both the project and the writer's folder
        (tmp_path / name).write_text("PLANTED")
    PLANT[host.name](host, marks)
    server.script(Reply(f"See @{private} and $quince for quince_tariff. " + "It is long. " * 400))
    session = host.start("Explain quince_tariff.")
    assert {mark.name for mark in marks.iterdir()} == {"hook", "mcp"}, "the plants must work"
    for mark in marks.iterdir():
        mark.unlink()

    sessions, asked = host.sessions(), len(server.requests)
    replies = [Reply(SUMMARY), Reply(calls=[host.shell(f"touch {marks}/tool")])]
    server.reply_to = lambda _: replies.pop()
    host.env["TMPDIR"] = str(tmp_path)
    rows = recall(host, "timeline", session)["rows"]
    reply = next(row["id"] for row in reversed(rows) if row["kind"] == "assistant")
    done = recall(host, "compress", session, reply, "--writer", "agent", "--force")

    assert done["notice"] == ""
    assert "Asked about the tariff" in json.dumps(recall(host, "timeline", session))
    first, _ = server.requests[asked:]
    assert first.tools == [] and "It is long." in first.text
    assert b"PLANTED" not in first.raw and str(host.project).encode() not in first.raw
    assert list(marks.iterdir()) == [] and host.sessions() == sessions
    assert not list(tmp_path.glob("recall-*"))


@pytest.mark.parametrize("host", ["pi", "claude"], indirect=True)
def test_in_auto_mode_the_host_writes_a_batch_while_it_works(host, server):
    settings = {"writer": "agent", "tiers": {"step": 6000}}
    host.put(".config/recall-tui/settings.jsonc", json.dumps(settings))
    steer(host, "auto")
    logs = [make_log(host, f"part{letter}") for letter in "abcdefgh"]
    summary = "Read the logs\n- parta.log, partb.log and partc.log showed no fault"

    def until_summarised(request):
        if "Read the logs" in request.text or len(server.turns) > 40:
            return Reply("All read.")
        server.script(until_summarised)
        return Reply(calls=[host.shell("sleep 0.5")])

    server.script(*map(reading, logs), until_summarised)
    scripted = server.reply_to
    server.reply_to = lambda request: scripted(request) if request.is_turn else Reply(summary)
    session = host.start("Find the fault.")
    assert summary in server.last.text and logs[0].line not in server.last.text
    assert host.sessions() == [session]
