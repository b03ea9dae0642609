"""One order for the three layers.

Whole strings set a chunk's rank. Within a rank, its score decides: its words, its meaning, and a
share of its neighbours' scores, since an answer often stands next to the words of the question.
For the same reason, a result counts the words of the call that asked for it.
"""

import re
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from heapq import nlargest
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from recall_tui.search import vectors
from recall_tui.search.documents import LAYERS, Accept, Chunk, DocumentMatch, Layer, Ranking
from recall_tui.search.model import Model
from recall_tui.search.postings import Lookup, Scores
from recall_tui.search.query import looks_like_code, parse
from recall_tui.search.snippets import SNIPPET_SIZE, Highlighter
from recall_tui.search.strings import EXACT, EXACT_PIECE, StringSearch
from recall_tui.search.text import tokens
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
_LENGTH_PENALTY = 0.2
_SCORED = 1000
"""So many chunks are scored in full, and ten more for each hit that is asked for."""
_LEADERS = 10
_PAIRED = 150
"""So many of the best chunks are joined with their calls, in the sessions of the leaders."""
_SHORT_CALL = 600  # characters; a longer call says things of its own
_WEAKER_HALF = 0.5  # of a call and its result, the share of the lower score that is added
_ANSWERED_CALL = 0.5
_HELD_PLACES = 5
_WITH_MORE_SNIPPETS = 3
_LINE_NUMBER = re.compile(r"^ *\d+[→\t]", re.MULTILINE)
_COMPARED_WORDS = 40  # a match is a repeat if so many words are those of a better one
_REPEAT = 0.3
_MOST_PASSED_OVER = 20


class Context(Struct, frozen=True):
    """What the ranking cannot tell from a chunk's words."""

    weight: Callable[[Chunk], float] = lambda _: 1
    """At most 1. It lowers a score within its rank."""
    call: Callable[[Chunk], tuple[int, int] | None] = lambda _: None
    """Of a result, the document and the part that asked for it."""


