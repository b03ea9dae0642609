"""Search as you type, over the open session's whole history or over every session."""

import asyncio
import shlex
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import folder_name, printable
from recall_tui.search.periods import EXAMPLES, Period, parse_period
from recall_tui.search.results import Event, Hit, SearchResult, Source, address_of
from recall_tui.session import orders
from recall_tui.session.glance import message_text
from recall_tui.session.loader import open_session
from recall_tui.session.orders import Order
from recall_tui.session.search import Searcher, SessionFilter
from recall_tui.session.session import Session
from recall_tui.store import archive
from recall_tui.store.settings import Settings
from recall_tui.transcript.targets import PARENT
from recall_tui.tui import sections
from recall_tui.tui.background import in_thread
from recall_tui.tui.base_app import ExitMessage
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog, key
from recall_tui.tui.dialogs.questions import TYPING_SECONDS, TextQuestion, field
from recall_tui.tui.text import MUTED, count, dotted, fit, label, reasoning_lost, saving
from recall_tui.tui.text_layout import Section
from recall_tui.tui.timeline.lines import line_of
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint, filter_chip
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.rows import speaker
from recall_tui.tui.widgets.viewer import Viewer

# By key, the filters of a search from an open session, and of one from the list of sessions.
_OWN_FILTERS = {
    "ctrl+s": "state", "ctrl+o": "role", "ctrl+t": "tool", "ctrl+f": "file", "ctrl+g": "scope",
    "ctrl+e": "match", "ctrl+n": "sort",
}  # fmt: skip
_LIST_FILTERS = {
    "ctrl+t": "date", "ctrl+g": "project", "ctrl+s": "host", "ctrl+o": "role", "ctrl+f": "file",
    "ctrl+e": "match", "ctrl+n": "sort",
}  # fmt: skip
_ADVICE = {
    "date": f"When it was said: {EXAMPLES}.",
    "project": "A piece of the path of the session's folder.",
    "file": "Only calls on such files: a glob or a piece of a path.",
}
_CHOICES = {
    "state": ("hidden", "compacted", "visible"),
    "role": ("user", "assistant", "tool", "block"),
    "scope": ("workspace", "all"),
    "match": ("exact", "regex"),
    "sort": ("time",),
}
_UNSET = {"scope": "this session", "sort": "best"}
_STATES = {"visible": "green", "hidden": "yellow", "compacted": "magenta"}
_EMPTY_TEXT = "Type what you remember. Hidden and compacted text is searched too, typos and all."
_HITS = 50
_RETRY_SECONDS = 0.5
_ROOMY = 110  # columns in which a row also names its host and project
_LEAD_IN = 16  # characters of a snippet before its match

Restoring = Literal["", "lines", "whole"]


