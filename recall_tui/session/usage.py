"""What a session has spent, and why."""

from contextlib import suppress

from recall_tui.core.charges import Charge
from recall_tui.core.errors import RecallError
from recall_tui.core.messages import tally
from recall_tui.session.files import subagent_files
from recall_tui.session.rows import Rows
from recall_tui.session.session import Session
from recall_tui.store.live_state import LiveState
from recall_tui.usage import overhead, report
from recall_tui.usage.charges import gather, recorded_in
from recall_tui.usage.overhead import Overhead, OverheadItem, OverheadSource
from recall_tui.usage.prices import Prices
from recall_tui.usage.report import Output, UsageReport
from recall_tui.usage.totals import Totals, grouped, total

_COSTLIEST_OUTPUTS = 20


def usage_totals(session: Session) -> Totals:
    """The report's, without the work of finding the reasons."""
    prices = Prices(session.settings.prices)
    every = _with_subagents(session, session._state.charges())
    return total(Totals.of(charge, prices.usd(charge)) for charge in every.values())


def usage_report(session: Session) -> UsageReport:
    prices, view, own = Prices(session.settings.prices), session.view, session._state.charges()
    calls = report.own_calls(own)
    every = _with_subagents(session, own)
    priced = {id: Totals.of(charge, prices.usd(charge)) for id, charge in every.items()}
    elsewhere = every.keys() - {charge.id for charge in own}
    changes = [number for number, _ in session._state.plan.ledger.savings]
    rows = Rows(view, session.bodies, session.scale)
    outputs = [
        Output(one.part.id, rows.row(one.part).title, one.tokens, one.calls, one.usd)
        for one in report.resent(view, calls, changes, session.scale, prices)[:_COSTLIEST_OUTPUTS]
    ]
    return UsageReport(
        grouped((charge.model, priced[id]) for id, charge in every.items()),
        total(priced[id] for id in elsewhere), tuple(priced[charge.id] for charge in own),
        tuple(outputs), tuple(report.misses(view.history, own, changes, prices)),
        overhead_of(session),
    )  # fmt: skip


def overhead_of(session: Session) -> Overhead:
    """From the latest steered request; once steering has ended, only if the file lacks it."""
    history = session.history
    meter, live = session._state.reader.format.meter(), LiveState(session.path)
    items = overhead.measure(overhead.in_file(history, meter), meter.server_of)
    source: OverheadSource = "file" if items else "none"
    if (seen := live.overhead()) and (live.presence() or not any(i.tools for i in items)):
        source = "request"
        items = [
            OverheadItem(kind, name, size, tuple(tools)) for kind, name, size, tools, _ in seen
        ]
    system = tally([message for message in history.context if message.role == "system"])
    scale = session.scale
    whole = scale.overhead + scale(system) if scale.overhead else 0
    counted = overhead.with_calls(items, history, session.bodies)
    listed = overhead.completed(counted, scale.per_token, whole)
    return Overhead(source, listed, scale.overhead, scale(system))


def _with_subagents(session: Session, own: list[Charge]) -> dict[str, Charge]:
    every = {charge.id: charge for charge in own}
    for path in subagent_files(session):
        with suppress(RecallError, OSError):  # one that has only just begun, say
            gather(every, recorded_in(path, session._state.blobs))
    return every
