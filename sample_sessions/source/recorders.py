"""Writes down a scripted conversation as each host would, with usage figures that fit it."""

import base64
import json
import random
import uuid
from datetime import datetime, time, timedelta
from pathlib import Path

import tiktoken


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class Recorder:
    overhead = 0  # the system prompt and the tools
    per_token, per_message = 1.0, 4
    cache_lifetime = timedelta(minutes=30)

    def __init__(self, path: Path, cwd: str, start: str):
        self.path, self.cwd = path, cwd
        self.random = random.Random(path.name)
        self.clock = datetime.fromisoformat(start)
        self.session = self.uuid()
        self.context = self.overhead
        self.cached, self.cached_at = 0, self.clock
        self.encoding = tiktoken.get_encoding("o200k_base")
        path.write_bytes(b"")

    def uuid(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def noise(self, length):
        return base64.b64encode(self.random.randbytes(length), b"xy").decode()[:length]

    def stamp(self, least=0.1, most=3.0):
        self.clock += timedelta(seconds=self.random.uniform(least, most))
        return self.clock.isoformat(timespec="milliseconds") + "Z"

    def spend(self, *texts):
        """Add messages to the context, and say what they cost."""
        tokens = sum(len(self.encoding.encode_ordinary(text)) for text in texts)
        cost = round(tokens * self.per_token * self.random.uniform(0.99, 1.01))
        self.context += cost + self.per_message * len(texts)
        return cost

    def bill(self, *texts):
        """The fresh input, cached input and output of a reply."""
        expired = self.clock - self.cached_at > self.cache_lifetime
        sent, cached = self.context, 0 if expired else min(self.cached, self.context)
        self.cached, self.cached_at = sent, self.clock
        return sent - cached, cached, self.spend(*texts)

    def append(self, record):
        with self.path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(compact(record) + "\n")


class Claude(Recorder):
    overhead, per_token, per_message = 46_100, 1.5, 18
    cache_lifetime = timedelta(hours=1)
    parent = None
    messages = 0

    def chain(self, kind, pause=(0.1, 3.0), **fields):
        id = self.uuid()
        self.append({
            "parentUuid": self.parent, "isSidechain": False, "userType": "external",
            "cwd": self.cwd, "sessionId": self.session, "version": "2.1.358",
            "gitBranch": "fix/login-timeout", "type": kind, **fields,
            "uuid": id, "timestamp": self.stamp(*pause),
        })  # fmt: skip
        self.parent = id
        self.messages += "message" in fields

    def title(self, text):
        self.append({"type": "custom-title", "customTitle": text, "sessionId": self.session})

    def user(self, text, at):
        """`at` is the time of day, such as "14:05"."""
        typed = datetime.combine(self.clock, time.fromisoformat(at))
        assert typed > self.clock, f"the turn before {at} ends at {self.clock}"
        self.clock = typed
        self.spend(text)
        self.chain("user", (0, 50), message={"role": "user", "content": text})

    def say(self, text, think=""):
        self.reply(text, think, None)

    def call(self, tool, arguments, output, say="", think="", failed=False, seconds=0.3):
        id = f"toolu_01{self.noise(22)}"
        self.reply(say, think, {"type": "tool_use", "id": id, "name": tool, "input": arguments})
        self.spend(output)
        result = {"tool_use_id": id, "type": "tool_result", "content": output, "is_error": failed}
        self.chain("user", (seconds, 1.2 * seconds), message={"role": "user", "content": [result]})

    def reply(self, text, think, call):
        blocks = [
            think and {"type": "thinking", "thinking": think, "signature": self.noise(120)},
            text and {"type": "text", "text": text},
            call,
        ]
        fresh, cached, output = self.bill(*filter(None, [think, text, call and compact(call["input"])]))
        usage = {
            "input_tokens": 3, "cache_creation_input_tokens": fresh - 3,
            "cache_read_input_tokens": cached, "output_tokens": output,
            "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": fresh - 3},
        }  # fmt: skip
        id = f"msg_01{self.noise(22)}"
        for block in filter(None, blocks):
            message = {
                "model": "claude-opus-5", "id": id, "type": "message", "role": "assistant",
                "content": [block], "stop_reason": "tool_use" if call else "end_turn", "usage": usage,
            }  # fmt: skip
            self.chain("assistant", (2, 12), message=message)

    def compaction(self, summary):
        last, self.parent = self.parent, None
        self.chain(
            "system", (600, 900), logicalParentUuid=last, subtype="compact_boundary",
            content="Conversation compacted", level="info",
            compactMetadata={"trigger": "manual", "preTokens": self.context},
        )  # fmt: skip
        self.context = self.cached = self.overhead
        self.spend(summary)
        self.chain("user", message={"role": "user", "content": summary}, isCompactSummary=True)


