"""The texts that stand in for hidden content. Their shape is part of the stored format."""

import re
from typing import TYPE_CHECKING, NamedTuple

from recall_tui.core.content import PATH_ARGUMENTS, Content, Json
from recall_tui.core.json_values import dumps

if TYPE_CHECKING:  # slow to load, and `show HASH` and a cached `status` make no operation
    from recall_tui.core.operations import Compress, Hide, Quote

PREFIX = b"[RCL:"
# A hidden input loses its long arguments and gains this one. A pointer left where file content
# belongs would be copied into real files by a model that imitates the call.
INPUT_ARGUMENT = "_recall"
LONGEST_KEPT_ARGUMENT = 300

_PLACEHOLDER_HASH = "0a1b2c3d4e5f"  # costs about as many tokens as a real hash
_ANYWHERE = re.compile(r"(?:\[?RCL:[a-z]:)?([0-9a-f]{12})\]?")
_OURS = re.compile(r"\[RCL:([oibq]):([0-9a-f]{12})\] [^\n]*`recall-tui show \2(?: --outline)?`")


class Pointer(NamedTuple):
    letter: str
    blob: str


def pointer(letter: str, blob: str) -> str:
    """The letter is o for an output, i for an input, b for a block or q for a quote.

    Marks, which the model never sees, have r for an edited record and u for a usage stub.
    """
    return f"[RCL:{letter}:{blob or _PLACEHOLDER_HASH}]"


def hash_in(target: str) -> str | None:
    """The hash, if the target is a pointer or a bare hash."""
    match = _ANYWHERE.fullmatch(target.strip())
    return match[1] if match else None


def found_in(content: Content) -> Pointer | None:
    """The pointer that a part opens with, if its first line has the shape that we write."""
    match = _OURS.match(pointer_text(content))
    return Pointer(match[1], match[2]) if match else None


def block_number(content: Content) -> int | None:
    """The block's number as its text gives it, for when its blob is lost."""
    match = re.match(r"\[RCL:b:\w+\] b([0-9]{1,9}),", content.text)
    return int(match[1]) if match else None


def pointer_text(content: Content) -> str:
    """Where a pointer would be, if this part were hidden."""
    if content.kind != "input":
        return content.text
    text = (content.arguments or {}).get(INPUT_ARGUMENT)
    if isinstance(text, str):
        return text
    return content.raw_input if content.raw else ""


def hide_text(hide: "Hide", is_input: bool = False) -> str:
    head = _head("i" if is_input else "o", hide.blob, f"{hide.label}, hidden")
    return f"{head}\n{hide.note}" if hide.note else head


def block_text(block: "Compress") -> str:
    text = f"{block.summary}\n{block.postscript}" if block.postscript else block.summary
    if block.outlined:
        command = f"recall-tui show {block.blob or _PLACEHOLDER_HASH} --outline"
        return f"{pointer('b', block.blob)} {block.label}. Outline: `{command}`\n{text}"
    return f"{_head('b', block.blob, block.label)}\n{text}"


def quote_text(quote: "Quote") -> str:
    return f"{_head('q', quote.blob, quote.label)}\n{quote.text}"


def short_arguments(arguments: Json | None) -> Json:
    return {
        name: value
        for name, value in (arguments or {}).items()
        if name in PATH_ARGUMENTS or len(dumps(value)) <= LONGEST_KEPT_ARGUMENT
    }


def stand_in(hide: "Hide", original: Content) -> str | Json:
    """What takes a part's place: text or, for an input in JSON, its new arguments."""
    text = hide_text(hide, original.kind == "input")
    if original.kind == "input" and not original.raw:
        return {**short_arguments(original.arguments), INPUT_ARGUMENT: text}
    return text


def _head(letter: str, blob: str, label: str) -> str:
    command = f"recall-tui show {blob or _PLACEHOLDER_HASH}"
    return f"{pointer(letter, blob)} {label}. Original: `{command}`"
