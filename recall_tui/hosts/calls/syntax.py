"""Syntax trees of shell and JavaScript. The grammars are loaded on first use."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Grammar = Literal["bash", "javascript"]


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
