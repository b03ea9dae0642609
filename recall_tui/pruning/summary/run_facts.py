"""The facts about commands and commits. A failure is marked with how a later run went."""

import re
from collections import deque

from recall_tui.core.actions import Run
from recall_tui.pruning.summary.account import Account, Fact, FactKind
from recall_tui.pruning.summary.edit_facts import EditFacts
from recall_tui.pruning.summary.excerpts import DigestPiece
from recall_tui.pruning.summary.findings import error_lines, total_lines
from recall_tui.pruning.summary.reading import Reading
from recall_tui.store.masking import masked_line
from recall_tui.transcript.commands import identity, is_read_only, passed_later
from recall_tui.transcript.events import CommandRun, Commit, Poll

_SHORT_GIST = 160  # characters
_RUNS_BACK = 20
_INLINE_PROGRAM = re.compile(r""" -[ce] ["'](?=\n)|(?:python3?|node) (?:- )?<<""")
_OUTPUT_END = 3000
_SHORT_OUTPUT = 240


class RunFacts:
    """Takes a range's commands in order, and tells `edits` of those that commit or revert."""

    def __init__(self, reading: Reading, account: Account, edits: EditFacts) -> None:
        self._reading, self._account, self._edits = reading, account, edits
        self._runs: dict[tuple[str, str], list[tuple[Fact, Run]]] = {}  # by `identity`
        self._failures: deque[tuple[Fact, Run]] = deque(maxlen=_RUNS_BACK)

    def add(self, event: CommandRun, closely: bool) -> None:
        """Unless the call is read `closely`, only tests and commits count."""
        run = event.run
        self._edits.note_run(event.message.number, run)
        if event.committed and run.outcome != "failed":
            return  # its commits say all
        if run.is_commit and run.outcome == "unknown" and not run.job:
            self._account.commits.append("")  # there may be one, so the title gives no count
        if closely or run.is_test:
            self._add_run(event, self._reading.printed(event.call) if closely else "")

    def add_poll(self, poll: Poll) -> None:
        """A command may never be seen to end, so its fact gets the last that it printed."""
        started = self._runs.get(identity(poll.run))
        if started and (last := gist(poll.run, self._reading.printed(poll.call))):
            pieces = started[-1][0].pieces
            text = f"; last printed, in {poll.message.id}: {last}"
            pieces[1:] = [DigestPiece(text, pieces[0].weight, pieces[0])]

    def add_commit(self, commit: Commit) -> None:
        command, line = (
            described(self._reading, commit.run, width=500),
            masked_line(commit.line, 200),
        )
        text = f"committed {line}" if line else command
        fact = self._account.add(commit.message.number, "commit", text, 8.5)
        if line and len(commit.run.command) > len(line) + 60:
            fact.pieces.append(DigestPiece(f"; {command}", 2.7, fact.pieces[0]))
        self._account.commits.append(commit.subject)
        self._edits.note_commit()

    def _add_run(self, event: CommandRun, printed: str) -> None:
        run, read_only = event.run, is_read_only(event.run)
        troubled = run.outcome == "failed" or (not event.shares_output and errors_of(run, printed))
        is_verdict = run.is_test or run.is_commit
        weight = 1.5 if read_only else 6.5 if is_verdict else 5 if troubled else 3.6
        kind: FactKind = "check" if not read_only and (is_verdict or troubled) else "call"
        fact = self._account.add(event.message.number, kind, described(self._reading, run), weight)
        head = fact.pieces[0]
        if event.shares_output:
            ran = [
                one for one in self._reading.events.of(event.call) if isinstance(one, CommandRun)
            ]
            if event == ran[-1] and (output := gist(run, printed)):
                shared = f"; the commands of this call printed: {output}"
                fact.pieces.append(DigestPiece(shared, weight * 0.8, head))
        elif output := gist(run, printed):
            first = output.partition(" | ")[0] if len(output) > _SHORT_GIST else output
            if kind == "call" and output.startswith("…"):
                weight *= 0.7  # how a long output ends says little, unless it is a verdict
            fact.pieces.append(DigestPiece(f": {first}", weight * 0.95, head))
            if rest := output[len(first) :]:
                fact.pieces.append(DigestPiece(rest, weight * 0.8, fact.pieces[1]))
            if not (read_only or run.is_test) and len(printed) > _SHORT_OUTPUT:
                more = f"; the output begins: {masked_line(printed, 2 * _SHORT_OUTPUT)}"
                fact.pieces.append(DigestPiece(more, 1.3, head))
        if not read_only:
            self._account.commands.append(run.command)
            self._supersede(fact, run)

    def _supersede(self, fact: Fact, run: Run) -> None:
        """Earlier runs of this command now weigh less, and are marked with its outcome."""
        same = self._runs.setdefault(identity(run), [])
        for earlier, _ in same[-1:]:
            for piece in earlier.pieces:
                piece.weight *= 0.7 if earlier.kind == "check" and run.outcome != "failed" else 0.4
            if earlier.kind == "check":
                fact.kind, fact.pieces[0].weight = "check", max(fact.pieces[0].weight, 5.5)
        for earlier, before in same[-_RUNS_BACK:]:
            if before.outcome == "passed" and run.outcome == "passed":
                earlier.later = ""
            elif earlier.kind == "check":
                verdict: str = "ran again" if run.outcome == "unknown" else run.outcome
                if before.outcome == "failed" and run.outcome == "failed":
                    verdict += " again"
                earlier.later = f"{verdict} in m{fact.number}"
        same.append((fact, run))
        for earlier, before in self._failures:
            if not earlier.later.startswith("passed") and (how := passed_later(before, run)):
                earlier.later = f"{how} in m{fact.number}"
        if run.outcome == "failed":
            self._failures.append((fact, run))


