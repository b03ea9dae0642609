"""Gemini CLI counts cached tokens within the input, and thoughts apart from the output."""

from recall_tui.core.charges import Charge
from recall_tui.core.content import Json
from recall_tui.core.json_values import count_of, object_of, text_of
from recall_tui.core.times import seconds
from recall_tui.hosts.meter import Meter


class GeminiMeter(Meter):
    markers = (b'"tokens"',)

    def read(self, record: Json) -> list[Charge]:
        if not (tokens := object_of(record.get("tokens"))):
            return []
        prompt = count_of(tokens.get("input")) + count_of(tokens.get("tool"))
        read = min(prompt, count_of(tokens.get("cached")))
        output = count_of(tokens.get("output")) + count_of(tokens.get("thoughts"))
        id, model = text_of(record.get("id")), text_of(record.get("model"))
        return [
            Charge(id, seconds(record.get("timestamp")), model, prompt - read, read, 0, 0, output)
        ]
