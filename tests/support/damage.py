"""Each kind of damage that a session's file can have, for any format."""

import codecs
from dataclasses import replace

from tests.support.builders import NEEDLE, STORY
from tests.support.shapes import Document, body

STUB = b'{"type": "note", "half": {"a record": "cut sho'


def at(records, words):
    return next(index for index, record in enumerate(records) if words in str(record))


def with_prefix(prefix):
    """Debris before the record in the middle of the story."""

    def damage(shape):
        target = body(shape.records()[at(shape.records(), "Oven two runs hot")])
        return shape.plain(shape.records()).replace(target, prefix + target)

    return damage


def with_text(escaped):
    return lambda shape: shape.plain(shape.records()).replace(b"ERROR ", b"ERROR " + escaped)


def torn_last_line(shape):
    whole = shape.plain(shape.records())
    if isinstance(shape.file, Document):
        return whole.removesuffix(shape.file.closing) + b",\n" + STUB
    return whole + STUB


def twice(words):
    def damage(shape):
        records = shape.records()
        index = at(records, words)
        return shape.plain([*records[: index + 1], *records[index:]])

    return damage


def unknown_records(shape):
    records = shape.records()
    strangers = [{"type": "from-the-future", "message": 7, "data": [], "payload": None}, {}]
    index = at(records, "Then three")
    return shape.plain([*records[:index], *strangers, *records[index:]])


def call_without_result(shape):
    story = [replace(s, output=None) if getattr(s, "call", "") == "call_3" else s for s in STORY]
    return shape.plain(shape.records(story))


def reworked(change):
    return lambda shape: change(shape.plain(shape.records()))


# Each kind, and the problem that it is reported as.
DAMAGE = {
    "torn-last-line": (torn_last_line, "torn-line"),
    "torn-line-glued-to-next": (with_prefix(STUB), "torn-line"),
    "nul-run": (with_prefix(b"\0" * 300 + b"\n"), "nul-run"),
    "lone-surrogate": (with_text(rb"\ud83d "), "lone-surrogate"),
    "invalid-utf-8": (with_text(b"\xff\xc3 "), "lone-surrogate"),
    "written-twice": (twice(NEEDLE), "duplicate-record"),
    "call-without-result": (call_without_result, "call-without-result"),
    "line-separators": (with_text("\u2028 \u2029 \x85 ".encode()), None),
    "special-token": (with_text(b"<|endoftext|> "), None),
    "markup-and-escapes": (with_text(rb"[/bold] \u001b]0;title\u0007 \u001b[2J "), None),
    "byte-order-mark": (reworked(lambda whole: codecs.BOM_UTF8 + whole), None),
    "crlf": (reworked(lambda whole: whole.replace(b"\n", b"\r\n")), None),
    "cr": (reworked(lambda whole: whole.replace(b"\n", b"\r")), None),
    "blank-lines": (reworked(lambda whole: b"\n" + whole.replace(b"\n", b"\n \n\n")), None),
    "no-final-newline": (reworked(bytes.rstrip), None),
    "unknown-records": (unknown_records, None),
}


def mutations(value):
    """The value with each field in turn missing, or of another type."""
    for key in value if isinstance(value, dict) else range(len(value)):
        changes = list(mutations(value[key])) if isinstance(value[key], dict | list) else []
        for change in [None, 7, "text", [None], {"type": []}, *changes]:
            changed = value.copy()
            changed[key] = change
            yield changed
        changed = value.copy()
        del changed[key]
        yield changed
