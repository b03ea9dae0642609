"""Finding the local services that a test has caused to start."""

from contextlib import suppress

import psutil


def services(home):
    """Those of this scratch HOME."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_service = "recall_tui.live.service.server" in process.cmdline()
            if is_service and process.environ().get("HOME") == str(home):
                found.append(process)
    return found
