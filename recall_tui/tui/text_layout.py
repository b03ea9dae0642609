"""Turns sections of text into lines of one width, a chunk at a time, however long they are."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate
from typing import Literal

from markdown_it import MarkdownIt
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Error
from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.markdown import Markdown
from rich.style import Style
from rich.syntax import ANSI_DARK, ANSISyntaxTheme
from rich.text import Span, Text
from rich.theme import Theme

from recall_tui.core.terminal import printable
from recall_tui.tui.text import MATCH, MUTED, wrapped

_CHUNK_SIZE = 6000  # characters; colouring this many does not hold up a frame
# A longer text is cut at the edge instead, which needs no look at its words.
_LONGEST_WRAPPED = {
    **dict.fromkeys(("heading", "prose", "markdown", "patch"), 40_000),
    "command": _CHUNK_SIZE,
}
_ESCAPES_REACH = 64
_HARMLESS = bytes([*b"\t\n", *range(32, 127)])  # text with only these skips `printable`
_DIFF = {"@": "cyan", "+": "green", "-": "red"}
_DIFF_HEADERS = ("+++ ", "--- ")
_LINE_NUMBER = re.compile(r"(?m)^ *\d+(?:→|:(?= )| {2,})")
_ALARM = re.compile(r"\b(?:\w*Error|error|ERROR|FAIL(?:ED)?|fatal|panic|Traceback)\b")
_MARKDOWN = {
    "markdown.code": "cyan",
    "markdown.code_block": "none",
    "markdown.block_quote": "italic",
    "markdown.h1": "bold blue",
    "markdown.h2": "bold blue",
    "markdown.h3": "bold",
    "markdown.h4": "bold italic",
}


@dataclass(frozen=True, slots=True)
class Section:
    text: str
    # A command is code that wraps between words. A patch is a diff that does, and has no headers.
    kind: Literal["heading", "prose", "markdown", "command", "code", "patch", "diff", "log"] = "log"
    style: str = ""
    file: str = ""  # its name tells the language of code
    bullet: str = ""  # before prose, whose further lines are indented to match
    spans: tuple[Span, ...] = ()  # styles within prose


@dataclass(frozen=True, slots=True, eq=False)
class SectionPiece:
    """A piece of a section. Unless it comes `ready`, it is coloured when it is first shown."""

    section: Section
    width: int
    height: int
    ready: tuple[Text, ...] = ()


def lay_out(sections: Iterable[Section], width: int) -> Iterator[SectionPiece]:
    width = max(8, width)
    for section in sections:
        if len(section.text) < _LONGEST_WRAPPED.get(section.kind, 0):
            ready = tuple(_wrap_prose(section, width))
            yield SectionPiece(section, width, len(ready), ready)
            continue
        for piece in _pieces(section.text, width):
            height = _height(_plain(piece), width)
            yield SectionPiece(
                Section(piece, section.kind, section.style, section.file), width, height
            )


@lru_cache(maxsize=32)
def lines(chunk: SectionPiece, wanted: str = "") -> list[Text]:
    """The chunk's lines, with what is `wanted` marked."""
    whole = [line.copy() for line in chunk.ready] or _coloured(chunk.section).split(
        allow_blank=True
    )
    found: list[Text] = []
    for line in whole:
        if wanted:
            line.highlight_regex(_pattern(wanted), MATCH)
        found += [line] if chunk.ready else line.divide(_cuts(line.plain, chunk.width))
    return found


def rows_with(chunk: SectionPiece, wanted: str) -> list[int]:
    pattern = _pattern(wanted)
    if chunk.ready:
        return [row for row, line in enumerate(chunk.ready) if pattern.search(line.plain)]
    plain, rows, top = _plain(chunk.section.text), set(), 0
    for line in plain.split("\n") if wanted.lower() in plain.lower() else ():
        cuts = _cuts(line, chunk.width)
        rows |= {top + sum(cut <= m.start() for cut in cuts) for m in pattern.finditer(line)}
        top += len(cuts) + 1
    return sorted(rows)


def _pattern(wanted: str) -> re.Pattern[str]:
    """Case matters only if there is a capital."""
    return re.compile(re.escape(wanted), re.IGNORECASE if wanted == wanted.lower() else 0)


