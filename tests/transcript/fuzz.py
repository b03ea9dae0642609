"""Fuzzes every reader with atheris, which is not among the test dependencies.

    pip install atheris
    python -m tests.transcript.fuzz -max_total_time=300 -len_control=0 -max_len=64

Each input chooses a format, and then harms its records and its bytes. A session must be refused
with a RecallError, or else be shown, pruned, written and restored byte for byte. An input that
fails belongs in `test_fuzz_findings.py`, with the name of the shape that its first byte chose.

The product is imported inside functions, so that atheris can instrument it first.
"""

import json
import os
import sys
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from tests.support.shapes import SHAPES

ODD_VALUES = (
    None, True, 0, -1, 1.5, 2**63, 1e300, "", " ", "x", "\ud800", "\0",
    [], [[]], [None], ["x"], [{}],
    {}, {"type": []}, {"type": "text"}, "user", "assistant", "tool_result", "call_1", "compaction",
    "[RCL:o:0123456789ab] x. Original: `recall-tui show 0123456789ab`", "[RCL:r:0123456789ab]",
)  # fmt: skip
ODD_BYTES = (
    b"",
    b"\n",
    b"\r\n",
    b"\0\0",
    b"\xff",
    b"{",
    b"}",
    b"]",
    b",",
    b'"',
    b"\xef\xbb\xbf",
    b"{}\n",
)


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def harmed(shape, data):
    """The shape's file after one harm for each four bytes that follow the first."""
    records, cuts = deepcopy(shape.records()), []
    for at in range(1, len(data) - 3, 4):
        kind, where, what = data[at] % 8, int.from_bytes(data[at + 1 : at + 3]), data[at + 3]
        found = list(places(records))
        holder, key = found[where % len(found)]
        if kind < 3:
            holder[key] = deepcopy(ODD_VALUES[what % len(ODD_VALUES)])
        elif kind == 3:
            del holder[key]
        elif kind == 4:
            same = [other[key] for other, name in found if name == key]
            holder[key] = deepcopy(same[what % len(same)])
        elif kind == 5:
            records.insert(what % (len(records) + 1), deepcopy(records[where % len(records)]))
        elif kind == 6:
            records.insert(what % len(records), records.pop(where % len(records)))
        else:
            cuts.append((where, what))
    content = shape.file.join([json.dumps(record).encode() for record in records])
    for where, what in cuts:
        at = where % (len(content) + 1)
        content = content[:at] + ODD_BYTES[what % len(ODD_BYTES)] + content[at + what // 4 :]
    return shape.file.pack(content or b"\n")


def exercise(shape, data, folder):
    """Returns the kinds of pointer that the file held before it was restored."""
    from recall_tui import RecallError, hosts, open_session
    from recall_tui.session.export import export
    from recall_tui.store.settings import Settings
    from recall_tui.transcript.discovery.metadata import read_metadata

    content = harmed(shape, data)
    path = folder / f"session{shape.file.suffix}"
    path.write_bytes(content)
    if shape.format in ("pi", "claude", "codex", "dsh"):
        read_metadata(hosts.named(shape.format), str(path))
    try:
        session = open_session(path, settings=Settings(), count=False)
    except RecallError:
        return set()
    session.problems()
    "".join(export(session, whole_history=True))
    if len(data) % 4 != 1:  # writing is far slower, so only one input in four goes on
        return set()
    count = len(session.history.messages)
    for change in (
        lambda: session.discard(f"m1..m{count}", force=True),
        lambda: session.discard(f"m1..m{count}", inputs=True, force=True),
        lambda: session.compress(f"m{1 + data[0] // 64}..m{count // 2}", force=True),
        lambda: data[0] & 32 and session.repair(),
    ):
        with suppress(RecallError):
            change()
    session.write(force=True)
    again = open_session(path, settings=Settings(), count=False)
    assert len(again.history.messages) == count
    pointers = {row.pointer[5] for row in again.timeline() if row.pointer}
    written = path.read_bytes() != content
    again.restore_all()
    again.write(force=True)
    assert path.read_bytes() == content
    return pointers if written else set()


def main():
    import atheris

    with atheris.instrument_imports(include=["recall_tui"]):
        import recall_tui.session.loader  # noqa: F401

    def one(data):
        with TemporaryDirectory() as folder, patch.dict(os.environ, RECALL_HOME=f"{folder}/store"):
            data = data or b"\0"
            exercise(SHAPES[data[0] % len(SHAPES)], data, Path(folder))

    with (
        patch("os.fsync"),
        patch("recall_tui.transcript.discovery.liveness.owner", return_value=None),
    ):
        atheris.Setup(sys.argv, one)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
