"""`session.summaries`: who writes this session's summaries, and what they are sent."""

import threading
from dataclasses import dataclass, replace
from shutil import which
from typing import get_args
from urllib.parse import urlsplit

from recall_tui.core.errors import RecallError
from recall_tui.core.tokens import short
from recall_tui.pruning.summary.evidence import Evidence
from recall_tui.pruning.summary.gate import objection
from recall_tui.pruning.summary.material import lead_in
from recall_tui.pruning.summary.summariser import (
    UNWATCHED,
    DigestSummariser,
    Summariser,
    Summary,
    SummaryRequest,
    Watch,
)
from recall_tui.session.state import SessionState
from recall_tui.store.masking import masked
from recall_tui.store.settings import Writer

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


class SessionSummaries:
    def __init__(self, state: SessionState) -> None:
        self._state = state

    def choose(
        self, given: Writer | None = None, *, by_hand: bool = False, setting: Writer | None = None
    ) -> tuple[Writer, str]:
        """The writer, and a notice if the digest has to stand in for that of the settings.

        One that is `given` has to be usable. With no choice made, only a `compress` by hand uses
        a model: the configured one. `setting` is a choice made since the settings were read.
        """
        if given is not None and given not in get_args(Writer):
            raise RecallError(f"{given!r} is no writer", f"choose {', '.join(get_args(Writer))}")
        settings = self._state.settings
        usual: Writer = "model" if by_hand and settings.model.configured else "digest"
        writer = given or setting or settings.writer or usual
        if not (obstacle := self.obstacle(writer)):
            return writer, ""
        if given:
            raise obstacle
        return "digest", f"used the digest: {obstacle.cause}"

    def obstacle(self, writer: Writer) -> RecallError | None:
        """Why this writer cannot be used here, if it cannot."""
        host = self._state.reader.host
        if writer == "model" and not self._state.settings.model.configured:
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

    def recipient(self, writer: Writer) -> str:
        """Who is sent the text. An address or a command may hold a key, so neither is quoted."""
        model = self._state.settings.model
        if writer == "agent":
            return self._state.reader.host.label
        if model.command:
            return "your model.command"
        try:
            return f"the model at {urlsplit(model.endpoint or '').hostname or 'model.endpoint'}"
        except ValueError:
            return "the model at model.endpoint"

    def cost(self, requests: list[SummaryRequest]) -> WritingCost:
        most = int(self._state.settings.model.max_input_chars / _CHARACTERS_PER_TOKEN)
        read = sum(min(request.size, most) for request in requests)
        return WritingCost(len(requests), read, sum(request.aim for request in requests))

    def request(self, target: str, force: bool = False) -> SummaryRequest:
        """Refused as `compress` would be, so that nothing is sent for a block that cannot be."""
        draft = self._state.draft(force=force)
        request = draft.summary_request(draft.span(target))
        draft.fork().compress(target, "-")
        return request

    def write(
        self,
        target: str,
        writer: Writer | None = None,
        watch: Watch = UNWATCHED,
        force: bool = False,
    ) -> Summary:
        """A summary to hand to `compress`. This changes nothing."""
        chosen, notice = self.choose(writer, by_hand=True)
        (summary,) = self.summariser(chosen, watch).write([self.request(target, force)])
        return replace(summary, notice=notice or summary.notice)

    def check(self, target: str, text: str) -> str | None:
        """Why the gate rejects this summary of the target, if it does."""
        draft = self._state.draft()
        span = draft.span(target)
        passages = list(draft.passages(span))
        evidence = Evidence([*lead_in(draft.reading, span.first), *passages])
        return objection(text, passages, draft.tools.scale.raw(span.tally), evidence)

    def summariser(
        self, writer: Writer, watch: Watch = UNWATCHED, afresh: bool = False
    ) -> Summariser:
        """`afresh` asks a model even for what it has answered before."""
        if writer == "digest":
            return DigestSummariser()
        if obstacle := self.obstacle(writer):
            raise obstacle
        # These load asyncio, which most commands do without.
        from recall_tui.pruning.summary.agent import ask_agent
        from recall_tui.pruning.summary.model import Prompt, ask
        from recall_tui.pruning.summary.model_summariser import ModelSummariser
        from recall_tui.pruning.summary.reply_cache import ReplyCache

        model = self._state.settings.model
        agent = self._state.reader.host.writer if writer == "agent" else None

        def asker(prompt: Prompt, stop: threading.Event) -> str:
            prompt = replace(prompt, turns=list(map(masked, prompt.turns)))
            if agent:
                return ask_agent(agent, prompt, model.timeout_ms, stop)
            return ask(model, prompt, cancel=stop)

        identity = agent.program if agent else repr((model.command, model.endpoint, model.name))
        cache = ReplyCache(self._state.home, identity, afresh)
        return ModelSummariser(writer, asker, cache, model.max_input_chars, watch)
