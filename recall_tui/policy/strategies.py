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
from recall_tui.policy.context import Hiding, Scene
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


def suggestions(scene: Scene, messages: Sequence[Message]) -> list[Hiding]:
    """What the enabled strategies would hide among these messages, the end of the context."""
    chosen = scene.settings.strategies
    done = list(_done_calls(scene, messages))
    strategies = (
        (chosen.deduplication.enabled, _repeats(scene, done)),
        (chosen.supersede_writes.enabled, _superseded_writes(scene, done)),
        (chosen.purge_errors.enabled, _old_errors(scene, done)),
        (chosen.stale_reads.enabled, _stale_reads(scene, done)),
        (chosen.old_images.enabled, _old_images(scene, messages)),
    )
    found: dict[Part, Hiding] = {}
    for enabled, hidings in strategies:
        for hiding in hidings if enabled else ():
            if scene.may_hide(hiding.part) and not _holds_users_words(scene, hiding.part):
                found.setdefault(hiding.part, hiding)
    if chosen.old_outputs.enabled:
        others = [call for call in done if call.output not in found]
        found |= {hiding.part: hiding for hiding in _old_outputs(scene, others, messages)}
    return [hiding for hiding in found.values() if scene.saving(hiding) > 0]


def _done_calls(scene: Scene, messages: Sequence[Message]) -> Iterator[_Done]:
    cwd = scene.view.history.about.cwd
    for message in reversed(messages):
        for part in reversed(message.parts):
            call = part.call
            if (
                call
                and part is call.input
                and call.output
                and call.output.message.place == "context"
            ):
                content = scene.content(part)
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


def _repeats(scene: Scene, done: list[_Done]) -> Iterator[Hiding]:
    exempt = _lowered(scene.settings.strategies.deduplication.protected_tools)
    newest: dict[int, Part] = {}
    for call in done:
        if call.tool in exempt or call.action == "poll":
            continue
        later = newest.get(call.signature)
        # A command's failure is its latest outcome, but a failed read says nothing of the file.
        if later and (call.action == "run" or call.output.is_error or not later.is_error):
            yield Hiding(call.output, f"the same call was made again at {later.message.id}")
        elif _is_readable(scene, call.output) and not _only_refers_back(scene, call):
            newest[call.signature] = call.output


def _superseded_writes(scene: Scene, done: list[_Done]) -> Iterator[Hiding]:
    changed = {call.path for call in done if call.action in ("write", "edit")}
    full_reads: dict[str, Part] = {}
    for call in done:
        if not call.path or call.path not in changed or call.output.is_error:
            continue
        if call.action in ("write", "edit") and (read := full_reads.get(call.path)):
            yield Hiding(call.input, f"the file was read in full at {read.message.id}")
        elif call.action == "read" and call.path not in full_reads and _shows_all(scene, call):
            full_reads[call.path] = call.output


def _old_errors(scene: Scene, done: list[_Done]) -> Iterator[Hiding]:
    rule = scene.settings.strategies.purge_errors
    exempt = _lowered(rule.protected_tools)
    for call in done:
        if call.output.is_error and call.tool not in exempt:
            age = scene.view.history.turns_since(call.output.message.number)
            reason = f"failed {age} turns ago"
            if age >= rule.turns and scene.may_hide(call.output):
                text = scene.content(call.output).text
                yield Hiding(call.output, reason, "\n".join(error_lines(text, 4)) or findings(text))
            if age >= rule.turns:
                yield Hiding(call.input, reason)


def _stale_reads(scene: Scene, done: list[_Done]) -> Iterator[Hiding]:
    recent = set(scene.view.history.context[-RECENT_MESSAGES:])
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
            yield Hiding(call.output, f"the file was changed at {change.message.id}")


def _old_images(scene: Scene, messages: Sequence[Message]) -> Iterator[Hiding]:
    for message in messages:
        for part in message.parts:
            if part.kind in ("image", "output") and part.fixed_tokens > part.tokens:
                age = scene.view.history.turns_since(message.number)
                if age >= scene.settings.strategies.old_images.turns:
                    yield Hiding(part, f"an image from {age} turns ago")


def _old_outputs(scene: Scene, done: list[_Done], messages: Sequence[Message]) -> Iterator[Hiding]:
    rule = scene.settings.strategies.old_outputs
    recent = messages[max(0, len(messages) - rule.messages) :]
    talk = "\n".join(p.text for p in scene.passages(recent) if p.kind != "output")
    mentioned, young = names(talk).keys(), set(recent)
    for call in done:
        output = call.output
        old = output.message not in young
        if (
            old
            and output.tokens >= rule.min_tokens
            and not output.is_error
            and scene.may_hide(output)
        ):
            if call.path and posixpath.basename(call.path) in talk:
                continue
            text = scene.content(output).text
            if len(mentioned & names(text).keys()) < _NAMES_THAT_REFER:
                yield Hiding(
                    output,
                    "old and large, and nothing recent refers to it",
                    findings_in(output, text),
                )


def _shows_all(scene: Scene, read: _Done) -> bool:
    if read.ranged or read.output in scene.view.hidden or _only_refers_back(scene, read):
        return False
    text = scene.content(read.output).text
    ending = "\n".join(text[-400:].rstrip().split("\n")[-3:])
    return text.count("\n") < _LINE_LIMIT - 1 and not _CUT_SHORT.search(ending)


def _is_readable(scene: Scene, output: Part) -> bool:
    hide = scene.view.hidden.get(output)
    return hide is None or bool(hide.note)


def _holds_users_words(scene: Scene, part: Part) -> bool:
    asked = part.is_error or (part.call and "question" in part.call.tool.lower())
    return bool(asked and cues.SAID_IN_RESULT.search(scene.content(part).text, 0, 500))


def _only_refers_back(scene: Scene, call: _Done) -> bool:
    small = call.action == "read" and call.output.tokens < 100
    return small and bool(_NO_NEWS.search(scene.content(call.output).text))


def _lowered(tools: Sequence[str]) -> set[str]:
    return {tool.lower() for tool in tools}
