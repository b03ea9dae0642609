"""The embedded chunks of an index, and how close each is to a query (the semantic layer)."""

from dataclasses import dataclass, field

import numpy as np

from recall_tui.search.catalog import Catalog, Ids, IndexReader, Scores, Vectors

READY_SHARE = 0.9
"""The layer joins when this share of the documents is embedded; sooner, it would favour those."""


@dataclass(frozen=True, slots=True)
class Embedded:
    """One model's vectors, by the digest of the text. Like a catalog, it is never changed."""

    source: tuple[str, str] = ("", "")
    last_row: int = 0
    digests: Ids = field(default_factory=lambda: np.zeros(0, np.int64))
    vectors: Vectors = field(default_factory=lambda: np.zeros((0, 0), np.int8))
    lengths: Scores = field(default_factory=lambda: np.zeros(0, np.float32))

    def refreshed(self, reader: IndexReader, model: str) -> "Embedded":
        source = (reader.catalog.epoch, model)
        known = self if source == self.source else Embedded(source)
        rows = reader.connection.execute(
            "SELECT id, digest, vector FROM vectors WHERE id > ? AND +model = ? ORDER BY id",
            (known.last_row, model),
        ).fetchall()
        if not rows:
            return known
        ids, digests, blobs = zip(*rows, strict=True)
        added = np.frombuffer(b"".join(blobs), np.int8).reshape(len(rows), -1)
        lengths = np.sqrt(np.einsum("ij,ij->i", added, added, dtype=np.float32)).clip(min=1)
        return Embedded(
            source,
            ids[-1],
            np.concatenate([known.digests, np.array(digests, np.int64)]),
            np.concatenate([known.vectors.reshape(-1, added.shape[1]), added]),
            np.concatenate([known.lengths, lengths]),
        )

    def counts(self, catalog: Catalog) -> tuple[int, int]:
        """How many documents are embedded, of how many. One counts once its opening is."""
        openings = catalog.digests[_openings(catalog)]
        return int(np.isin(openings, self.digests).sum()), len(openings)

    def backlog(self, catalog: Catalog) -> Ids:
        """Chunks to embed: every document's opening first, so that the layer joins early."""
        order = np.concatenate([_openings(catalog), np.flatnonzero(catalog.digests)])
        order = order[~np.isin(catalog.digests[order], self.digests)]
        _, distinct = np.unique(catalog.digests[order], return_index=True)
        return order[np.sort(distinct)]

    def closeness(self, catalog: Catalog, query: Vectors) -> Scores:
        """The cosine between each chunk and the query; 0 for a chunk not yet embedded."""
        direction = query.astype(np.float32)
        direction /= max(float(np.linalg.norm(direction)), 1)
        cosines = np.einsum("ij,j->i", self.vectors, direction) / self.lengths
        order = np.argsort(self.digests)
        rows = order[np.searchsorted(self.digests[order], catalog.digests).clip(max=len(order) - 1)]
        return np.where(self.digests[rows] == catalog.digests, cosines[rows], 0).astype(np.float32)


def _openings(catalog: Catalog) -> Ids:
    """Each document's first chunk among those that are to be embedded."""
    chunks = np.flatnonzero(catalog.digests)
    openings: Ids = chunks[np.diff(catalog.documents[chunks], prepend=0) != 0]
    return openings
