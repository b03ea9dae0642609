"""What pi's tools mean."""

from recall_tui.hosts.calls import tools
from recall_tui.hosts.calls.shell import run_command
from recall_tui.hosts.calls.toolset import Toolset

TOOLS = Toolset(
    {
        "bash": run_command,
        "read": tools.read_file,
        "write": tools.write_file,
        "edit": tools.edit_file,
        **dict.fromkeys(("grep", "find", "ls"), tools.search),
    },
    shells=frozenset({"bash"}),
)
