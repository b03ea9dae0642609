"""The summary that needs no model: an account of a range, in order, cut to a budget."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from itertools import accumulate, groupby

from recall_tui.core.fencing import fenced, user_quote
from recall_tui.core.messages import Message
from recall_tui.core.titles import BLOCK_TITLE_CHARS
from recall_tui.core.tokens import estimate
from recall_tui.pruning.summary.account import Account, Fact
from recall_tui.pruning.summary.excerpts import ESSENTIAL, DigestPiece
from recall_tui.pruning.summary.facts import gather
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.title import title
from recall_tui.pruning.summary.verbatim import verbatim_parts

CUT = "[…]"
_LEFT_OUT_TOKENS = 25
_FENCE_TOKENS = 6
_LISTED_IDS = 5
_LATEST_CHECKS = 5
_USUAL_COST = 40  # tokens of a piece

RankedPiece = tuple[float, int, DigestPiece, Fact]  # with its worth and its cost


def digest(reading: Reading, messages: Sequence[Message], tokens: int, most: int = 0) -> str:
    """A title and the account in about `tokens`, or up to `most` to keep the user's words."""
    account = gather(reading, messages, verbatim_parts(reading))
    fences = _FENCE_TOKENS * sum(fact.kind == "user" for fact in account.facts)
    return write(account, max(tokens, min(essential_tokens(account) + fences + tokens // 2, most)))


def write(account: Account, budget: int) -> str:
    """A title and the account, in `budget` tokens."""
    heading = fenced(title(account), inline=True)
    return f"{heading}\n{_entries(account, budget - estimate(heading) - 1)}".strip()


def exact_facts(account: Account, budget: int) -> str:
    """Only the user's words and what they answer, the edits, the commits and the last checks."""
    # A failure from long before the end is an attempt that was given up, and only noise here.
    checks = [fact for fact in account.facts if fact.kind == "check" and not fact.later]
    latest = {id(fact) for fact in checks[-_LATEST_CHECKS:]}
    facts = []
    for fact in account.facts:
        if fact.kind == "user":
            facts.append(fact)
        elif any(piece.weight >= ESSENTIAL for piece in fact.pieces):
            facts.append(replace(fact, pieces=[_if_essential(piece) for piece in fact.pieces]))
        elif fact.kind in ("edit", "commit") or id(fact) in latest:
            facts.append(replace(fact, pieces=fact.pieces[:1]))
    return _entries(Account(facts), budget)


def _if_essential(piece: DigestPiece) -> DigestPiece:
    return DigestPiece(piece.text, piece.weight if piece.weight >= ESSENTIAL else 0)


def essential_tokens(account: Account) -> int:
    """The least budget that holds all the user's own words, and the options that they chose."""
    words = sum(
        _cost(piece, fact)
        for fact in account.facts
        for piece in fact.pieces
        if piece.weight >= ESSENTIAL
    )
    return words + _LEFT_OUT_TOKENS + BLOCK_TITLE_CHARS // 3


def ranked(account: Account) -> list[RankedPiece]:
    """The pieces, best first. Of two alike, the shorter wins, and the later."""
    order = []
    for at, fact in enumerate(account.facts):
        recency = 0.9 + 0.2 * at / len(account.facts)
        for piece in fact.pieces:
            if piece.weight:
                cost = _cost(piece, fact)
                bias = recency * (_USUAL_COST / max(cost, _USUAL_COST / 2)) ** 0.12
                worth = piece.weight * (bias if piece.weight < ESSENTIAL else 1 + bias / 100)
                order.append((worth, cost, piece, fact))
    order.sort(key=lambda entry: -entry[0])
    return order


def _cost(piece: DigestPiece, fact: Fact) -> int:
    """In tokens. Those of the entry's id, speaker and `later` mark count for its first piece."""
    frame = 4 + estimate(fact.speaker + fact.later + fact.occasion) + bool(fact.later)
    frame += _FENCE_TOKENS if fact.occasion else 0
    return estimate(piece.text) + (frame if piece is fact.pieces[0] else 0)


def _entries(account: Account, room: float) -> str:
    asked = [fact for fact in account.facts if fact.kind == "user"]
    order, limit = ranked(account), room
    for _ in range(4):  # marks and frames are only estimated
        chosen = _choose(account, order, limit)
        lines = list(filter(None, _lines(account, chosen)))
        if missing := [f"m{fact.number}" for fact in asked if chosen.isdisjoint(fact.pieces)]:
            ids = missing if len(missing) <= _LISTED_IDS else [*missing[:2], "…", missing[-1]]
            lines.append(f"[… {len(missing)} of the user's messages left out: {', '.join(ids)}]")
        text = "\n".join(lines)
        if (over := estimate(text) - room) <= 0:
            return text
        limit -= over + max(5, over / 2)
    return text if limit > 0 else ""


def _choose(account: Account, order: list[RankedPiece], room: float) -> set[DigestPiece]:
    """The best pieces that fit. What lies between two messages of the user's shares one fence."""
    turns = accumulate(int(fact.kind == "user") for fact in account.facts)
    turn_of = dict(zip(account.facts, turns, strict=True))
    fenced_turns: set[int] = set()
    chosen: set[DigestPiece] = set()
    for _, cost, piece, fact in order:
        if room < 4:
            break
        if cost > room or piece in chosen:
            continue
        wanted, needs = [piece], piece.needs
        while needs and needs not in chosen:
            wanted.append(needs)
            cost, needs = cost + _cost(needs, fact), needs.needs
        opens_fence = fact.kind != "user" and turn_of[fact] not in fenced_turns
        cost += _FENCE_TOKENS if opens_fence else 0
        if cost <= room:
            chosen.update(wanted)
            room -= cost
            if opens_fence:
                fenced_turns.add(turn_of[fact])
    return chosen


def _lines(account: Account, chosen: Set[DigestPiece]) -> Iterator[str]:
    """The user's words, with all that lies between them fenced as data."""
    data: list[str] = []
    for fact in account.facts:
        if chosen.isdisjoint(fact.pieces):
            continue
        if fact.kind != "user":
            data.append(_entry(fact, chosen))
            continue
        if fact.occasion:
            data.append(f"m{fact.number} {fact.occasion}")
        yield fenced("\n".join(data))
        yield user_quote(f"m{fact.number}", "".join(_quoted(fact, chosen)).strip())
        data = []
    yield fenced("\n".join(data))


def _entry(fact: Fact, chosen: Set[DigestPiece]) -> str:
    later = f" [{fact.later}]" if fact.later else ""
    if not fact.speaker:
        head, *details = (piece.text for piece in fact.pieces if piece in chosen)
        return f"m{fact.number} {head}{''.join(details)}{later}"
    text = "".join(_quoted(fact, chosen)).strip().replace(f"\n{CUT}", f" {CUT}")
    # Indented, no line of a reply or a report can pass for an entry of its own.
    return f"m{fact.number} {fact.speaker}{later}: " + text.replace("\n", "\n ")


def _quoted(fact: Fact, chosen: Set[DigestPiece]) -> Iterator[str]:
    for is_kept, pieces in groupby(fact.pieces, chosen.__contains__):
        text = "".join(piece.text for piece in pieces)
        yield text if is_kept else CUT + ("\n" if text.endswith("\n") else " ")
