"""What ranking needs to know of every chunk, as arrays indexed by chunk id.

A catalog's rows never change, so a search can keep using one while the index grows.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import orjson
from numpy.typing import NDArray

from recall_tui.search.database import read_note
from recall_tui.search.documents import DocumentPart
from recall_tui.search.text import OVERLAP, Chunk
from recall_tui.search.vocabulary import LONGEST, Vocabulary

Ids = NDArray[np.int64]
Scores = NDArray[np.float32]
Vectors = NDArray[np.int8]

_COLUMNS = ("id", "document", "part", "size", "digest")
_BATCH = 128
_LONG_LIST = 1000
_MOST_LONG_LISTS = 200
_LIKE = "text LIKE ? ESCAPE '!'"


@dataclass(frozen=True, slots=True)
class Catalog:
    epoch: str = ""
    columns: Ids = field(default_factory=lambda: np.zeros((len(_COLUMNS), 1), np.int64))
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    last_word: int = 0
    long_lists: dict[tuple[str, str], tuple[int, Ids]] = field(default_factory=dict)
    """Where the common words of recent queries stand, up to some chunk id. Looking them up is most
    of a query's work, and ids only grow, so later catalogs share and extend these lists."""

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    @property
    def documents(self) -> Ids:
        """The document of each chunk; 0 where an id is not in use."""
        return self._column("document")

    @property
    def sizes(self) -> Ids:
        return self._column("size")

    @property
    def digests(self) -> Ids:
        return self._column("digest")

    def place(self, chunk: int) -> DocumentPart:
        return DocumentPart(*self.columns[1:3, chunk].tolist())

    def _column(self, name: str) -> Ids:
        column: Ids = self.columns[_COLUMNS.index(name)]
        return column

    def zeros(self) -> Scores:
        return np.zeros(len(self), np.float32)

    def refreshed(self, connection: sqlite3.Connection) -> "Catalog":
        """This catalog with the rows that were added since it was read."""
        epoch = read_note(connection, "epoch")
        (last_chunk,) = connection.execute("SELECT ifnull(max(id), 0) FROM chunks").fetchone()
        # Another thread may have seen a later state than this transaction does.
        known = self if epoch == self.epoch and last_chunk + 1 >= len(self) else Catalog(epoch)
        if last_chunk + 1 == len(known):
            return known
        listed = connection.execute(
            f"SELECT {', '.join(f'json_group_array({name})' for name in _COLUMNS)} "
            "FROM chunks WHERE id >= ?",
            (len(known),),
        ).fetchone()
        added = np.array([orjson.loads(column) for column in listed], np.int64)
        columns = np.zeros((len(_COLUMNS), last_chunk + 1), np.int64)
        columns[:, : len(known)] = known.columns
        columns[:, added[0]] = added
        buckets = connection.execute(
            "SELECT min(length(word), ?), group_concat(word, ' ') FROM words "
            "WHERE id > ? GROUP BY 1",
            (LONGEST, known.last_word),
        )
        vocabulary = known.vocabulary.extended(buckets)
        (last_word,) = connection.execute("SELECT ifnull(max(id), 0) FROM words").fetchone()
        return replace(known, columns=columns, vocabulary=vocabulary, last_word=last_word)


@dataclass(frozen=True, slots=True)
class IndexReader:
    """One consistent state of the index."""

    connection: sqlite3.Connection
    catalog: Catalog
    _looked_up: dict[tuple[str, str], Ids] = field(default_factory=dict)

    def holding(self, phrases: Iterable[str], *, in_subwords: bool = False) -> Ids:
        """The chunks that hold any of the phrases. Quoted, a phrase is never an operator."""
        either = " OR ".join('"{}"'.format(phrase.replace('"', " ")) for phrase in phrases)
        if not either:
            return np.zeros(0, np.int64)
        key = ("humps" if in_subwords else "postings", either)
        if key not in self._looked_up:
            self._looked_up[key] = self._look_up(*key)
        return self._looked_up[key]

    def _look_up(self, table: str, either: str) -> Ids:
        catalog = self.catalog
        start, known = catalog.long_lists.pop((table, either), (0, np.zeros(0, np.int64)))
        if start < len(catalog):
            # One string crosses into Python many times faster than a row for each id.
            (listed,) = self.connection.execute(
                f"SELECT group_concat(rowid) FROM {table} WHERE {table} MATCH ? AND rowid >= ?",
                (either, start),
            ).fetchone()
            added = np.fromstring(listed or "", np.int64, sep=",")
            added = added[added < len(catalog)]
            known = np.concatenate([known, added[catalog.documents[added] != 0]])
        if len(known) >= _LONG_LIST:
            catalog.long_lists[table, either] = (max(start, len(catalog)), known)
            for oldest in list(catalog.long_lists)[:-_MOST_LONG_LISTS]:
                catalog.long_lists.pop(oldest, None)
        return known[: np.searchsorted(known, len(catalog))]

    def scan(self, string: str) -> Iterator[int]:
        """The chunks that may hold a string, the slow way: for one with no word to look up."""
        rows = self.connection.execute(f"SELECT id FROM texts WHERE {_LIKE}", (_like(string),))
        return (chunk for (chunk,) in rows)

    def narrowed(self, candidates: Iterator[int], string: str) -> Iterator[int]:
        """The candidates that may hold a string, in their order. SQLite rules the rest out faster
        than Python could read them."""
        while batch := list(islice(candidates, _BATCH)):
            rows = self.connection.execute(
                f"SELECT id FROM texts WHERE id IN (SELECT value FROM json_each(?)) AND {_LIKE}",
                (str(batch), _like(string)),
            )
            yield from filter({chunk for (chunk,) in rows}.__contains__, batch)

    def chunk(self, chunk: int) -> Chunk:
        row = self.connection.execute("SELECT line, text FROM texts WHERE id = ?", (chunk,))
        return Chunk(*row.fetchone())


def _like(string: str) -> str:
    """A pattern that all texts with the string match. LIKE knows the case of ASCII letters only."""
    longest = max(string.split(), key=len)[:OVERLAP]
    escaped = re.sub("[!%_]", r"!\g<0>", longest)
    loose = (sign if sign.isascii() or sign.lower() == sign.upper() else "_" for sign in escaped)
    return f"%{''.join(loose)}%"


def best_first(ids: Ids, scores: Scores) -> Iterator[int]:
    """The ids by falling score; among equals, the earliest first. Sorts only what is taken."""
    wanted = _BATCH
    while len(ids):
        values = scores[ids]
        taken = values >= np.sort(values)[-wanted:][0]
        yield from ids[taken][np.argsort(-values[taken], kind="stable")].tolist()
        ids, wanted = ids[~taken], wanted * 8
