"""Keeps a session's search index up with its history: now, or in the background."""

import atexit
import os
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakSet

from recall_tui.core.content import Content
from recall_tui.core.errors import RecallError
from recall_tui.core.history import History, Message, Part
from recall_tui.core.view import View
from recall_tui.search.directory import Directory
from recall_tui.search.documents import Cancel, Document, StageProgress
from recall_tui.search.index import Index
from recall_tui.search.model import DEFAULT_MODEL, Model, download_model, has_runtime, local_model
from recall_tui.search.results import address_of, index_name
from recall_tui.store.home import Home, offline
from recall_tui.store.settings import Settings
from recall_tui.transcript import caches
from recall_tui.transcript.bodies import Bodies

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

    def __init__(self, home: Home, path: Path, settings: Settings) -> None:
        self.index, self.address = index_of(home, path), address_of(path)
        self._home, self._settings, self._models = home, settings, home.cache / "models"
        self._model_name = settings.embedding_model or DEFAULT_MODEL
        self.warming: threading.Thread | None = None
        self._warm_up_progress: StageProgress = unreported
        self._stop = threading.Event()
        self._lock = threading.Lock()
        self._starting = threading.Lock()
        self._epoch = ""
        self._history: History | None = None
        self._checked = 0
        self._stamps: dict[int, str] = {}

    def is_behind(self, history: History) -> bool:
        return history is not self._history or self._checked < len(history.messages)

    def catch_up(self, view: View, bodies: Bodies, progress: StageProgress, cancel: Cancel) -> bool:
        """Index what is new. False if `cancel` left some of it undone."""
        while not self._lock.acquire(timeout=0.02):
            if cancel():
                return False
        try:
            history, epoch = view.history, self.index.note("epoch")
            if history is not self._history or epoch != self._epoch:
                self._history, self._epoch, self._checked = history, epoch, 0
                self._stamps = self.index.stamps()
                if not self._stamps:  # so that `store clean` can tell when the session is gone
                    self.index.keep_note("session", os.fsencode(self.address).hex())
            return self._add_new(view, bodies, progress, cancel)
        finally:
            self._lock.release()

    def _add_new(self, view: View, bodies: Bodies, progress: StageProgress, cancel: Cancel) -> bool:
        history = view.history
        total, reached = len(history.messages), self._checked
        added: dict[int, str] = {}

        def documents() -> Iterator[Document]:
            nonlocal reached
            for number, block in list(view.steering.blocks.items()):
                stamp = _stamp(block.summary.encode(errors="replace"))
                if self._stamps.get(-number) != stamp:
                    added[-number] = stamp
                    yield Document(-number, (block.summary,), stamp)
            for message in history.messages[reached:total]:
                if cancel():
                    return
                stamp = _stamp(message.record.body())
                if self._stamps.get(message.number) != stamp:
                    texts = searched_texts(bodies, message)
                    unembedded = (part.index for part in message.parts if not _is_embedded(part))
                    yield Document(message.number, texts, stamp, frozenset(unembedded))
                    progress("index", message.number, total)
                reached = message.number

        self.index.add(documents())
        self._stamps |= added
        self._checked = reached
        return reached == total

    def embed(self, model: Model, progress: StageProgress, cancel: Cancel, rest: float = 0) -> bool:
        backlog = self.index.backlog(model)
        for start in range(0, len(backlog), _EMBEDDED_AT_ONCE):
            if cancel():
                return False
            began = time.monotonic()
            batch = backlog[start : start + _EMBEDDED_AT_ONCE]
            self.index.embed(model, batch)
            progress("embed", start + len(batch), len(backlog))
            self._stop.wait((time.monotonic() - began) * rest)
        return True

    def build(
        self, view: View, bodies: Bodies, progress: StageProgress, cancel: Cancel, *,
        embed: bool = True, rest: float = 0,
    ) -> Indexed:  # fmt: skip
        """Index everything now. Unless it is turned off, fetch the model and embed it all too."""

        def work() -> tuple[bool, str]:
            if not (self.catch_up(view, bodies, progress, cancel) and embed):
                return False, ""
            try:
                model = self.local_model() or self._download_model(progress)
                return bool(model and self.embed(model, progress, cancel, rest)), ""
            except RecallError as error:
                return False, str(error)

        semantic, warning = self.index.recovering(work)
        return Indexed(len(view.history.messages), len(list(view.all_blocks())), semantic, warning)

    def warm_up(self, view: View, bodies: Bodies, progress: StageProgress | None = None) -> None:
        """Index and embed in a thread, as the `warmup` setting says. Returns at once.

        From then on, a search that finds new messages starts the thread again.
        """
        pace = self._settings.warmup

        def warm() -> None:
            rest = _GENTLE_REST if pace == "gentle" else 0
            report, stopped = self._warm_up_progress, self._stop.is_set
            # If the file changes under this thread, the next search reports it.
            with suppress(RecallError):
                self.build(view, bodies, report, stopped, embed=pace != "off", rest=rest)

        with self._starting:
            self._warm_up_progress = progress or self._warm_up_progress
            if not (self._stop.is_set() or (self.warming and self.warming.is_alive())):
                self.warming = threading.Thread(target=warm, name="search warm-up", daemon=True)
                _warmed.add(self)
                self.warming.start()

    def close(self) -> None:
        """Stop the warm-up, without waiting for it. What it has done is kept."""
        self._stop.set()

    def forget(self) -> None:
        """Delete the index and the directory of words, once the warm-up can add no more."""
        with self._starting:
            if self.warming and self.warming.is_alive():
                self._stop.set()
                self.warming.join()
                self._stop.clear()
            self.index.discard()
            Directory(self._home.cache / "search").file.discard()

    def local_model(self) -> Model | None:
        return chosen_model(self._home, self._settings)

    def _download_model(self, progress: StageProgress) -> Model | None:
        name = self._model_name
        if not self._settings.semantic:
            return None
        if not has_runtime():
            raise RecallError(
                "ONNX Runtime is not installed; if it has a build for this system, "
                "`pip install onnxruntime` adds it"
            )
        if offline():
            raise RecallError(
                f"the model {name} is not here and RECALL_OFFLINE is set; "
                "unset it, or name a folder in the setting embeddingModel"
            )
        if name in _failed_downloads:
            raise RecallError(f"{name} could not be downloaded; `recall-tui index` tries again")
        try:
            return download_model(name, self._models, progress)
        except RecallError:
            _failed_downloads.add(name)
            raise


