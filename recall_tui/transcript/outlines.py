"""Messages at one line each, so that a reader can fetch only the one that is wanted."""

import shlex
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from recall_tui.core.content import Content, path_in
from recall_tui.core.fencing import escaped
from recall_tui.core.json_values import argument_text
from recall_tui.core.tokens import estimate, short
from recall_tui.core.wording import one_line

Numbered = tuple[str, str, Sequence[Content]]  # a message's id, role and contents

_MOST_LINES = 150
_WIDTH = 70
_SHORT_CALL = 40  # tokens
_LONG_CALL = 200


class _Line(NamedTuple):
    id: str
    text: str
    is_users: bool = False


def outline(messages: Sequence[Numbered], source: str) -> str:
    """A call is listed with its result. `source` is what `show` takes before an id."""
    calls: dict[str, tuple[str, Content]] = {}
    lines: list[_Line] = []
    for id, role, contents in messages:
        for content in contents:
            size = short(estimate(content.text))
            if content.kind == "input":
                calls[content.call_id] = (id, content)
            elif content.kind == "output" and content.call_id in calls:
                asked, call = calls.pop(content.call_id)
                ids = id if asked == id else f"{asked}→{id}"
                size = _exchange_size(call, content)
                size = f"failed, {size}" if content.is_error else size
                lines.append(_Line(asked, f"{ids} {_call(call)} ({size})"))
            elif content.kind != "thinking":
                text = one_line(content.said or content.text, _WIDTH) or content.kind
                lines.append(_Line(id, f"{id} {role}: {escaped(text)} ({size})", role == "user"))
    lines += (_Line(id, f"{id} {_call(call)} (no result)") for id, call in calls.values())
    shown = _folded(lines) if len(lines) > _MOST_LINES else [line.text for line in lines]
    command = f"recall-tui show {shlex.quote(source)}"
    example = lines[0].id if lines else "m1"
    ending = f"Sizes are tokens. To read a message or a range: `{command} {example}`"
    return "\n".join((*shown, f"{ending}. Add --outline to list a range."))


def _exchange_size(call: Content, result: Content) -> str:
    """The bulk of an edit or a patch is in the call, and its result only confirms it."""
    asked, answered = estimate(call.text), estimate(result.text)
    is_bulky = asked > max(answered, _SHORT_CALL) or asked > _LONG_CALL
    return f"{short(asked)}→{short(answered)}" if is_bulky else short(answered)


def _folded(lines: list[_Line]) -> list[str]:
    """The user's messages, and the last line of each stretch between them."""
    shown = []
    for is_users, group in groupby(lines, lambda line: line.is_users):
        run = list(group)
        for start in range(0, len(run), _MOST_LINES):
            part = run[start : start + _MOST_LINES]
            if not is_users and len(part) > 2:
                shown.append(f"{part[0].id}..{part[-1].id} [{len(part)} entries, ending in:]")
                part = part[-1:]
            shown += (line.text for line in part)
    return shown


def _call(call: Content) -> str:
    path = call.path or path_in(call.arguments)
    what = one_line(path[-_WIDTH:] or argument_text(call.arguments or {}) or call.text, _WIDTH)
    return escaped(f"{call.tool} {'…' if len(path) > _WIDTH else ''}{what}")
