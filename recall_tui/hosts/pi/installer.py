"""pi gets one extension, which does everything. It never asks before a call."""

from pathlib import Path

from recall_tui.hosts.installer import ConfigAddition, Feature, Installer, OwnFile, extension_lines
from recall_tui.hosts.pi import paths

_FEATURES: tuple[Feature, ...] = ("tools", "steering", "recap", "compaction", "status line")


class PiInstaller(Installer):
    def additions(self) -> list[ConfigAddition]:
        lines = extension_lines(Path(__file__).with_name("extension.js"), "export default")
        return [OwnFile(_FEATURES, paths.home() / "extensions/recall-tui.js", lines)]
