"""DSH gets the tools, as a patch to its list of plugins."""

import json
import re
from dataclasses import dataclass

from recall_tui.hosts.dsh.launch import TOOLS_ID, patch_file, tools_plugin
from recall_tui.hosts.installer import SIGNATURE, ConfigAddition, Installer, at_end, refuse_if_taken
from recall_tui.store.json_edits import Insertion


class DshInstaller(Installer):
    def additions(self) -> list[ConfigAddition]:
        return [_Tools(("tools",), patch_file())]


@dataclass(frozen=True)
class _Tools(ConfigAddition):
    def insertion(self, settings: str) -> Insertion:
        """The file is a YAML list, in brackets or in lines."""
        refuse_if_taken(TOOLS_ID in settings)
        patch = json.dumps({"insert": [tools_plugin()]})
        if bracket := re.match(r"(?:\s|#.*\n|---)*\[", settings):
            return Insertion(bracket.end(), f"{patch},")
        first = re.search(r"^( *)-\s", settings, re.MULTILINE)
        return at_end(settings, f"{first[1] if first else ''}- {patch}  # {SIGNATURE}")
