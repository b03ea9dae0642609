"""Claude Code repeats a reply's usage in each of its records, and the output grows as it goes."""

import re

from recall_tui.core.charges import Charge
from recall_tui.core.content import Json
from recall_tui.core.json_values import (
    count_of,
    object_of,
    objects_of,
    only,
    text_of,
    texts_of,
    without,
)
from recall_tui.core.times import seconds
from recall_tui.hosts.meter import Meter
from recall_tui.hosts.providers.preamble import Preamble, PreambleText

_INERT = "recall-usage"  # Claude Code passes over a type that it does not know
_CALL_FIELDS = ("requestId", "timestamp", "sessionId", "costUSD")
_REPLY_FIELDS = ("parentUuid", "isSidechain", "message", "type", "uuid", "cwd", "version")


class ClaudeMeter(Meter):
    markers = (b'"usage"',)
    preamble_markers = (b'"attachment"', b'"api-request-shape"')

    def read(self, record: Json) -> list[Charge]:
        if record.get("type") == "progress":  # some versions relay a subagent's replies
            relayed = object_of(object_of(record.get("data")).get("message"))
            return _charges(relayed, aside=True)
        return _charges(record, aside=bool(record.get("isSidechain")))

    def receipt(self, record: Json, block: Json | None, mark: str) -> Json | None:
        if record.get("type") not in ("assistant", _INERT):
            return None
        message = {name: record["message"].get(name) for name in ("model", "id", "usage")}
        message |= {"type": "message", "role": "assistant", "content": []}
        message["stop_sequence"] = mark  # a fork drops the fields that it does not know
        if block is None:
            return {"type": _INERT, "message": message, **only(record, *_CALL_FIELDS)}
        kept = {name: record[name] for name in record if name in (*_CALL_FIELDS, *_REPLY_FIELDS)}
        return kept | {"message": message}

    def read_preamble(self, record: Json, preamble: Preamble) -> None:
        attachment, texts = object_of(record.get("attachment")), preamble.texts
        listing = "" if attachment.get("isInitial") else text_of(record.get("uuid"))
        added, removed = (texts_of(attachment.get(key)) for key in ("addedNames", "removedNames"))
        match attachment.get("type") or record.get("type"):
            case "api-request-shape" if object_of(record.get("shape")).get("tools"):
                preamble.add_prompt("system", record["shape"].get("system"))
                preamble.tools = {name: {} for name, sent in preamble.tools.items() if not sent}
                preamble.add_tools(record["shape"]["tools"])
            case "prompt_snapshot":
                preamble.add_prompt("system", attachment.get("systemPrompt"))
                tools = objects_of(attachment.get("tools"))
                preamble.add_tools([tool.get("schema", tool) for tool in tools])
            case "instructions":
                for file in objects_of(attachment.get("files")):
                    path = text_of(file.get("path"))
                    texts[path] = PreambleText("instructions", path, text_of(file.get("content")))
            case "skill_listing":
                preamble.add_prompt(f"skills {listing}", attachment.get("content"), "skills")
            case "agent_listing_delta":
                preamble.add_prompt(f"agents {listing}", attachment.get("addedLines"), "agents")
            case "deferred_tools_delta":
                preamble.tools = {name: {} for name in added} | without(preamble.tools, *removed)
            case "mcp_instructions_delta":
                for name, text in zip(added, texts_of(attachment.get("addedBlocks")), strict=False):
                    texts[f"server {name}"] = PreambleText(
                        "server", re.sub(r"[^\w-]", "_", name), text
                    )
                for name in removed:
                    texts.pop(f"server {name}", None)


def _charges(record: Json, aside: bool) -> list[Charge]:
    message = object_of(record.get("message"))
    if not (usage := object_of(message.get("usage"))):
        return []
    id = text_of(message.get("id") or record.get("uuid"))
    time, model = seconds(record.get("timestamp")), text_of(message.get("model"))
    charges = [_charge(Charge(id, time, model, aside=aside), usage)]
    # The totals leave out the calls that the provider made to an advisor or to compact.
    for at, step in enumerate(objects_of(usage.get("iterations"))):
        if step.get("type") in ("advisor_message", "compaction"):
            other = Charge(f"{id}:{at}", time, text_of(step.get("model")) or model, aside=True)
            charges.append(_charge(other, step))
    return charges


def _charge(charge: Charge, usage: Json) -> Charge:
    written = count_of(usage.get("cache_creation_input_tokens"))
    for_an_hour = count_of(object_of(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    charge.input = count_of(usage.get("input_tokens"))
    charge.cache_read = count_of(usage.get("cache_read_input_tokens"))
    charge.cache_write_1h = min(written, for_an_hour)
    charge.cache_write_5m = written - charge.cache_write_1h
    charge.output = count_of(usage.get("output_tokens"))
    return charge
