"""The prune proposal: a budget to choose, rows to untick, and summaries to edit or rewrite."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.core.errors import RecallError
from recall_tui.core.fencing import unfenced
from recall_tui.core.terminal import printable
from recall_tui.pruning.plan.pins import pin_names
from recall_tui.pruning.policy import fills
from recall_tui.pruning.policy.proposals import (
    Preview,
    Proposal,
    ProposedChange,
    held_back,
    preview,
    propose,
)
from recall_tui.pruning.policy.summaries import rewriting_cost, write_summaries
from recall_tui.pruning.summary.summariser import Summary, Watch, WritingProgress
from recall_tui.pruning.writers import WritingCost, recipient_of
from recall_tui.session.costs import payback_of
from recall_tui.session.session import Session
from recall_tui.store.settings import Writer
from recall_tui.tui.background import Job, in_thread
from recall_tui.tui.dialogs import proposal_text as text
from recall_tui.tui.dialogs import questions
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog, key
from recall_tui.tui.dialogs.editor import SummaryEditor
from recall_tui.tui.dialogs.reports import ProgressDialog
from recall_tui.tui.text import MUTED, count, dotted, label, saving
from recall_tui.tui.text_layout import Section
from recall_tui.tui.timeline import watcher
from recall_tui.tui.timeline.checklist import Checklist
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.viewer import Viewer
from recall_tui.usage.prompt_cache import Payback

_TICK_COLUMNS = 5
_TALL = 30  # rows of the screen from which the facts have all the lines that they need


@dataclass(frozen=True, slots=True)
class Writers:
    """The dialog's way to the choice of who writes summaries."""

    current: Callable[[], tuple[Writer, str]]  # with a notice, if the digest has to stand in
    offer: Callable[[Callable[[], WritingCost]], Awaitable[object]]  # asks if it never has
    change: Callable[[WritingCost | None], Awaitable[object]]


