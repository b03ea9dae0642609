# ruff: noqa: E501

import json

import pytest

from recall_tui import RecallError, hosts
from recall_tui.core.actions import Edit, Other, ProposedPlan, Question, Read, Run, Todo, Todos
from recall_tui.hosts.calls.toolset import ToolCall
from tests.support.call_logs import printed
from tests.support.story import bulk


def test_one_script_holds_several_actions(codex):
    source = r"""
    const patch = "*** Begin Patch\n*** Add File: a.py\n+one\n+two\n*** Delete File: b.py\n*** End Patch";
    text(await tools.apply_patch(patch));
    const r = await tools.exec_command({cmd: `pytest`, "workdir": '/app/api'});
    text(JSON.stringify(r));
    """
    codex.script(source, "{}", printed("no", exit_code=1))
    (meaning,) = codex.meanings()
    assert meaning.actions == (
        Edit("/app/a.py", "write", 2, 0),
        Edit("/app/b.py", "delete"),
        Run("pytest", "/app/api", "failed", ("pytest",), only_tests=True),
    )
    assert meaning.done and meaning.failed


@pytest.mark.parametrize(
    "source",
    [
        "for (const f of ['a', 'b']) text((await tools.exec_command({cmd: `cat ${f}`})).output)",
        "const rs = await Promise.all(['a', 'b'].map(f => tools.exec_command({cmd: 'cat ' + f})));"
        "for (const r of rs) text(`---\\n${r.output}`)",
        "const [a, b] = await Promise.all([tools.exec_command({cmd: 'cat a'}),"
        " tools.exec_command({cmd: 'cat b'})]); text(a.output); text(b.output)",
    ],
)
def test_loops_over_literals_are_followed(codex, source):
    codex.script(source, "one", "two")
    assert codex.meanings()[0].actions == tuple(Read(f"/app/{f}", complete=True) for f in "ab")


@pytest.mark.parametrize(
    "source",
    [
        "if (load('x')) await tools.exec_command({cmd: 'cat a'})",
        "await tools.exec_command({cmd: `cat ${load('x')}`})",
        "await tools.exec_command({cmd: 'cat a', workdir: load('x')})",
        "let cmd = 'cat a'; if (x) cmd = 'make'; await tools.exec_command({cmd})",
        "if (x) exit(); await tools.exec_command({cmd: 'cat a'})",
        "await tools.exec_command({cmd: 'cat a'",
        "[" * 3000 + "]" * 3000,
    ],
    ids=lambda source: source[:40],
)
def test_a_script_that_cannot_be_followed_is_other(codex, source):
    codex.script(source, "text")
    assert codex.meanings()[0].only(Other)


def test_what_a_script_did_not_print_is_unknown(codex):
    codex.script("text((await tools.exec_command({cmd: 'cat a'})).output.slice(0, 9))", "some")
    codex.script("text((await tools.exec_command({cmd: 'make'})).output)", printed("", exit_code=0))
    cut, run = codex.meanings()
    assert not cut.actions[0].complete
    assert run.actions[0].outcome == "unknown"


def test_a_poll_knows_its_command_through_cells_and_sessions(codex):
    codex.script("text(await tools.exec_command({cmd: 'make'}))", status="running with cell ID 7")
    header = "Script completed\nWall time 9 seconds\nOutput:\n\n"
    codex.call("wait", header + printed("…", session_id=41), cell_id="7")
    codex.shell("sleep 9", "", session_id=42)
    codex.poll(41, "no rule", exit_code=2)
    (wait,) = codex.meanings()[-1].actions
    assert (wait.run.command, wait.ended, wait.outcome) == ("make", True, "failed")


