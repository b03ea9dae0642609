"""A text as pieces that can each be kept or cut: whole sentences, paragraphs and lists."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from recall_tui.pruning.summary.findings import error_lines
from recall_tui.store.masking import masked

# From this weight up, a piece is the user's own words or what they answer. All else is below 10.
ESSENTIAL = 20.0
OPENING = 2 * ESSENTIAL

_LONGEST_TEXT = 60_000  # characters; of a longer one, only the ends are read
_LONGEST_WORDS = 12_000  # characters; the middle of a longer message was most likely pasted
_OPENING_WIDTH = 100
_PIECE_WIDTH = 400
_WHOLE_LIST = 1200
_FINDING = 5.0  # the weight of a remark that gives a cause or a decision
_SENTENCE = re.compile(
    r".{1,400}?(?:(?<!\.[ge])(?<!\b\d)[.!?](?=\s)|[。！？]|\n|\Z)\s*|.{1,400}\s|.{1,400}", re.DOTALL
)
_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)]) |\s*\|")
_HEADING = re.compile(r"#+ .*|\*\*[^\n]*\*\*:?|[^\n]*[:：]")
_PARAGRAPH = re.compile(r"[ \t]*```.*?(?:```|\Z)|(?:(?![ \t]*```)[^\n]*\S[^\n]*\n?)+", re.DOTALL)
_TOP_ITEM = re.compile(r"\n(?=(?:[-*•]|\d+[.)]) |\|)")
_CODE_MARKS = re.compile(r"[0-9/\\_=:;|<>{}\[\]()$@#\u2500-\u259f]")
_DIGITS = re.compile(r"\d+")
_LEAST_PASTE = (4, 300)  # lines, or characters
# These phrases rank the agent's sentences. Which of the user's words stay never depends on them.
_REASONING = re.compile(
    r"(?i)\b(?:because|cause[ds]?|since|(?:issue|problem|bug|fix|reason) (?:is|was)|decided|chose"
    r"|instead|turns out|rather than|so that|found|actually|but|still|not|\w+n't)\b"
    r"|\b(?:looks like|seems|see that)\b"
    r"|因为|原因|决定|改为|改用|问题[是在出]|修复|导致"
)
_ANNOUNCEMENT = re.compile(
    r"(?i)(?:\w+[!,.] )?(?:now,? |first,? |next,? )?"
    r"(?:let me|let's|i need to|i should|i['’]ll|i will|i['’]m going to|you're (?:\w+ )?right)\b"
    r"|\w+[!.]$|让我|我先|我来|现在我"
)


@dataclass(slots=True, eq=False)
class DigestPiece:
    text: str  # with the white space between it and the next
    weight: float  # 0 for what is never shown
    needs: "DigestPiece | None" = None  # such as the heading without which it would mislead


def users_words(text: str) -> list[DigestPiece]:
    """Pieces that join up to the text. What was pasted is told by its shape, and weighs least."""
    text = masked(text)  # now, since only some of its pieces may be shown
    if len(text) <= _OPENING_WIDTH * 2:
        return [DigestPiece(text, OPENING)]
    if len(text) > _LONGEST_TEXT:
        end = _LONGEST_TEXT // 2
        return [*users_words(text[:end]), DigestPiece(" ", 0), *users_words(text[-end:])[1:]]
    pieces: list[DigestPiece] = []
    for pasted, run in _typed_and_pasted(text):
        pieces += _paste(run) if pasted else (DigestPiece(p, ESSENTIAL) for p in _grouped(run))
    first = pieces[0].text
    opening = next(_grouped(first, _OPENING_WIDTH))
    rest = [DigestPiece(first[len(opening) :], pieces[0].weight)] if opening != first else []
    pieces[:1] = [DigestPiece(opening, OPENING), *rest]
    if len(opening) < _OPENING_WIDTH and len(pieces) > 1:
        pieces[1].weight = max(pieces[1].weight, ESSENTIAL)
    typed = [piece for piece in pieces[1:] if piece.weight == ESSENTIAL]
    for at, piece in enumerate(typed):
        from_end = min(at + 1, len(typed) - at)
        near = from_end * _PIECE_WIDTH <= _LONGEST_WORDS / 2
        piece.weight = ESSENTIAL + 5 / from_end if near else 6
    for piece in pieces[1:]:
        piece.needs = pieces[0]
    return pieces


def reply(text: str, weight: float, fades_over: int = 1500) -> list[DigestPiece]:
    """A reply opens with its outcome and closes with what is left. Its code weighs less.

    Paragraphs fade to half of `weight`, and are halfway there after `fades_over` characters.
    """
    pieces: list[DigestPiece] = []
    heading, read = None, 0
    for paragraph in _paragraphs(masked(text, _LONGEST_TEXT).replace("\r\n", "\n")):
        worth = weight * (0.5 + 0.5 / (1 + read / fades_over))
        read += 0 if "```" in paragraph else len(paragraph)
        if "```" in paragraph and len(paragraph) > _PIECE_WIDTH:
            lead_in, fence, code = paragraph.partition("```")
            above = DigestPiece(lead_in, worth * 0.8, heading) if lead_in.strip() else None
            pieces += filter(
                None, (above, DigestPiece(f"{fence}{code}\n", worth / 2.5, above or heading))
            )
            heading = above if lead_in.startswith("#") else heading
            continue
        first, *rest = _divided(paragraph)
        titled = paragraph.startswith("#")
        pieces.append(
            lead := DigestPiece(
                first, worth * (0.8 if "```" in first else 1), None if titled else heading
            )
        )
        pieces += (DigestPiece(more, worth * 0.95, lead) for more in rest)
        heading = lead if titled else heading
    if len(text) > _LONGEST_TEXT:
        pieces.append(DigestPiece(" ", 0))
    elif pieces and "```" not in pieces[-1].text:
        pieces[-1].weight = max(pieces[-1].weight, weight * 0.85)
    if pieces:
        pieces[0].weight = weight * 1.3
    return pieces


def remark(text: str) -> list[DigestPiece]:
    """Between calls, what the agent has found counts for more than what it is about to do."""
    if len(text) > 2 * _PIECE_WIDTH or "```" in text or any(map(_ITEM.match, text.split("\n"))):
        return reply(text, 4.6)
    text = re.sub(r"\n\s*\n", "\n", text)
    sentences = _SENTENCE.findall(text)
    weights = list(map(_remark_weight, sentences))
    # What follows a finding is most often what is done about it.
    for at in range(1, len(weights)):
        if weights[at - 1] > _FINDING and weights[at] > 1:
            weights[at] = max(weights[at], _FINDING if weights[at] > 3.5 else 3.8)
    grouped = groupby(zip(weights, sentences, strict=True), lambda pair: pair[0])
    return [DigestPiece("".join(text for _, text in same), weight) for weight, same in grouped]


def _remark_weight(sentence: str) -> float:
    if len(sentence.encode()) > 30 and _REASONING.search(sentence):
        return _FINDING + 0.4
    if _ANNOUNCEMENT.match(sentence.strip()) or sentence.rstrip().endswith((":", "：")):
        return 3 if len(sentence) > 80 else 1.8 if len(sentence) > 50 else 0.7
    return 4.2 if len(sentence.encode()) > 30 else 2.2


def _paragraphs(text: str) -> Iterator[str]:
    """A heading or a lead-in stays with what follows it, and a list stays together."""
    held = ""
    for paragraph in (found.rstrip() for found in _PARAGRAPH.findall(text) if found.strip("-\n")):
        last = held.rpartition("\n")[2]
        goes_on = _ITEM.match(paragraph) and (_ITEM.match(last) or last.startswith(" "))
        if held and (goes_on or _HEADING.fullmatch(last)):
            held += f"\n{paragraph}"
            continue
        if held:
            yield held
        held = paragraph
    if held:
        yield held


def _divided(paragraph: str) -> list[str]:
    if len(paragraph) <= (_WHOLE_LIST if "\n" in paragraph else _PIECE_WIDTH):
        return [f"{paragraph}\n"]
    items = [f"{item}\n" for item in _TOP_ITEM.split(paragraph)]
    if len(items) == 1:
        return list(_grouped(items[0]))
    return [items[0] + items[1], *items[2:]]


def _grouped(text: str, width: int = _PIECE_WIDTH) -> Iterator[str]:
    """VerbatimText sentences, until they are at least this long."""
    held = ""
    for sentence in _SENTENCE.findall(text) if len(text) > width else [text]:
        if len(held := held + sentence) >= width:
            yield held
            held = ""
    if held:
        yield held


def _typed_and_pasted(text: str) -> Iterator[tuple[bool, str]]:
    """The text in runs of lines, each with whether it looks pasted."""
    lines = text.splitlines(keepends=True)
    shapes = [_DIGITS.sub("0", line[:40])[:12] for line in lines]
    counts = Counter(shapes)
    marks: list[bool] = []
    fenced = False
    for line, shape in zip(lines, shapes, strict=True):
        fence = line.lstrip().startswith("```")
        fenced ^= fence and line.count("```") == 1
        if not line.strip():
            marks.append(bool(marks and marks[-1]))
        elif fenced or fence:
            marks.append(True)
        else:
            coded = len(_CODE_MARKS.findall(line)) > len(line) / 8 or line.startswith(("  ", "\t"))
            repeats = counts[shape] > 9 and bool(_CODE_MARKS.search(line))
            marks.append(not _ITEM.match(line) and (coded or repeats))
    runs = []
    for marked, group in groupby(zip(marks, lines, strict=True), lambda pair: pair[0]):
        run = "".join(line for _, line in group)
        long = run.strip().count("\n") + 1 >= _LEAST_PASTE[0] or len(run) > _LEAST_PASTE[1] * 3
        runs.append((marked and long and len(run) > _LEAST_PASTE[1], run))
    for pasted, same in groupby(runs, lambda pair: pair[0]):
        yield pasted, "".join(run for _, run in same)


def _paste(text: str) -> Iterator[DigestPiece]:
    """A pasted text in pieces. Its first line and its errors weigh most, and the rest ever less."""
    errors = [line[:40] for line in error_lines(text, 3)]
    held, far = "", 0
    for at, line in enumerate(text.splitlines(keepends=True)):
        error = next((e for e in errors if e in " ".join(line.split())), None) if errors else None
        telling = (error or not at) and len(line) < _PIECE_WIDTH
        if held and (telling or len(held) > _PIECE_WIDTH):
            yield DigestPiece(held, 3.5 / (far := far + 1))
            held = ""
        if telling:
            errors = [other for other in errors if other != error]
            yield DigestPiece(line, 6)
        else:
            held += line
    if held:
        yield DigestPiece(held, 3.5 / (far + 1))
