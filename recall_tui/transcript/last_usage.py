"""Lowers the last usage record of a written file, from which a host decides to compact."""

from recall_tui.core.tokens import Scale, Tally
from recall_tui.hosts.base import UsageRecords
from recall_tui.transcript.layout import Layout, OutputRecord

_NEARLY_FULL = 0.6  # of the window; from here on, any saving is worth reporting
_NOTABLY_LESS = 0.9  # of the recorded figure


def correct(layout: Layout, scale: Scale, window: int) -> None:
    """Report the context's size as it is now, if the recorded one is far too high."""
    format, view = layout.reader.format, layout.view
    if not isinstance(format, UsageRecords) or view.saved == Tally():
        return
    if receipt := _closing_receipt(layout):
        now = scale.overhead + scale(view.tally)
        if now < format.meter().read(receipt.current())[0].prompt:
            receipt.data = format.report_usage(receipt.current(), max(1, now))
        return
    replies = (m for m in reversed(view.history.context) if m.usage and not view.compressed(m))
    reply = next(replies, None)
    if reply is None and not any(message.usage for message in view.history.context):
        return
    # A host may keep its figures in records of their own, which outlive a block around the reply.
    figures = []
    for line in reversed(layout.lines):
        if reported := not line.ours and format.read(line.current()).usage:
            figures.append((line, reported))
        if (reply and line.record is reply.record and not line.ours) or (figures and not reply):
            break
    later = view.history.messages[reply.number - 1 :] if reply else []
    since = [m for m in later if m.place == "context" and not view.compressed(m)]
    now = scale.overhead + scale(view.tally.minus(view.tally_of(since)))
    reported = figures[0][1] if figures else 0
    if now < reported * (1.0 if reported > window * _NEARLY_FULL else _NOTABLY_LESS):
        for line, _ in figures:
            line.edited = format.report_usage(line.current(), max(1, now))


def _closing_receipt(layout: Layout) -> OutputRecord | None:
    """In a list, the host takes a receipt after the last visible reply for the last reply."""
    replies = (r for r in reversed(layout.receipts) if r.record.message and not r.record.id)
    if (receipt := next(replies, None)) is None:
        return None
    later = (r for r in reversed(layout.lines) if r.record.index > receipt.record.index)
    reported = any(not r.ours and layout.reader.format.read(r.current()).usage for r in later)
    return None if reported else receipt
