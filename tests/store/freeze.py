"""Adds the current stored format to `versions/`: `python -m tests.store.freeze`.

Run it once for each new version. What a release has frozen is never written again.
"""

import hashlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from recall_tui import open_session
from recall_tui.maintenance import bundles
from recall_tui.store.home import PLAN_VERSION
from tests.support.builders import SEQUEL, STORY, Step, stamp
from tests.support.shapes import BY_NAME

SHAPES = ("pi", "pi-v1", "claude", "codex", "opencode", "dsh", "openai-array")


def compacted_and_torn():
    """A session that takes a quote and a repair too."""
    records = BY_NAME["pi"].records(SEQUEL + STORY)
    at = len(BY_NAME["pi"].records(SEQUEL))
    links = {"id": "c0ffee00", "parentId": records[at]["parentId"], "timestamp": stamp(99)}
    records[at]["parentId"] = links["id"]
    summary = {"summary": "The rolls were golden.", "firstKeptEntryId": records[at]["id"]}
    records.insert(at, {"type": "compaction", **links, **summary})
    return BY_NAME["pi"].plain(records).replace(b"\n", b'\n{"type": "mess\n', 1)


def with_bound_reasoning():
    """A session from which a write leaves reasoning out."""
    story = [replace(one, thinking="Hm.") if isinstance(one, Step) else one for one in STORY]
    content = BY_NAME["claude"].plain(BY_NAME["claude"].records(story))
    return content.replace(b"claude-sonnet-4-5", b"claude-opus-5-5")


def steer(path):
    """Leaves a pointer of each kind that the story allows, two tiers, pins and a staged step."""
    session = open_session(path, count=False)
    first = next(message.number for message in session.history.context if message.role == "user")
    session.compress(f"m{first}..m{first + 1}", summary="Oven one is fine. " * 9, force=True)
    end = session.history.calls["call_2"][0].output.message.id
    session.compress(f"m{first}..{end}", summary="Oven two runs hot.", force=True)
    session.discard("call_3", inputs=True, force=True)
    session.extract("call_4", note="Recalibrated.", force=True)
    if "call_6" in session.history.calls:
        session.restore("call_6")
        session.repair()
    session.restore("call_3", lines="1", note="This is why it fails.")
    session.pin("src/**", "rule:Never open oven two.")
    session.write(force=True)
    session.discard("call_5", force=True)
    return session


def freeze(target, scratch):
    os.environ |= {"RECALL_HOME": str(scratch / "store"), "RECALL_OFFLINE": "1"}
    expected = {}
    for name in ("sessions", "plans"):
        (target / name).mkdir(parents=True)
    originals = {name + BY_NAME[name].file.suffix: BY_NAME[name].content() for name in SHAPES}
    originals["claude-reasoning.jsonl"] = with_bound_reasoning()
    for name, original in {**originals, "pi-compacted.jsonl": compacted_and_torn()}.items():
        (path := scratch / name).write_bytes(original)
        session = steer(path)
        shutil.copyfile(path, target / "sessions" / path.name)
        header, rest = session._state.plan.ledger.path.read_text().split("\n", 1)
        header = json.loads(header) | {"session": f"/{path.name}".encode().hex()}
        (target / "plans" / f"{path.name}.plan").write_text(f"{json.dumps(header)}\n{rest}")
        expected[path.name] = {
            "original": hashlib.sha256(original).hexdigest(),
            "steps": len(session.steps),
            "pins": session.status().pins,
            "first_key": session.history.messages[0].key,
        }
    bundles.bundle(session, target / "bundle.zip")
    shutil.copytree(scratch / "store/blobs", target / "store/blobs")
    shutil.copyfile(scratch / "store/VERSION", target / "store/VERSION")
    (target / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        freeze(Path(__file__).with_name("versions") / str(PLAN_VERSION), Path(folder))
