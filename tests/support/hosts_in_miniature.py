"""Small writers and independent readers of pi and Claude Code files, for the engine's tests."""

import json
import uuid


def log(name, lines=60):
    return "\n".join(f"{name} step {n}: compiled module_{n}.c in {n * 7} ms" for n in range(lines))


class Host:
    """Appends to a file as a resumed host would: from the newest record that it finds there."""

    id_key = parent_key = None

    def __init__(self, path):
        self.path = path
        self.count = 0
        self.appended = b""
        self.start()

    def start(self):
        self.path.write_bytes(b"")

    def records(self):
        return [json.loads(line) for line in self.path.read_bytes().split(b"\n") if line.strip()]

    def leaf(self):
        linked = [r for r in self.records() if self.parent_key in r]
        return linked[-1][self.id_key] if linked else None

    def add(self, record, parent=...):
        self.count += 1
        record["timestamp"] = f"2026-03-01T10:{self.count // 60 % 60:02}:{self.count % 60:02}.000Z"
        if self.id_key and parent is not False:
            record[self.parent_key] = self.leaf() if parent is ... else parent
            record[self.id_key] = self.new_id()
        line = json.dumps(record).encode() + b"\n"  # spaced, so that any re-serialising shows
        with self.path.open("ab") as file:
            file.write(line)
        self.appended += line
        return record.get(self.id_key)

    def turn(self, calls=1, ask=None, output=None):
        self.ask(ask or f"Please look at problem {self.count} and fix it.")
        self.work(
            [(f"call_{self.count}_{n}", f"src/file_{self.count}_{n}.py") for n in range(calls)],
            output,
        )
        self.say(f"Problem {self.count} is fixed. " + "It needed some care. " * 10)
        return self

    def turns(self, count):
        for _ in range(count):
            self.turn()
        return self

    def chain(self, records):
        by_id = {r[self.id_key]: r for r in records if self.parent_key in r}
        path, record = [], by_id[self.leaf()]
        while record:
            path.append(record)
            record = by_id[record[self.parent_key]] if record[self.parent_key] else None
        return path[::-1]

    def sent(self):
        return json.dumps(self.context(), ensure_ascii=False)

    def assert_valid(self):
        records = self.records()
        ids = [r[self.id_key] for r in records if self.parent_key in r]
        assert len(ids) == len(set(ids))
        for link in (self.parent_key, "firstKeptEntryId", "targetId"):
            assert {r[link] for r in records if r.get(link)} <= set(ids)
        waiting = set()
        for role, blocks in self.context():
            for block in blocks:
                if block["type"] in ("toolCall", "tool_use"):
                    assert isinstance(block.get("input", block.get("arguments")), dict)
                    waiting.add(block["id"])
                elif block["type"] == "tool_result":
                    waiting.remove(block["tool_use_id"])
                elif block["type"] == "text":
                    assert block["text"].strip()
                    assert role == "assistant" or not waiting
        assert not waiting


