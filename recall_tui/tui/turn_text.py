"""A turn's outcome, and a pause, in one line."""

from rich.text import Text

from recall_tui.core.plain_text import without_markdown
from recall_tui.core.tokens import short
from recall_tui.core.wording import duration, local_time
from recall_tui.store.masking import masked_line
from recall_tui.tui.text import MUTED, count, dotted
from recall_tui.tui.timeline.outcomes import ChangedLines, TurnOutcome
from recall_tui.tui.timeline.turns import Pause

_VERDICT_STYLES = {"tests passed": "green", "last test passed": "green", "tests failed": "red"}


def outcome_line(outcome: TurnOutcome | None, with_reply: bool = True) -> Text:
    """None is one that is still being worked out."""
    if outcome is None:
        return Text("…", MUTED)
    calls, files = outcome.tools.total(), len(outcome.files)
    changed = Text.assemble((f"{count(files, 'file')} ", MUTED), changed_lines(outcome.lines))
    changed.rstrip()
    commits = len(outcome.commits)
    reply = masked_line(without_markdown(outcome.reply))
    facts = [
        Text(count(calls, "call") if calls else "", MUTED),
        changed if files else "",
        Text(outcome.verdict, _VERDICT_STYLES.get(outcome.verdict, MUTED)),
        Text(count(commits, "commit") if commits else "", "magenta"),
        Text("goes on below" if outcome.goes_on else "", MUTED),
    ]
    said = Text(f"“{reply}”" if reply and with_reply else "", f"italic {MUTED}")
    return dotted([*facts, said]) or Text("no calls", MUTED)


def changed_lines(lines: ChangedLines) -> Text:
    added = Text(f"+{lines.added:,}" if lines.added else "", "green")
    removed = Text(f"−{lines.removed:,}" if lines.removed else "", "red")
    both = Text(" ").join(filter(None, (added, removed)))
    return both if lines.complete or not both else Text.assemble(("≥", MUTED), both)


def pause_line(pause: Pause, uncached: int) -> Text:
    days = [local_time(m.time, "%a %-d %b") for m in (pause.before, pause.turn.first)]
    later = f"{duration(pause.seconds)} later" + (f", {days[1]}" if days[0] != days[1] else "")
    cache = f"{short(uncached)} not read from the cache" if uncached else ""
    return Text.assemble(("┄ ", MUTED), dotted([later, cache], f"italic {MUTED}"))
