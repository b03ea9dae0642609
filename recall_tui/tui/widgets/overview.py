"""How the picker shows a session: as lines of its list, and in its preview."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from rich.text import Text

from recall_tui.core.alerts import Alert, State
from recall_tui.core.reports import Tokens
from recall_tui.core.terminal import folder_name
from recall_tui.core.tokens import short
from recall_tui.core.wording import local_time, one_line
from recall_tui.session.agents import Agent
from recall_tui.session.board import Running
from recall_tui.session.overview.values import Excerpt, Overview, Unreadable
from recall_tui.transcript.discovery import listings
from recall_tui.transcript.discovery.listings import Listing
from recall_tui.tui.text import KEY, MUTED, count, dotted, fit, meter, spread, wrapped
from recall_tui.tui.text_layout import Section, lay_out, lines
from recall_tui.tui.widgets.gauge import fullness, fullness_colour
from recall_tui.tui.widgets.hints import Hint, key_name
from recall_tui.usage.totals import dollars

Found = Running | Overview | Unreadable | None  # None until it has been read

REMEDIES = {
    "prune": Hint("ctrl+p", "prune", "open('prune')"),
    "dropped": Hint("ctrl+o", "what went", "open('dropped')"),
}
_STATES: dict[State, tuple[str, str]] = {
    "working": ("●", "green"), "waiting": ("◆", "bold yellow"), "idle": ("○", "blue"),
    "unknown": ("?", MUTED), "ended": ("·", MUTED),
}  # fmt: skip
_ROOMY = 100  # columns in which a row also has its tokens, and whole phrases
_TALL = 12  # lines in which a preview keeps paragraphs and Markdown
_SPEAKER_CELLS = 6


class Table(NamedTuple):
    """Draws the list's lines, all in the same columns."""

    width: int
    has_agents: bool  # the first column then holds states, and not just ages

    def heading(self, name: str) -> Text:
        names = (Text(name, MUTED) for name in ("folder", "host", "context", "cost"))
        return self._columns(Text(name, "bold"), *names)

    def session(self, listing: Listing, found: Found) -> Text:
        lead, title = Text(listings.age(listing.modified), MUTED), listing.title or listing.short_id
        fill, cost = Text("" if found else "…", MUTED), Text()
        if isinstance(found, Running):
            lead, fill, cost = self._agent_cells(found.agent)
        elif listing.live:
            lead = state_name("unknown")
        elif isinstance(found, Overview):
            tokens, spent = found.tokens, found.spent
            fill = self._fill(tokens, tokens.current + tokens.overhead)
            cost = Text(spent.price) if spent.calls > spent.unpriced_calls else Text("–", MUTED)
        if self.has_agents and not listing.live:
            lead = Text("  ") + lead
        fate = Text(listing.fate, MUTED if listing.only_archived else "yellow")
        return self._columns(
            fit(lead, self._lead) + Text(title, "bold" if listing.live else ""),
            Text("here", "green") if listing.here else Text(folder_name(listing.cwd), MUTED),
            Text(listing.host, "cyan"), fill, cost,
            Text(" ").join(filter(None, [fate, _state(found)])),
        )  # fmt: skip

    def activity(self, found: Found) -> Text:
        """Below a running agent: what it does, how fast it grows, and how it can be steered."""
        if isinstance(found, Unreadable):
            return self._indent + _reason(found)
        if not isinstance(found, Running):
            return self._indent + Text("Reading…", MUTED)
        agent, roomy = found.agent, self.width >= _ROOMY
        said = found.reply or found.request
        doing = Text(agent.call) or Text(one_line(said.text, self.width) if said else "", MUTED)
        if agent.alerts and agent.alerts[0].kind == "waiting":
            doing = Text(agent.alerts[0].text, "bold yellow")
        steering = Text(agent.steering_in_words, "green" if agent.steering == "full" else MUTED)
        facts = dotted([*_pace(agent, roomy), steering], MUTED)
        return spread(self._indent + doing, Text(" ") + facts, self.width - 1)

    def alert(self, alert: Alert, live: bool) -> Text:
        """Where it does not fit, its first words give way to its figures and its remedy."""
        style = _alert_style(alert) if live else MUTED
        key, room = _remedy(alert), self.width - 1 - self._indent.cell_len
        text = Text(alert.text, style)
        if text.cell_len + key.cell_len > room:
            text = Text(
                alert.text.replace("resuming ", "").replace("makes that", "makes it"), style
            )
            key = _remedy(alert, named=False)
        text.truncate(max(1, room - key.cell_len), overflow="ellipsis")
        return self._indent + text + key

    def subagent(self, agent: Agent) -> Text:
        state, fill, cost = self._agent_cells(agent)
        doing = dotted([Text(agent.task or "subagent"), agent.call], MUTED)
        left = Text.assemble(self._indent, ("└ ", MUTED), state, " ", doing)
        return spread(left, self._figures(fill, cost), self.width - 1)

    @property
    def _lead(self) -> int:
        return 11 if self.has_agents else 5

    @property
    def _indent(self) -> Text:
        return Text(" " * (self._lead if self.width >= _ROOMY or not self.has_agents else 2))

    def _agent_cells(self, agent: Agent) -> tuple[Text, Text, Text]:
        cost = Text("–", MUTED) if agent.usd is None else Text(dollars(agent.usd))
        return state_name(agent.outlook.state), self._fill(agent.tokens, agent.outlook.used), cost

    def _columns(
        self, left: Text, folder: Text, host: Text, fill: Text, cost: Text, mark: Text | str = ""
    ) -> Text:
        cells = [mark, fit(folder, min(20, self.width // 7)), fit(host, 8)]
        right = Text.assemble(*(Text.assemble(cell, " ") for cell in cells if cell))
        return spread(left, right + self._figures(fill, cost), self.width - 1)

    def _figures(self, fill: Text, cost: Text) -> Text:
        wide = (21, 10) if self.width >= _ROOMY else (10 if self.has_agents else 7, 8)
        return fit(fill, wide[0], align="right") + fit(cost, wide[1], align="right")

    def _fill(self, tokens: Tokens, used: int) -> Text:
        share = tokens.fill(used)
        about = "~" if tokens.estimated or tokens.window_guessed else ""
        colour = fullness_colour(share)
        percent = Text(f"{about}{share:.0%}".rjust(5), colour)
        if self.width < _ROOMY:
            return meter(share, 5, colour) + percent if self.has_agents else percent
        size = Text(f"{'~' if tokens.estimated else ''}{short(used)} ", MUTED)
        return size + meter(share, 8, colour) + percent


def state_name(state: State, number: int | None = None) -> Text:
    shape, style = _STATES[state]
    return Text(f"{shape} {state}" if number is None else f"{shape} {number} {state}", style)


def preview(found: Found, alerts: Sequence[Alert], width: int, height: int) -> list[Text]:
    if found is None:
        return [Text("Reading…", MUTED)]
    if isinstance(found, Unreadable):
        return wrapped(_reason(found), width)
    facts = _agent_facts(found.agent) if isinstance(found, Running) else _facts(found)
    told = [Text(one.text, _alert_style(one)) + _remedy(one) for one in alerts]
    if height < _TALL:
        facts += [line for one in told for line in wrapped(one, width)]
        return _brief(found, facts[: height - 2], width, height)
    tokens = found.agent.tokens if isinstance(found, Running) else found.tokens
    if disagreement := tokens.disagreement:
        facts.append(Text(f"! {disagreement}", "yellow"))
    drawn = [line for fact in facts + told for line in wrapped(fact, width)]
    room = height - len(drawn)
    request = _passage("last request", found.request, "prose", width)
    reply = _passage("last reply", found.reply, "markdown", width)
    request = _cut(request, max(room // 3, room - len(reply)), width)
    return [*drawn, *request, *_cut(reply, room - len(request), width)]


def _reason(found: Unreadable) -> Text:
    return Text(f"✗ {found.reason}", "red")


def _alert_style(alert: Alert) -> str:
    return "bold yellow" if alert.kind in ("waiting", "compacting") else "yellow"


def _remedy(alert: Alert, named: bool = True) -> Text:
    if not (hint := REMEDIES.get(alert.remedy)):
        return Text()
    return Text.assemble("  ", (key_name(hint.key), KEY), f" {hint.label}" if named else "")


def _pace(agent: Agent, roomy: bool) -> list[str]:
    if not agent.pace:
        return ["growth unknown"]
    growth, calls = f"+{short(agent.pace.growth)}", agent.outlook.calls_left
    if roomy:
        return [
            f"{growth} a call",
            "" if calls is None else f"~{count(calls, 'call')} to compaction",
        ]
    return [f"{growth}/call", "" if calls is None else f"~{calls} left"]


def _agent_facts(agent: Agent) -> list[Text]:
    tokens = agent.tokens
    sent = agent.outlook.used - tokens.overhead
    limit = f"compacts at {short(tokens.compacts_at)}" if tokens.compacts_at else ""
    cost = "cost unknown" if agent.usd is None else f"{dollars(agent.usd)} at API prices"
    return [dotted([fullness(tokens, sent, sent), limit, cost])]


def _state(found: Found) -> Text:
    """Only the most pressing; the preview has them all."""
    if isinstance(found, Unreadable):
        return Text("✗ unreadable", "red")
    if not isinstance(found, Overview):
        return Text()
    if found.problems:
        return Text("⚠ damaged", "bold red")
    if found.staged:
        return Text("± staged", "yellow")
    return Text("✓ pruned" if found.pruned else "", "green")


def _facts(found: Overview) -> list[Text]:
    tokens, spent = found.tokens, found.spent
    cost = f"{spent.price} at API prices"
    if spent.calls == spent.unpriced_calls:
        cost = "no price is known for its model" if spent.calls else "no usage recorded"
    facts = [
        dotted([
            fullness(tokens, tokens.original, tokens.current),
            Text("pruned" if found.pruned else "", "green"),
            Text(f"{found.staged:,} staged" if found.staged else "", "yellow"),
            cost,
        ])
    ]  # fmt: skip
    if found.problems:
        facts.append(Text(f"⚠ {count(found.problems, 'problem')}: {found.first_problem}", "red"))
    return facts


def _brief(found: Overview | Running, facts: list[Text], width: int, height: int) -> list[Text]:
    """Each text as one paragraph, beside its speaker."""
    inner, room = width - _SPEAKER_CELLS, height - len(facts)
    request, reply = (
        wrapped(Text(" ".join(one.text.split())) if one else Text("(none)", MUTED), inner)
        for one in (found.request, found.reply)
    )
    request = _cut(request, max(room // 2, room - len(reply)), inner)
    spoken = (
        (Text("you", "bold green"), request),
        (Text("agent", "bold blue"), _cut(reply, room - len(request), inner)),
    )
    return facts + [
        fit("" if at else speaker, _SPEAKER_CELLS) + line
        for speaker, said in spoken
        for at, line in enumerate(said)
    ]


@lru_cache(maxsize=16)  # the preview is drawn again whenever another row is filled in
def _passage(
    name: str, excerpt: Excerpt | None, kind: Literal["prose", "markdown"], width: int
) -> list[Text]:
    if excerpt and excerpt.time:
        name += local_time(excerpt.time, " · %Y-%m-%d %H:%M")
    body = Section(excerpt.text, kind) if excerpt else Section("(none)", "prose", MUTED)
    pieces = lay_out([Section(name, "heading"), body], width)
    return [Text(), *(line for piece in pieces for line in lines(piece))]


def _cut(text: list[Text], most: int, width: int) -> list[Text]:
    kept = text[: max(0, most)]
    if kept and len(kept) < len(text):
        last = kept.pop().copy()
        last.rstrip()
        last.truncate(width - 2)
        kept.append(last + Text(" …", MUTED))
    return kept
