"""The quality gate: whether a model's summary may stand for its range."""

import re
from collections import Counter

from recall_tui.core.tokens import estimate
from recall_tui.summary.facts import Handover, Section

KEY_TERMS = 10
LEAST_KEPT = 0.3

_LONG_WORD = re.compile(r"[^\W\d_\u3040-\u9fff]{6,}")
_CHARACTER_PAIR = re.compile(r"(?=([\u3040-\u9fff]{2}))")


def key_terms(handover: Handover) -> list[str]:
    """The files that were changed, then the names used most; in plain talk, its recurring words."""
    changed = [path for path, verb in reversed(handover.files.items()) if verb != "read"]
    files = [re.split(r"[/\\]", path)[-1] for path in changed[: KEY_TERMS // 2]]
    # A log repeats names that nobody cares about, so those only count where there are few others.
    used = handover.spoken if len(handover.spoken) >= 3 else handover.scores
    names = sorted(used, key=lambda name: (-handover.scores[name], name))
    terms = list(dict.fromkeys((*files, *names[:KEY_TERMS])))[:KEY_TERMS]
    if len(terms) >= 3:
        return terms
    spoken = (Section.ASKED, Section.DECIDED)
    talk = " ".join(line.text for line in handover.lines if line.section in spoken).lower()
    words = Counter(_LONG_WORD.findall(talk) + _CHARACTER_PAIR.findall(talk))
    return terms + [word for word, count in words.most_common(KEY_TERMS - len(terms)) if count > 1]


def objection(summary: str, handover: Handover, tokens: int) -> str | None:
    """Why a summary may not stand for so many raw tokens, worded so that it can be mended."""
    if not summary.strip():
        return "the summary is empty"
    if estimate(summary) >= tokens:
        return "the summary is no smaller than what it stands for"
    lines = [line for line in summary.split("\n") if len(line.strip()) > 3]
    if len(lines) > 2 * len(set(lines)):
        return "the summary repeats itself"
    terms, lowered = key_terms(handover), summary.lower()
    lost = [term for term in terms if term.lower() not in lowered]
    if len(terms) - len(lost) < LEAST_KEPT * len(terms):
        return f"the summary has lost key terms: {', '.join(lost)}"
    return None
