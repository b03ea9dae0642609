"""A search index: add documents, embed them, search them."""

import hashlib
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from recall_tui.core.errors import RecallError
from recall_tui.search import text
from recall_tui.search.catalog import Catalog, IndexReader, Scores
from recall_tui.search.database import IndexFile, TransactionError, read_note
from recall_tui.search.documents import LAYERS, Accept, Document, DocumentMatch, Layer, Ranking
from recall_tui.search.model import Model
from recall_tui.search.query import Query, parse
from recall_tui.search.ranking import rank
from recall_tui.search.vectors import READY_SHARE, Embedded

T = TypeVar("T")

_BATCH_CHARACTERS = 1_000_000
_MINOR_SHARE = 0.5


class Index:
    """The index called `name` in `folder`, or in memory without a folder.

    Threads may share one, and processes its file. Each write is one transaction, so a kill loses
    only the batch in hand. Do all work through `recovering`.
    """

    def __init__(self, folder: Path | None = None, name: str = "index") -> None:
        self._database = IndexFile(folder, name)
        self._catalog = Catalog()
        self._embedded = Embedded()

    def recovering(self, work: Callable[[], T]) -> T:
        """Do `work`, which must begin by adding what is missing.

        If the file is damaged, do it again with a new one. If it only cannot be used, leave it
        alone and do the work in memory.
        """
        with suppress(TransactionError):
            return self._database.replacing_if_damaged(work)
        self._database.move_to_memory()
        return work()

    def discard(self) -> None:
        self._database.discard()

    def note(self, name: str) -> str:
        """A value kept with the index, or "". The note "epoch" changes when content is lost."""
        with self._database.transaction() as connection:
            return read_note(connection, name)

    def keep_note(self, name: str, value: str) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))

    def stamps(self) -> dict[int, str]:
        """The stamp of each document held."""
        with self._database.transaction() as connection:
            return dict(connection.execute("SELECT number, stamp FROM documents"))

    def vocabulary(self) -> str:
        """Every word held, in lower case, between spaces."""
        with self._database.transaction() as connection:
            (words,) = connection.execute("SELECT group_concat(word, ' ') FROM words").fetchone()
            return words or ""

    def add(self, documents: Iterable[Document]) -> None:
        """Add documents, replacing any of the same number with another stamp."""
        for batch in _batches(documents):
            with self._database.transaction(write=True) as connection:
                vocabulary: set[str] = set()
                for document in batch:
                    _insert(connection, document, vocabulary)
                connection.executemany(
                    "INSERT OR IGNORE INTO words (word) VALUES (?)", zip(sorted(vocabulary))
                )

    def embedded(self, model: Model) -> tuple[int, int]:
        """How many documents are embedded, of how many."""
        with self._reading() as reader:
            return self._vectors(reader, model).counts(reader.catalog)

    def backlog(self, model: Model) -> list[int]:
        """The chunks that `embed` has yet to be given, in the best order."""
        with self._reading() as reader:
            return list(map(int, self._vectors(reader, model).backlog(reader.catalog)))

    def embed(self, model: Model, chunks: Sequence[int]) -> None:
        """Embed some chunks. The model runs outside any transaction, so it holds nobody up."""
        with self._database.transaction() as connection:
            rows = connection.execute(
                "SELECT digest, text FROM chunks JOIN texts USING (id) "
                "WHERE id IN (SELECT value FROM json_each(?)) "
                "AND NOT EXISTS (SELECT 1 FROM vectors WHERE model = ? AND digest = chunks.digest)",
                (str(list(chunks)), model.key),
            ).fetchall()
        if not rows:
            return
        digests, texts = zip(*rows, strict=True)
        vectors = [vector.tobytes() for vector in model.embed(texts)]
        with self._database.transaction(write=True) as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO vectors (model, digest, vector) VALUES (?, ?, ?)",
                [(model.key, *row) for row in zip(digests, vectors, strict=True)],
            )

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        layers: Collection[Layer] = LAYERS,
        model: Model | None = None,
        accept: Accept = lambda _: True,
        is_minor: Accept = lambda _: False,
    ) -> Ranking:
        """The best place in each of the best documents, among the places that are accepted.

        A minor place scores less, unless it has a whole string of the query.
        """
        parsed = parse(query)
        with self._reading() as reader:
            closeness = None
            if model and parsed.text and "semantic" in layers:
                closeness = self._closeness(reader, model, parsed)
            used = tuple(
                layer
                for layer in LAYERS
                if layer in layers and (layer != "semantic" or closeness is not None)
            )
            if not parsed.text:
                return Ranking((), used)
            ranked = rank(reader, parsed, used, closeness, accept, limit)
            return Ranking(_best(ranked.matches(accept), is_minor, limit), used)

    @contextmanager
    def _reading(self) -> Iterator[IndexReader]:
        with self._database.transaction() as connection:
            self._catalog = catalog = self._catalog.refreshed(connection)
            yield IndexReader(connection, catalog)

    def _vectors(self, reader: IndexReader, model: Model) -> Embedded:
        self._embedded = embedded = self._embedded.refreshed(reader, model.key)
        return embedded

    def _closeness(self, reader: IndexReader, model: Model, query: Query) -> Scores | None:
        embedded = self._vectors(reader, model)
        done, total = embedded.counts(reader.catalog)
        if not done or done < READY_SHARE * total:
            return None
        try:
            return embedded.closeness(reader.catalog, model.embed([query.text])[0])
        except RecallError:
            return None


def _best(
    matches: Iterable[DocumentMatch], is_minor: Accept, limit: int
) -> tuple[DocumentMatch, ...]:
    found, wanted = [], limit
    for match in matches:
        if match.score < 1 and is_minor(match.place):
            found.append(replace(match, score=match.score * _MINOR_SHARE))
            continue
        found.append(match)
        if not (wanted := wanted - 1):
            break
    return tuple(sorted(found, key=lambda match: -match.score)[:limit])


def _batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    size = 0
    for document in documents:
        batch.append(document)
        size += sum(map(len, document.parts))
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _insert(connection: sqlite3.Connection, document: Document, vocabulary: set[str]) -> None:
    run, number = connection.execute, document.number
    held = run("SELECT stamp FROM documents WHERE number = ?", (number,)).fetchone()
    if held == (document.stamp,):
        return
    if held:
        run("DELETE FROM texts WHERE id IN (SELECT id FROM chunks WHERE document = ?)", (number,))
        run("DELETE FROM chunks WHERE document = ?", (number,))
        run("UPDATE notes SET value = hex(randomblob(8)) WHERE name = 'epoch'")
    run("REPLACE INTO documents VALUES (?, ?)", (number, document.stamp))
    for part, content in enumerate(document.parts):
        for line, piece in text.chunks(text.clean(content)):
            words = text.distinct_words(piece)
            subwords = " ".join(filter(None, map(text.subwords, words)))
            vocabulary.update(f"{' '.join(words)} {subwords}".lower().split())
            chunk = run(
                "INSERT INTO chunks (document, part, size, digest) VALUES (?, ?, ?, ?)",
                (number, part, len(piece), 0 if part in document.unembedded else _digest(piece)),
            ).lastrowid
            run("INSERT INTO texts VALUES (?, ?, ?)", (chunk, line, piece))
            run("INSERT INTO postings (rowid, text) VALUES (?, ?)", (chunk, text.spaced(piece)))
            if subwords:
                run("INSERT INTO humps (rowid, text) VALUES (?, ?)", (chunk, subwords))


def _digest(piece: str) -> int:
    return int.from_bytes(hashlib.blake2b(piece.encode(), digest_size=8).digest(), signed=True)
