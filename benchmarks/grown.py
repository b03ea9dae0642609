"""Large sessions for the benchmarks: real ones repeated, and made-up ones of awkward shapes."""

import json
import re
import subprocess
import sys

_ID = re.compile(r'(?<=")(?:[0-9a-f]{8}(?=-[0-9a-f]{4}-)|(?:toolu|msg|req)_)')
_ROLLOUT_ID = re.compile(r'(?<=id":")(?:call|msg|rs|fc|ctc)_')


def pi(shared, megabytes, out, source=None):
    source = source or next((shared / "corpus" / "pi").glob("*.jsonl"))
    judge = [sys.executable, "-B", shared / "tools" / "judge.py"]
    subprocess.run([*judge, "grow", source, str(megabytes), out], check=True)


def add_turn(path, number):
    """A request and its reply, at the end of a pi session."""
    with path.open("r+b") as file:
        file.seek(-(1 << 20), 2)
        parent = json.loads(file.read().splitlines()[-1]).get("id")
        for role in ("user", "assistant"):
            id, content = f"{role}{number}", [{"type": "text", "text": f"Turn {number}."}]
            links = {"id": id, "parentId": parent} if parent else {}
            record = {"type": "message", **links, "message": {"role": role, "content": content}}
            file.write(json.dumps(record).encode() + b"\n")
            parent = parent and id


def claude(shared, megabytes, out, source=None):
    """A real session again and again, each lap with fresh ids and hung from the last."""
    source = source or max(
        (shared / "corpus" / "claude").glob("*.jsonl"), key=lambda p: p.stat().st_size
    )
    lines = [line for line in source.read_text().split("\n") if '"uuid"' in line]
    leaf, lap = None, 0
    with out.open("w") as file:
        while file.tell() < megabytes * 1e6:
            lap += 1
            for line in lines:
                record = json.loads(_ID.sub(lambda m, lap=lap: _renamed(m[0], lap), line))
                record |= {"parentUuid": record.get("parentUuid") or leaf, "sessionId": out.stem}
                print(json.dumps(record, separators=(",", ":")), file=file)
            leaf = record.get("uuid", leaf)


def rollout(shared, megabytes, out, source):
    """A real Codex session again and again, each lap with fresh ids."""
    header, _, records = source.read_text().partition("\n")
    with out.open("w") as file:
        print(header, file=file)
        while (lap := file.tell()) < megabytes * 1e6:
            file.write(_ROLLOUT_ID.sub(rf"\g<0>{lap}_", records))


def _renamed(start, lap):
    return f"{start}{lap}_" if start.endswith("_") else f"{(int(start, 16) + lap) % 16**8:08x}"


def codex(outputs, out):
    """A rollout with one turn for each output."""

    def item(**payload):
        return {"type": "response_item", "payload": payload}

    records = [{"type": "session_meta", "payload": {"id": "grown", "cwd": "/app"}}]
    for number, output in enumerate([*outputs, "done", "done"]):
        call = f"call_{number}"
        arguments = json.dumps({"cmd": f"make part{number}"})
        records += [
            item(type="message", role="user", content=[{"type": "input_text", "text": "Go on."}]),
            item(type="function_call", name="shell", call_id=call, arguments=arguments),
            item(type="function_call_output", call_id=call, output=output),
            item(type="message", role="assistant", content=[{"type": "output_text", "text": "OK"}]),
        ]
    with out.open("w") as file:
        for number, record in enumerate(records):
            print(
                json.dumps({"timestamp": f"2026-01-01T00:00:00.{number:06}Z", **record}), file=file
            )


def log(size):
    line = "[build] compiled src/module_{0}.c into out/module_{0}.o in {0} ms\n"
    return "".join(map(line.format, range(size // 60)))[:size]
