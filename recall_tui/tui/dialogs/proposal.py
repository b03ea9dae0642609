"""The prune proposal: a budget to choose, and rows to untick."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.core.tokens import short
from recall_tui.policy import proposals
from recall_tui.policy.proposals import Proposal, ProposedChange
from recall_tui.reports import Tokens
from recall_tui.session import Session
from recall_tui.settings import Writer
from recall_tui.terminal import printable
from recall_tui.tui.background import in_thread
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog, key
from recall_tui.tui.dialogs.questions import TextQuestion
from recall_tui.tui.text import (
    MUTED,
    count,
    difference,
    dotted,
    fit,
    fit_path,
    label,
    meter,
    payback,
    reasoning_lost,
    saving,
)
from recall_tui.tui.text_layout import Section
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.gauge import fullness
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.viewer import Viewer

_STALE_ONLY = ""
_BUDGETS = (_STALE_ONLY, "50%", "25%", "10%")
_TICK_COLUMNS = 5


class ProposalDialog(Dialog[list[ProposedChange]]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *LIST_KEYS,
        key("enter", "accept", "accept"),
        key("space", "tick", "tick"),
        key("right,l,tab", "budget(1)", "keep less"),
        key("left,h,shift+tab", "budget(-1)", "more"),
        key("b", "own_budget", "other"),
        key("a", "tick_all", "all or none"),
    ]

    def __init__(
        self, session: Session, tokens: Tokens, changing: asyncio.Lock, writer: Writer
    ) -> None:
        super().__init__("Prune", large=True)
        self._session, self._tokens, self._changing = session, tokens, changing
        self._writer = writer
        self.budget = first_budget(tokens)
        self.proposal: Proposal | None = None
        self._rows: list[ProposedChange] = []
        self._unticked: set[int] = set()
        self._reasoning = 0  # tokens of later reasoning that the ticked rows make invalid
        self._settled = asyncio.Event()
        self.moving = self._list = RowList(self._draw_row)
        self._head = Canvas(self._draw_head)
        self._preview = Viewer(classes="preview")
        self._preview.styles.height = "30%"

    def body(self) -> ComposeResult:
        yield from (self._head, self._list, self._preview)

    def on_mount(self) -> None:
        self.action_choose(self.budget)

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.column < _TICK_COLUMNS or event.twice:
            self.action_tick(advance=False)

    def on_row_list_moved(self) -> None:
        row = self._rows[self._list.cursor] if self._rows else None
        self._preview.display = row is not None
        if row:
            self._preview.border_title = label(f"{row.target}: {row.reason}", " ")
            self._preview.show(lambda: [Section(row.text or "Only a pointer stays.", "prose")])

    def action_budget(self, step: int) -> None:
        at = _BUDGETS.index(self.budget) if self.budget in _BUDGETS else 0
        self.action_choose(_BUDGETS[(at + step) % len(_BUDGETS)])

    def action_own_budget(self) -> None:
        async def ask() -> None:
            advice = "How much of the conversation may stay: tokens (40k) or a share (30%)."
            check = partial(proposals.parse_budget, current=self._tokens.current)
            prompt = TextQuestion("Budget", advice, "propose", check=check)
            if text := await self.app.push_screen_wait(prompt):
                self.action_choose(text)

        self.begin(ask)

    def action_choose(self, budget: str) -> None:
        self.budget = budget
        self._settled.clear()
        self._show(None)
        self.begin(self._propose, "propose")

    def action_tick(self, advance: bool = True) -> None:
        if self._rows:
            self._unticked ^= {self._list.cursor}
            self._list.move_by(advance)
            self._total()

    def action_tick_all(self) -> None:
        """Protected rows stay unticked: each has to be ticked by itself."""
        guarded = {at for at, row in enumerate(self._rows) if row.protected}
        self._unticked = guarded if self._unticked - guarded else set(range(len(self._rows)))
        self._list.redraw()
        self._total()

    def action_accept(self) -> None:
        async def accept() -> None:
            await self._settled.wait()
            self.finish(self._ticked)

        self.begin(accept)

    @property
    def _ticked(self) -> list[ProposedChange]:
        return [row for at, row in enumerate(self._rows) if at not in self._unticked]

    async def _propose(self) -> None:
        async with self._changing:  # a pin made a moment ago has to count
            budget = (
                proposals.parse_budget(self.budget, self._tokens.current) if self.budget else None
            )
        proposal = await in_thread(lambda: self._session.policy.propose(budget))
        self._show(proposal, await in_thread(lambda: self._session.policy.held_back(proposal)))
        self._settled.set()

    def _show(self, proposal: Proposal | None, protected: Sequence[ProposedChange] = ()) -> None:
        self.proposal, self._rows = proposal, [*protected, *(proposal.rows if proposal else ())]
        self._unticked = set(range(len(protected)))
        nothing = (
            "Nothing more can go." if self.budget else "Nothing is stale. Press → for a budget."
        )
        self._list.empty = nothing if proposal else "Working out what can go…"
        self._list.fill(len(self._rows), 0)
        self._total()

    def _total(self) -> None:
        rows, proposal = self._ticked, self.proposal
        policy, self._reasoning = self._session.policy, 0

        async def tell() -> None:
            said: list[Text | str] = []
            if rows:
                self._reasoning = lost = await in_thread(lambda: policy.reasoning_lost_by(rows))
                self._head.redraw()
                saved = sum(row.saving for row in rows) + lost
                first = next((row for row in rows if not row.protected), rows[0]).target
                calls = await in_thread(lambda: policy.payback(first, saved))
                said = [count(len(rows), "change"), saving(saved), reasoning_lost(lost)]
                said.append(Text(payback(calls), MUTED))
            if self._writer != "digest" and any(row.action == "compress" for row in rows):
                who = printable(self._session.summaries.recipient(self._writer))
                said.append(Text(f"{who} will rewrite these digests", "yellow"))
            if proposal and proposal.obstacle:
                said.append(Text(f"over budget: {proposal.obstacle}", "yellow"))
            self.status.say(dotted(said))

        self._head.redraw()
        self.begin(tell, "total")

    def _draw_head(self, width: int) -> list[Text]:
        choices = Text("Of the conversation, keep " if width > 64 else "Keep ", MUTED)
        for budget in dict.fromkeys([*_BUDGETS, self.budget]):
            look = "bold reverse blue" if budget == self.budget else "default"
            chosen = Style.parse(look) + Style(meta={"@click": f"screen.choose({budget!r})"})
            choices.append(f" {budget or 'all but the stale'} ", chosen)
            choices.append(" ")
        tokens = self._tokens
        before = self.proposal.before if self.proposal else tokens.current
        after = before - sum(row.saving for row in self._ticked) - self._reasoning
        figures = fullness(tokens, before, after)
        share = (after + tokens.overhead) / tokens.window
        bar = meter(share, max(0, width - figures.cell_len - 2), "green")
        return [choices, bar + Text("  ") + figures, Text()]

    def _draw_row(self, at: int, width: int) -> Text:
        row, ticked = self._rows[at], at not in self._unticked
        reason = (width - 28) // 2
        line = Text(" ").join([
            Text("[✓]", "green") if ticked else Text("[ ]", MUTED),
            fit(row.action, 8, "magenta" if row.action == "compress" else "cyan"),
            fit(row.target, max(len(one.target) for one in (row, self._rows[-1])), MUTED),
            fit(difference(row.saving) if ticked else short(row.saving), 7, MUTED, "right"),
            Text(""),
        ])  # fmt: skip
        title = _fit_title(row.title, width - line.cell_len - reason - 2, "" if ticked else MUTED)
        why = fit(row.reason, reason, "yellow" if row.protected else MUTED)
        return line + title + Text("  ") + why


def _fit_title(title: str, width: int, style: str) -> Text:
    """A title such as "read src/a.py" is cut in the middle, to keep the tool and the file."""
    tool, _, path = title.rpartition(" ")
    if "/" not in path or tool.count(" ") > 1 or len(tool) > width / 2:
        return fit(title, width, style)
    return Text(f"{tool} ", style) + fit_path(path, width - len(tool) - 1, style)


def first_budget(tokens: Tokens) -> str:
    """A context over half full gets the mildest budget that brings it under a third."""
    if tokens.current + tokens.overhead < tokens.window / 2:
        return _STALE_ONLY
    room = tokens.window / 3 - tokens.overhead
    fitting = (b for b in _BUDGETS[1:] if proposals.parse_budget(b, tokens.current) < room)
    return next(fitting, _BUDGETS[-1])