_warmed: WeakSet[Indexer] = WeakSet()
_failed_downloads: set[str] = set()


def chosen_model(home: Home, settings: Settings) -> Model | None:
    """The embedding model, if it is wanted, on disk and can be run."""
    name, usable = settings.embedding_model or DEFAULT_MODEL, settings.semantic and has_runtime()
    return local_model(name, home.cache / "models") if usable else None


def index_of(home: Home, path: Path) -> Index:
    name = index_name(address_of(path))
    try:
        folder = home.prepare(home.cache / "search")
        caches.register(home, path, folder / name)
        return Index(folder, name)
    except (OSError, RecallError):
        return Index()


def searched_texts(bodies: Bodies, message: Message) -> tuple[str, ...]:
    return tuple(map(_searched_text, bodies.whole_contents(message)))


def _is_embedded(part: Part) -> bool:
    """What is said, and calls such as commands. The rest is most of the work, and does not help."""
    if part.kind == "input":
        return not (part.call and part.call.path)
    return part.kind == "text" or bool(part.kind == "output" and part.call and part.call.said)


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


@atexit.register
def _stop_warming() -> None:
    """ONNX Runtime aborts the process if the interpreter ends under a running model."""
    for indexer in list(_warmed):
        indexer.close()
        if indexer.warming:
            indexer.warming.join(2)
