"""The main facts of a call at little cost, for the old part of a huge session.

Parsing every shell command would take longer than all the rest of pruning.
"""

from recall_tui.core.actions import Edit, Meaning, Read, Run
from recall_tui.core.history import Call
from recall_tui.hosts.calls.toolset import resolve
from recall_tui.pruning.summary.reading import Reading

_WORTH_PARSING = (b"*** Begin Patch", b"git checkout", b"git restore", b"git reset")
_COMMIT = Meaning((Run("git commit", is_commit=True),))


class Skimmer:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        # By tool, its first call's action, which later ones are taken to repeat; None if it varies.
        self._first_actions: dict[str, Read | Edit | None] = {}

    def meaning(self, call: Call) -> Meaning | None:
        """None if the call says nothing of files, commits or the user's wishes."""
        if call.cache or call.said:
            return self._reading.meaning(call)
        if not call.path:
            record = call.input.message.record.body()
            if any(mark in record for mark in _WORTH_PARSING):
                return self._reading.meaning(call)
            return _COMMIT if b"git commit" in record else None
        if not call.output or call.output.is_error:
            return None
        if call.tool not in self._first_actions:
            first, *more = call.meaning.actions
            varies = more or "command" in self._reading.arguments(call)
            self._first_actions[call.tool] = (
                first if isinstance(first, Read | Edit) and not varies else None
            )
        path = resolve(call.cwd, call.path)
        match self._first_actions[call.tool]:
            case Edit(kind=kind):
                return Meaning((Edit(path, kind),), done=True)
            case Read():
                return Meaning((Read(path, None),), done=True)
        return self._reading.meaning(call)
