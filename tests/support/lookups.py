"""An index of plain texts, with no session behind it."""

from recall_tui.search.documents import Document
from recall_tui.search.postings import Lookup, Writer


def lookup_of(index, texts):
    """The n-th text, or tuple of parts, is document n."""
    parts = [(text,) if isinstance(text, str) else text for text in texts]
    id = index.session_id("texts")
    Writer(index).add(id, (Document(number, one) for number, one in enumerate(parts, 1)))
    return Lookup(index, [id], lambda chunk: parts[chunk.document - 1][chunk.part])
