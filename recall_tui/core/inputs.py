"""What a call was given, in the same terms for every host, for a person to read.

Unlike a `Meaning`, these hold whole patches and files, so they are made on demand and not kept.
"""

from msgspec import Struct

from recall_tui.core.actions import Edit, ProposedPlan, Question, Read, Todos, Wait


class ShellCommand(Struct, frozen=True):
    text: str  # as written
    folder: str = ""  # where it starts


class FileChange(Struct, frozen=True):
    edit: Edit
    text: str  # a diff, whose lines start with "+", "-", " " or "@@"
    is_content: bool = False  # the text is the file's whole new content instead


class Program(Struct, frozen=True):
    """A script that calls tools, where it cannot be told which calls it makes."""

    source: str
    file: str  # a name that tells its language


class Argument(Struct, frozen=True):
    """One that nothing else accounts for."""

    name: str
    text: str


Input = (
    ShellCommand | FileChange | Program | Argument | Read | ProposedPlan | Todos | Question | Wait
)
