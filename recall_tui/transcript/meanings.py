"""What each call did, read by the host's own code when it is first asked for."""

from dataclasses import replace
from itertools import islice

from recall_tui.core.actions import Meaning, Run, Wait
from recall_tui.core.history import Call, Message, Part
from recall_tui.hosts.tools import ToolCall, Toolset
from recall_tui.transcript.bodies import Bodies

_MOST_CALLS_BACK = 300  # how far before a poll its command is looked for


class Meanings:
    """The `Interpreter` of a history. Safe to use from any thread."""

    def __init__(self, tools: Toolset, bodies: Bodies) -> None:
        self._tools = tools
        self._bodies = bodies
        # Each meaning holds while the call has the result and the body that it was read with.
        self._known: dict[Call, tuple[Part | None, Message | None, Meaning]] = {}

    def meaning(self, call: Call) -> Meaning:
        meaning = self._alone(call)
        if not any(isinstance(a, Wait) and a.run is None for a in meaning.actions):
            return meaning
        actions = (self._traced(call, a) if isinstance(a, Wait) else a for a in meaning.actions)
        meaning = replace(meaning, actions=tuple(actions))
        self._known[call] = (*self._known[call][:2], meaning)
        return meaning

    def said(self, call: Call) -> str:
        """Most results cannot hold the user's words, and those are not parsed."""
        may = call.tool in self._tools.questions or (call.output and call.output.is_error)
        return self._alone(call).said if may else ""

    def _alone(self, call: Call) -> Meaning:
        output, body = call.output, call.body
        known = self._known.get(call)
        if known and known[0] is output and known[1] is body:
            return known[2]
        bodies = self._bodies
        recorded = ToolCall(
            call.tool, bodies.content(call.input).arguments or {},
            bodies.content(output).text if output else None, bool(output and output.is_error),
            call.cwd, bodies.text(body) if body else "",
        )  # fmt: skip
        meaning = self._tools.read(recorded)
        if output and output.most_tokens:  # the model was sent less than the file holds
            meaning = meaning.cut_short()
        self._known[call] = (output, body, meaning)
        return meaning

    def _traced(self, call: Call, wait: Wait) -> Wait:
        """The poll with the command that it polls."""
        job = wait.job
        for earlier in islice(call.earlier(), _MOST_CALLS_BACK):
            for action in reversed(self._alone(earlier).actions):
                if isinstance(action, Run) and action.job == job:
                    return wait.polling(action)
                if isinstance(action, Wait) and job in (action.job, action.next_job):
                    if action.run:
                        return wait.polling(action.run)
                    job = action.job
        return wait
