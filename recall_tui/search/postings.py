"""Puts the words of documents into the index, and looks them up.

The index has no text. Whoever looks something up says how a part's text is read again.
"""

import json
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice

from recall_tui.search import text
from recall_tui.search.documents import Cancel, Chunk, Document
from recall_tui.search.vocabulary import Vocabulary
from recall_tui.store.index import ALL_SESSIONS, SESSION_SHIFT, Index, chunk_ids

Scores = dict[int, float]
"""By chunk id."""

# Whether a chunk is to be embedded. Each document's first goes before any other.
NEVER, LATER, FIRST = range(3)

CHUNK_COLUMNS = f"id, id >> {SESSION_SHIFT}, document, part, start, size, digest"
_BATCH_CHARACTERS = 4_000_000
_FETCHED_AT_ONCE = 64
_MOST_COUNTED = 5000
_FEW_SESSIONS = 20  # up to this many, spellings are guessed from their own words alone
_HAS_HUMP = re.compile(rb"[A-Za-z0-9][A-Z][a-z]|[a-z][A-Z]")


class _Words(dict[bytes, bytes]):
    """Each word that has been met, with the words inside it if it is in camel case."""

    def indexed(self, piece: str) -> bytes:
        """A chunk's words, and then those inside its names."""
        spaced = text.spaced(piece)
        inner = filter(None, map(self.__getitem__, spaced.split()))
        return b" ".join([spaced, *dict.fromkeys(inner)])

    def __missing__(self, word: bytes) -> bytes:
        self[word] = inner = b"" if word.islower() or word.isdigit() else _inside(word)
        return inner


@lru_cache(maxsize=1 << 16)
def _inside(word: bytes) -> bytes:
    return text.subwords(word.decode()).encode() if _HAS_HUMP.search(word) else b""


