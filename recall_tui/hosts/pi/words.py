"""The user's words in what pi sends in their name."""

import re

from recall_tui.hosts.user_words import host_tags

# `/skill:name` and `@file` are replaced by the skill's and the file's text.
_without_tags = host_tags("skill|file")
_SKILL = re.compile(r'<skill name="([^"]+)"')


def unwrap(text: str) -> str:
    skill = _SKILL.match(text)
    return _without_tags(text) or (f"/skill:{skill[1]}" if skill else "")
