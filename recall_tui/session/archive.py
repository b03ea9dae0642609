"""Every host's sessions on this machine, searched and indexed with none of them open."""

import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.search.database import TransactionError
from recall_tui.search.documents import LAYERS, Layer, StageProgress
from recall_tui.search.index import Index
from recall_tui.search.indexer import chosen_model, unreported
from recall_tui.search.periods import ALWAYS, Period
from recall_tui.search.results import RESULT_TOKENS, Hit, HitState, Scope, SearchResult
from recall_tui.search.searcher import Filter, SearchRequest, finish
from recall_tui.session.scopes import Candidate, ManySessions, with_progress
from recall_tui.store.home import Home
from recall_tui.store.settings import Settings
from recall_tui.transcript.discovery.listings import Listing, listed


@dataclass(frozen=True, slots=True)
class SessionFilter:
    """Which sessions are searched, and which of their messages."""

    host: str | None = None
    project: str | None = None  # a piece of its folder's path
    period: Period = ALWAYS
    folder: Path | None = None  # the workspace; by default, the working folder

    def passes(self, listing: Listing) -> bool:
        return (
            self.host in (None, listing.host)
            and (self.project or "").casefold() in listing.cwd.casefold()
            # No message is newer than the file's mtime.
            and not self.period.starts_after(listing.modified)
        )


@dataclass(frozen=True, slots=True)
class AllIndexed:
    sessions: int
    semantic: bool
    """Whether they are all embedded too."""
    warnings: tuple[str, ...]


_EVERY = SessionFilter()


class Archive:
    def __init__(self, settings: Settings) -> None:
        self._home, self._settings = Home.locate(), settings
        self._sessions = ManySessions(self._home, settings)

    def close(self) -> None:
        self._sessions.close_when_idle()

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        scope: Scope = "all",
        layers: Collection[Layer] = LAYERS,
        sessions: SessionFilter = _EVERY,
        role: str | None = None,
        tool: str | None = None,
        file: str | None = None,
        state: HitState | None = None,
        tokens: int | None = RESULT_TOKENS,
        progress: StageProgress = unreported,
        cancel: threading.Event | None = None,
    ) -> SearchResult:
        """As `Session.search`."""
        only = Filter(role or None, tool or None, file or None, state or None, sessions.period)
        stop = cancel or threading.Event()
        request = SearchRequest(query, limit, layers, only, progress, stop.is_set)
        model = chosen_model(self._home, self._settings) if "semantic" in layers else None
        unread: list[str] = []
        every = listed(sessions.folder, subagents=True, unread=unread)
        listings = [one for one in every if (one.here or scope == "all") and sessions.passes(one)]
        return finish(self._sessions.search(listings, request, model, unread), tokens)

    def show(self, hit: Hit) -> str:
        """The whole text that a hit is in."""
        return self._sessions.show(hit.session, hit.target)

    def build(self, progress: StageProgress = unreported) -> AllIndexed:
        """Index every session's words, and then embed them. A stop loses only the batch in hand."""
        candidates = self._sessions.candidates(listed(None, subagents=True))
        with suppress(TransactionError):  # a search does without the directory
            self._sessions.updated_directory(candidates, progress, _never)
        indexed, semantic, warnings = 0, bool(candidates), []
        for one in with_progress(candidates, "embed", progress, _never):
            try:
                # After a warning about the model, no other session would fare better.
                failure = self._embed(one, attempt=semantic)
            except RecallError as error:
                warnings.append(f"{one.listing.address} is left out: {error}")
                continue
            indexed += 1
            if failure:
                semantic = False
                warnings.append(f"search by meaning is left out: {failure}")
        return AllIndexed(indexed, semantic and self._settings.semantic, tuple(warnings))

    def _embed(self, one: Candidate, attempt: bool) -> str:
        """Gives the reason if it cannot. Opens the session only if there is something to do."""
        model = chosen_model(self._home, self._settings)

        def has_backlog(index: Index) -> bool:
            return model is None or bool(index.backlog(model))

        if not (one.ask(has_backlog, _never)[1] and attempt and self._settings.semantic):
            return ""
        opened = one.opened()
        return opened.indexer.build(
            opened.state.view, opened.state.bodies, unreported, _never
        ).warning


def _never() -> bool:
    return False
