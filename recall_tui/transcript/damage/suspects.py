"""The parts of a refused request that an error may mean, and the ways to mend each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from recall_tui.core.content import Content, Entry
from recall_tui.core.messages import Message, Part
from recall_tui.core.wording import first_few
from recall_tui.hosts.base import Thinking
from recall_tui.hosts.providers.calls import server_call_id, server_result_id
from recall_tui.hosts.providers.fields import identifiers
from recall_tui.hosts.providers.limits import Limits, of_model, wants_reasoning_back
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.damage.fault import Fault, Remedy, fault_in
from recall_tui.transcript.damage.positions import Positions
from recall_tui.transcript.damage.request import NextRequest

_SHORTEST_ID = 6


class Suspects:
    """The parts of a refused request, by what they are and by what the error says of them."""

    def __init__(self, request: NextRequest, error: ProviderError) -> None:
        self.request, self.error, self.format = request, error, request.reader.format
        view = request.view
        self._model = self.format.usual_model or view.history.about.model
        self.parts = [
            part
            for part in request.parts
            if part not in view.refused and not (part.signed and part.message in view.omitted)
        ]
        self.calls = [p for m in request.messages for p in m.parts if p.kind == "input" and p.call]
        self.positions = Positions(request, error.place) if error.place else None
        self.exact = self.positions.exact() if self.positions else []

    def says(self, words: str) -> bool:
        return bool(re.search(words, self.error.complaint, re.IGNORECASE))

    def content(self, part: Part) -> Content:
        return self.request.reader.bodies.content(part)

    def of_kind(self, *kinds: str) -> list[Part]:
        return [part for part in self.parts if part.kind in kinds]

    @cached_property
    def media(self) -> list[Part]:
        return [p for p in self.of_kind("image", "output") if p.kind == "image" or p.fixed_tokens]

    @cached_property
    def reasoning(self) -> list[Part]:
        """Without the provider's own tools and unknown content, which are kept as thinking."""
        return [part for part in self.of_kind("thinking") if part not in self.types]

    @cached_property
    def types(self) -> dict[Part, str]:
        """The type of each part that is kept as JSON."""
        found = {}
        for part in self.of_kind("thinking"):
            content = self.content(part)
            typed = re.match(r'\{.*?"type":"(\w+)"', content.text)
            if content.unknown or (typed and not content.signed):
                found[part] = content.unknown or (typed[1] if typed else "")
        return found

    @cached_property
    def foreign(self) -> list[Part]:
        """The reasoning that the provider which refused has not made, as far as we can tell."""
        maker = self.error.provider or of_model(self._model)
        return [
            part
            for part in self.reasoning
            if (part.message.model and of_model(part.message.model) != maker)
            or (maker != Limits() and not self._is_sealed(part))
        ]

    @cached_property
    def named(self) -> list[Part]:
        """The parts whose id, signature or tool reference the error quotes."""
        values = [v for v in self.error.values if len(v) >= _SHORTEST_ID and not v.isalpha()]
        found = [p for p in self.calls if p.call and self._ids_of(p) & self.error.values]
        spellings = (re.escape(value).replace(r"\.\.\.", r"[\w=+/-]+") for value in values)
        pattern = re.compile(rf"(?<![\w-])(?:{'|'.join(spellings)})(?![\w-])")
        starts = [value.partition("...")[0].encode() for value in values]
        sent = set(self.parts)
        for message in self.request.messages if values and not found else ():
            mentions = any(map(message.record.body().__contains__, starts))
            if mentions and any(map(pattern.search, identifiers(parsed(message.record)))):
                parts = [part for part in message.parts if part in sent]
                typed = [
                    p for p in parts if self.is_json(p) and pattern.search(self.content(p).text)
                ]
                found += typed or parts
        return found

    def is_json(self, part: Part) -> bool:
        return part in self.types or part in self.request.view.history.tool_loaders

    def chosen(self, candidates: Sequence[Part]) -> list[Part]:
        """Those that the error names by a value, or else the one nearest to its position."""
        if named := [part for part in self.named if part in candidates]:
            return named
        nearest = self.positions.nearest(candidates) if self.positions else None
        return [nearest] if nearest else []

    def alike(self, first: Part, among: Sequence[Part]) -> list[Part]:
        """`first` and the parts like it. If the error names it, the earlier ones were accepted."""
        is_sure = first in self.named or first in self.exact
        make = self._make(first)
        return [p for p in among[among.index(first) if is_sure else 0 :] if self._make(p) == make]

    def _make(self, part: Part) -> tuple[object, ...]:
        """What parts must share to be refused alike: their form and, if sealed, their model."""
        content, is_sealed = self.content(part), self._is_sealed(part)
        is_redacted = content.signed and b"redacted" in part.message.record.body()
        form = (is_redacted and not content.text, b'"reasoning_text"' in part.message.record.body())
        return part.message.role, *form, is_sealed, is_sealed and part.message.model

    def _is_sealed(self, part: Part) -> bool:
        """Whether it comes with a signature, or encrypted."""
        content = self.content(part)
        seal = rb'(?i)(?:signature|encrypted_?content)": ?"[^"]'
        return content.signed or not (
            content.blocks or not re.search(seal, part.message.record.body())
        )

    def _ids_of(self, part: Part) -> set[str]:
        """A host may join a call's id and its item's with a bar, or fit it to the provider."""
        id = self.request.view.renamed().get(part.call, (part.call.id,))[0] if part.call else ""
        return {id, *id.split("|"), re.sub(r"[^\w-]", "_", id)}

    def fault(self, parts: Iterable[Part], kind: str, remedy: Remedy, what: str) -> Iterator[Fault]:
        if parts := list(dict.fromkeys(parts)):
            text = what.format(first_few([part.id for part in parts]))
            yield fault_in(parts[0], kind, text, remedy, *parts[1:])

    def without(self, parts: Sequence[Part], keep_text: bool = False) -> Iterator[Fault]:
        """Each part goes in the gentlest way that its kind and its format allow."""
        blocks = {p: self.content(p).blocks for p in self.types}
        served = {p: server_call_id(b) or server_result_id(b) for p, b in blocks.items()}
        pairs = {served.get(part) for part in parts} - {None, ""}
        hidden = [p for p in parts if p.kind != "thinking" and p not in self.request.view.hidden]
        hidden += [part for part, id in served.items() if id in pairs]
        omitted = [
            part
            for part in parts
            if part.kind == "thinking" and part not in hidden and self._can_omit(part.message)
        ]
        remedy: Remedy = "hide" if keep_text or pairs else "discard"
        yield from self.fault(hidden, "refused-part", remedy, "the provider does not accept {}")
        typed = [part for part in omitted if part in self.types]
        yield from self.fault(typed, "refused-part", "omit", "the provider does not accept {}")
        what = "the provider does not accept the reasoning in {}"
        thoughts = (part for part in omitted if part not in typed)
        yield from self.fault(thoughts, "refused-thinking", "omit", what)
        yield from self.retold(part for part in parts if part not in hidden + omitted)
        # An item's id tells the provider to expect the reasoning that came with it.
        replies = {p.message.exchange for p in omitted if b"rs_" in p.message.record.body()}
        rest = [p for p in self.of_kind("text", "input") if p.message.exchange in replies]
        yield from self.stripped([p for p in rest if p.message.role == "assistant"], "id")

    def _can_omit(self, message: Message) -> bool:
        is_needed = not self.error.provider and wants_reasoning_back(self._model)
        if is_needed and any(call.message.exchange == message.exchange for call in self.calls):
            return False
        return isinstance(self.format, Thinking) and message.role in ("assistant", "summary")

    def retold(self, parts: Iterable[Part]) -> Iterator[Fault]:
        movable = (part for part in parts if not part.message.anchored)
        what = "the provider does not accept the exchange of {} as it stands"
        return self.fault(movable, "refused-exchange", "retell", what)

    def stripped(self, parts: Iterable[Part], field: str) -> Iterator[Fault]:
        """Faults that strip the field, for the records that have it and read the same without."""
        by_message = {part.message: part for part in reversed(list(parts))}
        having = [part for m, part in reversed(by_message.items()) if self._can_strip(m, field)]
        what = f"the field `{field}` in {{}} is one that the provider refuses"
        for fault in self.fault(having, "refused-field", "strip", what):
            yield Fault(fault.problem, fault.record, "strip", parts=fault.parts, field=field)

    def _can_strip(self, message: Message, field: str) -> bool:
        def essence(entry: Entry) -> object:
            return entry.role, [
                (c.kind, c.text, c.call_id, c.tool, c.signed) for c in entry.contents
            ]

        if field in self.request.view.stripped.get(message, ()):
            return False
        record = parsed(message.record)
        bare = self.format.strip(record, field)
        return bare != record and essence(self.format.read(bare)) == essence(
            self.format.read(record)
        )
