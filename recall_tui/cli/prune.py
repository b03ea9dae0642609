"""prune and replay."""

from dataclasses import asdict, replace
from functools import partial

import click

from recall_tui.cli.changes import announce, report, say_reasoning, writer_option
from recall_tui.cli.common import (
    json_option,
    opened,
    say,
    say_json,
    session_argument,
    warn,
    write_option,
)
from recall_tui.core.errors import RecallError
from recall_tui.core.reports import Tokens
from recall_tui.core.tokens import short
from recall_tui.pruning.policy.fills import budget_for, parse_fill, share_of_window
from recall_tui.pruning.policy.proposals import Proposal, held_back, parse_budget
from recall_tui.pruning.policy.replay import Replay
from recall_tui.pruning.policy.summaries import rewriting_cost
from recall_tui.pruning.writers import choose_writer, recipient_of
from recall_tui.session.costs import replay_policy
from recall_tui.session.session import Session
from recall_tui.store.settings import Writer
from recall_tui.usage.prompt_cache import Bill

_MOST_ROWS_SHOWN = 40


def _check_budget(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    try:
        if text is not None:
            parse_budget(text, 0)
    except RecallError as error:
        raise click.BadParameter(str(error)) from error
    return text


@click.command()
@session_argument
@click.option(
    "--budget",
    metavar="N",
    callback=_check_budget,
    help="Also extract and compress, down to this size: 40k, or 10% of the conversation now.",
)
@click.option(
    "--fill",
    metavar="N",
    callback=_check_budget,
    help="The same for the whole context, as `status` shows it: 30% of the window, or 60k.",
)
@writer_option
@click.option("--dry-run", is_flag=True, help="Show the proposal and change nothing.")
@write_option
@json_option
def prune(
    session: str,
    budget: str | None,
    fill: str | None,
    writer: Writer | None,
    dry_run: bool,
    write: bool,
    as_json: bool,
) -> None:
    """Hide what the agent no longer needs, down to a budget.

    \b
    Examples:
      recall-tui prune latest --budget 10% --dry-run
      recall-tui prune latest --fill 30% --writer agent --write
    """
    if dry_run and write:
        raise click.UsageError("--dry-run changes nothing, so it cannot go with --write.")
    if budget is not None and fill is not None:
        raise click.UsageError("Give --budget or --fill, not both.")
    found = opened(session)
    tokens = found.tokens()
    limit = None if budget is None else parse_budget(budget, tokens.current)
    limit = limit if fill is None else budget_for(parse_fill(fill, tokens), tokens)
    # A dry run costs nothing, unless this very command names a writer.
    is_free = dry_run and not writer
    pruned = found.prune(
        limit, writer="digest" if is_free else writer, dry_run=dry_run,
        announce=partial(announce, found),
    )  # fmt: skip
    proposal = pruned.proposal
    if is_free:
        proposal = replace(proposal, notice=_warn_of_writer(found, proposal))
    if dry_run and proposal.notice:
        warn(proposal.notice)
    if proposal.obstacle:
        sizes = f"{short(limit or 0)}, and stops at {short(proposal.after)}"
        warn(f"cannot reach the budget of {sizes}: {proposal.obstacle}")
        for row in held_back(found.draft("policy"), found.draft(force=True), proposal):
            warn(f"{row.target} is {row.reason}; `discard --force` saves {short(row.saving)}")
    if not as_json:
        _say_rows(proposal, everything=dry_run)
        for kept in proposal.kept if limit is not None and proposal.rows else ():
            say(f"{kept.target} stays whole: {kept.reason} ({short(kept.tokens)})")
        if proposal.rows:
            say(_fullness(proposal, tokens))
    facts = _facts(proposal)
    if not dry_run:
        more = {key: facts[key] for key in ("rows", "budget", "obstacle", "notice", "kept")}
        report(found, pruned, write, as_json, **more)
    elif as_json:
        say_json({**facts, "saved": proposal.before - proposal.after})
    elif proposal.rows:
        say(f"Would go from {short(proposal.before)} to {short(proposal.after)} tokens.")
        say_reasoning(proposal.reasoning)
    else:
        say("Nothing to prune.")


def _warn_of_writer(session: Session, proposal: Proposal) -> str:
    """Say whom a real run would ask. Gives the notice, if the settings' writer cannot be used."""
    chosen, notice = choose_writer(session.settings, session.host)
    if chosen != "digest" and (cost := rewriting_cost(session.draft("policy"), proposal)).blocks:
        recipient = recipient_of(session.settings, session.host, chosen)
        warn(f"these are digests; without --dry-run, {recipient} is asked for {cost}")
    return notice


def _facts(proposal: Proposal) -> dict[str, object]:
    shown = ("target", "action", "reason", "title", "saving", "text", "protected")
    return asdict(proposal) | {
        "rows": [{name: getattr(row, name) for name in shown} for row in proposal.rows],
        "kept": [
            {"target": k.target, "reason": k.reason, "tokens": k.tokens} for k in proposal.kept
        ],
    }


def _fullness(proposal: Proposal, tokens: Tokens) -> str:
    before, after = (share_of_window(size, tokens) for size in (proposal.before, proposal.after))
    window = ("~" if tokens.window_guessed else "") + short(tokens.window)
    return f"With the system prompt and tools: {before:.0%} → {after:.0%} of the {window} window."


def _say_rows(proposal: Proposal, everything: bool) -> None:
    rows = proposal.rows if everything else proposal.rows[:_MOST_ROWS_SHOWN]
    width = max((len(row.target) for row in rows), default=0)
    for row in rows:
        what = f"{row.target:{width}}  {row.action:8} {short(row.saving):>7}"
        say(f"{what}  {row.title} ({row.reason})")
    if more := len(proposal.rows) - len(rows):
        say(f"… and {more} more")


@click.command()
@session_argument
@click.option("--window", type=click.IntRange(1000), help="The context window, in tokens.")
@click.option("--read-price", type=click.FloatRange(0), help="Of a cached token (0.1).")
@click.option("--write-price", type=click.FloatRange(0), help="Of caching a token (1.25).")
@json_option
def replay(
    session: str,
    window: int | None,
    read_price: float | None,
    write_price: float | None,
    as_json: bool,
) -> None:
    """Show what a session would have cost with and without the policy.

    Example: recall-tui replay latest --read-price 0.25
    """
    flags = {"window": window, "cache.readPrice": read_price, "cache.writePrice": write_price}
    result = replay_policy(opened(session, None, **flags))
    if not as_json:
        _say_replay(result)
        return
    facts = asdict(result)
    for name in ("baseline", "steered", "modelled"):
        del facts[name]["curve"]
    facts["tiers"] = {str(tier): count for tier, count in result.tiers.items()}
    facts["compactions"] = dict(zip(("recorded", "steered"), result.compactions, strict=True))
    say_json({**facts, "calls": len(result.baseline.curve)})


def _say_replay(result: Replay) -> None:
    usd, used, (compactions, remaining) = result.usd, result.hidden_use, result.compactions
    if usd.recorded and usd.modelled and usd.steered:
        off = usd.modelled / usd.recorded - 1
        say(f"recorded  ${usd.recorded:8,.2f}  at API prices, from the session's usage records")
        say(f"modelled  ${usd.modelled:8,.2f}  our model of the same calls ({off:+.0%})")
        say(f"steered   ${usd.steered:8,.2f}  with the policy ({usd.modelled / usd.steered:.1f}×)")
        if usd.summaries:
            say(f"Steered includes ${usd.summaries:,.2f} for the summaries.")
        if usd.unforeseen:
            say(
                f"Recorded includes ${usd.unforeseen:,.2f} for cache misses that we cannot foresee."
            )
    else:
        say("No money is shown: the session has no usage records, or a model has no known price.")
    say(
        f"Calls: {len(result.baseline.curve)}. Batches: {result.batches}. "
        f"Host compactions: {compactions}, and {remaining} when steered."
    )
    if result.reasoning:
        say(f"The batches give up {short(result.reasoning)} tokens of later reasoning.")
    if result.batches:
        say(
            f"{used.names} of {used.calls} tool calls used a name that was hidden by then, "
            f"and {used.blind_edits} of {used.edits} edits a hidden file."
        )
    _say_tokens(result.baseline, result.steered)


def _say_tokens(baseline: Bill, steered: Bill) -> None:
    say("")
    say(f"{'':14}{'baseline':>10}{'steered':>10}")
    for label, before, after in (
        ("input tokens", baseline.input_tokens, steered.input_tokens),
        ("cost", baseline.cost, steered.cost),
        ("context p50", baseline.p50, steered.p50),
        ("context p95", baseline.p95, steered.p95),
        ("context peak", baseline.peak, steered.peak),
    ):
        ratio = f"{before / after:8.1f}×" if after else ""
        say(f"{label:14}{short(before):>10}{short(after):>10}{ratio}")
    say(f"{'cache hits':14}{baseline.cache_hit:>10.1%}{steered.cache_hit:>10.1%}")
    say("In this table the baseline never compacts, the cache never expires,")
    say("and cost is in units of one uncached input token.")
