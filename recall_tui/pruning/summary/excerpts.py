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
ANSWER = 8.0  # the agent's answer to a request, which comes before its steps
REPORT = 6.8  # a long remark between calls, such as one before waiting for other agents
FINDING = 5.6  # a remark between calls that gives a cause or a decision

_LONGEST_TEXT = 60_000  # characters; of a longer one, only the ends are read
_LONGEST_WORDS = 12_000  # characters; the middle of a longer message was most likely pasted
_LONGEST_QUESTION, _QUESTION_ENDS = 4000, 1600  # the same, for a text that a question introduces
_OPENING_WIDTH = 100
_PIECE_WIDTH = 400
_LEAD_WIDTH = 110  # a paragraph's or an item's first sentences, which mostly make its point
_SENTENCE = re.compile(
    r".{1,400}?(?:(?<!\.[ge])(?<!\b\d)[.!?](?=\s)|[。！？]|\n|\Z)\s*|.{1,400}\s|.{1,400}", re.DOTALL
)
_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)]) |\s*\|")
_HEADING = re.compile(r"#+ .*|\*\*[^\n]*\*\*:?|[^\n]*[:：]")
_PARAGRAPH = re.compile(r"[ \t]*```.*?(?:```|\Z)|(?:(?![ \t]*```)[^\n]*\S[^\n]*\n?)+", re.DOTALL)
_TOP_ITEM = re.compile(r"\n(?=(?:[-*•]|\**\d+[.)]) |\|)")
_BOLD_LEAD = re.compile(r"(?:[^\n]*\n)?(?:[-*•] |\d+[.)] )?\*\*[^*\n]{35,}[.!]\*\*\s+")
_FILE_LINK = re.compile(r"\[([^\]\n]+)\]\((?:[^\s():]*/)?\1\)")  # its text is the end of its path
_TABLE_RULE = re.compile(r"(?m)^\|[-:| ]+\|\n")
_OPTION = re.compile(
    r"(?m)^[-#*| ]*(?:(?i:option|approach|direction) )?(\d{1,2}|[A-F])\**(?:[.):]| [—–|-])"
)
_CHOICE = re.compile(r"(?<![\w./:-])(?:\d{1,2}|[B-F]|(?<=[a-z] )A|A(?! [a-z]))(?![\w/-]|[.:]\d)")
_COPIED_OPTION = re.compile(r"\d+\. [A-Z].{40}")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_CHOICE_CHARS = 300  # of a message's start
_CODE_MARKS = re.compile(r"[0-9/\\_=:;|<>{}\[\]()$@#\u2500-\u259f]")
_SCREEN_LINE = re.compile(r"\s*[⏺⎿❯➜✻]")  # copied from an agent's terminal
_QUESTION_FIRST = re.compile(r"[^\n]{1,400}[?？]\s*\n\s*\n")
_DIGITS = re.compile(r"\d+")
_LEAST_PASTE = (4, 300)  # lines, or characters
# These phrases rank the agent's sentences. Which of the user's words stay never depends on them.
_CAUSE = re.compile(
    r"(?i)\b(?:because|cause[ds]?|(?:issue|problem|bug|fix|reason|failure) (?:is|was)|decided|chose"
    r"|instead|turns out|rather than|found|confirmed|explains|means|wrong|bug"
    r"|correct(?:ion|ing)s?|recommend\w*|remaining|not (?:yet|done))\b"
    r"|因为|原因|决定|改为|改用|问题[是在出]|修复|导致"
)
_OPEN_WORK = re.compile(
    r"(?i)[^\n]{0,40}\b(?:plan|next|remaining|follow-ups?|open|still|left|not done|to ?do)\b"
    r"[^\n]{0,40}\n(?:[-*•]|\d+[.)]) "
)
_DOUBT = re.compile(r"(?i)\b(?:since|actually|but|still|not|\w+n['’]t|looks like|seems|see that)\b")
_ANNOUNCEMENT = re.compile(
    r"(?i)(?:\w+[!,.] )?(?:now,? |first,? |next,? )?"
    r"(?:let me|let's|i need to|i should|i['’]ll|i will|i['’]m \w+ing|you're (?:\w+ )?right"
    r"|(?:now )?(?:run|verify)|now (?:add|update|fix|check|for))\b"
    r"|\w+[!.]$|让我|我先|我来|现在我"
)
_LOOKING = re.compile(r"(?i)\b(?:me|to) (?:\w+ )?(?:check|look|read|see|find|run|understand)\b")


@dataclass(slots=True, eq=False)
class DigestPiece:
    text: str  # with the white space between it and the next
    weight: float  # 0 for what is never shown
    needs: "DigestPiece | None" = None  # such as the heading without which it would mislead


def users_words(text: str, is_task: bool = True) -> list[DigestPiece]:
    """Pieces that join up to the text. What was pasted is told by its shape, and weighs least.

    Unless it `is_task`, pages of prose after a question count as pasted too.
    """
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
    is_paste = not is_task and len(text) > _LONGEST_QUESTION and _QUESTION_FIRST.match(text)
    for at, piece in enumerate(typed):
        from_end = min(at + 1, len(typed) - at)
        near = from_end * _PIECE_WIDTH <= (_QUESTION_ENDS if is_paste else _LONGEST_WORDS) / 2
        piece.weight = ESSENTIAL + 5 / from_end if near else 6
    for piece in pieces[1:]:
        piece.needs = pieces[0]
    return pieces


