"""The facts about commits and edited files: a line for each turn's, and one for each overtaken."""

import re
from collections.abc import Iterable

from recall_tui.core.paths import file_key
from recall_tui.core.wording import first_few
from recall_tui.hosts.calls.toolset import is_absolute
from recall_tui.pruning.summary.account import Account, Fact, TurnAccount
from recall_tui.pruning.summary.findings import DEFINED_NAME
from recall_tui.pruning.summary.ledger import EditEntry, Entry, Ledger
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.run_facts import described
from recall_tui.store.masking import masked_line
from recall_tui.transcript.events import Commit

_VERBS = {"change": "edited", "write": "wrote", "delete": "deleted"}
_LISTED = 12  # files in a line
_SMALL_EDIT = 3  # lines put in, and lines taken out
_DOCUMENTS = (".md", ".mdx", ".rst", ".txt", ".adoc")
_WORDY = re.compile(r"\w{3}")
_METHOD = r"(?:(?:private|protected|public|static|async) ){0,3}(\w{1,60})\(.*\): [^=]*\{$"
_DEFINITION = re.compile(f"{DEFINED_NAME}|{_METHOD}")


class ChangeFacts:
    """Adds to an account what each of its turns changed, once the ledger knows how that ended."""

    def __init__(self, reading: Reading, account: Account, ledger: Ledger) -> None:
        self._reading, self._account, self._ledger = reading, account, ledger
        self._added: dict[EditEntry, list[str]] = {}  # the lines of each that are still there

    def add(self, turn: TurnAccount) -> None:
        files: dict[str, list[EditEntry]] = {}
        for entry in turn.entries:
            if isinstance(entry, EditEntry) and not entry.is_undo:
                files.setdefault(file_key(entry.event.edit.path), []).append(entry)
        self._add_edits(turn, files.values())
        for entry in turn.entries:
            if isinstance(commit := entry.event, Commit):
                self._add_commit(turn, commit, entry)

    def _add_commit(self, turn: TurnAccount, commit: Commit, entry: Entry) -> None:
        line = masked_line(commit.line, 200)
        text = f"committed {line}" if line else described(self._reading, commit.run)
        self._account.add(entry.number, "commit", text, 8.5).later = entry.later
        if entry.is_reverted:
            turn.undone = f"its commit of m{entry.number} was {entry.later}"
        elif commit.subject and (not entry.later or "rebase" in entry.later):
            turn.commits.append(commit.subject)

    def _add_edits(self, turn: TurnAccount, files: Iterable[list[EditEntry]]) -> None:
        lines: dict[tuple[str, str, int], list[EditEntry]] = {}
        reverted: EditEntry | None = None
        for entries in files:
            lasting = [entry for entry in entries if not entry.is_reverted]
            alike: dict[tuple[str, int], list[EditEntry]] = {}
            for entry in entries:
                # Where a file's other edits stand, one that was taken back is only a step.
                if not (entry.is_reverted and lasting and lasting[0].number < entry.overtaken_in):
                    alike.setdefault((entry.later, entry.committed_in), []).append(entry)
            for (later, committed_in), same in alike.items():
                same = [entry for entry in same if entry.is_certain] or same
                lines.setdefault((_verb(same), later, committed_in), []).extend(same)
                if same[0].is_certain and (not later or "`mv`" in later):
                    turn.files.append(self._reading.relative(same[0].event.edit.path))
                    self._add_details(turn, same)
            reverted = reverted if lasting else entries[-1]
        for (verb, later, _), same in lines.items():
            self._add_line(verb, same).later = later or turn.doubt
        # What the turn itself took back, its closing words allow for.
        if reverted and reverted.overtaken_in > (turn.speech[-1].number if turn.speech else 0):
            turn.undone = f"{'some of its' if turn.files else 'its'} edits were {reverted.later}"

    def _add_line(self, verb: str, entries: list[EditEntry]) -> Fact:
        first, last = min(e.number for e in entries), max(e.number for e in entries)
        paths = list(dict.fromkeys(entry.event.edit.path for entry in entries))
        names = [masked_line(self._reading.edited_file(path), 300) for path in paths]
        text = f"{verb} {first_few(names, _LISTED)}"
        text += f" (from m{first} on)" if first != last else ""
        is_scratch = all(is_absolute(self._reading.relative(path)) for path in paths)
        is_overtaken = entries[0].later and "reverted" not in entries[0].later
        is_minor = is_scratch or is_overtaken or not entries[0].is_certain
        return self._account.add(last, "edit", text, 4 if is_minor else 6.6)

    def _add_details(self, turn: TurnAccount, entries: list[EditEntry]) -> None:
        """What no reply tells exactly: the names defined, and small replacements that stand."""
        path = entries[0].event.edit.path
        readable = [entry for entry in entries if entry.is_readable]
        if turn.doubt or path.endswith(_DOCUMENTS) or not readable:
            return
        name = masked_line(path.rpartition("/")[2], 80)
        defined: dict[str, int] = {}
        replaced: dict[str, int] = {}
        for entry in readable:
            number = entry.event.call.input.message.number  # where `show` finds the code
            change, added = self._ledger.change(entry), self._still_added(entry)
            found = filter(None, (_DEFINITION.match(line[:200]) for line in added))
            defined |= {match[1] or match[2]: number for match in found}
            size = max(len(change.added), len(change.removed))
            if size <= _SMALL_EDIT and len(added) == len(change.added):
                new, old = (
                    masked_line(" ⏎ ".join(filter(_WORDY.search, lines)), 200)
                    for lines in (change.added, change.removed)
                )
                # Several lines may come from different places, so none stands for another.
                verb, joint = ("replaced", "with") if size == 1 else ("took out", "and put in")
                replaced |= {f"{verb} `{old}` {joint} `{new}`": number} if old and new else {}
        if defined:
            names = masked_line(first_few(list(defined), _LISTED), 400)
            self._account.add(max(defined.values()), "call", f"{name} defines {names}", 4.6)
            turn.names += defined
        for text, number in replaced.items():
            self._account.add(number, "call", f"in {name}, {text}", 4)

    def _still_added(self, entry: EditEntry) -> list[str]:
        if entry not in self._added:
            removed: set[str] = set()
            for one in reversed(self._ledger.files[file_key(entry.event.edit.path)]):
                change = self._ledger.change(one)
                self._added[one] = [line for line in change.added if line not in removed]
                if not (one.is_reverted or one.is_undo):
                    removed.update(change.removed)
        return self._added[entry]


def _verb(entries: list[EditEntry]) -> str:
    first, last = entries[0].event.edit.kind, entries[-1].event.edit.kind
    verb = _VERBS[last if "delete" in (first, last) else first]
    return verb if entries[0].is_certain else f"may have {verb}"
