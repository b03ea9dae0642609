"""The user's words in what Claude Code sends in their name."""

import re

from recall_tui.hosts.user_words import host_tags

_without_tags = host_tags(
    r"system-reminder|(?:ide_|local-command-|command-|bash-|task-|teammate-|mcp-)[\w-]+"
    r"|[\w-]+-(?:hook|notification|message|reminder|event|context)|user-memory-input"
    r"|channel|tick|fork-boilerplate|persisted-output|scheduled-task"
)
_COMMAND = re.compile(r"<command-name>/?(.*?)</command-name>")
_ARGUMENTS = re.compile(r"<command-args>(.*?)</command-args>", re.DOTALL)
_MID_TURN = re.compile(
    r"(?:<system-reminder>\s*)?The user sent (?:a new message while you were working|the following"
    r" message):\n(.*?)(?:\n\n(?:IMPORTANT: After completing|Please address this message).*)?"
    r"(?:\s*</system-reminder>)?\s*\Z",
    re.DOTALL,
)
_PLAN_FOOTER = "\n\nIf you need specific details from before exiting plan mode"
_SETTING_WORDS = 2  # as in `/model opus`


def unwrap(text: str) -> str:
    text = text.strip()
    if queued := _MID_TURN.match(text):
        return queued[1].strip()
    if text.startswith("<command-") and (name := _COMMAND.search(text)):
        arguments = found[1].strip() if (found := _ARGUMENTS.search(text)) else ""
        # A command that prompts the model opens with its message. The others steer the host.
        prompts = text.startswith("<command-message>") or len(arguments.split()) > _SETTING_WORDS
        return f"/{name[1]} {arguments}".strip() if prompts else ""
    text = _without_tags(text)
    if text.startswith("[Request interrupted"):
        return ""
    return text.partition(_PLAN_FOOTER)[0].strip()
