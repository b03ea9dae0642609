"""Claude Code repeats a reply's usage in each of its records, and the output grows as it goes."""

from recall_tui.core.charges import Charge
from recall_tui.core.content import Json
from recall_tui.core.json_values import count_of, object_of, objects_of, text_of
from recall_tui.hosts.meter import Meter, seconds


class ClaudeMeter(Meter):
    markers = (b'"usage"',)

    def read(self, record: Json) -> list[Charge]:
        if record.get("type") == "progress":  # some versions relay a subagent's replies
            relayed = object_of(object_of(record.get("data")).get("message"))
            return _charges(relayed, aside=True)
        return _charges(record, aside=bool(record.get("isSidechain")))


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
