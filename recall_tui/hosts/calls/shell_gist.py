"""The gist of a shell command: what it does, without its set-up, headings and trimming filters."""

import re
from dataclasses import dataclass

from recall_tui.core.plain_text import script_title
from recall_tui.hosts.calls import shell_programs as programs
from recall_tui.hosts.calls.shell_steps import Command, Pipeline, steps_of

_LONGEST_SCRIPT = 20_000
_LONGEST_CHAIN = 48  # characters; of a longer one, the tests or the commit stand for the whole
_MOST_PLAIN_STEPS = 2
_DEEPEST = 3  # loops and subshells inside one another
_ASSIGNMENTS = re.compile(r"""(?:env )?(?:\w+=(?:"[^"]*"|'[^']*'|\$\([^)]*\)|[^\s"'])*+\s+)++""")
_SET_UP = re.compile(
    r"(?i:cd|pushd|popd|export|unset|set|source|\.|true|pwd|sleep|(?:set|push|pop)-location)"
    r"(?:\s|$)|\w+=|\$[\w:]+ ?=|[\w-]+ ?\(\) ?\{|#"
)
_HEADING = re.compile(r"(?i:echo|printf|write-host|write-output)\b|[\"']")
_TRIMMER = re.compile(r"(?i:head|tail|cat|tee|cut|select-object|out-\w+)\b")
_LOOP = re.compile(r"(?:for|while|until)\b.*?[;\n]\s*do\s(.*)\bdone\Z", re.DOTALL)
_GROUP = re.compile(r"[({](.*)[)}]\Z", re.DOTALL)
_INLINE_PROGRAM = re.compile(
    r"""([^"';\n]*?\b(?:python[\d.]*|node|ruby|perl|bun))(?: -[\w=-]+)* -[ce] ["'](.*)""", re.DOTALL
)
_MESSAGE = re.compile(
    r""" (?:-[a-z]*m|--message)[ =]?(?:"\$\(cat <<.*\n|@['"]\s*)?(?:"([^"\n]+)|'([^'\n]+)|(.+))"""
)
_STEP_END = re.compile(r"(?:;|&&|\n)\s*")


@dataclass(frozen=True, slots=True)
class Gist:
    text: str
    is_plain: bool  # a step or two, with no loop and no program given inline


def gist_of(script: str, depth: int = 0) -> Gist:
    steps = steps_of(script) if len(script) <= _LONGEST_SCRIPT else None
    if not steps:
        return _unparsed(script[:_LONGEST_SCRIPT])
    working = [step for step in steps if not _is_idle(step)]
    if not working:  # the work, if any, is inside an assignment or a heading
        texts = (_text(step.commands[0]) for step in steps if not _is_move(step))
        return Gist("; ".join(texts) or script, len(steps) == 1)
    gists = [_pipeline(step, depth) for step in working]
    chain = _chain(working, gists)
    commits = [at for at, step in enumerate(working) if programs.is_commit(step.commands[0])]
    main = commits or [at for at, step in enumerate(working) if programs.is_test(step.commands[0])]
    if main and len(chain) > _LONGEST_CHAIN:
        text = "; ".join(dict.fromkeys(gists[at].text for at in main))
        staging = all(gist.text.startswith("git add") for gist in gists[: main[0]])
        before, after = "" if staging else "… ", " …" if main[-1] + 1 < len(gists) else ""
        return Gist(before + text + after, bool(commits) or not before)
    return Gist(chain, len(gists) <= _MOST_PLAIN_STEPS and all(gist.is_plain for gist in gists))


def _unparsed(script: str) -> Gist:
    """Another shell's script, or a broken one. Only its opening set-up is told apart."""
    rest = script.strip()
    while (_SET_UP.match(rest) or _HEADING.match(rest)) and (end := _STEP_END.search(rest)):
        rest = rest[end.end() :]
    return Gist(rest or script, not _STEP_END.search(rest))


def _is_move(step: Pipeline) -> bool:
    return step.commands[0].words[0] in ("cd", "pushd", "Set-Location")


def _is_idle(step: Pipeline) -> bool:
    command = step.commands[0]
    prints = _HEADING.match(command.text) and len(step.commands) == 1 and not _target(command)
    return bool(prints or _SET_UP.match(_text(command)))


def _text(command: Command) -> str:
    """Without the variables that are set for it."""
    assigned = _ASSIGNMENTS.match(command.text) if command.words != [None] else None
    return command.text[assigned.end() :] if assigned else command.text


def _target(command: Command) -> str:
    """The file that its output goes to."""
    files = (file or "a file" for how, file in command.redirects if how in (">", ">>"))
    return next((file for file in files if file != "/dev/null"), "")


def _chain(steps: list[Pipeline], gists: list[Gist]) -> str:
    joints = ("; " if step.after in (";", "&") else f" {step.after} " for step in steps[1:])
    rest = (joint + gist.text for joint, gist in zip(joints, gists[1:], strict=True))
    return gists[0].text + "".join(rest)


def _pipeline(step: Pipeline, depth: int) -> Gist:
    commands = step.commands[:1] if programs.is_test(step.commands[0]) else step.commands.copy()
    while len(commands) > 1 and _TRIMMER.match(commands[-1].text):
        commands.pop()
    gists = [_command(command, depth) for command in commands]
    return Gist(" | ".join(gist.text for gist in gists), all(gist.is_plain for gist in gists))


def _command(command: Command, depth: int) -> Gist:
    text = _text(command).replace("\\\n", " ")
    if programs.is_commit(command) and (subject := _subject(command)):
        return Gist(
            f"git commit{' --amend' if '--amend' in command.words else ''}: {subject}", True
        )
    if command.words[0] in ("cat", "echo", "printf") and (file := _target(command)):
        return Gist(f"{'append to' if ('>>', file) in command.redirects else 'write'} {file}", True)
    if command.heredoc and command.words[0] != "cat":
        return Gist(f"{text.removesuffix(' -')} {script_title(command.heredoc)}", False)
    if inline := _INLINE_PROGRAM.match(text):
        code = inline[2][:-1].replace('\\"', '"')
        return Gist(f"{inline[1]} {script_title(code)}", False)
    if depth < _DEEPEST:
        match command.words:
            case ["bash" | "sh" | "zsh", "-c" | "-lc", str(script)]:
                return gist_of(script, depth + 1)
            case [None] if loop := _LOOP.match(text):
                return Gist(f"loop: {gist_of(loop[1], depth + 1).text}", False)
            case [None] if group := _GROUP.match(text):
                return gist_of(group[1], depth + 1)
    return Gist(text, command.words != [None])


def _subject(commit: Command) -> str:
    if message := _MESSAGE.search(commit.text):
        return message[1] or message[2] or message[3]
    return (commit.heredoc or "").strip().partition("\n")[0]
