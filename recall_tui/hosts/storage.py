"""The interfaces for sessions that are no plain file of records: a container, or a database."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Protocol

if TYPE_CHECKING:
    from recall_tui.core.history import Problem


class Origin(NamedTuple):
    """The stored line that an unpacked record comes from."""

    line: int
    bad_text: bool  # it holds a lone surrogate or bytes that are no UTF-8


class Unpacked(NamedTuple):
    records: bytes
    blobs: tuple[str, ...] = ()  # those that the container itself points to
    # Whether what the host appends to the file can be unpacked alone, and added to `records`.
    extensible: bool = False
    problems: "tuple[Problem, ...]" = ()  # damage that does not show in `records`
    origins: Mapping[int, Origin] = {}  # by line of `records`, where those are made anew


class Archive(Protocol):
    """Where a container keeps the host's own bytes while the file holds ours."""

    def keep(self, pieces: list[bytes]) -> str:
        """Store them in one blob, and give its hash."""

    def load(self, blob: str) -> list[bytes]:
        """Empty if the blob is lost."""


class Container(ABC):
    """A file whose bytes have to be turned into the records that the host's `Format` reads."""

    only_appends = False  # `pack` leaves all of the host's lines in the file

    @abstractmethod
    def recognises(self, file: BinaryIO) -> bool:
        """Whether the file is such a container. Its position is at the start."""

    @abstractmethod
    def unpack(self, stored: bytes) -> Unpacked: ...

    @abstractmethod
    def pack(self, records: bytes, stored: bytes, archive: Archive, /) -> bytes:
        """The bytes that replace `stored`. The original records give the host's own bytes."""

    def opening(self, file: BinaryIO) -> BinaryIO:
        """A stream that starts with the first records, for a listing. It may end early."""
        return file


class DatabaseSession(NamedTuple):
    id: str
    title: str
    cwd: str
    modified: float
    parent: str  # the id of the session that started it, for a subagent

    @property
    def subagent(self) -> bool:
        return bool(self.parent)


class Database(ABC):
    """One store for all of a host's sessions. Each is read as an export in the host's `Format`."""

    @abstractmethod
    def path(self) -> Path: ...

    @abstractmethod
    def is_id(self, text: str) -> bool:
        """Whether the text has the shape of a session's id."""

    @abstractmethod
    def sessions(self) -> list[DatabaseSession]:
        """Empty if there is no database; an error if it cannot be read."""

    @abstractmethod
    def texts_with(self, text: str, session_id: str | None = None) -> Iterator[tuple[str, str]]:
        """The stored values that hold the text, each after its session's id."""

    @abstractmethod
    def revision(self, session_id: str) -> str:
        """Changes whenever the session does. Far cheaper than an export."""

    @abstractmethod
    def export(self, session_id: str, revision: str, file: Path) -> None:
        """Bring the export in `file` up to date. Files beside it with its stem may hold notes."""

    @abstractmethod
    def replace(self, session_id: str, old: bytes, new: bytes, revision: str) -> bool:
        """Turn the session from one export into another. False if it is past that revision."""

    @abstractmethod
    def copy_out(self, session_id: str) -> tuple[bytes, bytes]:
        """An export of the session, and all else that `put_back` needs."""

    @abstractmethod
    def put_back(self, export: bytes, others: bytes) -> None:
        """Add a session that `copy_out` gave, in one step. It replaces nothing."""
