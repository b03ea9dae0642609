"""One HTML page with no script and nothing to fetch."""

from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path

from markdown_it import MarkdownIt

from recall_tui.core.tokens import short
from recall_tui.session.export.sections import ExportSection, Fragment, facts
from recall_tui.session.session import Session

# Prose keeps its emphasis, lists, tables and code. Tags, links and images stay text.
_PROSE = MarkdownIt("js-default", {"breaks": True}).disable(
    ["link", "image", "autolink", "reference"]
)
_LONGEST_PROSE = 20_000
_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}


def render(
    session: Session, title: str, whole_history: bool, sections: Iterable[ExportSection]
) -> Iterator[str]:
    title = escape(title)
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    yield (
        '<!doctype html>\n<html>\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"<title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n<header><h1>{title}</h1>"
        f"<p>{escape(' · '.join(facts(session, whole_history)))}</p>{_gauge(session)}</header>\n"
    )
    # Markdown drops characters as it is rendered, so the context is shown as it is.
    yield from (_section(section, formatted=whole_history) for section in sections)
    yield "</body>\n</html>\n"


def _gauge(session: Session) -> str:
    tokens = session.tokens()
    sizes = {kind: n for kind, n in {"overhead": tokens.overhead, **tokens.by_kind}.items() if n}
    whole = max(tokens.window, sum(sizes.values()))
    bars = (f'<i class="{kind}" style="width:{n / whole:.2%}"></i>' for kind, n in sizes.items())
    keys = (f'<span><i class="{kind}"></i>{kind} {short(n)}</span>' for kind, n in sizes.items())
    return f'<div class="gauge">{"".join(bars)}</div><p class="legend">{"".join(keys)}</p>'


def _section(section: ExportSection, formatted: bool) -> str:
    row = section.row
    id, folded = escape(row.id), row.kind in ("tool", "note", "system")
    marks = "".join(f'<span class="mark {mark}">{mark}</span>' for mark in section.marks)
    heading = (
        f'<a href="#{id}">{id}</a><b>{escape(section.speaker)}</b>'
        f'<span class="title">{escape(row.title) if folded else ""}</span>{marks}'
        f'<span class="size">{section.size}</span>'
    )
    is_prose = formatted and row.kind in ("assistant", "block", "summary")
    body = "".join(_piece(piece, is_prose) for piece in section.pieces)
    return (
        f'<details id="{id}" class="{row.kind}"{"" if folded else " open"}>'
        f"<summary>{heading}</summary>{body}</details>\n"
    )


def _piece(piece: Fragment, is_prose: bool) -> str:
    text = piece.text.rstrip()
    if piece.kind == "text" and is_prose and len(text) <= _LONGEST_PROSE:
        return f'<div class="prose">{_PROSE.render(text)}</div>'
    if piece.kind in ("text", "thinking", "remark"):
        return f'<div class="said {piece.kind}-part">{escape(text)}</div>'
    shown = "\n".join(map(_diff_line, text.split("\n"))) if "\n@@" in text else escape(text)
    return f'<pre class="{piece.kind}-part">\n{shown}</pre>'


def _diff_line(line: str) -> str:
    name = _DIFF_CLASSES.get(line[:1])
    return f'<span class="{name}">{escape(line)}</span>' if name else escape(line)
