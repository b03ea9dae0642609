"""`claude --print` as a writer of summaries."""

from recall_tui.hosts.claude import paths
from recall_tui.hosts.writer import HostSummariser, Invocation, SummariserRequest

# `--bare` would also turn off a subscription's log-in; `--safe-mode` keeps it.
_FLAGS = (
    "--print", "--safe-mode", "--tools", "", "--disable-slash-commands", "--no-session-persistence",
)  # fmt: skip
# Even with no tools, an `@path` in the prompt would have that file read and sent.
_ENV = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1"}


class ClaudeSummariser(HostSummariser):
    program = "claude"

    def invocation(self, request: SummariserRequest) -> Invocation:
        managed = paths.has_managed_servers()
        no_servers = ["--disallowedTools", "mcp__*"] if managed else ["--strict-mcp-config"]
        return Invocation([*_FLAGS, *no_servers, "--system-prompt", request.instructions], _ENV)
