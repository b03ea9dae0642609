"""A `.jsonl` session, which is a log of updates, read and written as the list that they add up to.

A message is written again whenever it changes. `$patch` edits, removes and reorders messages,
`$rewindTo` drops the latest ones, and `$set` changes the header.

So one message may have copies on many lines, and none of the host's lines is edited. A write
appends updates of our own instead, in place of those that an earlier write appended.
"""

import io
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import BinaryIO

from recall_tui.core.content import Json
from recall_tui.core.json_values import (
    loads,
    object_of,
    objects_of,
    only,
    rounded,
    text_of,
    texts_of,
    without,
)
from recall_tui.hosts.gemini.format import (
    REMOVED,
    SUMMARY,
    by_call,
    id_of,
    other_parts,
    parts_of,
    result_of,
    spoken,
)
from recall_tui.hosts.jsonl import JsonLines, Memory, Raw, encode, records_in
from recall_tui.hosts.storage import Archive, Container, Origin, Unpacked

# The field that marks a record as ours. In a `$patch`, it says why each message is removed.
OURS = "recallUpdate"
HIDDEN = "hidden"  # the reason for a message that one of our blocks stands for
_THANKS = "Got it. Thanks for the additional context!"  # what the host replies to its summary

_LONGEST_HEADER = 16 << 10
_HEADER_FIELDS = ("sessionId", "projectHash", "summary")


class Conversation:
    """The state that a log describes, found by replaying its records as the host does."""

    def __init__(self) -> None:
        self.header: Json = {}
        self.messages: dict[str, Json] = {}  # in order, with those that the host has removed
        self.removed: dict[str, str] = {}  # why each of those was: "rewound" or "compacted"

    def apply(self, record: Json) -> None:
        if isinstance(target := record.get("$rewindTo"), str):
            present = self.present()
            dropped = present[present.index(target) :] if target in present else present
            self.removed |= dict.fromkeys(dropped, "rewound")
        elif isinstance(patch := record.get("$patch"), dict):
            self._patch(patch, object_of(record.get(OURS)))
        elif isinstance(record.get("id"), str):
            self._put(record)
        elif isinstance(fields := record.get("$set"), dict):
            self._set(fields)
        elif "projectHash" in record:
            self._set(record)

    def present(self) -> list[str]:
        return [id for id in self.messages if id not in self.removed]

    def responses(self) -> dict[str, list[str]]:
        """By a reply's id, the user's messages in which the host sends its calls' results."""
        found: dict[str, list[str]] = {}
        # By a call's id, the latest reply that made it: among all (False) and those present (True).
        askers: dict[tuple[str, bool], str] = {}
        for id, message in self.messages.items():
            present = id not in self.removed
            if message.get("type") == "gemini":
                for call in _calls(message):
                    askers[id_of(call), False] = askers[id_of(call), present] = id
            elif message.get("type") == "user":
                answered = by_call(parts_of(message.get("content")))
                if reply := next(filter(None, (askers.get((c, present)) for c in answered)), None):
                    found.setdefault(reply, []).append(id)
        return found

    def simplified(self) -> dict[str, Json]:
        """The messages as a `.json` session has them: each reply holds its own results."""
        responses = self.responses()
        folded = {id for ids in responses.values() for id in ids}
        simple = {}
        for id, message in self.messages.items():
            if message.get("type") == "gemini":
                ids = responses.get(id, ())
                sent = [one for one in ids if one not in self.removed or id in self.removed]
                message = _with_results(message, [self.messages[one] for one in sent])
            if id not in folded:
                removal = {REMOVED: self.removed[id]} if id in self.removed else {}
                simple[id] = message | removal
        return simple

    def _put(self, message: Json) -> None:
        id = message["id"]
        if self.removed.pop(id, None):
            del self.messages[id]  # it comes back at the end
        self.messages[id] = without(message, OURS)

    def _set(self, fields: Json) -> None:
        self.header |= without(fields, "messages")
        if isinstance(fields.get("messages"), list):
            listed = [m for m in objects_of(fields["messages"]) if isinstance(m.get("id"), str)]
            for message in listed:
                self._put(message)
            ids = [message["id"] for message in listed]
            self._remove(self.messages.keys() - set(ids), {})
            self._reorder(ids)

    def _patch(self, patch: Json, reasons: Json) -> None:
        for update in (patch, *objects_of(patch.get("updates"))):
            id = text_of(update.get("id"))
            if id in self.messages and id not in self.removed:
                self.messages[id] = _updated(self.messages[id], update)
        self._remove(texts_of(patch.get("removeIds")), reasons)
        if "orderIds" in patch:
            self._reorder(texts_of(patch["orderIds"]))

    def _remove(self, ids: Iterable[str], reasons: Json) -> None:
        """The host compacts by adding its summary, and then removing all that came before."""
        removing = self.messages.keys() & set(ids)
        if not removing:
            return
        added = list(takewhile(lambda id: id not in removing, reversed(self.present())))
        compacts = len(added) > 1 and spoken(self.messages[added[-2]].get("content")) == _THANKS
        if compacts and not reasons:
            self.messages[added[-1]] = self.messages[added[-1]] | {SUMMARY: True}
        for id in removing:
            if reasons.get(id) == HIDDEN:
                del self.messages[id]
                self.removed.pop(id, None)
            else:
                usual = self.removed.get(id, "compacted" if compacts else "rewound")
                self.removed[id] = text_of(reasons.get(id)) or usual

    def _reorder(self, ids: list[str]) -> None:
        """Those not listed come first. A removed one stays behind the message that it followed."""
        ranks = {id: rank for rank, id in enumerate(ids)}
        rank = -1
        for id in self.messages:
            rank = ranks[id] = ranks.get(id, rank if id in self.removed else -1)
        self.messages = dict(sorted(self.messages.items(), key=lambda item: ranks[item[0]]))


