"""How the picker shows a session: as a row of its list, and in its preview."""

import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from rich.text import Text

from recall_tui.core.reports import Tokens
from recall_tui.core.terminal import folder_name
from recall_tui.core.tokens import short
from recall_tui.session.overview.values import Excerpt, Overview, Unreadable
from recall_tui.transcript.discovery import listings
from recall_tui.transcript.discovery.listings import Listing
from recall_tui.tui.text import MUTED, count, dotted, fit, meter, spread, wrapped
from recall_tui.tui.text_layout import Section, lay_out, lines
from recall_tui.tui.widgets.gauge import fullness, fullness_colour

Found = Overview | Unreadable | None  # None until it has been read

_ROOMY = 100  # columns in which a row also has a meter and its tokens
_TALL = 12  # lines in which a preview keeps paragraphs and Markdown
_SPEAKER_CELLS = 6


def column_names(width: int) -> Text:
    names = ("title", "folder", "host", "age", "context", "cost")
    return _columns([Text(name, MUTED) for name in names], width)


def listing_row(listing: Listing, found: Found, width: int) -> Text:
    fill, cost = Text("" if found else "…", MUTED), Text()
    if isinstance(found, Overview):
        fill, spent = _fill(found.tokens, width), found.spent
        cost = Text(spent.price) if spent.calls > spent.unpriced_calls else Text("–", MUTED)
    cells = [
        Text(listing.title or listing.short_id),
        Text("here", "green") if listing.here else Text(folder_name(listing.cwd), MUTED),
        Text(listing.host, "cyan"),
        Text("live", "bold green") if listing.live else Text(listings.age(listing.modified), MUTED),
        fill,
        cost,
    ]
    fate = Text(listing.fate, MUTED if listing.only_archived else "yellow")
    return _columns(cells, width, Text(" ").join(filter(None, [fate, _state(found)])))


def preview(found: Found, width: int, height: int) -> list[Text]:
    if found is None:
        return [Text("Reading…", MUTED)]
    if isinstance(found, Unreadable):
        return wrapped(Text(f"✗ {found.reason}", "red"), width)
    facts = _facts(found)
    if height < _TALL:
        return _brief(found, facts, width, height)
    if disagreement := found.tokens.disagreement:
        facts.append(Text(f"! {disagreement}", "yellow"))
    drawn = [line for fact in facts for line in wrapped(fact, width)]
    room = height - len(drawn)
    request = _passage("last request", found.request, "prose", width)
    reply = _passage("last reply", found.reply, "markdown", width)
    request = _cut(request, max(room // 3, room - len(reply)), width)
    return [*drawn, *request, *_cut(reply, room - len(request), width)]


def _columns(cells: Sequence[Text], width: int, state: Text | None = None) -> Text:
    title, folder, host, age, fill, cost = cells
    roomy = width >= _ROOMY
    figures = Text(" ").join([
        fit(folder, min(20, width // 7)),
        fit(host, 8),
        fit(age, 4, align="right"),
        fit(fill, 22 if roomy else 7, align="right"),
        fit(cost, 9 if roomy else 8, align="right"),
    ])  # fmt: skip
    return spread(title, Text.assemble(state or "", " " if state else "", figures), width - 1)


def _fill(tokens: Tokens, width: int) -> Text:
    used = tokens.current + tokens.overhead
    share = used / tokens.window
    about = "~" if tokens.estimated or tokens.window_guessed else ""
    colour = fullness_colour(share)
    percent = Text(f"{about}{share:.0%}".rjust(5), colour)
    if width < _ROOMY:
        return percent
    size = Text(f"{'~' if tokens.estimated else ''}{short(used)} ", MUTED)
    return size + meter(share, 8, colour) + percent


def _state(found: Found) -> Text:
    """Only the most pressing; the preview has them all."""
    if isinstance(found, Unreadable):
        return Text("✗ unreadable", "red")
    if found and found.problems:
        return Text("⚠ damaged", "bold red")
    if found and found.staged:
        return Text("± staged", "yellow")
    return Text("✓ pruned" if found and found.pruned else "", "green")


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


def _brief(found: Overview, facts: list[Text], width: int, height: int) -> list[Text]:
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
        name += time.strftime(" · %Y-%m-%d %H:%M", time.localtime(excerpt.time))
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
