"""`session.policy`: proposals for a person, batches for a live session, and what they cost."""

from collections.abc import Sequence

from recall_tui.core.operations import Actor
from recall_tui.policy import proposals, replay, tiers
from recall_tui.policy.context import PolicyContext
from recall_tui.policy.proposals import FinishedRange, Proposal, ProposedChange
from recall_tui.policy.replay import Replay
from recall_tui.reports import Change
from recall_tui.session.state import SessionState
from recall_tui.transcript.reader import Progress


class SessionPolicy:
    def __init__(self, state: SessionState) -> None:
        self._state = state

    def propose(self, budget: int | None = None) -> Proposal:
        """What the strategies would hide and what else a budget takes. Changes nothing."""
        state = self._state
        return proposals.propose(state.draft("policy"), state.settings, self._window, budget)

    def held_back(self, proposal: Proposal) -> list[ProposedChange]:
        """Large outputs that the proposal leaves because they are protected."""
        return proposals.held_back(self._state.draft(force=True), self._context(), proposal)

    def accept(self, rows: Sequence[ProposedChange]) -> Change:
        """Stage these rows as one step."""
        insists = any(row.protected for row in rows)
        with self._state.change("prune", by="person" if insists else "policy") as draft:
            proposals.accept(draft, rows)
        return self._state.outcome(draft, "prune")

    def steer(self, *, only_if_full: bool = False) -> Change | None:
        """Stage a batch if one is due. Call it before each request: it is cheap when none is."""
        state = self._state
        if not proposals.batch_is_due(self._context(), state.plan.ledger.undone, only_if_full):
            return None
        with state.change("prune", by="policy") as draft:
            proposals.apply_batch(draft, state.settings, self._window)
        return state.outcome(draft, "prune") if draft.operations else None

    def worth_compressing(self) -> list[FinishedRange]:
        return proposals.worth_compressing(self._context("agent"))

    def growth_step(self) -> int:
        return tiers.growth_step(self._context())

    def replay(self, *, progress: Progress | None = None) -> Replay:
        """What the session would have cost with and without the automatic policy."""
        state = self._state
        return replay.replay(state.draft("policy"), state.settings, self._window, progress)

    def payback(self, target: str, saving: int) -> int | None:
        """After how many calls a change that starts at `target` has paid for the cache it loses."""
        state = self._state
        first = state.resolve(target).first
        return replay.payback(state.view, state.scale, state.settings.cache, first, saving)

    @property
    def _window(self) -> int:
        return self._state.tokens().window

    def _context(self, by: Actor = "policy") -> PolicyContext:
        return proposals.policy_context(self._state.draft(by), self._state.settings, self._window)
