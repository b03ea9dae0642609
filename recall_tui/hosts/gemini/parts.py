"""The parts of Gemini's API, as Gemini CLI stores them in a message."""

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, text_of


def parts_of(content: object) -> list[Json]:
    """Content is a string, a part, or a list of either."""
    listed = content if isinstance(content, list) else [content] if content else []
    return [{"text": part} if isinstance(part, str) else object_of(part) for part in listed]


def spoken(content: object) -> str:
    """All the text that is no thought."""
    return "".join([text_of(p.get("text")) for p in parts_of(content) if not p.get("thought")])


def id_of(call: Json) -> str:
    """Of a call or of its response. The oldest have only the tool's name."""
    return text_of(call.get("id") or call.get("name"))


def by_call(parts: list[Json]) -> dict[str, list[Json]]:
    """Each `functionResponse` with the parts after it, such as a file that the tool has read."""
    responses: dict[str, list[Json]] = {}
    current: list[Json] = []
    for part in parts:
        if "functionResponse" in part:
            current = [] if responses else current  # the first also takes what comes before it
            responses.setdefault(id_of(object_of(part["functionResponse"])), current)
        current.append(part)
    return responses


def result_of(call: Json) -> list[Json]:
    """A call's `result` may hold the responses to all the calls of its message."""
    parts = parts_of(call.get("result"))
    responses = by_call(parts)
    if len(responses) > 1:
        return responses.get(id_of(call), [])
    return parts
