"""A view's operations in a form that outlasts a redaction, which changes keys and part indexes."""

from collections.abc import Callable, Iterator

from recall_tui.core.content import Json
from recall_tui.core.history import History, Message
from recall_tui.core.operations import (
    STATEMENT,
    Lift,
    OmitReasoning,
    Operation,
    Repair,
    from_json,
    to_json,
)
from recall_tui.core.view import View

_KEYS = ("key", "first", "last", "after")
_TEXTS = ("label", "note", "summary", "text", "value")


def by_numbers(view: View, clean: Callable[[str], str]) -> list[Json]:
    """The view's operations, each naming its messages by number and with its texts cleaned."""
    by_key, listed = view.history.by_key, []
    for op in map(to_json, _operations(view)):
        named = {name: op[name].removeprefix(STATEMENT) for name in _key_fields(op)}
        if not all(key in by_key for key in named.values()):
            continue
        numbers = {name: by_key[key].number for name, key in named.items()}
        op |= {name: clean(op[name]) for name in _TEXTS if name in op}
        op |= {name: STATEMENT * op[name].startswith(STATEMENT) for name in named}
        if "part" in op:
            op["part"] = _hideable(by_key[named["key"]]).index(op["part"])
        if "omits" in op:
            op["omits"] = [[by_key[key].number, part] for key, part in op["omits"] if key in by_key]
        listed.append(op | {"numbers": numbers} | ({"blob": ""} if "blob" in op else {}))
    return listed


def by_keys(listed: list[Json], history: History) -> list[Operation]:
    """The reverse of `by_numbers`, for the history as it is after the redaction."""
    operations = []
    for op in map(dict, listed):
        messages = {name: history.message(number) for name, number in op.pop("numbers").items()}
        op |= {name: op[name] + message.key for name, message in messages.items()}
        if "part" in op:
            op["part"] = _hideable(messages["key"])[op["part"]]
        if "omits" in op:  # the redaction may have removed some of that thinking
            parts = (p for n, at in op["omits"] for p in history.message(n).parts[at : at + 1])
            op["omits"] = [(p.message.key, p.index) for p in parts if p.kind == "thinking"]
        operations.append(from_json(op))
    return operations


def _operations(view: View) -> Iterator[Operation]:
    steering = view.steering
    if steering.repaired_at:
        renames = tuple((*call, *names) for call, names in steering.renames.items())
        yield Repair(steering.repaired_at, renames, tuple(sorted(steering.omits)))
    if view.omitted:
        yield OmitReasoning(steering.reasoning_repaired)
    yield from steering.hides.values()
    yield from steering.blocks.values()
    yield from (Lift(key, 0) for key in sorted(steering.lifted))
    yield from steering.quotes.values()
    yield from steering.pins


def _key_fields(op: Json) -> list[str]:
    return ["value"] if op.get("kind") == "message" else [name for name in _KEYS if name in op]


def _hideable(message: Message) -> list[int]:
    return [part.index for part in message.parts if part.kind != "thinking"]
