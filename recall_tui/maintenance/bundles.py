"""A session with its blobs in one zip file: `bundle.json`, `session` and `blobs/HASH`.

A bundle comes from elsewhere, so no name in it is ever used as a path.
"""

import hashlib
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import orjson

from recall_tui.core.errors import RecallError
from recall_tui.core.operations import from_json
from recall_tui.maintenance import references
from recall_tui.session.files import FileContents
from recall_tui.session.session import Session
from recall_tui.store import atomic
from recall_tui.store.blobs import LARGEST_BLOB, Blobs, LostBlobError, checked, name_of, stored_form
from recall_tui.store.home import (
    BLOB_VERSION,
    REDACTED_VERSION,
    VERSION,
    Home,
    refuse_newer,
    write_output,
)
from recall_tui.transcript import blob_format

_MANIFEST, _SESSION, _BLOBS = "bundle.json", "session", "blobs/"
_LARGEST_MANIFEST = 1 << 16
_CHUNK_BYTES = 1 << 20
# What reading a broken zip file, manifest or blob header may raise.
_DAMAGE = (
    BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, ValueError, TypeError,
    AttributeError,
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Bundle:
    path: Path  # of the bundle that was made, or of the session that came out of one
    blobs: int
    bytes: int


def bundle(session: Session, target: Path) -> Bundle:
    """Pack the file as it stands. What is only staged stays behind."""
    session.refresh()
    for _, loss in FileContents.of(session).losses:
        raise loss
    file, blobs = FileContents.of(session), _blobs_of(session)
    with atomic.explained(f"write {target}", "choose another place"), TemporaryFile() as packed:
        with ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=3) as archive:
            with (
                file.path.open("rb") as source,
                archive.open(_SESSION, "w", force_zip64=True) as member,
            ):
                shutil.copyfileobj(source, member)
            manifest = {"version": VERSION, "name": _safe_name(file.path.name)}
            for blob in blobs:
                content = session._state.blobs.load(blob)
                if (stored := stored_form(blob, content)) is not content:
                    manifest["version"] = REDACTED_VERSION
                archive.writestr(_BLOBS + blob, stored)
            archive.writestr(_MANIFEST, orjson.dumps(manifest))
        if file.is_replaced():
            raise RecallError(f"{file.path} was rewritten meanwhile; run the command again")
        packed.seek(0)
        write_output(target, _chunks(packed), file.path)
    return Bundle(target, len(blobs), target.stat().st_size)


def unbundle(home: Home, source: Path) -> Bundle:
    """Take in the blobs, and put the session into the store's `imported` folder."""
    try:
        with (
            atomic.explained(f"import {source}", "check the path and the free space"),
            ZipFile(source) as archive,
        ):
            return _unpack(home, archive)
    except _DAMAGE:
        raise RecallError(
            f"{source} is not a bundle, or is damaged",
            "make it again with `recall-tui store bundle SESSION`",
        ) from None


def _unpack(home: Home, archive: ZipFile) -> Bundle:
    manifest = orjson.loads(_member(archive, archive.getinfo(_MANIFEST), _LARGEST_MANIFEST))
    refuse_newer(manifest["version"], "the bundle", REDACTED_VERSION)
    members = [info for info in archive.infolist() if info.filename.startswith(_BLOBS)]
    size = archive.getinfo(_SESSION).file_size + sum(info.file_size for info in members)
    if size > shutil.disk_usage(next(filter(Path.exists, (home.root, *home.root.parents)))).free:
        raise RecallError(f"the bundle unpacks to {size:,} bytes; free space in {home.root} first")
    digest = hashlib.sha256()
    with archive.open(_SESSION) as session:
        for chunk in _chunks(session):
            digest.update(chunk)
    target = (
        home.root / references.IMPORTED / digest.hexdigest()[:12] / _safe_name(manifest["name"])
    )
    with home.locked():
        with (blobs := Blobs(home)).batch() as batch:
            for info in members:
                blob = info.filename.removeprefix(_BLOBS)
                if (content := checked(blob, _member(archive, info, LARGEST_BLOB))) is None:
                    raise ValueError(info.filename)
                _check_header(content)
                if not blobs.has(blob):
                    batch.put_as(blob, content)
                elif (ours := blobs.get(blob)) != content and name_of(ours) == name_of(content):
                    raise RecallError(
                        f"this store has another blob {blob}; use another RECALL_HOME"
                    )
        if not target.exists():  # it may have been steered or resumed since an earlier import
            home.prepare(target.parent)
            with archive.open(_SESSION) as session:
                atomic.write_file(target, _chunks(session))
    return Bundle(target, len(members), size)


def _check_header(content: bytes) -> None:
    header, _, records = content.partition(b"\n")
    fields = orjson.loads(header)
    refuse_newer(fields.pop("version"), "the bundle", BLOB_VERSION)
    blob_header = blob_format.BlobHeader(**fields)
    operations = (blob_header.operation, *(op for op, _, _ in blob_header.family))
    for operation in filter(None, operations):
        from_json(operation)  # raises if it is none that we know
    if sum(map(sum, blob_header.sizes)) > len(records):
        raise ValueError(header)


def _blobs_of(session: Session) -> list[str]:
    """Only its own: a pointer that it merely quotes would give away another session's text."""
    blobs, own = session._state.blobs, set(FileContents.of(session).blobs)
    for blob in references.pointers_in(session.path.resolve()) - own:
        with suppress(LostBlobError):
            if blob_format.load(blobs, blob).kind == "edit":
                own.add(blob)
    # A lost inner block is made anew from its parent's chunks.
    return sorted(blob for blob in references.reachable(blobs, own) if blobs.has(blob))


def _member(archive: ZipFile, info: ZipInfo, limit: int) -> bytes:
    if info.file_size > limit:
        raise ValueError(info.filename)
    with archive.open(info) as member:
        return member.read(info.file_size)


def _safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-200:].lstrip(".-") or "session.jsonl"


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, _CHUNK_BYTES), b"")
