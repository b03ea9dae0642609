"""Rules that find what the context no longer needs: it is old, or a later call has superseded it.

Each is one pass, newest call first. A call with several actions is superseded only if all are.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import orjson

from recall_tui.core.actions import Edit, Meaning, Read, Run, Skill, Todos, Wait
from recall_tui.core.json_values import dumps
from recall_tui.core.messages import Call, Message, Part
from recall_tui.core.protection import RECENT_MESSAGES
from recall_tui.pruning.policy.context import HideProposal, PolicyContext
from recall_tui.pruning.summary.findings import error_lines, findings, findings_in
from recall_tui.pruning.summary.names import names
from recall_tui.transcript.events import is_certain

_NAMES_THAT_REFER = 3  # an output of which recent talk uses this many names is still wanted
_CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd|popd)\b")
_BARE_RESULT_TOKENS = 100  # a smaller result is little more than the host's header


@dataclass(frozen=True, slots=True)
class FinishedCall:
    """A call whose result is in the context."""

    call: Call
    input: Part
    output: Part
    meaning: Meaning

    def is_among(self, tools: Sequence[str]) -> bool:
        return any(tool.lower() == self.call.tool.lower() for tool in tools)


def finished_calls(messages: Sequence[Message]) -> Iterator[FinishedCall]:
    """Newest first."""
    for message in reversed(messages):
        for part in reversed(message.parts):
            call = part.call if part.kind == "input" else None
            if call and call.output and call.output.message.place == "context":
                yield FinishedCall(call, part, call.output, call.meaning)


def suggestions(context: PolicyContext, messages: Sequence[Message]) -> list[HideProposal]:
    """What the enabled strategies would hide among these messages, the end of the context."""
    chosen = context.settings.strategies
    done = list(finished_calls(messages))
    found: dict[Part, HideProposal] = {}  # no strategy writes a note for what an earlier one took
    strategies = (
        (chosen.deduplication.enabled, _repeats(context, done), "repeated calls"),
        (chosen.deduplication.enabled, _covered_reads(context, done), "repeated reads"),
        (
            chosen.supersede_writes.enabled,
            _superseded_writes(context, done),
            "superseded writes",
        ),
        (chosen.purge_errors.enabled, _old_errors(context, done, found), "old errors"),
        (chosen.stale_reads.enabled, _stale_reads(context, done), "stale reads"),
        (
            chosen.supersede_todos.enabled,
            _superseded_todos(context, done),
            "old to-do lists",
        ),
        (chosen.finished_polls.enabled, _finished_polls(context, done), "finished polls"),
        (chosen.rerun_tests.enabled, _rerun_tests(context, done, found), "old test runs"),
        (chosen.old_images.enabled, _old_images(context, messages), "old images"),
    )
    for enabled, hides, kind in strategies:
        for hide in hides if enabled else ():
            if context.may_hide(hide.part) and not _holds_users_words(hide.part):
                found.setdefault(hide.part, replace(hide, kind=kind))
    if chosen.old_outputs.enabled:
        others = [call for call in done if call.output not in found and not call.meaning.said]
        old = _old_outputs(context, others, messages)
        found |= {hide.part: replace(hide, kind="old outputs") for hide in old}
    return [hide for hide in found.values() if context.saving(hide) > 0]


def _old_errors(
    context: PolicyContext, done: list[FinishedCall], taken: Container[Part]
) -> Iterator[HideProposal]:
    rule = context.settings.strategies.purge_errors
    for call in done:
        if (call.output.is_error or call.meaning.failed) and not call.is_among(
            rule.protected_tools
        ):
            age = context.view.history.turns_since(call.output.message.number)
            reason = f"failed {age} turns ago"
            if age >= rule.turns and call.output not in taken and context.may_hide(call.output):
                text = call.call.printed(context.content(call.output).text)
                yield HideProposal(
                    call.output, reason, "\n".join(error_lines(text, 4)) or findings(text)
                )
            if age >= rule.turns and call.output.is_error:  # else some of a script has worked
                yield HideProposal(call.input, reason)


def _old_images(context: PolicyContext, messages: Sequence[Message]) -> Iterator[HideProposal]:
    for message in messages:
        for part in message.parts:
            if part.kind in ("image", "output") and part.fixed_tokens > part.tokens:
                age = context.view.history.turns_since(message.number)
                if age >= context.settings.strategies.old_images.turns:
                    yield HideProposal(part, f"an image from {age} turns ago")


def _old_outputs(
    context: PolicyContext, done: list[FinishedCall], messages: Sequence[Message]
) -> Iterator[HideProposal]:
    rule = context.settings.strategies.old_outputs
    recent = messages[max(0, len(messages) - rule.messages) :]
    talk = "\n".join(p.text for p in context.passages(recent) if p.kind != "output")
    mentioned, young = names(talk).keys(), set(recent)
    for call in done:
        output = call.output
        old = output.message not in young
        if (
            old
            and output.tokens >= rule.min_tokens
            and not (output.is_error or call.meaning.failed)
            and not call.meaning.of(Skill)
            and context.may_hide(output)
        ):
            if any(posixpath.basename(path) in talk for path in call.call.paths):
                continue
            text = context.content(output).text
            if len(mentioned & names(text).keys()) < _NAMES_THAT_REFER:
                yield HideProposal(
                    output,
                    "old and large, and nothing recent refers to it",
                    findings_in(output, text),
                )


def _holds_users_words(part: Part) -> bool:
    """An answer or a refusal's reason, and the call that it speaks of."""
    return bool(part.call and part.call.meaning.said)


