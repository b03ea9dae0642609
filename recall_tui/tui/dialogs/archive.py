"""Search as you type, over every session on this machine."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import folder_name
from recall_tui.search.periods import EXAMPLES, Period, parse_period
from recall_tui.search.results import Hit, SearchResult
from recall_tui.session.archive import Archive, SessionFilter
from recall_tui.store.settings import Settings
from recall_tui.tui.background import Job, in_thread
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog, key
from recall_tui.tui.dialogs.questions import TYPING_SECONDS, TextQuestion, field
from recall_tui.tui.dialogs.search import marked_snippet, matched
from recall_tui.tui.text import MUTED, count, dotted, fit, label, wrapped
from recall_tui.tui.text_layout import Section
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import filter_chip
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.rows import speaker
from recall_tui.tui.widgets.viewer import Viewer

_EMPTY_TEXT = "Type what you remember, from any session of any host."
_HITS = 50
_REDRAW_SECONDS = 0.25
_ROOMY = 110  # columns in which a row also names its host and project
_FILTERS = {
    "date": "ctrl+t",
    "project": "ctrl+g",
    "host": "ctrl+s",
    "role": "ctrl+o",
    "file": "ctrl+f",
}
_ROLES = ("user", "assistant", "tool", "block")
_ADVICE = {
    "date": f"When it was said: {EXAMPLES}.",
    "project": "A piece of the path of the session's folder.",
    "file": "Only calls on such files: a glob or a piece of a path.",
}


class ArchiveDialog(Dialog[Hit]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *LIST_KEYS,
        key("enter", "submit", "open there"),
        *(key(pressed, f"filter('{name}')") for name, pressed in _FILTERS.items()),
    ]
    closing = "close"

    def __init__(self, settings: Settings, query: str, hosts: Sequence[str]) -> None:
        """`hosts` are the names of those that have a session."""
        super().__init__("Search all sessions", large=True)
        self._archive = Archive(settings)
        self._field = field(query, "Search everything that was ever said")
        self.result = SearchResult((), (), ())
        self.moving = self._list = RowList(self._draw_row, _EMPTY_TEXT)
        self._chips = Canvas(self._draw_chips)
        self._filters: dict[str, str] = {}
        self._choices = {"host": hosts, "role": _ROLES}
        self._preview = Viewer(classes="preview")
        self._preview.display = False
        self._said: list[str] = []
        self._by_meaning = settings.semantic
        self._settled = asyncio.Event()
        self._job = Job()

    def body(self) -> ComposeResult:
        yield from (self._field, self._chips, self._list, self._preview)

    def on_mount(self) -> None:
        self._settled.set()
        self.set_interval(_REDRAW_SECONDS, self._show_progress)

    def on_unmount(self) -> None:
        self._job.cancelled.set()
        threading.Thread(target=self._archive.close, daemon=True).start()  # it waits for a search

    def on_input_changed(self) -> None:
        self._settled.clear()
        self._job.cancelled.set()
        self._job = Job()
        self.begin(self._search, "search")

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.twice:
            self.action_accept()

    def on_row_list_moved(self) -> None:
        hits = self.result.hits
        self._preview.display = bool(hits)
        if hits:
            hit = hits[self._list.cursor]
            source = self.result.sources[hit.session]
            where = [hit.target, source.agent, folder_name(source.project), source.title]
            self._preview.border_title = label(dotted(where), " ")
            self._preview.show(lambda: self._whole_text(hit), matched(hit), TYPING_SECONDS)

    def action_filter(self, name: str) -> None:
        """A filter with a few values takes the next one; any other asks for its value."""
        now = self._filters.get(name, "")

        async def change() -> None:
            value: str | None
            if name in self._choices:
                choices = ["", *self._choices[name]]
                value = choices[(choices.index(now) + 1) % len(choices)]
            else:
                question = _question(name, now)
                value = await self.app.push_screen_wait(question)
            if value is not None:
                self._filters[name] = value
                self._chips.redraw()
                self.on_input_changed()

        self.begin(change)

    def action_accept(self) -> None:
        async def choose() -> None:
            await self._settled.wait()
            if self.result.hits:
                self.finish(self.result.hits[self._list.cursor])

        self.begin(choose)

    def _whole_text(self, hit: Hit) -> Iterator[Section]:
        yield Section(self._archive.show(hit), "log" if hit.role == "tool" else "prose")

    async def _search(self) -> None:
        await asyncio.sleep(TYPING_SECONDS)
        query, job = self._field.value.strip(), self._job
        only = {name: value for name, value in self._filters.items() if value}
        sessions = SessionFilter(
            only.get("host"), only.get("project"), _period(only.get("date", ""))
        )

        def progress(stage: str, done: int, total: int) -> None:
            job.report(f"{'indexing' if stage == 'index' else 'searching'} {done:,} of {total:,}")

        def search() -> SearchResult:
            return self._archive.search(
                query, limit=_HITS, sessions=sessions, role=only.get("role"), file=only.get("file"),
                tokens=None, progress=progress, cancel=job.cancelled,
            )  # fmt: skip

        self.result = await in_thread(search) if query else SearchResult((), (), ())
        nothing = "Nothing matches with these filters." if only else "Nothing matches."
        if self.result.unread:
            nothing = f"No hit, but {self.result.warning}."
        self._list.empty = nothing if query else _EMPTY_TEXT
        self._list.fill(len(self.result.hits), 0)
        self._settled.set()
        self._show_progress()

    def _draw_chips(self, width: int) -> list[Text]:
        chips = (filter_chip(key, name, self._filters.get(name)) for name, key in _FILTERS.items())
        return wrapped(Text("  ").join(chips), width)

    def _show_progress(self) -> None:
        found, said = self.result, [self._job.doing]
        if self._settled.is_set() and found.layers:
            said = [
                ("the best " if len(found.hits) == _HITS else "") + count(len(found.hits), "hit")
            ]
            if found.unread:
                said.append(found.warning)
            if found.note:
                said.append("the first exact matches")
            elif self._by_meaning and "semantic" not in found.layers:
                said.append("by words only; `recall-tui index --all` adds meaning")
        if said != self._said:  # or it would wipe an error off the line
            self._said = said
            self.status.say(dotted(said, MUTED))

    def _draw_row(self, at: int, width: int) -> Text:
        hit = self.result.hits[at]
        source = self.result.sources[hit.session]
        cells = [fit(hit.date, 10, MUTED), fit(source.title, min(28, width // 5), "bold")]
        if roomy := width >= _ROOMY:
            cells += [fit(source.host, 8, "cyan"), fit(folder_name(source.project), 12, MUTED)]
        about = Text(" ").join([*cells, fit(speaker(hit.role, hit.tool), 7 if roomy else 5)])
        return Text(" ").join([about, marked_snippet(hit, width - about.cell_len - 4)])


def _question(name: str, now: str) -> TextQuestion:
    heading, advice = f"Only this {name}", f"{_ADVICE[name]} Empty for any."
    if name != "date":
        return TextQuestion(heading, advice, "filter", now)
    return TextQuestion(heading, advice, "filter", now, _days_meant, _period)


def _period(text: str) -> Period:
    return parse_period(text, date.today())


def _days_meant(text: str) -> Text:
    """Says nothing of a date that is only half typed."""
    with suppress(RecallError):
        return Text(str(_period(text)), "green")
    return Text()
