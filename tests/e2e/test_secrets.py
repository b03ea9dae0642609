"""With each real host: a redacted session resumes, and a new one takes over from another host's."""

import subprocess

import pytest

from tests.e2e.harness import SECONDS
from tests.e2e.scenes import (
    POINTER,
    closing,
    make_log,
    next_request,
    reading,
    recall,
    restore_all,
    tool,
)
from tests.support import builders
from tests.support.leaks import KEY, files_with
from tests.support.provider.server import Reply
from tests.support.shapes import BY_NAME

THOUGHT = "I have now seen the token, and shall keep it in mind."


@pytest.mark.parametrize(
    "host", ["claude", "codex", "dsh", "gemini", "opencode", "pi"], indirect=True
)
def test_a_redacted_session_resumes_and_no_file_has_the_key(host, server, scratch_home):
    alpha, beta = make_log(host, "alpha"), make_log(host, "beta")
    (host.project / "env.txt").write_text(f"TOKEN={KEY}\n" + "padding line\n" * 60)
    leak = Reply("The settings.", [host.shell("cat env.txt")], "Look at the settings.")
    used = Reply(f"Using {KEY}.", [beta.call], THOUGHT)
    server.script(reading(alpha), leak, used, *closing(host))
    session = host.start("Find the fault.")
    server.script(Reply("Noted.", [], THOUGHT))
    host.resume(session, f"Mind {KEY} please.")
    last = recall(host, "status", session)["messages"]
    recall(host, "discard", session, f"m1..m{last}", "--force", "--write")

    command = ["recall-tui", "redact", session, "--yes"]
    done = subprocess.run(
        command, input=KEY, env=host.env, capture_output=True, text=True, timeout=SECONDS
    )

    assert done.returncode == 0 and "Left as" not in done.stdout, done.stdout + done.stderr
    assert files_with([KEY, THOUGHT], host.home, scratch_home) == []
    sent = next_request(host, server, session).text
    assert POINTER.search(sent) and "Mind [REDACTED]" in sent and KEY not in sent
    restore_all(host, session)
    sent = next_request(host, server, session).text
    assert alpha.line in sent and beta.line in sent and "TOKEN=[REDACTED]" in sent


@pytest.mark.parametrize(
    ("host", "source", "once"),
    [
        ("claude", "codex", ["--print"]),
        ("codex", "claude", ["exec", "--skip-git-repo-check"]),
        ("opencode", "pi", ["run"]),
        ("pi", "claude", ["--print"]),
    ],
    indirect=["host"],
)
def test_a_host_takes_over_and_recalls_the_old_session(
    host, server, source, once, tmp_path, monkeypatch
):
    monkeypatch.setattr(builders, "CWD", str(host.project))
    host.env["RECALL_HOME"] = str(tmp_path / "Application Support")
    (old := tmp_path / "old.jsonl").write_bytes(BY_NAME[source].content())
    read = host.shell(f"pwd; cat '{tmp_path}'/App*/handoffs/*/handoff.md")
    attaches = host.name != "codex"
    server.script(Reply(calls=[host.shell("pwd") if attaches else read]))
    server.script(tool(host, "recall", query="oven 5 tray 41"), Reply("Carrying on."))

    done = subprocess.run(
        ["recall-tui", "handoff", old, "--to", host.name, "--", *once],
        env=host.env, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True,
        timeout=SECONDS,
    )  # fmt: skip

    assert done.returncode == 0, done.stderr
    assert "Why do the loaves burn?" in server.turns[0 if attaches else 1].text
    assert f"In {old}:" in server.last.text and "oven 5 tray 41" in server.last.text
    assert recall(host, "sessions")["sessions"][0]["cwd"] == str(host.project)
