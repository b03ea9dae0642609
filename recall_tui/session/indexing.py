"""Brings the index's words up to date with sessions' files, on several cores if need be.

A file that has only grown is read from where the last reading stopped. Any other is read whole,
and only the messages that differ are indexed again.
"""

import gc
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import MsgspecError, Struct, msgpack

from recall_tui.core.errors import RecallError
from recall_tui.search.documents import Cancel, Document, StageProgress, unreported
from recall_tui.search.hits import States, block_document, message_document, stamp
from recall_tui.search.postings import Writer
from recall_tui.store import posix
from recall_tui.store.blob_stores import blob_store
from recall_tui.store.home import Home
from recall_tui.store.index import Basis, DamageError, Entry, Index, UnavailableError, using
from recall_tui.store.settings import Settings
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.index_upkeep import blob_folders, revision_of
from recall_tui.transcript.places import Places, remember

if TYPE_CHECKING:
    from recall_tui.core.messages import Message
    from recall_tui.session.state import SessionState

KIND = "search"
HELPED_FROM = 20 << 20  # bytes; less is indexed in about the time that a helper takes to start
_MOST_HELPERS = 3
_LOCKS = 64
_LOCK_SECONDS = 0.005


class Searchable(Struct):
    """A session's entry, once all its words are in the index."""

    places: Places
    states: States
    plan: Basis = Basis()

    @classmethod
    def find(cls, index: Index, session: str) -> "Searchable | None":
        entry = index.entries(KIND, session).get(session)
        try:
            return msgpack.decode(entry.value, type=cls) if entry else None
        except (MsgspecError, UnicodeError) as error:
            raise DamageError(error) from error