class ProposalDialog(Dialog[list[ProposedChange]]):
    """A model's summaries are shown before they are accepted, so the figures are those staged."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *LIST_KEYS,
        key("enter", "accept"),
        key("space", "tick"),
        key("right,l,tab", "budget(1)"),
        key("left,h,shift+tab", "budget(-1)"),
        key("b", "own_budget"),
        key("a", "tick_all"),
        key("e", "edit"),
        key("r", "rewrite"),
        key("A", "writer"),
    ]

    def __init__(self, session: Session, changing: asyncio.Lock, writers: Writers) -> None:
        super().__init__("Prune", large=True)
        self._session, self._changing, self._writers = session, changing, writers
        self._tokens, self._revision = session.tokens(), session.revision
        self._usual = fills.usual_fills(self._tokens)
        self._fill = fills.first_fill(self._tokens)  # None takes only what is stale
        self._writer, self._notice = writers.current()
        self._checklist: Checklist | None = None
        self._edits: dict[str, str] = {}  # they return with any budget that has the same range
        self._columns = text.Columns.of([])
        self._effect: tuple[Preview, Payback | None] | None = None
        self._proposed = asyncio.Event()
        self._asking = asyncio.Lock()
        self.moving = self._list = RowList(self._draw_row)
        self._head = Canvas(self._draw_head)
        self._preview = Viewer(classes="preview")
        self._preview.styles.height = "30%"

    @property
    def proposal(self) -> Proposal | None:
        return self._checklist.proposal if self._checklist else None

    def body(self) -> ComposeResult:
        yield from (self._head, self._list, self._preview)

    def hints(self) -> list[Hint]:
        has_summary = self._row and self._row.action == "compress"
        waiting = self._model and self._checklist and self._checklist.unwritten
        editing = [Hint("e", "edit", "edit"), Hint("r", "rewrite", "rewrite")]
        return [
            Hint("enter", "get summaries" if waiting else "accept", "accept"),
            Hint("space", "tick", "tick"),
            Hint("right", "next budget", "budget(1)"),
            *(editing if has_summary else ()),
            Hint("a", "all or none", "tick_all"),
        ]

    def on_mount(self) -> None:
        self.action_choose(self._fill)
        self.set_interval(watcher.POLL_SECONDS, self._follow)

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.column < _TICK_COLUMNS or event.twice:
            self.action_tick(advance=False)

    def on_row_list_moved(self) -> None:
        self._preview.display = (row := self._row) is not None
        if row and self._checklist:
            author = self._checklist.author(row)
            by = {"digest": "the digest", "person": "edited by you"}.get(
                author, f"by {self._model}"
            )
            about = [row.target, row.reason, by if row.action == "compress" else ""]
            self._preview.border_title = label(dotted(about), " ")
            notice = self._checklist.notices.get(row.target, "")
            self._preview.show(partial(_what_stays, self._session, row, notice))
        self.footer.redraw()

    def action_budget(self, step: int) -> None:
        choices = self._choices
        self.action_choose(choices[(choices.index(self._fill) + step) % len(choices)])

    def action_own_budget(self) -> None:
        async def ask() -> None:
            advice = "How full the context may stay: a share of the window (30%), or tokens (60k)."
            parse = partial(fills.parse_fill, tokens=self._tokens)
            prompt = questions.TextQuestion("Budget", advice, "propose", check=parse)
            if typed := await self.app.push_screen_wait(prompt):
                self.action_choose(parse(typed))

        self.begin(ask)

    def action_choose(self, fill: int | None) -> None:
        self._fill = fill
        self._proposed.clear()
        self._show(None)
        self.begin(self._propose, "propose")

    def action_tick(self, advance: bool = True) -> None:
        if self._checklist and self._row:
            self._checklist.tick(self._row)
            self._list.move_by(advance)
            self._total()

    def action_tick_all(self) -> None:
        if self._checklist:
            self._checklist.tick_all()
            self._total()

    def action_accept(self) -> None:
        async def accept(checklist: Checklist) -> None:
            if targets := checklist.unwritten:
                await self._writers.offer(partial(self._cost, checklist, targets))
                self._take_writer(checklist)
            if not (targets and self._model and await self._write(checklist, targets)):
                self.finish(checklist.ticked)

        self._ask(accept)

    def action_edit(self) -> None:
        async def edit(checklist: Checklist) -> None:
            row = self._summary_row()
            editor = SummaryEditor(row.target, row.text, partial(_saving, self._session, row))
            if (edited := await self.app.push_screen_wait(editor)) and edited != row.text:
                checklist.edit({row.target: edited})

        self._ask(edit)

    def action_rewrite(self) -> None:
        async def rewrite(checklist: Checklist) -> None:
            row = self._summary_row()
            if not self._model and checklist.author(row) == "person":
                checklist.reset([row.target])
                return
            if not self._model:  # the digest is deterministic, so rewriting changes nothing
                await self._change_writer(checklist, [row.target])
            afresh = row.target not in checklist.unwritten
            if self._model and not await self._write(checklist, [row.target], afresh):
                raise RecallError("this budget leaves a model too little room here", "keep more")

        self._ask(rewrite)

    def action_writer(self) -> None:
        self._ask(lambda checklist: self._change_writer(checklist, checklist.unwritten))

    @property
    def _choices(self) -> list[int | None]:
        own = [] if self._fill is None else [self._fill]
        return [None, *sorted({*self._usual, *own}, reverse=True)]

    @property
    def _row(self) -> ProposedChange | None:
        rows = self._checklist.rows if self._checklist else []
        return rows[self._list.cursor] if self._list.cursor < len(rows) else None

    @property
    def _model(self) -> str:
        """The writer's name, unless it is the digest."""
        is_model = self._writer != "digest"
        settings, host = self._session.settings, self._session.host
        return printable(recipient_of(settings, host, self._writer)) if is_model else ""

    def _summary_row(self) -> ProposedChange:
        if not (self._row and self._row.action == "compress"):
            raise RecallError("only a compress row has a summary")
        return self._row

    def _ask(self, flow: Callable[[Checklist], Awaitable[None]]) -> None:
        """Run something that may open a dialog. A second key meanwhile does nothing."""

        async def run() -> None:
            if self._asking.locked():
                return
            async with self._asking:
                await self._proposed.wait()
                if checklist := self._checklist:
                    await flow(checklist)
                    self._total()
                    self.on_row_list_moved()

        self.begin(run)

    def _cost(self, checklist: Checklist, targets: list[str]) -> WritingCost:
        return rewriting_cost(self._session.draft("policy"), checklist.proposal, targets)

    async def _change_writer(self, checklist: Checklist, targets: list[str]) -> None:
        cost = await in_thread(partial(self._cost, checklist, targets))
        await self._writers.change(cost if cost.blocks else None)
        self._take_writer(checklist)

    def _take_writer(self, checklist: Checklist) -> None:
        writer, notice = self._writers.current()
        if writer != self._writer:
            self._writer, self._notice = writer, notice
            checklist.forget_models()
            self._total()

    async def _write(self, checklist: Checklist, targets: list[str], afresh: bool = False) -> bool:
        """Ask the writer for these rows. False if none has room for more than its digest."""
        cost = await in_thread(partial(self._cost, checklist, targets))
        if not cost.blocks:
            return False

        def write(job: Job) -> dict[str, Summary]:
            def report(now: WritingProgress) -> None:
                job.report(f"{now.done} of {now.total} done · {now.seconds:.0f} s · {cost.tokens}")

            watch = Watch(report, job.cancelled)
            session = self._session
            summariser = session.summariser(self._writer, watch, afresh)
            return write_summaries(session.draft("policy"), checklist.proposal, summariser, targets)

        progress = ProgressDialog(f"Asking {self._model} for summaries", write)
        written = await self.app.push_screen_wait(progress)
        if written is None or isinstance(written, RecallError):
            raise written or RecallError("cancelled")
        checklist.take_in(targets, written)
        return True

    async def _propose(self) -> None:
        async with self._changing:  # wait for a pin that is still being staged
            budget = fills.budget_for(self._fill, self._tokens)
        draft = self._session.draft
        proposal = await in_thread(lambda: propose(draft("policy"), budget))
        held = await in_thread(lambda: held_back(draft("policy"), draft(force=True), proposal))
        self._show(Checklist(proposal, held))
        self._proposed.set()

    def _show(self, checklist: Checklist | None) -> None:
        self._checklist, self._effect = checklist, None
        rows = checklist.rows if checklist else []
        if checklist:
            checklist.edit(self._edits)
        self._columns = text.Columns.of(rows)
        is_stale = self._fill is None
        nothing = "Nothing is stale. Press → to keep less." if is_stale else "Nothing more can go."
        self._list.empty = nothing if checklist else "Working out what can go…"
        self._list.fill(len(rows), 0)
        self.status.say()
        self._total()

    def _follow(self) -> None:
        """Exact counts, or the host's new messages, may come in while the dialog is open."""
        if self._revision == self._session.revision or self._asking.locked():
            return
        tokens, checklist = self._session.tokens(), self._checklist
        if tokens.estimated == self._tokens.estimated or (checklist and not checklist.is_untouched):
            self._total()
            return
        fill, usual = self._fill, fills.usual_fills(tokens)
        if fill in self._usual:
            fill = min(usual, key=lambda one: abs(one - (self._fill or 0)))
        self._usual = usual
        self.action_choose(fill)

    def _total(self) -> None:
        checklist = self._checklist
        self._tokens, self._revision = self._session.tokens(), self._session.revision

        async def tell() -> None:
            if not checklist:
                return
            await asyncio.sleep(questions.TYPING_SECONDS)  # a held space ticks many rows
            rows, budget = checklist.ticked, fills.budget_for(self._fill, self._tokens)
            effect = await in_thread(lambda: preview(self._session.draft("policy"), rows, budget))
            saved = effect.before - effect.after
            cache = (
                await in_thread(lambda: payback_of(self._session, rows, saved)) if rows else None
            )
            self._effect = effect, cache
            checklist.reprice(effect.rows)
            self.status.say(_verdict(checklist, effect, self._notice))
            self._redraw()

        if checklist:
            shown = {row.target for row in checklist.rows}
            others = {target: said for target, said in self._edits.items() if target not in shown}
            self._edits = others | checklist.edits
        self._redraw()
        self.begin(tell, "total")

    def _redraw(self) -> None:
        for widget in (self._head, self._list, self.footer):
            widget.redraw()

    def _draw_head(self, width: int) -> list[Text]:
        tokens, most = self._tokens, 6 if self.size.height >= _TALL else 2
        before = after = tokens.current
        writer = kept = given_up = Text("…", MUTED)
        if self._checklist and self._effect:
            effect, cache = self._effect
            before, after = effect.before, effect.after
            change = text.key_hint("A", "change", "writer")
            writer = text.authors(self._checklist, self._model) + Text("  ") + change
            kept = text.kept(effect, pin_names(self._session.view))
            given_up = text.given_up(effect, cache)
        return [
            text.fills_line(self._choices, self._fill, tokens),
            text.gauge_line(tokens, before, after, width),
            *text.fact("Writer", writer, width, most),
            *text.fact("Keeps", kept, width, most + 1),
            *text.fact("Gives up", given_up, width, most),
            Text(),
        ]

    def _draw_row(self, at: int, width: int) -> Text:
        if not self._checklist:
            return Text()
        row = self._checklist.rows[at]
        return text.row_line(row, self._checklist.is_ticked(row), self._columns, width)