def _updated(message: Json, update: Json) -> Json:
    message = message | only(update, "content")
    results = {id_of(c): c["result"] for c in objects_of(update.get("toolCalls")) if "result" in c}
    if results and (calls := objects_of(message.get("toolCalls"))):
        message["toolCalls"] = [
            call | {"result": results[id_of(call)]} if id_of(call) in results else call
            for call in calls
        ]
    return message


def _calls(reply: Json) -> list[Json]:
    """Calls among the content's parts are the ones sent. `toolCalls` adds what the screen shows."""
    listed = objects_of(reply.get("toolCalls"))
    sent = [
        object_of(p["functionCall"]) for p in parts_of(reply.get("content")) if "functionCall" in p
    ]
    shown = {id_of(call): call for call in listed}
    return [shown.get(id_of(call), {}) | call for call in sent] or listed


def _with_results(reply: Json, responses: list[Json]) -> Json:
    results = by_call([part for one in responses for part in parts_of(one.get("content"))])
    calls = []
    for call in _calls(reply):
        result = results.get(id_of(call)) or result_of(call)
        calls.append(call | {"result": result} if result else call)
    text, others = spoken(reply.get("content")), other_parts(reply)
    reply = reply | {"content": [*parts_of(text), *others] if others else text}
    return reply | {"toolCalls": calls} if calls else reply


class UpdateLog(Container):
    only_appends = True

    def recognises(self, file: BinaryIO) -> bool:
        lines = file.read(_LONGEST_HEADER).split(b"\n")
        found = (
            one[2] for line in lines if b"projectHash" in line for one in records_in(line, _never)
        )
        return any("projectHash" in header and "messages" not in header for header in found)

    def unpack(self, stored: bytes) -> Unpacked:
        """An array, so that the records in the blobs of a pruned `.json` session fit into it."""
        lines, conversation, problems = JsonLines(), Conversation(), []
        written: dict[str, Origin] = {}  # by a message's id, the last line that holds it whole
        for raw in _split(stored, lines):
            conversation.apply(raw.data)
            listed = objects_of(object_of(raw.data.get("$set")).get("messages"))
            for message in listed or [raw.data]:
                written[text_of(message.get("id"))] = Origin(raw.line, raw.bad_text)
            problems += lines.faults(raw.prefix, raw.line, between=True)
        problems += lines.faults(lines.tail, lines.tail_line, between=False)
        header = {name: conversation.header.get(name) for name in _HEADER_FIELDS}
        messages, responses = conversation.simplified(), conversation.responses()
        origins = {2: Origin(1, False)}  # the array has its bracket, the header, then the messages
        for line, id in enumerate(messages, 3):
            own = [written.get(one, origins[2]) for one in (id, *responses.get(id, ()))]
            origins[line] = next((one for one in own if one.bad_text), own[0])
        records = (header, *messages.values())
        array = b"[\n" + b",\n".join(map(encode, records)) + b"\n]\n"
        return Unpacked(array, problems=tuple(problems), origins=origins)

    def pack(self, records: bytes, stored: bytes, archive: Archive) -> bytes:
        return with_updates(records, stored)


