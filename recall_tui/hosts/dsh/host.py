"""DSH as a host."""

from pathlib import Path

from recall_tui.core.history import About
from recall_tui.hosts.dsh.format import DshFormat
from recall_tui.hosts.host import Host


class Dsh(Host):
    format = DshFormat
    label = "DSH"

    def resume_command(self, path: Path, about: About) -> list[str]:
        return ["dsh", "web"]  # its page lists the sessions; no flag names one


HOST = Dsh()
