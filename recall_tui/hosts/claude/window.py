"""Claude Code's window, which its files do not record. These rules are what `/context` shows."""

import re

from recall_tui.core.history import SessionInfo
from recall_tui.core.models import Window, claude_version

_SMALL, _DEFAULT_CAP, _LARGE = 200_000, 400_000, 1_000_000
_LARGE_BY_DEFAULT = (4, 7)  # earlier models get the large window only by the suffix
_SUFFIX = "[1m]"
# Between these releases it began to compact large models at 400K.
_LAST_UNCAPPED, _FIRST_CAPPED = (2, 1, 219), (2, 1, 358)


def window_of(about: SessionInfo) -> Window | None:
    model = claude_version(about.model)
    if model is None:
        return None
    chosen = about.chosen_model if claude_version(about.chosen_model) == model else ""
    if model < _LARGE_BY_DEFAULT:
        if chosen.lower().endswith(_SUFFIX) or about.peak > _SMALL:
            return Window(_LARGE)
        # Older releases do not record the suffix, which the 4.6 models usually had.
        return Window(_SMALL, guessed=not chosen and model == (4, 6))
    release = tuple(map(int, re.findall(r"\d{1,6}", about.host_version)[:3]))
    if release >= _FIRST_CAPPED:
        return Window(_DEFAULT_CAP)
    return Window(_LARGE, guessed=not release or release > _LAST_UNCAPPED)
