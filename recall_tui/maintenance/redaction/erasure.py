"""The texts to destroy: finding them in any file, and overwriting them in files and databases."""

import base64
import hashlib
import json
import math
import re
import sqlite3
from collections.abc import Iterable, Iterator, Set
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, Self

import zstandard

from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import dumps, loads
from recall_tui.hosts import zstd
from recall_tui.store import archive, posix
from recall_tui.store.masking.detection import SHORTEST

_READ_AT_ONCE = 4 << 20
_SQLITE = b"SQLite format 3\0"
_WAIT_SECONDS = 10

_MARK = b"[REDACTED]"
# JSON inside JSON doubles the backslashes. With no upper limit, a run of them takes quadratic time.
_BACKSLASHES = r"\\\\{0,15}"
_COLOUR_CODE = rf"(?:\x1b|{_BACKSLASHES}u001[bB])(?:\[[0-9;:]*[mK]|\(B)"
_COLOUR = re.compile(_COLOUR_CODE.encode())
_ESCAPED_LETTER = re.compile(rb"\\u00(?i:3[0-9]|[46][1-9a-f]|[57][0-9a])")
# Between two lines of a key: the break, and the line number or margin that a tool prints.
_LINE_BREAK = rf"(?:{_BACKSLASHES}[rnt]|[\s\d:|>+\x80-\xff-]){{1,24}}?"
_CUT = rf" ?\[?(?:\xe2\x80\xa6|{_BACKSLASHES}u2026)"
_FULL_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{60,}")
_LAST_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]+")
_NUMBER = re.compile(rb"-?[0-9]+(?:\.[0-9]+)?")
_BEFORE_VALUE = re.compile(rb'(?:":|[\[,])\s*\Z')
_AFTER_VALUE = re.compile(rb"\s*[,\]}]")
_LEAST_BASE64 = 12  # characters; fewer would match in images and signatures by chance
_BASE64_LETTER = re.compile(rb"(?<!\\)[\w+/-]")


class SecretTexts:
    """Matches the texts however JSON, a URL or base64 spells them, or a terminal colours them.

    With `clipped`, it also matches a text's start before an ellipsis, as our summaries leave it.
    """

    def __init__(self, texts: Iterable[str], clipped: bool = False) -> None:
        lines = _with_short_endings([line for line in map(str.strip, texts) if line])
        if not lines:
            raise RecallError("there is no text to destroy", "give each on a line of its own")
        wanted = sorted(lines, key=len, reverse=True)
        if len(wanted[-1]) < SHORTEST:
            raise RecallError(f"a text of under {SHORTEST} characters would match far too much")
        try:
            self._searches = [_Search.of(text, _pattern(text, lines[text])) for text in wanted]
            self._searches += (one for text in wanted for one in _base64_searches(text))
            for text in wanted if clipped else ():
                self._searches.append(_Search.of(text[:SHORTEST], _clipped_pattern(text)))
        except UnicodeError:  # its message would quote the text
            raise RecallError("the texts are not UTF-8") from None
        self.longest = 32 * len(wanted[0])  # in bytes, however it is escaped
        if self.found_in(_MARK.ljust(len(wanted[0]) + len(_MARK), b"*")):
            raise RecallError("that text is the mark that a redaction leaves")

    def found_in(self, content: bytes) -> bool:
        return any(pattern.search(content) for pattern in self._patterns_for(content))

    def replacements(self, content: bytes) -> Iterator[tuple[int, bytes]]:
        """Each match's offset, with a filler of the same length, so that no offset moves."""
        matches = (one for found in self._patterns_for(content) for one in found.finditer(content))
        done = 0
        for match in sorted(matches, key=lambda match: (match.start(), -match.end())):
            if match.end() > done:
                yield match.start(), _filler(match)
                done = match.end()

    def erased(self, content: bytes) -> bytes:
        erased = bytearray(content)
        for at, filler in self.replacements(content):
            erased[at : at + len(filler)] = filler
        return bytes(erased)

    def _patterns_for(self, content: bytes) -> Iterator[re.Pattern[bytes]]:
        """The patterns are slow, so a plain search for each text's longest word comes first."""
        if b"\x1b" in content or b"\\u001" in content:
            content = _COLOUR.sub(b"", content)
        hides_words = _ESCAPED_LETTER.search(content)
        return (one.pattern for one in self._searches if hides_words or one.word in content)


