"""The facts about commands and commits. A failure is marked with how a later run went."""

from collections import deque

from recall_tui.core.actions import Run
from recall_tui.core.history import Call
from recall_tui.pruning.summary import runs
from recall_tui.pruning.summary.account import Account, Fact, FactKind
from recall_tui.pruning.summary.edit_facts import EditFacts
from recall_tui.pruning.summary.excerpts import DigestPiece
from recall_tui.pruning.summary.reading import Reading

_SHORT_GIST = 160  # characters
_RUNS_BACK = 20


class RunFacts:
    """Takes a range's commands in order, and tells `edits` of those that commit or revert."""

    def __init__(self, reading: Reading, account: Account, edits: EditFacts) -> None:
        self._reading, self._account, self._edits = reading, account, edits
        self._runs: dict[tuple[str, str], list[tuple[Fact, Run]]] = {}  # by `runs.identity`
        self._failures: deque[tuple[Fact, Run]] = deque(maxlen=_RUNS_BACK)
        self._reported_commit = ""  # a command still running, whose commit git has already printed

    def add(self, call: Call, number: int, ran: list[Run], closely: bool) -> None:
        """The commands of one call. Unless it is read `closely`, only tests and commits count."""
        for run in ran:
            self._edits.note_run(number, run)
            printed = self._reading.printed(call) if closely or run.is_commit else ""
            if run.is_commit and self._add_commits(number, run, printed):
                continue
            if closely or run.is_test:
                self._add_run(number, run, printed, ran)

    def add_poll(self, call: Call, number: int, run: Run) -> None:
        """A command may never be seen to end, so its fact gets the last that it printed."""
        printed = self._reading.printed(call)
        if run.is_commit and runs.commit_lines(printed):
            self._add_commits(number, run, printed)
        elif (started := self._runs.get(runs.identity(run))) and (gist := runs.gist(run, printed)):
            pieces = started[-1][0].pieces
            pieces[1:] = [
                DigestPiece(f"; last printed, in m{number}: {gist}", pieces[0].weight, pieces[0])
            ]

    def _add_run(self, number: int, run: Run, printed: str, ran: list[Run]) -> None:
        shares_output, looks = len(ran) > 1, runs.only_looks(run)
        troubled = run.outcome == "failed" or (not shares_output and runs.errors_of(run, printed))
        weight = 1.5 if looks else 6.5 if run.is_test or run.is_commit else 5 if troubled else 3.6
        is_check = not looks and (run.is_test or run.is_commit or troubled)
        kind: FactKind = "check" if is_check else "call"
        fact = self._account.add(number, kind, runs.described(self._reading, run), weight)
        if shares_output:
            if run is ran[-1] and (gist := runs.gist(run, printed)):
                shared = f"; the commands of this call printed: {gist}"
                fact.pieces.append(DigestPiece(shared, weight * 0.8, fact.pieces[0]))
        elif gist := runs.gist(run, printed):
            first, bar, rest = gist.partition(" | ") if len(gist) > _SHORT_GIST else (gist, "", "")
            # How a long output ends says little, unless it is a verdict.
            weight *= 0.7 if kind == "call" and gist.startswith("…") else 1
            fact.pieces.append(DigestPiece(f": {first}", weight * 0.95, fact.pieces[0]))
            fact.pieces += [DigestPiece(bar + rest, weight * 0.8, fact.pieces[1])] * bool(rest)
            if not (looks or run.is_test) and (more := runs.opening(printed)):
                fact.pieces.append(DigestPiece(f"; the output begins: {more}", 1.3, fact.pieces[0]))
        if not looks:
            self._account.commands.append(run.command)
            self._supersede(fact, run)

    def _supersede(self, fact: Fact, run: Run) -> None:
        """Earlier runs of this command now weigh less, and are marked with its outcome."""
        same = self._runs.setdefault(runs.identity(run), [])
        for earlier, _ in same[-1:]:
            for piece in earlier.pieces:
                piece.weight *= 0.7 if earlier.kind == "check" and run.outcome != "failed" else 0.4
            if earlier.kind == "check":
                fact.kind, fact.pieces[0].weight = "check", max(fact.pieces[0].weight, 5.5)
        for earlier, before in same[-_RUNS_BACK:]:
            if before.outcome == run.outcome == "passed":
                earlier.later = ""
            elif earlier.kind == "check":
                verdict: str = "ran again" if run.outcome == "unknown" else run.outcome
                verdict += " again" * (before.outcome == run.outcome == "failed")
                earlier.later = f"{verdict} in m{fact.number}"
        same.append((fact, run))
        for earlier, before in self._failures:
            if not earlier.later.startswith("passed") and (good := runs.made_good(before, run)):
                earlier.later = f"{good} in m{fact.number}"
        if run.outcome == "failed":
            self._failures.append((fact, run))

    def _add_commits(self, number: int, run: Run, printed: str) -> bool:
        """True if its commits say all, so that the command needs no fact of its own."""
        lines = runs.commit_lines(printed)
        reported = run.command == self._reported_commit
        self._reported_commit = run.command if lines and run.job else ""
        if reported and not lines:
            return run.outcome != "failed"
        for line in lines or [""] * (run.outcome == "passed"):
            self._add_commit(number, run, line)
        if not (lines or run.job) and run.outcome == "unknown":
            self._account.commits.append("")  # there may be one, so the title gives no count
        return bool(lines) or run.outcome == "passed"

    def _add_commit(self, number: int, run: Run, line: str) -> None:
        command = runs.described(self._reading, run, width=500)
        fact = self._account.add(number, "commit", f"committed {line}" if line else command, 8.5)
        if line and len(run.command) > len(line) + 60:
            fact.pieces.append(DigestPiece(f"; {command}", 2.7, fact.pieces[0]))
        self._account.commits.append(line.partition("] ")[2])
        self._edits.note_commit()
