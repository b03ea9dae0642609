"""Embedding chunks, and how close each is to a query (the semantic layer)."""

import time
from contextlib import suppress

from recall_tui.core.errors import RecallError
from recall_tui.search.documents import Cancel, Chunk, StageProgress, unreported
from recall_tui.search.model import Model
from recall_tui.search.postings import CHUNK_COLUMNS, FIRST, Lookup, Scores

_READY_SHARE = 0.9
"""The layer joins when this share of the documents is embedded; sooner, it would favour those."""
_AT_ONCE = 8
_VECTOR = "(SELECT {} FROM vectors WHERE model = ? AND digest = chunks.digest)"


def backlog(lookup: Lookup, model: Model) -> list[Chunk]:
    """Chunks to embed: every document's opening first, so that the layer joins early."""
    rows = lookup.index.run(
        f"SELECT {CHUNK_COLUMNS} FROM chunks WHERE embed AND {lookup.within} "
        f"AND NOT EXISTS {_VECTOR.format(1)} ORDER BY embed DESC, id",
        (model.key,),
    )
    distinct: dict[int, Chunk] = {}
    for chunk in map(Chunk._make, rows):
        distinct.setdefault(chunk.digest, chunk)
    return list(distinct.values())


def embed(
    lookup: Lookup, model: Model, progress: StageProgress = unreported,
    cancel: Cancel = lambda: False, *, rest: float = 0, most: int | None = None,
) -> bool:  # fmt: skip
    """Embed the backlog, unless it is more than `most`. True if all of it was done.

    It rests `rest` times as long as it works. The model runs outside any transaction.
    """
    chunks = backlog(lookup, model)
    if most is not None and len(chunks) > most:
        return False
    for start in range(0, len(chunks), _AT_ONCE):
        if cancel():
            return False
        began, batch = time.monotonic(), chunks[start : start + _AT_ONCE]
        if texts := {chunk.digest: text for chunk in batch if (text := lookup.text(chunk))}:
            rows = zip(texts, model.embed(list(texts.values())), strict=True)
            with lookup.index.transaction(write=True):
                query = "REPLACE INTO vectors VALUES (?, ?, ?)"
                lookup.index.connection.executemany(query, ((model.key, *row) for row in rows))
        progress("embed", start + len(batch), len(chunks))
        time.sleep((time.monotonic() - began) * rest)
    return True


def is_ready(lookup: Lookup, model: Model) -> bool:
    """A document counts as embedded once its opening is."""
    run = lookup.index.run
    if not run("SELECT 1 FROM vectors WHERE model = ? LIMIT 1", (model.key,)).fetchone():
        return False
    done, total = run(
        f"SELECT count({_VECTOR.format(1)}), count(*) FROM chunks "
        f"WHERE embed = {FIRST} AND {lookup.within}",
        (model.key,),
    ).fetchone()
    return bool(done and done >= _READY_SHARE * total)


def closeness(lookup: Lookup, model: Model, query: str) -> Scores | None:
    """The cosine between the query and each embedded chunk. None if the layer cannot take part."""
    if not is_ready(lookup, model):
        return None
    import numpy as np  # slow to load, and a search by words does without it

    rows = lookup.index.run(
        f"SELECT id, {_VECTOR.format('vector')} FROM chunks WHERE embed AND {lookup.within}",
        (model.key,),
    )
    embedded = {id: vector for id, vector in rows if vector}
    with suppress(RecallError, ValueError):
        packed = b"".join([*model.embed([query]), *embedded.values()])
        vectors = np.frombuffer(packed, np.int8).reshape(len(embedded) + 1, -1)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32)).clip(min=1)
        cosines = np.einsum("ij,j->i", vectors, vectors[0] / lengths[0]) / lengths
        return dict(zip(embedded, cosines[1:].clip(min=0).tolist(), strict=True))
    return None
