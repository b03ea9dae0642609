"""pi as a host."""

from pathlib import Path

from recall_tui.core.history import About
from recall_tui.hosts.host import Host
from recall_tui.hosts.pi.format import PiFormat


class Pi(Host):
    format = PiFormat
    label = "pi"

    def resume_command(self, path: Path, about: About) -> list[str]:
        return ["pi", "--session", str(path)]


HOST = Pi()
