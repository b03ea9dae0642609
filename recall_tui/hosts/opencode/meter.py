"""OpenCode has a message for each call, and counts the reasoning apart from the output."""

from recall_tui.core.charges import Charge
from recall_tui.core.content import Json
from recall_tui.core.json_values import count_of, object_of, text_of
from recall_tui.core.times import seconds
from recall_tui.hosts.meter import Meter

_OWN_VERBS = ("apply", "plan", "list", "read")  # as in apply_patch


class OpenCodeMeter(Meter):
    markers = (b'"tokens"',)

    def read(self, record: Json) -> list[Charge]:
        info = object_of(record.get("info")) or record  # as a row of its store has it
        if info.get("role") != "assistant":
            return []
        tokens, created = object_of(info.get("tokens")), object_of(info.get("time")).get("created")
        cache, model = object_of(tokens.get("cache")), text_of(info.get("modelID"))
        fresh, output = count_of(tokens.get("input")), count_of(tokens.get("output"))
        read, written = count_of(cache.get("read")), count_of(cache.get("write"))
        if tokens.get("total") != fresh + read + written + output:  # older versions included it
            output += count_of(tokens.get("reasoning"))
        id = f"{created or info.get('id')} {model} {output}"  # a fork gives messages new ids
        aside = info.get("summary") is True
        return [Charge(id, seconds(created), model, fresh, read, written, 0, output, aside)]

    def receipt(self, record: Json, block: Json | None, mark: str) -> Json | None:
        """OpenCode sends no message without parts. The block has taken the first one's id."""
        info = record["info"]
        if block is None:
            return None
        taken = block["info"]["id"]
        id = f"{taken}0" if info.get("id") == taken else info.get("id")
        return {"info": {**info, "id": id, "parentID": taken}, "parts": []}

    def server_of(self, tool: str) -> str:
        server, joined, _ = tool.partition("_")
        return server if joined and server not in _OWN_VERBS else ""