@dataclass(frozen=True)
class _Search:
    word: bytes = field(repr=False)  # letters and digits that every match has
    source: str = field(repr=False)

    @classmethod
    def of(cls, text: str, source: str) -> Self:
        return cls(max(re.split(rb"[^A-Za-z0-9]", text.encode()), key=len), source)

    @cached_property
    def pattern(self) -> re.Pattern[bytes]:
        return re.compile(self.source.encode())


def _with_short_endings(lines: list[str]) -> dict[str, str]:
    """By line, the short last line of a PEM key that follows it. Alone, that matches too much."""
    found: dict[str, str] = {}
    for earlier, line in pairwise(["", *lines]):
        ends_key = _FULL_KEY_LINE.fullmatch(earlier) and _LAST_KEY_LINE.fullmatch(line)
        if ends_key and len(line) < SHORTEST:
            found[earlier] = line
        else:
            found.setdefault(line, "")
    return found


def _pattern(text: str, ending: str) -> str:
    spelled = f"(?:{_COLOUR_CODE})*+".join(map(_character, text))
    return f"{spelled}(?:{_LINE_BREAK}{''.join(map(_character, ending))})?" if ending else spelled


def _base64_searches(text: str) -> Iterator[_Search]:
    """A text has three spellings, by where in a group of three bytes it starts."""
    wrap = rf"(?:{_BACKSLASHES}[rn]|[\r\n]){{0,2}}"
    alphabets = {"+": "[+-]", "/": r"(?:\\?/|_)"}  # the second of each is the one for URLs
    for before in range(3):
        whole = bytes(before) + text.encode()
        # Without the letters at its ends, which it shares with its neighbours.
        own = base64.b64encode(whole).decode()[math.ceil(before * 4 / 3) : len(whole) * 4 // 3]
        if len(own) >= _LEAST_BASE64:
            source = f"(?P<base64>{wrap.join(alphabets.get(one, one) for one in own)})"
            ends = min(len(own) // 2, _LEAST_BASE64)  # one of the two has no line break in it
            for piece in (own[:ends], own[-ends:]):
                yield _Search.of(piece, source)


def _clipped_pattern(text: str) -> str:
    start = "".join(map(_character, text[:SHORTEST]))
    rest = "".join(f"{_character(character)}?+" for character in text[SHORTEST:])
    return f"{start}{rest}(?={_CUT})"


def _character(character: str) -> str:
    plain, units = character.encode(), character.encode("utf-16-be").hex(" ", 2).split()
    forms = ["".join(rf"\x{byte:02x}" for byte in plain)]
    forms.append("".join(f"{_BACKSLASHES}u(?i:{unit})" for unit in units))
    if not (character.isascii() and character.isalnum()):
        forms.append("".join(f"%(?i:{byte:02x})" for byte in plain))
    if character == "<":  # as a summary escapes what could pass for a tag
        forms.append("&lt;")
    escaped = "\\/" if character == "/" else json.dumps(character)[1:-1]
    if len(escaped) == 2:
        forms.insert(0, rf"{_BACKSLASHES}\x{ord(escaped[1]):02x}")
    return f"(?:{'|'.join(forms)})"


def _filler(match: re.Match[bytes]) -> bytes:
    """A number in JSON becomes null, and base64 stays base64, since a mark would be invalid."""
    if match.lastgroup == "base64":
        return _BASE64_LETTER.sub(b"X", match[0])
    content, (start, end) = match.string, match.span()
    size = end - start
    if (
        _NUMBER.fullmatch(match[0])
        and _BEFORE_VALUE.search(content, max(0, start - 80), start)
        and _AFTER_VALUE.match(content, end)
    ):
        return b"null".ljust(size)
    return (_MARK if size >= len(_MARK) else b"").ljust(size, b"*")


def holds(path: Path, secrets: SecretTexts) -> bool:
    """Compressed files are unpacked. A database is also read by rows, which can span its pages."""
    with archive.opened(path) as file:
        head = file.read(len(_SQLITE))
        file.seek(0)
        if any(secrets.found_in(piece) for _, piece in _pieces(file, secrets.longest)):
            return True
        if head.startswith(zstd.MAGIC):
            file.seek(0)
            plain = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            with suppress(zstandard.ZstdError):
                return any(secrets.found_in(piece) for _, piece in _pieces(plain, secrets.longest))
    if head != _SQLITE:
        return False
    with suppress(sqlite3.Error), closing(_connect(path)) as database:
        values = (value for _, _, row in _rows(database) for value in row.values())
        return any(secrets.found_in(_as_bytes(value)) for value in values)
    return False


def contents_of(path: Path, session_id: str) -> Iterator[bytes]:
    """What a redaction of the session would clean in a file: lines, or values in a database."""
    if is_database(path):
        with closing(_connect(path)) as database:
            for _, _, row in _rows(database):
                if not session_id or session_id in row.values():
                    yield from (_as_bytes(value) + b"\n" for value in row.values())
        return
    with archive.opened(path) as file:
        if zstd.starts_with_frame(file):
            for frame in zstd.frames(file.read()):
                yield from frame.plain.splitlines(keepends=True)
        else:
            yield from file


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def overwrite(path: Path, secrets: SecretTexts) -> None:
    """In place, since a running host may be appending to the file."""
    with path.open("rb") as stored:
        if archive.is_packed(stored):
            content = secrets.erased(b"".join(archive.unpack(stored)))
            archive.write(path, [content], path.stat().st_mtime_ns)
            return
    with path.open("r+b") as file:
        pieces = _pieces(file, secrets.longest)
        places = [
            (start + at, new) for start, one in pieces for at, new in secrets.replacements(one)
        ]
        for at, new in places:
            file.seek(at)
            file.write(new)
        file.flush()
        posix.flush_to_disk(file.fileno())


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def erase_rows(
    path: Path, session_id: str, secrets: SecretTexts, gone: Set[str], dirty: bool
) -> None:
    """Clean the rows that name the session, and then the free pages and the write-ahead log.

    `gone` are the digests of strings to empty wherever a column's JSON repeats them. `dirty` says
    that its free pages may have either, even if no row does.
    """
    try:
        with closing(_connect(path)) as database:
            database.execute("BEGIN IMMEDIATE")
            edits = [
                (f'UPDATE "{table}" SET "{column}" = ? WHERE rowid = ?', (new, rowid))
                for table, rowid, row in _rows(database)
                if session_id and session_id in row.values()
                for column, old in row.items()
                if (new := _cleaned(old, secrets, gone)) != old
            ]
            for statement, values in edits:
                database.execute(statement, values)
            database.execute("COMMIT")
            if not (edits or dirty):
                return
            database.execute("VACUUM")
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("another program is reading it")
    except sqlite3.Error as error:
        raise RecallError(
            f"cannot clean {path}: {error}", "quit its host and run this again"
        ) from None


def _connect(path: Path) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode=rw"
    database = sqlite3.connect(address, _WAIT_SECONDS, isolation_level=None, uri=True)
    database.text_factory = lambda stored: stored.decode(errors="replace")
    return database


def _rows(database: sqlite3.Connection) -> Iterator[tuple[str, int, dict[str, Any]]]:
    query = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%' AND sql NOT LIKE ?"
    for (name,) in database.execute(query, ["%WITHOUT ROWID%"]).fetchall():
        table = name.replace('"', '""')
        rows = database.execute(f'SELECT rowid, * FROM "{table}"')
        columns = [column[0].replace('"', '""') for column in rows.description[1:]]
        for rowid, *values in rows:
            yield table, rowid, dict(zip(columns, values, strict=True))


def _as_bytes(value: object) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()


def _cleaned(value: object, secrets: SecretTexts, gone: Set[str]) -> object:
    if isinstance(value, bytes):
        return secrets.erased(value)
    if not isinstance(value, str):
        return 0 if secrets.found_in(_as_bytes(value)) else value
    content = secrets.erased(value.encode())
    if gone and value.startswith(("{", "[")):
        with suppress(ValueError):
            data = loads(content)
            if (emptied := without_strings(data, gone, "")) != data:
                content = dumps(emptied)
    return content.decode()


def without_strings(value: Any, gone: Set[str], instead: str) -> Any:
    """JSON with `instead` in the place of each string whose digest is in `gone`."""
    if isinstance(value, dict):
        return {name: without_strings(inner, gone, instead) for name, inner in value.items()}
    if isinstance(value, list):
        return [without_strings(inner, gone, instead) for inner in value]
    return instead if isinstance(value, str) and digest(value) in gone else value


def _pieces(file: BinaryIO, overlap: int) -> Iterator[tuple[int, bytes]]:
    """Pieces of the file, each with its offset. They overlap, so every text is whole in one."""
    at, carried = 0, b""
    while more := file.read(_READ_AT_ONCE):
        yield at - len(carried), carried + more
        at, carried = at + len(more), (carried + more)[-overlap:]
