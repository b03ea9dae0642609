"""pi loads an extension, which offers the tools and has each request rendered."""

from pathlib import Path

from recall_tui.hosts.launch import Launch, Launcher, LaunchRequest

_SHIM = Path(__file__).with_name("shim.js")


class PiLauncher(Launcher):
    batch_words = ("-p", "--print", "--mode")

    def prepare(self, request: LaunchRequest) -> Launch:
        return Launch(["--extension", str(_SHIM), *request.arguments])
