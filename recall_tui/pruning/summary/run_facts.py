"""The facts about commands. A failure is marked with what came after it."""

import re
from collections import deque

from msgspec.structs import replace

from recall_tui.core.actions import Run
from recall_tui.core.wording import first_few
from recall_tui.pruning.summary.account import Account, Fact
from recall_tui.pruning.summary.findings import error_lines, total_lines
from recall_tui.pruning.summary.reading import Reading
from recall_tui.store.masking import masked_line
from recall_tui.transcript.call_outcomes import runner_totals
from recall_tui.transcript.commands import identity, is_read_only, passed_later
from recall_tui.transcript.events import CommandRun, Commit, Poll
from recall_tui.transcript.touches import calls_of_run

_RUNS_BACK = 20
_INLINE_PROGRAM = re.compile(r""" -[ce] ["'](?=\n)|(?:python3?|node) (?:- )?<<""")
_SWAPS_FILES = re.compile(
    r"\bgit (?:stash|checkout|restore|reset|apply)\b|\b(?:sed|perl) -\w*i|\b(?:cp|mv) "
)
_SUCCESS_TELLS = re.compile(
    r"(?<![\w/])(?:build|make|lint|\w*check(?!s)|install|push|rebase|switch|deploy|publish|migrat)"
)
# What was thrown away may have to be made again, and what was merged or reverted must not be.
_LASTS = re.compile(
    r"\brm -\w*r|\b(?:clean|prune|purge)\b|\b(?:DROP|TRUNCATE|git revert|(?:git|pr) merge) "
)
_PRINTS_FILES = re.compile(
    r"(?:^|&&|[;\n]) *(?:cat(?! *[<>])|sed -n|nl|head|tail|rg|grep|git (?:show|grep)"
    r"|(?:git|gh pr) diff(?! --(?:check|stat)))\b"
)
_WRITES_LOG = re.compile(r"> ?(?!/dev/)[\w/$\"][^\n]*2>&1|\| *tee ")
_ONE_SUCCESS = re.compile(r"^(?:ok|--- PASS|SUCCESS)|[Ee]xit(?:ed with)? code")
_SOME_FAILED = re.compile(r"[1-9]\d* (?:fail|error)")
_WORDS = re.compile(r"\w\w\W+\w\w")
_MOST_TOTALS = 4
_OUTPUT_END, _TESTS_END = 3000, 20_000  # characters that are read at each end of an output
_SHORT_OUTPUT = 200


class RunFacts:
    """Takes a range's commands in order. One that has nothing to tell gets no fact."""

    def __init__(self, reading: Reading, account: Account) -> None:
        self._reading, self._account = reading, account
        self._latest: dict[tuple[str, str], Fact] = {}  # by `identity`
        self._failures: deque[tuple[Fact, Run]] = deque(maxlen=_RUNS_BACK)

    def add(self, event: CommandRun, closely: bool) -> None:
        """Unless the call is read `closely`, only tests count."""
        run, number = event.run, event.message.number
        if event.committed and run.outcome != "failed":
            return  # its commits say all
        if is_read_only(run) or not (closely or run.is_test):
            return
        output = own_output(self._reading, event) if closely else ""
        self._follow_up(number, run)
        troubled, shown = has_trouble(run, output), gist(run, output)
        is_check, earlier = run.is_test or troubled, self._latest.get(identity(run))
        success_tells = run.is_test or earlier or _SUCCESS_TELLS.search(run.command[:200])
        has_passed = run.outcome == "passed"
        is_notable = troubled or (has_passed and _LASTS.search(run.command[:120]))
        if not (shown or is_notable or run.is_commit or (success_tells and has_passed)):
            return
        weight = 6 if run.is_test or run.is_commit else 4.8 if is_notable else 3.6 if shown else 2.6
        text = described(self._reading, run, shown)
        if troubled and swaps_files(run):
            text += " [the command also changed files, perhaps to provoke this]"
        fact = self._account.add(number, "check" if is_check else "call", text, weight)
        if earlier:
            earlier.pieces[0].weight *= 0.7 if earlier.later and not troubled else 0
        self._latest[identity(run)] = fact
        if troubled:
            self._failures.append((fact, run))

    def add_poll(self, poll: Poll) -> None:
        """A script may print a test's output and never its exit code, so this is all we learn."""
        run, key = replace(poll.run, job=""), identity(poll.run)
        new = self._reading.printed(poll.call) if run.is_test else ""
        if len(poll.call.meaning.actions) > 1 or not (_errors(run, new) or total_lines(new)):
            return
        output = _printed_so_far(self._reading, poll)
        if earlier := self._latest.get(key):
            earlier.pieces[0].weight = 0
        text = described(self._reading, run, gist(run, output))
        fact = self._latest[key] = self._account.add(poll.message.number, "check", text, 6)
        if has_trouble(run, output):
            self._failures.append((fact, run))

    def note_commit(self, commit: Commit) -> None:
        if started := self._latest.pop(identity(commit.run), None):
            started.pieces[0].weight = 0

    def note_edit(self) -> None:
        for fact, _ in self._failures:
            fact.later = fact.later or "files were edited afterwards"

    def _follow_up(self, number: int, run: Run) -> None:
        """Mark the failures that this command bears on."""
        for fact, failed in self._failures:
            if "passed" in fact.later:
                continue
            if identity(failed) == identity(run):
                verdicts = {"passed": "passed", "failed": "failed again", "unknown": "ran again"}
                fact.later = f"{verdicts[run.outcome]} in m{number}"
            elif how := passed_later(failed, run):
                fact.later = f"{how} in m{number}"
                fact.pieces[0].weight *= 0.7


