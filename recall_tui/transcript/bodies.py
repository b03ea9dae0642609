"""The text of messages, read from their source when it is wanted."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from recall_tui.core.content import Content, Entry, Json, Passage
from recall_tui.core.history import Message, Part, Record
from recall_tui.errors import RecallError
from recall_tui.hosts.base import Format
from recall_tui.hosts.jsonl import decode

_CACHED_BYTES = 1 << 18


def parsed(record: Record) -> Json:
    data, _ = decode(record.body())
    if data is None:
        raise RecallError("the session file was rewritten while it was being read; try again")
    return data


class Bodies:
    """Safe to use from any thread. Everything here is the original, hidden or not."""

    def __init__(self, format: Format) -> None:
        self._format = format
        self._recent = lru_cache(maxsize=256)(self._read)

    def contents(self, message: Message) -> list[Content]:
        record = message.record
        small = record.end - record.start <= _CACHED_BYTES
        contents = self._recent(record) if small else self._read(record)
        if len(contents) != len(message.parts):
            raise RecallError("the session file was rewritten while it was being read; try again")
        return contents

    def content(self, part: Part) -> Content:
        return self.contents(part.message)[part.index]

    def passages(self, messages: Iterable[Message]) -> Iterator[Passage]:
        for message in messages:
            for part, content in zip(message.parts, self.contents(message), strict=True):
                yield part.passage(content)

    def text(self, message: Message) -> str:
        return plain(self.contents(message))

    def transcript(self, messages: Iterable[Message]) -> str:
        return "\n\n".join(headed(m.id, m.role, self.contents(m)) for m in messages)

    def entry(self, record: Record) -> Entry:
        return self._format.read(parsed(record))

    def _read(self, record: Record) -> list[Content]:
        return list(self.entry(record).contents)


def plain(contents: Iterable[Content]) -> str:
    return "\n".join(map(_as_text, contents))


def headed(id: str, role: str, contents: Iterable[Content]) -> str:
    return f"## {id} {role}\n{plain(contents)}"


def _as_text(content: Content) -> str:
    if content.kind == "input":
        return f"{content.tool} {content.text}"
    return content.text or (
        "[image]" if content.fixed_tokens and content.kind != "thinking" else ""
    )
