"""`session.usage`: what a session has spent, and why."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from recall_tui.core.charges import Charge
from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.history import tally
from recall_tui.hosts.providers.preamble import Preamble, of_request
from recall_tui.session.rows import Rows
from recall_tui.session.state import SessionState
from recall_tui.store.live_state import LiveState
from recall_tui.transcript.discovery import lookup
from recall_tui.usage import overhead, report
from recall_tui.usage.charges import gather, recorded_in
from recall_tui.usage.overhead import Overhead, OverheadItem, OverheadSource
from recall_tui.usage.prices import Prices
from recall_tui.usage.report import Output, UsageReport
from recall_tui.usage.totals import Totals, grouped, total

_COSTLIEST_OUTPUTS = 20


class SessionUsage:
    def __init__(self, state: SessionState) -> None:
        self._state = state
        self._noted: Preamble | None = None

    @property
    def prices(self) -> Prices:
        return Prices(self._state.settings.prices)

    def totals(self) -> Totals:
        """The report's, without the work of finding the reasons."""
        prices, every = self.prices, self._with_subagents(self._state.charges())
        return total(Totals.of(charge, prices.usd(charge)) for charge in every.values())

    def report(self) -> UsageReport:
        state, prices, view, own = self._state, self.prices, self._state.view, self._state.charges()
        calls = report.own_calls(own)
        every = self._with_subagents(own)
        priced = {id: Totals.of(charge, prices.usd(charge)) for id, charge in every.items()}
        elsewhere = every.keys() - {charge.id for charge in own}
        changes = [number for number, _ in state.plan.ledger.savings]
        rows = Rows(view, state.bodies, state.scale)
        outputs = [
            Output(one.part.id, rows.row(one.part).title, one.tokens, one.calls, one.usd)
            for one in report.resent(view, calls, changes, state.scale, prices)[:_COSTLIEST_OUTPUTS]
        ]
        return UsageReport(
            grouped((charge.model, priced[id]) for id, charge in every.items()),
            total(priced[id] for id in elsewhere), tuple(priced[charge.id] for charge in own),
            tuple(outputs), tuple(report.misses(view.history, calls, changes, prices)),
            self.overhead(),
        )  # fmt: skip

    def overhead(self) -> Overhead:
        """From the latest request under a proxy; once that has ended, only if the file lacks it."""
        state, history = self._state, self._state.history
        meter, live = state.reader.format.meter(), LiveState(state.path)
        items = overhead.measure(overhead.in_file(history, meter), meter.server_of)
        source: OverheadSource = "file" if items else "none"
        if (seen := live.overhead()) and (live.presence() or not any(i.tools for i in items)):
            source = "request"
            items = [
                OverheadItem(kind, name, size, tuple(tools)) for kind, name, size, tools, _ in seen
            ]
        system = tally([message for message in history.context if message.role == "system"])
        whole = state.scale.overhead + state.scale(system)
        counted = overhead.with_calls(items, history, state.bodies)
        return Overhead(source, overhead.completed(counted, state.scale.per_token, whole))

    def note_request(self, body: Json) -> None:
        """For a proxy: keep the names and sizes of what the request has before its conversation."""
        if (preamble := of_request(body)) != self._noted and preamble.tools:
            self._noted = preamble
            items = overhead.measure(preamble, self._state.reader.format.meter().server_of)
            with suppress(RecallError):  # failing to save statistics must not block a request
                LiveState(self._state.path).save_overhead([astuple(item) for item in items])

    def subagent_files(self) -> Iterator[Path]:
        state, about = self._state, self._state.history.about
        listed = state.reader.host.subagent_files(state.path.resolve(), about.session_id)
        folders = {state.path.stem, about.session_id}
        files = {path for path in listed.values() if folders.intersection(path.parts[-6:-1])}
        for call in (call for same_id in state.history.calls.values() for call in same_id):
            files.update(filter(None, [lookup.transcript_of(state.reader, call)]))
        yield from sorted(files - {state.path.resolve()})

    def _with_subagents(self, own: list[Charge]) -> dict[str, Charge]:
        every = {charge.id: charge for charge in own}
        for path in self.subagent_files():
            with suppress(RecallError, OSError):  # one that has only just begun, say
                gather(every, recorded_in(path, self._state.blobs))
        return every
