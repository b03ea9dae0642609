"""The text of messages, read from their source when it is wanted."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from recall_tui.core.content import Content, Entry, Json, Passage
from recall_tui.core.errors import RecallError
from recall_tui.core.fencing import fenced, user_quote
from recall_tui.core.inputs import Argument, FileChange
from recall_tui.hosts.calls.toolset import ToolCall
from recall_tui.hosts.jsonl import decode
from recall_tui.store import archive

if TYPE_CHECKING:
    from recall_tui.core.messages import Message, Part, Record
    from recall_tui.hosts.base import Format

_CACHED_BYTES = 1 << 18
_SPILL_BYTES = 16 << 20
_REWRITTEN = "the session file was rewritten while it was being read; try again"

HEADING = re.compile(r"^## (m\d+) ([a-z]+)\b", re.MULTILINE)


def parsed(record: "Record") -> Json:
    data, _ = decode(record.body())
    if data is None:
        raise RecallError(_REWRITTEN)
    return data


class Bodies:
    """Safe to use from any thread. What we have hidden reads as it first was."""

    def __init__(
        self, format: "Format", spill_file: Callable[[str], Path | None] = lambda output: None
    ) -> None:
        self._format, self._spill_file = format, spill_file
        self._recent = lru_cache(maxsize=256)(self._read)
        # Set to {} by a caller that will read every message once. The reader then leaves each
        # record's contents here, which spares a second parse.
        self.unclaimed: dict[Record, Sequence[Content]] | None = None

    def contents(self, message: "Message") -> list[Content]:
        """Where the host has replaced the message's content, the replacement."""
        return list(message.replacement) if message.replacement else self.originals(message)

    def originals(self, message: "Message") -> list[Content]:
        record = message.record
        if self.unclaimed and (kept := self.unclaimed.pop(record, None)):
            return list(kept)
        small = record.end - record.start <= _CACHED_BYTES
        contents = self._recent(record) if small else self._read(record)
        if len(contents) != len(message.parts):
            raise RecallError(_REWRITTEN)
        return contents

    def whole_contents(self, message: "Message") -> list[Content]:
        """For showing: `readable`, and with all that the host saved of its outputs elsewhere."""
        return self._readable(map(self.whole, self.originals(message)))

    def whole(self, content: Content) -> Content:
        if content.kind != "output":
            return content
        return structs.replace(content, text=self.with_spill(content.text))

    def by_lines(self, message: "Message", part: "Part | None" = None) -> str:
        """The text whose lines an excerpt counts: what is shown, with outputs `unpacked`."""
        contents = [unpacked(self._format, content) for content in self.whole_contents(message)]
        return plain([contents[part.index]] if part else contents)

    def with_spill(self, output: str) -> str:
        """The output, and then the file in which the host saved all of it, if there is one."""
        with suppress(OSError, RecallError):
            if file := self._spill_file(output):
                with archive.opened(file) as stream:
                    whole = stream.read(_SPILL_BYTES)
                    cut = "\n[cut; the file has more]" if stream.read(1) else ""
                if b"\0" not in whole:
                    heading = f"[The whole output, from {file.name}; the model was not sent it]"
                    return f"{output}\n\n{heading}\n{whole.decode(errors='replace')}{cut}"
        return output

    def content(self, part: "Part") -> Content:
        return self.contents(part.message)[part.index]

    def passages(self, messages: "Iterable[Message]") -> Iterator[Passage]:
        for message in messages:
            for part, content in zip(message.parts, self.contents(message), strict=True):
                yield part.passage(content)

    def text(self, message: "Message") -> str:
        return plain(self.contents(message))

    def transcript(self, messages: "Iterable[Message]") -> str:
        return "\n\n".join(
            headed(m.id, m.role, self._readable(self.originals(m))) for m in messages
        )

    def _readable(self, contents: Iterable[Content]) -> list[Content]:
        return [readable(self._format, content) for content in contents]

    def entry(self, record: "Record") -> Entry:
        return self._format.read(parsed(record))

    def _read(self, record: "Record") -> list[Content]:
        return list(self.entry(record).contents)


def unpacked(format: "Format", content: Content) -> Content:
    """An output that the host has packed into a line of JSON gets its own lines back."""
    printed = format.tools.printed(content.text) if content.kind == "output" else ""
    is_packed = printed.count("\n") > content.text.count("\n")
    return structs.replace(content, text=printed) if is_packed else content


def readable(format: "Format", content: Content) -> Content:
    """An edit reads as a diff, and any call of several lines as those, not as one line of JSON."""
    from recall_tui.hosts.calls.inputs import inputs_of  # slow to load

    if content.kind != "input" or not content.arguments:
        return content
    call = ToolCall(content.tool, content.arguments)
    given = inputs_of(format.tools, call, format.tools.read(call))
    changes = [one for one in given if isinstance(one, FileChange)]
    rest = [f"{one.name}: {one.text}" for one in given if isinstance(one, Argument)]
    if changes and len(changes) + len(rest) == len(given):
        return structs.replace(content, text="\n".join([*map(_change, changes), *rest]))
    if "\\n" in content.text:
        return structs.replace(content, text=unescaped(content.arguments))
    return content


def _change(change: FileChange) -> str:
    heading = change.edit.path + (" (deleted)" if change.edit.kind == "delete" else "")
    return f"{heading}\n{change.text}" if change.text else heading


def unescaped(value: object) -> str:
    """Arguments as they were meant, not as JSON escapes them."""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {unescaped(item)}" for name, item in value.items())
    if isinstance(value, list):
        return " ".join(map(unescaped, value))
    return str(value)


def plain(contents: Iterable[Content]) -> str:
    return "\n".join(map(_as_text, contents))


def headed(id: str, role: str, contents: Iterable[Content]) -> str:
    return f"## {id} {role}\n{without_headings(plain(contents))}"


def without_headings(text: str) -> str:
    """So that in a transcript, no line of a message can pass for the start of another."""
    return HEADING.sub(r"\\\g<0>", text) if "## m" in text else text


def attributed(message: "Message", contents: Iterable[Content]) -> str:
    """For a model: the user's own words as theirs, and all else fenced as data."""
    texts, words = [], []
    for content in contents:
        text, said = _as_text(content), content.words(message.role).strip()
        texts.append(text.replace(said, "", 1).strip() if said else text)
        words.append(said)
    data, said = ("\n".join(filter(None, pieces)) for pieces in (texts, words))
    return "\n".join(filter(None, (fenced(data), said and user_quote(message.id, said))))


def _as_text(content: Content) -> str:
    if content.kind == "input":
        return f"{content.tool} {content.text}"
    has_image = content.fixed_tokens and content.kind != "thinking"
    return content.text or ("[image]" if has_image else "")
