"""A Claude Code session whose calls are spelt out."""

import json
from datetime import UTC, datetime

START = 1_767_268_800  # noon on 1 January 2026
OPUS = "claude-opus-4-5"  # $5 for input, $0.50 to read and $6.25 to write, by the million


class Story:
    def __init__(self, path, cwd="/srv/bakery"):
        self.path, self.cwd, self.time, self.records = path, cwd, START, []
        path.parent.mkdir(parents=True, exist_ok=True)
        self.say("Bake.")

    def add(self, **fields):
        stamp = datetime.fromtimestamp(self.time, UTC).isoformat()
        parent = self.records[-1]["uuid"] if self.records else None
        links = {"parentUuid": parent, "uuid": f"{self.path.stem}-{len(self.records)}"}
        about = {"sessionId": self.path.stem, "cwd": self.cwd, "timestamp": stamp}
        self.records.append(links | about | fields)
        self.path.write_text("".join(json.dumps(record) + "\n" for record in self.records))
        return self

    def say(self, content, **fields):
        return self.add(type="user", message={"role": "user", "content": content}, **fields)

    def call(self, read, written, output="ok", after=10, model=OPUS, tool="Bash"):
        self.time += after
        id = f"{self.path.stem}_{len(self.records)}"
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        content = [{"type": "tool_use", "id": id, "name": tool, "input": {"command": "bake"}}]
        self.add(
            type="assistant", message={"id": id, "model": model, "content": content, "usage": usage}
        )
        return self.say([{"type": "tool_result", "tool_use_id": id, "content": output}])

    def compact(self):
        self.add(type="system", subtype="compact_boundary", parentUuid=None)
        return self.say("So far, bread.", isCompactSummary=True)

    def fork(self, path):
        copy = Story(path, self.cwd)
        copy.records, copy.time = list(self.records), self.time
        return copy
