"""pi keeps a reply's usage in its message, and that of a summary in the summary's entry."""

from recall_tui.core.charges import Charge
from recall_tui.core.content import Json
from recall_tui.core.json_values import count_of, object_of, objects_of, only, text_of
from recall_tui.core.times import seconds
from recall_tui.hosts.meter import Meter
from recall_tui.hosts.providers.preamble import Preamble

ENVELOPE = ("id", "parentId", "timestamp")  # an entry's fields around its message
_REPLY_FIELDS = ("api", "provider", "model", "responseModel", "usage", "timestamp")


class PiMeter(Meter):
    markers = (b'"usage"',)
    preamble_markers = (b'"system"',)

    def __init__(self) -> None:
        self._model = ""

    def read(self, record: Json) -> list[Charge]:
        message = object_of(record.get("message"))
        holder = message or record
        if not (usage := object_of(holder.get("usage"))):
            return []
        is_reply = message.get("role") == "assistant"
        model = text_of(holder.get("model")) or self._model
        self._model = model if is_reply else self._model
        stamp, written = record.get("timestamp"), count_of(usage.get("cacheWrite"))
        for_an_hour = min(written, count_of(usage.get("cacheWrite1h")))
        # Migration and forks give entries new ids, but keep both of their time stamps.
        charge = Charge(
            f"{stamp} {message.get('timestamp')} {usage.get('output')}", seconds(stamp), model,
            count_of(usage.get("input")), count_of(usage.get("cacheRead")),
            written - for_an_hour, for_an_hour, count_of(usage.get("output")), aside=not is_reply,
        )  # fmt: skip
        return [charge]

    def receipt(self, record: Json, block: Json | None, mark: str) -> Json | None:
        """pi sends no empty reply and shows none, unless it is marked as aborted or failed."""
        message = object_of(record.get("message"))
        envelope = only(record, *ENVELOPE)
        if message.get("role") != "assistant":
            holder = message or record
            named = {name: holder.get(name, "") for name in ("provider", "model")}
            return {
                "type": "usage",
                **envelope,
                "kind": "recall",
                **named,
                "usage": holder["usage"],
            }
        kept = only(message, *_REPLY_FIELDS)
        reply = {"role": "assistant", "content": [], **kept, "stopReason": "stop"}
        return {"type": "message", **envelope, "message": reply}

    def read_preamble(self, record: Json, preamble: Preamble) -> None:
        """The first system message has it all, and later ones what has changed."""
        message = object_of(record.get("message"))
        if message.get("role") == "system":
            preamble.add_prompt(text_of(record.get("id")), message.get("content"))
            for name, section in object_of(message.get("sections")).items():
                preamble.add_prompt(name, section)
            for tool in objects_of(message.get("toolsRemoved")):
                preamble.tools.pop(text_of(tool.get("name")), None)
            preamble.add_tools(message.get("toolsAdded"))
