"""The edits that make a request show a view. They depend on nothing but the two, so requests that
start alike are still alike afterwards, and the provider's cache holds."""

from collections.abc import Iterable, Mapping
from itertools import islice, takewhile

from msgspec import structs

from recall_tui.core import pointers
from recall_tui.core.content import Content
from recall_tui.core.messages import Message, Part
from recall_tui.core.operations import Quote
from recall_tui.core.view import Block, View
from recall_tui.hosts.providers.base import Addition, Edits, Piece, marker_in
from recall_tui.live.proxy.matcher import (
    FingerprintCache,
    Match,
    bare,
    says_more_than,
    taken_by,
    wire_ids,
)
from recall_tui.transcript.sent import shown

# A host may append its notes, and what the user typed meanwhile, to the text of a result.
_HOST_NOTE = "<system-reminder>"
_NO_IMAGE = "[an image, which returns once the session is written and resumed]"


class RequestRenderer:
    """`notes` are texts of ours, each to follow the message with that key."""

    def __init__(
        self, pieces: list[Piece], match: Match, view: View, written: View,
        fingerprints: FingerprintCache, notes: Mapping[str, str],
    ) -> None:  # fmt: skip
        self.edits = Edits()
        self.left_out: list[str] = []  # the ids of what the plan hides and the request still shows
        self.waiting: list[Quote] = []  # they follow a message that the request does not have yet
        self._pieces, self._match, self._view, self._written = pieces, match, view, written
        self._fingerprints, self._notes = fingerprints, notes
        self._next = 0  # the first piece after all that has been placed
        self._returning: list[Message] = []  # an exchange that the host has only as a block
        # The number of the newest message that the request has.
        self._newest = max(
            (message.number for message in (*match.pieces, *match.folded)), default=0
        )
        self._anchors = {quote: anchor for anchor, quote in view.quotes}
        self.edits.dropped.update(match.stand_ins.values())
        for item in view.items():
            if isinstance(item, Message):
                self._message(item)
                continue
            self._bring_back()
            if isinstance(item, Block):
                self._block(item)
            else:
                self._quote(item)
        self._bring_back()

    @property
    def complete(self) -> bool:
        """Nothing of the view waits for messages that the request does not have yet."""
        return not self.left_out and not self.waiting

    def _message(self, message: Message) -> None:
        match, returning = self._match, self._returning
        if returning and returning[0].exchange != message.exchange:
            self._bring_back()
        if message in match.folded:
            self._returning.append(message)
            return
        for part in message.parts:
            at = match.parts.get(part)
            if at is not None and at >= self._next:
                self._next = at + 1
            if part in self._view.hidden or part in self._written.hidden:
                self._rewrite(part, at)
        if note := self._notes.get(message.key):
            self._add(self._next, Addition(texts=[note]))

    def _rewrite(self, part: Part, at: int | None) -> None:
        hide, was = self._view.hidden.get(part), self._written.hidden.get(part)
        if at is None:
            if hide:
                self.left_out.append(part.id)
            return
        text = self._pieces[at].text
        pointer = pointers.hide_text(was).strip() if was else None
        if part.kind == "input":
            if hide or pointers.PREFIX.decode() in str(self._pieces[at].value):
                content = self._content(part)
                self.edits.rewritten[at] = (
                    content.raw_input if self._pieces[at].raw else content.text
                )
        elif pointer and pointer in text:
            if (new := self._content(part).text) != pointer:
                self.edits.rewritten[at] = self.edits.rewritten.get(at, text).replace(
                    pointer, new, 1
                )
        elif hide and part in self._match.wrapped:
            text = self.edits.rewritten.get(at, text)
            if original := self._as_sent(part, text):
                self.edits.rewritten[at] = text.replace(original, pointers.hide_text(hide), 1)
            else:
                self.left_out.append(part.id)
        elif hide:
            note = text.find(_HOST_NOTE, self._fingerprints[part].length) if part.call else -1
            tail = f"\n\n{text[note:]}" if note >= 0 else ""
            self.edits.rewritten[at] = pointers.hide_text(hide) + tail

    def _block(self, block: Block) -> None:
        match, taken = self._match, taken_by(self._view, block)
        places = [at for message in taken for at in match.pieces.get(message, ())]
        folded = [match.folded[message] for message in taken if message in match.folded]
        inside = set(taken)
        joined = [
            at for at, parts in match.joined.items() if any(p.message in inside for p in parts)
        ]
        if not (places or folded or joined) or not self._is_whole(block, taken):
            self.left_out.append(block.id)
            for message in taken:
                self._message(message)
            return
        self.edits.dropped.update(places)
        for at in joined:
            self._cut_out(at, [part for part in match.joined[at] if part.message in inside])
        kept = (at for m in block.kept if not m.anchored for at in match.pieces.get(m, ()))
        start = max(
            min([*places, *folded, *kept, *joined]), self._next if taken[0] in match.folded else 0
        )
        text = pointers.block_text(block.op)
        if not self._keep(text):
            marker = next(filter(None, [marker_in(self._pieces[at].value) for at in places]), None)
            self._add(start, Addition(texts=[text], marker=marker))
        for buried in self._buried_in_results(block, places):
            self._add(start, Addition(texts=[buried]))
        self._next = max(self._next, start, *(at + 1 for at in places if not block.kept))

    def _cut_out(self, at: int, parts: list[Part]) -> None:
        """Take these notes out of a system message, and leave whatever else it says."""
        text = self.edits.rewritten.get(at, self._pieces[at].text)
        alone = parts == self._match.joined[at]
        if alone and not says_more_than(parts, text, self._fingerprints):
            text = ""
        for note in filter(None, (self._as_sent(part, text) for part in parts)):
            before, _, after = text.partition(note)
            text = f"{before.rstrip()}\n\n{after.lstrip()}".strip()
        if text:
            self.edits.rewritten[at] = text
        else:
            self.edits.dropped.add(at)

    def _as_sent(self, part: Part, text: str) -> str:
        """The part's words in a longer text; empty if the host has changed them."""
        was = self._written.hidden.get(part)
        said = pointers.hide_text(was) if was else self._fingerprints.bodies.content(part).text
        return next((form for form in (said.strip(), bare(said)) if form in text), "")

    def _is_whole(self, block: Block, taken: list[Message]) -> bool:
        """A request may end inside the block, after a rewind that the file does not show yet."""
        match = self._match
        present = [message for message in taken if message not in match.folded]
        answered = (
            p for m in present for p in m.parts if p.kind == "input" and p.call and p.call.output
        )
        spoken = [message.exchange for message in taken if message.role != "note"]
        return (
            self._newest >= max(spoken, default=0)
            and match.entangled.isdisjoint(present)
            and all(part in match.parts for part in answered)
        )

    def _buried_in_results(self, block: Block, places: list[int]) -> Iterable[str]:
        """What has to stay visible, though the host has put it inside a result that goes."""
        bodies = self._fingerprints.bodies
        later = islice(self._view.history.messages, block.last.number, None)
        following = takewhile(lambda message: message.role != "assistant", later)
        lost = (m for m in (*block.kept, *following) if m not in self._match.pieces)
        for part in (part for m in lost if m.place == "context" for part in m.parts):
            text = bodies.content(part).text.strip() if part.kind == "text" else ""
            if not text:
                continue
            notes = (self._pieces[at].text.partition(_HOST_NOTE)[2] for at in places)
            if any(note and text in _HOST_NOTE + note for note in notes) and (
                part.message in block.kept or not self._view.compressed(part.message)
            ):
                yield self._content(part).text

    def _quote(self, quote: Quote) -> None:
        text = pointers.quote_text(quote)
        if self._keep(text):
            return
        if self._newest >= self._anchors[quote].exchange:
            self._add(self._next, Addition(texts=[text]))
        else:
            self.waiting.append(quote)

    def _keep(self, text: str) -> bool:
        """Whether the host already sends this stand-in, which then stays."""
        at = self._match.stand_ins.get(text.strip())
        if at is not None:
            self.edits.dropped.discard(at)
            self._next = max(self._next, at + 1)
        return at is not None

    def _bring_back(self) -> None:
        """Make an exchange anew from the history."""
        if not self._returning:
            return
        messages, self._returning = self._returning, []
        present = {part for message in messages for part in message.parts}
        reply: list[Content] = []
        results: list[Content] = []
        texts = []
        for part in (part for message in messages for part in message.parts):
            content, call = self._content(part), part.call
            if call and call.input in present and call.output in present:
                content = structs.replace(content, call_id=wire_ids(call.id)[0])
                if part is call.input or part in call.results:
                    (reply if part is call.input else results).append(content)
            elif part.kind != "input" and content.text.strip():
                if part.message.role != "assistant":
                    texts.append(content.text)
                else:
                    reply.append(
                        content if part.kind == "thinking" else Content("text", content.text)
                    )
        self._next = max(self._next, self._match.folded[messages[0]])
        self._add(self._next, Addition(reply, results, texts))

    def _content(self, part: Part) -> Content:
        """The part as the view shows it."""
        content = shown(part, self._view.hidden.get(part), self._fingerprints.bodies)
        if content.fixed_tokens and part.kind in ("image", "output"):
            return structs.replace(content, text=f"{content.text}\n{_NO_IMAGE}".strip())
        return content

    def _add(self, at: int, addition: Addition) -> None:
        """At the first place from `at` on that splits neither a reply nor a call and its result."""
        pieces = self._pieces
        while at < len(pieces) and (pieces[at].kind == "output" or self._continues_reply(at)):
            at += 1
        self.edits.added.setdefault(at, []).append(addition)

    def _continues_reply(self, at: int) -> bool:
        """Two replies may follow each other, but the first then ends in text and has no call."""
        pieces, start = self._pieces, at
        if pieces[at].side != "assistant" or at in self.edits.dropped:
            return False
        while start and pieces[start - 1].side == "assistant":
            start -= 1
        before = [pieces[one] for one in range(start, at) if one not in self.edits.dropped]
        return bool(before) and (
            before[-1].kind != "text"
            or before[-1].message == pieces[at].message
            or any(piece.kind == "input" for piece in before)
        )
