"""What each call did, read by the host's own code when it is first asked for."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from recall_tui.core.actions import Edit, Meaning, Read, Run, Wait
from recall_tui.core.inputs import Input
from recall_tui.core.messages import Call, Message, Part
from recall_tui.hosts.calls.inputs import inputs_of
from recall_tui.hosts.calls.shell import opening_move, script_in
from recall_tui.hosts.calls.toolset import ToolCall, Toolset, is_absolute, resolve
from recall_tui.transcript.bodies import Bodies

_MOST_CALLS_BACK = 300  # how far back a polled command or a file is looked for
_MOST_CALLS_SINCE_MOVE = 20


@dataclass(slots=True)
class _Known:
    output: Part | None
    body: Message | None
    meaning: Meaning
    traced: bool  # whether the commands that it polls have been looked for


class Meanings:
    """The `Interpreter` of a history. Safe to use from any thread."""

    def __init__(self, tools: Toolset, bodies: Bodies) -> None:
        self._tools = tools
        self._bodies = bodies
        self._by_name = lru_cache(maxsize=1024)(self._read_by_name)

    def meaning(self, call: Call) -> Meaning:
        known = self._known(call)
        if not known.traced:
            actions = known.meaning.actions
            traced = (self._traced(call, a) if isinstance(a, Wait) else a for a in actions)
            known.meaning, known.traced = replace(known.meaning, actions=tuple(traced)), True
        return known.meaning

    def skimmed(self, call: Call) -> Meaning:
        """Where the tool's name and the path tell what was done to a file, no record is parsed."""
        if call.path and call.output and not call.output.is_error:
            meaning = self._by_name(call.tool, call.path, call.cwd)
            if meaning.only(Read, Edit):
                return meaning
        return self.meaning(call)

    def said(self, call: Call) -> str:
        """Most results cannot hold the user's words, and those are not parsed."""
        may = call.tool in self._tools.questions or self._is_refused(call)
        return self._known(call).meaning.said if may else ""

    def printed(self, result: str) -> str:
        return self._tools.printed(result)

    def inputs(self, call: Call) -> list[Input]:
        arguments = self._bodies.content(call.input).arguments or {}
        given = ToolCall(call.tool, arguments, cwd=call.cwd)
        return inputs_of(self._tools, given, self.meaning(call))

    def _read_by_name(self, tool: str, path: str, cwd: str) -> Meaning:
        return self._tools.read(ToolCall(tool, {"path": path}, "", cwd=cwd)).cut_short()

    def _is_refused(self, call: Call) -> bool:
        refusal, output = self._tools.refusal, call.output
        if not (refusal and output and output.is_error):
            return False
        return bool(refusal.match(self._bodies.content(output).text))

    def _known(self, call: Call) -> _Known:
        """Its meaning, read anew if a result or a body has come since."""
        bodies, output, body = self._bodies, call.output, call.body
        if isinstance(known := call.cache, _Known) and (known.output, known.body) == (output, body):
            return known
        recorded = ToolCall(
            call.tool, bodies.content(call.input).arguments or {},
            bodies.content(output).text if output else None, bool(output and output.is_error),
            call.cwd, bodies.text(body) if body else "",
        )  # fmt: skip
        meaning = self._tools.read(recorded)
        if call.tool in self._tools.shells and meaning.of(Edit) and self._has_stale_folder(call):
            meaning = self._with_relative_edits(call, recorded, meaning)
        if output and (output.most_tokens or output.message.replacement):  # not all was sent
            meaning = meaning.cut_short()
        known = call.cache = _Known(output, body, meaning, traced=not meaning.of(Wait))
        return known

    def _has_stale_folder(self, call: Call) -> bool:
        """Whether the shell has moved into a subfolder, although the records show no change."""
        for earlier in islice(call.earlier(), _MOST_CALLS_SINCE_MOVE):
            if not self._tools.keeps_folder or earlier.cwd != call.cwd:
                break
            arguments = self._bodies.content(earlier.input).arguments or {}
            if target := opening_move(script_in(arguments.get("command"))):
                return resolve(call.cwd, target).startswith(f"{resolve(call.cwd, '')}/")
        return False

    def _with_relative_edits(self, call: Call, recorded: ToolCall, meaning: Meaning) -> Meaning:
        """An edited path is joined to the recorded folder only if that gives a known file."""
        edits = self._tools.read(replace(recorded, cwd="")).of(Edit)
        paths = {resolve(call.cwd, e.path): e.path for e in edits if not is_absolute(e.path)}
        for earlier in islice(call.earlier(), _MOST_CALLS_BACK):
            paths.pop(resolve(earlier.cwd, earlier.path), None)
        actions = (
            replace(a, path=paths.get(a.path, a.path)) if isinstance(a, Edit) else a
            for a in meaning.actions
        )
        return replace(meaning, actions=tuple(actions))

    def _traced(self, call: Call, wait: Wait) -> Wait:
        """The poll with the command that it polls."""
        job = wait.job
        for earlier in islice(call.earlier(), _MOST_CALLS_BACK if job else 0):
            for action in reversed(self._known(earlier).meaning.actions):
                if isinstance(action, Run) and action.job == job:
                    return wait.polling(action)
                if isinstance(action, Wait) and job in (action.job, action.next_job):
                    if action.run:
                        return wait.polling(action.run)
                    job = action.job
        return wait
