"""The store's folders. `blobs`, `plans` and `archive` are precious; `cache` can be deleted."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.store import atomic, posix

VERSION = 1  # of the store, and of each format in it that has no version of its own
PLAN_VERSION = 3
BLOB_VERSION = 3
# Of a store or a bundle that holds a redacted blob, which an older reader would call corrupt.
REDACTED_VERSION = 2


@dataclass(frozen=True, slots=True)
class Home:
    """One store: the user's, or another that the settings name."""

    root: Path

    @classmethod
    def locate(cls) -> "Home":
        """The user's store, checked but not created."""
        if chosen := os.environ.get("RECALL_HOME"):
            home = cls(Path(chosen).expanduser().absolute())
        else:
            import platformdirs  # slow to load, and not needed with RECALL_HOME

            home = cls(platformdirs.user_data_path("recall-tui", appauthor=False))
        home.check()
        return home

    @property
    def blobs(self) -> Path:
        return self.root / "blobs"

    @property
    def plans(self) -> Path:
        return self.root / "plans"

    @property
    def archive(self) -> Path:
        return self.root / "archive"

    @property
    def live(self) -> Path:
        return self.root / "live"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    def version(self) -> int:
        try:
            found = (self.root / "VERSION").read_text(errors="replace").strip()
        except (FileNotFoundError, NotADirectoryError):
            return VERSION
        return int(found) if found.isdecimal() else VERSION

    def check(self) -> None:
        refuse_newer(self.version(), f"the store at {self.root}", REDACTED_VERSION)

    def raise_version(self, version: int) -> None:
        if self.version() < version:
            atomic.write_file(self.root / "VERSION", [b"%d\n" % version])

    def prepare(self, folder: Path) -> Path:
        """Create a folder of the store, private to the user."""
        if not folder.is_dir():
            self.root.parent.mkdir(parents=True, exist_ok=True)
            for level in (*reversed(folder.parents), folder):
                if level.is_relative_to(self.root):
                    level.mkdir(mode=0o700, exist_ok=True)
        if not (version := self.root / "VERSION").exists():
            atomic.write_file(version, [b"%d\n" % VERSION])
            with suppress(PermissionError):
                atomic.sync(self.root.parent)
            if self.is_exposed_to_git():
                self.hide_from_git()
        return folder

    def is_in_repository(self) -> bool:
        return any(os.path.lexists(folder / ".git") for folder in self.root.resolve().parents)

    def is_exposed_to_git(self) -> bool:
        return self.is_in_repository() and not (self.blobs / ".gitignore").exists()

    def hide_from_git(self) -> None:
        """The root may be one of the project's own folders. Then only the blobs are ignored."""
        ours = {"VERSION", "blobs", "plans", "archive", "live", "cache", "handoffs", "imported"}
        is_all_ours = all(one.name in ours for one in self.root.iterdir())
        self.blobs.mkdir(mode=0o700, exist_ok=True)
        for folder in (self.root, self.blobs) if is_all_ours else (self.blobs,):
            atomic.write_file(folder / ".gitignore", [b"*\n"])

    def blob_files(self) -> list[Path]:
        return sorted(self.blobs.glob(f"??/{'[0-9a-f]' * 12}.zst"))

    @contextmanager
    def locked(self, alone: bool = False) -> Iterator[None]:
        """Keeps a clean-up, which holds the store `alone`, from running during a change."""
        with ExitStack() as held:
            with atomic.explained(f"use the store at {self.root}", "check it, or set RECALL_HOME"):
                held.enter_context(posix.locked(self.prepare(self.root), shared=not alone))
            yield


def write_output(target: Path, chunks: Iterable[bytes], session: Path) -> None:
    """Write a file that the user asked for, such as an export of `session`.

    It replaces only an empty file, or our last output for that session if nobody has changed it.
    """
    home, real = Home.locate(), target.resolve()
    note = home.cache / "outputs" / f"{name_for(session)}-{name_for(real)}"
    with atomic.explained(f"write {target}", "choose another place"):
        if target.exists():
            is_ours = note.exists() and note.read_bytes() == _signature(real)
            if not real.is_file() or (real.stat().st_size and not is_ours):
                raise RecallError(f"{target} exists", "choose another name, or delete it first")
        atomic.write_file(real, chunks)
    with suppress(OSError):  # without the note, the next run asks for another name
        home.prepare(note.parent)
        atomic.write_cache(note, _signature(real))


def _signature(path: Path) -> bytes:
    status = path.stat()
    return b"%d %d %d" % (status.st_ino, status.st_size, status.st_ctime_ns)


def name_for(session: Path) -> str:
    """What the store's files about a session are called, however its path was spelt."""
    import hashlib  # slow to load, and the status line does without it

    return hashlib.sha256(os.fsencode(session.resolve())).hexdigest()[:20]


def offline() -> bool:
    """Whether the user has forbidden downloads into the cache."""
    return os.environ.get("RECALL_OFFLINE", "0") not in ("", "0")


def refuse_newer(version: int, what: str, newest: int = VERSION) -> None:
    if version > newest:
        raise RecallError(
            f"{what} has format {version}, from a newer recall-tui; upgrade recall-tui to open it"
        )