class Indexer:
    """For one thread. Several can work at once, as each takes a session for itself."""

    def __init__(
        self, index: Index, settings: Settings, progress: StageProgress = unreported,
        cancel: Cancel = lambda: False,
    ) -> None:  # fmt: skip
        self._index, self._settings, self._home = index, settings, Home.locate()
        self._progress, self._cancel = progress, cancel
        self._writer = Writer(index)
        self.unread: dict[str, str] = {}  # by session, why it could not be indexed

    def stale(self, sessions: Iterable[str]) -> list[str]:
        bases = self._index.bases(KIND)
        return [one for one in sessions if not self._holds(bases.get(one), one)]

    def update(self, sessions: Sequence[str], helped: bool = True) -> list[str]:
        """Index these, in their order. Gives those that were left undone by `cancel`."""
        left, done = list(sessions), 0
        with self._helpers(sessions if helped else ()):
            for waits in (False, True):  # first pass over those that another is indexing
                for session in list(left):
                    self._progress("index", done, len(sessions))
                    if self._cancel():
                        return left
                    with self._taken(session, waits) as is_ours:
                        if is_ours and self._update(session):
                            left.remove(session)
                            done += 1
        return left

    def update_open(self, session: str, state: "SessionState") -> bool:
        """Index a session from what has been read of it. False if `cancel` left some undone."""
        if self._is_fresh(session) and state.is_current():
            return True
        with self._taken(session, waits=True) as is_ours:
            return is_ours and self._update_from(session, state, self._progress)

    def reset(self, session: str) -> None:
        """Have every message indexed again, as when a spilled output has changed."""
        with self._taken(session, waits=True) as is_ours:
            if is_ours:
                self._void_entry(session)
                id = self._index.session_id(session)
                self._writer.remove(id, list(self._writer.stamps(id)))

    def _holds(self, basis: Basis | None, session: str) -> bool:
        with suppress(RecallError):  # it is reported when the session is read
            return basis is not None and basis.holds(revision_of(self._home, session))
        return False

    def _is_fresh(self, session: str) -> bool:
        entry = self._index.entries(KIND, session).get(session)
        return self._holds(entry.basis if entry else None, session)

    def _update(self, session: str) -> bool:
        try:
            if self._is_fresh(session) or self._take_append(session):
                return True
            from recall_tui.session.state import ReadOnce  # slow to load

            with closing(ReadOnce(Path(session), self._settings)) as state:
                remember(state.reader)
                return self._update_from(session, state, unreported)
        except (RecallError, OSError) as error:
            self.unread[session] = str(error)
            return True

    def _take_append(self, session: str) -> bool:
        known = Searchable.find(self._index, session)
        if not (known and known.plan.holds()):
            return False
        basis = Basis.of([session, *map(os.fsdecode, known.plan.sources.split(b"\0"))])
        if not (append := known.places.read_on(Path(session), blob_store(self._settings))):
            return False
        with closing(append.reader.file):
            added = append.reader.history.messages[append.known - append.shift :]
            if not self._add(session, added, append.reader.bodies, append.shift):
                return False
            for message in added:
                known.states.add(message, append.shift)
            known.places = known.places.extended(append)
        self._index.keep(KIND, {session: Entry(basis, msgpack.encode(known))})
        return True

    def _update_from(self, session: str, state: "SessionState", progress: StageProgress) -> bool:
        reader, view, known = state.reader, state.view, Searchable.find(self._index, session)
        sources = [state.plan.ledger.path]
        losses = [f"{session}: {loss}" for _, loss in reader.restorer.losses[:1]]
        if reader.history.strays:
            from recall_tui.transcript.damage.pointers import strays  # slow to load

            losses += (f"{session}: {f.problem.message}" for f in strays(view.history, state.blobs))
        if losses:  # so that it is read again when its blobs are back
            sources += blob_folders(state.blobs)
        basis = Basis.of([session, *sources], revision_of(self._home, session))
        plan, is_current = Basis.of(sources), state.is_current()
        places, states = Places.of(reader), States.of(view)
        messages, id = view.history.messages[: len(places)], self._index.session_id(session)

        stamps, blocks = self._writer.stamps(id), list(map(block_document, view.all_blocks()))
        changed = [one.number for one in blocks if stamps.get(one.number, one.stamp) != one.stamp]
        mark = known and known.plan.is_ours and known.places.bookmark
        if not (mark and mark.extent.holds(Path(session))) or losses or self._warning(id):
            self._void_entry(session)
            changed += [number for number in stamps if number > len(messages) and is_current]
            changed += [
                message.number
                for message in messages
                if message.number in stamps
                and stamps[message.number] != stamp(message.record.body())
            ]
        if changed:
            self._writer.remove(id, changed)
        kept = stamps.keys() - changed
        self._writer.add(id, (one for one in blocks if one.number not in kept))
        if not self._add(session, messages, reader.bodies, progress=progress):
            return False
        warning = os.fsencode(losses[0]) if losses else None
        self._index.run("UPDATE sessions SET warning = ? WHERE id = ?", (warning, id))
        if not (is_current and basis.holds(basis.conditions)):
            # The file or the plan has moved on, so the next search looks again.
            basis, plan = Basis(), Basis()
        value = msgpack.encode(Searchable(places, states, plan))
        self._index.keep(KIND, {session: Entry(basis, value)})
        return True

    def _add(
        self, session: str, messages: "list[Message]", bodies: Bodies, shift: int = 0,
        progress: StageProgress = unreported,
    ) -> bool:  # fmt: skip
        """Those that the index lacks. False if `cancel` left some undone."""
        id = self._index.session_id(session)
        first = messages[0].number + shift if messages else 0
        held = self._writer.stamps(id, first)
        wanted = [message for message in reversed(messages) if message.number + shift not in held]

        def documents() -> Iterator[Document]:
            while wanted and not self._cancel():
                yield message_document(message := wanted.pop(), bodies, shift)
                progress("index", message.number, len(messages))

        self._writer.add(id, documents())
        return not wanted

    def _warning(self, id: int) -> bool:
        query = "SELECT 1 FROM sessions WHERE id = ? AND warning NOT NULL"
        return bool(self._index.run(query, (id,)).fetchone())

    def _void_entry(self, session: str) -> None:
        """No later update builds on it. A search that is under way can still read it."""
        if known := Searchable.find(self._index, session):
            known.plan, known.places.bookmark = Basis(), None
            self._index.keep(KIND, {session: Entry(Basis(), msgpack.encode(known))})

    @contextmanager
    def _taken(self, session: str, waits: bool) -> Iterator[bool]:
        """True if nobody else is indexing the session. Sessions share a few files as locks."""
        with ExitStack() as held:
            is_ours = not (folder := self._index.folder)
            while folder and not is_ours:
                lock = folder / "locks" / str(self._index.session_id(session) % _LOCKS)
                try:
                    lock.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    held.enter_context(posix.locked(lock, seconds=_LOCK_SECONDS))
                    is_ours = True
                except TimeoutError:
                    if not waits or self._cancel():
                        break
                except OSError as error:
                    raise UnavailableError.of(folder, error) from error
            yield is_ours

    @contextmanager
    def _helpers(self, sessions: Sequence[str]) -> Iterator[None]:
        """Other processes, which go through the same list."""
        size, helpers = 0, []
        for session in sessions if self._index.folder else ():
            with suppress(OSError):
                size += Path(session).stat().st_size
        if size >= HELPED_FROM:
            import pickle  # slow to load

            command = [sys.executable, "-P", "-m", __name__]
            order = pickle.dumps((os.getpid(), self._settings, sessions))
            for _ in range(min(_MOST_HELPERS, (os.cpu_count() or 1) - 1, len(sessions) - 1)):
                with suppress(OSError):
                    helpers.append(posix.start_detached(command, stdin=order))
        try:
            yield
        finally:
            for helper in helpers:
                helper.kill()
                helper.wait()


def main() -> None:
    """A helper, which stops when the process that started it has gone."""
    import pickle

    parent, settings, sessions = pickle.load(sys.stdin.buffer)
    gc.freeze()
    gc.set_threshold(100_000)

    def work(index: Index) -> None:
        indexer = Indexer(index, settings, cancel=lambda: os.getppid() != parent)
        indexer.update(sessions, helped=False)

    using(Home.locate(), work)


if __name__ == "__main__":
    main()
