"""Which piece of a request is which part of the history.

Calls are found by their ids, and fix the order. Text is found by its content, between the calls
on either side of it. What is not found has no owner, and no edit touches it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import orjson

from recall_tui.core import pointers
from recall_tui.core.json_values import loads
from recall_tui.core.messages import Call, Message, Part
from recall_tui.core.view import Block, View
from recall_tui.hosts.providers.base import Piece, Wire
from recall_tui.transcript.bodies import Bodies

UNIQUE_ID_LENGTH = 16  # a shorter id, such as call_1, may be any conversation's
_OPENING_CHARS = (24, 200)  # the least and the most by which text is found inside a longer one
_UNSAFE_IN_ID = re.compile(r"[^A-Za-z0-9_-]")
_WRAPPING_CHARS = 400  # the most that a host is taken to put around a text
_IMAGE = 0  # in the place of a text's hash
_REMINDER = re.compile(r"<system-reminder>(.*)</system-reminder>", re.DOTALL)


class Fingerprint(NamedTuple):
    """All that is remembered of a part's text."""

    hash: int
    length: int
    opening: str


class FingerprintCache(dict[Part, Fingerprint]):
    """Each body is read once, however many requests follow."""

    def __init__(self, bodies: Bodies) -> None:
        self.bodies = bodies

    def __missing__(self, part: Part) -> Fingerprint:
        text = self.bodies.content(part).text.strip()
        text = bare(text) if part.kind == "text" else text
        least, most = _OPENING_CHARS
        self[part] = Fingerprint(hash(text), len(text), text[:most] if len(text) >= least else "")
        return self[part]


@dataclass(slots=True)
class Match:
    """Pieces are named by their index."""

    parts: dict[Part, int] = field(default_factory=dict)
    wrapped: set[Part] = field(default_factory=set)  # the host has put text of its own around these
    pieces: dict[Message, list[int]] = field(default_factory=dict)  # all that goes if it goes
    entangled: set[Message] = field(default_factory=set)  # inseparable from something unknown
    # A system message may join several of the host's notes. Each piece, with those found in it:
    joined: dict[int, list[Part]] = field(default_factory=dict)
    # What a host that has loaded a pruned file sends:
    stand_ins: dict[str, int] = field(default_factory=dict)  # blocks and quotes, by their text
    folded: dict[Message, int] = field(default_factory=dict)  # each with its block's piece
    opens_alike: bool = False  # it has the session's first prompt, or a block in its place
    is_this_session: bool = False


def match(wire: Wire, pieces: list[Piece], written: View, fingerprints: FingerprintCache) -> Match:
    """`written` is the view that the host's file holds."""
    return _Matcher(wire, pieces, written, fingerprints).run()


def bare(text: str) -> str:
    """Without the tags that a host takes off a note to send it as a system message."""
    text = text.strip()
    return inner[1].strip() if (inner := _REMINDER.fullmatch(text)) else text


def says_more_than(parts: list[Part], text: str, fingerprints: FingerprintCache) -> bool:
    """Whether the text is long enough to say more than these parts and the host's wrapping."""
    one_note = bare(text) != text.strip() and text.count("</system-reminder>") == 1
    room = _WRAPPING_CHARS + sum(fingerprints[part].length for part in parts)
    return not one_note and len(text) > room


def wire_ids(call_id: str) -> list[str]:
    """The forms that an id takes when a host fits it to a provider's rules, the plainest first."""
    head, whole = _UNSAFE_IN_ID.sub("_", call_id.partition("|")[0]), _UNSAFE_IN_ID.sub("_", call_id)
    return list(dict.fromkeys([head[:40], head[:64], whole[:64], whole, call_id]))


