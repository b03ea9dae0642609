"""Who writes a session's summaries, and what they are sent."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import which
from typing import get_args
from urllib.parse import urlsplit

from recall_tui.core.errors import RecallError
from recall_tui.core.tokens import short
from recall_tui.hosts.host import Host
from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.summary.gate import Evidence, objection
from recall_tui.pruning.summary.reading import lead_in
from recall_tui.pruning.summary.summariser import (
    UNWATCHED,
    DigestSummariser,
    Summariser,
    Summary,
    SummaryRequest,
    Watch,
)
from recall_tui.store.home import Home
from recall_tui.store.masking import masked
from recall_tui.store.settings import Settings, Writer

_CHARACTERS_PER_TOKEN = 3.5


@dataclass(frozen=True, slots=True)
class WritingCost:
    """About how many tokens a model reads and writes. Its price is not known to us."""

    blocks: int
    read: int
    written: int

    @property
    def tokens(self) -> str:
        return f"about {short(self.read)} tokens in and {short(self.written)} out"

    def __str__(self) -> str:
        blocks = f"{self.blocks} summaries" if self.blocks != 1 else "1 summary"
        return f"{blocks}, {self.tokens}"


def choose_writer(
    settings: Settings,
    host: Host,
    given: Writer | None = None,
    *,
    by_hand: bool = False,
    setting: Writer | None = None,
) -> tuple[Writer, str]:
    """The writer, and a notice if the digest has to stand in for that of the settings.

    One that is `given` has to be usable. With no choice made, only a `compress` by hand uses
    a model: the configured one. `setting` is a choice made since the settings were read.
    """
    if given is not None and given not in get_args(Writer):
        raise RecallError(f"{given!r} is no writer", f"choose {', '.join(get_args(Writer))}")
    usual: Writer = "model" if by_hand and settings.model.configured else "digest"
    writer = given or setting or settings.writer or usual
    if not (obstacle := obstacle_to(settings, host, writer)):
        return writer, ""
    if given:
        raise obstacle
    return "digest", f"used the digest: {obstacle.cause}"


def obstacle_to(settings: Settings, host: Host, writer: Writer) -> RecallError | None:
    """Why this writer cannot be used here, if it cannot."""
    if writer == "model" and not settings.model.configured:
        return RecallError("no model is configured", "set model.endpoint or model.command")
    if writer != "agent":
        return None
    advice = "choose the writer digest or model"
    if host.writer is None:
        return RecallError(f"{host.label} cannot write summaries", advice)
    if not which(host.writer.program):
        cause = f"{host.label} cannot write summaries: `{host.writer.program}` is not found"
        return RecallError(cause, f"install it, or {advice}")
    return None


def recipient_of(settings: Settings, host: Host, writer: Writer) -> str:
    """Who is sent the text. An address or a command may hold a key, so neither is quoted."""
    model = settings.model
    if writer == "agent":
        return host.label
    if model.command:
        return "your model.command"
    try:
        return f"the model at {urlsplit(model.endpoint or '').hostname or 'model.endpoint'}"
    except ValueError:
        return "the model at model.endpoint"


def writing_cost(settings: Settings, requests: list[SummaryRequest]) -> WritingCost:
    most = int(settings.model.max_input_chars / _CHARACTERS_PER_TOKEN)
    read = sum(min(request.size, most) for request in requests)
    return WritingCost(len(requests), read, sum(request.aim for request in requests))


def checked_request(draft: Draft, target: str) -> SummaryRequest:
    """Refused as `compress` would be, so that nothing is sent for a block that cannot be."""
    request = draft.summary_request(draft.span(target))
    draft.fork().compress(target, "-")
    return request


def objection_to(draft: Draft, target: str, text: str) -> str | None:
    """Why the gate rejects this summary of the target, if it does."""
    span = draft.span(target)
    passages = list(draft.passages(span))
    evidence = Evidence([*lead_in(draft.reading, span.first), *passages])
    return objection(text, passages, draft.tools.scale.raw(span.tally), evidence)


def summariser_for(
    settings: Settings, host: Host, session: Path, writer: Writer, watch: Watch = UNWATCHED,
    afresh: bool = False, mask: Callable[[str], str] = masked,
) -> Summariser:  # fmt: skip
    """`afresh` asks a model even for what it has answered before."""
    if writer == "digest":
        return DigestSummariser()
    if obstacle := obstacle_to(settings, host, writer):
        raise obstacle
    # These load asyncio, which most commands do without.
    from recall_tui.pruning.summary.agent import ask_agent
    from recall_tui.pruning.summary.model import Prompt, ask
    from recall_tui.pruning.summary.model_summariser import ModelSummariser, ReplyCache

    model = settings.model
    agent = host.writer if writer == "agent" else None

    def asker(prompt: Prompt, stop: threading.Event) -> str:
        prompt = replace(prompt, turns=list(map(mask, prompt.turns)))
        if agent:
            return ask_agent(agent, prompt, model.timeout_ms, stop)
        return ask(model, prompt, cancel=stop)

    identity = agent.program if agent else repr((model.command, model.endpoint, model.name))
    cache = ReplyCache(Home.locate(), session, identity, afresh)
    return ModelSummariser(writer, asker, cache, model.max_input_chars, watch)


def write_summary(draft: Draft, target: str, summariser: Summariser) -> Summary:
    """A summary to hand to `compress`. This changes nothing."""
    return summariser.write([checked_request(draft, target)])[0]
