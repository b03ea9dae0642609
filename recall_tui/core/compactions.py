"""What a host's own compaction leaves in the context: its summary, and the run that it keeps.

A compaction either keeps all from some record on, or preserves a run that it names in full. A host
puts a preserved run back after the summary as it loads the file, whatever the parent links say.
"""

from recall_tui.core.history import History
from recall_tui.core.messages import Record

_SUMMARY_WITHIN = 50  # records after the start of a compaction


def split(history: History, thread: list[Record]) -> tuple[list[Record], list[Record]]:
    """The latest compaction through its summary, and then the run that it kept and all since."""
    at = next((at for at in reversed(range(len(thread))) if thread[at].cut), None)
    if at is None:
        return [], thread
    record, after = thread[at], thread[at:]
    roles = [one.message and one.message.role for one in after[:_SUMMARY_WITHIN]]
    end = roles.index("summary") + 1 if "summary" in roles else 1
    opening, since = after[:end], after[end:]
    if not (record.cut and record.cut.preserves):
        start = _first_kept(history, record)
        return opening, [r for r in thread[:at] if r.index >= start and not r.cut] + since
    run = preserved(history, record)
    resumed_from = next((history.by_id.get(r.parent or "") for r in since if r.id), None)
    if resumed_from in run:  # the person may have rewound into the run
        run = run[: run.index(resumed_from) + 1]
    if run and not record.cut.listed:  # the run's parallel calls, on side branches
        run += [r for r in thread[:at] if run[0].index < r.index < run[-1].index]
    if record.cut.anchor == record.id:  # only the end of the conversation was summarised
        return _in_file_order([*run, *opening]), since
    return opening, _in_file_order([*run, *since])


def preserved(history: History, record: Record) -> list[Record]:
    """The run that a compaction names. If a record of it is missing, the host keeps none."""
    cut = record.cut
    if cut is None or not cut.preserves:
        return []
    if cut.listed:
        found = [history.by_id[id] for id in cut.listed if id in history.by_id]
        return found if len(found) == len(cut.listed) else []
    run: dict[Record, None] = {}
    link = history.by_id.get(cut.keeps_to or "")
    while link and link not in run:
        run[link] = None
        if link.id == cut.keeps_from:
            return list(reversed(run))
        link = history.by_id.get(link.parent or "")
    return []


def rejoin(
    history: History, compaction: Record, record: Record, parent: Record | None
) -> Record | None:
    """The parent that the host gives `record` if its link skips a compaction that preserves a run.

    None if the link does not skip it.
    """
    cut = compaction.cut
    assert cut
    skips = parent.index < compaction.index if parent else record.id == cut.keeps_from
    if not skips:
        return None
    anchor = history.by_id.get(cut.anchor or "")
    return anchor if anchor and compaction.index < anchor.index < record.index else compaction


def reaches_before(history: History, compaction: Record, record: Record) -> bool:
    """Whether the host follows this record's parent link to find what the compaction keeps."""
    cut = compaction.cut
    return not (cut and cut.preserves) and _first_kept(history, compaction) < record.index


def _first_kept(history: History, record: Record) -> int:
    kept = record.cut.keeps_from if record.cut else None
    if isinstance(kept, int):
        return kept
    return history.by_id.get(kept or "", record).index


def _in_file_order(records: list[Record]) -> list[Record]:
    return sorted(set(records), key=lambda record: record.index)
