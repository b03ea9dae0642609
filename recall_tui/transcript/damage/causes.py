"""From a provider's own words to the parts that it refuses, and the least that mends them.

The words say what kind of thing is wrong, and an id or a position says which. A provider names only
the first that it meets, so the others of the same form go with it.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from recall_tui.core.history import Problem
from recall_tui.core.messages import Part
from recall_tui.hosts.base import Renames
from recall_tui.hosts.providers.responses_items import has_foreign_id
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.damage import media
from recall_tui.transcript.damage.fault import Fault
from recall_tui.transcript.damage.suspects import Suspects

_EXTRA = (
    r"unknown (?:parameter|field|name)|extra inputs|unrecognized|unexpected field|unsupported p"
)
_QUOTATION = r"""(?<!\w)(['"`])([^'"`]{4,200})\1"""


def traced(suspects: Suspects) -> list[Fault]:
    """By the first rule whose words the error has, and that finds something to mend."""
    found = (list(rule(suspects)) for words, rule in _RULES if suspects.says(words))
    return next(filter(None, found), [])


def _extra_field(of: Suspects) -> Iterator[Fault]:
    quoted = re.search(rf"(?i)(?:{_EXTRA})\w*:? ['\"`](\w+)['\"`]", of.error.message)
    field = quoted[1] if quoted else of.error.place.field if of.error.place else ""
    if re.fullmatch(r"reasoning(?:_content|_details)?|thinking_blocks", field):
        return of.without(of.reasoning)
    return of.stripped(of.parts, field)


def _item_id(of: Suspects) -> Iterator[Fault]:
    """An item of Responses needs no id, unless it is reasoning."""
    place, is_malformed = of.error.place, of.says(r"\.id\b")
    if is_malformed and not (place and place.unit == "item" and place.field == "id"):
        return
    if of.says(r"(?:with id|item) 'rs_") and not of.says("'reasoning' item"):
        return
    parts = (
        [p for p in of.parts if has_foreign_id(parsed(p.message.record))] if is_malformed else []
    )
    if not parts:
        replies = [p for p in of.of_kind("text", "input") if p.message.role == "assistant"]
        parts = [p for p in of.chosen(of.parts) if p.kind == "thinking"] if is_malformed else []
        parts = parts or replies
    yield from of.without(
        [p for p in parts if p.kind == "thinking" and p.message.role != "summary"]
    )
    yield from of.stripped([part for part in parts if part.kind != "thinking"], "id")
    joined = [part for part in of.calls if part.call and "|" in part.call.id]
    yield from _renamed(
        of, [p for p in joined if p.call not in of.request.view.renamed()], "call-id"
    )


def _citations(of: Suspects) -> Iterator[Fault]:
    return of.stripped(of.of_kind("text"), "citations")


def _missing_reasoning(of: Suspects) -> Iterator[Fault]:
    """A call that has to come with its reasoning or its signature, and has none."""
    if of.says("signature"):
        signed = re.compile(rb'(?i)thought_?signature": ?"[^"]')
        bare = [part for part in of.calls if not signed.search(part.message.record.body())]
    else:
        thought = {part.message.exchange for part in of.reasoning}
        bare = [part for part in of.calls if part.message.exchange not in thought]
    if of.says("but found"):  # only the last reply has to start with it
        return of.retold(of.chosen(bare))
    named = [at for at, p in enumerate(bare) if p.call and p.call.tool in of.error.values]
    return of.retold(bare[min(named, default=0) :])


def _thought_signature(of: Suspects) -> Iterator[Fault]:
    yield from of.stripped(of.parts, "thought_signature")
    yield from of.without(of.foreign)


def _tool_reference(of: Suspects) -> Iterator[Fault]:
    loaders = [part for part in of.parts if part in of.request.view.history.tool_loaders]
    names = [f'"{value}"' for value in of.error.values if not value.startswith("tool_")]
    named = [part for part in loaders if any(name in of.content(part).text for name in names)]
    return of.without(named or of.chosen(loaders) or loaders, keep_text=True)


def _block_type(of: Suspects) -> Iterator[Fault]:
    """A server tool's block, or one of a type that only some providers know."""
    typed = [part for part, kind in of.types.items() if of.says(rf"\b{re.escape(kind)}\b")]
    if of.says("search_result"):  # it lies inside a result
        typed = typed or [part for part, kind in of.types.items() if "search" in kind]
    inner = [p for p in of.of_kind("output") if of.content(p).unknown in of.error.values]
    named = [part for part in of.named if part in of.types]
    if not named and of.error.place and not of.says(r"\btype\b|tag|variant|value|support"):
        first = of.chosen(typed)  # its type is known, so those before it are sound
        typed = typed[typed.index(first[0]) :] if first and first[0] in of.exact else typed
    return of.without(named or typed + inner)


def _reasoning(of: Suspects) -> Iterator[Fault]:
    candidates = [] if of.says("passed back") else of.reasoning  # then it wants more, not less
    if of.says(r"in `redacted_thinking`|type.{0,4}redacted|tag 'redacted"):
        candidates = [part for part in candidates if not of.content(part).text] or candidates
    if not (first := of.chosen(candidates)):
        own = [part for part in candidates if part.message.role == "assistant"]
        return of.without(of.foreign or own or candidates)
    if of.says("following item"):
        return of.without(first + [p for p in _dangling(of) if p not in first])
    if of.says("duplicate"):
        return of.without(first[1:] or first)
    return of.without([part for one in first for part in of.alike(one, candidates)])


def _dangling(of: Suspects) -> list[Part]:
    """The reasoning that no text or call of its reply follows."""
    spoken = [part for part in of.parts if part not in of.reasoning]
    last = {p.message.exchange: p.message.number for p in spoken if p.message.role == "assistant"}
    return [p for p in of.reasoning if last.get(p.message.exchange, 0) < p.message.number]


def _media(of: Suspects) -> Iterator[Fault]:
    """A file can be broken in ways that we do not see, and a model may take none at all."""
    held = media.held_in(of.request)
    noun = "image" if of.says("image|vision") else "document" if of.says("pdf|document") else ""
    parts = [p for p in of.media if p not in held or not noun or noun in {m.noun for m in held[p]}]
    if not of.says(
        r"variant|n[o']t (?:be )?support|only supported|no endpoints|vision|multi.?modal"
    ):
        unanswered = set(of.request.unanswered())
        parts = of.chosen(parts) or [part for part in parts if part in unanswered] or parts
    what = f"the provider does not accept the {noun or 'file'} in {{}}"
    return of.fault(parts, f"bad-{noun or 'document'}", "hide", what)


def _empty(of: Suspects) -> Iterator[Fault]:
    small = [part for part in of.of_kind("text", "output") if part.tally.outputs + part.tokens < 5]
    blank = [p for p in small if not (p.fixed_tokens or of.content(p).text.strip())]
    texts, outputs = ([p for p in blank if p.kind == kind] for kind in ("text", "output"))
    if of.says("call.id"):
        yield from of.retold(part for part in of.of_kind("input") if not part.call)
        return
    hollow = [m for m in of.request.messages if not (m.parts or m.anchored or texts)]
    for message in hollow if of.says("messages? must|content field|must not be empty") else ():
        problem = Problem(message.record.line, "refused-exchange", f"{message.id} is empty")
        yield Fault(problem, message.record, "retell")
    yield from of.without(outputs or texts if of.says("tool") else texts or outputs)


def _call_name(of: Suspects) -> Iterator[Fault]:
    calls = of.chosen(of.calls)
    tools = {part.call.tool for part in calls if part.call}
    same = [part for part in of.calls if part.call and part.call.tool in tools]
    return of.retold(same)  # the names that another would mend have been found by their limits


def _call_id(of: Suspects) -> Iterator[Fault]:
    fresh = [part for part in of.calls if part.call not in of.request.view.renamed()]
    calls = of.chosen(fresh)
    return _renamed(of, calls[1:] or calls, "call-id")


def _renamed(of: Suspects, calls: Sequence[Part], what: str) -> Iterator[Fault]:
    if not isinstance(of.format, Renames):
        return of.retold(calls)
    return of.fault(calls, f"bad-{what}", "rename", "the provider does not accept the id of {}")


def _arguments(of: Suspects) -> Iterator[Fault]:
    inputs = of.of_kind("input")
    broken = [p for p in inputs if not ((c := of.content(p)).raw or c.text.lstrip()[-1:] == "}")]
    return of.without(broken or of.chosen(inputs))


def _output(of: Suspects) -> Iterator[Fault]:
    named = [result for part in of.named if part.call for result in part.call.results]
    return of.without(named or of.chosen(of.of_kind("output")))


def _order(of: Suspects) -> Iterator[Fault]:
    """The file pairs the call with its result, but the host does not send them so."""
    calls = of.chosen(of.calls) if of.says("tool|call") else of.exact
    return of.retold(calls)


def _anything(of: Suspects) -> Iterator[Fault]:
    """The fallback for an unknown complaint, if it at least points to a part."""
    if named := of.named:
        yield from of.retold(part for part in named if part.kind == "input")
        yield from of.without([part for part in named if part.kind != "input"])
    elif len(of.exact) == 1 and of.exact[0] in of.reasoning:
        yield from of.without(of.alike(of.exact[0], of.reasoning))
    elif len(of.exact) == 1 and of.exact[0].message.role not in ("user", "system"):
        yield from of.without(of.exact)
    elif of.exact:
        yield from of.retold(of.exact)  # which keeps the user's words
    elif of.says(r"tool|function"):
        tools = {*of.error.values, *re.findall(r"(?i)(?:tool|function): (\w+)", of.error.message)}
        yield from of.retold(p for p in of.calls if p.call and p.call.tool in tools)


def _special_token(of: Suspects) -> Iterator[Fault]:
    """One of the model's own, as in a tool's output."""
    return of.without(_holding(of, re.findall(r"<\|[\w-]+\|>", of.error.message)))


def _quoted_value(of: Suspects) -> Iterator[Fault]:
    """A field's value, or a piece of text. What many messages have is not what it means."""
    quoted = [found[2] for found in re.finditer(_QUOTATION, of.error.complaint)]
    others = [message for message in of.request.messages if message.role != "user"]
    few = len(others) / 2
    for value in quoted:
        field = re.compile(rb': ?"%s"' % re.escape(value.encode()))
        having = {m for m in others if field.search(m.record.body())}
        if 0 < len(having) < few:
            return of.retold(part for part in of.parts if part.message in having)
    pieces = [value for value in quoted if not re.fullmatch(r"[\w.]+", value)]
    holders = [part for part in _holding(of, pieces) if part.message.role != "user"]
    return of.without(holders if len(holders) < few else [])


def _holding(of: Suspects, texts: Sequence[str]) -> list[Part]:
    parts = of.of_kind("text", "input", "output") if texts else []
    return [part for part in parts if any(text in of.content(part).text for text in texts)]


_RULES: tuple[tuple[str, Callable[[Suspects], Iterator[Fault]]], ...] = (
    (_EXTRA + r"|is unsupported", _extra_field),
    (r"\.id\b|'reasoning' item|item with id|duplicate item", _item_id),
    (r"citation|encrypted_index", _citations),
    (r"missing an? .?thought|reasoning_content.{0,40}(?:missing|passed back)", _missing_reasoning),
    (r"thinking.{0,40}passed back", _missing_reasoning),
    (r"missing .?reasoning_content|but found|must start with a thinking", _missing_reasoning),
    (r"thought.signature", _thought_signature),
    (r"tool.reference", _tool_reference),
    (r"", _block_type),
    (r"thinking|reasoning|signature|encrypted|\brs_|\.summary|\.content'.*array", _reasoning),
    (
        r"image|pdf|document|vision|multi.?modal|mime|media.type|inline_?data|file_(?:data|id)",
        _media,
    ),
    (r"empty|blank|non-whitespace", _empty),
    (
        r"without|no tool|must be followed|must (?:follow|be a response)|unexpected|immediately"
        r"|single result",
        _order,
    ),
    (r"\.name\b", _call_name),
    (r"(?:call|use)[ ._]?id|duplicate|unique", _call_id),
    (r"arguments|tool_?use\.input|\]\.input|\.args\b", _arguments),
    (r"\.output|tool_?result|function_?response|\.tool\.content", _output),
    (r"<\|", _special_token),
    (r"", _anything),
    (r"invalid|unknown|unsupported|not (?:allowed|supported|valid)", _quoted_value),
)
