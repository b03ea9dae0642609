"""What a format reads out of one record. These hold text, so they are made on demand.

What is made for every record is a msgspec `Struct`, which builds several times faster than a
dataclass, and faster still where no cycle can run through it (`gc=False`). Copy one with
`msgspec.structs.replace`.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal

from msgspec import Struct

from recall_tui.core.actions import Meaning

Json = dict[str, Any]

# "user" is typed by a person; "note" is text that the host adds on the user's side;
# "summary" is the host's own compaction.
Role = Literal["user", "assistant", "tool", "note", "system", "summary"]
Kind = Literal["text", "thinking", "input", "output", "image"]

# Another record: its id or, in a file without ids, its index.
Reference = str | int

UNBOUND_MODELS = re.compile(r"claude-(3|[a-z]+-4)\b")
LARGEST_IMAGE = 4784  # tokens, on the models that take the largest
PATH_ARGUMENTS = ("file_path", "path", "filePath", "notebook_path", "filename", "file")


class Content(Struct, gc=False):
    """One part of a message, as the model sees it."""

    kind: Kind
    text: str = ""  # for an input, its arguments as JSON
    call_id: str = ""
    tool: str = ""
    arguments: Json | None = None
    is_error: bool = False
    fixed_tokens: int = 0  # images and encrypted content, by the provider's rule
    images: int = 0  # how many an output holds
    most_tokens: int = 0  # if set, the host sends only this much of the text
    path: str = ""  # only where the arguments do not name it by a usual key
    # The blocks that it was read from, if they may hold something that a provider refuses.
    blocks: Any = None
    signed: bool = False  # thinking with Claude's signature
    unknown: str = ""  # its type, if that is none that the format knows
    said: str | None = None  # the user's words in a text, where the host has set them apart
    # Of an input: what the provider wants back with it.
    raw: bool = False  # a custom tool takes text, not JSON
    namespace: str = ""
    thought_signature: str = ""
    subagent: str = ""  # the id of the session that the call has started, where the host notes it
    # Of an output:
    interim: bool = False  # the call reports this while it runs, besides its result
    refers_back: bool = False  # it only says that its file is unchanged since the last read
    loads_tools: bool = False  # the model has some deferred tools only as long as this is sent

    @property
    def raw_input(self) -> str:
        """What a custom tool was given. Some hosts store that as the one argument of the call."""
        values = list((self.arguments or {}).values())
        wrapped = self.text.startswith('{"') and len(values) == 1 and isinstance(values[0], str)
        return values[0] if wrapped else self.text

    def words(self, role: Role | None) -> str:
        """The user's own words in this part of a message with that role."""
        if self.said is not None:
            return self.said
        return self.text if role == "user" and self.kind == "text" else ""


class Cut(Struct, frozen=True):
    """A host compaction: nothing earlier is sent, apart from the run that it keeps."""

    keeps_from: Reference | None = None
    # A compaction may instead name the whole run: by both of its ends, or record by record.
    keeps_to: str | None = None
    listed: tuple[str, ...] = ()
    anchor: str | None = None  # the record after which such a run is sent

    @property
    def preserves(self) -> bool:
        return bool(self.keeps_to or self.listed)


class Base(Struct, frozen=True):
    """The start of another session's file, which the host sends before this one's records."""

    session_id: str
    end: int  # a byte offset


class Entry(Struct, gc=False):
    """One record. Without a role it is bookkeeping, and no message."""

    type: str = ""
    id: str | None = None
    parent: str | None = None
    role: Role | None = None
    contents: Sequence[Content] = ()
    key: str = ""  # stays the same if the host rewrites the file; by default, from the content
    stamp: str = ""  # a time that survives forks; it tells our records from quotes of them
    written: object = None  # when, as the record gives it, if `stamp` is no ISO time
    reply: str = ""  # shared by the records of one reply
    usage: int = 0  # the input tokens that the provider reported for the latest reply
    model: str = ""
    reasoning: int | None = None  # the reasoning tokens that were reported along with `usage`
    chosen_model: str = ""  # as the user named it, which may select a variant
    provider: str = ""  # the host's name for whoever serves the model
    host_version: str = ""
    base: Base | None = None
    window: int = 0
    cached: int = 0  # how many of `usage` came from the prompt cache
    cut: Cut | None = None
    refers: tuple[Reference, ...] = ()  # records that this one names, besides its parent
    sent: bool = True  # False for a message that the host keeps but leaves out of requests
    aside: bool = False  # never the leaf from which the host resumes
    sticky: bool = False  # bookkeeping that has to stay in the file when a block covers it
    rewinds: int = 0  # in a list: how many of the latest turns the host drops here
    leaf: str | None = None  # in a tree: the host resumes from this id, until it writes another
    title: str = ""
    title_rank: int = 0  # the highest wins: 1 for a title that the person gave
    title_of: str = ""  # the id of the session or the record that it is for, if it says
    cwd: str = ""
    session_id: str = ""
    extends: str = ""  # the id of a call whose result this continues, as a skill's body does
    # The role that version 0.1 read, if it differs. Stored keys and blobs are made from that one.
    stored_role: Role | None = None
    is_unknown: bool = False  # the whole record is content of a type that the format does not know


class Passage(Struct, frozen=True):
    """A part with its text, as summarisers and search read it. A block is one with role "block"."""

    id: str
    role: Role | Literal["block"]
    kind: Kind
    text: str
    call_id: str = ""
    tool: str = ""
    arguments: Json | None = None  # inputs only; an output shares its input's `call_id`
    path: str = ""
    is_error: bool = False
    meaning: Meaning | None = None  # of its call: on the input, the output and a skill's body
    said: str = ""  # the user's own words in it, free of the host's wrappers
    printed: str = ""  # of an output: what the tool printed, without the host's header or JSON


@cache
def binds_thinking(model: str) -> bool:
    """Whether the model's signed thinking may be bound to what precedes it. Unknown ones do."""
    return not UNBOUND_MODELS.search(model)


def path_in(arguments: Mapping[str, Any] | None) -> str:
    """The file that a call works on, if its arguments name one."""
    if arguments:
        for name in PATH_ARGUMENTS:
            if name in arguments and isinstance(value := arguments[name], str):
                return value
    return ""
