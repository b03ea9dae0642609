"""The one statement of where things stand, and of how to get anything back."""

import re
import shlex
from collections.abc import Callable, Collection, Iterator
from typing import Literal

from recall_tui.core import fencing
from recall_tui.core.fencing import EXPLANATION, escaped, fenced, user_quote
from recall_tui.core.messages import Message
from recall_tui.core.titles import preamble_length
from recall_tui.core.wording import first_few
from recall_tui.pruning.summary.digest import CUT, exact_facts
from recall_tui.pruning.summary.facts import gather
from recall_tui.pruning.summary.ledger import CommitEntry, EditEntry
from recall_tui.pruning.summary.run_facts import described
from recall_tui.pruning.summary.standing import Standing, Words
from recall_tui.pruning.summary.verbatim import VerbatimText
from recall_tui.store.masking import masked_line
from recall_tui.transcript.events import Commit

_REQUEST_WIDTH = 200
_LISTED_FILES = 20
_LISTED_STEPS = 4
_BRANCH = re.compile(r"\A\[[^\]]+ (?=[0-9a-f]{7,40}\])")  # in Git's line on a commit

Half = Literal["words", "standing"]
HALVES: tuple[Half, ...] = ("words", "standing")

RECAP_OPENING = "<recall-recap>"
RECAP_CLOSING = "</recall-recap>"
_SOURCE = "From recall-tui, which has all that the summary replaced. This note needs no answer."
MOST_CHARS = 9500  # of each half; a host cuts a hook's output at 10,000
_WORDS_TOKENS = 2400


def statement(standing: Standing, address: str, is_gone: Callable[[Message], bool]) -> str:
    """What stays whole is given in full if its message `is_gone`, and otherwise by its id.

    `address` names the session on a command line.
    """
    facts = (*_checks(standing), *_commits(standing), *_files(standing), *_overtaken(standing))
    lines = [
        *_requests(standing),
        *(
            _verbatim(kept, standing, is_gone)
            for kept in standing.verbatim
            if _is_listed(kept, is_gone)
        ),
        _idle_skills(standing),
        fenced("\n".join(facts)),
        _directions(shlex.quote(address), standing),
    ]
    return "\n".join(filter(None, lines))


def full_statement(standing: Standing, address: str, words_tokens: int) -> str:
    """For a reader who has nothing else: all in full, after the user's words and files changed."""
    words = [users_words(standing, words_tokens)] if words_tokens else []
    return "\n".join((*words, dated_statement(standing, address, lambda _: True)))


def users_words(standing: Standing, tokens: int) -> str:
    sections = []
    for prefix, one in (*standing.inherited, ("", standing)):
        facts = exact_facts(
            gather(one.reading, one.messages), tokens // (len(standing.inherited) + 1)
        )
        when = " since the fork" if _is_fork(standing) else ""
        if prefix:
            when = f" before the fork (to read one of these, put `{prefix}` before its id)"
        sections.append(f"The user's words, and what was changed{when}:\n{facts}")
    return "\n".join(sections)


def _is_fork(standing: Standing) -> bool:
    """Whether its earlier messages are in another session's file."""
    return standing.reading.view.history.about.base is not None


def dated_statement(standing: Standing, address: str, is_gone: Callable[[Message], bool]) -> str:
    return f"Where things stand as of m{standing.as_of}:\n{statement(standing, address, is_gone)}"


def _requests(standing: Standing) -> Iterator[str]:
    for prefix, one in (*standing.inherited[:1], ("", standing)):
        if not (first := one.first_request):
            continue
        if _is_fork(one):
            yield f"After a fork, the work went on with: {prefix}{_quoted(first)}"
            continue
        before = one.messages[: [message.id for message in one.messages].index(first.id)]
        compacted = any(message.role == "summary" for message in before)
        after = " after the host's summary" if compacted else ""
        yield f"Slash commands aside, the first request{after}: {prefix}{_quoted(first)}"
    if latest := standing.last_requests:
        yield f"The latest: {', then '.join(map(_quoted, latest))}"


def _quoted(words: Words) -> str:
    own = words.text[preamble_length(words.text) :]
    text = masked_line(own, _REQUEST_WIDTH)
    if text != " ".join(own.split()):
        text = f"{text.removesuffix('…')} {CUT}"
    return user_quote(words.id, text if own == words.text else f"{CUT} {text}")


def _is_listed(kept: VerbatimText, is_gone: Callable[[Message], bool]) -> bool:
    """Of what the host has compacted, only the goal and the plan are worth naming."""
    return kept.kind in ("goal", "plan") or kept.message.place == "context" or is_gone(kept.message)


def _verbatim(kept: VerbatimText, standing: Standing, is_gone: Callable[[Message], bool]) -> str:
    id = kept.message.id
    if kept.kind == "plan":
        heading = f"The latest plan that the user approved ({id}; parts may be done or changed)"
    elif kept.kind == "goal":
        heading = f"The goal that the session was last set ({id}; it may have been reached)"
    elif kept.kind == "to-dos":
        left = sum(item.status in ("pending", "in_progress") for item in kept.items)
        turns = standing.reading.view.history.turns_since
        age = turns(kept.message.number) - turns(standing.as_of)
        stale = f", {age} of the user's messages ago" if age > 1 else ""
        heading = f"The to-do list as last written ({id}{stale}; {left} not ticked off then)"
    else:
        edited = f"; the file was edited in {kept.edited_in}" if kept.edited_in else ""
        heading = f"{escaped(kept.reason[0].upper() + kept.reason[1:])} ({id}{edited})"
    if not any(is_gone(part.message) for part in kept.parts):
        return f"{heading}."
    return f"{heading}:\n{fenced(kept.text)}"


