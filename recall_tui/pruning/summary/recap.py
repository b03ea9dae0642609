"""What an agent gets back after a compaction: the user's words, and where things stand."""

from collections.abc import Collection
from typing import Literal

from recall_tui.core import fencing
from recall_tui.pruning.summary.digest import CUT
from recall_tui.pruning.summary.standing import Standing
from recall_tui.pruning.summary.statement import dated_statement, users_words

Half = Literal["words", "standing"]
HALVES: tuple[Half, ...] = ("words", "standing")

OPENING = "<recall-recap>"
CLOSING = "</recall-recap>"
_SOURCE = "From recall-tui, which has all that the summary replaced. This note needs no answer."
MOST_CHARS = 9500  # of each half; a host cuts a hook's output at 10,000
_WORDS_TOKENS = 2400


def recap(standing: Standing, address: str, halves: Collection[Half] = HALVES) -> str:
    texts = [_words(standing)] if "words" in halves else []
    texts += [_statement(standing, address)] if "standing" in halves else [fencing.EXPLANATION]
    return "\n".join((OPENING, _SOURCE, *texts, CLOSING))


def _words(standing: Standing) -> str:
    tokens = _WORDS_TOKENS
    while (size := _length(text := users_words(standing, tokens))) > MOST_CHARS:
        tokens = int(0.95 * tokens * MOST_CHARS / size)
    return text


def _statement(standing: Standing, address: str) -> str:
    """What does not fit is given by its id: instructions first, then the plan."""
    order = {"to-dos": 0, "plan": 1}
    whole = sorted(standing.whole, key=lambda one: (order.get(one.kind, 2), len(one.text)))
    for count in range(len(whole), -1, -1):
        in_full = {part.message for one in whole[:count] for part in one.parts}
        if _length(text := dated_statement(standing, address, in_full.__contains__)) <= MOST_CHARS:
            return text
    directions = text.rpartition("\n")[2]
    start = f"{text[: MOST_CHARS // 2 - len(directions)]} {CUT}"
    if start.count(fencing.OPENING) > start.count(fencing.CLOSING):
        start += f"\n{fencing.CLOSING}"
    return f"{start}\n{directions}"


def _length(text: str) -> int:
    """As JavaScript counts, in which hosts measure it."""
    return len(text.encode("utf-16-le", "replace")) // 2