def test_a_meaning_follows_a_result_that_comes_later(claude):
    claude.add(
        "assistant", [{"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "make"}}]
    )
    session = claude.open()
    assert session.history.calls["c"][0].meaning.actions[0].outcome == "unknown"
    claude.ask([{"type": "tool_result", "tool_use_id": "c", "content": "built"}])
    session.refresh()
    assert session.history.calls["c"][0].meaning.actions[0].outcome == "passed"


def test_rows_have_the_title_path_and_failure_of_what_was_done(codex):
    codex.ask("Mend it.")
    codex.shell("sed -n 1,80p src/a.py", "text")
    codex.patch("src/a.py")
    codex.shell("cd api && npm test", "no", exit_code=1)
    rows = [(row.title, row.path, row.is_error) for row in codex.open().timeline()][1:]
    assert rows == [
        ("read src/a.py:1-80", "/app/src/a.py", False),
        ("edit src/a.py", "/app/src/a.py", False),
        ("npm test (in api)", "", True),
    ]


def test_path_pins_and_the_file_filter_see_shell_reads_and_patches(codex):
    codex.ask("Mend it.")
    read = codex.shell("cat b.py src/a.py", bulk("walnut"))
    codex.patch("src/a.py")
    codex.chat()
    session = codex.open()
    assert session.search("walnut", file="src/a.py").hits
    session.pin("src/**")
    assert [row.pinned for row in session.timeline()][:4] == [False, True, True, False]
    with pytest.raises(RecallError, match="pin"):
        session.discard(read)


def test_a_skills_body_belongs_to_its_call(claude):
    claude.ask("Pack.")
    call = claude.call("Skill", "Launching skill: packing", skill="packing")
    claude.ask(bulk("rule"), isMeta=True, sourceToolUseID=call)
    claude.chat()
    assert claude.meanings()[0].actions[0].body == bulk("rule")
    session = claude.open()
    session.pin("tool:Skill")
    with pytest.raises(RecallError, match="pin"):
        session.discard("m4")


def meaning(host, tool, output, failed=False, **arguments):
    tools = hosts.named(host).format.tools
    return tools.read(ToolCall(tool, arguments, output, failed, "/app"))


@pytest.mark.parametrize(
    ("host", "tool", "arguments", "output", "action"),
    [
        ("claude", "Read", {"file_path": "a", "offset": 5, "limit": 3}, "x", Read("/app/a", 5, 7, True)),
        ("claude", "Read", {"file_path": "a"}, "File unchanged since last read", Read("/app/a")),
        ("claude", "Read", {"file_path": "a.pdf", "pages": "2"}, "x", Read("/app/a.pdf", None)),
        ("claude", "Edit", {"file_path": "a", "old_string": "a\nb", "new_string": "a\nc\nd"}, "ok", Edit("/app/a", "change", 2, 1)),
        ("claude", "ExitPlanMode", {}, "User has approved your plan.\n\n## Approved Plan:\nDig.", ProposedPlan("Dig.", True)),
        ("claude", "TaskCreate", {"subject": "Dig"}, "Task #3 created", Todos((Todo("Dig", id="3"),), False)),
        ("claude", "Bash", {"command": "make"}, "Command running in background with ID: b1", Run("make", "/app", job="b1")),
        ("claude", "mcp__x__read", {"path": "a"}, "x", Other()),
        ("codex", "shell", {"command": ["bash", "-lc", "make"]}, '{"output":"","metadata":{"exit_code":2}}', Run("make", "/app", "failed")),
        ("codex", "exec_command", {"cmd": "make"}, "Process exited with code 0\nOutput:\n", Run("make", "/app", "passed")),
        ("codex", "update_plan", {"plan": [{"step": "Dig", "status": "completed"}]}, "ok", Todos((Todo("Dig", "completed"),))),
        ("pi", "read", {"path": "a"}, "x\n[Showing lines 1-9 of 90. Use offset=10]", Read("/app/a")),
        ("pi", "edit", {"path": "a", "edits": [{"oldText": "a", "newText": "b"}]}, "ok", Edit("/app/a", "change", 1, 1)),
        ("opencode", "bash", {"command": "make", "workdir": "lib"}, "", Run("make", "/app/lib", "passed")),
        ("opencode", "bash", {"command": "make"}, "<bash_metadata>timeout</bash_metadata>", Run("make", "/app")),
        ("dsh", "bash", {"command": "make"}, "[timed out after 5ms]", Run("make", "/app")),
        ("dsh", "ask_user_question", {"questions": [{"id": "q", "question": "Why?"}]}, json.dumps({"answers": [{"id": "q", "selected": ["A"], "custom": "B"}]}), Question("Why?", "A; B")),
        ("chat", "bash", {"command": "make"}, "built", Run("make", "/app")),
        ("chat", "readFile", {"path": "a"}, "x", Read("/app/a", complete=True)),
    ],
)  # fmt: skip
def test_each_host_reads_its_own_tools(host, tool, arguments, output, action):
    assert meaning(host, tool, output, **arguments).actions == (action,)


@pytest.mark.parametrize(
    ("host", "tool", "output"),
    [
        ("claude", "Bash", "The user doesn't want to proceed with this tool use. To tell you how"
         " to proceed, the user said:\nNot there"),
        ("opencode", "bash", "The user rejected permission to use this specific tool call with the"
         " following feedback: Not there"),
        ("dsh", "bash", "The user chose to keep planning; their feedback: Not there"),
    ],
)  # fmt: skip
def test_a_refused_call_has_a_reason_and_no_outcome(host, tool, output):
    refused = meaning(host, tool, output, failed=True, command="make")
    assert (refused.refused, refused.done, refused.failed) == (True, False, False)
    assert (refused.reason, refused.actions[0].outcome) == ("Not there", "unknown")
    assert not meaning(host, tool, output, command="cat log").said


@pytest.mark.parametrize("host", hosts.NAMES)
@pytest.mark.parametrize("value", [None, 7, "", "x", [], [None, {}], {"a": []}, ["a", "b"]])
def test_malformed_arguments_never_fail(host, value):
    names = "command cmd input path offset limit edits todos plan questions view_range workdir"
    for tool in hosts.named(host).format.tools.readers:
        assert meaning(host, tool, "{", **dict.fromkeys(names.split(), value)).actions
