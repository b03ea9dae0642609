"""A range's summary by the user's model, checked by the gate, with the digest to fall back on."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from recall_tui.errors import RecallError
from recall_tui.plan.draft import Draft
from recall_tui.settings import ModelSettings
from recall_tui.summary.facts import gather
from recall_tui.summary.gate import objection
from recall_tui.summary.model import Cancelled, Progress, ask
from recall_tui.summary.prompt import briefing

_SHRINKS_BY = {1: 30, 2: 8, 3: 3}
_SUMMARY_TOKENS = (200, 2000)


@dataclass(frozen=True, slots=True)
class Summary:
    text: str
    by: Literal["model", "digest"]
    notice: str = ""  # why the configured model's summary was not used


def summarise(
    draft: Draft,
    model: ModelSettings,
    target: str,
    *,
    progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
) -> Summary:
    """A summary to hand to `compress`. This changes nothing, and holds no lock while it waits."""
    span = draft.span(target)
    if not model.configured:
        return Summary(draft.digest(span), "digest")
    passages = list(draft.passages(span))
    handover, size = gather(passages), draft.tools.scale.raw(span.tally)
    least, most = _SUMMARY_TOKENS
    tokens = min(max(size // _SHRINKS_BY[span.tier], least), most)
    prompt = briefing(passages, handover, tokens, model.max_input_chars)
    try:
        text = ask(model, prompt, progress=progress, cancel=cancel)
        fault = objection(text, handover, size)
    except Cancelled:
        raise
    except RecallError as error:
        fault = str(error)
    if fault:
        return Summary(draft.digest(span), "digest", f"used the digest, not the model: {fault}")
    return Summary(text, "model")


def check_summary(draft: Draft, target: str, text: str) -> str | None:
    """Why the gate rejects this summary of the target, if it does."""
    span = draft.span(target)
    return objection(text, gather(draft.passages(span)), draft.tools.scale.raw(span.tally))
