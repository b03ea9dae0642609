"""What goes to the model before the conversation: the system prompt, instructions and tools."""

from itertools import takewhile
from typing import Literal, NamedTuple

from msgspec import Struct

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, objects_of, text_of

# A "prompt" counts whole, and may have instruction files and skills in it. A "message" is in the
# user's name, and only the instruction files and skills in it count.
PreambleKind = Literal["prompt", "message", "instructions", "skills", "agents", "server"]


class PreambleText(NamedTuple):
    kind: PreambleKind
    name: str  # of the file or the server that it comes from, if any
    text: str


class Preamble(Struct):
    """A later entry takes the place of an earlier one with the same key."""

    texts: dict[str, PreambleText] = {}
    tools: dict[str, Json] = {}  # empty for one sent by name only

    def add_prompt(self, key: str, content: object, kind: PreambleKind = "prompt") -> None:
        """From a string, or a list of strings or of text blocks."""
        pieces = content if isinstance(content, list) else [content]
        texts = (text_of(piece) or text_of(object_of(piece).get("text")) for piece in pieces)
        self.texts[key] = PreambleText(kind, "", "\n".join(texts))

    def add_tools(self, definitions: object, namespace: str = "") -> None:
        """In the shape of any of the three protocols."""
        for tool in objects_of(definitions):
            function = object_of(tool.get("function")) or tool
            name = text_of(function.get("name") or tool.get("type"))
            if tool.get("type") == "namespace":
                self.add_tools(tool.get("tools"), name.removesuffix("__") + "__")
            else:
                deferred = tool.get("defer_loading") or tool.get("deferLoading")
                self.tools[namespace + name] = {} if deferred else tool


def of_request(body: Json) -> Preamble:
    preamble = Preamble()
    preamble.add_prompt("system", body.get("system") or body.get("instructions"))
    preamble.add_tools(body.get("tools"))
    items = objects_of(body.get("messages") or body.get("input"))
    opening = takewhile(lambda item: item.get("role") in ("system", "developer", "user"), items)
    for at, item in enumerate(opening):
        preamble.add_tools(item.get("tools"))
        kind: PreambleKind = "message" if item["role"] == "user" else "prompt"
        preamble.add_prompt(str(at), item.get("content"), kind)
    return preamble
