"""Search as you type, over every session on this machine."""

import asyncio
import threading
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.search.results import Hit, SearchResult
from recall_tui.session.archive import Archive
from recall_tui.settings import Settings
from recall_tui.tui.background import Job, in_thread
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog, key
from recall_tui.tui.dialogs.questions import TYPING_SECONDS, field
from recall_tui.tui.dialogs.search import marked_snippet
from recall_tui.tui.text import MUTED, count, dotted, fit
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.row_list import RowList

_EMPTY_TEXT = "Type what you remember, from any session of any host."
_HITS = 50
_REDRAW_SECONDS = 0.25


class ArchiveDialog(Dialog[Hit]):
    BINDINGS: ClassVar[list[BindingType]] = [*LIST_KEYS, key("enter", "submit", "open there")]
    closing = "close"

    def __init__(self, settings: Settings, query: str) -> None:
        super().__init__("Search all sessions", large=True)
        self._archive = Archive(settings)
        self._field = field(query, "Search everything that was ever said")
        self.result = SearchResult((), (), ())
        self.moving = self._list = RowList(self._draw_row, _EMPTY_TEXT)
        self._summary = Canvas(self._draw_summary)
        self._by_meaning = settings.semantic
        self._settled = asyncio.Event()
        self._job = Job()

    def body(self) -> ComposeResult:
        yield from (self._field, self._summary, self._list)

    def on_mount(self) -> None:
        self._settled.set()
        self.set_interval(_REDRAW_SECONDS, self._summary.redraw)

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
        self.status.say(str(self.result.sources[hits[self._list.cursor].session]) if hits else "")

    def action_accept(self) -> None:
        async def choose() -> None:
            await self._settled.wait()
            if self.result.hits:
                self.finish(self.result.hits[self._list.cursor])

        self.begin(choose)

    async def _search(self) -> None:
        await asyncio.sleep(TYPING_SECONDS)
        query, job = self._field.value.strip(), self._job

        def progress(stage: str, done: int, total: int) -> None:
            job.report(f"{'indexing' if stage == 'index' else 'searching'} {done:,} of {total:,}")

        def search() -> SearchResult:
            return self._archive.search(
                query, limit=_HITS, tokens=None, progress=progress, cancel=job.cancelled
            )

        self.result = await in_thread(search) if query else SearchResult((), (), ())
        self._list.empty = "Nothing matches." if query else _EMPTY_TEXT
        self._list.fill(len(self.result.hits), 0)
        self._settled.set()
        self._summary.redraw()

    def _draw_summary(self, width: int) -> list[Text]:
        found, said = self.result, [self._job.doing]
        if self._settled.is_set() and found.layers:
            said = [count(len(found.hits), "hit"), ", ".join(found.layers)]
            if found.note:
                said.append("the first exact matches")
            elif self._by_meaning and "semantic" not in found.layers:
                said.append("`recall-tui index --all` adds meaning")
        return [fit(dotted(said, MUTED), width)]

    def _draw_row(self, at: int, width: int) -> Text:
        hit = self.result.hits[at]
        source = self.result.sources[hit.session]
        about = Text(" ").join([
            fit(source.title, min(32, width // 6), "bold"),
            fit(source.host, 8, "cyan"),
            fit(Path(source.project).name, min(16, width // 10), MUTED),
            fit(source.date, 10, MUTED),
        ])  # fmt: skip
        return Text(" ").join([about, marked_snippet(hit, width - about.cell_len - 4)])
