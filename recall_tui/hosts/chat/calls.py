"""What the tools in a chat log mean. Any program may have written it, so only usual names count."""

from msgspec.structs import replace

from recall_tui.core.actions import Action, Read
from recall_tui.hosts.calls import tools
from recall_tui.hosts.calls.shell import Result, script_in, shell_actions
from recall_tui.hosts.calls.toolset import ToolCall, ToolReader, Toolset, resolve


def _command(call: ToolCall) -> list[Action]:
    """A log need not record exit codes, so the lack of an error proves nothing."""
    script = script_in(call.arguments.get("command") or call.arguments.get("cmd"))
    result = Result("failed" if call.is_error else "unknown", call.output)
    return shell_actions(script, resolve(call.cwd, call.text("workdir", "cwd")), result)


def _window(call: ToolCall) -> list[Read]:
    """SWE-agent's viewer shows a page of the file, not all of it."""
    return [replace(read, first=None, complete=False) for read in tools.read_file(call)]


_USUAL_NAMES: dict[ToolReader, str] = {
    _command: "bash shell shell_command exec_command execute_bash run_command run_shell_command",
    tools.read_file: "read read_file view view_file cat",
    _window: "open open_file",
    tools.write_file: "write write_file write_to_file create create_file",
    tools.edit_file: "edit edit_file multi_edit str_replace replace insert",
    tools.text_editor: "str_replace_editor str_replace_based_edit_tool",
    tools.apply_patch: "apply_patch",
    tools.search: "grep glob web_search",
    tools.todo_list: "todo_write update_plan",
    tools.delegate: "task agent subagent",
}


def _spellings(name: str) -> tuple[str, ...]:
    capitalised = name.title().replace("_", "")
    return name, capitalised, capitalised.lower(), name[0] + capitalised[1:]


_READERS = {
    spelling: reader
    for reader, names in _USUAL_NAMES.items()
    for name in names.split()
    for spelling in _spellings(name)
}
TOOLS = Toolset(
    _READERS, shells=frozenset(name for name, reader in _READERS.items() if reader is _command)
)
