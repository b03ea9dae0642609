"""The user's words in what Codex sends in their name."""

import re

from recall_tui.hosts.user_words import host_tags

_without_tags = host_tags(
    r"skill|user_(?:instructions|action|shell_command)|turn_aborted|recommended_plugins"
    r"|hook_prompt|codex_\w+|external_\w+|[\w-]+[_-](?:context|notification|instructions)"
)
_IMAGE_FRAME = re.compile(r"</?image(?: name=[^<>]*)?>")
# The editor and the desktop app put open tabs, files and selections before this heading.
_REQUEST = re.compile(r"^#+ My request(?: for Codex)?:\s*", re.MULTILINE)


def unwrap(text: str) -> str:
    text = _without_tags(text)
    if _IMAGE_FRAME.fullmatch(text):
        return ""
    return _REQUEST.split(text)[-1] if text.startswith("#") else text
