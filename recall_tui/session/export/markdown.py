"""Markdown. The session's text stands in code fences, where no viewer takes it for markup."""

import re
from collections.abc import Iterable, Iterator

from recall_tui.session.export.sections import ExportSection, facts
from recall_tui.session.session import Session

_SPECIAL = re.compile(r"[\\`*_\[\]<>&#|~$!@]|:(?=//)|(?<=www)\.")
_BACKTICKS = re.compile("`{3,}")


def render(
    session: Session, title: str, whole_history: bool, sections: Iterable[ExportSection]
) -> Iterator[str]:
    yield f"# {_escaped(title)}\n\n{_escaped(' · '.join(facts(session, whole_history)))}\n"
    for section in sections:
        level = "##" if section.row.kind in ("user", "block", "summary") else "###"
        words = [section.row.id, section.speaker, *section.marks, f"{section.size} tokens"]
        yield f"\n{level} {_escaped(' · '.join(words))}\n"
        for piece in section.pieces:
            if piece.kind == "remark":
                yield f"\n*{_escaped(piece.text)}*\n"
                continue
            fence = "`" * (max(map(len, _BACKTICKS.findall(piece.text)), default=2) + 1)
            caption = "Thinking:\n\n" if piece.kind == "thinking" else ""
            yield f"\n{caption}{fence}text\n{piece.text.rstrip()}\n{fence}\n"


def _escaped(line: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", line)
