"""Listing what looks like a credential, and destroying it."""

from collections.abc import Sequence
from functools import partial

from rich.text import Text

from recall_tui.core.errors import RecallError
from recall_tui.maintenance.redaction.places import Leak, Leaks, Place
from recall_tui.maintenance.redaction.redaction import ROTATE, Redaction
from recall_tui.tui.actions.registry import action
from recall_tui.tui.background import in_thread
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.questions import Choice, TextQuestion
from recall_tui.tui.dialogs.table import Column, RowAction, Table, TableSpec
from recall_tui.tui.text import MUTED, count
from recall_tui.tui.text_layout import Section


@action("Look", "asterisk", "Secrets")
async def secrets(controller: SessionController) -> None:
    """What looks like a credential; destroy it."""

    async def destroy(leak: Leak) -> Text | None:
        lines = leak.credential.value.replace("\\n", "\n").splitlines()
        return await _redact(controller, [one for one in lines if not one.startswith("-----")])

    def find() -> list[Leak]:
        leaks = Leaks.of(controller.session)
        unread[:] = leaks.unread
        if unread and not leaks.found:
            raise RecallError(_not_searched(unread))
        return leaks.found

    def where(leak: Leak) -> Text:
        return Text(" ".join(leak.ids) or ", ".join(one.path.name for one in leak.places), MUTED)

    unread: list[Place] = []
    spec = TableSpec[Leak](
        "Secrets",
        find,
        [
            Column("kind", lambda one: Text(one.credential.rule, "red"), 24),
            Column("value", lambda one: one.credential.masked, 24),
            Column("in", where),
        ],
        "Nothing looks like a credential. The rules miss some, such as plain passwords.",
        "go there",
        [RowAction("x", "redact", destroy)],
    )
    if (leak := await controller.ask(Table(spec))) and leak.ids:
        await controller.go_to(leak.ids[0])
    if unread:
        controller.status.say(_not_searched(unread), "yellow")


def _not_searched(places: Sequence[Place]) -> str:
    return f"{places[0].path.name} was {places[0].detail}"


@action("Session", "ctrl+x", "Redact")
async def redact(controller: SessionController) -> None:
    """Destroy a text for good, wherever it is."""
    advice = "Paste the text to destroy. You see every place before anything is changed."
    text = await controller.ask(TextQuestion("Redact", advice, "find it", hidden=True))
    if text and (done := await _redact(controller, [text])):
        controller.status.say(done)


async def _redact(controller: SessionController, texts: Sequence[str]) -> Text | None:
    session = controller.session
    with await controller.run_exclusive(
        lambda: Redaction(session, texts), "Searching"
    ) as redaction:
        survey = redaction.survey
        if not survey.places:
            unread = [place for place in survey.left if not place.searched]
            raise RecallError(
                _not_searched(unread) if unread else "this session does not have that text"
            )
        await in_thread(redaction.refuse_if_live)
        heading = Text(f"It is in {count(len(survey.places), 'place')}.", "yellow")
        if not await controller.ask(
            _places("Redact", heading, survey.places, survey.left, "go on")
        ):
            return None
        says = [Text("Destroy it for good? There is no undo.", "bold red")]
        if not await controller.ask(Choice("Redact", says, {"y": "destroy it"})):
            return None
        left = await controller.run_exclusive(redaction.apply, "Redacting")
    if left:
        await controller.ask(_places("Redacted", Text(ROTATE, "yellow"), (), left, ""))
    return Text.assemble(("✓ destroyed. ", "green"), (ROTATE, "yellow"))


def _places(
    heading: str, summary: Text, cleaned: Sequence[Place], left: Sequence[Place], enter: str
) -> Table[Place]:
    def fate(place: Place) -> Text:
        return Text("left", "yellow") if place in left else Text("destroy", "red")

    def about(place: Place) -> list[Section]:
        return [Section(f"{place.path}\n{place.detail}")]

    columns = [
        Column[Place]("", fate, 7),
        Column[Place]("what", lambda one: one.kind, 16),
        Column[Place]("where", lambda one: str(one.path), path=True),
    ]
    return Table(
        TableSpec[Place](
            heading, lambda: [*cleaned, *left], columns, "", enter,
            summary=lambda _: summary, preview=lambda one: partial(about, one),
        )
    )  # fmt: skip
