"""Which tools a script of Codex's `exec` calls, and which of their results it prints.

Nothing is executed. Constants are followed through the syntax tree, and loops over literal lists
are unrolled. A call that depends on a condition or on an unknown value is marked as uncertain.
"""

import re
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from recall_tui.hosts.calls.shell_steps import parse, source_of

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_NODES = 20_000
_LONGEST_STRING = 1 << 22
_SEQUENCES = ("program", "statement_block", "lexical_declaration", "variable_declaration")
_WRAPPERS = (
    "expression_statement", "await_expression", "parenthesized_expression", "return_statement",
    "template_substitution",
)  # fmt: skip
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.S)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}


class ToolUse(Struct, eq=False):
    """A call in the script. It also stands for the call's result wherever that is passed on."""

    tool: str
    argument: Any  # a JSON value, with None for whatever is not known
    certain: bool
    source: str


class _OutputText(Struct, frozen=True):
    """A string that holds the whole `output` of these calls."""

    uses: tuple[ToolUse, ...]


class Script(Struct):
    uses: list[ToolUse] = []
    printed_results: list[ToolUse] = []  # as JSON, in this order
    printed_outputs: list[ToolUse] = []


class _TooLongError(Exception):
    pass


def read_script(source: str) -> Script:
    """Empty if the source cannot be parsed or followed."""
    tracer = _Tracer()
    try:
        tracer.value(parse("javascript", source))
    except (_TooLongError, RecursionError):
        return Script()
    return tracer.script