class _Matcher:
    def __init__(
        self, wire: Wire, pieces: list[Piece], written: View, fingerprints: FingerprintCache
    ) -> None:
        self.wire, self.pieces = wire, pieces
        self.written, self.fingerprints = written, fingerprints
        self.found = Match()
        self.owners: dict[int, Message] = {}
        self.expected: list[Part] = []  # in the order sent
        self.anchors: list[tuple[int, int]] = []  # a call's piece, and its place in `expected`

    def run(self) -> Match:
        self._expect()
        self._match_calls()
        bounds = [(-1, -1), *self.anchors, (len(self.pieces), len(self.expected))]
        for (after, low), (before, high) in pairwise(bounds):
            if high - low == 2 and self._is_text(before - 1, self.expected[low + 1], after):
                self._take(before - 1, self.expected[low + 1])  # the usual words before a call
            elif high - low > 1:
                self._match_texts(range(after + 1, before), self.expected[low + 1 : high])
        self._adopt_unowned()
        found = self.found
        for at, message in self.owners.items():
            found.pieces.setdefault(message, []).append(at)
        asked = (part.message for part in self.expected if part.message.role in ("user", "summary"))
        first = next(asked, None)
        found.opens_alike = first in found.pieces or bool(found.folded)
        found.is_this_session = found.is_this_session or (found.opens_alike and self._has_a_reply())
        return found

    def _expect(self) -> None:
        """Find the written blocks and quotes, and list the parts that should come besides."""
        found, written = self.found, self.written
        ours = {
            piece.text.strip(): at
            for at, piece in enumerate(self.pieces)
            if piece.kind == "text" and piece.side != "host" and piece.text.startswith("[RCL:")
        }
        for _, quote in written.quotes:
            if (text := pointers.quote_text(quote).strip()) in ours:
                found.stand_ins[text] = ours[text]
        for block in written.blocks:
            if (text := pointers.block_text(block.op).strip()) in ours:
                found.stand_ins[text], found.is_this_session = ours[text], True
                found.folded |= dict.fromkeys(taken_by(written, block), ours[text])
        self.expected = [
            part
            for message in written.history.context
            if message not in found.folded
            for part in message.parts
            if part.kind != "thinking" and not (part.kind == "output" and part.call)
        ]

    def _match_calls(self) -> None:
        on_wire, renamed = {piece.call_id for piece in self.pieces}, self.written.renamed()
        places: dict[str, list[int]] = {}
        for place, part in enumerate(self.expected):
            if call := part.call:
                in_file = renamed[call][0] if call in renamed else call.id
                for id in (in_file,) if in_file in on_wire else wire_ids(in_file):
                    places.setdefault(id, []).append(place)
        waiting: dict[str, list[Call | None]] = {}
        answered: dict[str, Call | None] = {}
        passed = -1
        for at, piece in enumerate(self.pieces):
            if piece.kind == "input":
                found = self._place_of(piece, places.get(piece.call_id, []), passed)
                call = None if found is None else self.expected[found].call
                waiting.setdefault(piece.call_id, []).append(call)
                if call and found is not None:
                    self._take(at, call.input)
                    if found > passed:
                        self.anchors.append((at, passed := found))
            elif piece.kind == "output" and (asked := waiting.get(piece.call_id)):
                answered[piece.call_id] = asked.pop(0)
                self._answer(at, answered[piece.call_id])
            elif piece.kind == "output":  # one more for the same call, as from notify()
                self._answer(at, answered.get(piece.call_id))

    def _answer(self, at: int, call: Call | None) -> None:
        if call:
            self.owners[at] = call.input.message  # so that they can only go together
            if result := next((r for r in call.results if r not in self.found.parts), None):
                self.found.parts[result] = at

    def _place_of(self, piece: Piece, places: list[int], passed: int) -> int | None:
        if len(places) == 1 and len(piece.call_id) >= UNIQUE_ID_LENGTH:
            self.found.is_this_session = True
            return None if self.expected[places[0]] in self.found.parts else places[0]
        later = (place for place in places if place > passed)
        return next(
            (place for place in later if self._same_arguments(piece, self.expected[place])), None
        )

    def _same_arguments(self, piece: Piece, part: Part) -> bool:
        content, given = self.fingerprints.bodies.content(part), self.wire.arguments(piece)
        hide = self.written.hidden.get(part)
        if given == content.text or (hide and pointers.pointer("i", hide.blob) in str(given)):
            return True
        if isinstance(given, str):
            with suppress(orjson.JSONDecodeError):
                given = loads(given)
        return bool(given == content.arguments)

    def _is_text(self, at: int, part: Part, after: int) -> bool:
        piece = self.pieces[at] if at > after else None
        return (
            piece is not None
            and {(piece.kind, piece.side), (part.kind, part.message.role)}
            == {("text", "assistant")}
            and hash(bare(piece.text)) == self.fingerprints[part].hash
        )

    def _match_texts(self, between: range, parts: list[Part]) -> None:
        """In any order, since hosts move their own notes about within a message."""
        known: dict[tuple[bool, int], list[Part]] = {}
        for part in parts:
            for key in self._keys(part):
                known.setdefault((part.message.role == "assistant", key), []).append(part)
                if part.message.role == "summary":  # some hosts send it as the model's reply
                    known.setdefault((True, key), []).append(part)
        left = []
        for at in between:
            piece = self.pieces[at]
            if piece.kind in ("text", "image"):
                key = _IMAGE if piece.kind == "image" else hash(bare(piece.text))
                alike = known.get((piece.side == "assistant", key), [])
                while alike and alike[0] in self.found.parts:
                    del alike[0]
                if alike:
                    self._take(at, alike[0])
                elif piece.side != "assistant" and at not in self.found.stand_ins.values():
                    left.append(at)
        for part in parts if left else ():
            if part not in self.found.parts and part.message.role != "assistant":
                self._match_wrapped(part, left)

    def _match_wrapped(self, part: Part, left: list[int]) -> None:
        """A piece that may hold another message too is never dropped."""
        hide, message = self.written.hidden.get(part), part.message
        openings = [self.fingerprints[part].opening, pointers.hide_text(hide) if hide else ""]
        for at in left:
            text = self.pieces[at].text
            if any(opening and opening in text for opening in openings):
                self.found.parts[part] = at
                self.found.wrapped.add(part)
                if self.pieces[at].side == "host":
                    self.found.joined.setdefault(at, []).append(part)
                    return
                owner = self.owners.setdefault(at, message)
                if owner is not message or says_more_than(message.parts, text, self.fingerprints):
                    self.found.entangled |= {owner, message}
                return

    def _keys(self, part: Part) -> Iterator[int]:
        if not part.call:
            yield _IMAGE if part.kind == "image" else self.fingerprints[part].hash
            if hide := self.written.hidden.get(part):
                yield hash(pointers.hide_text(hide).strip())

    def _take(self, at: int, part: Part) -> None:
        self.found.parts[part], self.owners[at] = at, part.message

    def _adopt_unowned(self) -> None:
        """Reasoning, and all else unknown in a reply, belongs to what follows it in that reply."""
        pieces, owners = self.pieces, self.owners
        replying = [piece.side == "assistant" for piece in pieces] + [False]
        end = 0
        for unowned in [at for at in range(len(pieces)) if replying[at] and at not in owners]:
            if unowned >= end:
                start, end = unowned, replying.index(False, unowned)
                while replying[start - 1]:
                    start -= 1
                self._adopt(range(start, end))

    def _adopt(self, reply: range) -> None:
        pieces, owners = self.pieces, self.owners
        known = [at for at in reply if at in owners]
        if not known:
            return
        owner = owners[known[-1]]
        for at in reversed(reply):
            if at in owners:
                owner = owners[at]
            elif pieces[at].kind == "input" or (at > known[-1] and pieces[at].text.strip()):
                self.found.entangled.update(owners[one] for one in known)
            else:
                owners[at] = owner

    def _has_a_reply(self) -> bool:
        """A request for a title opens as its session does, but has none of the replies."""
        replies = [part for part in self.expected if part.message.role == "assistant"]
        return not replies or any(part in self.found.parts for part in replies)


def taken_by(view: View, block: Block) -> list[Message]:
    """The messages of the context that the block stands for."""
    kept = set(block.kept)
    inside = view.history.between(block.first.number, block.last.number)
    return [message for message in inside if message.place == "context" and message not in kept]
