"""A session's recorded calls, read when they are first asked for."""

from collections.abc import Iterable

from recall_tui.core.charges import Charge
from recall_tui.core.history import History, Record
from recall_tui.hosts.jsonl import decode
from recall_tui.hosts.meter import Meter


class ChargeReader:
    """Reads the original records, so what is hidden or abandoned still counts."""

    def __init__(self, history: History, meter: Meter) -> None:
        self.history, self._meter = history, meter
        self._charges: dict[str, Charge] = {}
        self._read = 0
        self._reply = 0  # the first message of a reply whose usage is still to come

    def charges(self) -> list[Charge]:
        """In the order of the file. After an append, only the new records are read."""
        added = self.history.records[self._read :]
        self._read += len(added)
        for record in added:
            self._take(record)
        return list(self._charges.values())

    def _take(self, record: Record) -> None:
        message = record.message
        own = message.number if message and message.role == "assistant" else 0
        if message and message.role in ("user", "summary"):
            self._reply = 0
        self._reply = self._reply or own
        body = record.body()
        if not any(marker in body for marker in self._meter.markers):
            return
        if charges := self._meter.read(decode(body)[0] or {}):
            charges[0].message, self._reply = own or self._reply, 0
            if record.on_path and own:  # in a subagent's own file, its calls are the session's
                charges[0].aside = False
            gather(self._charges, charges)


def gather(known: dict[str, Charge], charges: Iterable[Charge]) -> None:
    """Keeps each call once: where it was first seen, with the fullest counts that it ever had."""
    for charge in charges:
        size = charge.prompt + charge.output
        if (earlier := known.get(charge.id)) is None:
            if size:
                known[charge.id] = charge
        elif size > earlier.prompt + earlier.output:
            charge.time, charge.message = earlier.time, earlier.message
            known[charge.id] = charge
