"""A text as pieces that can each be kept or cut: whole sentences, paragraphs and lists."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from recall_tui.core.titles import preamble_length
from recall_tui.pruning.summary.findings import error_lines
from recall_tui.store.masking import masked

# From this weight up, a piece is the user's own words or what they answer. All else is below 10.
ESSENTIAL = 20.0
OPENING = 2 * ESSENTIAL
ANSWER = 8.0  # the agent's answer to a request, which comes before its steps
REPORT = 6.8  # a long remark between calls, such as one before waiting for other agents
FINDING = 5.6  # a remark between calls that gives a cause or a decision
OBSERVATION = 4.2  # any other remark that says how things are

_LONGEST_TEXT = 60_000  # characters; of a longer one, only the ends are read
_LONGEST_WORDS = 12_000  # characters; the middle of a longer message was most likely pasted
_LONGEST_QUESTION, _QUESTION_ENDS = 4000, 1600  # the same, for a text that a question introduces
_OPENING_WIDTH = 100
_PIECE_WIDTH = 400
_LEAD_WIDTH = 60  # a paragraph's or an item's first sentences, which mostly make its point
_SHORT_ITEM = 160  # one that is kept or cut whole
_FADES_OVER = 3000
_LONG_PLAN = 250  # a sentence this long on what the agent will do says how
_SENTENCE = re.compile(
    r".{1,400}?(?:[.!?](?<!\.[ge].)(?<!\b\d.)(?<! .)(?=\s)|[。！？]|\n|\Z)\s*|.{1,400}\s|.{1,400}",
    re.DOTALL,
)
_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)]) |\s*\|")
_HEADING = re.compile(r"#+ .*|\*\*[^\n]*\*\*:?|[^\n]*[:：]")
_PARAGRAPH = re.compile(r"[ \t]*```.*?(?:```|\Z)|(?:(?![ \t]*```)[^\n]*\S[^\n]*\n?)+", re.DOTALL)
_TOP_ITEM = re.compile(r"\n(?=(?:[-*•]|\**\d+[.)]) |\|)")
_BOLD_LEAD = re.compile(r"(?:[^\n]*\n)?(?:[-*•] |\d+[.)] )?\*\*[^*\n]{25,}[.!]\*\*\s+")
_FILE_LINK = re.compile(r"\[([^\]\n]+)\]\((?:[^\s():]*/)?\1\)")  # its text is the end of its path
_LAYOUT = re.compile(r"(?m)^\|[-:| ]+\|\n|^::[\w-]+\{.*\}$")  # a table's rule, or a directive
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
_CAUSE = re.compile(  # in lower case, which is much quicker to search
    r"\b(?:because|cause[ds]?|(?:issue|problem|bug|fix|reason|failure) (?:is|was)|decided|chose"
    r"|instead|turns out|rather than|found|confirmed|explains|means|wrong|bug|root|why"
    r"|correct(?:ion|ing)s?|recommend\w*|remains?|not (?:yet|done)|intentional\w*|deliberate\w*)\b"
    r"|因为|原因|决定|改为|改用|问题[是在出]|修复|导致"
)
_REASON = re.compile(r"\b(?:because|since|so that|rather than)\b|因为")
_OPEN_WORK = re.compile(
    r"(?i)[^\n]{0,40}\b(?:plan|next|remaining|follow-ups?|open|still|left|not done|to ?do)\b"
    r"[^\n]{0,40}\n(?:[-*•]|\d+[.)]) "
)
# What the agent is about to do, which its calls then show.
_INTENTION = re.compile(
    r"(?i)(?:[^,.]{0,40}[!,.] )?(?:(?:now|first|next|then|also|finally),? )?"
    r"(?:let me|let['’]s|i (?:also |still )?(?:need|want|should|will)|i['’]ll"
    r"|i['’]m (?:\w+ )?\w+ing|(?:start|mov|continu)ing|add|update|remove|fix|run|verify|check)\b"
    r"|(?:now|next|then)\b(?! (?:i (?:can )?see|it|the \w+ (?:is|are))\b)|让我|我先|我来|现在我"
)
_LOOKING = re.compile(
    r"(?i)\b(?:me|to|i['’]m|i['’]ll) (?:\w+ )?"
    r"(?:check|look|read|see|find|(?:re)?run|understand|verif|inspect|search|trac|wait|examin)"
)
# Headings, assent, and reports that the agent has looked.
_CHATTER = re.compile(
    r"(?i)#|you['’]re (?:\w+ )?right\W*$|here['’]s my "
    r"|(?:\w+[!,.] )?i(?: now)?(?: have|['’]ve) (?:now )?"
    r"(?:got|read|mapped|finished|enough|everything|all|(?:a|the) (?:\w+ )?(?:picture|underst)"
    r"|complete underst)"
)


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
    start = preamble_length(text)
    start = start if start > _LONGEST_QUESTION else 0
    pieces = [DigestPiece(piece, OBSERVATION - 1) for piece in _grouped(text[:start])]
    for pasted, run in _typed_and_pasted(text[start:]):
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


def reply(text: str, weight: float) -> list[DigestPiece]:
    """A reply opens with its outcome and closes with what is left.

    The start of each paragraph and item comes before the rest of any, and code comes last.
    Paragraphs fade to 0.6 of `weight`, and are halfway there after `_FADES_OVER` characters.
    """
    pieces: list[DigestPiece] = []
    heading, read = None, 0
    for paragraph in _paragraphs(masked(text, _LONGEST_TEXT).replace("\r\n", "\n")):
        prose, fence, code = _LAYOUT.sub("", paragraph).partition("```")
        prose = _FILE_LINK.sub(r"\1", prose)
        above = None if prose.startswith("#") else heading
        worth = weight * (0.6 + 0.4 / (1 + read / _FADES_OVER))
        worth *= 1.2 if _OPEN_WORK.match(prose) else 1
        first = None
        for item in _items(prose):
            rest_worth = worth * (0.95 if read < _PIECE_WIDTH else 0.78)
            # A short opening lets every answer have a word, even at the highest tier.
            lead = _lead(item, _LEAD_WIDTH if read else _LEAD_WIDTH // 2)
            read += len(item)
            pieces.append(piece := DigestPiece(lead, _stressed(lead, worth), first or above))
            first = first or piece
            for more in _grouped(item[len(lead) :], _LEAD_WIDTH):
                pieces.append(piece := DigestPiece(more, _stressed(more, rest_worth), piece))
        heading = first if prose.startswith("#") else heading
        if fence:
            share = 0.65 if len(code) < _SHORT_ITEM else 0.35
            pieces.append(DigestPiece(f"{fence}{code}\n", weight * share, first or above))
            if first and len(prose) < _SHORT_ITEM and _HEADING.fullmatch(prose.strip()):
                first.weight = 0  # it only introduces the code, and comes with that
    if len(text) > _LONGEST_TEXT:
        pieces.append(DigestPiece(" ", 0))
    elif pieces and "```" not in pieces[-1].text:
        pieces[-1].weight = max(pieces[-1].weight, weight * 0.95)
    if pieces:
        pieces[0].weight = weight * 1.2
    for piece in pieces:
        if all(_is_narration(one[0].strip()) for one in _SENTENCE.finditer(piece.text)):
            piece.weight = 0
    return pieces


def _is_narration(sentence: str) -> bool:
    is_look = _INTENTION.match(sentence) and _LOOKING.search(sentence[:40])
    return bool(is_look or _CHATTER.match(sentence))


def _lead(item: str, width: int) -> str:
    """Its first sentences or, if it opens with one in bold, that alone."""
    # Half of a short list would pass for all of it, and half of a row would mean nothing.
    is_list = _TOP_ITEM.search(item) and len(item) <= _PIECE_WIDTH
    if is_list or len(item) <= _SHORT_ITEM or item.endswith("|\n"):
        return item
    if bold := _BOLD_LEAD.match(item):
        return bold[0]
    top, _, rest = item.partition("\n")
    if rest and _HEADING.fullmatch(top):
        return f"{top}\n{_lead(rest, width)}"
    return next(_grouped(item, width))


def _stressed(text: str, weight: float) -> float:
    return weight * 1.12 if "**" in text or _CAUSE.search(text.lower()) else weight


def remark(text: str) -> list[DigestPiece]:
    """Between calls, what the agent has found counts, and what it is about to do does not."""
    is_long = len(text) > 2 * _PIECE_WIDTH
    if is_long or "```" in text or any(map(_ITEM.match, text.split("\n"))):
        return reply(text, REPORT if is_long else FINDING)
    pieces: list[DigestPiece] = []
    for sentence in sentences(re.sub(r"\n\s*\n", "\n", masked(text))):
        weight = _remark_weight(sentence.strip(), bool(pieces) and pieces[-1].weight == FINDING)
        if pieces and pieces[-1].weight == weight:
            pieces[-1].text += sentence
        else:
            pieces.append(DigestPiece(sentence, weight))
    return pieces


def _remark_weight(sentence: str, follows_finding: bool) -> float:
    if len(sentence.encode()) <= 30 or _CHATTER.match(sentence):
        return 0
    if _INTENTION.match(sentence) or sentence.endswith((":", "：")):
        # With a reason, or as the answer to a finding, an intention is a decision.
        is_decision = follows_finding or _REASON.search(sentence) or len(sentence) > _LONG_PLAN
        return OBSERVATION if is_decision and not _LOOKING.search(sentence) else 0
    return FINDING if follows_finding or _CAUSE.search(sentence.lower()) else OBSERVATION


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
    if not named:
        return []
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
