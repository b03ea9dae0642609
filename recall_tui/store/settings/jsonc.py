"""Reading a JSONC file, and changing one value in its text."""

import json
from pathlib import Path

from recall_tui.core.errors import RecallError

LARGEST_FILE = 100_000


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
    return parse(text, path) if (text := read_text(path)) else {}


def parse(text: str, path: Path) -> dict[str, object]:
    from recall_tui.store import json_edits

    if json_edits.is_blank(text):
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


def with_choice(text: str, name: str, value: str | bool) -> str:
    """Valid JSONC with one top-level value set, and every other character as it was."""
    from recall_tui.store import json_edits

    return json_edits.setting(text, [name], value).applied_to(text)
