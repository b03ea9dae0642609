"""Claude Code files whose links or compactions are unusual, each with what the real host sends.

Every message's text is its number, as in `<3>`. tests/hosts/test_context.py proves the lists.
"""

import json
import re
from uuid import UUID

SESSION = str(UUID(int=999, version=4))


def uuid(number):
    return str(UUID(int=number, version=4)) if number else None


def numbers_in(text):
    return [int(number) for number in re.findall(r"<(\d+)>", text)]


def record(number, parent, kind, **fields):
    stamp = f"2026-06-01T{8 + number // 60:02}:{number % 60:02}:00.000Z"
    links = {"parentUuid": uuid(parent), "isSidechain": False, "type": kind, **fields}
    return links | {"uuid": uuid(number), "timestamp": stamp, "sessionId": SESSION, "cwd": "/srv"}


def words(number):
    return f"<{number}> " + "Flour, water, salt and time. " * 40


def ask(number, parent, **fields):
    message = {"role": "user", "content": words(number)}
    return record(number, parent, "user", message=message, **fields)


def reply(number, parent, call=None, **fields):
    content = [{"type": "text", "text": words(number)}]
    if call:
        content.append({"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "ls"}})
    message = {"id": f"msg_{number}", "role": "assistant", "model": "claude-opus-5"}
    usage = {"input_tokens": 1000, "output_tokens": 1}
    message |= {"content": content, "usage": usage, **fields}
    return record(number, parent, "assistant", message=message)


def result(number, parent, call):
    content = [{"type": "tool_result", "tool_use_id": call, "content": words(number)}]
    return record(number, parent, "user", message={"role": "user", "content": content})


def talk(first, last, parent=0):
    """Questions at odd numbers and replies at even ones, in a chain."""
    parents = [parent, *range(first, last)]
    return [(ask if n % 2 else reply)(n, parents[n - first]) for n in range(first, last + 1)]


def compaction(number, ends=None, listed=None, anchor=None):
    """A boundary, and its summary with the next number."""
    metadata, anchor = {"trigger": "manual"}, uuid(anchor or number + 1)
    if ends:
        run = {"headUuid": uuid(ends[0]), "tailUuid": uuid(ends[1]), "anchorUuid": anchor}
        metadata["preservedSegment"] = run
    if listed:
        metadata["preservedMessages"] = {"anchorUuid": anchor, "uuids": list(map(uuid, listed))}
    boundary = record(number, 0, "system", subtype="compact_boundary", compactMetadata=metadata)
    return [boundary, ask(number + 1, number, isCompactSummary=True)]


def write(path, records):
    path.write_text("".join(json.dumps(one, separators=(",", ":")) + "\n" for one in records))
    return path


SIX = talk(1, 6)
MICROCOMPACTION = {"trigger": "auto", "tokensSaved": 300, "compactedToolIds": ["c1"]}
TREES = {
    "next hangs from the summary": (
        [*SIX, *compaction(7, (5, 6)), *talk(9, 10, 8)],
        [8, 5, 6, 9, 10],
    ),
    "next hangs from the preserved tail": (
        [*SIX, *compaction(7, (5, 6)), *talk(9, 10, 6)],
        [8, 5, 6, 9, 10],
    ),
    "nothing since the summary": ([*SIX, *compaction(7, (5, 6))], [8, 5, 6]),
    "rewound into the preserved run": (
        [*SIX, *compaction(7, (3, 6)), *talk(9, 10, 8), *talk(11, 12, 4)],
        [8, 3, 4, 11, 12],
    ),
    "next hangs from a compacted record": (
        [*SIX, *compaction(7, (5, 6)), *talk(9, 10, 2)],
        [8, 5, 6, 9, 10],
    ),
    "the run ends early": ([*SIX, *compaction(7, (3, 4)), *talk(9, 10, 8)], [8, 3, 4, 9, 10]),
    "the run's end is missing": ([*SIX, *compaction(7, (3, 55)), *talk(9, 10, 8)], [8, 9, 10]),
    "the list leaves records out": (
        [*SIX, *compaction(7, (1, 6), [1, 2, 5, 6]), *talk(9, 10, 8)],
        [8, 1, 2, 5, 6, 9, 10],
    ),
    "a list without ends": (
        [*SIX, *compaction(7, listed=[5, 6]), *talk(9, 10, 6)],
        [8, 5, 6, 9, 10],
    ),
    "a listed record is missing": (
        [*SIX, *compaction(7, (5, 6), [5, 55, 6]), *talk(9, 10, 8)],
        [8, 9, 10],
    ),
    "only the end was summarised": (
        [*SIX, *compaction(7, (1, 2), [1, 2], anchor=7), *talk(9, 10, 8)],
        [1, 2, 8, 9, 10],
    ),
    "rewound past a plain compaction": (
        [*SIX, *compaction(7), *talk(9, 10, 6)],
        [1, 2, 3, 4, 5, 6, 9, 10],
    ),
    "compacted twice": (
        [
            *SIX,
            *compaction(7, (5, 6), [5, 6]),
            *talk(9, 10, 6),
            *compaction(11, (6, 10), [6, 9, 10]),
            *talk(13, 14, 10),
        ],
        [12, 6, 9, 10, 13, 14],
    ),
    "a broken link before the compaction": (
        [*talk(1, 2), *talk(3, 6, 55), *compaction(7), *talk(9, 10, 8)],
        [8, 9, 10],
    ),
    "the file starts midway": (talk(3, 6, 55), [3, 4, 5, 6]),
    "a result comes before its call": (
        [ask(1, 0), result(3, 2, "c1"), reply(2, 1, "c1"), *talk(4, 6, 3)],
        [1, 2, 3, 4, 5, 6],
    ),
    "the last call never finished": ([*SIX[:3], reply(4, 3, "c1")], [1, 2, 3, 4]),
    "the last two lines are swapped": ([*SIX[:4], SIX[5], SIX[4]], [1, 2, 3, 4, 5, 6]),
    "a microcompaction lasts only until the host quits": (
        [
            ask(1, 0),
            reply(2, 1, "c1"),
            result(3, 2, "c1"),
            reply(4, 3),
            record(
                7,
                4,
                "system",
                subtype="microcompact_boundary",
                microcompactMetadata=MICROCOMPACTION,
            ),
            *talk(9, 10, 7),
        ],
        [1, 2, 3, 4, 9, 10],
    ),
}
