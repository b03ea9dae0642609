"""secrets and redact."""

import shlex
import sys
from collections.abc import Sequence
from functools import partial
from itertools import groupby

import click

from recall_tui.cli.common import (
    complete_path,
    json_option,
    opened_without_title,
    say,
    say_json,
    session_argument,
    warn,
)
from recall_tui.core.errors import RecallError
from recall_tui.core.wording import counted, first_few
from recall_tui.maintenance.redaction.places import Leak, Leaks, Place
from recall_tui.maintenance.redaction.redaction import ROTATE, Redaction
from recall_tui.store.home import Home

_LISTED = 8


@click.command()
@click.argument("session", required=False, shell_complete=complete_path)
@json_option
def secrets(session: str | None, as_json: bool) -> None:
    """List what looks like a credential, masked.

    It searches every place that `redact` cleans; with no SESSION, those of every session.

    Example: recall-tui secrets latest
    """
    leaks = Leaks.of(opened_without_title(session)) if session else Leaks.everywhere(Home.locate())
    if as_json:
        missed = {"unread": leaks.unread} if leaks.unread else {}
        say_json({"secrets": list(map(_described, leaks.found)), **missed})
    else:
        _say_leaks(leaks, session)
    _fail_if_unread(leaks.unread)


def _described(leak: Leak) -> dict[str, object]:
    elsewhere = {"places": leak.places} if leak.places else {}
    credential = leak.credential
    return {"rule": credential.rule, "masked": credential.masked, "ids": leak.ids, **elsewhere}


def _say_leaks(leaks: Leaks, session: str | None) -> None:
    for leak in leaks.found:
        credential = leak.credential
        say(f"{credential.rule:24} {credential.masked:24} {first_few(leak.ids, _LISTED)}".rstrip())
        _say_places("", leak.places)
    if leaks.found:
        name = shlex.quote(session or "SESSION")
        say(
            f"`recall-tui show {name} MESSAGE` prints a message, and `recall-tui redact {name}` "
            "destroys the texts on its standard input."
        )
    elif not leaks.unread:
        say("Nothing looks like a credential. The rules miss some, such as plain passwords.")
    _say_places("Could not be read:", leaks.unread)


def _fail_if_unread(places: Sequence[Place]) -> None:
    if missed := [place for place in places if not place.searched]:
        warn(f"{counted(len(missed), 'place')} could not be searched; the first: {missed[0].path}")
        click.get_current_context().exit(1)


@click.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
@session_argument
@click.option("--yes", is_flag=True, help="Destroy without asking.")
@json_option
@click.pass_context
def redact(ctx: click.Context, session: str, yes: bool, as_json: bool) -> None:
    """Destroy the texts given on standard input, for good.

    Give one a line. It lists every place, and asks; with no terminal and no --yes, it only lists.

    Example: recall-tui redact latest < leaked.txt
    """
    if ctx.args:  # not quoted, as they may be the secret
        raise click.UsageError(
            "Give the texts on standard input: arguments stay in a shell's history."
        )
    with opened_without_title(session) as found, Redaction(found, _read_texts()) as redaction:
        survey = redaction.survey
        if survey.places:
            redaction.refuse_if_live()
        if not as_json:
            _say_places("To be destroyed in:", survey.places)
            _say_places("Left as they are:", survey.left if not (yes and survey.places) else ())
        agreed = bool(survey.places) and (yes or (not as_json and _asks()))
        left = redaction.apply() if agreed else survey.left
    if as_json:
        say_json({"places": survey.places, "left": left, "redacted": agreed, "advice": ROTATE})
    elif agreed:
        say(f"Destroyed in {counted(len(survey.places), 'place')}.")
        _say_places("Left as they are:", left)
        say(ROTATE)
    elif survey.places:
        say(f"Nothing was changed. --yes destroys this for good.\n{ROTATE}")
    elif all(place.searched for place in left):
        say("This session has none of the texts.")
    _fail_if_unread(left)


def _read_texts() -> list[str]:
    if not sys.stdin.isatty():
        try:
            return sys.stdin.buffer.read().decode("utf-8-sig").splitlines()
        except UnicodeError:
            raise RecallError("standard input is not UTF-8") from None
    warn("paste each text and press Enter; it is not shown. An empty line ends the list")
    ask = partial(click.prompt, "Text", "", hide_input=True, show_default=False, err=True)
    return list(iter(ask, ""))


def _asks() -> bool:
    """Standard input has brought the texts, so the answer comes from the terminal itself."""
    if not sys.stdout.isatty():
        return False
    try:
        with open("/dev/tty") as terminal:
            click.echo("Destroy this for good? There is no undo. [y/N] ", nl=False)
            return terminal.readline().strip().lower() in ("y", "yes")
    except OSError:
        return False


def _say_places(heading: str, places: Sequence[Place]) -> None:
    if places and heading:
        say(heading)
    for (kind, detail), group in groupby(places, lambda place: (place.kind, place.detail)):
        paths = [str(place.path) for place in group]
        if kind == "blob" and len(paths) > _LISTED:
            paths[_LISTED:] = [f"and {len(paths) - _LISTED} more, which --json lists"]
        for path in paths:
            say(f"  {kind:16} {path}: {detail}" if detail else f"  {kind:16} {path}")
