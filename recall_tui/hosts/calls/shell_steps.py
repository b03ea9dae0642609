"""A shell script as a flat list of pipelines. Loops, conditions and subshells stay opaque."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Language, Node

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from tree_sitter import Node

Grammar = Literal["bash", "javascript"]

_GROUPS = ("program", "list", "pipeline", "redirected_statement", "heredoc_redirect")
_OPERATORS = ("&&", "||", ";", "&", "|", "|&")
_IGNORED = ("comment", "heredoc_start", "heredoc_end", "<<", "<<-", "file_descriptor")
# A glob or braces. A backslash before a letter is most likely in a Windows path.
_EXPANDED = re.compile(r"[*?\[{]|\\\w")
_HARMLESS_REDIRECT = re.compile(r"2>&1|2> ?/dev/null")


def parse(grammar: Grammar, source: str) -> "Node | None":
    """The root, or None if the source has a syntax error."""
    from tree_sitter import Parser

    root = Parser(_language(grammar)).parse(source.encode(errors="replace")).root_node
    return None if root.has_error else root


def source_of(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


@cache
def _language(grammar: Grammar) -> "Language":
    from tree_sitter import Language

    return Language(import_module(f"tree_sitter_{grammar}").language())


class Command(Struct):
    text: str  # without its redirections
    words: list[str | None]  # None for one whose value only the shell knows
    redirects: list[tuple[str, str | None]] = []  # operator and target
    heredoc: str | None = None


class Pipeline(Struct):
    after: str  # the operator before it; ";" also for a line end or the script's start
    start: int  # its offset in the script, in bytes
    commands: list[Command]
    background: bool = False


def steps_of(script: str) -> list[Pipeline] | None:
    """None if the script cannot be parsed."""
    if (root := parse("bash", script)) is None:
        return None
    steps: list[Pipeline] = []
    operator = ";"
    for node in _leaves(root):
        if node.type in _OPERATORS:
            operator = node.type
            if operator == "&" and steps:
                steps[-1].background = True
        elif node.type in ("file_redirect", "herestring_redirect", "heredoc_body"):
            if not steps:
                return None
            _redirect(steps[-1].commands[-1], node)
        else:
            if operator in ("|", "|&") and steps:
                steps[-1].commands.append(_command(node))
            else:
                steps.append(Pipeline(operator, node.start_byte, [_command(node)]))
            operator = ";"
    return steps


def _leaves(root: "Node") -> Iterator["Node"]:
    """In the script's order. The grammar's nesting of `&&`, `|` and `>` is not the shell's."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _GROUPS:
            # A here-document's body comes after the rest of its line, but belongs before it.
            children = sorted(node.children, key=lambda child: child.type != "heredoc_body")
            waiting += reversed(children)
        elif node.type not in _IGNORED:
            yield node


def _command(node: "Node") -> Command:
    if node.type != "command":
        return Command(source_of(node), [None])
    named = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
    command = Command(source_of(node), [_word(word) for word in named if word])
    command.redirects = [(source_of(r), None) for r in node.children_by_field_name("redirect")]
    return command


def _redirect(command: Command, node: "Node") -> None:
    if node.type == "heredoc_body":
        command.heredoc = source_of(node)
    elif not _HARMLESS_REDIRECT.fullmatch(source_of(node)):
        targets = node.children_by_field_name("destination")
        target = _word(targets[0]) if len(targets) == 1 else None
        command.redirects.append((source_of(node.children[0]), target))


def _word(node: "Node") -> str | None:
    text = source_of(node)
    match node.type:
        case "raw_string":
            return text[1:-1]
        case "word" | "number" if not _EXPANDED.search(text):
            return re.sub(r"\\(.)", r"\1", text) if "\\" in text else text
        case "string" if all(child.type == "string_content" for child in node.named_children):
            return re.sub(r'\\([$`"\\])', r"\1", text[1:-1])
        case "concatenation" | "command_name":
            pieces = [_word(child) for child in node.children]
            return None if None in pieces else "".join(filter(None, pieces))
    return None
