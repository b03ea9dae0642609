"""Markdown, tags, code, arguments and paths, as the few plain words that a title has room for."""

import re

from recall_tui.core.content import Json

_READ_CHARS = 2000

_FENCE_OR_RULE = re.compile(r"(?m)^ *(?:```.*|[-*_=]{3,} *)$\n?")
_HEADING = re.compile(r"(?m)^ *(?:#{1,6} +(.+?)|\*\*([^*\n]+?)\*\*)[: ]*$(\s*)")
_LINE_MARK = re.compile(r"(?m)\A\s*[-*] +|^> +")
_INLINE_MARK = re.compile(
    r"`([^`\n]+)`|(?<![\w/*])\*\*([^\s*/][^*\n]*)\*\*(?![\w/])|\[([^\[\]\n]+)\]\([^\s()]+\)"
    r"|(?<!\S)\*(\w[^*\n]*\w)\*(?![^\s.,:;!?])"
)
_ELEMENT = re.compile(r"<([a-z][\w -]*)(?:=[^<>]*)?>")
_SUMMARY = re.compile(r"<summary>([^<]+)")
_TAG = re.compile(r"</?[a-z][\w -]*(?:=[^<>]*)?>")

_CODE_OPENING = re.compile(
    r"\s*(?:\((?:async|function|\(|\{)|\(?\) ?=>|(?:const|let|var) [\w$\[{][^=\n]{0,60}=|// "
    r"|(?:async )?(?:function|def) ?[\w$]*\(|await [\w$.]+[( ]|import [\w., ]+[;\n]"
    r"|from \S+ import |(?:\[\.\.\.)?(?:document|window|location|JSON|Array|Object|Promise)\.\w)"
)
_COMMENT = re.compile(r"\A[\s({=>)]*(?://|#) +(.+)")
_STRING = re.compile(r"""(?<!\\)(["'`])((?:(?!\1)[^\\\n]|\\.)*)(?:\1|\Z)""")
_TELLING_STRING = re.compile(r"[^\W\d]{3}")
_TELLING_ARGUMENTS = ("summary", "title", "subject", "question", "reason", "name", "action")
_ID_ARGUMENT = re.compile(r"(?:^|_)id$|Id$")
_HOME = re.compile(r"(?<![\w./~-])(?:[A-Za-z]:|/[a-z])?[/\\](?:Users|home)[/\\](?!Shared\b)[\w.-]+")


def without_markdown(text: str) -> str:
    def heading(found: re.Match[str]) -> str:
        words, is_last = found[1] or found[2], found.end() == len(found.string)
        return f"{words} " if is_last or words[-1] in ".?!" else f"{words}: "

    def inner(found: re.Match[str]) -> str:
        return found[1] or _INLINE_MARK.sub(inner, found[2] or found[3] or found[4])

    text = _HEADING.sub(heading, _FENCE_OR_RULE.sub("", text[:_READ_CHARS]))
    return _INLINE_MARK.sub(inner, _LINE_MARK.sub("", text))


def without_tags(text: str) -> str:
    """Of a text that opens with a tag: its summary, its first words, or else the tag's name."""
    text = text[:_READ_CHARS].lstrip()
    if not (opening := _ELEMENT.match(text)):
        return text
    if summary := _SUMMARY.search(text):
        return summary[1]
    return next(filter(str.strip, _TAG.split(text)), f"({opening[1].replace('-', ' ')}: empty)")


def script_title(code: str) -> str:
    """Its opening comment or else its strings, which name the files and elements it works on."""
    if comment := _COMMENT.match(code, 0, _READ_CHARS):
        return f"script: {comment[1]}"
    return f"script: {strings}" if (strings := strings_in(code)) else "script"


def strings_in(code: str) -> str:
    """Its string literals that hold a word, as a list."""
    strings = (found[2].strip() for found in _STRING.finditer(code, 0, _READ_CHARS))
    telling = (text for text in strings if _TELLING_STRING.search(text) and "${" not in text)
    return ", ".join(dict.fromkeys(telling))


def is_code(text: str) -> bool:
    return bool(_CODE_OPENING.match(text, 0, _READ_CHARS))


def arguments_title(arguments: Json) -> str:
    """For a tool of which nothing is known: its most telling argument, or else the short ones."""
    texts = {name: value for name, value in arguments.items() if isinstance(value, str) and value}
    telling = next((name for name in _TELLING_ARGUMENTS if name in texts), "")
    code = next(filter(is_code, texts.values()), "")
    if code and telling in ("", "action"):
        return script_title(code)
    plain = {name: text for name, value in arguments.items() if (text := _value_text(value))}
    named = {name: text for name, text in plain.items() if not _ID_ARGUMENT.search(name)} or plain
    opening = [without_markdown(named.pop(telling))] if telling else []
    return ", ".join([*opening, *(f"{name}: {text}" for name, text in named.items())])


def _value_text(value: object) -> str:
    """Empty for an object, which has no short form."""
    if isinstance(value, list):
        return " ".join(_value_text(item) for item in value[:10] if not isinstance(item, list))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)[:_READ_CHARS].strip() if isinstance(value, str | int | float) else ""


def short_paths(text: str, folder: str, project: str = "") -> str:
    """Paths from `folder`, from the `project` around it as "…/", and from the home as "~"."""
    for root, mark in ((folder, ""), (project, "…/")):
        for spelling in _spellings(root):
            if spelling in text:
                start = rf"(?<![\w./~:-]){re.escape(spelling)}"
                text = re.sub(rf"{start}[/\\](?=[\w.*@\[])", mark, text)
                text = re.sub(rf"{start}[/\\]?(?![^\s\"';)])", mark or ".", text)
    own = _HOME.match(project or folder)
    return _HOME.sub(lambda home: "~" if not own or _user(home) == _user(own) else home[0], text)


def _spellings(folder: str) -> list[str]:
    """A Windows folder is written with either slash, and in Git Bash's way."""
    folder = folder.replace("\\", "/").rstrip("/")
    if folder[1:3] == ":/":
        return [folder, folder.replace("/", "\\"), f"/{folder[0].lower()}{folder[2:]}"]
    return [folder] if "/" in folder else []


def _user(home: re.Match[str]) -> str:
    return home[0].replace("\\", "/").rpartition("/")[2]
