"""`pi --print` as a writer of summaries."""

from pathlib import Path

from recall_tui.core.json_values import text_of
from recall_tui.hosts.config_files import read_json
from recall_tui.hosts.writer import HostSummariser, Invocation, SummariserRequest

# pi's MCP client is an extension, and so are hooks.
_FLAGS = (
    "--print", "--no-session", "--no-tools", "--no-extensions", "--no-skills",
    "--no-prompt-templates", "--no-context-files", "--append-system-prompt", "",
)  # fmt: skip


class PiSummariser(HostSummariser):
    program = "pi"

    def invocation(self, request: SummariserRequest) -> Invocation:
        return Invocation([*_FLAGS, *_model(request), "--system-prompt", request.instructions])


def _model(request: SummariserRequest) -> list[str]:
    """Named outright: if an extension provides it, pi must fail, not turn to another provider."""
    home = Path(request.env.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()
    settings = read_json(home / "settings.json")
    provider, model = (text_of(settings.get(key)) for key in ("defaultProvider", "defaultModel"))
    return ["--provider", provider, "--model", model] if provider and model else []
