"""Reading a JSONC file, and changing one value in its text."""

import json
import re
from pathlib import Path

from recall_tui.core.errors import RecallError

LARGEST_FILE = 100_000
_TOKEN = re.compile(
    r"""(?P<comment>//[^\r\n]*|/\*.*?\*/)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\w.+$-]+|\S""",
    re.DOTALL,
)


def read_text(path: Path) -> str:
    """A settings file's text with its own line ends; nothing if there is no such file."""
    try:
        if not path.is_file():
            return ""
        if path.stat().st_size > LARGEST_FILE:
            raise RecallError(f"{path} is over {LARGEST_FILE:,} bytes: too large for settings")
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise RecallError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise RecallError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def read_file(path: Path) -> dict[str, object]:
    return parse(read_text(path), path)


def parse(text: str, path: Path) -> dict[str, object]:
    if not _tokens(text):
        return {}
    import json5  # slow to load, and most commands meet no settings file

    try:
        values = json5.loads(text)
    except (ValueError, RecursionError) as error:
        reason = " ".join(str(error).replace("<string>:", "line ").split())
        raise RecallError(f"{path} is not valid JSONC: {reason}") from error
    if not isinstance(values, dict):
        raise RecallError(f'{path} must hold one object, such as {{"mode": "auto"}}')
    # json5 leaves an escaped surrogate pair as two halves, which would equal no real character.
    halves = json.dumps(values, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return dict(json.loads(halves.decode("utf-16", "replace")))


def with_choice(text: str, name: str, value: str) -> str:
    """Valid JSONC with one top-level string set, and every other character as it was."""
    newline = "\r\n" if "\r\n" in text else "\n"
    entry = f"{newline}  {json.dumps(name)}: {json.dumps(value)}"
    if not (tokens := _tokens(text)):
        return f"{text}{newline if text else ''}{{{entry}{newline}}}{newline}"
    depth, old = 0, None
    for token, colon, following in zip(tokens, tokens[1:], tokens[2:], strict=False):
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if depth == 1 and colon[0] == ":" and token[0].strip("\"'") == name:
            old = following
    if old:
        return text[: old.start()] + json.dumps(value) + text[old.end() :]
    comma = "" if tokens[1][0] == "}" else ","
    return text[: tokens[0].end()] + entry + comma + text[tokens[0].end() :]


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if not token["comment"]]
