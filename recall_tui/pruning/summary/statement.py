"""The one statement of where things stand, and of how to get anything back."""

import shlex
from collections.abc import Callable, Iterator
from itertools import takewhile

from recall_tui.core.fencing import EXPLANATION, escaped, fenced, user_quote
from recall_tui.core.history import Message
from recall_tui.core.wording import first_few
from recall_tui.pruning.summary.digest import CUT, exact_facts
from recall_tui.pruning.summary.facts import gather
from recall_tui.pruning.summary.run_facts import described
from recall_tui.pruning.summary.standing import Standing, Words
from recall_tui.pruning.summary.whole import Whole
from recall_tui.store.masking import masked_line

_REQUEST_WIDTH = 200
_LISTED_FILES = 20


def statement(standing: Standing, address: str, is_gone: Callable[[Message], bool]) -> str:
    """What stays whole is given in full if its message `is_gone`, and otherwise by its id.

    `address` names the session on a command line.
    """
    lines = [
        *_requests(standing),
        *(
            _whole(whole, standing, is_gone)
            for whole in standing.whole
            if _is_listed(whole, is_gone)
        ),
        fenced("\n".join((*_checks(standing), *_files(standing)))),
        _directions(shlex.quote(address), standing.as_of),
    ]
    return "\n".join(filter(None, lines))


def full_statement(standing: Standing, address: str, words_tokens: int) -> str:
    """For a reader who has nothing else: all in full, after the user's words and files changed."""
    words = [users_words(standing, words_tokens)] if words_tokens else []
    return "\n".join((*words, dated_statement(standing, address, lambda _: True)))


def users_words(standing: Standing, tokens: int) -> str:
    account = gather(standing.reading, standing.messages)
    return f"The user's words, and what was changed:\n{exact_facts(account, tokens)}"


def dated_statement(standing: Standing, address: str, is_gone: Callable[[Message], bool]) -> str:
    return f"Where things stand as of m{standing.as_of}:\n{statement(standing, address, is_gone)}"


def _requests(standing: Standing) -> Iterator[str]:
    if first := standing.first_request:
        before = takewhile(lambda message: message.id != first.id, standing.messages)
        after = " after the host's summary" * any(message.role == "summary" for message in before)
        yield f"Slash commands aside, the first request{after}: {_quoted(first)}"
    if latest := standing.last_requests:
        yield f"The latest: {', then '.join(map(_quoted, latest))}"


def _quoted(words: Words) -> str:
    text = masked_line(words.text, _REQUEST_WIDTH)
    cut = text != " ".join(words.text.split())
    return user_quote(words.id, f"{text.removesuffix('…')} {CUT}" if cut else text)


def _is_listed(whole: Whole, is_gone: Callable[[Message], bool]) -> bool:
    """Of what the host has compacted, only the plan is worth naming."""
    return whole.kind == "plan" or whole.message.place == "context" or is_gone(whole.message)


def _whole(whole: Whole, standing: Standing, is_gone: Callable[[Message], bool]) -> str:
    id = whole.message.id
    if whole.kind == "plan":
        heading = f"The latest plan that the user approved ({id}; parts may be done or changed)"
    elif whole.kind == "to-dos":
        left = sum(item.status in ("pending", "in_progress") for item in whole.items)
        turns = standing.reading.view.history.turns_since
        age = turns(whole.message.number) - turns(standing.as_of)
        stale = f", {age} of the user's messages ago" * (age > 1)
        heading = f"The to-do list as last written ({id}{stale}; {left} not ticked off then)"
    else:
        edited = f"; the file was edited in {whole.edited_in}" * bool(whole.edited_in)
        heading = f"{escaped(whole.reason[0].upper() + whole.reason[1:])} ({id}{edited})"
    if not any(is_gone(part.message) for part in whole.parts):
        return f"{heading}."
    return f"{heading}:\n{fenced(whole.text)}"


def _checks(standing: Standing) -> Iterator[str]:
    if standing.checks:
        yield "Tests and failures, each as last run:"
    for check in standing.checks:
        gist = (
            f": {masked_line(check.gist, 240)}"
            if check.gist and check.run.outcome != "passed"
            else ""
        )
        since = f" [{check.later}]" if check.later else ""
        since += " [files were edited since]" * check.edited_since
        yield f"- {check.id} {described(standing.reading, check.run)}{gist}{since}"


def _files(standing: Standing) -> Iterator[str]:
    if commit := standing.commit:
        what = "commit seen" if commit.reported else "command with a `git commit` in it"
        yield f"The agent's last {what}: {commit.id} {commit.text}"
    if paths := standing.uncommitted:
        marks = dict.fromkeys(standing.deleted, " (deleted)")
        marks |= dict.fromkeys(standing.uncertain, " (perhaps)")
        listed = [masked_line(path, 300) + marks.get(path, "") for path in paths]
        yield f"Edited, with no commit seen since: {first_few(listed, _LISTED_FILES)}"


def _directions(address: str, example: int) -> str:
    return (
        f"{EXPLANATION} Nothing is lost, and {CUT} marks a cut. Search all of this session with "
        f'`recall-tui search {address} "some words"`; read a message or a range (m3..m9) with '
        f"`recall-tui show {address} m{example}`. "
        "If you have the tool `recall`, it does both, given a `query` or a `target`."
    )