class Pi(Host):
    id_key, parent_key, version = "id", "parentId", 3

    def start(self):
        super().start()
        self.add({"type": "session", "version": self.version, "id": "s-1", "cwd": "/app"}, False)

    def new_id(self):
        return f"{self.count:08x}"

    def message(self, role, content, **more):
        return self.add({"type": "message", "message": {"role": role, "content": content, **more}})

    def ask(self, text):
        return self.message("user", [{"type": "text", "text": text}])

    def usage(self):
        return {"input": 2000 + len(self.sent()) // 4, "output": 9, "cacheRead": 0, "cacheWrite": 0}

    def say(self, text):
        return self.message("assistant", [{"type": "text", "text": text}], usage=self.usage())

    def work(self, calls, output=None):
        thinking = {"type": "thinking", "thinking": "Let me see.", "thinkingSignature": "sig"}
        blocks = [
            {
                "type": "toolCall",
                "id": id,
                "name": "edit",
                "arguments": {"path": path, "new": log("new", 20)},
            }
            for id, path in calls
        ]
        self.message("assistant", [thinking, *blocks], usage=self.usage())
        for id, _ in calls:
            content = [{"type": "text", "text": output or log(id)}]
            self.message("toolResult", content, toolCallId=id, toolName="edit", isError=False)

    def bookkeep(self):
        self.add({"type": "model_change", "provider": "p", "modelId": f"model-{self.count}"})

    def compact(self):
        records = self.records()
        asks = [r for r in self.kept(records) if r.get("message", {}).get("role") == "user"]
        self.add(
            {"type": "compaction", "summary": log("summary", 20), **self.keeping(records, asks[-1])}
        )

    def keeping(self, records, first):
        return {"firstKeptEntryId": first["id"]}

    def kept(self, records):
        path = self.chain(records)
        cuts = [r for r in path if r["type"] == "compaction"]
        start = [r["id"] for r in path].index(cuts[-1]["firstKeptEntryId"]) if cuts else 0
        return cuts[-1:] + [r for r in path[start:] if r["type"] != "compaction"]

    def context(self):
        found = []
        for record in self.kept(self.records()):
            message = record.get("message")
            if record["type"] == "compaction":
                found.append(("user", [{"type": "text", "text": record["summary"]}]))
            elif message and message["role"] == "toolResult":
                result = {"tool_use_id": message["toolCallId"], "content": message["content"]}
                found.append(("user", [{"type": "tool_result", **result}]))
            elif message:
                found.append((message["role"], message["content"]))
        return found


class PiVersion1(Pi):
    id_key = parent_key = None
    version = 1

    def keeping(self, records, first):
        return {"firstKeptEntryIndex": records.index(first)}

    def kept(self, records):
        cuts = [r for r in records if r["type"] == "compaction"]
        start = cuts[-1]["firstKeptEntryIndex"] if cuts else 0
        return cuts[-1:] + [r for r in records[start:] if r["type"] != "compaction"]

    def migrate(self):
        """What pi does to an old file when it loads it."""
        header, *records = self.records()
        for index, record in enumerate(records, 1):
            record |= {
                "id": f"a{index:07x}",
                "parentId": f"a{index - 1:07x}" if index > 1 else None,
            }
            if "firstKeptEntryIndex" in record:
                record["firstKeptEntryId"] = f"a{record.pop('firstKeptEntryIndex'):07x}"
        lines = [json.dumps(record) for record in ({**header, "version": 3}, *records)]
        self.path.write_text("\n".join(lines) + "\n")
        self.__class__ = Pi


class Claude(Host):
    id_key, parent_key = "uuid", "parentUuid"

    def new_id(self):
        return str(uuid.UUID(int=self.count))

    def message(self, role, content, parent=..., extra=None, **more):
        envelope = {"type": role, "sessionId": "s-1", "cwd": "/app", **(extra or {})}
        return self.add({**envelope, "message": {"role": role, "content": content, **more}}, parent)

    def ask(self, text):
        return self.message("user", text)

    def usage(self):
        return {"input_tokens": 2000 + len(self.sent()) // 4}

    def say(self, text):
        content = [{"type": "text", "text": text}]
        return self.message("assistant", content, id=f"msg_{self.count}", usage=self.usage())

    def work(self, calls, output=None):
        """Each result hangs from its own call, so all but the last are on side branches."""
        reply = {"id": f"msg_{self.count}", "usage": self.usage()}
        self.message(
            "assistant", [{"type": "thinking", "thinking": "Hm.", "signature": "s"}], **reply
        )
        parents = []
        for id, path in calls:
            call = {"id": id, "name": "Edit", "input": {"file_path": path, "new": log("new", 20)}}
            parents.append(self.message("assistant", [{"type": "tool_use", **call}], **reply))
        for (id, _), parent in zip(calls, parents, strict=True):
            result = {"type": "tool_result", "tool_use_id": id, "content": output or log(id)}
            self.message("user", [result], parent, {"toolUseResult": {"stdout": result["content"]}})

    def bookkeep(self):
        self.add({"type": "custom-title", "customTitle": "A title", "sessionId": "s-1"}, False)
        self.add({"type": "system", "subtype": "turn_duration", "sessionId": "s-1"})

    def compact(self):
        self.add({"type": "system", "subtype": "compact_boundary", "sessionId": "s-1"}, None)
        self.message("user", log("summary", 20), extra={"isCompactSummary": True})

    def context(self):
        records = self.records()
        path, calls, found = self.chain(records), set(), []
        for record in (r for r in records if "message" in r):
            content = record["message"]["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if record in path or any(block.get("tool_use_id") in calls for block in blocks):
                calls |= {block["id"] for block in blocks if block["type"] == "tool_use"}
                found.append((record["type"], blocks))
        return found

    def fork(self, path, new_ids=False):
        """A copy under a new session id, without the bookkeeping and without unknown fields."""
        text = "".join(
            json.dumps({**{k: v for k, v in r.items() if k != "recall"}, "sessionId": "s-2"}) + "\n"
            for r in self.records()
            if "uuid" in r
        )
        path.write_text(text.replace('"00000000-', '"11111111-') if new_ids else text)
        self.path = path