def reply(text: str, weight: float, fades_over: int = 2000) -> list[DigestPiece]:
    """A reply opens with its outcome and closes with what is left.

    The start of each paragraph and item comes before the rest of any, and code comes last.
    Paragraphs fade to 0.6 of `weight`, and are halfway there after `fades_over` characters.
    """
    pieces: list[DigestPiece] = []
    heading, read = None, 0
    for paragraph in _paragraphs(masked(text, _LONGEST_TEXT).replace("\r\n", "\n")):
        prose, fence, code = _TABLE_RULE.sub("", paragraph).partition("```")
        prose = _FILE_LINK.sub(r"\1", prose)
        above = None if prose.startswith("#") else heading
        first, lists_open_work = None, _OPEN_WORK.match(prose)
        for item in _items(prose):
            worth = weight * (0.6 + 0.4 / (1 + read / fades_over))
            worth *= 0.9 if item.startswith("|") else 1.2 if lists_open_work else 1
            rest_worth = worth * (0.95 if read < _PIECE_WIDTH else 0.8)
            read += len(item)
            # Half of a short list would pass for all of it.
            is_whole = len(item) <= _PIECE_WIDTH / (1 if _TOP_ITEM.search(item) else 2)
            lead = item if is_whole else _lead(item)
            pieces.append(piece := DigestPiece(lead, _stressed(lead, worth), first or above))
            first = first or piece
            for more in _grouped(item[len(lead) :], _LEAD_WIDTH):
                pieces.append(piece := DigestPiece(more, _stressed(more, rest_worth), piece))
        heading = first if prose.startswith("#") else heading
        if fence:
            share = 0.65 if len(code) < _LEAD_WIDTH * 2 else 0.35
            pieces.append(DigestPiece(f"{fence}{code}\n", weight * share, first or above))
            if first and len(prose) < _LEAD_WIDTH and _HEADING.fullmatch(prose.strip()):
                first.weight = 0  # it only introduces the code, and comes with that
    if len(text) > _LONGEST_TEXT:
        pieces.append(DigestPiece(" ", 0))
    elif pieces and "```" not in pieces[-1].text:
        pieces[-1].weight = max(pieces[-1].weight, weight * 0.95)
    if pieces:
        pieces[0].weight = weight * 1.2
    return pieces


def _lead(item: str) -> str:
    """Its first sentences or, if it opens with one in bold, that alone."""
    bold = _BOLD_LEAD.match(item)
    return bold[0] if bold else next(_grouped(item, _LEAD_WIDTH))


def _stressed(text: str, weight: float) -> float:
    return weight * 1.12 if "**" in text or _CAUSE.search(text) else weight


def remark(text: str) -> list[DigestPiece]:
    """Between calls, what the agent has found counts, and what it is about to do does not."""
    if len(text) > 2 * _PIECE_WIDTH:
        return reply(text, REPORT)
    if "```" in text or any(map(_ITEM.match, text.split("\n"))):
        return reply(text, FINDING)
    said = sentences(re.sub(r"\n\s*\n", "\n", masked(text)))
    weights = list(map(_remark_weight, said))
    # What follows a finding is most often what is done about it.
    for at in range(1, len(weights)):
        if weights[at - 1] == FINDING and len(said[at]) > _LEAD_WIDTH / 2:
            weights[at] = max(weights[at], FINDING - 0.6)
    grouped = groupby(zip(weights, said, strict=True), lambda pair: pair[0])
    return [DigestPiece("".join(text for _, text in same), weight) for weight, same in grouped]


def _remark_weight(sentence: str) -> float:
    if len(sentence.encode()) <= 30:
        return 0
    if _ANNOUNCEMENT.match(sentence.strip()) or sentence.rstrip().endswith((":", "：")):
        is_telling = len(sentence) > 80 and not _LOOKING.search(sentence)
        return 4.2 if _CAUSE.search(sentence) else 2.5 if is_telling else 0
    return FINDING if _CAUSE.search(sentence) else 4.8 if _DOUBT.search(sentence) else 4.2


def sentences(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def chosen_options(pieces: list[DigestPiece], answer: str) -> list[DigestPiece]:
    """The items of a reply that the user's answer names, as in "do 1 and 3" or "the second"."""
    start = answer[:_CHOICE_CHARS]
    if _OPTION.match(start.partition("\n")[2].lstrip()) and len(answer) > _CHOICE_CHARS:
        return []  # the user is numbering points of their own
    if _COPIED_OPTION.match(start) and len(_OPTION.findall(start)) == 1:
        return []  # it needs no explaining, and may come from an earlier list
    named = set(_CHOICE.findall(start))
    named |= {str(n) for n, word in enumerate(_ORDINALS, 1) if f"the {word}" in start.lower()}
    last = {label: piece for piece in pieces for label in _OPTION.findall(piece.text)}
    return [piece for label, piece in last.items() if label in named]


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


def _items(paragraph: str) -> list[str]:
    """A long list or table in its items, the first of them together with what introduces it."""
    if not (paragraph := paragraph.rstrip()):
        return []
    items = [f"{item}\n" for item in _TOP_ITEM.split(paragraph)]
    if len(paragraph) <= _PIECE_WIDTH or len(items) == 1:
        return [f"{paragraph}\n"]
    first = int(not _ITEM.match(items[0]))
    first += items[first].startswith("|")  # a table's head
    return ["".join(items[: first + 1]), *items[first + 1 :]]


def _grouped(text: str, width: int = _PIECE_WIDTH) -> Iterator[str]:
    """Whole sentences, until they are at least this long."""
    held = ""
    for sentence in sentences(text) if len(text) > width else [text]:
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
    fenced = on_screen = False
    for line, shape in zip(lines, shapes, strict=True):
        fence = line.lstrip().startswith("```")
        fenced ^= fence and line.count("```") == 1
        on_screen = bool(_SCREEN_LINE.match(line)) or (on_screen and line[0].isspace())
        if not line.strip():
            marks.append(bool(marks and marks[-1]))
        elif fenced or fence or on_screen:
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
