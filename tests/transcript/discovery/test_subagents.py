import json

from recall_tui import open_session
from recall_tui.session.files import subagent_transcript

CHILD = "0199aaaa-bbbb-7ccc-8ddd-eeeeeeeeeeee"


def rollout(folder, id, *items):
    records = [("session_meta", {"id": id, "cwd": "/app"}), *(("response_item", i) for i in items)]
    lines = (
        json.dumps({"timestamp": "2026-03-01T10:00:00Z", "type": kind, "payload": payload}) + "\n"
        for kind, payload in records
    )
    (path := folder / f"rollout-2026-03-01T10-00-00-{id}.jsonl").write_text("".join(lines))
    return path


def test_a_subagent_that_a_script_started_is_found(scratch_home):
    (folder := scratch_home / ".codex/sessions/2026/03/01").mkdir(parents=True)
    child = rollout(folder, CHILD)
    script = 'text(await tools.spawn_agent({message: "count the loaves"}))'
    parent = rollout(
        folder, CHILD.replace("e", "f"),
        {"type": "custom_tool_call", "call_id": "c1", "name": "exec", "input": script},
        {"type": "custom_tool_call_output", "call_id": "c1", "output": f'{{"agent_id":"{CHILD}"}}'},
    )  # fmt: skip
    with open_session(parent) as session:
        assert subagent_transcript(session, session.history.calls["c1"][0]) == child
