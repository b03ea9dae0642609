"""What `sessions` says of a running agent."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import folder_name
from recall_tui.core.tokens import short
from recall_tui.core.wording import counted, one_line
from recall_tui.session.agents import Agent, AgentWatcher, open_running
from recall_tui.transcript.discovery.listings import Listing
from recall_tui.usage.totals import dollars


def agent_json(listing: Listing) -> dict[str, object]:
    found = _look_at(listing)
    if isinstance(found, str):
        return {"state": "unknown", "fill": None, "steering": "none", "error": found}
    return _facts(found) | {
        "steering": found.steering, "mode": found.mode,
        "alerts": [{"kind": one.kind, "text": one.text} for one in found.alerts],
        "quotas": [one._asdict() for one in found.outlook.quotas],
        "subagents": [_facts(one) | {"task": one.task} for one in found.subagents],
    }  # fmt: skip


def agent_lines(listings: Sequence[Listing]) -> Iterator[str]:
    width = max(len(one.short_id) for one in listings)
    for listing in listings:
        found, project = _look_at(listing), one_line(folder_name(listing.cwd), 18)
        lead = f"{listing.short_id:{width}}  {listing.host:8}"
        if isinstance(found, str):
            yield f"{lead} unknown {'':4}  {project} · {found}"
            continue
        usd = dollars(found.usd) if found.usd is not None else ""
        yield f"{lead} {_line(found, project, usd, found.steering_in_words)}"
        for one in found.subagents:
            yield f"{'':{width}}  {'└':>8} {_line(one, one_line(one.task, 30))}"
        yield from (f"{'':{width}}  {'!':>8} {one.text}" for one in found.alerts)


def _look_at(listing: Listing) -> Agent | str:
    """The agent, or why its session cannot be read. One bad session must not fail the list."""
    try:
        with open_running(listing) as session, closing(AgentWatcher(session)) as watcher:
            return watcher.poll(listing.pid)
    except (RecallError, OSError) as error:
        return one_line(str(error))


def _facts(agent: Agent) -> dict[str, object]:
    return {
        "state": agent.outlook.state, "call": agent.call or None, "fill": round(agent.fill, 4),
        "window": agent.tokens.window, "growth": agent.pace.growth if agent.pace else None,
        "calls_left": agent.outlook.calls_left, "usd": agent.usd,
    }  # fmt: skip


def _line(agent: Agent, name: str, *more: str) -> str:
    pace, about = agent.pace, "~" if agent.tokens.window_guessed else ""
    growth = f"+{short(pace.growth)} a call" if pace else ""
    calls = agent.outlook.calls_left
    left = "" if calls is None else f"~{counted(calls, 'call')} to compaction"
    facts = " · ".join(filter(None, (name, agent.call, growth, left, *more)))
    return f"{agent.outlook.state:7} {f'{about}{agent.fill:.0%}':>4}  {facts}"
