"""What a history is made of: records, messages, their parts, and the calls that pair them."""

from collections.abc import Iterator, Sequence
from typing import Literal, Protocol

from msgspec import Struct, field

from recall_tui.core.actions import Meaning
from recall_tui.core.content import Content, Cut, Kind, Passage, Reference, Role
from recall_tui.core.inputs import Input
from recall_tui.core.json_values import seconds
from recall_tui.core.tokens import Tally

# "abandoned" is whatever the host skips without having compacted it: rewinds and failed replies.
Place = Literal["context", "compacted", "abandoned"]
# Tallies are added up in a list, which is much quicker than making one for each part.
_TEXT, _THINKING, _INPUTS, _OUTPUTS, _IMAGES, _MESSAGES, _CALLS = map(
    Tally._fields.index, ("text", "thinking", "inputs", "outputs", "images", "messages", "calls")
)
_TALLY_SLOT = {
    "text": _TEXT, "image": _TEXT, "thinking": _THINKING, "input": _INPUTS, "output": _OUTPUTS,
}  # fmt: skip
_NO_COUNTS = list(Tally())


class Source(Protocol):
    def read(self, start: int, end: int) -> bytes: ...


class Interpreter(Protocol):
    """Reads a call's input and result from their source, and remembers what they mean."""

    def meaning(self, call: "Call") -> Meaning: ...

    def inputs(self, call: "Call") -> list[Input]: ...

    def skimmed(self, call: "Call") -> Meaning: ...

    def said(self, call: "Call") -> str: ...

    def printed(self, result: str) -> str: ...


class Record(Struct, eq=False):
    """One JSON object of the original file. The file is every `prefix` and body, then a tail.

    The fields from `id` to `sticky` are those of its `Entry`.
    """

    index: int
    line: int
    prefix: bytes  # all between the previous body and this one: the line end, and any debris
    source: Source
    start: int
    end: int
    id: str | None
    parent: str | None
    cut: Cut | None
    refers: tuple[Reference, ...]
    aside: bool
    sticky: bool
    message: "Message | None" = None
    repeats: "Record | None" = None  # the earlier record with the same id
    on_path: bool = False  # it is on the branch from which the host resumes

    def body(self) -> bytes:
        return self.source.read(self.start, self.end)


class Call(Struct, eq=False):
    id: str  # not unique: some hosts reuse ids
    tool: str
    path: str  # as its arguments give it, if they do
    input: "Part"
    output: "Part | None" = None
    cwd: str = ""
    previous: "Call | None" = None
    interpreter: Interpreter | None = None
    body: "Message | None" = None  # a message that extends the result
    cache: object = None  # the interpreter's
    interim: tuple["Part", ...] = ()  # outputs sent while it ran

    def __repr__(self) -> str:
        return f"<Call {self.tool} {self.id}>"

    @property
    def results(self) -> list["Part"]:
        """Every output that the call has, in order."""
        outputs = {*self.interim, self.output} if self.output else set()
        return sorted(outputs, key=lambda part: (part.message.number, part.index))

    @property
    def meaning(self) -> Meaning:
        """Parsed on first use, so ask only for the calls that matter."""
        return self.interpreter.meaning(self) if self.interpreter else Meaning()

    @property
    def skimmed(self) -> Meaning:
        """As `meaning`, but it may lack which lines of a file were read or changed."""
        return self.interpreter.skimmed(self) if self.interpreter else Meaning()

    @property
    def paths(self) -> list[str]:
        """The file that its arguments name, or else those that its command or patch works on."""
        meaning = self.meaning
        return [self.path] if self.path and len(meaning.paths) < 2 else meaning.paths

    @property
    def file(self) -> str:
        """The first of its `paths`, under which lists show it."""
        return next(iter(self.paths), "")

    @property
    def said(self) -> str:
        """The user's own words in its result. This is cheap to ask of every call."""
        return self.interpreter.said(self) if self.interpreter else ""

    def inputs(self) -> list[Input]:
        """What it was given, in full. This is read anew each time."""
        return self.interpreter.inputs(self) if self.interpreter else []

    def printed(self, result: str) -> str:
        """What the tool printed, given the text of its result, which the host may have wrapped."""
        return self.interpreter.printed(result) if self.interpreter else result

    def earlier(self) -> Iterator["Call"]:
        call = self.previous
        while call:
            yield call
            call = call.previous


