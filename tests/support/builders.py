"""One made-up story, written as each host would write it. Shares no code with the product."""

import json
from dataclasses import dataclass
from itertools import count
from uuid import UUID

CWD = "/srv/bakery"
EPOCH = 1_780_000_000_000


@dataclass(frozen=True)
class Ask:
    text: str


@dataclass(frozen=True)
class Step:
    """A reply. With a `call` it runs `command`, and an `output` of None never came."""

    text: str
    call: str = ""
    command: str = ""
    output: str | None = None
    thinking: str = ""

    @property
    def arguments(self):
        return {"command": self.command}


def log(oven):
    return "\n".join(f"oven {oven} tray {tray}: baked" for tray in range(60))


NEEDLE = "thermostat_drift_exceeded"
STORY = (
    Ask("Why do the loaves burn?"),
    Step("Oven one first.", "call_1", "./bake 1", log(1), thinking="Try each oven."),
    Step("Then two.", "call_2", "./bake 2", f"{log(2)}\nERROR {NEEDLE}\n{log(2)}"),
    Step("Then three, in the café.", "call_3", "./bake 3 " + "--slowly " * 200, log(3)),
    Step("Oven two runs hot."),
    Ask("Fix it, please."),
    Step("Recalibrating.", "call_4", "./calibrate 2", log(4)),
    Step("Baking again.", "call_5", "./bake 2 --again", log(5)),
    Step("The loaves are fine now."),
    Ask("Thank you."),
    Step("You are welcome."),
)
SEQUEL = (Ask("And the rolls?"), Step("Checking.", "call_6", "./rolls", log(6)), Step("Golden."))


def stamp(number):
    return f"2026-06-01T08:{number // 60:02}:{number % 60:02}.000Z"


def text(words, kind="text"):
    return {"type": kind, "text": words}


def openai_chat(story):
    yield {"role": "system", "content": "You run a bakery."}
    for step in story:
        if isinstance(step, Ask):
            yield {"role": "user", "content": step.text}
            continue
        function = {"name": "bash", "arguments": json.dumps(step.arguments)}
        calls = {"tool_calls": [{"id": step.call, "type": "function", "function": function}]}
        yield {"role": "assistant", "content": step.text, **(calls if step.call else {})}
        if step.output is not None:
            yield {"role": "tool", "tool_call_id": step.call, "content": step.output}


def responses(story):
    for step in story:
        if isinstance(step, Ask):
            yield {"type": "message", "role": "user", "content": [text(step.text, "input_text")]}
            continue
        if step.thinking:
            summary = [text(step.thinking, "summary_text")]
            yield {"type": "reasoning", "summary": summary, "encrypted_content": "c2VhbGVk"}
        yield {"type": "message", "role": "assistant", "content": [text(step.text, "output_text")]}
        if step.call:
            call = {"call_id": step.call, "name": "bash", "arguments": json.dumps(step.arguments)}
            yield {"type": "function_call", **call}
        if step.output is not None:
            yield {"type": "function_call_output", "call_id": step.call, "output": step.output}


def anthropic(story):
    for step in story:
        if isinstance(step, Ask):
            yield {"role": "user", "content": step.text}
            continue
        thinking = {"type": "thinking", "thinking": step.thinking, "signature": "c2lnbmVk"}
        call = {"type": "tool_use", "id": step.call, "name": "bash", "input": step.arguments}
        content = [thinking] * bool(step.thinking) + [text(step.text)] + [call] * bool(step.call)
        yield {"role": "assistant", "content": content}
        if step.output is not None:
            result = {"type": "tool_result", "tool_use_id": step.call, "content": step.output}
            yield {"role": "user", "content": [result]}


def claude(story):
    parent = None
    for number, message in enumerate(anthropic(story), 1):
        if message["role"] == "assistant":
            message |= {"id": f"msg_{number}", "model": "claude-sonnet-4-5"}
        uuid = str(UUID(int=number))
        links = {"parentUuid": parent, "sessionId": str(UUID(int=0)), "cwd": CWD}
        body = {"type": message["role"], "message": message}
        yield {**links, **body, "uuid": uuid, "timestamp": stamp(number)}
        parent = uuid


def pi(story):
    yield {"type": "session", "version": 3, "id": "bakery", "timestamp": stamp(0), "cwd": CWD}
    for number, message in enumerate(_pi_messages(story), 1):
        links = {"id": f"{number:08x}", "parentId": f"{number - 1:08x}" if number > 1 else None}
        yield {"type": "message", **links, "timestamp": stamp(number), "message": message}


