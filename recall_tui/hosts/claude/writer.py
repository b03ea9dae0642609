"""`claude -p` as a writer of summaries."""

from recall_tui.hosts.writer import HostWriter, Invocation, WriterRequest

# `--bare` would also turn off a subscription's log-in; `--safe-mode` keeps it.
_FLAGS = (
    "--print", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands",
    "--no-session-persistence",
)  # fmt: skip
# Even with no tools, an `@path` in the prompt would have that file read and sent.
_ENV = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1"}


class ClaudeWriter(HostWriter):
    program = "claude"

    def invocation(self, request: WriterRequest) -> Invocation:
        return Invocation([*_FLAGS, "--system-prompt", request.instructions], _ENV)
