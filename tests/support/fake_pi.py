"""Plays a pi host that goes on writing to its session."""

import json
import uuid


def line(path, message, parent=None):
    last = json.loads(path.read_bytes().splitlines()[-1])["id"]
    links = {"id": uuid.uuid4().hex[:8], "parentId": parent or last}
    return json.dumps({"type": "message", **links, "message": message}).encode() + b"\n"


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def say(path, text, role="user", parent=None):
    append(path, line(path, {"role": role, "content": [{"type": "text", "text": text}]}, parent))


def call(path, command, tool="bash"):
    id = uuid.uuid4().hex
    asked = {"type": "toolCall", "id": id, "name": tool, "arguments": {"command": command}}
    append(path, line(path, {"role": "assistant", "content": [asked]}))
    return id


def answer(path, id, output):
    content = [{"type": "text", "text": output}]
    append(path, line(path, {"role": "toolResult", "toolCallId": id, "content": content}))


def run(path, command, output, tool="bash"):
    answer(path, call(path, command, tool), output)
