"""`Appearance`: what a host's own screen takes from the prompts that a block replaces."""

from collections.abc import Sequence
from dataclasses import dataclass

from recall_tui.core.content import Json


@dataclass(frozen=True)
class Appearance:
    # What the host's way back to an earlier prompt offers where there is a block.
    rewind_note: str = ""

    def title(self, text: str, header: Json, id: str) -> Json | None:
        """A record that names the session, if the host would name it after its first prompt."""
        return None

    def checkpoint_of(self, record: bytes) -> str:
        """The id of the prompt for which this record keeps the state of files, if it does."""
        return ""

    def merged_checkpoint(self, records: Sequence[Json], id: str) -> tuple[int, Json] | None:
        """One checkpoint for the prompt `id`, from before all of these, and which it replaces."""
        return None
