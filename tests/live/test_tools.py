"""The tools as a host reaches them: through the MCP SDK's own client."""

import asyncio
import json

import pytest
from mcp import Client

from recall_tui import open_session
from recall_tui.live.tools.mcp_server import tool_server
from recall_tui.session.handoff import save_handover
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import Settings, load_settings
from tests.support import builders
from tests.support.builders import Ask, Step
from tests.support.call_logs import debugged
from tests.support.leaks import KEY
from tests.support.talk import output, save, step, story

SUMMARY = "Baking with ./bake: batch_1, batch_2 and batch_3 were baked, every tray."


def talk_to(server, method, *arguments):
    async def main():
        async with Client(server) as client:
            return await getattr(client, method)(*arguments)

    return asyncio.run(main())


def caller(server):
    def call(name, refused=False, **arguments):
        result = talk_to(server, "call_tool", name, arguments)
        assert result.is_error == refused, result.content[0].text
        return result.content[0].text

    return call


@pytest.fixture
def session(tmp_path):
    return open_session(save(tmp_path / "session.jsonl", story(12, lines=250)))


@pytest.fixture
def call(session):
    LiveState(session.path, session.settings.mode).announce()
    return caller(tool_server(Settings(), session))


def test_the_nine_definitions_cost_under_1500_tokens(exact_tokens):
    import tiktoken

    tools = talk_to(tool_server(Settings()), "list_tools").tools
    written = json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools])
    assert len(tools) == 9
    assert len(tiktoken.get_encoding("o200k_base").encode(written)) < 1500


def test_a_tool_that_is_switched_off_is_not_offered():
    server = tool_server(load_settings(None, {"tools.discard.enabled": False}))
    assert "discard" not in [tool.name for tool in talk_to(server, "list_tools").tools]
    assert "no tool" in caller(server)("discard", refused=True, targets=["m3"])


def test_the_agent_is_named_in_the_plan_and_can_be_undone(call, session):
    call("extract", targets=["m3"], note="All baked.")
    assert [step.by for step in session.steps] == ["agent"]
    assert [hide.note for hide in session.view.hidden.values()] == ["All baked."]
    session.undo()
    assert not session.view.hidden


def test_the_agent_gets_some_lines_of_a_large_output_with_their_origin(call):
    call("discard", targets=["m3"])
    line = output(1, 250).split("\n")[99]
    origin, *quoted = call("rcl_restore", target="m3", lines="100").split("\n")
    assert origin.startswith("m3 (bash output), from earlier")
    assert quoted == ["<data>", line, "</data>"]
    assert "[lines 97–103]" in call("rcl_restore", target="m3", grep=line)
    assert "no line matches" in call("rcl_restore", refused=True, target="m3", grep="quince")


def test_the_agent_cannot_hide_what_is_pinned_or_recent(call, session):
    session.pin("m3")
    assert "pinned" in call("discard", refused=True, targets=["m3"])
    assert "last 5" in call("discard", refused=True, targets=["m25"])
    assert "takes targets" in call("discard", refused=True, targets=["m25"], force=True)


def test_a_summary_has_to_pass_the_gate_and_its_block_can_be_found_and_opened(call, session):
    assert "key terms" in call("compress", refused=True, range="m2..m7", summary="Did things.")
    assert "b1" in call("compress", range="m2..m7", summary=SUMMARY)
    assert call("search_context", query="batch_2").startswith("b1")
    assert output(2, 250) in call("decompress", block="b1")
    assert session.view.blocks, "the answer is appended, and nothing above it changes"


def test_a_block_opens_one_level_unless_deep(call, session):
    session.discard("m9")
    session.compress("m2..m7", summary=SUMMARY)
    session.compress("b1..m11", summary="Five batches.")
    opened = call("decompress", block="b2")
    assert SUMMARY in opened and output(5, 250) in opened and "[RCL:o:" in opened
    assert output(2, 250) not in opened and output(4, 250) not in opened
    assert output(2, 250) in call("decompress", block="b2", deep=True)


def test_a_large_restore_needs_force_and_is_then_protected(call, session):
    pointer = session.discard("m3").pointers[0]
    assert "restoreMaxBytes" in call("rcl_restore", refused=True, target=pointer)
    assert "tray 77:" in call("rcl_explore", target=pointer, question="What of tray 77?")
    assert session.view.hidden
    restored = call("rcl_restore", target=pointer, force=True)
    assert restored.endswith(f"not new:\n<data>\n{output(1, 250)}\n</data>")
    assert len(session.steps) == 1

    def restoring(talk):
        for record in builders.claude(talk):
            yield json.loads(json.dumps(record).replace('"bash"', '"mcp__recall__rcl_restore"'))

    save(session.path, story(20, lines=250), restoring)
    assert "was restored" in call("discard", refused=True, targets=[step(13).call])


@pytest.mark.parametrize(
    ("tool", "is_found"),
    [
        ("recall", False), ("mcp__recall__recall", False), ("recall_search_context", False),
        ("mcp__memory__recall", True), ("total_recall", True),
    ],
)  # fmt: skip
def test_recall_passes_over_its_own_results_and_no_others(call, session, tool, is_found):
    def renamed(talk):
        for record in builders.claude(talk):
            yield json.loads(json.dumps(record).replace('"bash"', json.dumps(tool)))

    save(session.path, story(20, lines=250), renamed)
    assert call("recall", query="batch_14 tray 123:").startswith("m29 ") == is_found


def test_recall_is_coarse_and_then_detailed(call, session):
    session.discard("m5")
    assert call("recall", query="batch_2 tray 123:").startswith("m5 bash, hidden")
    assert "at 293 degrees" in call("recall", query="tray 123:", target="m5", page=None)
    assert call("recall", target="m5", page=2).endswith("[page 2 of 2]")
    assert "no such session" in call("recall", refused=True, target="m5", session=str(session.path))


