"""Whether a range holds the paths and quotations that a summary gives."""

import re
from collections.abc import Iterable
from functools import cached_property

from recall_tui.core.content import Passage
from recall_tui.core.json_values import argument_text
from recall_tui.pruning.summary.names import is_file_name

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