class SearchDialog(Dialog[tuple[Hit, Restoring]]):
    """The result is a hit, and how much of it to restore."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *LIST_KEYS,
        key("enter", "submit"),
        key("ctrl+r", "submit('restore')"),
        key("ctrl+l", "submit('restore_lines')"),
        key("ctrl+y", "submit('resume')"),
        *(key(pressed, f"filter_key('{pressed}')") for pressed in _OWN_FILTERS),
    ]
    closing = "close"

    def __init__(
        self, settings: Settings, query: str, session: Session | None = None,
        index_progress: Callable[[], str] = str, hosts: Sequence[str] = (),
    ) -> None:  # fmt: skip
        """With no `session`, all are searched. `hosts` are those that then have one."""
        super().__init__("Search" if session else "Search all sessions", large=True)
        self._settings, self._session, self._index_progress = settings, session, index_progress
        self._all = Searcher(settings)
        self._keys = _OWN_FILTERS if session else _LIST_FILTERS
        self._choices = {**_CHOICES, "host": hosts}
        self._indexing = ""
        self.field = field(query, "Search everything that was ever said")
        self.filters: dict[str, Any] = {}
        self.result: SearchResult | None = None
        self.moving = self._list = RowList(self._draw_row, _EMPTY_TEXT)
        self._chips = Canvas(self._draw_chips)
        self._preview = Viewer(classes="preview")
        self._settled = asyncio.Event()
        self._stop = threading.Event()

    def body(self) -> ComposeResult:
        yield from (self.field, self._chips, self._list, self._preview)

    def hints(self) -> list[Hint]:
        if (hit := self._hit) is None:
            return []
        does = "restore the whole block" if hit.role == "block" else "restore it all"
        restore = [Hint("ctrl+r", does, "restore")] if self._restorable else []
        if self._has_lines:
            restore.insert(0, Hint("ctrl+l", "restore these lines", "restore_lines"))
        resume = [] if self.is_here(hit) else [Hint("ctrl+y", "resume its session", "resume")]
        return [Hint("enter", "go there", "accept"), *restore, *resume]

    def on_mount(self) -> None:
        self.set_interval(_RETRY_SECONDS, self._chips.redraw)

    def on_unmount(self) -> None:
        self._stop.set()
        self._all.close()

    def on_input_changed(self) -> None:
        self._settled.clear()
        self._stop.set()
        self._stop = threading.Event()
        self.begin(self._search, "search")

    def action_accept(self) -> None:
        self._choose("")

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.twice:
            self._choose("")

    def on_row_list_moved(self) -> None:
        hit = self._hit
        self._preview.display = hit is not None
        self.footer.redraw()
        if hit is None:
            self.status.say()
            return
        place = [hit.date, hit.path, f"in {hit.block}" if hit.block else ""]
        if source := self._source(hit):
            place = [source.id, source.agent, folder_name(source.project), source.title, hit.path]
        where = dotted([hit.target, *place])
        self._preview.border_title = label(where, " ")
        delay = 0 if self.is_here(hit) else TYPING_SECONDS
        self._preview.show(lambda: self._preview_sections(hit), matched(hit), delay)
        self.begin(lambda: self._show_cost(hit), "price")

    def action_filter_key(self, pressed: str) -> None:
        self.action_filter(self._keys[pressed])

    def action_filter(self, name: str) -> None:
        """A filter with a few values takes the next one; any other asks for its value."""

        async def change() -> None:
            now = self.filters.get(name, "")
            if name in _ADVICE:
                if (value := await self.app.push_screen_wait(_question(name, now))) is None:
                    return
            else:
                known = await in_thread(self._tools) if name == "tool" else self._choices[name]
                choices = ["", *known]
                value = choices[(choices.index(now) + 1) % len(choices)]
            self.filters = {n: v for n, v in (self.filters | {name: value}).items() if v}
            self._chips.redraw()
            self.on_input_changed()

        self.begin(change)

    def action_restore(self) -> None:
        self._choose("whole")

    def action_restore_lines(self) -> None:
        self._choose("lines")

    def action_resume(self) -> None:
        """Leaves the program for the host, on the session of the hit."""

        async def resume() -> None:
            await self._settled.wait()
            if (hit := self._hit) and (source := self._source(hit)):
                command = await in_thread(lambda: self._resume_command(hit, source))
                self.app.exit(ExitMessage(command, run=True))

        self.begin(resume)

    def _resume_command(self, hit: Hit, source: Source) -> str:
        if source.subagent:
            raise RecallError("a subagent's session cannot be resumed", "press enter to read it")
        if archive.entry_of(Path(hit.session)):
            put_back = f"recall-tui archive {shlex.quote(source.id or hit.session)} --put-back"
            raise RecallError("only the archive has this session", f"run `{put_back}` first")
        with open_session(hit.session, settings=self._settings, count=False) as other:
            if other.owner():
                raise RecallError("an agent is running on this session", "press enter to watch it")
            if not (command := other.resume_command()):
                raise RecallError(f"{source.host} has no command that resumes a session")
            return command

    def _choose(self, restore: Restoring) -> None:
        async def choose() -> None:
            await self._settled.wait()
            allowed = {"": True, "lines": self._has_lines, "whole": self._restorable}
            if (hit := self._hit) and allowed[restore]:
                self.finish((hit, restore))

        self.begin(choose)

    def is_here(self, hit: Hit) -> bool:
        return bool(self._session and hit.session == address_of(self._session.path))

    def _source(self, hit: Hit) -> Source | None:
        """None for a hit in the open session."""
        is_elsewhere = self.result and not self.is_here(hit)
        return self.result.sources.get(hit.session) if self.result and is_elsewhere else None

    @property
    def _hit(self) -> Hit | None:
        return self.result.hits[self._list.cursor] if self.result and self.result.hits else None

    @property
    def _restorable(self) -> bool:
        return bool(
            (hit := self._hit) and (hit.hidden or hit.role == "block") and self.is_here(hit)
        )

    @property
    def _has_lines(self) -> bool:
        return bool((hit := self._hit) and hit.role != "block" and self.is_here(hit))

    def _preview_sections(self, hit: Hit) -> Iterator[Section]:
        if self._session and hit.target.startswith(PARENT):
            yield Section(self._session.show(hit.target))
            return
        if self._session and self.is_here(hit):
            target = self._session.resolve(hit.target)
            yield from sections.original(self._session.rows, line_of(target))
            return
        if (text := message_text(hit.session, hit.target, self._settings)) is None:
            with open_session(hit.session, settings=self._settings, count=False) as other:
                text = other.show(hit.target)
        yield Section(text, "log" if hit.role == "tool" else "prose")

    def _tools(self) -> list[str]:
        calls = self._session.history.all_calls() if self._session else []
        return sorted({call.tool for call in calls})

    def _note_progress(self, stage: str, done: int, total: int) -> None:
        self._indexing = f"indexing {done / max(total, 1):.0%}"

    async def _search(self) -> None:
        await asyncio.sleep(TYPING_SECONDS)
        query, cursor = self.field.value, 0
        options: dict[str, Any] = dict(self.filters, limit=_HITS, tokens=None, cancel=self._stop)
        host, project = options.pop("host", None), options.pop("project", None)
        options["sessions"] = SessionFilter(host, project, _period(options.pop("date", "")))
        if match := options.pop("match", ""):
            options[match] = True
        search = self._session.search if self._session else self._all.search
        while True:
            try:
                found = await in_thread(
                    lambda: search(query, wait=False, progress=self._note_progress, **options)
                )
            except RecallError as error:  # such as a pattern that is only half typed
                self.result, self._list.empty = None, printable(str(error))
                self._list.fill(0, 0)
                self._settled.set()
                return
            self.result = found
            none = "Nothing matches with these filters." if self.filters else "Nothing matches."
            if not found.complete:
                none = "Nothing yet; still indexing…"
            elif found.unread:
                none = f"No hit, but {found.warning}."
            self._list.empty = none if query.strip() else _EMPTY_TEXT
            self._list.fill(len(found.hits), cursor)
            self._settled.set()
            if found.complete or not query.strip():
                return
            await asyncio.sleep(_RETRY_SECONDS)
            cursor = self._list.cursor

    async def _show_cost(self, hit: Hit) -> None:
        result, cost = self.result, Text()
        if result and self._restorable and (session := self._session):
            order = Order("restore", (hit.target,))
            forecast = await in_thread(lambda: orders.forecast(session, order))
            if forecast.done:
                cost = Text.assemble("restoring it ", saving(forecast.saved))
                cost = dotted([cost, reasoning_lost(forecast.reasoning)])
        if result:
            hits = count(len(result.hits), "hit") + ("" if result.complete else ", still indexing")
            near = (e for e in result.events if e.session == hit.session and e.hits > 1)
            event = next((f"{e.hits} in {e.target}" for e in near if _holds(e, hit)), "")
            self.status.say(
                dotted([cost, hits, result.warning, event, ", ".join(result.layers)], MUTED)
            )

    def _draw_chips(self, width: int) -> list[Text]:
        chips = (
            filter_chip(pressed, name, self.filters.get(name), _UNSET.get(name, ""))
            for pressed, name in self._keys.items()
        )
        lines = [next(chips)]
        for chip in chips:  # a line ends between two, never within one
            if lines[-1].cell_len + 2 + chip.cell_len <= width:
                lines[-1] += Text("  ") + chip
            else:
                lines.append(chip)
        return [*lines, fit(self._news(), width, MUTED, "right")]

    def _news(self) -> str:
        """What keeps the hits from being all that there could be."""
        if not (found := self.result):
            return self._index_progress()
        if not found.complete:
            return self._indexing or self._index_progress()
        if "semantic" in found.layers:
            return ""
        if found.hits and self._settings.semantic and not self._session:
            return "by words only; `recall-tui index --all` adds meaning"
        return self._index_progress()

    def _draw_row(self, at: int, width: int) -> Text:
        assert self.result
        hit = self.result.hits[at]
        who = speaker(hit.role, hit.tool)
        if not (source := self._source(hit)):
            state = Text(hit.state, _STATES.get(hit.state, MUTED))
            cells = [fit(hit.id.replace(PARENT, "↑"), 7, MUTED), fit(who, 8), fit(state, 10)]
        else:
            cells = [fit(hit.date, 10, MUTED), fit(source.title, min(28, width // 5), "bold")]
            if roomy := width >= _ROOMY:
                cells += [fit(source.host, 8, "cyan"), fit(folder_name(source.project), 12, MUTED)]
            cells.append(fit(who, 7 if roomy else 5))
        about = Text(" ").join(cells)
        return Text(" ").join([about, _marked_snippet(hit, width - about.cell_len - 5)])


def _question(name: str, now: str) -> TextQuestion:
    heading, advice = f"Only this {name}", f"{_ADVICE[name]} Empty for any."
    if name != "date":
        return TextQuestion(heading, advice, "filter", now)
    return TextQuestion(heading, advice, "filter", now, _days_meant, _period)


def _period(text: str) -> Period:
    return parse_period(text, date.today())


def _days_meant(text: str) -> Text:
    """The period that the text stands for. Empty while a date is only half typed."""
    with suppress(RecallError):
        return Text(str(_period(text)), "green")
    return Text()


def _marked_snippet(hit: Hit, width: int) -> Text:
    """The snippet, cut at its start if its first match would not fit in the width."""
    snippet = Text(hit.snippet)
    for span in hit.spans:
        snippet.stylize("bold underline yellow", *span)
    if hit.spans and hit.spans[0][1] > width and hit.spans[0][0] > _LEAD_IN:
        return Text("…") + snippet[hit.spans[0][0] - _LEAD_IN :]
    return snippet


def _holds(event: Event, hit: Hit) -> bool:
    first, last = (int(id[1:]) for id in event.range)
    return hit.id[0] == event.range[0][0] and first <= int(hit.id[1:]) <= last


def matched(hit: Hit) -> str:
    """The longest piece of text that made it a hit."""
    return max((hit.snippet[start:end] for start, end in hit.spans), key=len, default="")