def _repeats(context: PolicyContext, done: list[FinishedCall]) -> Iterator[HideProposal]:
    exempt = context.settings.strategies.deduplication.protected_tools
    newest: dict[Hashable, FinishedCall] = {}
    for call in done:
        if _may_have_changed_folder(context, call):
            newest.clear()
        # A poll gives only what is new, and a skill that is loaded again may give no body.
        if call.is_among(exempt) or any(isinstance(a, Wait | Skill) for a in call.meaning.actions):
            continue
        later = newest.get(signature := _signature(context, call))
        # A command's failure is its latest outcome, but a failed read says nothing of the file.
        if later and (call.meaning.of(Run) or call.meaning.failed or not later.meaning.failed):
            reason = f"the same call was made again at {later.output.message.id}"
            yield HideProposal(call.output, reason)
        elif _is_readable(context, call.output) and _has_own_result(call):
            newest[signature] = call


def _covered_reads(context: PolicyContext, done: list[FinishedCall]) -> Iterator[HideProposal]:
    exempt = context.settings.strategies.deduplication.protected_tools
    later: defaultdict[str, list[tuple[Read, Part]]] = defaultdict(list)
    for call in done:
        if _may_have_changed_folder(context, call):
            later.clear()
        reads = call.meaning.of(Read)
        # Any command may have moved lines, so beyond one only a read of the whole file counts.
        moved = list(later) if call.meaning.of(Run) else [e.path for e in call.meaning.of(Edit)]
        for path in moved:
            later[path] = [(read, part) for read, part in later[path] if read.whole][-1:]
        again = [next((p for r, p in later[one.path] if r.covers(one)), None) for one in reads]
        if call.meaning.only(Read) and again[0] and all(again) and not call.is_among(exempt):
            yield HideProposal(call.output, f"these lines were read again at {again[0].message.id}")
        elif call.output not in context.view.hidden:
            for read in reads:
                later[read.path].append((read, call.output))


def _superseded_writes(context: PolicyContext, done: list[FinishedCall]) -> Iterator[HideProposal]:
    full_reads: dict[str, Part] = {}
    for call in done:
        if _may_have_changed_folder(context, call):
            full_reads.clear()
        meaning = call.meaning
        if meaning.done and meaning.only(Edit) and all(p in full_reads for p in meaning.paths):
            read = full_reads[meaning.paths[0]]
            yield HideProposal(call.input, f"the file was read in full at {read.message.id}")
        elif call.output not in context.view.hidden:
            for whole in (read for read in meaning.of(Read) if read.whole):
                full_reads.setdefault(whole.path, call.output)


def _stale_reads(context: PolicyContext, done: list[FinishedCall]) -> Iterator[HideProposal]:
    recent = set(context.view.history.context[-RECENT_MESSAGES:])
    reasons: dict[str, str] = {}  # by each file that a later call changes
    being_edited: set[str] = set()  # the agent still works from their latest reads
    for call in done:
        if _may_have_changed_folder(context, call):
            reasons.clear()
        meaning = call.meaning
        if not meaning.done:
            continue
        stale = all(path in reasons and path not in being_edited for path in meaning.paths)
        if meaning.only(Read) and stale:
            yield HideProposal(call.output, reasons[meaning.paths[0]])
        being_edited -= {read.path for read in meaning.of(Read) if not read.ranged}
        for edit in meaning.of(Edit):
            was = "was" if is_certain(call.call, edit) else "may have been"
            reasons[edit.path] = f"the file {was} changed at {call.input.message.id}"
            if edit.kind == "change" and call.output.message in recent:
                being_edited.add(edit.path)


