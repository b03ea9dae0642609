"""A provider's error, as a host has recorded it, and what in the request it names."""

import json
import re
from functools import cached_property
from typing import Literal

from msgspec import Struct

from recall_tui.core.json_values import dumps, object_of, objects_of, text_of
from recall_tui.hosts.providers.limits import ANTHROPIC, GOOGLE, OPENAI, Limits

# What a path's first number counts: runs of one role, messages of Chat, or items of Responses.
Unit = Literal["turn", "message", "item"]

_LONGEST = 2000
_LONGEST_BODY = 100_000
_MOST_GATEWAYS = 5
# These patterns are compiled on use: every command loads them, and few meet an error.
_STATUS = r"(?:API Error: |unexpected status )?([45]\d\d)\b"
_BAD_REQUEST = (400, 413, 422)
_BAD_REQUEST_TYPE = r"invalid_request|INVALID_ARGUMENT|too large|too long"
# A gateway may answer with any status, but passes these words on.
_OF_THE_CONVERSATION = (
    r"(?i)tool[ _]?(?:use|result|call|reference|output)|function[ _]?(?:call|response)|`thinking`"
    r"|thinking block|thought.signature|reasoning_|encrypted.content|\bitem (?:'|with id)"
    r"|content block|(?:process|valid) image|\b400\b|bad.?request|validation.?exception"
    r"|invalid value: |unknown parameter"
)
_OF_THE_ACCOUNT = (
    r"(?i)credit balance|billing|quota|rate.limit|usage limit|extra usage|api.key|overloaded"
    r"|(?:organi[sz]ation|account) (?:has been|is) (?:disabled|suspended|deactivated)"
)
_OF_THE_SETTINGS = (
    r"(?i)\b(?:tools|system|function_declarations)[.\[]\d|input_schema|schema for function"
    r"|max_(?:\w+_)?tokens|budget_tokens|temperature|top_[pk]\b|tool_choice|anthropic-beta"
    r"|reasoning[._](?:effort|summary)|thinking\.type|context_management|service_tier"
    r"|(?:^|[\d:] )(?:tools|system): |blocks with cache_control"
    r"|model\b.{0,60}(?:not found|does not exist|is not supported)|(?:invalid|unknown) model"
)
_OVERFLOW = (
    r"(?i)(?:prompt|input) is too long|context[ _](?:window|length|limit)|input token count"
    r"|maximum prompt length|model token limit|prompt token count|range of input length"
    r"|prompt exceeds max|available context size|too many (?:input |total )?(?:tokens|text bytes)"
)
_WORDS_OF = {r"thought.signature": GOOGLE, r"input\[|encrypted": OPENAI, r"`thinking`": ANTHROPIC}
_PATH = r"\b(messages|input|contents)(\.|\[|[\"'], ?)(\d{1,6})\]?((?:\.\w+|\[\d{1,6}\])*)"
_POINTER = r"(?<!v\d/)\b(?:messages|input|contents)/\d[\w/]*"  # JSON Schema's form, and no URL
_IN_PROSE = r"(?i)\bmessage (?:at )?(?:index|position) (\d{1,6})\b"
_INNER = r"(content|parts|tool_calls)\W(\d{1,6})"
_CHAT_WORDS = r"tool_call|image_url|reasoning_content|\.(?:tool|assistant|user)\."
_ALLOWED = r"(?i)\b(?:expected (?:tags|one of|`)|supported values|should be ')[^.;]*"
_QUOTED = r"""(?<=['"`])[\w.:|/=+-]{2,200}(?=['"`])"""
_ID = r"[\w-]+\.\.\.[\w=-]+|[\w|-]+(?:[.:][\w-]+)*"


class Place(Struct, frozen=True):
    """A path such as `messages.1.content.0` or `input[3].id`. Its numbers count from 0."""

    unit: Unit
    index: int
    block: int | None = None
    call: int | None = None  # which of the message's calls
    field: str = ""  # the last name in the path


