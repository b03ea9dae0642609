"""What pruning costs: the prompt cache that a change loses, and a replay of the policy."""

from collections.abc import Sequence
from time import time

from recall_tui.pruning.policy.proposals import ProposedChange
from recall_tui.pruning.policy.replay import Replay, replay
from recall_tui.pruning.writers import choose_writer
from recall_tui.session.session import Session
from recall_tui.transcript.reader import Progress
from recall_tui.usage import prompt_cache
from recall_tui.usage.prices import Prices
from recall_tui.usage.prompt_cache import CacheState, Payback, Tariff


def replay_policy(session: Session, *, progress: Progress | None = None) -> Replay:
    """What the session would have cost with and without the automatic policy."""
    writer, _ = choose_writer(session.settings, session.host)
    model = {"agent": "", "model": session.settings.model.name or ""}.get(writer)
    charges = session._state.charges()
    return replay(session.draft("policy"), charges, _tariff(session), model, progress)


def payback_at(session: Session, target: str, saving: int) -> Payback:
    """After how many calls a change that starts at `target` has paid for the cache it loses."""
    cache = cache_state(session, marked=session._state.plan.reasoning.log.last.live)
    first = session.resolve(target).first
    return prompt_cache.payback(session.view, session.scale, cache, first, saving)


def payback_of(session: Session, rows: Sequence[ProposedChange], saving: int) -> Payback:
    """The cache is lost from the earliest of these rows on."""
    earliest = min(rows, key=lambda row: row.messages.first)
    return payback_at(session, earliest.target, saving)


def cache_state(session: Session, marked: bool, used: int | None = None) -> CacheState:
    """For a request of `used` tokens; by default, one with the whole plan applied."""
    calls = [charge for charge in session._state.charges() if charge.warms or not charge.aside]
    tokens = used or session.scale.overhead + session.scale(session.view.tally)
    return _tariff(session).state(calls, tokens, time(), marked)


def _tariff(session: Session) -> Tariff:
    return Tariff(Prices(session.settings.prices), session.settings.cache)
