"""A digest's title: what was asked, and what came of it."""

import re

from recall_tui.core.plain_text import without_markdown
from recall_tui.core.titles import BLOCK_TITLE_CHARS, request_title
from recall_tui.core.wording import first_few
from recall_tui.hosts.calls.toolset import is_absolute
from recall_tui.pruning.summary.account import Account, TurnAccount
from recall_tui.pruning.summary.excerpts import sentences
from recall_tui.store.masking import masked, masked_line

_READ_CHARS = 1200
_FIRST_SENTENCES = 4  # a later one is a detail, and not the outcome
_LEAST_SENTENCE = 16  # bytes; a shorter one is like "Done." or "Makes sense."
_REQUEST_CHARS = 44  # if the outcome needs the rest
_FILLER = re.compile(
    r"(?i)\A(?:(?:ok(?:ay)?|so|now|also|please|good|great|perfect|excellent|thanks|hm+)\b[,.!]* +"
    r"|(?:can|could|would) you (?:please )?|i(?: want|'d like| would like) you to )+"
)
# Sentences that could open any request or reply.
_EMPTY = re.compile(
    r"(?i)here(?:'s| is| are)\b|you(?:'re| are) (?:\w+ )?right|(?:good|great) (?:question|catch)"
    r"|(?:now )?(?:let me|i have)\b|done\b|based on\b|thank|(?:…/\S+\s*)+$"
    r"|(?:that|this|it)?(?:'s| is| ?(?:looks|works|sounds)) (?:\w+ )?(?:good|great|fine|better)\W*$"
    r"|.*\b(?:is|are|these|following|follows):$"
    r"|(?:all|everything)\b[\w ]{0,20} (?:done|complete|clean|green)\W*$"
)
_BACKGROUND = re.compile(r"(?:\w+ ){1,3}(?:is|are|has|have|was)\b.*\.$")  # before a question
_NO_PROSE = re.compile(r"\W?#|\s*(?:\||[-*•] |\**\d+[.)] )|\*\*.*\*\*:?$")
_ADDRESS = re.compile(r"https?://\S+/(?=[^\s/])")


def title(account: Account) -> str:
    """Of several requests it gives the one that took most work, with that one's own outcome."""
    turns = [turn for turn in account.turns if turn.tokens]
    if not turns:
        return "Notes from the host"
    # A request such as "yes, do it" would say nothing here.
    turn = max(turns, key=lambda one: (bool(_outcome(one)), _tells(one.request), one.tokens))
    others = sum(1 for one in turns if one is not turn and one.request and not one.is_continued)
    more = f" (+{others} more)" if others else ""
    room = BLOCK_TITLE_CHARS - len(more)
    asked, outcome = _asked(turn.request), _outcome(turn)
    if asked and turn.is_continued:  # an earlier block's title may open with the same request
        outcome = outcome or _best_remark(turn)
        line = f"{outcome} (for: {asked})" if outcome else f"Went on with: {asked}"
        return masked_line(line, room) + more
    if not (asked and outcome):
        return masked_line(asked or outcome or "Calls with no request", room) + more
    asked = masked_line(asked, max(_REQUEST_CHARS, room - len(outcome) - 3))
    return masked_line(f"{asked} → {outcome}", room) + more


def _tells(words: str) -> bool:
    return len(words.encode()) >= _LEAST_SENTENCE and not _EMPTY.match(words)


def _asked(request: str) -> str:
    said = [_FILLER.sub("", one) for one in _plain_sentences(request_title(request))]
    first, second, *_ = *filter(_tells, said), "", ""
    if _BACKGROUND.match(first) and second.endswith("?") and len(second) > 2 * _LEAST_SENTENCE:
        return second
    return (first or " ".join(said)).strip().removesuffix(".")


def _outcome(turn: TurnAccount) -> str:
    if turn.undone or turn.doubt:
        return turn.undone or "changes, and then talk of reverting them"
    if subjects := [text for fact, text in turn.commits.items() if text and not fact.later]:
        return f"committed: {subjects[-1]}"
    said = [_FILLER.sub("", one).rstrip(".") for one in _plain_sentences(turn.answer)]
    if telling := next(filter(_tells, said[:_FIRST_SENTENCES]), ""):
        return telling.rstrip(":：")
    paths = sorted(turn.files, key=is_absolute)  # the project's own files first
    if files := list(dict.fromkeys(path.rpartition("/")[2] for path in paths)):
        return f"changed {first_few(files, 2)}"
    return said[0] if said and len(said[0].encode()) < _LEAST_SENTENCE else ""


def _best_remark(turn: TurnAccount) -> str:
    """In quotation marks, since it is no outcome. It tells the blocks of one long turn apart."""
    pieces = [piece for fact in reversed(turn.speech) for piece in fact.pieces if piece.weight]
    said = _plain_sentences(max(pieces, key=lambda piece: piece.weight).text) if pieces else []
    return f"“{said[0].removesuffix('.')}”" if said else ""


def _plain_sentences(text: str) -> list[str]:
    """Those of its opening, without code and, if there is prose, headings, lists and tables."""
    lines = re.sub(r"(?ms)^\s*```.*?(?:```|\Z)", "", masked(text, _READ_CHARS)).split("\n")
    prose = [line for line in lines if line.strip() and not _NO_PROSE.match(line)]
    plain = (_ADDRESS.sub("…/", without_markdown(line)) for line in prose or lines)
    return [sentence.strip() for line in plain for sentence in sentences(line)]
