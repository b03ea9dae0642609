"""Whether a shell command or a script may have changed a file, although it shows no edit."""

import re
from collections.abc import Iterator

from recall_tui.hosts.calls import shell_programs
from recall_tui.hosts.calls.shell_steps import Command, steps_of

# A command with none of these bytes is not worth parsing for `sweeping_program`.
SWEEPING_HINT = re.compile(
    rb"fmt|format|fix|prettier|black|isort|sed -i|perl -|\.(?:py|sh|[mc]?js|rb|pl)\b"
    rb"|git (?:checkout|switch|stash|reset|restore|pull|merge|rebase|apply|cherry-pick|revert)"
)
_WRITES = re.compile(
    r"(?i)write|\.dump\(|rename|unlink|remove|copy|apply_patch|open\([^)]*['\"][wa]b?\+?['\"]"
    r"|\b(?:sed|perl|ruby) -\w*i|\b(?:mv|cp|rm|tee|patch) |[^=>2-]> *[\"'$\w./]"
)
_LOOKS = re.compile(
    r"(?:e?grep|rg|ag|cat|nl|head|tail|wc|ls|stat|file|diff|cmp|test|\[|echo|printf|jq|awk|cut"
    r"|sort|od|xxd|\w*sum|gh|curl|mypy|pyright|tsc|flake8|pylint|shellcheck|go (?:vet|build|run)"
    r"|sed(?!.* (?:-\w*i|--in-place))|find(?!.* -(?:exec|delete))|(?:eslint|ruff check)(?!.*--fix)"
    r"|git (?:-[Cc] \S+ |--no-pager )*(?:add|diff|show|log|status|grep|blame|commit|ls-\w+))(?: |$)"
)
_INTERPRETER = re.compile(r"(?:\S*/)?(?:python[\d.]*|node|bun|deno|ruby|perl|(?:ba|z)?sh)")
_SCRIPT = re.compile(r"\S+\.(?:py|sh|[mc]?js|rb|pl)")
_LAUNCHER = re.compile(r"^(?:\w+=\S* |(?:npx|bunx|(?:uv|poetry) run|(?:pnpm|mise) exec)(?: --)? )*")
_DRY_RUN = re.compile(r"--(?:check|dry-run|diff|help)\b|[:_-]check\b")
_NAMED_FILE = re.compile(r" [^\s*]*\w\.[a-z]{1,4}(?: |$)")
# Programs that rewrite whichever files they find, with the endings of those files.
_SWEEPERS = {
    re.compile(r"cargo(?: \+\S+)? (?:fmt|fix|clippy(?=.* --fix))"): (".rs",),
    re.compile(r"go fmt|go(?:fmt|imports)(?=.* -w)"): (".go",),
    re.compile(r"ruff (?:format|check(?=.* --fix))|black|isort"): (".py", ".pyi"),
    re.compile(r"(?:prettier|eslint|biome)(?=.* --(?:write|fix))|sed -i|perl -\w*i"): ("",),
    re.compile(r"(?:npm|pnpm|yarn|bun|mise|make|just)(?: run)? \S*(?:fmt|format|fix)\S*"): ("",),
    re.compile(
        r"git (?:(?:checkout|switch)(?!(?: -q)? -[bc] \S+$)|stash(?! list| show)|reset --hard"
        r"|restore(?! --staged)|pull|merge(?!-)|rebase|apply|cherry-pick|revert)"
    ): ("",),
}


def names(text: str, name: str) -> bool:
    """Whether the text has this name whole, and not as a piece of a longer one."""
    return name in text and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?!\w|[.-]\w)", text))


def code_may_write(code: str, name: str) -> bool:
    return names(code, name) and bool(_WRITES.search(code))


def command_may_write(script: str, name: str) -> bool:
    """Whether the script gives a file of this name to something that is not known only to read."""
    if not names(script, name):
        return False
    commands = list(_commands(script))
    return any(_may_write(one, name) for one in commands) if commands else True


def sweeping_program(script: str, path: str) -> str:
    """What in the script may rewrite this file without naming it: a formatter, Git, a script."""
    for command in _commands(script):
        line = _LAUNCHER.sub("", command.text, count=1)
        if _DRY_RUN.search(line) or shell_programs.is_test(command):
            continue
        for pattern, endings in _SWEEPERS.items():
            found = pattern.match(line) if path.endswith(endings) else None
            if found and (not _NAMED_FILE.search(line) or found[0] == "git apply"):
                return found[0]
        program, *words = line.split() or [""]
        run = next(iter(words), "") if _INTERPRETER.fullmatch(program) else program
        if _SCRIPT.fullmatch(run) and not names(run, path.rpartition("/")[2]):
            return run
    return ""


def _commands(script: str) -> Iterator[Command]:
    return (command for step in steps_of(script) or () for command in step.commands)


def _may_write(command: Command, name: str) -> bool:
    if any(how in (">", ">>", "&>") and names(to or "", name) for how, to in command.redirects):
        return True
    line = _LAUNCHER.sub("", command.text, count=1)
    code = f"{line}\n{command.heredoc or ''}"
    if not names(code, name) or _LOOKS.match(line) or shell_programs.is_test(command):
        return False
    if command.words[0] is None:  # a loop or a condition
        return code_may_write(code, name)
    program, *words = line.split() or [""]
    if _INTERPRETER.fullmatch(program):
        program = next(iter(words), "-")
        if program.startswith("-"):  # the code is in the command
            return code_may_write(code, name)
    return not (names(program, name) or _DRY_RUN.search(line))
