"""Made-up sessions of Claude Code and Codex."""

import json

from recall_tui import open_session
from recall_tui.pruning.policy.proposals import propose
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.standing import Standing
from recall_tui.pruning.summary.statement import full_statement


class Log:
    def __init__(self, path):
        self.path, self.count = path, 0
        path.write_text("")

    def write(self, record):
        self.count += 1
        with self.path.open("a") as file:
            print(
                json.dumps({"timestamp": f"2026-01-01T00:00:00.{self.count:06}Z", **record}),
                file=file,
            )

    def chat(self, turns=3):
        for _ in range(turns):
            self.ask("Go on.")
            self.say("Fine.")

    def open(self):
        return open_session(self.path)

    def meanings(self):
        return [call.meaning for calls in self.open().history.calls.values() for call in calls]

    def said(self):
        session = self.open()
        return [p.said for p in session.bodies.passages(session.history.messages) if p.said]

    def hidden(self):
        """The ids of the calls whose parts the strategies would hide."""
        return set(self.notes())

    def notes(self):
        session = self.open()
        rows = propose(session.draft("policy")).rows
        return {session.resolve(row.target).first.parts[0].call.id: row.text for row in rows}


class ClaudeLog(Log):
    cwd = "/app"

    def add(self, role, content, **more):
        links = {
            "uuid": f"u{self.count + 1}",
            "parentUuid": f"u{self.count}" if self.count else None,
        }
        message = {"id": f"r{self.count}", "role": role, "content": content}
        self.write(
            {"type": role, "sessionId": "s", "cwd": self.cwd, "message": message, **links, **more}
        )

    def ask(self, text, **more):
        self.add("user", text, **more)

    def say(self, text):
        self.add("assistant", [{"type": "text", "text": text}])

    def call(self, tool, output, failed=False, **arguments):
        id = f"call{self.count}"
        self.add("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": arguments}])
        self.ask(
            [{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}]
        )
        return id


class CodexLog(Log):
    def __init__(self, path):
        super().__init__(path)
        self.write({"type": "session_meta", "payload": {"id": "s", "cwd": "/app"}})

    def item(self, **payload):
        self.write({"type": "response_item", "payload": payload})

    def ask(self, text):
        self.item(type="message", role="user", content=[{"type": "input_text", "text": text}])

    def say(self, text):
        self.item(type="message", role="assistant", content=[{"type": "output_text", "text": text}])

    def call(self, tool, output, **arguments):
        id = f"call{self.count}"
        self.item(type="function_call", name=tool, call_id=id, arguments=json.dumps(arguments))
        self.item(type="function_call_output", call_id=id, output=output)
        return id

    def script(self, source, *printed, status="completed"):
        id = f"call{self.count}"
        texts = [f"Script {status}\nWall time 0.1 seconds\nOutput:\n", *printed]
        output = [{"type": "input_text", "text": text} for text in texts]
        self.item(type="custom_tool_call", name="exec", call_id=id, input=source)
        self.item(type="custom_tool_call_output", call_id=id, output=output)
        return id

    def shell(self, command, output, **result):
        source = f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}))"
        return self.script(source, printed(output, **(result or {"exit_code": 0})))

    def poll(self, session, output, **result):
        source = f'text(await tools.write_stdin({{session_id: {session}, chars: ""}}))'
        return self.script(source, printed(output, **(result or {"session_id": session})))

    def patch(self, path):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n+c\n*** End Patch"
        return self.script(
            f"const p = {json.dumps(patch)};\ntext(await tools.apply_patch(p));", "{}"
        )


def printed(output, **result):
    return json.dumps({"chunk_id": "c", **result, "output": output}, separators=(",", ":"))


def standing_of(session):
    return Standing(Reading(session.view, session.bodies.contents), len(session.history.messages))


def standing_text(session, words_tokens=0):
    return full_statement(standing_of(session), session._state.address, words_tokens)


def debugged(path):
    """m3 passes, m5 edits, m7 fails, m10 edits, m12 passes; m13 is a compaction's summary."""
    log = ClaudeLog(path)
    log.ask("Speed up the scales, and never touch billing.")
    log.call("Bash", "12 passed in 1.0s", command="pytest -q")
    log.call(
        "Edit", "ok", file_path="/app/scales.py", old_string="wait = 60", new_string="wait = 3"
    )
    failure = "FAILED test_scales.py::test_tare - TimeoutError\n1 failed, 11 passed in 3.0s"
    log.call("Bash", failure, True, command="pytest -q")
    log.ask("Then mend it.")
    log.call(
        "Edit", "ok", file_path="/app/scales.py", old_string="wait = 3", new_string="wait = 45"
    )
    log.call("Bash", "12 passed in 1.2s", command="pytest -q")
    links = {"uuid": f"u{log.count + 1}", "parentUuid": None, "logicalParentUuid": f"u{log.count}"}
    log.write({"type": "system", "subtype": "compact_boundary", "sessionId": "s", **links})
    log.ask("We changed scales.py.", isCompactSummary=True)
    log.chat()
    return log