def own_output(reading: Reading, event: CommandRun) -> str:
    """Empty if it cannot be told from a file's text, or from what other commands printed."""
    command = event.run.command
    shows_files = _PRINTS_FILES.search(command) and not _WRITES_LOG.search(command)
    return "" if event.shares_output or shows_files else _printed_so_far(reading, event)


def _printed_so_far(reading: Reading, event: CommandRun | Poll) -> str:
    """A poll holds only what is new, and a chain of tests prints its totals over several."""
    calls = calls_of_run(event.call) if event.run.is_test else []
    earlier = (call for call in calls[:-1] if len(call.meaning.actions) == 1)
    return "\n".join(filter(None, map(reading.printed, (*earlier, event.call))))


def swaps_files(run: Run) -> bool:
    """Whether a test ran on files that the same command changed, as to see it fail."""
    return run.is_test and bool(_SWAPS_FILES.search(run.command))


def described(reading: Reading, run: Run, shown: str = "") -> str:
    """The command, how it went, and what is `shown` of its output."""
    cwd = reading.view.history.about.cwd.replace("\\", "/")
    here = run.folder in ("", cwd)
    where = "" if here else f" (in {masked_line(reading.relative(run.folder), 200)}/)"
    shortens = here and len(cwd) > 1 and "cd " not in run.command
    command = run.command.replace(f" {cwd}/", " ./") if shortens else run.command
    if run.is_commit and (at := command.find("git commit")) > 0:
        command = f"… {command[at:]}"
    # The opening of a program given inline is its imports, which say nothing of it.
    inline = _INLINE_PROGRAM.search(command[:100]) if not run.is_commit else None
    lines = f"{inline.string[: inline.end()]}…" if inline else command.strip()[:1000]
    command = masked_line(re.sub(r"\s*\n\s*", " ⏎ ", lines), 160 if run.is_commit else 120)
    if unseen := [test for test in run.tests if command.endswith("…") and test[:20] not in command]:
        where += f" (with `{masked_line(unseen[-1], 80)}`)"
    if run.outcome == "unknown":
        verdict = "was started" if run.job else "printed" if shown else "ran"
    else:
        verdict = "succeeded" if run.outcome == "passed" and not run.is_test else run.outcome
    return f"`{command}`{where} {verdict}{': ' if shown else ''}{shown}"


def has_trouble(run: Run, output: str) -> bool:
    return run.outcome == "failed" or bool(_errors(run, output))


def gist(run: Run, output: str) -> str:
    """A short output whole; of a long one its errors and totals, and how a failed one ends."""
    if len(output) <= _SHORT_OUTPUT:
        lines = [masked_line(line, _SHORT_OUTPUT) for line in output.split("\n")]
        return " | ".join(filter(None, lines))
    totals, errors = _totals(run, output), _errors(run, output)
    if not (totals or errors) and run.outcome == "failed":
        ending = output.rstrip().split("\n")[-2:]
        errors = [masked_line(line, 120) for line in ending if _WORDS.search(line[:200])]
    # Long errors give way, so that no total is cut off.
    lines = [masked_line(" | ".join(errors), 2 * _SHORT_OUTPUT)]
    lines += (total for total in totals if total not in lines[0])
    return f"… {shown}" if (shown := " | ".join(filter(None, lines))) else ""


def _totals(run: Run, output: str) -> list[str]:
    """The total of one part of a chain would pass for that of all, so it is never given alone."""
    if totals := runner_totals(output):
        if len(totals) == 1 and len(run.tests) < 2:
            return totals
        shown = sorted(totals, key=lambda total: not _SOME_FAILED.search(total))
        listed = first_few([f"“{total}”" for total in shown], _MOST_TOTALS)
        return [f"{'some of its ' if len(totals) < len(run.tests) else ''}totals: {listed}"]
    lines = [line.strip("= ") for line in total_lines(output)]
    if run.outcome != "unknown":  # an exit code, or a line on one test, adds nothing to that
        lines = [line for line in lines if not _ONE_SUCCESS.search(line)]
    is_series = len({line.partition(" ")[0] for line in lines}) < len(lines)  # one for each package
    return [] if is_series and run.outcome == "passed" else lines[-2:]


def _errors(run: Run, output: str) -> list[str]:
    if run.outcome == "passed":
        return []
    end = _TESTS_END if run.is_test else _OUTPUT_END
    if len(output) > 2 * end:
        output = f"{output[:end]}\n{output[-end:]}"
    return error_lines(output, 3)