def _pieces(text: str, width: int) -> Iterator[str]:
    at, end = 0, len(text) - text.endswith("\n")
    while end - at > _CHUNK_SIZE:
        if (cut := text.rfind("\n", at, at + _CHUNK_SIZE)) >= 0:
            yield text[at:cut]
            at = cut + 1
            continue
        cut = at + max(1, _CHUNK_SIZE // width) * width
        escape = text.rfind("\x1b", cut - _ESCAPES_REACH, cut)
        cut = escape if escape > at else cut
        yield text[at:cut]
        at = cut
    yield text[at:end]


def _plain(text: str) -> str:
    harmless = text.isascii() and not text.encode().translate(None, _HARMLESS)
    return (text if harmless else printable(text)).expandtabs(4)


def _height(plain: str, width: int) -> int:
    whole = plain.split("\n")
    long = [line for line in whole if len(line) > width or not line.isascii()]
    return len(whole) + sum(len(_cuts(line, width)) for line in long)


def _cuts(line: str, width: int) -> list[int]:
    if line.isascii():
        return list(range(width, len(line), width))
    return list(accumulate(map(len, chop_cells(line, width))))[:-1]


def _coloured(section: Section) -> Text:
    """Only adds styles to `_plain`'s text, since the chunk's height was measured from that."""
    plain = _plain(section.text)
    text = Text(plain, section.style)
    if "\x1b[" in section.text:
        logged = Text.from_ansi(printable(section.text, keep_colour=True))
        logged.expand_tabs(4)
        if plain.rstrip() == logged.plain.rstrip():
            text.spans = [Span(s.start, s.end, _legible(s.style)) for s in logged.spans]
    elif section.kind in ("code", "command"):
        text.spans = _syntax(plain, section.file)
        text.highlight_regex(_LINE_NUMBER, f"not bold not italic not underline {MUTED}")
    elif section.kind in ("diff", "patch"):
        for line in re.finditer(r"(?m)^(?:[-+]|@@).*", plain):
            is_header = section.kind == "diff" and line[0].startswith(_DIFF_HEADERS)
            text.stylize("bold" if is_header else _DIFF[line[0][0]], *line.span())
    elif section.kind == "log" and not section.style:
        text.highlight_regex(_ALARM, "bold red")
    return text


def _legible(style: Style | str) -> Style:
    """Keep a log's colours, but not the escape code that makes text invisible."""
    return (Style.parse(style) if isinstance(style, str) else style) + Style(conceal=False)


def _syntax(code: str, file: str) -> list[Span]:

    theme, spans = ANSISyntaxTheme(ANSI_DARK), []
    name = file.replace("\\", "/").rpartition("/")[2]
    lexer = _lexer(f"file.{name.rpartition('.')[2]}" if "." in name else name)
    # Line numbers would confuse the lexer.
    blanked = _LINE_NUMBER.sub(lambda number: " " * len(number[0]), code)
    for at, token, value in lexer.get_tokens_unprocessed(blanked + "\n") if lexer else ():
        if token is not Error and value.strip() and at < len(code):
            spans.append(
                Span(at, min(len(code), at + len(value)), theme.get_style_for_token(token))
            )
    return spans


@cache
def _lexer(name: str) -> Lexer | None:

    found = find_lexer_class_for_filename(name)
    return found() if found else None


def _wrap_prose(section: Section, width: int) -> list[Text]:
    text = _plain(section.text).strip("\n")
    if section.kind == "heading":
        rule = Text.assemble((text, section.style or f"bold {MUTED}"), " " if text else "")
        return [rule + Text("─" * (width - rule.cell_len), MUTED)]
    if section.kind == "command":
        return wrapped(_coloured(section), width)
    if section.kind == "patch":
        return [row for line in text.split("\n") for row in _patch_rows(line, width)]
    if section.kind == "prose":
        prose = Text(text, section.style, spans=[*section.spans] if text == section.text else [])
        indent = " " * len(section.bullet)
        return [
            Text.assemble((indent if at else section.bullet, section.style), line)
            for at, line in enumerate(wrapped(prose, width - len(indent)))
        ]
    return _markdown(text, width) or [Text()]


def _patch_rows(line: str, width: int) -> list[Text]:
    """The first column is kept for the mark, so that no wrapped text is taken for one."""
    style = _DIFF.get(line[:1], "")
    if cell_len(line) <= width:
        return [Text(line, style)]
    rows = wrapped(Text(line[1:]), width - 1)
    return [Text((" " if at else line[0]) + row.plain, style) for at, row in enumerate(rows)]


def _markdown(text: str, width: int) -> list[Text]:

    # Show HTML tags and keep line breaks: the person should see all that the model reads.
    document = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    document.parsed = MarkdownIt("js-default").parse(text)
    for token in (child for block in document.parsed for child in block.children or ()):
        token.type = "hardbreak" if token.type == "softbreak" else token.type
    console = Console(width=width, theme=Theme(_MARKDOWN), emoji=False, markup=False)
    rendered = console.render_lines(document, pad=False)
    return [Text.assemble(*((s.text, s.style or "") for s in line)) for line in rendered]
