"""One order for the three layers.

Whole strings set a chunk's rank. Within a rank, its score decides: its words, its meaning, and a
share of its neighbours' scores, since an answer often stands next to the words of the question.
"""

from collections.abc import Collection, Iterable, Iterator
from heapq import nlargest

from recall_tui.search import vectors
from recall_tui.search.documents import LAYERS, Accept, Chunk, DocumentMatch, Layer, Ranking
from recall_tui.search.model import Model
from recall_tui.search.postings import Lookup, Scores
from recall_tui.search.query import looks_like_code, parse
from recall_tui.search.snippets import Highlighter
from recall_tui.search.strings import EXACT_PIECE, StringSearch
from recall_tui.search.words import WordScores, score_words

MEANING = 1.0
NEIGHBOURS = {-2: 0.2, -1: 0.3, 1: 0.2, 2: 0.1}
"""The share of a document's score that goes to another, by where the lender stands."""

_SPARE = 5
"""More exact matches are sought than are shown, as meaning and neighbours may reorder them."""
_RELATED = 0.3
"""The cosine from which meaning alone makes a hit."""
_MOST_OF_IT = 0.5
"""How much of a path or an identifier a chunk must have."""
_MINOR_SHARE = 0.5
_LENGTH_PENALTY = 0.2
_SCORED = 1000
"""So many chunks are scored in full, and ten more for each hit that is asked for."""


def rank(
    lookup: Lookup, raw_query: str, *, limit: int = 10, layers: Collection[Layer] = LAYERS,
    model: Model | None = None, accept: Accept = lambda _: True, exhaustive: bool = False,
    is_minor: Accept = lambda _: False,
) -> Ranking:  # fmt: skip
    """The best place in each of the best documents, among the places that are accepted.

    Where few may be accepted, be `exhaustive`. A minor place scores less, unless it has a whole
    string of the query.
    """
    query = parse(raw_query)
    closeness = None
    if model and query.text and "semantic" in layers:
        closeness = vectors.closeness(lookup, model, query.text)
    used = tuple(one for one in LAYERS if one in layers and (one != "semantic" or closeness))
    if not query.text:
        return Ranking((), used)
    literal, fuzzy = "literal" in layers, "fuzzy" in layers
    most = None if exhaustive else _SCORED + 10 * limit
    words = WordScores({}, {})
    if literal or fuzzy:
        words = score_words(lookup, query, fuzzy=fuzzy, most=most and 2 * most)
    ranks, strings = StringSearch(lookup, words, accept, enough=limit + _SPARE).ranks(
        query, literal=literal, fuzzy=fuzzy
    )

    least = _MOST_OF_IT if query.is_one_piece and len(query.terms) > 1 else 0
    matching = {*ranks, *(id for id, share in words.coverage.items() if share >= least)}
    # Embeddings say nothing useful about an identifier or a symbol.
    by_name = not query.terms or (query.is_one_piece and looks_like_code(query.text))
    if closeness and not (by_name and (literal or fuzzy)):
        matching.update(id for id, cosine in closeness.items() if cosine >= _RELATED)
    scores = _scores(lookup, words.scores, closeness or {}, ranks, most)
    # Scale to below 1, so that a whole string always wins. Words that no chunk has lower it more.
    final = {
        id: ranks.get(id, 0) + (score + 0.01) / (score + 1) * (0.25 + 0.75 * words.attainable)
        for id, score in scores.items()
        if id in matching
    }
    highlighter = Highlighter(strings, (*query.terms, *words.spellings))
    matches = _matches(lookup, final, accept, highlighter)
    found = _best(matches, is_minor, limit)
    if len(found) < limit and not (exhaustive or lookup.cancel()) and len(final) < len(matching):
        return rank(
            lookup, raw_query, limit=limit, layers=layers, model=model, accept=accept,
            exhaustive=True, is_minor=is_minor,
        )  # fmt: skip
    return Ranking(found, used)


def _scores(
    lookup: Lookup, words: Scores, closeness: Scores, ranks: Scores, most: int | None
) -> Scores:
    """Of the `most` promising chunks, and of all that have a rank."""
    promise = words | {id: words.get(id, 0) + MEANING * cosine for id, cosine in closeness.items()}
    ids = {*ranks, *(nlargest(most, promise, key=promise.__getitem__) if most else promise)}
    count, characters = lookup.totals
    own: dict[Chunk, float] = {}
    best: dict[tuple[int, int], float] = {}
    for chunk in lookup.chunks(ids, at_once=len(ids)):
        length = 1 + _LENGTH_PENALTY * (chunk.size * count / characters - 1)
        own[chunk] = words.get(chunk.id, 0) / length + MEANING * closeness.get(chunk.id, 0)
        if chunk.document > 0:
            document = chunk.session, chunk.document
            best[document] = max(best.get(document, 0), own[chunk])

    def lent(chunk: Chunk) -> float:
        if chunk.document < 0:  # a block has no neighbours, and could never compete
            return own[chunk] * sum(NEIGHBOURS.values()) / 2
        session, number = chunk.session, chunk.document
        return sum(best.get((session, number + at), 0) * share for at, share in NEIGHBOURS.items())

    return {chunk.id: score + lent(chunk) for chunk, score in own.items()}


def _matches(
    lookup: Lookup, scores: Scores, accept: Accept, highlighter: Highlighter
) -> Iterator[DocumentMatch]:
    """The best accepted chunk of each document, best first."""
    seen = set()
    for chunk in lookup.chunks(lookup.best_first(scores, scores)):
        document = chunk.session, chunk.document
        if document not in seen and accept(chunk) and (whole := lookup.whole_text(chunk)):
            seen.add(document)
            focus, snippet = highlighter.snippet(whole[chunk.start : chunk.start + chunk.size])
            line, score = whole.count("\n", 0, chunk.start + focus) + 1, scores[chunk.id]
            yield DocumentMatch(chunk, line, score, score >= EXACT_PIECE, snippet)


def _best(
    matches: Iterable[DocumentMatch], is_minor: Accept, limit: int
) -> tuple[DocumentMatch, ...]:
    found, wanted = [], limit
    for match in matches:
        if match.score < 1 and is_minor(match.place):
            found.append(match._replace(score=match.score * _MINOR_SHARE))
            continue
        found.append(match)
        if not (wanted := wanted - 1):
            break
    return tuple(sorted(found, key=lambda match: -match.score)[:limit])
