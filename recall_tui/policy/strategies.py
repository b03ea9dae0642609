"""Rules that find what the context no longer needs. Each is one pass, newest call first."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import orjson

from recall_tui.core import calls
from recall_tui.core.content import Json
from recall_tui.core.history import Message, Part
from recall_tui.core.protection import RECENT_MESSAGES
from recall_tui.policy.context import HideProposal, PolicyContext
from recall_tui.summary import cues
from recall_tui.summary.findings import error_lines, findings, findings_in
from recall_tui.summary.sentences import names

# Some hosts answer a repeated read with a mere reference to the earlier one.
_NO_NEWS = re.compile(r"(?i)unchanged since|has not changed since")
_CUT_SHORT = re.compile(r"(?i)truncated|more lines|use '?offset|showing lines|response clipped")
_LINE_LIMIT = 2000  # where hosts stop reading, some without saying so
_NAMES_THAT_REFER = 3


@dataclass(frozen=True, slots=True)
class _Done:
    """A call that has its result."""

    input: Part
    output: Part
    tool: str  # in lower case
    path: str
    action: calls.Action
    signature: int
    ranged: bool


def suggestions(context: PolicyContext, messages: Sequence[Message]) -> list[HideProposal]:
    """What the enabled strategies would hide among these messages, the end of the context."""
    chosen = context.settings.strategies
    done = list(_done_calls(context, messages))
    strategies = (
        (chosen.deduplication.enabled, _repeats(context, done)),
        (chosen.supersede_writes.enabled, _superseded_writes(context, done)),
        (chosen.purge_errors.enabled, _old_errors(context, done)),
        (chosen.stale_reads.enabled, _stale_reads(context, done)),
        (chosen.old_images.enabled, _old_images(context, messages)),
    )
    found: dict[Part, HideProposal] = {}
    for enabled, hidings in strategies:
        for hiding in hidings if enabled else ():
            if context.may_hide(hiding.part) and not _holds_users_words(context, hiding.part):
                found.setdefault(hiding.part, hiding)
    if chosen.old_outputs.enabled:
        others = [call for call in done if call.output not in found]
        found |= {hiding.part: hiding for hiding in _old_outputs(context, others, messages)}
    return [hiding for hiding in found.values() if context.saving(hiding) > 0]


def _done_calls(context: PolicyContext, messages: Sequence[Message]) -> Iterator[_Done]:
    cwd = context.view.history.about.cwd
    for message in reversed(messages):
        for part in reversed(message.parts):
            call = part.call
            if (
                call
                and part is call.input
                and call.output
                and call.output.message.place == "context"
            ):
                content = context.content(part)
                arguments = content.arguments or {}
                action = calls.action_of(call.tool, arguments)
                path = call.path and posixpath.normpath(posixpath.join(cwd, call.path))
                signature = hash((call.tool, _canonical(arguments, action) or content.text))
                ranged = not calls.asks_for_whole_file(arguments)
                yield _Done(part, call.output, call.tool.lower(), path, action, signature, ranged)


def _canonical(arguments: Json, action: calls.Action) -> bytes:
    narration = "description" if action == "run" else None
    given = {k: v for k, v in arguments.items() if v is not None and k != narration}
    return orjson.dumps(given, option=orjson.OPT_SORT_KEYS) if given else b""


def _repeats(context: PolicyContext, done: list[_Done]) -> Iterator[HideProposal]:
    exempt = _lowered(context.settings.strategies.deduplication.protected_tools)
    newest: dict[int, Part] = {}
    for call in done:
        if call.tool in exempt or call.action == "poll":
            continue
        later = newest.get(call.signature)
        # A command's failure is its latest outcome, but a failed read says nothing of the file.
        if later and (call.action == "run" or call.output.is_error or not later.is_error):
            yield HideProposal(call.output, f"the same call was made again at {later.message.id}")
        elif _is_readable(context, call.output) and not _only_refers_back(context, call):
            newest[call.signature] = call.output


def _superseded_writes(context: PolicyContext, done: list[_Done]) -> Iterator[HideProposal]:
    changed = {call.path for call in done if call.action in ("write", "edit")}
    full_reads: dict[str, Part] = {}
    for call in done:
        if not call.path or call.path not in changed or call.output.is_error:
            continue
        if call.action in ("write", "edit") and (read := full_reads.get(call.path)):
            yield HideProposal(call.input, f"the file was read in full at {read.message.id}")
        elif call.action == "read" and call.path not in full_reads and _shows_all(context, call):
            full_reads[call.path] = call.output


def _old_errors(context: PolicyContext, done: list[_Done]) -> Iterator[HideProposal]:
    rule = context.settings.strategies.purge_errors
    exempt = _lowered(rule.protected_tools)
    for call in done:
        if call.output.is_error and call.tool not in exempt:
            age = context.view.history.turns_since(call.output.message.number)
            reason = f"failed {age} turns ago"
            if age >= rule.turns and context.may_hide(call.output):
                text = context.content(call.output).text
                yield HideProposal(
                    call.output, reason, "\n".join(error_lines(text, 4)) or findings(text)
                )
            if age >= rule.turns:
                yield HideProposal(call.input, reason)


def _stale_reads(context: PolicyContext, done: list[_Done]) -> Iterator[HideProposal]:
    recent = set(context.view.history.context[-RECENT_MESSAGES:])
    changes: dict[str, Part] = {}
    in_hand: set[str] = set()  # being edited now: the agent still works from its latest read
    for call in done:
        if not call.path or call.output.is_error:
            continue
        if call.action in ("write", "edit"):
            changes[call.path] = call.input
            if call.action == "edit" and call.output.message in recent:
                in_hand.add(call.path)
        elif call.action == "read" and call.path in in_hand:
            if not call.ranged:
                in_hand.remove(call.path)
        elif call.action == "read" and (change := changes.get(call.path)):
            yield HideProposal(call.output, f"the file was changed at {change.message.id}")


def _old_images(context: PolicyContext, messages: Sequence[Message]) -> Iterator[HideProposal]:
    for message in messages:
        for part in message.parts:
            if part.kind in ("image", "output") and part.fixed_tokens > part.tokens:
                age = context.view.history.turns_since(message.number)
                if age >= context.settings.strategies.old_images.turns:
                    yield HideProposal(part, f"an image from {age} turns ago")


def _old_outputs(
    context: PolicyContext, done: list[_Done], messages: Sequence[Message]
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
            and not output.is_error
            and context.may_hide(output)
        ):
            if call.path and posixpath.basename(call.path) in talk:
                continue
            text = context.content(output).text
            if len(mentioned & names(text).keys()) < _NAMES_THAT_REFER:
                yield HideProposal(
                    output,
                    "old and large, and nothing recent refers to it",
                    findings_in(output, text),
                )


def _shows_all(context: PolicyContext, read: _Done) -> bool:
    if read.ranged or read.output in context.view.hidden or _only_refers_back(context, read):
        return False
    text = context.content(read.output).text
    ending = "\n".join(text[-400:].rstrip().split("\n")[-3:])
    return text.count("\n") < _LINE_LIMIT - 1 and not _CUT_SHORT.search(ending)


def _is_readable(context: PolicyContext, output: Part) -> bool:
    hide = context.view.hidden.get(output)
    return hide is None or bool(hide.note)


def _holds_users_words(context: PolicyContext, part: Part) -> bool:
    asked = part.is_error or (part.call and "question" in part.call.tool.lower())
    return bool(asked and cues.SAID_IN_RESULT.search(context.content(part).text, 0, 500))


def _only_refers_back(context: PolicyContext, call: _Done) -> bool:
    small = call.action == "read" and call.output.tokens < 100
    return small and bool(_NO_NEWS.search(context.content(call.output).text))


def _lowered(tools: Sequence[str]) -> set[str]:
    return {tool.lower() for tool in tools}
