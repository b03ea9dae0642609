"""An open session's search index, and the searches and questions that go through it."""

import threading
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypedDict, get_args

from msgspec.structs import replace

from recall_tui.core.errors import RecallError
from recall_tui.search import explorer
from recall_tui.search.documents import LAYERS, Layer, StageProgress
from recall_tui.search.explorer import (
    Exploration,
)
from recall_tui.search.indexer import Indexer, unreported
from recall_tui.search.results import RESULT_TOKENS, HitState, Scope, SearchResult
from recall_tui.search.searcher import Filter, SearchRequest, finish
from recall_tui.session.scopes import ManySessions, OpenSession
from recall_tui.session.state import SessionState
from recall_tui.transcript.discovery.listings import listed


class SearchOptions(TypedDict, total=False):
    """What the doors may add to a search. `SessionIndex.search` describes them."""

    role: str | None
    tool: str | None
    file: str | None
    state: HitState | None
    folders: Callable[[str], bool]
    tokens: int | None
    wait: bool
    progress: StageProgress
    cancel: threading.Event | None


class SessionIndex:
    def __init__(self, state: SessionState) -> None:
        self._state = state
        self.indexer = Indexer(state.home, state.path, state.settings)
        self._others = ManySessions(
            state.home, state.given_settings, OpenSession(state, self.indexer)
        )

    def close(self) -> None:
        self.indexer.close()
        self._others.close()

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        scope: Scope = "session",
        layers: Collection[Layer] | None = None,
        role: str | None = None,
        tool: str | None = None,
        file: str | None = None,
        state: HitState | None = None,
        folders: Callable[[str], bool] = lambda _: True,
        tokens: int | None = RESULT_TOKENS,
        wait: bool = True,
        progress: StageProgress = unreported,
        cancel: threading.Event | None = None,
    ) -> SearchResult:
        """Find messages and block summaries, hidden or not, best first.

        `file` is a glob or a piece of a path. `folders` says which other projects the scope "all"
        takes in. Snippets are masked, and cut so that the result costs about `tokens`. Without
        `wait`, a session that takes long to index is searched as far as it is indexed, and the
        rest is indexed in the background.
        """
        layers = LAYERS if layers is None else layers
        if limit < 1 or scope not in get_args(Scope) or not set(layers) <= set(LAYERS):
            raise RecallError(
                "a search needs a limit of 1 or more, a scope of session, workspace or all, "
                f"and layers among {', '.join(LAYERS)}"
            )
        self._state.check_open()
        only = Filter(role or None, tool or None, file or None, state or None)
        stop = cancel or threading.Event()
        request = SearchRequest(query, limit, layers, only, progress, stop.is_set)
        model = self.indexer.local_model() if "semantic" in layers else None
        if scope != "session":
            cwd = self._state.history.about.cwd
            unread: list[str] = []
            every = listed(Path(cwd) if cwd else None, subagents=True, unread=unread)
            listings = [one for one in every if one.here or (scope == "all" and folders(one.cwd))]
            return finish(self._others.search(listings, request, model, unread), tokens)
        own = OpenSession(self._state, self.indexer)
        return finish(own.search(request, model, wait), tokens)

    def explore(
        self, target: str, question: str, progress: Callable[[str], None], stop: threading.Event
    ) -> Exploration:
        settings = self._state.settings
        ask = self._model_caller(stop) if settings.model.configured else None
        # A model tries other words by itself, so the time is better spent on it than on embedding.
        encoder = None if ask else self.indexer.local_model()
        return explorer.explore(
            self._state.show(target), target, question, settings,
            encoder=encoder, ask=ask, progress=progress, cancel=stop.is_set,
        )  # fmt: skip

    def _model_caller(self, cancel: threading.Event) -> explorer.AskModel:
        from recall_tui.pruning.summary.model import Prompt, ask  # loads the HTTP client

        model, chosen = self._state.settings.model, self._state.settings.explore

        def reply(instructions: str, turns: list[str], timeout_ms: int) -> str:
            timed = replace(model, name=chosen.agent_model or model.name, timeout_ms=timeout_ms)
            prompt = Prompt(instructions, turns, effort=chosen.agent_variant)
            return ask(timed, prompt, cancel=cancel)

        return reply