class Writer:
    """Each batch is one transaction, so a kill loses only the batch in hand."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._seen: set[bytes] = set()  # the words that this writer has put into `words`

    def stamps(self, session: int, first: int | None = None) -> dict[int, int]:
        """By number, of all its documents or of those from `first` on."""
        query = "SELECT number, stamp FROM documents WHERE session = ? AND number >= ?"
        return dict(self._index.run(query, (session, -sys.maxsize if first is None else first)))

    def remove(self, session: int, numbers: Sequence[int]) -> None:
        listed, run = "IN (SELECT value FROM json_each(?))", self._index.run
        with self._index.transaction(write=True):
            query = f"DELETE FROM chunks WHERE id BETWEEN ? AND ? AND document {listed}"
            run(query, (*chunk_ids(session), str(list(numbers))))
            query = f"DELETE FROM documents WHERE session = ? AND number {listed}"
            run(query, (session, str(list(numbers))))

    def add(self, session: int, documents: Iterable[Document]) -> None:
        """Documents that the session does not have yet."""
        batch, size = [], 0
        for document in documents:
            batch.append(document)
            size += sum(map(len, document.parts))
            if size >= _BATCH_CHARACTERS:
                self._add_batch(session, batch)
                batch, size = [], 0
        if batch:
            self._add_batch(session, batch)

    def _add_batch(self, session: int, documents: list[Document]) -> None:
        """All but the writing is done first, so that other processes wait as little as can be."""
        rows, texts, words = [], [], _Words()
        for document in documents:
            embed = FIRST
            for part, content in enumerate(document.parts):
                for start, piece in text.chunks(text.clean(content)):
                    wanted = NEVER if part in document.unembedded else embed
                    embed = LATER if wanted else embed
                    rows.append((document.number, part, start, len(piece), digest(piece), wanted))
                    texts.append(words.indexed(piece))
        listed = set(b" ".join([*words, *words.values()]).lower().split())
        new = listed - self._seen
        vocabulary = zlib.compress(b" ".join(listed), 1)
        as_json = json.dumps(b" ".join(sorted(new)).decode().split(), ensure_ascii=False)

        run, many = self._index.run, self._index.connection.executemany
        with self._index.transaction(write=True):
            counted = run(
                "UPDATE sessions SET chunks = chunks + ?, characters = characters + ? "
                "WHERE id = ? RETURNING chunks",
                (len(rows), sum(row[3] for row in rows), session),
            ).fetchall()
            if not counted:  # its file has gone meanwhile, and it was forgotten
                return
            first = chunk_ids(session)[0] + counted[0][0] - len(rows)
            many(
                "INSERT INTO documents VALUES (?, ?, ?, ?, ?)",
                ((session, one.number, one.stamp, one.time, one.about) for one in documents),
            )
            query = "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?)"
            many(query, ((id, *row) for id, row in enumerate(rows, first)))
            many("INSERT INTO postings (rowid, text) VALUES (?, ?)", enumerate(texts, first))
            query = "INSERT OR IGNORE INTO words SELECT value FROM json_each(?) RETURNING word"
            added = run(query, (as_json,))
            unknown = " ".join([word for (word,) in added]).encode()
            query = "INSERT INTO vocabularies VALUES (?, ?)"
            many(query, [(session, vocabulary), (ALL_SESSIONS, unknown)])
        self._seen |= new


class Lookup:
    """The chunks of some sessions. Of two that are equally good, the earlier session's is first.

    `read` gives the text of the part that a chunk is in. Use it inside one transaction.
    """

    def __init__(
        self, index: Index, sessions: Sequence[int], read: Callable[[Chunk], str],
        cancel: Cancel = lambda: False,
    ) -> None:  # fmt: skip
        self.index, self.cancel = index, cancel
        self.changed: set[int] = set()  # sessions whose text is no longer what was indexed
        self._order = {session: at for at, session in enumerate(sessions)}
        self._chunks: dict[int, Chunk] = {}
        self._cleaned = lru_cache(maxsize=32)(lambda part: text.clean(read(part)))
        first, last = min(sessions, default=0), max(sessions, default=0)
        self.within = f"rowid BETWEEN {chunk_ids(first)[0]} AND {chunk_ids(last)[1]}"
        """For SQL: whether a row of `chunks` or `postings` is of these sessions."""
        known = index.run("SELECT id FROM sessions WHERE id BETWEEN ? AND ?", (first, last))
        if any(id not in self._order for (id,) in known):
            self.within += f" AND rowid >> {SESSION_SHIFT} IN ({','.join(map(str, sessions))})"

    @cached_property
    def _sizes(self) -> dict[int, tuple[int, int]]:
        ids = ",".join(map(str, self._order))
        rows = self.index.run(f"SELECT id, chunks, characters FROM sessions WHERE id IN ({ids})")
        return {id: (chunks, characters) for id, chunks, characters in rows}

    @cached_property
    def totals(self) -> tuple[int, int]:
        """How many chunks there are, and how many characters in them."""
        sizes = self._sizes.values()
        return sum(chunks for chunks, _ in sizes), sum(characters for _, characters in sizes)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        sessions = self._order if len(self._order) <= _FEW_SESSIONS else [ALL_SESSIONS]
        return Vocabulary(b" ".join([b"", *map(self.index.vocabulary, sessions), b""]))

    def count(self, expression: str) -> int:
        """How many chunks match. Of very many, it is estimated from how densely the first lie."""
        if not expression:
            return 0
        rows = f"SELECT rowid AS id FROM postings(?) WHERE {self.within} ORDER BY id LIMIT ?"
        query = f"SELECT count(*), max(id) FROM ({rows})"
        count, last = self.index.run(query, (expression, _MOST_COUNTED)).fetchone()
        if count < _MOST_COUNTED:
            return int(count)
        session = last >> SESSION_SHIFT
        passed = sum(chunks for id, (chunks, _) in self._sizes.items() if id < session)
        return int(count * self.totals[0] / (passed + last - chunk_ids(session)[0] + 1))

    def holding(self, expression: str, most: int | None = None) -> list[int]:
        """The chunks that match what `any_of` or `all_of` gave; with `most`, the last indexed."""
        if not expression:
            return []
        limit = f"ORDER BY rowid DESC LIMIT {most}" if most else ""
        rows = f"SELECT rowid AS id FROM postings(?) WHERE {self.within} {limit}"
        # One string crosses into Python many times faster than a row for each id.
        query = f"SELECT json_group_array(id) FROM ({rows})"
        ids: list[int] = json.loads(self.index.run(query, (expression,)).fetchone()[0])
        return ids

    def every(self) -> Iterator[Chunk]:
        query = f"SELECT {CHUNK_COLUMNS} FROM chunks WHERE id BETWEEN ? AND ?"
        for session in self._order:
            yield from map(Chunk._make, self.index.run(query, chunk_ids(session)))

    def chunks(self, ids: Iterable[int], at_once: int = _FETCHED_AT_ONCE) -> Iterator[Chunk]:
        """In the same order, without those that were replaced."""
        query = f"SELECT {CHUNK_COLUMNS} FROM chunks WHERE id IN (SELECT value FROM json_each(?))"
        ids, known = iter(ids), self._chunks
        while batch := list(islice(ids, at_once)):
            rows = self.index.run(query, (str([id for id in batch if id not in known]),))
            known |= {row[0]: Chunk._make(row) for row in rows}
            yield from filter(None, map(known.get, batch))

    def by_time(self, ids: list[int] | None, oldest_first: bool) -> Iterator[Chunk]:
        """One chunk of each part that has any of these or, with None, of every part."""
        among = "id IN (SELECT value FROM json_each(?))"
        among = f"? AND {self.within.replace('rowid', 'id')}" if ids is None else among
        way = "ASC" if oldest_first else "DESC"
        rows = self.index.run(
            f"SELECT {CHUNK_COLUMNS} FROM chunks CROSS JOIN documents "
            f"ON session = id >> {SESSION_SHIFT} AND number = document WHERE {among} "
            f"GROUP BY session, document, part ORDER BY time {way}, session, document {way}, part",
            (True if ids is None else str(ids),),
        )
        return map(Chunk._make, rows)

    def best_first(self, ids: Iterable[int], scores: Scores) -> list[int]:
        order = self._order
        earliest = sorted(sorted(ids), key=lambda id: order[id >> SESSION_SHIFT])
        return sorted(earliest, key=lambda id: -scores.get(id, 0))

    def whole_text(self, chunk: Chunk) -> str:
        """That of the chunk's part; empty if it has changed."""
        whole = self._cleaned(Chunk(0, chunk.session, chunk.document, chunk.part, 0, 0, 0))
        if digest(whole[chunk.start : chunk.start + chunk.size]) == chunk.digest:
            return whole
        self.changed.add(chunk.session)
        return ""

    def text(self, chunk: Chunk) -> str:
        return self.whole_text(chunk)[chunk.start : chunk.start + chunk.size]


def any_of(phrases: Iterable[str]) -> str:
    """An expression for FTS5. Each phrase is only its words in quotes, so never an operator."""
    quoted = [f'"{words}"' for phrase in phrases if (words := " ".join(text.tokens(phrase)))]
    return f"({' OR '.join(quoted)})" if quoted else ""


def all_of(expressions: Iterable[str]) -> str:
    return " AND ".join(filter(None, expressions))


def digest(piece: str) -> int:
    """Two checksums, which together take a fifth of the time of a hash."""
    content = piece.encode()
    return (zlib.crc32(content) << 32 | zlib.adler32(content)) - (1 << 63)
