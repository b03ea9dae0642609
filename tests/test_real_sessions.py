"""The whole job on public sessions, checked by a reader that shares no code with ours."""

import json
import statistics
import subprocess
import sys

import pytest

from recall_tui import open_session
from tests.support.fixtures import SHARED

REAL = sorted(
    str(p.relative_to(SHARED))
    for h in ("pi", "claude")
    for p in SHARED.glob(f"corpus/{h}/**/*.jsonl")
)
DAMAGED = sorted(path.stem for path in SHARED.glob("damaged/*.jsonl"))
HARMLESS = {"clean", "line-separators", "special-token", "markup-and-escapes"}


def judge(*words):
    command = [sys.executable, SHARED / "tools" / "judge.py", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout or "null")


@pytest.mark.parametrize("name", REAL or ["none"])
def test_pruning_is_valid_and_smaller_and_restores_exactly(name, copy_of, shared):
    path = copy_of(name)
    session = open_session(path)
    rows = session.timeline()
    shown = {row.id: session.show(row.id) for row in rows if row.kind == "tool"}
    sizes = {id: len(text) for id, text in shown.items() if '"tool_reference"' not in text}
    discarded, extracted = sorted(sizes, key=sizes.get, reverse=True)[:2]
    text = session.show(discarded)
    session.pin(
        next((r.path for r in rows if r.path and r.id not in (discarded, extracted)), "x") + "x"
    )
    session.discard(discarded, force=True)
    if sizes[extracted] > 400:
        session.extract(extracted, note="Seen.", force=True)
    session.compress(f"{rows[0].id}..{rows[len(rows) * 2 // 3].id}", force=True)
    session.write()
    judge("valid", shared / name, path)
    assert judge("size", path)["chars"] < judge("size", shared / name)["chars"]

    session = open_session(path)
    phrase = max(text.splitlines(), key=len).strip()[:120]
    assert discarded in [hit.id for hit in session.search(phrase, limit=30).hits]
    assert session.restore(discarded).saved < 0
    session.write()
    judge("valid", shared / name, path)

    session.restore_all()
    session.write()
    assert path.read_bytes() == (shared / name).read_bytes()


@pytest.mark.parametrize("name", DAMAGED or ["none"])
def test_a_damaged_file_opens_prunes_and_restores_with_its_damage(name, copy_of, shared):
    path = copy_of(f"damaged/{name}.jsonl")
    session = open_session(path)
    status = session.status()
    assert status.messages == 14
    assert bool(status.problems) is (name not in HARMLESS)
    assert session.search("ledger_checksum_mismatch").hits
    if name == "missing-parent":
        session.repair()
    session.discard("toolu_2")
    session.write()
    assert b"[RCL:o:" in path.read_bytes()
    session.restore_all()
    session.write()
    assert path.read_bytes() == (shared / f"damaged/{name}.jsonl").read_bytes()


@pytest.mark.parametrize("name", [name for name in REAL if "subagents" not in name] or ["none"])
def test_the_count_foretells_the_next_replys_input_within_three_percent(
    name, copy_of, exact_tokens
):
    path = copy_of(name)
    content = path.read_bytes()
    replies = [m for m in open_session(path).history.messages if m.usage][1:]
    path.write_bytes(content[: replies[0].record.start])
    session, errors = open_session(path), []
    for reply in replies:
        with path.open("ab") as file:
            file.write(content[file.tell() : reply.record.start])
        session.refresh()
        tokens = session.tokens()
        errors.append(abs(tokens.current + tokens.overhead - reply.usage) / reply.usage)
    print(f"{name}: median error {statistics.median(errors):.2%} over {len(errors)} calls")
    assert not tokens.estimated
    assert statistics.median(errors) <= 0.03
