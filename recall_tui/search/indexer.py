"""Keeps a session's search index up with its history: now, or in the background."""

import atexit
import hashlib
import os
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from recall_tui.core.content import Content
from recall_tui.core.history import History, Message
from recall_tui.errors import RecallError
from recall_tui.search.documents import Cancel, Document, Progress
from recall_tui.search.index import Index
from recall_tui.search.model import DEFAULT_MODEL, Model, download_model, local_model
from recall_tui.store.home import Home, offline
from recall_tui.transcript.bodies import Bodies

if TYPE_CHECKING:
    from recall_tui.session import Session

_EMBEDDED_AT_ONCE = 8
_GENTLE_REST = 4
"""A gentle warm-up rests this many times as long as it works."""


@dataclass(frozen=True, slots=True)
class Indexed:
    messages: int
    blocks: int
    semantic: bool
    """Whether everything is embedded too."""
    warning: str = ""
    """Why not, if it was meant to be."""


def unreported(stage: str, done: int, total: int) -> None:
    pass


class Indexer:
    """The index of one session's file, and how far this process knows it to be up to date."""

    def __init__(self, home: Home, path: Path) -> None:
        self.index = index_of(home, path)
        self.warming: threading.Thread | None = None
        self.told: Progress = unreported
        self.stop = threading.Event()
        self._lock = threading.Lock()
        self._epoch = ""
        self._history: History | None = None
        self._checked = 0
        self._stamps: dict[int, str] = {}

    def is_behind(self, session: "Session") -> bool:
        history = session.history
        return history is not self._history or self._checked < len(history.messages)

    def catch_up(self, session: "Session", progress: Progress, cancel: Cancel) -> bool:
        """Index what is new. False if `cancel` left some of it undone."""
        while not self._lock.acquire(timeout=0.02):
            if cancel():
                return False
        try:
            history, epoch = session.history, self.index.note("epoch")
            if history is not self._history or epoch != self._epoch:
                self._history, self._epoch, self._checked = history, epoch, 0
                self._stamps = self.index.stamps()
            return self._add_new(session, history, progress, cancel)
        finally:
            self._lock.release()

    def _add_new(
        self, session: "Session", history: History, progress: Progress, cancel: Cancel
    ) -> bool:
        bodies, total, reached = session.bodies, len(history.messages), self._checked
        added: dict[int, str] = {}

        def documents() -> Iterator[Document]:
            nonlocal reached
            for number, block in list(session.view.steering.blocks.items()):
                stamp = _stamp(block.summary.encode(errors="replace"))
                if self._stamps.get(-number) != stamp:
                    added[-number] = stamp
                    yield Document(-number, (block.summary,), stamp)
            for message in history.messages[reached:total]:
                if cancel():
                    return
                stamp = _stamp(message.record.body())
                if self._stamps.get(message.number) != stamp:
                    yield Document(message.number, searched_texts(bodies, message), stamp)
                    progress("index", message.number, total)
                reached = message.number

        self.index.add(documents())
        self._stamps |= added
        self._checked = reached
        return reached == total

    def embed(self, model: Model, progress: Progress, cancel: Cancel, rest: float = 0) -> bool:
        backlog = self.index.backlog(model)
        for start in range(0, len(backlog), _EMBEDDED_AT_ONCE):
            if cancel():
                return False
            began = time.monotonic()
            batch = backlog[start : start + _EMBEDDED_AT_ONCE]
            self.index.embed(model, batch)
            progress("embed", start + len(batch), len(backlog))
            self.stop.wait((time.monotonic() - began) * rest)
        return True


_indexers: "WeakKeyDictionary[Session, Indexer]" = WeakKeyDictionary()
_indexers_lock = threading.Lock()
_failed_downloads: set[str] = set()


def indexer_of(session: "Session") -> Indexer:
    with _indexers_lock:
        if session not in _indexers:
            _indexers[session] = Indexer(session.home, session.path)
        return _indexers[session]


