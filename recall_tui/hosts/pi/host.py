"""pi as a host."""

from pathlib import Path

from recall_tui.core.history import About
from recall_tui.hosts.host import Host
from recall_tui.hosts.pi.format import PiFormat
from recall_tui.hosts.pi.writer import PiWriter


class Pi(Host):
    format = PiFormat
    label = "pi"
    writer = PiWriter()

    def resume_command(self, path: Path, about: About) -> list[str]:
        return ["pi", "--session", str(path)]


HOST = Pi()