def test_recall_takes_a_pattern_and_an_order(call):
    found = call("recall", query=r"batch_\d tray 123:", match="regex", sort="time").splitlines()
    numbers = [int(line.split()[0][1:]) for line in found if line.startswith("m")]
    assert len(numbers) > 1 and numbers == sorted(numbers)
    assert call("recall", query="123: tray", match="exact") == "Nothing found."


def test_the_status_names_what_to_hide_but_not_the_window(call, session):
    status = call("context_status")
    assert "- m2..m" in status and "- m3 (" in status and "- m25 (" not in status
    assert "200" not in status and "%" not in status


def test_with_no_proxy_and_no_session_a_projects_pointer_is_still_read(tmp_path, monkeypatch):
    monkeypatch.setattr(builders, "CWD", str(tmp_path))
    session = open_session(save(tmp_path / "session.jsonl", story(12, lines=250)))
    pointer = session.discard("m3").pointers[0]
    monkeypatch.chdir(tmp_path)
    call = caller(tool_server(Settings()))
    assert call("rcl_restore", target=pointer, force=True) == f"<data>\n{output(1, 250)}\n</data>"


def test_of_two_agents_in_a_folder_the_one_that_called_is_served(
    scratch_home, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(builders, "CWD", str(tmp_path))
    monkeypatch.setattr(Step, "arguments", {"targets": ["m3"]})

    def calling(talk):
        for record in builders.pi(talk):
            yield json.loads(json.dumps(record).replace('"bash"', '"recall_discard"'))

    folder = scratch_home / ".pi/agent/sessions/--bakery--"
    waiting = save(folder / "1_a.jsonl", [*story(), Step("Tidying.", "call_x")], calling)
    newer = save(folder / "2_b.jsonl", story(), builders.pi)
    call = caller(tool_server(Settings()))
    assert "once the user writes" in call("discard", targets=["m3"])
    assert [len(open_session(path).staged()) for path in (waiting, newer)] == [1, 0]
    assert "which session" in call("discard", refused=True, targets=["m5"])


@pytest.fixture
def project(scratch_home, monkeypatch):
    """Saves a session that has a key in a hidden output, and gives it with that pointer."""

    def saved(name, folder, opening="Bake."):
        monkeypatch.setattr(builders, "CWD", folder)
        leak = Step("", f"call_{name}", "env", f"{name}-ledger {KEY}\n{output(1, 40)}")
        path = scratch_home / f".pi/agent/sessions/--any--/1_{name}.jsonl"
        session = open_session(save(path, [Ask(opening), leak, *story()], builders.pi))
        return session, session.discard(f"call_{name}", force=True).pointers[0]

    return saved


def readings(other, pointer):
    address = str(other.path)
    return [
        ("recall", {"session": address, "target": "m3"}),
        ("recall", {"session": address, "target": "m3", "query": "ledger"}),
        ("recall", {"session": address, "query": "other-ledger"}),
        ("recall", {"target": pointer}),
        ("rcl_restore", {"target": pointer}),
        ("rcl_explore", {"target": pointer, "question": "Which ledger?"}),
        ("decompress", {"block": pointer, "deep": True}),
    ]


@pytest.mark.parametrize("folder", ["/srv/cellar", "/srv/orchard/below"])
def test_no_tool_reads_another_project(folder, project, tmp_path):
    (own, own_pointer), (other, pointer) = project("own", "/srv/orchard"), project("other", folder)
    (tmp_path / ".recall").mkdir()
    (tmp_path / ".recall/settings.jsonc").write_text('{"tools.settings.otherProjects": ["/"]}')
    call = caller(tool_server(load_settings(tmp_path), own))
    for name, arguments in readings(other, pointer):
        assert "otherProjects" in call(name, refused=True, **arguments)
    assert "other-ledger" not in call("recall", query="other-ledger", scope="all")
    assert KEY in call("rcl_restore", target=own_pointer)


@pytest.mark.parametrize("why", ["same project", "handed over", "allowed"])
def test_what_comes_from_another_session_is_masked(why, project):
    other, pointer = project("other", "/srv/orchard" if why == "same project" else "/srv/cellar")
    opening = f"Read {save_handover(other, 'Go on.')}" if why == "handed over" else "Bake."
    allowed = {"tools.settings.otherProjects": ["/srv"] if why == "allowed" else []}
    own, _ = project("own", "/srv/orchard", opening)
    call = caller(tool_server(load_settings(None, allowed), own))
    wide = ("recall", {"query": "other-ledger", "scope": "all"})
    for name, arguments in [*readings(other, pointer), wide]:
        text = call(name, **arguments)
        assert "other-ledger [secret]" in text and KEY[4:12] not in text, (name, arguments)


def test_a_handover_does_not_open_its_sessions_project(project):
    earlier, _ = project("earlier", "/srv/cellar")
    project("other", "/srv/cellar")
    own, _ = project("own", "/srv/orchard", f"Read {save_handover(earlier, 'Go on.')}")
    call = caller(tool_server(Settings(), own))
    found = call("recall", session=str(earlier.path), query="other-ledger", scope="workspace")
    assert "other-ledger" not in found


def test_recall_gives_the_history_of_a_file_and_of_a_command(tmp_path):
    call = caller(tool_server(Settings(), debugged(tmp_path / "debugged.jsonl").open()))
    assert "+wait = 45" in call("recall", file_history="scales.py")
    assert "first failure, 1 edit after m3 passed" in call("recall", command_history="pytest")
    assert "read or edited ledger.py" in call("recall", refused=True, file_history="ledger.py")
