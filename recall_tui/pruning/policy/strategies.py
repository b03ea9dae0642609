"""Rules that find what the context no longer needs. Those that go by age are here."""

import posixpath
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from recall_tui.core.actions import Skill
from recall_tui.core.history import Message, Part
from recall_tui.pruning.policy import superseded
from recall_tui.pruning.policy.context import HideProposal, PolicyContext
from recall_tui.pruning.policy.finished_calls import FinishedCall, finished_calls
from recall_tui.pruning.summary.findings import error_lines, findings, findings_in
from recall_tui.pruning.summary.names import names

_NAMES_THAT_REFER = 3  # an output of which recent talk uses this many names is still wanted


def suggestions(context: PolicyContext, messages: Sequence[Message]) -> list[HideProposal]:
    """What the enabled strategies would hide among these messages, the end of the context."""
    chosen = context.settings.strategies
    done = list(finished_calls(messages))
    found: dict[Part, HideProposal] = {}  # no strategy writes a note for what an earlier one took
    strategies = (
        (chosen.deduplication.enabled, superseded.repeats(context, done), "repeated calls"),
        (chosen.deduplication.enabled, superseded.covered_reads(context, done), "repeated reads"),
        (
            chosen.supersede_writes.enabled,
            superseded.superseded_writes(context, done),
            "superseded writes",
        ),
        (chosen.purge_errors.enabled, _old_errors(context, done, found), "old errors"),
        (chosen.stale_reads.enabled, superseded.stale_reads(context, done), "stale reads"),
        (
            chosen.supersede_todos.enabled,
            superseded.superseded_todos(context, done),
            "old to-do lists",
        ),
        (chosen.finished_polls.enabled, superseded.finished_polls(context, done), "finished polls"),
        (chosen.rerun_tests.enabled, superseded.rerun_tests(context, done, found), "old test runs"),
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
