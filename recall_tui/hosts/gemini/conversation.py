"""The state that a `.jsonl` session describes, found by replaying its records as the host does.

A message is written again whenever it changes. `$patch` edits, removes and reorders messages,
`$rewindTo` drops the latest ones, and `$set` changes the header.
"""

from collections.abc import Iterable
from itertools import takewhile

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, objects_of, only, text_of, texts_of, without
from recall_tui.hosts.gemini.format import REMOVED, SUMMARY
from recall_tui.hosts.gemini.parts import by_call, id_of, parts_of, result_of, spoken

# The field that marks a record as ours. In a `$patch`, it says why each message is removed.
OURS = "recallUpdate"
HIDDEN = "hidden"  # the reason for a message that one of our blocks stands for
_THANKS = "Got it. Thanks for the additional context!"  # what the host replies to its summary


class Conversation:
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
    reply = reply | {"content": spoken(reply.get("content"))}
    return reply | {"toolCalls": calls} if calls else reply
