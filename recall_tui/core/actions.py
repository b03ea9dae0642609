"""What a call did, in the same terms for every host. Each host's `calls` module makes these.

Paths have forward slashes, and are absolute wherever the session says which folder it ran in.
An action says what was asked for: whether it happened is `Meaning.done`. What the record does not
show is None or "unknown", never a guess.
"""

import re
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

Outcome = Literal["passed", "failed", "unknown"]
TodoStatus = Literal["pending", "in_progress", "completed", "cancelled"]

_OUR_SERVER = re.compile(r"^(?:mcp_+)?recall[_.]+")


def is_our_tool(tool: str, *names: str) -> bool:
    """Hosts put the server's name before a tool's, and another server may have one of the same."""
    return _OUR_SERVER.sub("", tool) in names


class Read(Struct, frozen=True):
    path: str
    first: int | None = 1  # None if the lines have no known numbers, as with `tail`
    last: int | None = None  # None for the end of the file
    complete: bool = False  # the result shows all of these lines, neither cut nor filtered

    @property
    def ranged(self) -> bool:
        return self.first != 1 or self.last is not None

    @property
    def whole(self) -> bool:
        return self.complete and not self.ranged

    def covers(self, other: "Read") -> bool:
        """Whether this result shows every line that the other one can have shown."""
        if not self.complete or self.path != other.path or self.first is None:
            return False
        reaches = self.last is None or (other.last is not None and other.last <= self.last)
        return self.first <= (other.first or 1) and reaches


class Edit(Struct, frozen=True):
    path: str
    kind: Literal["change", "write", "delete"] = "change"  # a write gives the whole content
    added: int | None = None  # lines
    removed: int | None = None
    forced: bool = False  # a deletion that succeeds even if there is no such file, as `rm -f` does


class Run(Struct, frozen=True):
    """A shell command that does more than read and search."""

    command: str  # as written, less an opening `cd`
    folder: str = ""  # where it ran, after that `cd`
    outcome: Outcome = "unknown"  # also unknown if a pipe or a later command hides the status
    tests: tuple[str, ...] = ()  # its test commands, less the filters on their output
    only_tests: bool = False  # it does nothing but run them
    is_commit: bool = False
    job: str = ""  # if it is still running, the name by which a `Wait` polls it
    masked: bool = False  # its exit status is that of a filter or of a later command

    @property
    def is_test(self) -> bool:
        return bool(self.tests)


class Search(Struct, frozen=True):
    query: str  # a pattern, a glob, an address or words for a search engine
    path: str = ""


class ProposedPlan(Struct, frozen=True):
    text: str
    approved: bool | None = None  # None until the user has answered


class Todo(Struct, frozen=True):
    text: str  # empty in an update that only names the item by its id
    status: TodoStatus = "pending"
    id: str = ""


class Todos(Struct, frozen=True):
    items: tuple[Todo, ...]
    whole: bool = True  # the list replaces the earlier one; else its items are merged in by id


class Option(Struct, frozen=True):
    label: str
    description: str = ""


class Question(Struct, frozen=True):
    text: str
    answer: str = ""  # the chosen labels and the user's own words, joined by "; "
    options: tuple[Option, ...] = ()

    @property
    def chosen(self) -> list[Option]:
        """An option that the user's own words only mention is not chosen."""
        labels = {option.label for option in self.options}
        named = {self.answer}
        for piece in self.answer.split("; "):
            listed = set(piece.split(", "))  # how some hosts join several choices
            named |= listed if listed <= labels else {piece}
        return [option for option in self.options if self.answer and option.label in named]


class Skill(Struct, frozen=True):
    name: str
    body: str = ""


class Delegation(Struct, frozen=True):
    """Work given to another agent. Its report is the call's result, unless it came later."""

    title: str
    prompt: str = ""
    background: bool = False  # the result only says that it has started


class Wait(Struct, frozen=True):
    """A poll of something that an earlier call left running. Its result holds only what is new."""

    job: str
    outcome: Outcome = "unknown"  # of the polled command, once it has ended
    ended: bool = False
    next_job: str = ""  # if the work goes on under another name
    run: Run | None = None  # the polled command, if its start was found

    def polling(self, run: Run) -> "Wait":
        return replace(self, run=run, outcome="unknown" if run.masked else self.outcome)


class Other(Struct, frozen=True):
    title: str = ""


Action = (
    Read | Edit | Run | Search | ProposedPlan | Todos | Question | Skill | Delegation | Wait | Other
)
_A = TypeVar("_A", bound=Action)


class Meaning(Struct, frozen=True):
    """One call with its result. A script or a compound command has several actions, in order."""

    actions: tuple[Action, ...] = (Other(),)
    done: bool = False  # it has a result, and that is neither an error nor a refusal
    failed: bool = False  # the host reported an error, or a command in it failed
    refused: bool = False  # the user did not allow it
    reason: str = ""  # the user's words on refusing it
    by_shell: bool = False  # its actions were read out of a command or a script
    purpose: str = ""  # of such a call, in the agent's own words

    def of(self, kind: type[_A]) -> list[_A]:
        return [action for action in self.actions if isinstance(action, kind)]

    def only(self, *kinds: type[Action]) -> bool:
        return all(isinstance(action, kinds) for action in self.actions)

    def cut_short(self) -> "Meaning":
        """The same, where the model was sent only some of the result."""
        actions = (replace(a, complete=False) if isinstance(a, Read) else a for a in self.actions)
        return replace(self, actions=tuple(actions))

    @property
    def paths(self) -> list[str]:
        """The files that it reads or edits."""
        return list(dict.fromkeys(a.path for a in self.actions if isinstance(a, Read | Edit)))

    @property
    def said(self) -> str:
        """The user's own words in the result: answers, or the reason for a refusal."""
        answers = (question.answer for question in self.of(Question))
        return "\n".join(filter(None, (*answers, self.reason)))
