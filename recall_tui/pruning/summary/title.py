"""A digest's title: what was asked, and what came of it."""

import re

from recall_tui.core.plain_text import without_markdown
from recall_tui.core.titles import BLOCK_TITLE_CHARS, request_title
from recall_tui.core.wording import first_few
from recall_tui.hosts.calls.toolset import is_absolute
from recall_tui.pruning.summary.account import Account, TurnAccount
from recall_tui.pruning.summary.excerpts import FINDING, sentences
from recall_tui.store.masking import masked, masked_line

_READ_CHARS = 1200
_FIRST_SENTENCES = 4  # a later one is a detail, and not the outcome
_LAST_REMARKS = 20
_LEAST_SENTENCE = 16  # bytes; a shorter one is like "Done." or "Makes sense."
_REQUEST_CHARS, _EARLIER_REQUEST_CHARS = 44, 32  # if the outcome needs the rest
_FILLER = re.compile(
    r"(?i)\A(?:(?:ok(?:ay)?|so|now|also|please|good|great|perfect|excellent|thanks|hm+)\b[,.!]* +"
    r"|(?:can|could|would) you (?:please )?|i(?: want|'d like| would like) you to )+"
)
# Sentences that could open any request or reply.
_EMPTY = re.compile(
    r"(?i)here(?:'s| is| are)\b|you(?:'re| are) (?:\w+ )?right|(?:good|great) (?:question|catch)"
    r"|(?:now )?(?:let me|i have)\b|done\b|based on\b|thank"
    r"|(?:that|this|it)?(?:'s| is| ?(?:looks|works|sounds)) (?:\w+ )?(?:good|great|fine|better)\W*$"
    r"|.*\b(?:is|are|these|following|follows):$"
    r"|(?:all|everything)\b[\w ]{0,20} (?:done|complete|clean|green)\W*$"
)
# Remarks that lean on the one before, or only say what the agent will do.
_VAGUE = re.compile(r"(?i)(?:th(?:at|is|ese|ey)|it|I(?: see| need|['’](?:m|ll)))\b")
_DONE = re.compile(r"\b(?:I|We)(?:['’]ve| have)? \w+ed\b|\b(?:is|are) now\b|\w now \w+s\b")
_BACKGROUND = re.compile(r"(?:\w+ ){1,3}(?:is|are|has|have|was)\b.*\.$")  # before a question
_NO_PROSE = re.compile(r"\W?#|\s*(?:\||[-*•] |\**\d+[.)] )|\*\*.*\*\*:?$")
_ADDRESS = re.compile(r"(?:https?://\S+/|(?<![\w./-])@?(?:[\w.-]*/){3,})(?=[^\s/])")
_ONLY_ADDRESSES = re.compile(r"\A(?:…/\S+\s*)+$")


def title(account: Account) -> str:
    """Of several requests it gives the one that took most work, with that one's own outcome."""
    turns = [turn for turn in account.turns if turn.tokens]
    if not turns:
        return "Notes from the host"
    # A request such as "yes, do it" would say nothing here.
    turn = max(turns, key=lambda one: (_has_result(one), _tells(one.request), one.tokens))
    others = sum(1 for one in turns if one is not turn and one.request and not one.is_continued)
    more = f" (+{others} more)" if others else ""
    room = BLOCK_TITLE_CHARS - len(more)
    asked, outcome = _asked(turn.request), _outcome(turn)
    if not (asked and outcome):
        asked = f"Went on with: {asked}" if asked and turn.is_continued else asked
        return masked_line(asked or outcome or "Calls with no request", room) + more
    # An earlier block's title may open with the same request, so a later one ends with it.
    form = "{outcome} (for: {asked})" if turn.is_continued else "{asked} → {outcome}"
    room -= len(form.format(asked="", outcome=""))
    least = _EARLIER_REQUEST_CHARS if turn.is_continued else _REQUEST_CHARS
    asked = masked_line(asked, max(least, room - len(outcome)))
    room -= len(asked)
    if outcome.startswith("“") and len(outcome) > room:
        outcome = f"{masked_line(outcome, room - 1)}”"
    return form.format(asked=asked, outcome=masked_line(outcome, room)) + more


def _has_result(turn: TurnAccount) -> bool:
    return bool(turn.commits or turn.answer or turn.files or turn.undone)


def _tells(words: str) -> bool:
    return len(words.encode()) >= _LEAST_SENTENCE and not _EMPTY.match(words)


def _asked(request: str) -> str:
    said = [_FILLER.sub("", one) for one in _plain_sentences(request_title(request))]
    said = [_ONLY_ADDRESSES.sub("a link", one) for one in said]
    first, second, *_ = *filter(_tells, said), "", ""
    if _BACKGROUND.match(first) and second.endswith("?") and len(second) > 2 * _LEAST_SENTENCE:
        return second
    return (first or " ".join(dict.fromkeys(said))).strip().rstrip(".:\\")


def _outcome(turn: TurnAccount) -> str:
    """Its commits or its answer. Of a turn that has neither yet, how far it had got."""
    if turn.undone or turn.doubt:
        return turn.undone or "changes, and then talk of reverting them"
    if commits := turn.commits:
        how = f"{len(commits)} commits, the last" if len(commits) > 1 else "committed"
        return f"{how}: {commits[-1]}"
    said = [_FILLER.sub("", one).rstrip(".") for one in _plain_sentences(turn.answer)]
    if telling := next(filter(_tells, said[:_FIRST_SENTENCES]), ""):
        return re.sub("[:：]$", "…", telling)
    remark, is_news = _best_remark(turn)
    if is_news:
        return remark
    if turn.names:
        return f"defined {first_few(list(dict.fromkeys(turn.names)), 2)}"
    if turn.files:
        return f"changed {_file_names(turn.files)}"
    if said and len(said[0].encode()) < _LEAST_SENTENCE:
        return said[0]
    return remark or (f"read {_file_names(turn.read)}" if turn.read else "")


def _best_remark(turn: TurnAccount) -> tuple[str, bool]:
    """The latest on work done, else on a finding, else any; and whether it is of the first two."""
    best, best_rank = "", (False, False)
    for fact in [fact for fact in reversed(turn.speech) if not fact.later][:_LAST_REMARKS]:
        for piece in (piece for piece in fact.pieces[:_FIRST_SENTENCES] if piece.weight):
            for said in (_FILLER.sub("", one) for one in _plain_sentences(piece.text)[:2]):
                rank = bool(_DONE.search(said[:80])), piece.weight >= FINDING
                if _tells(said) and not _VAGUE.match(said) and (rank > best_rank or not best):
                    best, best_rank = f"“{said.rstrip('.:')}”", rank
    return best, any(best_rank)


def _file_names(paths: list[str]) -> str:
    names = (path.rpartition("/")[2] for path in sorted(paths, key=is_absolute))
    return first_few(list(dict.fromkeys(names)), 2)  # the project's own files first


def _plain_sentences(text: str) -> list[str]:
    """Those of its opening, without code and, if there is prose, headings, lists and tables."""
    opening = masked(text)[:_READ_CHARS]  # only its end may show that a word is a password
    lines = re.sub(r"(?ms)^\s*```.*?(?:```|\Z)", "", opening).split("\n")
    prose = [line for line in lines if line.strip() and not _NO_PROSE.match(line)]
    plain = (_ADDRESS.sub("…/", without_markdown(line)) for line in prose or lines)
    return [sentence.strip() for line in plain for sentence in sentences(line)]
