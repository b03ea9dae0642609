"""`session.policy`: proposals for a person, batches for a live session, and what they cost."""

from collections.abc import Collection, Sequence
from time import time

from recall_tui.core import pointers
from recall_tui.core.operations import Actor
from recall_tui.core.reports import Change
from recall_tui.pruning.policy import batches, proposals, replay, summaries, tiers
from recall_tui.pruning.policy.batches import FinishedRange
from recall_tui.pruning.policy.context import PolicyContext
from recall_tui.pruning.policy.proposals import Preview, Proposal, ProposedChange, preview
from recall_tui.pruning.policy.replay import Replay
from recall_tui.pruning.summary.summariser import UNWATCHED, Summary, SummaryRequest, Watch
from recall_tui.pruning.writers import WritingCost, choose_writer, summariser_for, writing_cost
from recall_tui.session.state import SessionState
from recall_tui.store.settings import Writer
from recall_tui.transcript.reader import Progress
from recall_tui.usage import prompt_cache
from recall_tui.usage.prices import Prices
from recall_tui.usage.prompt_cache import CacheState, Payback, Tariff


class SessionPolicy:
    def __init__(self, state: SessionState) -> None:
        self._state = state

    def parse_budget(self, text: str) -> int:
        return proposals.parse_budget(text, self._state.tokens().current)

    def propose(self, budget: int | None = None) -> Proposal:
        """What the strategies would hide and what else a budget takes. Changes nothing."""
        state = self._state
        return proposals.propose(state.draft("policy"), budget)

    def rewrite(self, proposal: Proposal, writer: Writer, watch: Watch = UNWATCHED) -> Proposal:
        """The proposal with this writer's summaries for its digests. Changes nothing."""
        if writer == "digest":
            return proposal
        state, summariser = (
            self._state,
            summariser_for(
                self._state.settings, self._state.reader.host, self._state.path, writer, watch
            ),
        )
        return summaries.rewritten(state.draft("policy"), proposal, summariser)

    def rewriting_cost(
        self, proposal: Proposal, targets: Collection[str] | None = None
    ) -> WritingCost:
        return writing_cost(self._state.settings, list(self._requests(proposal, targets).values()))

    def write_summaries(
        self, proposal: Proposal, targets: Collection[str], writer: Writer, watch: Watch,
        afresh: bool = False,
    ) -> dict[str, Summary]:  # fmt: skip
        """For these rows, but those with too little room for a model. Changes nothing."""
        requests = self._requests(proposal, targets)
        written = summariser_for(
            self._state.settings, self._state.reader.host, self._state.path, writer, watch, afresh
        ).write(list(requests.values()))
        return dict(zip(requests, written, strict=True))

    def held_back(self, proposal: Proposal) -> list[ProposedChange]:
        """Large outputs that the proposal leaves because they are protected."""
        return proposals.held_back(self._state.draft(force=True), self._context(), proposal)

    def preview(self, rows: Sequence[ProposedChange], budget: int | None = None) -> Preview:
        """What `accept` would do with just these rows. Changes nothing."""
        state = self._state
        return preview(state.draft("policy"), rows, budget)

    def accept(self, rows: Sequence[ProposedChange], by: Actor = "person") -> Change:
        """Stage these rows as one step. Whoever accepts them, the policy's protections hold."""
        with self._state.change(proposals.VERB, "policy", credit=by) as draft:
            proposals.accept(draft, rows)
        return self._state.outcome(draft, proposals.VERB)

    def steer(self, *, only_if_full: bool = False) -> Change | None:
        """Stage a batch if one is due. Call it before each request: it is cheap when none is."""
        state = self._state
        if not (self.is_full() if only_if_full else self.batch_is_due()):
            return None
        with state.change(proposals.VERB, by="policy") as draft:
            batches.apply_batch(draft)
        return state.outcome(draft, proposals.VERB) if draft.operations else None

    def batch_is_due(self, by_model: bool = False) -> bool:
        undone = self._state.plan.ledger.undone
        return batches.batch_is_due(self._context(), lambda: self._cache(True), undone, by_model)

    def breakpoint(self) -> str | None:
        """The text of the block after which the next batch will start."""
        block = prompt_cache.breakpoint_block(self._state.view, self._state.scale)
        return pointers.block_text(block.op) if block else None

    def is_full(self) -> bool:
        return tiers.is_full(self._context())

    def write_batch(self, writer: Writer, watch: Watch) -> tuple[list[ProposedChange], str]:
        """The next batch with this writer's summaries, and a notice. Changes nothing."""
        state, summariser = (
            self._state,
            summariser_for(
                self._state.settings, self._state.reader.host, self._state.path, writer, watch
            ),
        )
        return summaries.written_batch(state.draft("policy"), summariser)

    def worth_compressing(self) -> list[FinishedRange]:
        return batches.worth_compressing(self._context("agent"))

    def growth_step(self) -> int:
        return tiers.growth_step(self._context())

    def replay(self, *, progress: Progress | None = None) -> Replay:
        """What the session would have cost with and without the automatic policy."""
        state = self._state
        settings = state.settings
        models = {"agent": "", "model": settings.model.name or ""}
        return replay.replay(
            state.draft("policy"), self._state.charges(), self._tariff,
            models.get(choose_writer(self._state.settings, self._state.reader.host)[0]), progress,
        )  # fmt: skip

    def payback(self, target: str, saving: int) -> Payback:
        """After how many calls a change that starts at `target` has paid for the cache it loses."""
        state = self._state
        cache = self._cache(marked=state.plan.reasoning.log.last.live)
        return prompt_cache.payback(
            state.view, state.scale, cache, state.resolve(target).first, saving
        )

    def payback_of(self, rows: Sequence[ProposedChange], saving: int) -> Payback:
        """The cache is lost from the earliest of these rows on."""
        earliest = min(rows, key=lambda row: row.messages.first)
        return self.payback(earliest.target, saving)

    def _requests(
        self, proposal: Proposal, targets: Collection[str] | None
    ) -> dict[str, SummaryRequest]:
        """A row has the same room whichever others are written with it."""
        requests = summaries.requests_for(self._state.draft("policy"), proposal)
        return {key: one for key, one in requests.items() if targets is None or key in targets}

    def _cache(self, marked: bool) -> CacheState:
        state = self._state
        calls = [charge for charge in self._state.charges() if not charge.aside]
        tokens = state.scale.overhead + state.scale(state.view.tally)
        return self._tariff.state(calls, tokens, time(), marked)

    @property
    def _tariff(self) -> Tariff:
        return Tariff(Prices(self._state.settings.prices), self._state.settings.cache)

    def _context(self, by: Actor = "policy") -> PolicyContext:
        return proposals.policy_context(self._state.draft(by))
