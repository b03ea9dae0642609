"""What the agent may read: its own project, sessions handed over to it, and what the user allows.

A host lets our tools read without asking, so its own rules on folders do not protect the rest.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.session.files import FileContents
from recall_tui.session.handoff import handover_source
from recall_tui.session.loader import open_at
from recall_tui.session.session import Session
from recall_tui.store.home import Home
from recall_tui.store.ledger import planned_sessions
from recall_tui.store.settings import Settings, working_folder
from recall_tui.transcript import containers
from recall_tui.transcript.discovery import listings

HOW_TO_ALLOW = "only the user can allow more, with the setting tools.settings.otherProjects"
_MOST_HANDOVERS = 3


class Reach:
    def __init__(self, settings: Settings, caller: Session | None) -> None:
        """With no caller, the project is the folder that the host has started us in."""
        self._caller = caller
        own = (caller and caller.history.about.cwd) or working_folder()
        self._own = os.path.realpath(own) if own else None
        given = map(os.path.expanduser, settings.tools.settings.other_projects)
        self._allowed = [os.path.realpath(folder) for folder in filter(os.path.isabs, given)]

    def has_folder(self, cwd: str) -> bool:
        """Not the folders below its own, or an agent in the home folder could read them all."""
        folder = Path(os.path.realpath(cwd.replace("\0", "")))
        return bool(cwd) and (
            str(folder) == self._own or any(map(folder.is_relative_to, self._allowed))
        )

    def named(self, address: str) -> Path:
        """Only a session that a search could find: the model's word is never opened as a path."""
        earlier = [session.path.resolve() for session in self.handed_over()]
        for path in earlier:
            if address == str(path):
                return path
        listings.shorten_ids(every := listings.listed(None, subagents=True))
        for listing in every:
            path = containers.locate(listing.address)
            if address in (listing.address, listing.id, listing.short_id, str(path.resolve())) and (
                self.has_folder(listing.cwd) or path.resolve() in earlier
            ):
                return path
        raise RecallError(
            "there is no such session in this project",
            f"copy its name from the search's result; {HOW_TO_ALLOW}",
        )

    def holder(self, blob: str) -> Path | None:
        """Another session that has this pointer, as when a subagent is given one."""
        for session in self.handed_over():
            if has_pointer(session, blob):
                return session.path
        for path in planned_sessions(Home.locate(), mentioning=blob):
            with suppress(RecallError), _opened(path) as session:
                if self.has_folder(session.history.about.cwd) and has_pointer(session, blob):
                    return path
        return None

    def handed_over(self) -> Iterator[Session]:
        """The session that the caller took over from, and those before. Each is open in turn."""
        source = handover_source(self._caller) if self._caller else None
        with suppress(RecallError):  # it may be gone
            for _ in range(_MOST_HANDOVERS):
                if source is None:
                    return
                with _opened(source) as earlier:
                    yield earlier
                    source = handover_source(earlier)


def has_pointer(session: Session, blob: str) -> bool:
    """Whether the session hid it. One that merely quotes a hash gains no right to its blob."""
    steering = session.view.steering
    operations = [
        *steering.hides.values(), *steering.blocks.values(), *steering.quotes.values(),
        *(op for step in (*session.steps, *session.undone_steps) for op in step.operations),
    ]  # fmt: skip
    file = FileContents.of(session)
    written = {*file.blobs, *(loss.blob for _, loss in file.losses)}
    if blob in written or any(getattr(op, "blob", "") == blob for op in operations):
        return True
    with suppress(RecallError):  # a write gives some pointers new hashes, for the same text
        found = session.resolve(blob)
        return session.show(blob) == session.show((found.block or found.part or found.first).id)
    return False


def _opened(path: Path) -> Session:
    return open_at(path, count=False)
