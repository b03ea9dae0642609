"""Sessions with a request that the provider refuses, in every format."""

import json

from tests.support import builders
from tests.support.builders import Ask, text
from tests.support.shapes import BY_NAME

CLAUDE, BINDING, GPT = "claude-sonnet-4-5", "claude-opus-5-5", "gpt-5.5"


def story(name, steps=builders.STORY, model=CLAUDE):
    """The records of a session with that model."""
    written = json.dumps(BY_NAME[name].records(steps)).replace(CLAUDE, model)
    written = written.replace('"up"', f'"{model}"')
    return json.loads(written.replace('"stopReason"', f'"model": "{model}", "stopReason"'))


def objects(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from objects(inner)


def attach(records, *files, kind="image"):
    """Adds (media type, data) pairs to the result of call_1, in the shape that it has."""
    urls = [f"data:{stated};base64,{data}" for stated, data in files]
    sources = [{"type": "base64", "media_type": stated, "data": data} for stated, data in files]
    for one in list(objects(records)):
        match one:
            case {"tool_use_id": "call_1"}:
                one["content"] = [text(one["content"])]
                one["content"] += [{"type": kind, "source": source} for source in sources]
            case {"toolCallId": "call_1"}:
                one["content"] += [{"type": kind, "mimeType": t, "data": d} for t, d in files]
            case {"call_id": "call_1", "output": output}:
                one["output"] = [text(output, "input_text")]
                one["output"] += [{"type": "input_image", "image_url": url} for url in urls]
            case {"tool_call_id": "call_1"}:
                one["content"] = [text(one["content"])]
                one["content"] += [{"type": "image_url", "image_url": {"url": u}} for u in urls]
            case {"callID": "call_1"}:
                one["state"]["attachments"] = [{"type": "file", "url": url} for url in urls]
    return records


def failing(name, records, message, status=400):
    """The records, and then the one in which the host notes the provider's error."""
    last, said = records[-1], f"{status} {message}"
    if name == "claude":
        reply = {
            "role": "assistant",
            "model": "<synthetic>",
            "content": [text(f"API Error: {said}")],
        }
        links = {"parentUuid": last["uuid"], "uuid": "failed", "isApiErrorMessage": True}
        return [*records, {**last, **links, "type": "assistant", "message": reply}]
    if name == "pi":
        reply = {"role": "assistant", "content": [], "stopReason": "error", "errorMessage": said}
        links = {"parentId": last["id"], "id": "failed", "timestamp": builders.stamp(999)}
        return [*records, {**last, **links, "message": reply}]
    if name == "codex":
        event = {"type": "task_complete", "error": {"message": f"unexpected status {said}"}}
        return [*records, {**last, "type": "event_msg", "payload": event}]
    if name == "opencode":
        error = {"name": "APIError", "data": {"message": message, "statusCode": status}}
        info = {"id": "msg_9999", "role": "assistant", "parentID": last["info"]["id"]}
        return [*records, {"info": {**last["info"], **info, "error": error}, "parts": []}]
    if name.startswith("gemini"):
        error = {"id": "failed", "type": "error", "content": f"[API Error: {said}]"}
        return [*records, {**error, "timestamp": builders.stamp(999)}]
    reason = {"kind": "error", "error": {"message": message, "status": status}}
    end = {"type": "turn/end", "seq": last["seq"] + 1, "data": {"turn": 1, "reason": reason}}
    return [*records, {**last, **end}]


ASKED = (*builders.STORY, Ask("Are you there?"))
