"""The piece of a text that shows why it matched, and find within a text."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct

from recall_tui.search.documents import Snippet, TextSpan
from recall_tui.search.text import LETTER, clean, is_unspaced, string_pattern
from recall_tui.store.masking import masked

SNIPPET_SIZE = 280

_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|ies|es|s|e|y|ation|ion|ly)$")
# An overestimate, since hashes and paths cost far more than their length suggests.
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,8}|\d{1,3}|[A-Za-zÀ-ӿ]{1,3}|[!-/:-@\[-`{-~]{1,2}|\S")
_LINE_NUMBER = re.compile(r"(?<![^ …])\d+→ ?")
_SHORTEST = 24
_MOST_MARKS = 200
_MOST_OTHERS = 2
_OTHERS_WITHIN = 8000  # characters on each side of the first snippet
_AROUND = 300  # characters on each side of a snippet, where a secret's name may stand
_LONGEST_KEY = 8000


class Highlighter(Struct, frozen=True, dict=True):
    """Marks whole strings, and words in any of their forms."""

    strings: Collection[str]
    words: Collection[str]
    strings_first: bool = True  # the strings are all of the query, so its words would be noise

    @cached_property
    def _strings(self) -> re.Pattern[str]:
        return _either(map(string_pattern, self.strings))

    @cached_property
    def _words(self) -> re.Pattern[str]:
        return _either(map(_word_pattern, self.words))

    def spans(self, text: str) -> list[TextSpan]:
        if self.strings_first:
            return _spans(self._strings, text) or _spans(self._words, text)
        return _spans(re.compile(f"{self._strings.pattern}|{self._words.pattern}", re.I), text)

    def snippet(self, text: str, start: int, end: int) -> tuple[int, Snippet]:
        """Where the best stretch between `start` and `end` begins, and that stretch on one line."""
        piece = text[start:end]
        focus = start + next(_stretches(piece, self.spans(piece)), (0, 0))[0]
        return focus, self._at(text, focus)

    def others(self, text: str, near: int, first: Snippet) -> tuple[Snippet, ...]:
        """Further stretches that have at least half as many different marks as the first."""
        start = max(0, near - _OTHERS_WITHIN)
        piece, found = text[start : near + _OTHERS_WITHIN], [first]
        least = len({first.text[left:right].lower() for left, right in first.spans}) / 2
        for focus, marks in islice(_stretches(piece, self.spans(piece)), 20):
            opening = " ".join(piece[focus : focus + SNIPPET_SIZE // 8].split())
            if marks >= least and not any(opening in one.text for one in found):
                found.append(self._at(text, start + focus))
            if len(found) > _MOST_OTHERS:
                break
        return tuple(found[1:])

    def _at(self, text: str, focus: int) -> Snippet:
        before = " ".join(f"{text[max(0, focus - 2 * SNIPPET_SIZE) : focus]}.".split())[:-1]
        line = before + " ".join(text[focus : focus + 6 * SNIPPET_SIZE].split())
        marks = self.spans(line)
        keep = next((span for span in marks if span[1] > len(before)), None)
        return shortened(Snippet(line, tuple(marks)), SNIPPET_SIZE, keep)


def _stretches(text: str, spans: list[TextSpan]) -> Iterator[tuple[int, int]]:
    """Where each begins, and how many different marks it has; the best is first.

    The marks lie in half of a snippet, which leaves room for the value that follows them.
    """
    marked = [text[start:end].lower() for start, end in spans]
    repeats = Counter(marked)
    ends = [bisect_left(spans, (start + SNIPPET_SIZE // 2, 0)) for start, _ in spans]
    marks = [set(marked[first:last]) for first, last in enumerate(ends)]
    # A stretch is good if it has many different marks, and begins with a rare one.
    worth = [
        sum(1 + 1 / repeats[mark] for mark in some) + 2 / repeats[first]
        for first, some in zip(marked, marks, strict=True)
    ]
    for at in sorted(range(len(spans)), key=lambda at: -worth[at]):
        yield spans[at][0], len(marks[at])


def unnumbered(snippet: Snippet) -> Snippet:
    """Without the numbers that a read puts before each line."""
    cuts = [match.span() for match in _LINE_NUMBER.finditer(snippet.text)]

    def moved(at: int) -> int:
        return at - sum(min(at, end) - start for start, end in cuts if start < at)

    spans = [(moved(start), moved(end)) for start, end in snippet.spans]
    if any(start == end for start, end in spans):  # such a number was asked for
        return snippet
    return Snippet(_LINE_NUMBER.sub("", snippet.text), tuple(spans))


def joined(snippets: Sequence[Snippet]) -> Snippet:
    text, spans = snippets[0].text, list(snippets[0].spans)
    for snippet in snippets[1:]:
        text = text.removesuffix("…") + (" " if snippet.text.startswith("…") else " … ")
        spans += [(start + len(text), end + len(text)) for start, end in snippet.spans]
        text += snippet.text
    return Snippet(text, tuple(spans))


def shortened(snippet: Snippet, size: int, keep: TextSpan | None = None) -> Snippet:
    """About `size` characters of a snippet, around the span to keep: by default its first."""
    text = snippet.text
    if len(text) <= size:
        return snippet
    first, last = keep or (snippet.spans[0] if snippet.spans else (0, 0))
    margin = max(0, min(size // 4, size - (last - first)))
    start = max(0, min(first - margin, len(text) - size))
    end = start + size
    if start:
        start = text.find(" ", start - 1, min(first, start + 15)) + 1 or start
    if (space := text.rfind(" ", max(last, end - 15), end + 1)) > 0 and end < len(text):
        end = space
    opening, closing = "…" if start > 0 else "", "…" if end < len(text) else ""
    shift = len(opening) - start
    spans = tuple(
        (max(left, start) + shift, min(right, end) + shift)
        for left, right in snippet.spans
        if left < end and right > start
    )
    return Snippet(opening + text[start:end] + closing, spans)


def masked_snippet(snippet: Snippet, source: str) -> Snippet:
    """Masked as it stands in its `source`, since its own ends may have cut a key."""
    body, line = snippet.text.strip("…"), " ".join(clean(source).split())
    if (at := line.find(body)) < 0:
        line, at = body, 0
    earliest, near = max(0, at - _LONGEST_KEY), max(0, at - _AROUND)
    start = line.rfind("-----BEGIN", earliest, near)
    if start < 0:
        start = max(earliest, line.rfind(" ", earliest, near) - _AROUND)
    around = line[start : at + _LONGEST_KEY]
    hidden = masked(around, at - start + len(body), start=at - start)
    if hidden == body:
        return snippet
    text = snippet.text.replace(body, hidden)
    marked = _either(re.escape(snippet.text[first:last]) for first, last in snippet.spans)
    return Snippet(text, tuple(_spans(marked, text)))


def fitted(snippet: Snippet, tokens: int) -> Snippet:
    """The snippet, shortened around its match until it costs about so many tokens."""
    size, fitting = len(snippet.text), snippet
    # What stands before the match is given up first, since a value follows its name.
    keep = _first_cluster(snippet.spans)
    while size > _SHORTEST and (cost := cost_of(fitting.text)) > tokens:
        size = max(size * tokens // cost, _SHORTEST)
        fitting = shortened(snippet, size, keep)
    return fitting


def _first_cluster(spans: Sequence[TextSpan]) -> TextSpan | None:
    """From the first mark to a little past the last that is near it."""
    near = [end for start, end in spans if start < spans[0][0] + SNIPPET_SIZE // 2]
    return (spans[0][0], near[-1] + SNIPPET_SIZE // 8) if near else None


def cost_of(text: str) -> int:
    return len(_TOKEN.findall(text))


class Occurrence(Struct, frozen=True):
    """A line, counted from 1, and the characters of it that matched."""

    line: int
    span: TextSpan


def find(text: str, string: str, limit: int = 10_000) -> list[Occurrence]:
    """Where a string stands in a text. Case matters only if the string has a capital."""
    if not string:
        return []
    pattern = re.compile(re.escape(string), re.IGNORECASE if string == string.lower() else 0)
    occurrences = []
    line, line_start, position = 1, 0, 0
    for match in islice(pattern.finditer(text), limit):
        line += text.count("\n", position, match.start())
        line_start = text.rfind("\n", position, match.start()) + 1 or line_start
        position = match.start()
        occurrences.append(Occurrence(line, (position - line_start, match.end() - line_start)))
    return occurrences


def _spans(pattern: re.Pattern[str], text: str) -> list[TextSpan]:
    return [match.span() for match in islice(pattern.finditer(text), _MOST_MARKS)]


def _either(patterns: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(set(filter(None, patterns)), key=lambda text: (-len(text), text))
    return re.compile("|".join(longest_first) or "(?!)", re.IGNORECASE)


def _word_pattern(phrase: str) -> str:
    if is_unspaced(phrase) or " " in phrase:
        return r"[\W_]*".join(map(re.escape, phrase.split()))
    if len(phrase) <= 3:
        return rf"(?<!{LETTER}){re.escape(phrase)}s?(?!{LETTER})"
    return rf"{re.escape(_ENDING.sub('', phrase))}(?-i:[a-z]{{0,6}})"
