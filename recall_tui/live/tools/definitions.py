"""The agent's tools as the model reads them. Every word here is paid for in every request."""

from collections.abc import Callable
from dataclasses import dataclass

from recall_tui.core.content import Json
from recall_tui.live.tools import answers as tools
from recall_tui.store.settings import Settings

_TEXT: Json = {"type": "string"}
_FLAG: Json = {"type": "boolean"}
_TARGETS: Json = {
    "type": "array", "items": _TEXT, "minItems": 1,
    "description": "Ids from context_status (m12, m12..m40), or tool call ids",
}  # fmt: skip
_HIDDEN: Json = {
    **_TEXT,
    "description": "A pointer such as [RCL:o:3fa9c1d2e7b4], or an id (m12, b3)",
}


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    action: Callable[..., str]  # takes the session, and the arguments by name
    description: str
    required: Json
    optional: Json
    read_only: bool = False

    @property
    def schema(self) -> Json:
        properties = self.required | self.optional
        return {"type": "object", "properties": properties, "required": list(self.required)}


TOOLS = (
    Tool(
        "context_status", tools.context_status,
        "List what fills your context: ranges of finished work, large tool outputs and blocks, "
        "with the ids that the other tools take.",
        {}, {}, read_only=True,
    ),
    Tool(
        "discard", tools.discard,
        "Hide tool outputs that you no longer need. Each becomes a short pointer and can be "
        "restored. Hide many in one call. The newest messages and pinned ones are refused.",
        {"targets": _TARGETS}, {},
    ),
    Tool(
        "extract", tools.extract,
        "Hide tool outputs, but keep your findings from them in their place.",
        {"targets": _TARGETS},
        {"note": {**_TEXT, "description": "What to keep; by default, errors and totals"}},
    ),
    Tool(
        "compress", tools.compress,
        "Replace a range of finished work with your summary, which becomes a block. The summary "
        "is all that you will see of it: keep what the user asked, decisions and their reasons, "
        "file paths, exact names and errors, and what is still open.",
        {"range": {**_TEXT, "description": "Such as m3..m40, or b1..b4"}, "summary": _TEXT},
        {},
    ),
    Tool(
        "decompress", tools.decompress,
        "Open a block, so that what it summarises is in your context again. For one detail, "
        "recall is cheaper.",
        {"block": {**_TEXT, "description": "Its id (b3) or pointer"}},
        {"deep": {**_FLAG, "description": "Also open all that is hidden inside it"}},
    ),
    Tool(
        "rcl_restore", tools.restore,
        "Bring back hidden or compacted content, exactly as it was: all, or only some lines. "
        "Large content is refused without force.",
        {"target": _HIDDEN},
        {
            "lines": {**_TEXT, "description": "Such as 10:20"},
            "grep": {**_TEXT, "description": "Text or regex; gives the lines around each match"},
            "force": _FLAG,
        },
    ),
    Tool(
        "rcl_explore", tools.explore,
        "Ask a question about hidden content, and get the answer without restoring it.",
        {"target": _HIDDEN, "question": _TEXT}, {}, read_only=True,
    ),
    Tool(
        "recall", tools.recall,
        "Search all that this session ever held, hidden or compacted too. Give a query to get "
        "short hits; then add a hit's id as target to read around it, or give target alone to "
        "read it whole, by the page. Or list a file's reads and edits, or a command's or test's "
        "runs with the edits before it turned.",
        {},
        {
            "query": _TEXT,
            "match": {**_TEXT, "enum": ["exact", "regex"]},
            "sort": {**_TEXT, "enum": ["time"]},
            "target": _TEXT,
            "file_history": {**_TEXT, "description": "A path"},
            "command_history": {**_TEXT, "description": "Such as pytest"},
            "page": {"type": "integer", "minimum": 1},
            "scope": {
                **_TEXT, "enum": ["session", "workspace", "all"],
                "description": "Leave out unless the user asks about other sessions",
            },
            "session": {**_TEXT, "description": "To read a target from another session's hit"},
        },
        read_only=True,
    ),
    Tool(
        "search_context", tools.search_context,
        "Search the summaries of blocks, to find the one to decompress.",
        {"query": _TEXT}, {}, read_only=True,
    ),
)  # fmt: skip


def offered(settings: Settings) -> dict[str, Tool]:
    switches = {
        "discard": settings.tools.discard.enabled,
        "extract": settings.tools.extract.enabled,
        "rcl_explore": settings.explore.enabled,
    }
    return {tool.name: tool for tool in TOOLS if switches.get(tool.name, True)}
