"""A pi session, made up one step at a time."""

import json

from recall_tui import open_session
from recall_tui.store.settings import load_settings


def bulk(word, lines=60):
    return "".join(f"{word} line {number} of some long output\n" for number in range(lines))


class Story:
    def __init__(self, path):
        self.path, self.count = path, 0
        path.write_text('{"type":"session","version":3,"id":"s","timestamp":"t","cwd":"/app"}\n')

    def stamp(self):
        return f"2025-01-01T00:00:00.{self.count:06}Z"

    def add(self, role, content, **more):
        self.count += 1
        record = {
            "type": "message",
            "id": f"{self.count:08x}",
            "parentId": f"{self.count - 1:08x}" if self.count > 1 else None,
            "timestamp": self.stamp(),
            "message": {"role": role, "content": content, **more},
        }
        with self.path.open("a") as file:
            print(json.dumps(record), file=file)
        return f"m{self.count}"

    def ask(self, text):
        return self.add("user", [{"type": "text", "text": text}])

    def say(self, text):
        return self.add("assistant", [{"type": "text", "text": text}])

    def call(self, tool, output, failed=False, **arguments):
        """The ids of the call and of its result."""
        id = f"call{self.count}"
        use = {"type": "toolCall", "id": id, "name": tool, "arguments": arguments}
        asked = self.add("assistant", [use])
        result = [{"type": "text", "text": output}]
        return asked, self.add("toolResult", result, toolCallId=id, toolName=tool, isError=failed)

    def chat(self, turns=3):
        for _ in range(turns):
            self.ask("Go on.")
            self.say("Fine.")

    def work(self, turns):
        """Turns of about 3,000 tokens, no two alike."""
        for _ in range(turns):
            n = self.count
            self.ask(f"Request {n}: tidy the next module.")
            for part in "abc":
                code = f"def handler_{n}{part}():\n{bulk(f'{n}{part}', 110)}"
                self.call("read", code, path=f"/app/module_{n}{part}.py")
            self.say(f"Module {n} was slow because it parsed its settings on every call.")

    def open(self, **overrides):
        dotted = {key.replace("__", "."): value for key, value in overrides.items()}
        return open_session(self.path, settings=load_settings(self.path.parent, dotted))
