"""pi keeps a session in its one file."""

from pathlib import Path

from recall_tui.hosts.pi import paths
from recall_tui.hosts.redaction import Redactor


class PiRedactor(Redactor):
    def folders(self) -> list[Path]:
        return [paths.home()]