class ProviderError(Struct, frozen=True, dict=True):
    text: str
    status: int = 0  # where the host keeps it apart from the text

    @property
    def is_refusal(self) -> bool:
        """Whether the request itself was at fault, and not the network, a key or a quota."""
        if self.place:
            return True
        if re.search(_OF_THE_ACCOUNT, self.message):
            return False
        named = re.match(_STATUS, self.text)
        status = self.status or (int(named[1]) if named else 0)
        if (
            status in _BAD_REQUEST
            or self.is_overflow
            or re.search(_OF_THE_CONVERSATION, self.message)
        ):
            return True
        return not status and bool(re.search(_BAD_REQUEST_TYPE, self.text[:_LONGEST]))

    @property
    def is_overflow(self) -> bool:
        """Whether the context was more than the model takes."""
        return bool(re.search(_OVERFLOW, self.text[:_LONGEST]))

    @property
    def is_about_settings(self) -> bool:
        """Whether it names the model, a tool's definition or an option, which no repair changes."""
        return not self.place and bool(re.search(_OF_THE_SETTINGS, self.message))

    @property
    def provider(self) -> Limits | None:
        """The limits of the provider that refused, if the error's wording shows which it was."""
        return next((one for said, one in _WORDS_OF.items() if re.search(said, self.message)), None)

    @cached_property
    def message(self) -> str:
        """One line, with each gateway's JSON body reduced to its message."""
        text = self.text[:_LONGEST_BODY]
        for _ in range(_MOST_GATEWAYS):
            text = _unwrapped(text)
        if self.status and str(self.status) not in text:
            text = f"{self.status} {text}"
        return " ".join(text[:_LONGEST].encode(errors="replace").decode().split())

    @cached_property
    def place(self) -> Place | None:
        dotted = re.sub(_POINTER, lambda found: found[0].replace("/", "."), self.message)
        if not (path := re.search(_PATH, dotted)):
            prose = re.search(_IN_PROSE, self.message)
            return Place("message", int(prose[1])) if prose else None
        root, mark, index, rest = path.groups()
        first = int(".member" in rest)  # Bedrock's constraints count from 1
        inner = {name: int(at) - first for name, at in reversed(re.findall(_INNER, rest))}
        unit: Unit = "item" if root == "input" else "turn"
        if root == "messages" and (mark != "." or re.search(_CHAT_WORDS, rest)):
            unit = "message"
        field = ["", *re.findall(r"[^\W\d]\w*", rest)][-1]
        block = inner.get("content", inner.get("parts"))
        return Place(unit, int(index) - first, block, inner.get("tool_calls"), field)

    @cached_property
    def complaint(self) -> str:
        """The message without the host's words, and its list of what would have been allowed."""
        return re.sub(_ALLOWED, "", self.message.replace("unexpected status", ""))

    @cached_property
    def values(self) -> frozenset[str]:
        """What it quotes, and its words that could be an id or a tool's name."""
        unquoted = (
            word for word in re.findall(_ID, self.complaint) if re.search(r"[\d_]|.[A-Z]", word)
        )
        words = {*re.findall(_QUOTED, self.complaint), *unquoted}
        return frozenset(w.removeprefix("default_api:") for w in words if not w.isdigit())


def _unwrapped(text: str) -> str:
    before, brace, body = text.partition("{")
    try:
        outer = object_of(json.JSONDecoder(strict=False).raw_decode(brace + body)[0])
    except (ValueError, RecursionError):
        return text
    error = object_of(outer.get("error")) or outer
    details = error.get("detail") or object_of(error.get("message")).get("detail")
    said = [
        text_of(object_of(error.get("metadata")).get("raw"))  # OpenRouter's copy of the provider's
        or text_of(error.get("message") or error.get("error"))
        or text_of(details)
    ]
    for detail in objects_of(details):
        steps = detail.get("loc")
        path = ".".join(map(str, steps)) if isinstance(steps, list) else dumps(steps).decode()
        said.append(f"{path}: {text_of(detail.get('msg'))}")
    if (param := text_of(error.get("param"))) not in said[0]:
        said.append(f"({param})")
    return before + " ".join(said) if any(said) else text