class _Tracer:
    def __init__(self) -> None:
        self.script = Script()
        self._names: dict[str, Any] = {}
        self._certain = True
        self._visited = 0

    def value(self, node: "Node | None") -> Any:
        if node is None:
            return None
        self._visited += 1
        if self._visited > _MOST_NODES:
            raise _TooLongError
        child = node.child_by_field_name
        children = [one for one in node.named_children if one.type != "comment"]
        match node.type:
            case kind if kind in _SEQUENCES or kind in _WRAPPERS:
                values = [self.value(one) for one in children]
                gives = kind in _WRAPPERS or (children and children[-1].type == "return_statement")
                return values[-1] if values and gives else None
            case "variable_declarator":
                self._bind(child("name"), self.value(child("value")))
            case "assignment_expression" | "augmented_assignment_expression" | "update_expression":
                self.value(child("right"))
                self._forget(children[0])
            case "identifier" | "shorthand_property_identifier":
                return self._names.get(source_of(node))
            case "number":
                digits = source_of(node)
                return int(digits) if digits.isdecimal() and len(digits) < 16 else None
            case "true" | "false":
                return node.type == "true"
            case "string":
                return _unescaped(source_of(node)[1:-1])
            case "string_fragment" | "escape_sequence":
                return _unescaped(source_of(node))
            case "template_string":
                return _joined([self.value(one) for one in children])
            case "binary_expression" if source_of(child("operator")) == "+":
                sides = [self.value(one) for one in children]
                return None if all(isinstance(side, int) for side in sides) else _joined(sides)
            case "array":
                items = [self.value(one) for one in children]
                return None if any(one.type == "spread_element" for one in children) else items
            case "object":
                return self._object(children)
            case "member_expression":
                return _member(self.value(child("object")), source_of(child("property")))
            case "call_expression":
                return self._call(node)
            case "for_in_statement" if source_of(child("operator")) == "of":
                self._repeat(self.value(child("right")), child("left"), child("body"))
            case _:
                self._visit_uncertain(children)
        return None

    def _visit_uncertain(self, nodes: list["Node"]) -> None:
        """Code that may run once, often or never. If it can leave early, so may what follows."""
        certain, self._certain = self._certain, False
        known = dict(self._names)
        for node in nodes:
            self.value(node)
        self._names = {name: v for name, v in known.items() if self._names.get(name) is v}
        leaves = any(re.search(r"\b(?:exit|break|continue|return)\b", source_of(n)) for n in nodes)
        self._certain = certain and not leaves

    def _bind(self, pattern: "Node | None", value: Any) -> None:
        if pattern is None:
            return
        if pattern.type == "identifier":
            self._names[source_of(pattern)] = value
        elif pattern.type == "array_pattern" and isinstance(value, list):
            names = [one for one in pattern.children if one.type not in ("[", "]")][::2]
            for at, name in enumerate(names):
                self._bind(name, value[at] if at < len(value) else None)
        else:
            self._forget(pattern)

    def _forget(self, node: "Node") -> None:
        self._names |= dict.fromkeys(re.findall(r"[\w$]+", source_of(node)))

    def _object(self, members: list["Node"]) -> dict[str, Any] | None:
        fields = {}
        for member in members:
            if member.type == "pair":
                key = source_of(member.child_by_field_name("key")).strip("\"'")
                fields[key] = self.value(member.child_by_field_name("value"))
            else:
                fields[source_of(member)] = self.value(member)
        return None if any(member.type == "spread_element" for member in members) else fields

    def _repeat(self, items: Any, pattern: "Node | None", body: "Node | None") -> list[Any] | None:
        if not isinstance(items, list):
            self._bind(pattern, None)
            self._visit_uncertain([body] if body else [])
            return None
        values = []
        for item in items:
            self._bind(pattern, item)
            values.append(self.value(body))
        self._bind(pattern, None)
        return values

    def _call(self, node: "Node") -> Any:
        function, listed = map(node.child_by_field_name, ("function", "arguments"))
        if function is None or listed is None:
            return None
        name, nodes = source_of(function), listed.named_children
        if listed.type == "template_string":
            plain = name == "String.raw" and self.value(listed) and "${" not in source_of(listed)
            return source_of(listed)[1:-1] if plain else None
        owner = function.child_by_field_name("object")
        method = source_of(function.child_by_field_name("property"))
        subject = self.value(owner)
        if method in ("map", "forEach") and nodes and nodes[0].type == "arrow_function":
            own = nodes[0].child_by_field_name
            several = own("parameters")
            parameters = several.named_children if several else [own("parameter")]
            for parameter in parameters:
                self._bind(parameter, None)
            return self._repeat(subject, parameters[0] if parameters else None, own("body"))
        first, *_ = [self.value(one) for one in nodes] or [None]
        if source_of(owner) == "tools":
            use = ToolUse(method, first, self._certain, source_of(listed)[1:-1])
            self.script.uses.append(use)
            return use
        if name == "text":
            self._print(first)
        elif method == "forEach" and source_of(listed) == "(text)" and isinstance(subject, list):
            for item in subject:
                self._print(item)
        elif method == "join" and isinstance(subject, list) and isinstance(first, str):
            return _joined([piece for item in subject for piece in (first, item)][1:])
        elif name == "Promise.all" or (name == "JSON.stringify" and isinstance(first, ToolUse)):
            return first
        elif owner and isinstance(subject, list | dict):  # the method may have changed it
            self._forget(owner)
        return None

    def _print(self, value: Any) -> None:
        if isinstance(value, ToolUse) and self._certain:
            self.script.printed_results.append(value)
        elif isinstance(value, _OutputText) and self._certain:
            self.script.printed_outputs += value.uses


def _member(owner: Any, name: str) -> Any:
    if isinstance(owner, ToolUse):
        return _OutputText((owner,)) if name == "output" else None
    return owner.get(name) if isinstance(owner, dict) else None


def _joined(pieces: list[Any]) -> str | _OutputText | None:
    if uses := [use for piece in pieces if isinstance(piece, _OutputText) for use in piece.uses]:
        return _OutputText(tuple(dict.fromkeys(uses)))
    if not all(type(piece) in (str, int) for piece in pieces):  # Python spells a bool otherwise
        return None
    text = "".join(map(str, pieces))
    return text if len(text) < _LONGEST_STRING else None


def _unescaped(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1] or match[2] or match[3]
        return chr(int(code, 16)) if code else _ESCAPED.get(match[4], match[4])

    # JavaScript writes a character beyond the first plane as two escapes.
    units = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace")
