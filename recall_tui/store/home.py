"""The store's folders. `blobs` and `plans` are precious; `cache` can be deleted at any time."""

import os
from dataclasses import dataclass
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.store.atomic import write_file

VERSION = 1  # of the store, and of each format in it that has no version of its own
PLAN_VERSION = 2
BLOB_VERSION = 2


@dataclass(frozen=True, slots=True)
class Home:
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
    def live(self) -> Path:
        return self.root / "live"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    def check(self) -> None:
        try:
            found = (self.root / "VERSION").read_text(errors="replace").strip()
        except (FileNotFoundError, NotADirectoryError):
            return
        if found.isdecimal():
            refuse_newer(int(found), f"the store at {self.root}")

    def prepare(self, folder: Path) -> Path:
        """Create a folder of the store, private to the user."""
        if not folder.is_dir():
            self.root.parent.mkdir(parents=True, exist_ok=True)
            for level in (*reversed(folder.parents), folder):
                if level.is_relative_to(self.root):
                    level.mkdir(mode=0o700, exist_ok=True)
        if not (version := self.root / "VERSION").exists():
            write_file(version, [b"%d\n" % VERSION])
        return folder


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