class Part(Struct, eq=False):
    message: "Message"
    index: int
    kind: Kind
    tokens: int  # raw; an estimate until the history is counted
    fixed_tokens: int
    is_error: bool
    call: Call | None = None
    most_tokens: int = 0
    signed: bool = False  # thinking that is valid only while all before it stays the same

    def __repr__(self) -> str:
        return f"<Part {self.id} {self.kind}>"

    def passage(self, content: Content) -> Passage:
        call = self.owner
        tool, path = (call.tool, call.path) if call else ("", "")
        return Passage(
            self.id, self.message.role, self.kind, content.text,
            content.call_id, tool, content.arguments, path, self.is_error,
            call.meaning if call else None, self.said(content),
            call.printed(content.text) if call and self.kind == "output" else "",
        )  # fmt: skip

    def said(self, content: Content) -> str:
        """The user's own words in this part, given its content."""
        if self.kind == "output" and self.call:
            return self.call.said
        return content.words(self.message.role)

    @property
    def owner(self) -> Call | None:
        """The call that this is the input, the output or the body of."""
        return self.call or self.message.extends

    def count(self, tokens: int) -> None:
        self.tokens = min(tokens, self.most_tokens or tokens)

    @property
    def id(self) -> str:
        whole = len(self.message.parts) == 1
        return self.message.id if whole else f"{self.message.id}.{self.index + 1}"

    @property
    def tally(self) -> Tally:
        if self.kind == "thinking":  # its fixed tokens are encrypted reasoning, not an image
            return self.tally_at(self.tokens + self.fixed_tokens)
        return self.tally_at(self.tokens, self.fixed_tokens)

    def tally_at(self, tokens: int, images: int = 0) -> Tally:
        """The tally of a text of this size, standing in this part's place."""
        counts = _NO_COUNTS.copy()
        counts[_IMAGES], counts[_CALLS] = images, int(self.kind == "input")
        counts[_TALLY_SLOT[self.kind]] = tokens
        return Tally._make(counts)


class Message(Struct, eq=False):
    number: int
    key: str
    role: Role
    record: Record
    stamp: str
    reply: str
    sent: bool
    exchange: int  # the number of the first message of its reply, which its results share
    model: str = ""  # the session's, when it was written
    written: object = None  # parsed only when `time` is asked for
    parts: list[Part] = field(default_factory=list)
    place: Place = "abandoned"
    usage: int = 0  # on the first message of a reply: the input tokens reported for it
    cached: int = 0
    signed: bool = False  # it has a signed part
    extends: Call | None = None
    replacement: Sequence[Content] | None = None  # what the host now sends, one for each part

    def __repr__(self) -> str:
        return f"<Message {self.id} {self.role}>"

    @property
    def id(self) -> str:
        return f"m{self.number}"

    @property
    def time(self) -> float:
        """In seconds since the epoch; 0 if the host did not record it."""
        return seconds(self.written or self.stamp)

    @property
    def anchored(self) -> bool:
        """The host depends on this record, so no block takes it."""
        return self.role in ("system", "summary")

    @property
    def awaits_result(self) -> bool:
        return any(part.call and not part.call.output for part in self.parts)


def tally(messages: list[Message]) -> Tally:
    counts = _NO_COUNTS.copy()
    counts[_MESSAGES] = len(messages)
    for message in messages:
        for part in message.parts:
            counts[_TALLY_SLOT[part.kind]] += part.tokens
            if part.kind == "input":
                counts[_CALLS] += 1
            elif part.fixed_tokens:
                counts[_THINKING if part.kind == "thinking" else _IMAGES] += part.fixed_tokens
    return Tally(*counts)