def described(reading: Reading, run: Run, width: int = 160) -> str:
    cwd = reading.view.history.about.cwd.replace("\\", "/")
    here = run.folder in ("", cwd)
    where = "" if here else f" (in {masked_line(reading.relative(run.folder), 200)}/)"
    shortens = here and len(cwd) > 1 and "cd " not in run.command
    command = run.command.replace(f" {cwd}/", " ./") if shortens else run.command
    # The opening of a program given inline is its imports, which say nothing of it.
    inline = _INLINE_PROGRAM.search(command[:100]) if not run.is_commit else None
    lines = f"{inline.string[: inline.end()]}…" if inline else command.strip()
    lines = lines if len(lines) <= 4 * width else f"{lines[: 4 * width]}…"
    command = masked_line(re.sub(r"\s*\n\s*", " ⏎ ", lines), width)
    if unseen := [test for test in run.tests if command.endswith("…") and test[:20] not in command]:
        where += f" (with `{masked_line(unseen[-1], width // 2)}`)"
    return f"`{command}`{where} {_verdict(run)}"


def _verdict(run: Run) -> str:
    if run.outcome == "unknown":
        return "was started" if run.job else "ran, outcome unknown"
    return "succeeded" if run.outcome == "passed" and not run.is_test else run.outcome


def errors_of(run: Run, printed: str) -> list[str]:
    return [] if run.outcome == "passed" or is_read_only(run) else error_lines(_ends(printed), 3)


def gist(run: Run, printed: str) -> str:
    """A short output whole; of a long one its errors and totals, or else how it ends."""
    if len(printed) <= _SHORT_OUTPUT:
        return " | ".join(
            filter(None, (masked_line(line, _SHORT_OUTPUT) for line in printed.split("\n")))
        )
    if is_read_only(run):
        return masked_line(printed, _SHORT_OUTPUT // 2)
    lines = dict.fromkeys((*errors_of(run, printed), *total_lines(printed)[-2:]))
    last = [line for line in printed[-600:].split("\n")[1:] if line.strip()][-2:]
    shown = [line.strip("= ") for line in lines] or [masked_line(line, 120) for line in last]
    return f"… {' | '.join(shown)}" if shown else ""


def _ends(text: str) -> str:
    long = len(text) > 2 * _OUTPUT_END
    return f"{text[:_OUTPUT_END]}\n{text[-_OUTPUT_END:]}" if long else text