def pi_v1(story):
    for record in pi(story):
        dropped = ("version",) if record["type"] == "session" else ("id", "parentId")
        yield {name: value for name, value in record.items() if name not in dropped}


def _pi_messages(story):
    for step in story:
        if isinstance(step, Ask):
            yield {"role": "user", "content": [text(step.text)]}
            continue
        thinking = {"type": "thinking", "thinking": step.thinking}
        call = {"type": "toolCall", "id": step.call, "name": "bash", "arguments": step.arguments}
        content = [thinking] * bool(step.thinking) + [text(step.text)] + [call] * bool(step.call)
        yield {"role": "assistant", "content": content, "stopReason": "stop"}
        if step.output is not None:
            result = {"toolCallId": step.call, "toolName": "bash", "content": [text(step.output)]}
            yield {"role": "toolResult", **result}


def codex(story):
    meta = {"id": str(UUID(int=0)), "cwd": CWD, "cli_version": "0.177.3"}
    yield {"timestamp": stamp(0), "type": "session_meta", "payload": meta}
    for number, item in enumerate(responses(story), 1):
        yield {"timestamp": stamp(number), "type": "response_item", "payload": item}


def opencode(story):
    session = {"sessionID": "ses_bakery"}
    yield {"id": "ses_bakery", "slug": "bakery", "directory": CWD, "title": "Burnt loaves"}
    for number, step in enumerate(story, 1):
        info = {"id": f"msg_{number:04}", **session, "time": {"created": EPOCH + number * 1000}}
        parts = [text(step.text)]
        if isinstance(step, Ask):
            asked = info["id"]
            info |= {"role": "user", "model": {"providerID": "made", "modelID": "up"}}
        else:
            info |= {"role": "assistant", "parentID": asked, "providerID": "made", "modelID": "up"}
            parts = [
                {"type": "step-start"},
                *[text(step.thinking, "reasoning")] * bool(step.thinking),
                *parts,
            ]
            if step.call:
                done = {
                    "status": "completed",
                    "output": step.output,
                    "metadata": {"output": step.output},
                }
                state = {"status": "running"} if step.output is None else done
                state |= {"input": step.arguments, "time": {"start": EPOCH}}
                parts.append({"type": "tool", "tool": "bash", "callID": step.call, "state": state})
        links = {**session, "messageID": info["id"]}
        parts = [{**p, "id": f"prt_{number:04}{at}", **links} for at, p in enumerate(parts)]
        yield {"info": {**info, "agent": "build"}, "parts": parts}


def dsh(story, version=0):
    yield {"type": "session", "version": version, "id": "session-1", "createdAt": EPOCH, "cwd": CWD}
    for seq, (kind, data) in enumerate(_dsh_events(story, version)):
        surface = {"surfaceOp": "append"} if kind.endswith(("message", "result")) else {}
        yield {"type": kind, "seq": seq, "time": EPOCH + seq, "data": data, **surface}


def dsh_v4(story):
    return dsh(story, version=4)


def _dsh_events(story, version):
    ids = (f"message-{number}" for number in count())
    for number, step in enumerate(story, 1):
        place = {"turn": 1, "step": number}
        yield "step/start", place
        if isinstance(step, Ask):
            message = {"role": "user", "content": [text(step.text)], "source": {"kind": "user"}}
            yield "user/message", {"id": next(ids), **message}
        else:
            call = {"name": "bash", "arguments": json.dumps(step.arguments)}
            content = [*[text(step.thinking, "reasoning")] * bool(step.thinking), text(step.text)]
            content += [{"type": "tool-call", "id": step.call, **call}] * bool(step.call)
            source = {"kind": "model", "provider": "made", "model": "up"}
            message = {"id": next(ids), "role": "assistant", "content": content, "source": source}
            yield "assistant/message", {**place, "message": message}
            if step.call:
                yield "tool/call", {**place, "callId": step.call, **call}
            if step.output is not None:
                result = {"toolCallId": step.call, "content": [text(step.output)]}
                wrapped = {"role": "user", "content": [{"type": "tool-result", **result}]}
                message = {"role": "tool", **result} if version == 4 else wrapped
                source = {"kind": "tool", "callId": step.call}
                yield (
                    "tool/result",
                    {**place, "message": {"id": next(ids), **message, "source": source}},
                )
        yield "step/end", place