def _what_stays(session: Session, row: ProposedChange, notice: str) -> Iterator[Section]:
    if notice:
        yield Section(notice, "prose", "yellow")
    if row.action == "compress":
        yield Section(unfenced(row.text), "prose")
        return
    yield Section(f"Stays: {row.text or 'only a pointer'}", "prose")
    yield Section(f"Goes: {session.show(row.target)}", style=MUTED)


def _saving(session: Session, row: ProposedChange, summary: str) -> int:
    """What the block saves with this summary. Raises if it would be refused."""
    draft = session.draft("policy")
    draft.compress(row.messages, summary)
    return draft.saved


def _verdict(checklist: Checklist, effect: Preview, notice: str) -> Text:
    rows, said = len(effect.rows) - len(effect.skipped), []
    if rows:
        said += [Text(count(rows, "change")), saving(effect.before - effect.after)]
    if effect.skipped:
        said.append(Text(f"passes over {effect.skipped[0]}", "yellow"))
    if effect.obstacle:
        left_out = any(not checklist.is_ticked(row) for row in checklist.proposal.rows)
        why = "with these rows unticked" if left_out else f"since {effect.obstacle}"
        said.append(Text(f"over budget {why}", "yellow"))
    if troubled := sum(bool(checklist.notices.get(row.target)) for row in checklist.blocks):
        said.append(Text(f"a warning in {count(troubled, 'row')}", "yellow"))
    return dotted([*said, Text(printable(notice), "yellow")])