def address_of(path: Path) -> str:
    """What opens the session from any folder: its real path or, for one in a database, its id."""
    return str(path.resolve() if path.exists() else path)


def index_of(home: Home, path: Path) -> Index:
    name = hashlib.sha256(os.fsencode(address_of(path))).hexdigest()[:20]
    try:
        return Index(home.prepare(home.cache / "search"), name)
    except (OSError, RecallError):
        return Index()


def build_index(
    session: "Session",
    progress: Progress = unreported,
    cancel: threading.Event | None = None,
    *,
    embed: bool = True,
    rest: float = 0,
) -> Indexed:
    """Index the session now. Unless it is turned off, fetch the model and embed everything too."""
    indexer, stopped = indexer_of(session), (cancel or threading.Event()).is_set

    def work() -> tuple[bool, str]:
        if not (indexer.catch_up(session, progress, stopped) and embed):
            return False, ""
        try:
            model = _fetched_model(session, progress)
            return bool(model and indexer.embed(model, progress, stopped, rest)), ""
        except RecallError as error:
            return False, str(error)

    semantic, warning = indexer.index.recovering(work)
    view = session.view
    return Indexed(len(view.history.messages), len(list(view.all_blocks())), semantic, warning)


def warm_up(session: "Session", progress: Progress | None = None) -> None:
    """Index and embed in a thread, as the `warmup` setting says. Returns at once.

    From then on, a search that finds new messages starts the thread again.
    """
    indexer, pace = indexer_of(session), session.settings.warmup

    def warm() -> None:
        # A file that changed under the thread is met again by the next search, which reports it.
        with suppress(RecallError):
            rest = _GENTLE_REST if pace == "gentle" else 0
            build_index(session, indexer.told, indexer.stop, embed=pace != "off", rest=rest)

    with _indexers_lock:
        indexer.told = progress or indexer.told
        if not (indexer.warming and indexer.warming.is_alive()):
            indexer.stop.clear()
            indexer.warming = threading.Thread(target=warm, name="search warm-up", daemon=True)
            indexer.warming.start()


def cool_down(session: "Session") -> None:
    """Stop the warm-up of a session that is no longer wanted. What it has done is kept."""
    indexer_of(session).stop.set()


def present_model(session: "Session") -> Model | None:
    """The embedding model, if it is wanted and already on disk."""
    settings = session.settings
    name = settings.embedding_model or DEFAULT_MODEL
    return local_model(name, session.home.cache / "models") if settings.semantic else None


def searched_texts(bodies: Bodies, message: Message) -> tuple[str, ...]:
    return tuple(map(_searched_text, bodies.contents(message)))


def _searched_text(content: Content) -> str:
    """Arguments are searched as they were meant, not as JSON escapes them."""
    if content.kind != "input":
        return content.text
    return f"{content.tool} {_unescaped(content.arguments) if content.arguments else content.text}"


def _unescaped(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_unescaped(item)}" for name, item in value.items())
    if isinstance(value, list):
        return " ".join(map(_unescaped, value))
    return str(value)


def _stamp(content: bytes) -> str:
    return f"{len(content):x}.{zlib.crc32(content):x}"


def _fetched_model(session: "Session", progress: Progress) -> Model | None:
    model, home = present_model(session), session.home
    if model or not session.settings.semantic:
        return model
    name = session.settings.embedding_model or DEFAULT_MODEL
    if offline():
        raise RecallError(
            f"the model {name} is not here and RECALL_OFFLINE is set; "
            "unset it, or name a folder in the setting embeddingModel"
        )
    if name in _failed_downloads:
        raise RecallError(f"{name} could not be downloaded; `recall-tui index` tries again")
    try:
        return download_model(name, home.cache / "models", progress)
    except RecallError:
        _failed_downloads.add(name)
        raise


@atexit.register
def _stop_warming() -> None:
    """ONNX Runtime aborts the process if the interpreter ends under a running model."""
    for indexer in list(_indexers.values()):
        indexer.stop.set()
        if indexer.warming:
            indexer.warming.join(2)
