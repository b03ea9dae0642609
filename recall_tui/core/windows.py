"""The context window: how many tokens the host lets a session reach."""

from dataclasses import dataclass

USUAL_SIZES = (200_000, 400_000, 1_000_000)


@dataclass(frozen=True, slots=True)
class Window:
    tokens: int
    guessed: bool = False

    def holding(self, peak: int) -> "Window":
        """A call that was larger proves the window wrong, so guess the next usual size."""
        if peak <= self.tokens:
            return self
        return Window(next((size for size in USUAL_SIZES if peak <= size), peak), guessed=True)
