"""Claude Code gets the tools in its state file, a mod, and all else in the user's settings."""

import json
import shlex
import shutil
from dataclasses import dataclass

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, text_of
from recall_tui.hosts.claude import mod, paths
from recall_tui.hosts.claude.launch import tool_server
from recall_tui.hosts.config_files import read_json
from recall_tui.hosts.installer import (
    APPENDING,
    HOOK_SECONDS,
    PACKAGE,
    READING_TOOLS,
    ConfigAddition,
    Feature,
    Installer,
    JsonAddition,
    JsonElements,
    OwnFile,
    append_command,
    has_appending_hook,
    refuse_if_taken,
    shell_command,
)
from recall_tui.hosts.launch import SERVER, extension_options
from recall_tui.store import json_edits
from recall_tui.store.json_edits import Insertion

_PROMPT = "UserPromptSubmit"
_REFRESH_SECONDS = 10  # a change of plan is no event of the host's
_APPENDING_HOOKS = 4  # each takes one piece, so this many go with one request


class ClaudeInstaller(Installer):
    append_bytes = 9_900

    def additions(self) -> list[ConfigAddition]:
        settings = paths.settings_file()
        allowed = [f"mcp__{SERVER}__{tool}" for tool in READING_TOOLS]
        # It passes on only 10,000 characters of a hook's output, so the recap comes in two halves.
        commands = (shell_command("hook", "claude", half) for half in ("words", "standing"))
        hooks = [{"type": "command", "command": one, "timeout": HOOK_SECONDS} for one in commands]
        after_compaction = {"matcher": "compact", "hooks": hooks}
        return [
            _Tools(("tools",), paths.state_file(), ("mcpServers", SERVER)),
            JsonElements(("permissions",), settings, ("permissions", "allow"), allowed),
            JsonElements(("recap",), settings, ("hooks", "SessionStart"), [after_compaction]),
            JsonElements(("restores",), settings, ("hooks", _PROMPT), [_appending(True)]),
            JsonElements(("mid-turn",), settings, ("hooks", "PostToolBatch"), [_appending(False)]),
            _StatusLine(("status line",), settings, ("statusLine",)),
            *(
                OwnFile(
                    ("steering",) if name == mod.MODULE else (),
                    mod.installed_folder() / name,
                    text.splitlines(),
                )
                for name, text in mod.files(extension_options()).items()
            ),
        ]

    def obstacle(self, feature: Feature) -> str:
        if feature == "steering":
            return mod.obstacle(shutil.which("claude"))
        settings = read_json(paths.settings_file())
        if feature not in ("recap", "status line", *APPENDING):
            return ""
        if settings.get("disableAllHooks"):
            return "disableAllHooks is set in its settings"
        local = paths.managed_folder().glob("**/*.json")
        managed = map(read_json, [*local, paths.home() / "remote-settings.json"])
        if any(one.get("disableAllHooks") or one.get("allowManagedHooksOnly") for one in managed):
            return "ask your administrator, who allows no hooks of a user's"
        return ""

    def appends(self) -> bool:
        is_there = has_appending_hook(read_json(paths.settings_file()), _PROMPT)
        return is_there and not self.obstacle("restores")


def _appending(at_prompt: bool) -> Json:
    """Each command ends in a numbered comment, since Claude Code runs equal commands only once."""
    commands = (
        f"{append_command('claude', confirms=at_prompt and nth == 1)} # {nth}"
        for nth in range(1, _APPENDING_HOOKS + 1)
    )
    return {"hooks": [{"type": "command", "command": c, "timeout": HOOK_SECONDS} for c in commands]}


@dataclass(frozen=True)
class _Tools(JsonAddition):
    def insertion(self, settings: str) -> Insertion:
        refuse_if_taken(self.value_in(settings) is not None)
        return json_edits.setting(settings, self.keys, tool_server())

    def _without_ours(self, settings: str, inserted: str, replaced: str) -> str:
        return self._without_value(settings)


@dataclass(frozen=True)
class _StatusLine(JsonAddition):
    """The shell runs the user's own command and then ours, so theirs never depends on us."""

    def insertion(self, settings: str) -> Insertion:
        ours = shell_command("statusline")
        if not (theirs := self._command(settings)):
            line = {"type": "command", "command": ours, "refreshInterval": _REFRESH_SECONDS}
            return json_edits.setting(settings, self.keys, line)
        if f"-m {PACKAGE} statusline" in theirs or "recall-tui statusline" in theirs:
            return Insertion(0, "")
        feed = """printf '%s\\n' "$recall_input" |"""
        both = (
            f"recall_input=$(cat); recall_line=$({feed} eval {shlex.quote(theirs)}); "
            f"""[ -z "$recall_line" ] || printf '%s\\n' "$recall_line"; {feed} {ours}"""
        )
        return json_edits.setting(settings, (*self.keys, "command"), both)

    def _without_ours(self, settings: str, inserted: str, replaced: str) -> str:
        command = self._command(settings)
        if json.dumps(command) not in inserted:
            if f"-m {PACKAGE} statusline" in command:
                raise self._edited()
            return settings
        keys = (*self.keys, "command") if replaced.startswith('"') else self.keys
        if replaced and (span := json_edits.find(settings, keys)):
            return settings[: span.start] + replaced + settings[span.end :]
        return self._without_value(settings)

    def _command(self, settings: str) -> str:
        return text_of(object_of(self.value_in(settings)).get("command"))
