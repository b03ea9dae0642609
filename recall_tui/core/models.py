"""What a model's name says about how its provider counts and caches tokens, and its window."""

import re
from dataclasses import dataclass
from functools import cache

from recall_tui.core.content import LARGEST_IMAGE
from recall_tui.core.tokens import Scale

_USUAL_IMAGE = 1600
_LARGEST_GPT_IMAGE = 3000

# "claude-opus-4-7", "claude-sonnet-4.6", "claude-3-5-haiku"; eight digits are a date.
_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")
_GPT = re.compile(r"gpt-(\d{1,2})(?:\.(\d{1,2}))?")

Version = tuple[int, int]
USUAL_SIZES = (200_000, 400_000, 1_000_000)


def claude_version(model: str) -> Version | None:
    return _version(_CLAUDE, model)


def needs_breakpoints(model: str) -> bool:
    """Whether its provider caches only the prefixes that a request marks."""
    return "claude-" in model.lower()


@cache
def prior(model: str) -> Scale:
    """The scale before any usage record has been seen."""
    if claude := claude_version(model):
        rate = 1.5 if claude >= (4, 7) else 1.18  # 4.7 brought a finer tokenizer
        return Scale(rate, rate, rate, rate, per_call=60.0)
    gpt = _version(_GPT, model)
    return Scale(counts_thinking=not gpt or gpt >= (5, 6))


def image_limit(model: str) -> int:
    """The most tokens that one image takes, since the provider scales a larger one down."""
    if not model or (claude_version(model) or (0, 0)) >= (4, 7):
        return LARGEST_IMAGE
    return _LARGEST_GPT_IMAGE if (_version(_GPT, model) or (0, 0)) >= (5, 4) else _USUAL_IMAGE


def _version(pattern: re.Pattern[str], model: str) -> Version | None:
    found = pattern.search(model.lower())
    return (int(found[1]), int(found[2] or 0)) if found else None


@dataclass(frozen=True, slots=True)
class Window:
    tokens: int
    guessed: bool = False
    compacts_at: int | None = None  # as in `Tokens`
    baseline: int = 0  # likewise

    def holding(self, peak: int) -> "Window":
        """A call that was larger proves the window wrong, so guess the next usual size."""
        if peak <= self.tokens:
            return self
        return Window(next((size for size in USUAL_SIZES if peak <= size), peak), guessed=True)
