"""What our own code adds below a model's summary: the exact facts that models drop."""

from collections.abc import Sequence

from recall_tui.core.actions import Edit, Run
from recall_tui.core.content import Passage
from recall_tui.core.tokens import estimate
from recall_tui.summary.sentences import clip

_USER_WIDTHS = (2000, 1000, 600, 400, 250, 150, 80)  # characters of each message
_LISTED = (30, 30, 30, 20, 12, 8, 4)


def appendix(passages: Sequence[Passage], tokens: int) -> str:
    """The user's words, the files changed, the commits and the last tests, within `tokens`."""
    for width, most in zip(_USER_WIDTHS, _LISTED, strict=True):
        said, facts = _said(passages, width), _facts(passages, most)
        if estimate(text := "\n".join((*said, *facts))) <= tokens:
            return text
    return next((text for text in map("\n".join, (said, facts)) if estimate(text) <= tokens), "")


def _said(passages: Sequence[Passage], width: int) -> list[str]:
    return _section(
        "The user's words", [f'{_id(p)}: "{clip(p.said, width)}"' for p in passages if p.said]
    )


def _facts(passages: Sequence[Passage], most: int) -> list[str]:
    files: dict[str, str] = {}
    tests: dict[tuple[str, str], str] = {}
    commits = []
    for passage in passages:
        if passage.kind != "output" or not (meaning := passage.meaning):
            continue
        for edit in meaning.of(Edit) if meaning.done else ():
            files.pop(edit.path, None)
            files[edit.path] = (
                f"{edit.path} ({'deleted, ' * (edit.kind == 'delete')}{_id(passage)})"
            )
        for run in meaning.of(Run):
            line = f"`{clip(run.command, 120)}` {run.outcome} ({_id(passage)})"
            if run.is_commit and run.outcome == "passed":
                commits.append(line)
            elif run.is_test and run.outcome != "unknown":
                tests.pop((run.folder, run.command), None)
                tests[run.folder, run.command] = line
    return [
        *_section("Files changed", list(files.values()), most),
        *_section("Commits", commits, most // 4),
        *_section("Tests, as last run", list(tests.values()), most // 4),
    ]


def _section(heading: str, items: list[str], most: int | None = None) -> list[str]:
    if most is not None and len(items) > most:
        heading, items = f"{heading} (the last {most} of {len(items)})", items[-most:]
    return [f"{heading}:", *(f"- {item}" for item in items)] if items else []


def _id(passage: Passage) -> str:
    return passage.id.partition(".")[0]
