"""A question about a target of an open session, for the configured model or for a search."""

import threading
from collections.abc import Callable

from msgspec.structs import replace

from recall_tui.search import explorer
from recall_tui.search.model import chosen_model
from recall_tui.session.secrets import masker_for
from recall_tui.session.state import SessionState
from recall_tui.store.settings import Settings


def explore(
    state: SessionState, target: str, question: str, progress: Callable[[str], None],
    stop: threading.Event,
) -> explorer.Exploration:  # fmt: skip
    settings = state.settings
    ask = _model_caller(settings, stop) if settings.model.configured else None
    # A model tries other words by itself, so the time is better spent on it than on embedding.
    encoder = None if ask else chosen_model(state.home, settings)
    text = masker_for(state.reader)(state.show(target)) if ask else state.show(target)
    return explorer.explore(
        text, target, question, settings,
        encoder=encoder, ask=ask, progress=progress, cancel=stop.is_set,
    )  # fmt: skip


def _model_caller(settings: Settings, cancel: threading.Event) -> explorer.AskModel:
    from recall_tui.pruning.summary.model import Prompt, ask  # loads the HTTP client

    model, chosen = settings.model, settings.explore

    def reply(instructions: str, turns: list[str], timeout_ms: int) -> str:
        timed = replace(model, name=chosen.agent_model or model.name, timeout_ms=timeout_ms)
        prompt = Prompt(instructions, turns, effort=chosen.agent_variant)
        return ask(timed, prompt, cancel=cancel)

    return reply
