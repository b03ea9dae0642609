"""pi loads an extension, which offers the tools and has each request rendered."""

import json
from pathlib import Path

from recall_tui.hosts.launch import (
    SIGNATURE,
    TOOLS_COMMAND,
    Insertion,
    Launch,
    Launcher,
    LaunchRequest,
    at_end,
    refuse_if_taken,
)
from recall_tui.hosts.pi import paths

_SHIM = Path(__file__).with_name("shim.js")
_TOOLS = Path(__file__).with_name("tools.js")


class PiLauncher(Launcher):
    batch_words = ("-p", "--print", "--mode")

    def prepare(self, request: LaunchRequest) -> Launch:
        return Launch(["--extension", str(_SHIM), *request.arguments], request.shim_variables)

    def settings_file(self) -> Path:
        return paths.home() / "extensions/recall-tui.js"

    def insertion(self, settings: str) -> Insertion:
        refuse_if_taken(bool(settings))
        return at_end(
            settings,
            f"// {SIGNATURE}",
            f"import {{ offerTools }} from {json.dumps(str(_TOOLS))};",
            f"const command = {json.dumps(TOOLS_COMMAND)};",
            "// Under `recall-tui run` the tools are there already.",
            "export default (pi) => process.env.RECALL_HOOK || offerTools(pi, command);",
        )
