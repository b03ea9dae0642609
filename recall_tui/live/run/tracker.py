"""Which session the host behind a run's proxy is on, for the TUI and for the offer at its end.

The session that gets a prompt is the one. Before any prompt, a host may say so itself: through its
own list of running sessions, or the file that it opens.
"""

import threading
from contextlib import suppress
from pathlib import Path

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.live.proxy.conversation import Conversation
from recall_tui.live.proxy.requests import Conversations, Request
from recall_tui.store.runs import HostRun
from recall_tui.transcript.discovery import liveness, lookup

# The polls after a switch at which a session with no file is looked for again.
_RETRIES = frozenset({1, 2, 4, 8, 16, 32})
_POLLS_PER_FILE_SCAN = 4


class RunTracker:
    """Any thread may call any method."""

    def __init__(self, run: HostRun, conversations: Conversations) -> None:
        self._run, self._conversations = run, conversations
        self._host = hosts.named(run.host)
        self._lock = threading.RLock()
        self._prompts: dict[Path, int] = {}  # how many each session had when it was last seen
        self._registered = ""  # the session that the host's own list last gave for its process
        self._awaited: Request | None = None  # names a session that has no file yet
        self._polls = 0  # since the last switch
        self._held: set[str] = set()  # the files that the host had open at the last scan
        self._elsewhere: set[str] = set()  # the ids of sessions in the host's other processes
        self._host_runs = True

    def begin(self) -> None:
        """After a crash, this takes up the session that the last proxy had."""
        with self._lock:
            self._run.save()
            if self._run.current:
                if self._host.holds_file_open:  # those that it has left are still open, and not new
                    self._held = liveness.written_by_family(self._run.process.pid)
                self.switch_to(Request("", b"", file=Path(self._run.current)))

    def switch_to(self, named: Request) -> None:
        """The host has moved to the session that this names, which may have no file yet."""
        with self._lock, suppress(RecallError, OSError):
            self._awaited, self._polls = named, 0
            conversation = self._conversations.named(named)
            if conversation:
                conversation.announce()
            self._make_current(conversation)

    def note_request(self, conversation: Conversation) -> None:
        session = conversation.session
        with self._lock:
            prompts = len(session.history.turns)
            is_prompted = self._prompts.get(session.path) != prompts
            self._prompts[session.path] = prompts
            if is_prompted and not lookup.is_subagent(self._host, session.path):
                self._make_current(conversation)
            elif not self._host_runs:
                self._release_unused()

    def poll(self) -> None:
        with self._lock, suppress(RecallError, OSError):
            process, host = self._run.process, self._host
            if self._host_runs and not process.exists():
                self._host_runs = False
                self._release_unused(busy_too=not self._elsewhere)
            registered = {pid: one.session_id for pid, one in host.registrations(None).items()}
            own = registered.get(process.pid, "") if self._host_runs else ""
            elsewhere = {id for pid, id in registered.items() if pid != process.pid}
            ended, self._elsewhere = self._elsewhere - elsewhere, elsewhere
            if ended:
                self._release_unused()
            self._polls += 1
            if own and own != self._registered and host.launcher:
                self._registered = own
                self.switch_to(Request("", b"", {host.launcher.session_header: own}))
            elif self._awaited and self._polls in _RETRIES:
                self._look_again(self._awaited)
            if self._host_runs and host.holds_file_open and self._polls % _POLLS_PER_FILE_SCAN == 0:
                self._follow_open_files()

    def _look_again(self, awaited: Request) -> None:
        if self._conversations.named(awaited):
            self.switch_to(awaited)

    def _follow_open_files(self) -> None:
        held = liveness.written_by_family(self._run.process.pid)
        opened, self._held = held - self._held, held
        files = lookup.current_files(self._host) if opened else ()
        for path in [Path(f.path) for f in files if str(Path(f.path).resolve()) in opened]:
            if not lookup.is_subagent(self._host, path):
                self.switch_to(Request("", b"", file=path))

    def _make_current(self, conversation: Conversation | None) -> None:
        run, path = self._run, str(conversation.session.path) if conversation else ""
        if conversation:
            self._awaited = None
            self._prompts[conversation.session.path] = len(conversation.session.history.turns)
        if path != run.current:
            self._run = run.moved_to(path)
            self._run.save()
        self._release_unused()

    def _release_unused(self, busy_too: bool = False) -> None:
        """A session that the host has left is no longer steered, and may be resumed without us."""
        opened = {one.session.path: one for one in self._conversations.every()}
        in_use = Path(self._run.current) if self._host_runs else None
        while in_use in opened:  # with the files that hold its start
            in_use = opened.pop(in_use).base_file
        for conversation in opened.values():
            if conversation.session.history.about.session_id not in self._elsewhere:
                conversation.release(unless_busy=not busy_too)
