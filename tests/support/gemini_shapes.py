"""The story in Gemini CLI's two forms of file, and an independent reading of what it would send."""

import json
from itertools import count
from uuid import UUID

from tests.support.builders import Ask, stamp

HEADER = {"sessionId": str(UUID(int=7)), "projectHash": "ab" * 32, "startTime": stamp(0)}
OPENING = json.dumps(HEADER, indent=2).encode()[:-2] + b',\n  "messages": [\n'


def response(call, output):
    return {"functionResponse": {"id": call, "name": "bash", "response": {"output": output}}}


def messages(story):
    """A `.json` session."""
    numbers = count(1)
    for step in story:
        number = next(numbers)
        message = {"id": str(UUID(int=number)), "timestamp": stamp(number)}
        if isinstance(step, Ask):
            yield message | {"type": "user", "content": [{"text": step.text}]}
            continue
        thoughts = [{"subject": "Ovens", "description": step.thinking}] if step.thinking else []
        message |= {
            "type": "gemini",
            "content": step.text,
            "thoughts": thoughts,
            "model": "made-up",
        }
        if step.call:
            result = {} if step.output is None else {"result": [response(step.call, step.output)]}
            message["toolCalls"] = [
                {"id": step.call, "name": "bash", "args": step.arguments, **result}
            ]
        yield message


def log(story):
    """A `.jsonl` session: a reply is written again with its calls, and then come its results."""
    yield HEADER
    for message in messages(story):
        calls = message.get("toolCalls", [])
        if calls:
            yield {name: value for name, value in message.items() if name != "toolCalls"}
        yield message
        if results := [part for call in calls for part in call.get("result", [])]:
            yield {
                "id": f"{message['id']}-r",
                "timestamp": message["timestamp"],
                "type": "user",
                "content": results,
            }
        yield {"$set": {"lastUpdated": message["timestamp"]}}


def replayed(records):
    present = {}
    for record in records:
        if "$rewindTo" in record:
            ids = list(present)
            kept = ids[: ids.index(record["$rewindTo"])] if record["$rewindTo"] in ids else []
            present = {id: present[id] for id in kept}
        elif patch := record.get("$patch"):
            for update in patch.get("updates", []):
                if update["id"] in present and "content" in update:
                    present[update["id"]] = present[update["id"]] | {"content": update["content"]}
            for id in patch.get("removeIds", []):
                present.pop(id, None)
            moved = {id: present.pop(id) for id in patch.get("orderIds", []) if id in present}
            present |= moved
        elif "id" in record:
            present[record["id"]] = record
    return list(present.values())


def sent(records):
    """Each part of the next request, as its kind, its text and its call's id."""
    listed = replayed(records)
    for message, following in zip(listed, [*listed[1:], {}], strict=True):
        parts, calls = _parts(message), message.get("toolCalls", [])
        if not any("functionCall" in part for part in parts):
            parts += [{"functionCall": call} for call in calls]
        if not any("functionResponse" in part for part in _parts(following)):
            parts += [part for call in calls for part in call.get("result", [])]
        for part in parts:
            match part:
                case {"functionCall": call}:
                    yield "call", json.dumps(call["args"]), call["id"]
                case {"functionResponse": result}:
                    yield "result", " ".join(result["response"].values()), result["id"]
                case {"text": text} if not part.get("thought"):
                    yield "text", text, ""


def _parts(message):
    content = message.get("content") or []
    return [{"text": content}] if isinstance(content, str) else list(content)