class Pi(Recorder):
    overhead, per_token, per_message = 2_900, 1.16, 18
    cache_lifetime = timedelta(minutes=5)
    parent = None

    def begin(self, name):
        header = {"type": "session", "version": 3, "id": self.session}
        self.append({**header, "timestamp": self.stamp(), "cwd": self.cwd})
        self.chain("model_change", provider="anthropic", modelId="claude-sonnet-4-5")
        self.chain("session_info", name=name)

    def chain(self, kind, **fields):
        id = self.uuid()[:8]
        links = {"id": id, "parentId": self.parent, "timestamp": self.stamp()}
        self.append({"type": kind, **links, **fields})
        self.parent = id

    def message(self, role, content, **fields):
        epoch = (self.clock - datetime(1970, 1, 1)) // timedelta(milliseconds=1)
        self.chain("message", message={"role": role, "content": content, **fields, "timestamp": epoch})

    def user(self, text):
        self.stamp(40, 300)
        self.spend(text)
        self.message("user", [{"type": "text", "text": text}])

    def say(self, text, call=None):
        fresh, cached, output = self.bill(text + (compact(call["arguments"]) if call else ""))
        usage = {"input": 3, "output": output, "cacheRead": cached, "cacheWrite": fresh - 3}
        prices = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}
        cost = {kind: round(tokens * prices[kind] / 1e6, 6) for kind, tokens in usage.items()}
        cost["total"] = round(sum(cost.values()), 6)
        self.message(
            "assistant", list(filter(None, [text and {"type": "text", "text": text}, call])),
            api="anthropic-messages", provider="anthropic", model="claude-sonnet-4-5",
            usage={**usage, "totalTokens": sum(usage.values()), "cost": cost},
            stopReason="toolUse" if call else "stop",
        )  # fmt: skip

    def call(self, tool, arguments, output, say="", failed=False):
        id = f"toolu_01{self.noise(22)}"
        self.say(say, {"type": "toolCall", "id": id, "name": tool, "arguments": arguments})
        self.spend(output)
        content = [{"type": "text", "text": output}]
        self.message("toolResult", content, toolCallId=id, toolName=tool, isError=failed)


class Codex(Recorder):
    overhead = 8_600
    billed = (0, 0, 0)

    def add(self, kind, payload):
        self.append({"timestamp": self.stamp(), "type": kind, "payload": payload})

    def message(self, role, text):
        content = [{"type": "output_text" if role == "assistant" else "input_text", "text": text}]
        self.add("response_item", {"type": "message", "role": role, "content": content})

    def begin(self):
        self.add("session_meta", {
            "id": self.session, "timestamp": self.stamp(), "cwd": self.cwd, "source": "cli",
            "originator": "codex_cli_rs", "cli_version": "0.146.0", "model_provider": "openai",
        })  # fmt: skip
        place = f"  <cwd>{self.cwd}</cwd>\n  <shell>zsh</shell>"
        self.spend(place)
        self.message("user", f"<environment_context>\n{place}\n</environment_context>")

    def user(self, text):
        self.stamp(40, 300)
        self.add("turn_context", {
            "cwd": self.cwd, "approval_policy": "on-request", "model": "gpt-5.5",
            "sandbox_policy": {"type": "workspace-write"}, "summary": "auto",
        })  # fmt: skip
        self.spend(text)
        self.message("user", text)
        self.add("event_msg", {"type": "user_message", "message": text, "images": []})

    def say(self, text):
        self.speak(text)
        self.count(self.bill(text))

    def speak(self, text):
        self.add("event_msg", {"type": "agent_message", "message": text})
        self.message("assistant", text)

    def shell(self, command, output, say="", code=0):
        call = {"name": "exec_command", "arguments": compact({"cmd": command, "workdir": self.cwd})}
        took = f"Wall time: {self.random.uniform(0.05, 4):.4f} seconds"
        result = f"{took}\nProcess exited with code {code}\nOutput:\n{output}"
        self.call("function_call", call, result, say)

    def patch(self, action, path, lines, say=""):
        patch = f"*** Begin Patch\n*** {action} File: {path}\n{lines}\n*** End Patch"
        result = f"Success. Updated the following files:\n{'A' if action == 'Add' else 'M'} {path}\n"
        self.call("custom_tool_call", {"name": "apply_patch", "input": patch}, result, say)

    def call(self, kind, call, output, say):
        id = f"call_{self.noise(24)}"
        if say:
            self.speak(say)
        self.add("response_item", {"type": kind, **call, "call_id": id})
        billed = self.bill(*filter(None, [say, call.get("arguments") or call["input"]]))
        self.spend(output)
        self.add("response_item", {"type": f"{kind}_output", "call_id": id, "output": output})
        self.count(billed)

    def count(self, billed):
        def usage(fresh, cached, output):
            return {
                "input_tokens": fresh + cached, "cached_input_tokens": cached,
                "output_tokens": output, "reasoning_output_tokens": 0,
                "total_tokens": fresh + cached + output,
            }  # fmt: skip

        self.billed = tuple(map(sum, zip(self.billed, billed, strict=True)))
        info = {"total_token_usage": usage(*self.billed), "last_token_usage": usage(*billed)}
        info["model_context_window"] = 258_400
        self.add("event_msg", {"type": "token_count", "info": info})
