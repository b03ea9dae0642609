"""Session text is untrusted: this is what makes it safe to put on a terminal."""

import re

_ESCAPE = re.compile(
    r"(?P<colour>\x1b\[[0-9;:]{0,60}m)"
    r"|\x1b\[[0-?]*[ -/]*[@-~]"
    r"|\x1b[\]P^_X][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str, keep_colour: bool = False) -> str:
    """The text with no control character but tab and newline, and no escape but colour, if kept."""
    if not keep_colour:
        return _ESCAPE.sub("", text)
    safe = _ESCAPE.sub(lambda match: match["colour"] or "", text)
    return safe + "\x1b[0m" if "\x1b" in safe else safe


def folder_name(path: str) -> str:
    """The last piece of a session's folder, which may have been recorded on Windows."""
    return " ".join(printable(re.split(r"[/\\]", path.rstrip("/\\"))[-1]).split())
