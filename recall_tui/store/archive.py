"""The archive's files: sessions that outlive their hosts' copies.

Each session has a folder, `archive/HOST/ID`, with a manifest and its files. These keep their names
and their places relative to each other, so a host's rules still find its subagents and spilled
outputs. Each is a mark, which zstd readers skip, and then one zstd frame of the host's bytes.
"""

import json
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import zstandard
from msgspec import Struct
from msgspec.structs import asdict

from recall_tui.core.errors import RecallError, raise_if_out_of_memory
from recall_tui.store import atomic
from recall_tui.store.home import VERSION, Home, refuse_newer

MANIFEST = "manifest.json"

_NAME = b"recall-tui archive 1"
_MARK = struct.pack("<II", 0x184D2A51, len(_NAME)) + _NAME
_LEVEL = 5
_CHUNK_BYTES = 1 << 20
_UNPACKED_AT_ONCE = 4096  # zstd expands at most 32,768 times, which bounds the memory


class Member(Struct):
    """One file of an archived session. Only a transcript has an id."""

    revision: str  # of the host's file or rows, when they were copied
    id: str = ""
    subagent: bool = False
    superseded: bool = False
    title: str = ""

    @property
    def own_id(self) -> str:
        """As its host has it: without the `~1` of a copy that was set aside."""
        return self.id.partition("~")[0]


class Entry(Struct):
    folder: Path
    main: str = ""  # the name of the member that is the session itself
    members: dict[str, Member] = {}  # by their paths inside the folder

    @classmethod
    def read(cls, folder: Path) -> "Entry":
        file = folder / MANIFEST
        try:
            stored = json.loads(file.read_bytes())
            refuse_newer(stored["version"], str(file))
            members = {name: Member(**member) for name, member in stored["members"].items()}
            return cls(folder, stored["main"], members)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise RecallError(f"{file} is damaged", "take it from a backup") from None

    def save(self) -> None:
        members = {name: asdict(member) for name, member in self.members.items()}
        stored = {"version": VERSION, "main": self.main, "members": members}
        atomic.write_file(self.folder / MANIFEST, [json.dumps(stored, indent=1).encode()])

    @property
    def host(self) -> str:
        return self.folder.parent.name

    @property
    def id(self) -> str:
        return self.members[self.main].id

    @property
    def path(self) -> Path:
        return self.folder / self.main

    def transcripts(self) -> dict[Path, Member]:
        return {self.folder / name: one for name, one in self.members.items() if one.id}


def folders(home: Home, host: str = "*") -> list[Path]:
    return sorted(file.parent for file in home.archive.glob(f"{host}/*/{MANIFEST}"))


def entries(home: Home, host: str = "*") -> Iterator[Entry]:
    """Skips a damaged manifest, which must not hide the other sessions; `store verify` names it."""
    for folder in folders(home, host):
        with suppress(RecallError):
            yield Entry.read(folder)


def entry_of(path: Path) -> Entry | None:
    """The archived session that this file is a part of."""
    root, real = Home.locate().archive.resolve(), path.resolve()
    if real.is_relative_to(root):
        return Entry.read(root.joinpath(*real.relative_to(root).parts[:2]))
    return None


def name_of(origin: Path) -> str:
    """What a host's file is called in an entry. It holds for a user whose home has moved."""
    for base in (Path.home(), Path.home().resolve()):
        if origin.is_relative_to(base):
            return str("home" / origin.relative_to(base))
    return str("root" / origin.relative_to("/"))


def origin_of(name: str) -> Path | None:
    """The reverse of `name_of`. None for what came from a host's database."""
    base, _, rest = name.partition("/")
    return {"home": Path.home() / rest, "root": Path("/", rest)}.get(base)


def is_packed(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(len(_MARK))
    file.seek(0)
    return start == _MARK


def pack(chunks: Iterable[bytes]) -> Iterator[bytes]:
    packer = zstandard.ZstdCompressor(_LEVEL, write_checksum=True).compressobj()
    yield _MARK
    yield from map(packer.compress, chunks)
    yield packer.flush()


def unpack(file: BinaryIO) -> Iterator[bytes]:
    """The host's bytes. If they are not whole, an error follows the last of them."""
    unpacker = zstandard.ZstdDecompressor().decompressobj()
    file.seek(len(_MARK))
    try:
        while not unpacker.eof and (packed := file.read(_UNPACKED_AT_ONCE)):
            yield unpacker.decompress(packed)
    except zstandard.ZstdError as error:
        raise_if_out_of_memory(error)
    if not unpacker.eof:
        raise RecallError("the archived file is damaged", "see `recall-tui store verify`")


def start_of(file: BinaryIO, size: int) -> bytes:
    """The first bytes that the host wrote, whether the file is archived or not."""
    if not is_packed(file):
        return file.read(size)
    start = bytearray()
    for chunk in unpack(file):
        start += chunk
        if len(start) >= size:
            break
    return bytes(start[:size])


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(_CHUNK_BYTES), b"")


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Any file, with the bytes that its host wrote, whether it is archived or not."""
    with path.open("rb") as file:
        if not is_packed(file):
            yield file
            return
        from tempfile import TemporaryFile  # slow to load

        with TemporaryFile() as plain:
            plain.writelines(unpack(file))
            plain.seek(0)
            yield plain


def write(target: Path, chunks: Iterable[bytes], modified_ns: int) -> None:
    atomic.write_file(target, pack(chunks))
    os.utime(target, ns=(modified_ns, modified_ns))