def _idle_skills(standing: Standing) -> str:
    named = (f"{escaped(skill.name)} ({skill.message.id})" for skill in standing.idle_skills)
    if not (listed := ", ".join(named)):
        return ""
    return f"Skills used earlier: {listed}. To use one again, load it anew or show its message."


def _checks(standing: Standing) -> Iterator[str]:
    if standing.checks:
        yield "Tests and failures, each as last run:"
    for check in standing.checks:
        since = " [files were edited since]" if check.edited_since else ""
        yield f"- {check.id} {described(standing.reading, check.run, check.gist)}{since}"


def _commits(standing: Standing) -> Iterator[str]:
    change = standing.ledger.branch_change
    for commit in standing.ledger.commits[-1:]:
        if isinstance(commit.event, Commit) and (line := masked_line(commit.event.line, 200)):
            what, text = "commit seen", _BRANCH.sub("[", line) if change else line
        else:
            what = "command with a `git commit` in it"
            text = described(standing.reading, commit.event.run)
        later = f" [{commit.later}]" if commit.later else ""
        yield f"The agent's last {what}: m{commit.number} {text}{later}"
    if change:
        event, step = change
        failed = " (the command failed)" if event.run.outcome == "failed" else ""
        text = f"{event.message.id} `{masked_line(step, 120)}`{failed}"
        yield f"The last command seen to change the branch: {text}"
    for request in standing.pull_requests:
        yield f"Pull request opened, and not seen merged or closed: {request.id} {request.text}"


def _files(standing: Standing) -> Iterator[str]:
    listed = []
    for path, edits in standing.uncommitted.items():
        marks = [] if any(edit.is_certain for edit in edits) else ["perhaps"]
        marks += ["deleted"] if edits[0].event.edit.kind == "delete" else []
        listed.append(masked_line(path, 300) + (f" ({' '.join(marks)})" if marks else ""))
    if listed:
        yield f"Edited, with no commit seen since: {first_few(listed, _LISTED_FILES)}"


def _overtaken(standing: Standing) -> Iterator[str]:
    """A block is never written again, so it may tell of work that a later one takes back."""
    view, ledger = standing.reading.view, standing.ledger
    found: dict[tuple[int, str], dict[str, None]] = {}
    entries: list[EditEntry | CommitEntry] = [e for e in ledger.edits if "reverted" in e.later]
    for entry in entries + ledger.commits[:-1]:
        block = view.block_around(entry.event.message)
        if not block or entry.overtaken_in <= block.last.number or entry.later in block.op.summary:
            continue
        name = f"m{entry.number}'s commit"
        if isinstance(entry, EditEntry):
            path = standing.reading.edited_file(entry.event.edit.path)
            name = f"{block.id}'s edits of {masked_line(path, 300)}"
        found.setdefault((entry.overtaken_in, entry.later), {})[name] = None
    for (_, later), names in sorted(found.items())[-_LISTED_STEPS:]:
        yield f"Since overtaken: {first_few(list(names), _LISTED_STEPS)} [{later}]"


def _directions(address: str, standing: Standing) -> str:
    kept = "Nothing is lost"
    if _is_fork(standing):
        kept = "What came before the fork has ids such as parent:m3, while its file lasts"
    return (
        f"{EXPLANATION} {kept}, and {CUT} marks a cut. Search all of this session with "
        f'`recall-tui search {address} "some words"`; read a message or a range (m3..m9) with '
        f"`recall-tui show {address} m{standing.as_of}`. "
        "If you have the tool `recall`, it does both, given a `query` or a `target`."
    )


def recap(
    standing: Standing, address: str, halves: Collection[Half], pinned: Callable[[int], str]
) -> str:
    """For an agent after a compaction: the user's words, the pins, and where things stand.

    `pinned` gives the pins in so many characters. They may take half, and what the rest leaves.
    """
    texts = [_fitted_words(standing)] if "words" in halves else []
    if "standing" in halves:
        pins = pinned(MOST_CHARS // 2)
        stated = _fitted_statement(standing, address, MOST_CHARS - length(pins))
        if pins and length(stated) < MOST_CHARS // 2:
            pins = pinned(MOST_CHARS - length(stated))
        texts += filter(None, (pins, stated))
    else:
        texts.append(EXPLANATION)
    return "\n".join((RECAP_OPENING, _SOURCE, *texts, RECAP_CLOSING))


def _fitted_words(standing: Standing) -> str:
    tokens = _WORDS_TOKENS
    while (size := length(text := users_words(standing, tokens))) > MOST_CHARS:
        tokens = int(0.95 * tokens * MOST_CHARS / size)
    return text


def _fitted_statement(standing: Standing, address: str, room: int) -> str:
    """What does not fit is given by its id: instructions first, then the plan."""
    order = {"goal": -1, "to-dos": 0, "plan": 1}
    texts = sorted(standing.verbatim, key=lambda one: (order.get(one.kind, 2), len(one.text)))
    for count in range(len(texts), -1, -1):
        in_full = {part.message for one in texts[:count] for part in one.parts}
        if length(text := dated_statement(standing, address, in_full.__contains__)) <= room:
            return text
    directions = text.rpartition("\n")[2]
    start = f"{text[: room // 2 - len(directions)]} {CUT}"
    if start.count(fencing.OPENING) > start.count(fencing.CLOSING):
        start += f"\n{fencing.CLOSING}"
    return f"{start}\n{directions}"


def length(text: str) -> int:
    """As JavaScript counts, in which hosts measure it."""
    return len(text.encode("utf-16-le", "replace")) // 2
