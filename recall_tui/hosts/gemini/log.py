"""A `.jsonl` session, which is a log of updates, read and written as the list that they add up to.

One message may have copies on many lines, so none of the host's lines is ever edited. A write
appends updates of our own instead, in place of those that an earlier write appended.
"""

import io
from collections.abc import Iterator
from typing import BinaryIO

from recall_tui.core.content import Json
from recall_tui.core.json_values import loads, object_of, objects_of, only, text_of, without
from recall_tui.hosts.gemini.conversation import HIDDEN, OURS, Conversation
from recall_tui.hosts.gemini.format import REMOVED
from recall_tui.hosts.gemini.parts import id_of, parts_of
from recall_tui.hosts.jsonl import JsonLines, Memory, Raw, encode, records_in
from recall_tui.hosts.storage import Archive, Container, Unpacked

_LONGEST_HEADER = 16 << 10
_HEADER_FIELDS = ("sessionId", "projectHash", "summary")


class UpdateLog(Container):
    def recognises(self, file: BinaryIO) -> bool:
        lines = file.read(_LONGEST_HEADER).split(b"\n")
        found = (
            one[2] for line in lines if b"projectHash" in line for one in records_in(line, _never)
        )
        return any("projectHash" in header and "messages" not in header for header in found)

    def unpack(self, stored: bytes) -> Unpacked:
        """An array, so that the records in the blobs of a pruned `.json` session fit into it."""
        lines, conversation, problems = JsonLines(), Conversation(), []
        for raw in _split(stored, lines):
            conversation.apply(raw.data)
            problems += lines.faults(raw.prefix, raw.line, between=True)
        problems += lines.faults(lines.tail, lines.tail_line, between=False)
        header = {name: conversation.header.get(name) for name in _HEADER_FIELDS}
        records = (header, *conversation.simplified().values())
        array = b"[\n" + b",\n".join(map(encode, records)) + b"\n]\n"
        return Unpacked(array, problems=tuple(problems))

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
        if message == current.get(id):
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
