"""Gives pi our extension: for good with `install`, or for one start with `run`."""

from pathlib import Path

from recall_tui.hosts.installer import ConfigAddition, Feature, Installer, OwnFile, extension_lines
from recall_tui.hosts.launch import Launch, Launcher, LaunchRequest
from recall_tui.hosts.pi import paths

_FEATURES: tuple[Feature, ...] = ("tools", "steering", "recap", "compaction", "status line")
_SHIM = Path(__file__).with_name("shim.js")


class PiInstaller(Installer):
    """One extension does everything. pi never asks before a call."""

    def additions(self) -> list[ConfigAddition]:
        lines = extension_lines(Path(__file__).with_name("extension.js"), "export default")
        return [OwnFile(_FEATURES, paths.home() / "extensions/recall-tui.js", lines)]


class PiLauncher(Launcher):
    """pi loads an extension, which offers the tools and has each request rendered."""

    batch_words = ("-p", "--print", "--mode")

    def prepare(self, request: LaunchRequest) -> Launch:
        return Launch(["--extension", str(_SHIM), *request.arguments])
