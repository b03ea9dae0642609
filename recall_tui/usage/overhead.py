"""The overhead item by item: what every call carries besides the conversation."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from recall_tui.core.history import History
from recall_tui.core.json_values import dumps
from recall_tui.core.tokens import estimate, short
from recall_tui.core.wording import counted
from recall_tui.hosts.base import Meter
from recall_tui.hosts.jsonl import decode
from recall_tui.hosts.providers.preamble import Preamble
from recall_tui.transcript.bodies import Bodies

# How hosts set instruction files and skills off within a text. A group captures a file's name.
_NEXT = r"(?=\n(?:Contents of |Instructions from: |Skills provide |</system-reminder>)|\Z)"
_SECTIONS = {
    "instructions": re.compile(
        r'<project_instructions path="([^"\n]+)">.*?</project_instructions>'
        r"|^# AGENTS\.md instructions for ([^\n]+).*?</INSTRUCTIONS>"
        rf"|^Contents of ([^\n]+?) \([^\n]*\):\n.*?{_NEXT}"
        rf"|^Instructions from: ([^\n]+)\n.*?{_NEXT}",
        re.DOTALL | re.MULTILINE,
    ),
    "skills": re.compile(
        r"<skills_instructions>.*?</skills_instructions>|<available_skills>.*?</available_skills>"
        r"|^The following skills are available[^\n]*\n\n.*?(?=\n\n(?!- )|\Z)",
        re.DOTALL | re.MULTILINE,
    ),
}
_LONGEST_NAME = 200
_ESTIMATE_ERROR = 0.1

OverheadSource = Literal["request", "file", "none"]


@dataclass(frozen=True, slots=True)
class OverheadItem:
    kind: str  # prompt, instructions, skills, agents, server, tools, deferred or unknown
    name: str  # of a file or a server
    tokens: int
    tools: tuple[str, ...] = ()
    calls: int | None = None  # of a server's tools; None if that cannot be told

    @property
    def label(self) -> str:
        file = self.name if self.name.endswith(".md") else f"instructions for {self.name}"
        name = {
            "prompt": "system prompt", "instructions": file, "deferred": "tools sent by name only",
            "skills": "list of skills", "agents": "list of subagents", "tools": "the host's tools",
            "server": f"MCP server {self.name}", "unknown": "not recorded",
        }  # fmt: skip
        return name.get(self.kind, self.kind)

    @property
    def use(self) -> str:
        if not self.tools:
            return ""
        tools = counted(len(self.tools), "tool")
        if self.calls is None:
            return tools
        return f"{tools}, {counted(self.calls, 'call') if self.calls else 'never called'}"


@dataclass(frozen=True, slots=True)
class Overhead:
    source: OverheadSource
    items: tuple[OverheadItem, ...]  # the largest first; they make up both of the figures below
    tokens: int  # as `Tokens.overhead`; 0 until a call has been made
    in_messages: int  # of system messages, which have rows and so count as conversation

    @property
    def headline(self) -> str:
        sizes = {"system prompt and tools": self.tokens, "system messages": self.in_messages}
        said = " and ".join(f"{short(size)} of {what}" for what, size in sizes.items() if size)
        return f"In every call: {said}" if said else "In every call"

    @property
    def unused(self) -> list[OverheadItem]:
        return [one for one in self.items if one.kind == "server" and one.tools and one.calls == 0]


def in_file(history: History, meter: Meter) -> Preamble:
    """As much of the system prompt and the tools as the session's own records hold."""
    preamble = Preamble()
    for record in history.records if meter.preamble_markers else ():
        if record.message is None or record.message.role in ("system", "note"):
            body = record.body()
            if any(marker in body for marker in meter.preamble_markers):
                meter.read_preamble(decode(body)[0] or {}, preamble)
    return preamble


def measure(preamble: Preamble, server_of: Callable[[str], str]) -> list[OverheadItem]:
    """Names and raw sizes, and none of the text."""
    sizes, tools = Counter[tuple[str, str]](), dict[tuple[str, str], tuple[str, ...]]()
    for kind, name, text in _sections(preamble):
        sizes[kind, name[:_LONGEST_NAME]] += estimate(text)
    for name, definition in preamble.tools.items():
        server = server_of(name)
        key = "server" if server else "tools" if definition else "deferred", server
        sizes[key] += estimate(dumps(definition).decode() if definition else name)
        tools[key] = (*tools.get(key, ()), name)
    return [OverheadItem(*key, size, tools.get(key, ())) for key, size in sizes.items() if size]


def with_calls(
    items: Sequence[OverheadItem], history: History, bodies: Bodies
) -> list[OverheadItem]:
    """The items, with how often each server's tools were called."""
    calls = history.all_calls()
    made = Counter(call.tool for call in calls)
    inputs = cache(lambda: "\n".join(bodies.content(call.input).text for call in calls))

    def count(tools: Sequence[str]) -> int | None:
        named = sum(made[tool] for tool in tools)
        bare = sum(made[tool.rpartition("__")[2]] for tool in tools)  # a file may drop namespaces
        return named or (None if bare or any(f"{tool}(" in inputs() for tool in tools) else 0)

    return [replace(i, calls=count(i.tools)) if i.kind == "server" else i for i in items]


def completed(items: Sequence[OverheadItem], rate: float, whole: int) -> tuple[OverheadItem, ...]:
    """The items in the provider's tokens, and one more for the rest of `whole`.

    `whole` is the overhead by the usage records, and `rate` the provider's tokens for a raw one.
    """
    raw = sum(item.tokens for item in items)
    if raw and raw * 0.8 <= whole <= raw * rate / (1 - _ESTIMATE_ERROR):  # our rate must be off
        rate = whole / raw
    scaled = [replace(item, tokens=round(item.tokens * rate)) for item in items]
    if (rest := whole - round(raw * rate)) > whole * _ESTIMATE_ERROR:
        scaled.append(OverheadItem("unknown", "", rest))
    return tuple(sorted(scaled, key=lambda item: -item.tokens))


def _sections(preamble: Preamble) -> Iterator[tuple[str, str, str]]:
    for kind, name, text in preamble.texts.values():
        for section, pattern in _SECTIONS.items() if kind in ("prompt", "message") else ():
            for found in pattern.finditer(text):
                yield section, next(filter(None, found.groups()), ""), found[0]
            text = pattern.sub("", text)
        if kind != "message":
            yield kind, name, text.strip()
