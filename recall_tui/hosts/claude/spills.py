"""Outputs too large to send, which Claude Code saves in `<session>/tool-results/`."""

import re
from pathlib import Path

from recall_tui.hosts.claude import paths

_FOLDER = "tool-results"
_NOTICE_CHARS = 1000  # the notice opens the output, before a preview
_NOTICE = re.compile(rf"saved to[^\n]*?[/\\]{_FOLDER}[/\\](\w[\w.-]{{0,200}}\w)", re.ASCII)


def spill_file(session: Path, output: str) -> Path | None:
    """The output's text is untrusted, so it gives only a name, within the session's own folder."""
    notice = _NOTICE.search(output, 0, _NOTICE_CHARS)
    if notice is None:
        return None
    file = paths.folder_of(session.resolve()) / _FOLDER / notice[1]
    return file if file.is_file() and file.resolve() == file else None
