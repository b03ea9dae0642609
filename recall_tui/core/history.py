"""Everything a session ever held: offsets and sizes here, bodies left in their source."""

import zlib
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from recall_tui.core.content import Base, Content, Entry, Role, binds_thinking, path_in
from recall_tui.core.messages import Call, Interpreter, Message, Part, Record, Source, tally
from recall_tui.core.models import image_limit, prior
from recall_tui.core.titles import GivenTitles
from recall_tui.core.tokens import Tally, estimate

if TYPE_CHECKING:
    from recall_tui.core.operations import Hide


_SWAPPED_WITHIN = 50  # messages


@dataclass(frozen=True, slots=True)
class Problem:
    line: int
    kind: str
    message: str


@dataclass(slots=True)
class SessionInfo:
    """What the records say of the session as a whole."""

    session_id: str = ""
    cwd: str = ""
    title: str = ""
    model: str = ""
    window: int = 0
    chosen_model: str = ""
    host_version: str = ""
    peak: int = 0  # the largest input that was reported for this model
    base: Base | None = None
    provider: str = ""


class History:
    """Grows by `add`. `branches.follow` then says which of the messages are in the context."""

    def __init__(self, interpreter: Interpreter | None = None) -> None:
        self.interpreter = interpreter
        self.records: list[Record] = []
        self.tail = b""
        self.messages: list[Message] = []
        self.context: list[Message] = []  # in the order sent
        # The number of summary messages that are sent first but stored later.
        self.leading = 0
        self.turns: list[int] = []  # the numbers of the user's messages
        self.by_key: dict[str, Message] = {}
        self.by_id: dict[str, Record] = {}
        self.calls: dict[str, list[Call]] = {}
        self.repeated: list[Record] = []  # those that repeat an earlier record
        self.lost: dict[Part, str] = {}  # pointers whose blob is gone, each with its hash
        self.lost_blocks: dict[int, str] = {}  # the same, for blocks by their number
        # The blobs made from this reading of the file. A chunk goes by its range of records.
        self.stored_hides: dict[Part, Hide] = {}
        self.stored_chunks: dict[range, str] = {}
        self.tool_loaders: set[Part] = set()
        self.referred_to: dict[Part, list[Part]] = {}  # reads, with the results that point at them
        # For each record that edits a message: what is sent in its place, or None to omit it.
        self.edits: dict[Message, dict[Record, Sequence[Content] | None]] = {}
        self._unedited_sizes: dict[Part, tuple[int, int]] = {}
        self.rewinds: dict[Record, int] = {}  # as `Entry.rewinds`
        self.chosen_leaves: dict[Record, str] = {}  # as `Entry.leaf`
        self.about = SessionInfo()
        self.has_signed = False
        self.opaque: list[Part] = []  # server tools' blocks, and unsigned thinking
        self.unknown: dict[Part, str] = {}  # as `Content.unknown`
        self.strays: dict[Part, str] = {}  # pointers that were not followed, each with its hash
        self.epoch = 0  # moves when anything but an append changes the context or its counts
        self.followed = 0  # how many records `branches.follow` has placed
        self.leaf: Record | None = None
        self.breaks: list[Record] = []  # where the path meets a missing parent or a cycle
        self.starts_midway = False  # the first message's parent is in no record of this file
        self.early_children: dict[str | None, Record] = {}  # by a parent's id, if not yet written
        # The number of messages before the last change to a model that counts tokens differently.
        self.model_since = 0
        self.unlisted = 0  # tokens of conversation that no message holds; `ScaleFitter` sets it
        self._early_results: dict[str, Part] = {}  # written before their calls; by the call's id
        self._images: list[tuple[Part, int, int]] = []  # with their full cost and their number
        self._repeats: dict[str, int] = {}  # how often each key has come again
        self._reply_start: Message | None = None
        self._reply_id = ""  # the host's own id of that reply, until a compaction ends it
        self._reply_usage: dict[str, int] = {}  # by the host's id of each reply so far
        self._was_compacted = False
        self._titles = GivenTitles()
        self._total = (0, 0, Tally())  # an epoch, how many messages were counted, and their tally
        self._last_call: Call | None = None
        self._cwd = ""  # the working folder in the latest record that names one

    def add(
        self, entry: Entry, line: int, prefix: bytes, source: Source, start: int, end: int
    ) -> Record:
        record = Record(
            len(self.records), line, prefix, source, start, end,
            entry.id, entry.parent, entry.cut, entry.refers, entry.aside, entry.sticky,
        )  # fmt: skip
        self.records.append(record)
        if entry.id is not None:
            first = self.by_id.setdefault(entry.id, record)
            if first is not record:
                record.repeats = first
                self.repeated.append(record)
                return record
            if entry.parent and entry.parent not in self.by_id:
                self.early_children[entry.parent] = record
        if entry.cwd and entry.cwd != self._cwd:  # so that calls share one string
            self._cwd = entry.cwd
        if entry.rewinds:
            self.rewinds[record] = entry.rewinds
        if entry.leaf:
            self.chosen_leaves[record] = entry.leaf
        if entry.cut:
            self._reply_id, self._was_compacted = "", True
        if entry.reply and entry.role == "assistant":
            self._tell_reply_apart(entry)
        if entry.role:
            record.message = self._add_message(entry, entry.role, record)
        if self.early_children and (child := self.early_children.get(entry.id)):
            self._join_swapped(child)
        self._note_session_info(entry)
        return record

    def all_calls(self) -> list[Call]:
        """A copy, since another thread may add calls while these are gone through."""
        return [call for same_id in list(self.calls.values()) for call in same_id]

    def message(self, number: int) -> Message:
        return self.messages[number - 1]

    @property
    def summary(self) -> Message | None:
        """What the host's latest compaction put in the place of the earlier messages."""
        return next((m for m in self.context[: self.leading] if m.role == "summary"), None)

    def between(self, first: int, last: int) -> list[Message]:
        return self.messages[first - 1 : last]

    def exchange(self, message: Message) -> list[Message]:
        """The reply that this message belongs to, with its calls' results. None is sent alone."""
        end = bisect_right(self.messages, message.exchange, key=lambda m: m.exchange)
        return self.messages[message.exchange - 1 : end]

    def replace_content(self, message: Message, given: Sequence[Content] | None) -> None:
        """Have the message read and count as what the host sends for it, or with None as itself."""
        contents = None if given is None else _one_for_each_part(message, given)
        if contents == message.replacement:
            return
        message.replacement = contents
        for part in message.parts:
            sizes = self._unedited_sizes.setdefault(part, (part.tokens, part.fixed_tokens))
            if contents:
                sizes = estimate(contents[part.index].text), contents[part.index].fixed_tokens
            part.tokens, part.fixed_tokens = sizes
            if part.call:
                part.call.cache = None

    def holds_unknown(self, message: Message) -> bool:
        return any(part in self.unknown for part in message.parts)

    def referrers(self, part: Part) -> list[Part]:
        """The results in the context that only say that the file of this read is unchanged."""
        return [note for note in self.referred_to.get(part, ()) if note.message.place == "context"]

    def needed_in(self, first: int, last: int, staying: set[int]) -> set[int]:
        """The exchanges that a block over this range has to leave visible.

        They load a tool, or a visible result refers back to them: one outside the range, or in an
        exchange that is `staying` anyway.
        """
        parts, span = [*self.tool_loaders], range(first, last + 1)
        for read in self.referred_to:
            notes = (note.message for note in self.referrers(read))
            if any(note.number not in span or note.exchange in staying for note in notes):
                parts.append(read)
        return {part.message.exchange for part in parts if part.message.number in span}

    def turns_since(self, number: int) -> int:
        return len(self.turns) - bisect_right(self.turns, number)

    @property
    def total(self) -> Tally:
        """The context with nothing hidden by us. Only new messages are added up."""
        epoch, counted, total = self._total
        if epoch != self.epoch:
            epoch, counted, total = self.epoch, 0, Tally()
        added = self.context[counted:]
        total = total.plus(tally(added))
        self._total = (epoch, counted + len(added), total)
        return total._replace(unlisted=self.unlisted)

    def _tell_reply_apart(self, entry: Entry) -> None:
        """An id may come again: a relay gives all replies one, and a compaction copies some."""
        id, start, earlier = entry.reply, self._reply_start, self._reply_usage.get(entry.reply)
        self._reply_usage[id] = entry.usage or earlier or 0
        if earlier is None:
            self._reply_id = id
        elif not start or id != self._reply_id or self._has_ended(start, earlier, entry.usage):
            self._reply_id, entry.reply = id, f"{id}~{len(self.messages)}"
        else:
            entry.reply = start.reply
        if self._was_compacted and entry.reply != id and entry.usage == earlier:
            entry.usage = 0  # a copy's figure is that of the context before the compaction

    def _has_ended(self, start: Message, usage: int, next_usage: int) -> bool:
        """Results and prompts may come between a reply's records, which all have the same usage."""
        if next_usage and next_usage == usage:
            return False
        enders = ("user", "tool") if usage and next_usage else ("user",)
        return any(message.role in enders for message in self.messages[start.number :])

    def _add_message(self, entry: Entry, role: Role, record: Record) -> Message:
        messages = self.messages
        number = len(messages) + 1
        key = entry.key or _content_key(entry.stored_role or role, entry)
        if key in self.by_key:
            repeat = self._repeats[key] = self._repeats.get(key, 0) + 1
            key = f"{key}~{repeat}"
        message = Message(
            number, key, role, record, entry.stamp, entry.reply, entry.sent, number,
            entry.model or self.about.model, entry.written,
        )  # fmt: skip
        previous = messages[-1] if messages else None
        messages.append(message)
        self.by_key[key] = message
        for index, content in enumerate(entry.contents):
            size = estimate(content.text)
            part = Part(message, index, content.kind, size, content.fixed_tokens, content.is_error)
            message.parts.append(part)
            if content.fixed_tokens and (images := content.images or content.kind == "image"):
                self._images.append((part, content.fixed_tokens, images))
                self._limit_images(self._images[-1:])
            if content.most_tokens:
                part.most_tokens = content.most_tokens
                part.count(size)
            if content.signed and binds_thinking(entry.model):
                part.signed = message.signed = self.has_signed = True
            elif content.unknown:
                self.unknown[part] = content.unknown
            elif content.blocks and content.kind == "thinking":
                self.opaque.append(part)
            if content.call_id:
                self._pair(part, content)
            if content.loads_tools or content.refers_back:
                self._note_dependency(part, content)
        if entry.extends and (calls := self.calls.get(entry.extends)):
            message.extends = calls[-1]
            calls[-1].body = calls[-1].body or message
        if previous and self.unknown:
            self._join_unknown(message, previous)
        if role == "user":
            self.turns.append(number)
        elif role == "assistant":
            start, after_reply = self._reply_start, previous and previous.role == "assistant"
            if start and (entry.reply == start.reply if entry.reply else after_reply):
                self._join(start)
            else:
                self._reply_start = message
        return message

    def _join_unknown(self, message: Message, previous: Message) -> None:
        """Unknown content may be a call or a result, so no block may part it from the other."""
        if self.holds_unknown(message):
            if any(earlier.awaits_result for earlier in self.messages[previous.exchange - 1 : -1]):
                self._join(previous)
        elif message.role == "tool" and any(map(self.holds_unknown, self.exchange(previous))):
            self._join(previous)

    def _pair(self, part: Part, content: Content) -> None:
        """Make a call of an input, or give an output to its call."""
        if part.kind == "input":
            path = content.path or path_in(content.arguments)
            part.call = self._last_call = Call(
                content.call_id, content.tool, path, part, None,
                self._cwd or self.about.cwd, self._last_call, self.interpreter,
            )  # fmt: skip
            self.calls.setdefault(content.call_id, []).append(part.call)
            if self._early_results and (result := self._early_results.pop(content.call_id, None)):
                result.call, part.call.output = part.call, result
                self._join(result.message)
        elif calls := self.calls.get(content.call_id):
            at = len(calls) - 1
            asker = calls[at].input.message
            while at and calls[at - 1].input.message is asker and not calls[at - 1].output:
                at -= 1
            part.call = calls[at]
            if content.interim:
                part.call.interim += (part,)
            if not (content.interim and part.call.output):
                part.call.output = part
            self._join(asker)
        elif part.message.record.id:  # in a tree, the links give the order and the lines need not
            self._early_results[content.call_id] = part

    def _note_dependency(self, part: Part, content: Content) -> None:
        if content.loads_tools:
            self.tool_loaders.add(part)
        elif (call := part.call) and call.path:
            same = (c.output for c in call.earlier() if (c.tool, c.path) == (call.tool, call.path))
            notes = {note for notes in self.referred_to.values() for note in notes}
            if read := next((r for r in same if r and not r.is_error and r not in notes), None):
                self.referred_to.setdefault(read, []).append(part)
                self.epoch += 1  # the read may be hidden, and then has to come back

    def _join(self, earlier: Message) -> None:
        """Put all the messages since `earlier` into its exchange."""
        for message in reversed(self.messages):
            if message.exchange <= earlier.exchange:
                break
            message.exchange = earlier.exchange

    def _join_swapped(self, child: Record) -> None:
        """Make one exchange of a child and its later parent, so that no block parts them."""
        nearby = reversed(self.messages[-_SWAPPED_WITHIN:])
        if before := next((m for m in nearby if m.record.index < child.index), None):
            self._join(before)

    def _note_session_info(self, entry: Entry) -> None:
        about = self.about
        if entry.model and entry.model != about.model and not (entry.aside and about.model):
            self._change_model(entry.model)
        if usage := entry.usage:
            if usage > about.peak:
                about.peak = usage
            if start := self._reply_start:
                start.usage, start.cached = usage, entry.cached
                if entry.reasoning is not None:
                    self._size_reasoning(start, entry.reasoning)
            about.host_version = entry.host_version or about.host_version
            about.provider = entry.provider or about.provider
        is_another = False
        if entry.session_id:
            is_another = entry.session_id != about.session_id
            about.session_id = entry.session_id
            about.chosen_model = entry.chosen_model or about.chosen_model
            about.base = about.base or entry.base
        if entry.title or is_another or entry.id in self._titles.owners:
            self._titles.add(entry)
            own = (about.session_id, entry.id)
            about.title = self._titles.best(lambda id: id in own or id in self.by_id)
        if entry.window:
            about.window = entry.window
        if not about.cwd:
            about.cwd = entry.cwd

    def _size_reasoning(self, start: Message, tokens: int) -> None:
        """The provider's own count takes the place of our estimate for encrypted reasoning."""
        reply = (m for m in self.messages[start.number - 1 :] if m.role == "assistant")
        parts = [p for m in reply for p in m.parts if p.fixed_tokens and p.kind == "thinking"]
        for part in parts:
            size = max(1, tokens // len(parts) - part.tokens)
            if part.message.place == "context":  # it was read earlier, so the total has it
                total = self.total.plus(Tally(thinking=size - part.fixed_tokens))
                self._total = (self.epoch, len(self.context), total)
            part.fixed_tokens = size

    def _change_model(self, model: str) -> None:
        earlier, self.about.model, self.about.peak = self.about.model, model, 0
        if earlier and prior(earlier) != prior(model):
            self.model_since = max(0, len(self.messages) - 1)
        if self._images and image_limit(earlier) != image_limit(model):
            self._limit_images(self._images)
            self.epoch += 1

    def _limit_images(self, images: list[tuple[Part, int, int]]) -> None:
        for part, full, count in images:
            part.fixed_tokens = min(full, count * image_limit(self.about.model))


def _one_for_each_part(message: Message, given: Sequence[Content]) -> list[Content]:
    """Calls go by their ids, and the first part that can hold text gets all of it."""
    holders = [p for p in message.parts if p.kind in ("text", "output")] or message.parts
    text = "\n".join(one.text for one in given if one.kind == "text")
    images = sum(one.fixed_tokens for one in given if one.kind == "image")
    inputs = {one.call_id: one for one in given if one.kind == "input"}
    thoughts = (one for one in given if one.kind == "thinking")
    contents = []
    for part in message.parts:
        content = Content(
            part.kind, call_id=part.call.id if part.call else "", is_error=part.is_error
        )
        if part.call and part.kind == "input":
            content.tool = part.call.tool
            content = inputs.get(part.call.id, content)
        elif part.kind == "thinking":
            content = next(thoughts, content)
        elif part is holders[0]:
            content.text, content.fixed_tokens = text, images
        contents.append(content)
    return contents


def _content_key(role: Role, entry: Entry) -> str:
    checksum = 0
    for content in entry.contents:
        if content.call_id:
            return f"{content.kind}:{content.call_id}"
        checksum = zlib.crc32(content.text.encode(), checksum)
    return f"{role}:{checksum:08x}"
