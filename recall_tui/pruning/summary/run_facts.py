"""The facts about commands and commits. A failure is marked with what came after it."""

import re
from collections import deque

from msgspec.structs import replace

from recall_tui.core.actions import Run
from recall_tui.pruning.summary.account import Account, Fact
from recall_tui.pruning.summary.findings import error_lines, total_lines
from recall_tui.pruning.summary.reading import Reading
from recall_tui.store.masking import masked_line
from recall_tui.transcript.commands import identity, is_read_only, passed_later
from recall_tui.transcript.events import CommandRun, Commit, Poll

_RUNS_BACK = 20
_INLINE_PROGRAM = re.compile(r""" -[ce] ["'](?=\n)|(?:python3?|node) (?:- )?<<""")
_SWAPS_FILES = re.compile(
    r"\bgit (?:stash|checkout|restore|reset|apply)\b|\b(?:sed|perl) -\w*i|\b(?:cp|mv) "
)
_SUCCESS_TELLS = re.compile(
    r"\b(?:build|make|lint|\w*check|install|push|merge|rebase|switch|deploy|publish|migrat)"
)
_DESTROYS = re.compile(r"\brm -\w*r|\b(?:clean|prune|purge)\b|\b(?:DROP|TRUNCATE) ")
_PRINTS_FILES = re.compile(
    r"(?:^|&&|[;\n]) *(?:cat(?! *[<>])|sed -n|nl|head|tail|rg|grep|git (?:show|grep)"
    r"|(?:git|gh pr) diff(?! --(?:check|stat)))\b"
)
_WRITES_LOG = re.compile(r"> ?(?!/dev/)[\w/$\"][^\n]*2>&1|\| *tee ")
REWRITES_HISTORY = re.compile(
    r"\bgit (?:rebase(?! --abort)|pull (?:--rebase|-r)|filter-(?:branch|repo)"
    r"|branch -f|checkout -B|update-ref"
    r"|reset(?= (?:--\w+ |-q )*(?:HEAD[~^]|[0-9a-f]{7,40}\b|origin/)| --(?:hard|soft) (?!HEAD)\w))"
)
_ONE_SUCCESS = re.compile(r"^(?:ok|--- PASS|SUCCESS)|[Ee]xit(?:ed with)? code")
_OUTPUT_END = 3000
_SHORT_OUTPUT = 200


class RunFacts:
    """Takes a range's commands in order. One that has nothing to tell gets no fact."""

    def __init__(self, reading: Reading, account: Account) -> None:
        self._reading, self._account = reading, account
        self._latest: dict[tuple[str, str], Fact] = {}  # by `identity`
        self._polled: dict[tuple[str, str], str] = {}  # what running tests have printed
        self._commits: list[Fact] = []
        self._failures: deque[tuple[Fact, Run]] = deque(maxlen=_RUNS_BACK)

    def add(self, event: CommandRun, closely: bool) -> None:
        """Unless the call is read `closely`, only tests count."""
        run, number = event.run, event.message.number
        if "--amend" in run.command and run.is_commit and run.outcome != "failed":
            for fact in self._commits[-1:]:
                fact.later = f"`--amend` was run in m{number}"
        _mark_rewritten(self._commits, number, run.command)
        self._polled.pop(identity(run), None)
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
        # What was thrown away may have to be made again.
        is_notable = troubled or (has_passed and _DESTROYS.search(run.command[:120]))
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
        if not (run.is_test and (new := self._reading.printed(poll.call))):
            return
        output = self._polled[key] = f"{self._polled.get(key, '')}\n{new}"[-2 * _OUTPUT_END :]
        if len(poll.call.meaning.actions) > 1 or not (_errors(run, new) or total_lines(new)):
            return
        if earlier := self._latest.get(key):
            earlier.pieces[0].weight = 0
        text = described(self._reading, run, gist(run, output))
        fact = self._latest[key] = self._account.add(poll.message.number, "check", text, 6)
        if has_trouble(run, output):
            self._failures.append((fact, run))

    def add_commit(self, commit: Commit) -> None:
        if started := self._latest.pop(identity(commit.run), None):
            started.pieces[0].weight = 0
        line = masked_line(commit.line, 200)
        text = f"committed {line}" if line else described(self._reading, commit.run)
        self._commits.append(fact := self._account.add(commit.message.number, "commit", text, 8.5))
        _mark_rewritten([fact], fact.number, commit.run.command.rpartition("git commit")[2])
        self._account.turns[-1].commits[fact] = commit.subject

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


def _mark_rewritten(commits: list[Fact], number: int, command: str) -> None:
    if step := REWRITES_HISTORY.search(command):
        for fact in commits:
            fact.later = fact.later or f"`{step[0]}` in m{number} may have replaced it"


def own_output(reading: Reading, event: CommandRun) -> str:
    """Empty if it cannot be told from a file's text, or from what other commands printed."""
    command = event.run.command
    shows_files = _PRINTS_FILES.search(command) and not _WRITES_LOG.search(command)
    return "" if event.shares_output or shows_files else reading.printed(event.call)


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
    totals = total_lines(output)
    if run.outcome == "passed":  # an exit code, or a line on one test, adds nothing to that
        totals = [line for line in totals if not _ONE_SUCCESS.search(line)]
    lines = [*_errors(run, output), *totals[-2:]]
    if not lines and run.outcome == "failed":
        lines = [masked_line(line, 120) for line in output.rstrip().split("\n")[-2:]]
    shown = " | ".join(filter(None, (line.strip("= ") for line in dict.fromkeys(lines))))
    return f"… {masked_line(shown, 2 * _SHORT_OUTPUT)}" if shown else ""


def _errors(run: Run, output: str) -> list[str]:
    if run.outcome == "passed":
        return []
    if len(output) > 2 * _OUTPUT_END:
        output = f"{output[:_OUTPUT_END]}\n{output[-_OUTPUT_END:]}"
    return error_lines(output, 3)