def _superseded_todos(context: PolicyContext, done: list[FinishedCall]) -> Iterator[HideProposal]:
    latest = None
    for call in done:
        whole = any(todos.whole for todos in call.meaning.of(Todos))
        if latest and whole and call.meaning.only(Todos):
            reason = f"the to-do list was replaced at {latest.message.id}"
            yield from (HideProposal(part, reason) for part in (call.input, call.output))
        elif whole and call.meaning.done and call.input not in context.view.hidden:
            latest = latest or call.input


def _finished_polls(context: PolicyContext, done: list[FinishedCall]) -> Iterator[HideProposal]:
    """A poll shows only what is new. So the last one with output stays, as do error lines."""
    # Both are keyed by the identity of the polled command, since two runs of one can be equal.
    over: dict[int, bool] = {}
    latest_output: dict[int, Part] = {}
    for call in done:
        match call.meaning.actions:
            case [Wait(run=Run() as run, ended=ended)]:
                # A script need not print the exit code. Then the turn's end is the polling's end.
                left = context.view.history.turns_since(call.output.message.number) > 0
            case _:
                continue
        if not over.setdefault(id(run), ended or left):
            continue
        if later := latest_output.get(id(run)):
            if context.may_hide(call.output):
                reason = f"the command was polled again at {later.message.id}"
                errors = "\n".join(error_lines(_printed(context, call)))
                yield HideProposal(call.output, reason, errors)
        elif call.output.tokens >= _BARE_RESULT_TOKENS and _is_readable(context, call.output):
            latest_output[id(run)] = call.output


def _rerun_tests(
    context: PolicyContext, done: list[FinishedCall], taken: Container[Part]
) -> Iterator[HideProposal]:
    """What a run found stays as a note, since the later one may have shown less of its output."""
    reruns: dict[tuple[str, str], tuple[Run, Part]] = {}
    for call in done:
        if _may_have_changed_folder(context, call):
            reruns.clear()
        match call.meaning.actions:
            case [Run(outcome=outcome) as run] | [Wait(run=Run() as run, outcome=outcome)]:
                if not run.only_tests:
                    continue
            case _:
                continue
        later = [reruns.get((run.folder, test)) for test in run.tests]
        if later[0] and all(one and one[0] is not run for one in later):
            if call.output not in taken and context.may_hide(call.output):
                reason = f"the tests were run again at {later[0][1].message.id}"
                yield HideProposal(call.output, reason, findings(_printed(context, call)))
        # After a failure, the tests further on in a command may never have run.
        elif _is_readable(context, call.output) and outcome != "unknown":
            for test in run.tests if outcome == "passed" else run.tests[:1]:
                reruns.setdefault((run.folder, test), (run, call.output))


def _signature(context: PolicyContext, call: FinishedCall) -> Hashable:
    actions = call.meaning.actions
    if isinstance(run := actions[0], Run) and len(actions) == 1:
        return run.folder, run.command
    content = context.content(call.input)
    in_shell = "command" in (content.arguments or {})
    narration = "description" if in_shell else None
    given = {k: v for k, v in (content.arguments or {}).items() if v is not None and k != narration}
    text = dumps(given, orjson.OPT_SORT_KEYS) if given else content.text
    return call.call.tool, call.call.cwd, hash(text)


def _has_own_result(call: FinishedCall) -> bool:
    """Not if it was refused, is still running, or only refers to an earlier read."""
    meaning = call.meaning
    if meaning.refused or any(run.job for run in meaning.of(Run)):
        return False
    brief = call.output.tokens + call.output.fixed_tokens < _BARE_RESULT_TOKENS
    return meaning.failed or not (brief and any(not read.complete for read in meaning.of(Read)))


def _may_have_changed_folder(context: PolicyContext, call: FinishedCall) -> bool:
    """Where no folder is recorded, a `cd` may have changed what every later command means."""
    if call.call.cwd or not (call.meaning.paths or call.meaning.of(Run)):
        return False
    command = (context.content(call.input).arguments or {}).get("command", "")
    return bool(_CHANGES_FOLDER.search(str(command)))


def _printed(context: PolicyContext, call: FinishedCall) -> str:
    return call.call.printed(context.content(call.output).text)


def _is_readable(context: PolicyContext, output: Part) -> bool:
    """Whether the model sees the output, or at least a note of it."""
    hide = context.view.hidden.get(output)
    return hide is None or bool(hide.note)
