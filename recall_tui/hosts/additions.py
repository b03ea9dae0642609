"""What hosts add to a conversation: instructions, skills, goals, and notes around a tool's output.

Hosts read each other's files and copy each other's forms, so these hold for all of them.
"""

import re

INSTRUCTION_FILES = frozenset({
    "AGENTS.md", "AGENTS.local.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md",
    "GEMINI.md", "SKILL.md",
})  # fmt: skip

_ATTACHED_FILE = re.compile(r"Contents of (\S+\.md)|# (\S+\.md) instructions(?: for (\S+))?")
_ATTACHED_SKILL = re.compile(r'\s*<skill(?: name="|>\s*<name>)([^"<]+)')
_GOAL = re.compile(
    r'\s*<(?:codex_internal_context source="goal"|goal_context)>'
    r".*?<(\w*objective)>(.*?)</\1>",
    re.DOTALL,
)
_HEADING_CHARS = 300
# Codex's header, which a script repeats when it prints a command's whole result.
_HEADER = re.compile(
    r"\A(?:(?:Chunk ID:|Wall time:|Exit code:|Process \w+|Original token count:).*\n)+Output:\n"
)
_NO_OUTPUT = re.compile(r"\s*\((?:\w+ completed with )?no (?:output|content)\)\s*")
_FOOTER = re.compile(r"\n(?:<system-reminder>|Shell cwd was reset)")
_FOOTER_CHARS = 2000


def is_instruction_file(path: str) -> bool:
    return path.replace("\\", "/").rpartition("/")[2] in INSTRUCTION_FILES


def attached_instructions(message: str) -> str:
    """The path of the instruction file that a host has sent as this message, if it is one."""
    found = _ATTACHED_FILE.search(message, 0, _HEADING_CHARS)
    path = found[1] or "/".join(filter(None, (found[3], found[2]))) if found else ""
    return path if is_instruction_file(path) else ""


def attached_skill(message: str) -> str:
    """The name of the skill that a host has sent as this message, if it is one."""
    found = _ATTACHED_SKILL.match(message, 0, _HEADING_CHARS)
    return found[1] if found else ""


def attached_goal(message: str) -> str:
    """The objective, if this message is how a host keeps its agent to a `/goal`."""
    found = _GOAL.match(message)
    return found[2].strip() if found else ""


def without_host_notes(output: str) -> str:
    output = _HEADER.sub("", output, count=1)
    if _NO_OUTPUT.fullmatch(output):
        return ""
    footer = _FOOTER.search(output, max(0, len(output) - _FOOTER_CHARS))
    return output[: footer.start()] if footer else output