def with_updates(records: bytes, stored: bytes) -> bytes:
    """The stored log, with updates of ours that make it add up to `records`.

    A line of ours has its line end before it, so that removing both gives the host's bytes back.
    """
    raws, conversation = list(_split(stored, JsonLines())), Conversation()
    pieces = []
    for raw in raws:
        if OURS in raw.data:
            pieces.append(raw.prefix.removesuffix(b"\n").removesuffix(b"\r"))
        else:
            conversation.apply(raw.data)
            pieces += [raw.prefix, stored[raw.start : raw.end]]
    wanted = {record["id"]: record for record in loads(records)[1:]}
    pieces += [b"\n" + encode({OURS: {}} | update) for update in _updates(conversation, wanted)]
    return b"".join([*pieces, stored[raws[-1].end :]])


def _split(content: bytes, lines: JsonLines) -> Iterator[Raw]:
    return lines.split(io.BytesIO(content), Memory(content), _never)


def _never(record: Json) -> bool:
    """The host skips a damaged line whole, so no record is recovered from inside one."""
    return False


def _updates(conversation: Conversation, wanted: dict[str, Json]) -> Iterator[Json]:
    """The records that turn the conversation into the wanted one. Each is applied to it too."""
    current, responses = conversation.simplified(), conversation.responses()
    reasons = {
        one: HIDDEN for id in current if id not in wanted for one in (id, *responses.get(id, ()))
    }
    for id, message in wanted.items():
        # The blobs of version 0.1 hold rounded numbers, which must not replace the host's own.
        if message == current.get(id) or rounded(message) == rounded(current.get(id)):
            continue
        earlier = responses.pop(id, [])
        stored = _stored(message, conversation.messages.get(id, {}), earlier[:1])
        for record in stored:
            conversation.apply(record)
            yield record
        responses[id] = [record["id"] for record in stored[1:]]
        reasons |= {one: HIDDEN for one in earlier if one not in responses[id]}
        if REMOVED in message:
            reasons |= {record["id"]: message[REMOVED] for record in stored}
    order = [one for id in wanted for one in (id, *responses.get(id, ()))]
    patch = {"removeIds": list(reasons)} if reasons else {}
    if order != [id for id in conversation.messages if reasons.get(id) != HIDDEN]:
        patch["orderIds"] = order
    if patch:
        yield {"$patch": patch, OURS: reasons}


def _stored(message: Json, earlier: Json, response_ids: list[str]) -> list[Json]:
    """The message, and the one that sends its results, in the form that the host gives them when
    it resumes. It then has nothing to patch, and so makes no copies of our pointers."""
    message = without(message, REMOVED)
    if message.get("type") != "gemini":
        return [message]
    calls = objects_of(message.get("toolCalls"))
    results = [part for call in calls for part in parts_of(call.get("result"))]
    message["content"] = [
        *map(_thought_part, objects_of(message.get("thoughts"))),
        *parts_of(message.get("content")),
        *(_call_part(call, earlier) for call in calls),
    ]
    if not (results and response_ids):
        return [message]
    message["toolCalls"] = [
        call | {"result": results} if call.get("result") else call for call in calls
    ]
    response = {"id": response_ids[0], "timestamp": message.get("timestamp"), "type": "user"}
    return [message, response | {"content": results}]


def _thought_part(thought: Json) -> Json:
    subject, text = text_of(thought.get("subject")), text_of(thought.get("description"))
    return {"text": f"**{subject}** {text}" if subject else text, "thought": True}


def _call_part(call: Json, earlier: Json) -> Json:
    """A call keeps its thought signature, which stands beside it in its part."""
    parts = parts_of(earlier.get("content"))
    old = next((p for p in parts if id_of(object_of(p.get("functionCall"))) == id_of(call)), {})
    return old | {"functionCall": only(call, "id", "name", "args")}
