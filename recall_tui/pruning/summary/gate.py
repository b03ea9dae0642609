"""The quality gate: whether a model's summary may stand for its range."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from recall_tui.core.actions import Edit
from recall_tui.core.content import Passage
from recall_tui.core.json_values import argument_text
from recall_tui.core.tokens import estimate
from recall_tui.pruning.summary.names import is_file_name, names
from recall_tui.store.masking import masked

KEY_TERMS = 10
LEAST_KEPT = 0.3
MOST_STRUCK = 0.15  # of a summary's lines

_FEW = 3
_LONG_WORD = re.compile(r"[^\W\d_\u3040-\u9fff]{6,}")
_CHARACTER_PAIR = re.compile(r"(?=([\u3040-\u9fff]{2}))")

_PATH_LIKE = re.compile(r"[\w.~@+*{}<>…$/-]+", re.ASCII)
_PATTERN = re.compile(r"[*{}<>…$]|\.\.\.")  # a glob, a placeholder or a shortened path
_PRODUCT = re.compile(r"[A-Z]\w*\.js")  # Node.js
_ROOTS = re.compile(r"(?:~|\.\.?)?/[\w.-]+/[\w.-]", re.ASCII)
_CODE = re.compile(r"`[^`]*`")
_QUOTATION = re.compile(r'(?<![A-Za-z0-9])"(?=\S)([^"]+)"|“([^”]+)”|「([^」]+)」|«([^»]+)»')
_OMISSION = re.compile(r"\[[^\]]*\]|\.\.\.|…")
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W_\u3040-\u9fff]+")
_NOT_LETTERS = re.compile(r"[\W_]+")
_SHORTEST_QUOTATION = 4  # words; fewer in quotation marks are a label, not someone's words


class Evidence:
    """Tells whether a range holds the paths and quotations that a summary gives."""

    def __init__(self, passages: Iterable[Passage]) -> None:
        self._texts = [
            text
            for passage in passages
            for text in (passage.text, passage.path, argument_text(passage.arguments or {}))
        ]

    def unfounded(self, line: str) -> list[str]:
        """The paths and quotations in a line of a summary that the range does not hold."""
        paths = [path for path in _paths(line) if not self._holds_path(path)]
        return paths + [f'"{said}"' for said in _quotations(line) if not self._holds_words(said)]

    @cached_property
    def _text(self) -> str:
        return _slashed("\n".join(self._texts))

    @cached_property
    def _letters(self) -> str:
        return "\n".join(map(_letters, self._texts))

    def _holds_path(self, path: str) -> bool:
        """As it stands, or as a folder and a path within it that the range names apart."""
        path = re.sub(r"^(?:~|\.\.?)/", "", path)
        if self._names(path, r"[\w-]"):
            return True
        return any(
            self._names(path[:at], r"[\w-]", r"/?(?![\w/-])")
            and self._names(path[at + 1 :], r"(?:[\w-]|[\w-]/)")
            for at, letter in enumerate(path)
            if letter == "/" and at
        )

    def _names(self, name: str, not_after: str, end: str = r"(?![\w-])") -> bool:
        before = re.compile(rf"{not_after}\Z", re.ASCII)
        return any(
            name[0] == "/" or not before.search(self._text, max(0, at - 2), at)
            for at in (m.start() for m in re.finditer(re.escape(name) + end, self._text, re.ASCII))
        )

    def _holds_words(self, quotation: str) -> bool:
        """Case, spacing and punctuation aside, and with marked omissions."""
        return all(_letters(piece) in self._letters for piece in _OMISSION.split(quotation))


def objection(
    summary: str, passages: Sequence[Passage], tokens: int, evidence: Evidence
) -> str | None:
    """Why a summary may not stand for so many raw tokens, worded so that it can be repaired."""
    if not summary.strip():
        return "the summary is empty"
    if estimate(summary) >= tokens:
        return "the summary is no smaller than what it stands for"
    lines = [line for line in summary.split("\n") if len(line.strip()) > 3]
    if len(lines) > 2 * len(set(lines)):
        return "the summary repeats itself"
    if unfounded := [claim for line in lines for claim in evidence.unfounded(line)]:
        return f"the summary gives what its range does not hold: {_listed(unfounded)}"
    if lost := _lost_terms(summary, passages):
        return masked(f"the summary has lost key terms: {', '.join(lost)}")
    return None


def strike_unfounded(summary: str, evidence: Evidence) -> tuple[str, str]:
    """The summary without the lines whose path or quotation is not in the range, and those claims.

    If there are many such lines it is returned unchanged, for `objection` to reject.
    """
    title, *lines = summary.split("\n")
    claims = {line: found for line in lines if (found := evidence.unfounded(line))}
    if len(claims) > MOST_STRUCK * sum(1 for line in lines if line.strip()):
        return summary, ""
    kept = "\n".join((title, *(line for line in lines if line not in claims)))
    return kept, _listed([claim for found in claims.values() for claim in found])


def _listed(claims: list[str]) -> str:
    return ", ".join(claim[:80] for claim in list(dict.fromkeys(claims))[:3])


def _lost_terms(summary: str, passages: Sequence[Passage]) -> list[str]:
    """Empty unless the summary is so vague that it might be about something else."""
    used, enough = _names_spoken(passages), KEY_TERMS
    if len(used) < _FEW:  # there is little but logs, and nobody can say which of their names matter
        used.update(name for p in passages if p.kind == "output" for name in names(p.text))
        enough = 1
    if len(names(summary).keys() & used.keys()) >= enough:
        return []
    terms, lowered = _key_terms(passages, used), summary.lower()
    lost = [term for term in terms if term.lower() not in lowered]
    return lost if len(terms) - len(lost) < LEAST_KEPT * len(terms) else []


def _names_spoken(passages: Sequence[Passage]) -> Counter[str]:
    """In how many messages and calls each name is; a message counts double."""
    spoken: Counter[str] = Counter()
    for passage in passages:
        if passage.kind == "input":
            spoken.update(names(argument_text(passage.arguments or {})).keys())
        elif passage.kind == "text" and passage.role != "note":
            spoken.update(2 * list(names(passage.text)))
    return spoken


def _key_terms(passages: Sequence[Passage], used: Counter[str]) -> list[str]:
    """The files that were changed, then the names used most; in plain talk, its recurring words."""
    done = (p.meaning for p in reversed(passages) if p.meaning and p.meaning.done)
    files = dict.fromkeys(e.path.rpartition("/")[2] for meaning in done for e in meaning.of(Edit))
    frequent = (name for name, _ in used.most_common(KEY_TERMS))
    terms = list(dict.fromkeys((*list(files)[: KEY_TERMS // 2], *frequent)))[:KEY_TERMS]
    if len(terms) >= _FEW:
        return terms
    talk = " ".join(p.text for p in passages if p.kind == "text" and p.role != "note").lower()
    words = Counter(_LONG_WORD.findall(talk) + _CHARACTER_PAIR.findall(talk))
    return terms + [word for word, count in words.most_common(KEY_TERMS - len(terms)) if count > 1]


def _paths(line: str) -> list[str]:
    words = (word.rstrip("./-") for word in _PATH_LIKE.findall(_slashed(line.replace("**", " "))))
    found = []
    for word in words:
        if _PATTERN.search(word) or _PRODUCT.fullmatch(word):
            continue
        steps = word.split("/")
        if all(map(is_file_name, steps)):  # one name, or "a.py/b.py" for both
            found += [step for step in steps if not _PRODUCT.fullmatch(step)]
        elif _ROOTS.match(word) or (is_file_name(steps[-1]) and not _PRODUCT.fullmatch(steps[-1])):
            found.append(word)
    return found


def _quotations(line: str) -> list[str]:
    prose = _CODE.sub(lambda code: code[0].replace('"', "'"), line)
    quoted = ("".join(groups) for groups in _QUOTATION.findall(prose))
    return [said for said in quoted if len(_WORD.findall(said)) >= _SHORTEST_QUOTATION]


def _slashed(text: str) -> str:
    return re.sub(r"\\+", "/", text)


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text).casefold()
