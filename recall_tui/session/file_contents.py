"""The blobs that a session's file needs, for those who bundle or verify it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from recall_tui.store.blobs import LostBlobError
from recall_tui.transcript.reader import Reader


@dataclass(frozen=True, slots=True)
class FileContents:
    path: Path
    blobs: tuple[str, ...]  # those that it points to directly
    losses: tuple[tuple[int, LostBlobError], ...]  # by line
    is_replaced: Callable[[], bool]  # since it was read

    @classmethod
    def of(cls, reader: Reader) -> Self:
        file, restorer = reader.file, reader.restorer
        blobs, losses = (*restorer.pointers, *file.blobs), tuple(restorer.losses)
        return cls(file.path, blobs, losses, lambda: file.movement() == "replaced")
