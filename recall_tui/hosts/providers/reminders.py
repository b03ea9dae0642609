"""What a host repeats with each call, and would pile up where a block takes the calls away."""

import re
from typing import Any

import orjson

from recall_tui.core.json_values import object_of, objects_of, text_of

_COUNTER = re.compile(r"(?i)token|budget")
_COUNTER_CHARS = 200
_FIGURE = re.compile(r"\d[\d,.]*")


def without_repeats(messages: list[Any]) -> list[Any]:
    """Messages that have no reply between them, less each that a later one makes out of date."""
    subjects = list(map(_subject, messages))
    last = {subject: at for at, subject in enumerate(subjects)}
    return [m for at, m in enumerate(messages) if not subjects[at] or last[subjects[at]] == at]


def _subject(value: Any) -> str:
    """The same for two reminders or settings of one kind, and empty for anything else."""
    message = object_of(value)
    if message.get("type") == "configuration_update":
        return orjson.dumps(sorted(message)).decode()
    if message.get("role") not in ("system", "developer") or "tools" in message:
        return ""
    content = message.get("content")
    blocks = objects_of(content)
    if any("text" not in block for block in blocks):  # such as a change of tools
        return ""
    text = text_of(content) or "\n".join(text_of(block["text"]) for block in blocks)
    if len(text) <= _COUNTER_CHARS and _COUNTER.search(text):
        text = _FIGURE.sub("", text)  # a count of the tokens left differs only in its figures
    settings = sorted(object_of(message.get("output_config")))
    return orjson.dumps([text, sorted(message), settings]).decode()
