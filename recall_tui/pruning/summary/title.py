"""A digest's title: what was asked, and what came of it."""

import re

from recall_tui.core.plain_text import without_markdown
from recall_tui.core.titles import BLOCK_TITLE_CHARS, request_title
from recall_tui.core.wording import first_few
from recall_tui.pruning.summary.account import Account, TurnAccount
from recall_tui.pruning.summary.excerpts import FINDING, sentences
from recall_tui.store.masking import masked, masked_line

_READ_CHARS = 1200
_LEAST_SENTENCE = 16  # bytes; a shorter one is like "Done." or "Makes sense."
_REQUEST_CHARS = 44  # if the outcome needs the rest
_FILLER = re.compile(
    r"(?i)\A(?:(?:ok(?:ay)?|so|now|also|please|good|great|perfect|excellent|thanks|hm+)\b[,.!]* +"
    r"|(?:can|could|would) you (?:please )?|i(?: want|'d like| would like) you to )+"
)
_PREAMBLE = re.compile(
    r"(?i)here(?:'s| is| are)\b|you(?:'re| are) (?:\w+ )?right|(?:good|great) (?:question|catch)"
    r"|(?:now )?(?:let me|i have)\b|done and\b|.*[:：]$"
)
_ADDRESS = re.compile(r"https?://\S+/(?=[^\s/])")


def title(account: Account) -> str:
    """Of several requests it gives the one that took most work, with that one's own outcome."""
    turns = [turn for turn in account.turns if turn.tokens]
    if not turns:
        return "Notes from the host"
    turn = max(turns, key=lambda turn: (bool(_outcome(turn)), turn.tokens))
    others = sum(1 for one in turns if one is not turn and one.request and not one.is_continued)
    more = f" (+{others} more)" if others else ""
    room = BLOCK_TITLE_CHARS - len(more)
    asked, outcome = _asked(turn.request), _outcome(turn)
    if turn.is_continued and asked and outcome:  # an earlier block has the request as its title
        return masked_line(f"… {outcome}", room) + more
    if not (asked and outcome):
        lead = "Went on with: " if turn.is_continued and asked else ""
        return masked_line(lead + (asked or outcome or "Calls with no request"), room) + more
    asked = masked_line(asked, max(_REQUEST_CHARS, room - len(outcome) - 3))
    return masked_line(f"{asked} → {outcome}", room) + more


def _asked(request: str) -> str:
    said = [_FILLER.sub("", one) for one in _plain_sentences(request_title(request))]
    telling = (one for one in said if len(one.encode()) >= _LEAST_SENTENCE)
    return next(telling, " ".join(said)).strip().removesuffix(".")


def _outcome(turn: TurnAccount) -> str:
    if turn.undone or turn.doubt:
        return turn.undone or "changes, and then talk of reverting them"
    if turn.commits:
        return f"committed: {turn.commits[-1]}"
    pieces = (piece for fact in reversed(turn.speech) for piece in fact.pieces)
    found = next((piece.text for piece in pieces if piece.weight >= FINDING), "")
    said = _plain_sentences(turn.answer or found)
    for sentence in said:
        if len(sentence.encode()) >= _LEAST_SENTENCE and not _PREAMBLE.match(sentence):
            return _FILLER.sub("", sentence).removesuffix(".")
    if files := list(dict.fromkeys(path.rpartition("/")[2] for path in turn.files)):
        return f"changed {first_few(files, 2)}"
    return said[0] if said and turn.answer else ""


def _plain_sentences(text: str) -> list[str]:
    """Those of its opening, without headings, code and tables."""
    prose = re.sub(r"(?ms)^\s*```.*?(?:```|\Z)", "", masked(text, _READ_CHARS))
    lines = [line for line in prose.split("\n") if line.strip() and line[0] not in "#|"]
    plain = (_ADDRESS.sub("…/", without_markdown(line)) for line in lines or prose.split("\n"))
    return [sentence.strip() for line in plain for sentence in sentences(line)]