def rank(
    lookup: Lookup, raw_query: str, *, limit: int = 10, layers: Collection[Layer] = LAYERS,
    model: Model | None = None, accept: Accept = lambda _: True, exhaustive: bool = False,
    context: Context = Context(),  # noqa: B008
) -> Ranking:  # fmt: skip
    """The best place in each of the best documents, among the places that are accepted.

    Where few may be accepted, be `exhaustive`.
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
    if not (matching or closeness):
        return Ranking((), used)
    strings = {query.text} if query.text in strings else strings
    is_whole = strings.isdisjoint(query.strings)
    highlighter = Highlighter(strings, (*query.terms, *words.spellings), strings_first=is_whole)

    scored: set[int] = set()

    def best(closeness: Scores, limit: int) -> list[DocumentMatch]:
        scores = _scores(lookup, words.scores, closeness, ranks, most)
        scores = {id: score for id, score in scores.items() if id in matching}
        scored.update(scores)
        tiers = dict(ranks)
        if not query.is_one_piece:
            _join_calls(lookup, scores, tiers, context)
        # Scale to below 1, so that a whole string always wins. Words that no chunk has lower it.
        scale = 0.25 + 0.75 * words.attainable
        final = {id: tiers.get(id, 0) + (s + 0.01) / (s + 1) * scale for id, s in scores.items()}
        return _best(_matches(lookup, final, ranks, accept, highlighter), context, limit)

    # Embeddings say nothing useful about an identifier or a symbol.
    by_name = not query.terms or (query.is_one_piece and looks_like_code(query.text))
    if closeness and not (by_name and (literal or fuzzy)):
        by_words = best({}, min(limit, _HELD_PLACES))
        matching.update(id for id, cosine in closeness.items() if cosine >= _RELATED)
        found = _with_places_held(best(closeness, limit), by_words, closeness)[:limit]
    else:
        found = best({}, limit)
    if len(found) < limit and not (exhaustive or lookup.cancel()) and scored != matching:
        return rank(
            lookup, raw_query, limit=limit, layers=layers, model=model, accept=accept,
            exhaustive=True, context=context,
        )  # fmt: skip
    for at, match in enumerate(found[:_WITH_MORE_SNIPPETS]):
        more = highlighter.others(lookup.whole_text(match.place), match.place.start, match.snippet)
        found[at] = replace(match, more=more)
    return Ranking(tuple(found), used)


def _with_places_held(
    blended: list[DocumentMatch], by_words: list[DocumentMatch], closeness: Scores
) -> list[DocumentMatch]:
    """Outputs and edits are not embedded, so meaning would push them all down. They keep the
    places that their words gave them, and meaning orders the rest."""
    held = {at: one for at, one in enumerate(by_words) if one.place.id not in closeness}
    documents = {_document(one.place) for one in held.values()}
    found = [one for one in blended if _document(one.place) not in documents]
    for at, match in held.items():
        found.insert(at, replace(match, repeats=None))
    scores = sorted((one.score for one in found), reverse=True)
    return [replace(one, score=score) for one, score in zip(found, scores, strict=True)]


def _document(chunk: Chunk) -> tuple[int, int]:
    return chunk.session, chunk.document


def _join_calls(lookup: Lookup, scores: Scores, ranks: Scores, context: Context) -> None:
    """A question names the file or the command, and the answer is in what came back."""
    ids = nlargest(_PAIRED, scores, key=lambda id: (ranks.get(id, 0), scores[id]))
    chunks = list(lookup.chunks(ids))
    sessions = {chunk.session for chunk in chunks[:_LEADERS]}
    calls = {
        (chunk.session, chunk.document, chunk.part): (chunk.id, scores[chunk.id])
        for chunk in lookup.chunks(scores)
        if chunk.start == 0 and chunk.size <= _SHORT_CALL
    }
    for chunk in chunks:
        asked = context.call(chunk) if chunk.session in sessions else None
        if asked and (call := calls.get((chunk.session, *asked))):
            id, score = call
            low, high = sorted((score, scores[chunk.id]))
            scores[chunk.id], scores[id] = high + _WEAKER_HALF * low, score * _ANSWERED_CALL
            if ranks.get(chunk.id, 0) < ranks.get(id, 0) < EXACT:
                ranks[chunk.id] = ranks[id]


def _scores(
    lookup: Lookup, words: Scores, closeness: Scores, ranks: Scores, most: int | None
) -> Scores:
    """Of the `most` promising chunks, and of all that have a rank."""
    promise = words | {id: words.get(id, 0) + MEANING * cosine for id, cosine in closeness.items()}
    ids = {*ranks, *(nlargest(most, promise, key=promise.__getitem__) if most else promise)}
    count, characters = lookup.totals
    own: list[tuple[int, tuple[int, int], float]] = []
    best: dict[tuple[int, int], float] = {}
    for id, session, number, _, _, size, _ in lookup.chunks(ids, at_once=len(ids)):
        length = 1 + _LENGTH_PENALTY * (size * count / characters - 1)
        score = words.get(id, 0) / length + MEANING * closeness.get(id, 0)
        own.append((id, document := (session, number), score))
        if number > 0 and score > best.get(document, 0):
            best[document] = score
    lent: dict[tuple[int, int], float] = defaultdict(float)
    for (session, number), score in best.items():
        for at, share in NEIGHBOURS.items():
            lent[session, number - at] += score * share
    # A block has no neighbours, and could never compete without a share of its own score.
    alone = sum(NEIGHBOURS.values()) / 2
    return {id: score + (lent[at] if at[1] > 0 else score * alone) for id, at, score in own}


def _matches(
    lookup: Lookup, scores: Scores, ranks: Scores, accept: Accept, highlighter: Highlighter
) -> Iterator[tuple[DocumentMatch, str]]:
    """The best accepted chunk of each document, best first, with its text from the match on."""
    seen = set()
    for chunk in lookup.chunks(lookup.best_first(scores, scores)):
        if _document(chunk) not in seen and accept(chunk) and (whole := lookup.whole_text(chunk)):
            seen.add(_document(chunk))
            focus, snippet = highlighter.snippet(whole, chunk.start, chunk.start + chunk.size)
            line, is_exact = whole.count("\n", 0, focus) + 1, ranks.get(chunk.id, 0) >= EXACT_PIECE
            start = max(whole.rfind("\n", 0, focus) + 1, focus - SNIPPET_SIZE // 4)
            match = DocumentMatch(chunk, line, scores[chunk.id], is_exact, snippet)
            yield match, whole[start : focus + 2 * SNIPPET_SIZE]


def _best(
    matches: Iterable[tuple[DocumentMatch, str]], context: Context, limit: int
) -> list[DocumentMatch]:
    """Weights only lower a score, so it stops when no later match could be among the best."""
    found: list[DocumentMatch] = []
    firsts: dict[tuple[object, ...], Chunk] = {}
    for match, text in islice(matches, limit + _MOST_PASSED_OVER):
        if len(found) >= limit and match.score <= found[limit - 1].score:
            break
        chunk, (tier, score) = match.place, divmod(match.score, 1)
        words = chunk.session, *tokens(_LINE_NUMBER.sub("", text))[:_COMPARED_WORDS]
        first = firsts.setdefault(words, chunk)
        score *= context.weight(chunk) * (1 if first is chunk else _REPEAT)
        match = replace(match, score=tier + score, repeats=None if first is chunk else first)
        insort(found, match, key=lambda one: -one.score)
    return found[:limit]
