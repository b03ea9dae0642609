"""DSH keeps a reply's usage in the reply's event."""

from recall_tui.core.charges import Charge
from recall_tui.core.content import Json
from recall_tui.core.json_values import count_of, object_of, text_of
from recall_tui.core.times import seconds
from recall_tui.hosts.meter import Meter
from recall_tui.hosts.providers.preamble import Preamble

INPUT_USAGE = ("inputTokens", "cacheReadTokens", "cacheWriteTokens")


class DshMeter(Meter):
    markers = (b'"usage"',)
    preamble_markers = (b'"request/header"', b'"agent-instructions"', b'"skill-catalog"')

    def read(self, record: Json) -> list[Charge]:
        data = object_of(record.get("data"))
        is_reply = record.get("type") == "assistant/message"
        usage = object_of(data.get("usage"))
        if not usage or not (is_reply or record.get("type") == "compaction/summary"):
            return []
        source = object_of(object_of(data.get("message")).get("source")) or data
        id, time = f"{record.get('seq')}@{record.get('time')}", seconds(record.get("time"))
        fresh, read, written = (count_of(usage.get(name)) for name in INPUT_USAGE)
        model, output = text_of(source.get("model")), count_of(usage.get("outputTokens"))
        return [Charge(id, time, model, fresh, read, written, 0, output, aside=not is_reply)]

    def read_preamble(self, record: Json, preamble: Preamble) -> None:
        data = object_of(record.get("data"))
        if header := object_of(data.get("header")):
            preamble.add_prompt("system", header.get("system"))
            preamble.tools = {}
            preamble.add_tools(header.get("tools"))
        elif kind := text_of(object_of(data.get("source")).get("kind")):
            preamble.add_prompt(kind, data.get("content"), "message")
