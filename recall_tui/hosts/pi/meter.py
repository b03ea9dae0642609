"""pi keeps a reply's usage in its message, and that of a summary in the summary's entry."""

from recall_tui.core.charges import Charge
from recall_tui.core.content import Json
from recall_tui.core.json_values import count_of, object_of, text_of
from recall_tui.hosts.meter import Meter, seconds


class PiMeter(Meter):
    markers = (b'"usage"',)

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
