"""Handovers given to a new session. Its first prompt names the file, and so the source."""

import os
import re
from pathlib import Path

from recall_tui.store import atomic
from recall_tui.store.home import Home

_NAMED = re.compile(r"\bhandoffs/([0-9a-f]{16})/handoff\.md")


def save(home: Home, text: str, source: Path) -> Path:
    """Each has a folder to itself, so that a host can be allowed to read just that one."""
    folder = home.root / "handoffs" / os.urandom(8).hex()
    with atomic.explained(f"write {folder}", "check RECALL_HOME"):
        home.prepare(folder)
        atomic.write_file(folder / "source", [os.fsencode(source.absolute())])
        atomic.write_file(folder / "handoff.md", [text.encode(errors="replace")])
    return folder / "handoff.md"


def sources(home: Home) -> dict[Path, Path]:
    """By a handover's folder, the session that it was made from."""
    files = home.root.glob("handoffs/*/source")
    return {file.parent: Path(os.fsdecode(file.read_bytes())) for file in files}


def source_named_in(home: Home, prompt: str) -> Path | None:
    named = _NAMED.search(prompt)
    return sources(home).get(home.root / "handoffs" / named[1]) if named else None
