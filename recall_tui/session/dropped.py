"""What each of the host's compactions took out of the context."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Literal

from recall_tui.core import compactions
from recall_tui.core.messages import Message, Part, Record, tally
from recall_tui.core.paths import file_key, relative
from recall_tui.core.tokens import short
from recall_tui.core.wording import counted
from recall_tui.session.rows import Rows, slots
from recall_tui.store.masking import masked_line
from recall_tui.transcript import touches
from recall_tui.transcript.commands import is_read_only
from recall_tui.transcript.events import CommandRun, EventLog, FileEdit
from recall_tui.transcript.unseen_changes import names

ItemKind = Literal["user", "file", "failure", "pin"]

NOUNS: dict[ItemKind, str] = {
    "pin": "pinned row", "user": "request", "failure": "failed run", "file": "edited file",
}  # fmt: skip
_WORD = re.compile(r"\w+")
_PATH = re.compile(r"[\w./@+-]*\w")
_QUOTED_WORDS = 40  # of a longer message, so many count as quoting it
_FEWEST_WORDS = 3  # fewer may be in a summary by chance, and so need quotation marks


@dataclass(frozen=True, slots=True, eq=False)
class Compaction:
    """A compaction. Its sizes include the system prompt and tools, as the provider reports them."""

    summary: Message
    before: int
    after: int
    gone: list[Message]


@dataclass(frozen=True, slots=True, eq=False)
class DroppedItem:
    slot: Message | Part  # of a file, its last edit
    kind: ItemKind
    in_summary: bool | None  # None where the summary is encrypted
    path: str = ""

    def title(self, rows: Rows) -> str:
        return masked_line(self.path) or rows.row(self.slot).title


def compactions_of(rows: Rows) -> list[Compaction]:
    """Oldest first. Those on a branch that was rewound are left out."""
    history = rows.view.history
    thread = [r for r in history.records if r.on_path or _is_placed(r.message)]
    cuts = [at for at, record in enumerate(thread) if record.cut]
    sent = thread[: cuts[0]] if cuts else []
    found: list[Compaction] = []
    for start, end in pairwise([*cuts, len(thread)]):
        opening, rest = compactions.split(history, [*sent, *thread[start:end]])
        before, now = _messages(sent), _messages([*opening, *rest])
        sent = sorted({*opening, *rest}, key=lambda record: record.index)
        new = (record.message for record in thread[start:end])  # a reset's summary is not sent
        if not (summary := next((m for m in new if m and m.role == "summary"), None)):
            continue
        staying = set(now)
        gone = [m for m in before if m not in staying and m.place == "compacted"]
        since = found[-1].summary.number if found else 0
        sizes = _size_before(rows, before, since), _size_after(rows, now, summary)
        found.append(Compaction(summary, *sizes, gone))
    return found


def compaction_at(rows: Rows, summary: Message) -> Compaction | None:
    return next((one for one in compactions_of(rows) if one.summary is summary), None)


def items_of(rows: Rows, compaction: Compaction) -> list[DroppedItem]:
    """Those that the summary does not name come first."""
    summary = _Summary(rows, compaction.summary)
    log = touches.event_log(rows.view.history, rows.bodies)
    items: list[DroppedItem] = []
    files: dict[str, DroppedItem] = {}
    for slot in slots(compaction.gone):
        if isinstance(slot, Message | Part):
            for item in _items_in(rows, log, summary, slot):
                if item.kind == "file":
                    files[file_key(item.path)] = item
                else:
                    items.append(item)
    order = list(NOUNS)
    return sorted(
        [*items, *files.values()], key=lambda i: (bool(i.in_summary), order.index(i.kind))
    )


def headline(compaction: Compaction, items: Sequence[DroppedItem]) -> str:
    """Such as "compacted 167K → 25K, dropping 3 requests, 1 failed run"."""
    kinds = Counter(item.kind for item in items)
    said = ", ".join(counted(kinds[kind], noun) for kind, noun in NOUNS.items() if kinds[kind])
    sizes = f"{short(compaction.before)} → {short(compaction.after)}"
    return f"compacted {sizes}, dropping {said or 'no request, edit, failed run or pin'}"


def by_mention(items: Sequence[DroppedItem]) -> dict[str, list[DroppedItem]]:
    """The items under headings that say what the summary has of them."""
    headings = {
        False: "not quoted or named in the summary",
        None: "perhaps in the summary, which is encrypted",
        True: "quoted or named in the summary",
    }
    groups = {text: [i for i in items if i.in_summary is named] for named, text in headings.items()}
    return {heading: group for heading, group in groups.items() if group}


class _Summary:
    def __init__(self, rows: Rows, message: Message) -> None:
        contents = rows.bodies.contents(message)
        self._texts = [content.text.strip() for content in contents]
        self._text = "\n".join(self._texts)
        self._words = f" {' '.join(_WORD.findall(self._text.casefold()))} "
        self._paths: dict[str, set[str]] = {}  # by the file's name
        for path in (found.lstrip("/").removeprefix("./") for found in _PATH.findall(self._text)):
            self._paths.setdefault(path.rpartition("/")[2], set()).add(path)
        self._absent = None if any(one.kind == "thinking" for one in contents) else False

    def quotes(self, said: str) -> bool | None:
        said = said.strip()
        words = _WORD.findall(said.casefold())[:_QUOTED_WORDS]
        if len(words) >= _FEWEST_WORDS:
            return f" {' '.join(words)} " in self._words or self._absent
        marked = (f"{marks[0]}{said}{marks[1]}" for marks in ('""', "“”", "''", "``"))
        is_quoted = said in self._texts or any(one in self._text for one in marked)
        return bool(said and is_quoted) or self._absent

    def names(self, *wanted: str) -> bool | None:
        return any(name and names(self._text, name) for name in wanted) or self._absent

    def names_file(self, path: str) -> bool | None:
        """`mod.rs` names `src/mod.rs`, and `tests/mod.rs` does not."""
        return any(
            f"/{path}".endswith(f"/{said}") or said.endswith(f"/{path}")
            for said in self._paths.get(touches.file_name(path), ())
        ) or (self.names(path) if " " in path else self._absent)


def _items_in(
    rows: Rows, log: EventLog, summary: _Summary, slot: Message | Part
) -> Iterator[DroppedItem]:
    pins = rows.view.pins
    if isinstance(slot, Message):
        is_pinned = bool(pins.all and pins.on_message(slot))
        if slot.role == "user" or is_pinned:
            passages = list(rows.bodies.passages([slot]))
            said = "\n".join(p.said for p in passages).strip() or rows.bodies.text(slot)
            yield DroppedItem(slot, "user" if slot.role == "user" else "pin", summary.quotes(said))
        return
    if not (call := slot.call) or slot is not call.output:
        return
    if call.said:
        yield DroppedItem(slot, "user", summary.quotes(call.said))
    events = log.of(call)
    runs = [event.run for event in events if isinstance(event, CommandRun)]
    for edit in (event.edit for event in events if isinstance(event, FileEdit)):
        path = relative(edit.path, rows.view.history.about.cwd)
        yield DroppedItem(slot, "file", summary.names_file(path), path)
    for run in [run for run in runs if run.outcome == "failed" and not is_read_only(run)][:1]:
        yield DroppedItem(slot, "failure", summary.names(run.command, *run.tests))
    if pins.on_part(slot):
        own = [*map(touches.file_name, call.paths), *(run.command for run in runs)]
        yield DroppedItem(slot, "pin", summary.names(*own))


def _is_placed(message: Message | None) -> bool:
    return message is not None and message.place != "abandoned"


def _messages(records: Sequence[Record]) -> list[Message]:
    return [r.message for r in records if r.message and _is_placed(r.message)]


def _size_before(rows: Rows, sent: list[Message], since: int) -> int:
    """What the last call reported and what came after it or, with no such call, our own count."""
    calls = [at for at, message in enumerate(sent) if message.usage and message.number > since]
    if not calls:
        return rows.scale.overhead + rows.scale(tally(sent))
    return sent[calls[-1]].usage + rows.scale(tally(sent[calls[-1] :]))


def _size_after(rows: Rows, sent: list[Message], summary: Message) -> int:
    """What the next call reported, less the request that it answered."""
    later = [message for message in sent if message.number > summary.number]
    added = list(takewhile(lambda message: message.role != "assistant", later))
    if len(added) < len(later) and (reported := later[len(added)].usage):
        return reported - rows.scale(tally([m for m in added if m.role == "user"]))
    left = [message for message in sent if message.number <= summary.number]
    return rows.scale.overhead + rows.scale(tally(left))
