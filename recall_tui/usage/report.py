"""One session's bill and its reasons, as the CLI and the TUI show them."""

from dataclasses import dataclass

from recall_tui.core.tokens import short
from recall_tui.usage.causes import Miss
from recall_tui.usage.overhead import Overhead
from recall_tui.usage.totals import Totals, total


@dataclass(frozen=True, slots=True)
class Output:
    """A tool's output over its lifetime."""

    id: str
    title: str
    tokens: int
    calls: int  # that sent it
    usd: float | None


@dataclass(frozen=True, slots=True)
class UsageReport:
    models: dict[str, Totals]  # with the subagents' calls
    subagents: Totals
    calls: tuple[Totals, ...]  # the session's own, one by one
    outputs: tuple[Output, ...]  # the dearest
    misses: tuple[Miss, ...]
    overhead: Overhead

    @property
    def totals(self) -> Totals:
        return total(self.models.values())

    @property
    def advice(self) -> list[str]:
        said, unused = [], self.overhead.unused
        if unused:
            names, saved = ", ".join(one.name for one in unused), sum(one.tokens for one in unused)
            said.append(
                f"To save about {short(saved)} tokens in every call, turn off what this "
                f"conversation has never called: {names}."
            )
        unknown = any(item.kind == "unknown" for item in self.overhead.items)
        if unknown and self.overhead.source != "request":
            said.append("What the file does not record is measured under `recall-tui run`.")
        return said


def explain(miss: Miss) -> str:
    minutes = round(miss.pause / 60)
    pause = f"{minutes} min" if minutes < 120 else f"{round(minutes / 60)} h"
    return {
        "pause": f"a pause of {pause}", "model-switch": "a switch of model",
        "compaction": "the host's compaction", "our-change": "a change by recall-tui",
        "rewind": "a rewind", "unknown": "cause unknown",
    }[miss.cause]  # fmt: skip
