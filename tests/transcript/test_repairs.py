import json

import pytest

from recall_tui import open_session


def lines_of(host):
    return host.path.read_bytes().splitlines(keepends=True)


def relinked(host, parent):
    lines = lines_of(host)
    record = json.loads(lines[15])
    record[host.parent_key] = parent(json.loads(lines[17])[host.id_key])
    return [*lines[:15], json.dumps(record).encode() + b"\n", *lines[16:]]


def without(host, marker):
    lines = lines_of(host)
    at = [n for n, line in enumerate(lines) if marker in line][3]
    gone, after = json.loads(lines[at]), json.loads(lines[at + 1])
    after[host.parent_key] = gone[host.parent_key]
    return [*lines[:at], json.dumps(after).encode() + b"\n", *lines[at + 2 :]]


DAMAGE = {
    "torn-line": [
        lambda h: [*lines_of(h), b'{"type": "mess'],
        lambda h: [*lines_of(h)[:9], b'{"type": "mess', *lines_of(h)[9:]],
        lambda h: [*lines_of(h)[:9], b'{"type": "mess\n', *lines_of(h)[9:]],
        lambda h: [*lines_of(h)[:9], lines_of(h)[9].rstrip(), *lines_of(h)[10:]],
    ],
    "nul-run": [lambda h: [*lines_of(h)[:9], b"\0" * 99, *lines_of(h)[9:]]],
    "lone-surrogate": [lambda h: [b"".join(lines_of(h)).replace(b"Please", b"\\ud83d", 1)]],
    "duplicate-record": [
        lambda h: [*lines_of(h)[:4], *lines_of(h)[3:]],
        lambda h: [*lines_of(h), lines_of(h)[3]],
    ],
    "missing-parent": [lambda h: relinked(h, lambda _: "gone")],
    "parent-cycle": [lambda h: relinked(h, lambda later: later)],
    "call-without-result": [lambda h: without(h, b"step 59")],
    "result-without-call": [lambda h: without(h, b'"new"')],
}


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize(("kind", "damage"), [(k, d) for k, ds in DAMAGE.items() for d in ds])
def test_a_repair_makes_a_valid_file_and_can_be_taken_back(host, kind, damage, pruned):
    damaged = b"".join(damage(host))
    host.path.write_bytes(damaged)
    session = open_session(host.path)
    assert [problem.kind for problem in session.problems()] == [kind]

    session.repair()
    if pruned:
        session.discard("m1..m12")
        session.compress("m8..m19", summary="Work.")
    session.write()
    host.assert_valid()
    assert "\ud83d" not in host.sent()
    assert pruned or "look at problem" in str(host.context()[0])

    moved = open_session(host.path.rename(host.path.with_name("moved.jsonl")))
    assert (moved.problems(), moved.staged()) == ([], [])
    moved.undo()
    moved.write()
    assert moved.path.read_bytes() == damaged


def test_a_torn_end_stays_mended_under_a_block(host):
    damaged = host.path.read_bytes() + b'{"type": "mess'
    host.path.write_bytes(damaged)
    session = open_session(host.path)
    session.repair()
    session.compress(f"m1..m{len(session.history.messages)}", summary="Work.", force=True)
    session.write()
    host.assert_valid()
    session = open_session(host.path)
    session.restore_all()
    session.write()
    assert host.path.read_bytes() == damaged
