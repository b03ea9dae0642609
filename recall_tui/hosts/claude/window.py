"""The window that Claude Code's `/context` shows, and the size at which it compacts.

Its files record neither. Both follow from the model, its settings and its environment.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.history import SessionInfo
from recall_tui.core.json_values import count_of, object_of
from recall_tui.core.models import Window, claude_version
from recall_tui.hosts.claude import paths
from recall_tui.hosts.config_files import layered
from recall_tui.hosts.hook_io import Fill

_LEAST_CAP, _SMALL, _DEFAULT_CAP, _LARGE = 100_000, 200_000, 400_000, 1_000_000
_LARGE_BY_DEFAULT = (4, 7)  # earlier models get the large window only by the suffix
_SUFFIX = "[1m]"
# Between these releases it began to compact large models at 400K.
_LAST_UNCAPPED, _FIRST_CAPPED = (2, 1, 219), (2, 1, 358)
_FOR_THE_REPLY, _MARGIN = 20_000, 13_000  # tokens that it keeps free
_PERCENT = "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"


def window(about: SessionInfo, env: Mapping[str, str], shown: Fill) -> Window:
    settings = _settings(about, env)
    limit = Window(shown.size) if shown.size else _model_limit(about, settings["env"])
    if not _compacts(settings):
        return limit
    cap = _number(settings["env"], "CLAUDE_CODE_AUTO_COMPACT_WINDOW")
    if cap := int(cap) or count_of(settings.get("autoCompactWindow")):
        cap = max(_LEAST_CAP, cap)
        is_unknown_model = limit.guessed and not claude_version(about.model)
        return Window(cap) if cap <= limit.tokens or is_unknown_model else limit
    release = tuple(map(int, re.findall(r"\d{1,6}", about.host_version)[:3]))
    by_default = (claude_version(about.model) or (0, 0)) >= _LARGE_BY_DEFAULT
    if by_default and limit.tokens > _DEFAULT_CAP and not _number(settings["env"], _PERCENT):
        if release >= _FIRST_CAPPED:
            limit = Window(_DEFAULT_CAP).holding(about.peak)
        elif not release or release > _LAST_UNCAPPED:
            limit = Window(limit.tokens, guessed=True)
    # A flag or the account can set a window too, and only the status input shows that.
    return limit if shown.fits(limit.tokens) else Window(shown.window(), guessed=True)


def compacts_at(about: SessionInfo, env: Mapping[str, str], window: int) -> int | None:
    settings = _settings(about, env)
    if not _compacts(settings):
        return None
    reply = int(_number(settings["env"], "CLAUDE_CODE_MAX_OUTPUT_TOKENS")) or _FOR_THE_REPLY
    room = window - min(reply, _FOR_THE_REPLY)
    return min(room - _MARGIN, int(room * (_number(settings["env"], _PERCENT) or 100) / 100))


def _settings(about: SessionInfo, env: Mapping[str, str]) -> Json:
    """Its "env" is the whole environment, in which the settings outrank the shell."""
    home = Path(env["CLAUDE_CONFIG_DIR"]) if env.get("CLAUDE_CONFIG_DIR") else paths.home()
    settings = layered(paths.settings_files(about.cwd, home))
    return settings | {"env": {**env, **object_of(settings.get("env"))}}


def _model_limit(about: SessionInfo, env: Json) -> Window:
    model = claude_version(about.model)
    chosen = about.chosen_model if claude_version(about.chosen_model) == model else ""
    if model is None:
        if limit := int(_number(env, "CLAUDE_CODE_MAX_CONTEXT_TOKENS")):
            return Window(limit)
        return Window(_LARGE if _SUFFIX in chosen.lower() else _SMALL, True).holding(about.peak)
    if _is_on(env, "CLAUDE_CODE_DISABLE_1M_CONTEXT"):
        return Window(_SMALL)
    if model >= _LARGE_BY_DEFAULT or chosen.lower().endswith(_SUFFIX) or about.peak > _SMALL:
        return Window(_LARGE)
    # Older releases do not record the suffix, which the 4.6 models usually had.
    return Window(_SMALL, guessed=not chosen and model == (4, 6))


def _compacts(settings: Json) -> bool:
    off = any(_is_on(settings["env"], f"DISABLE_{one}") for one in ("COMPACT", "AUTO_COMPACT"))
    return not off and settings.get("autoCompactEnabled") is not False


def _is_on(env: Json, name: str) -> bool:
    return str(env.get(name)).strip().lower() in ("1", "true", "yes", "on")


def _number(env: Json, name: str) -> float:
    with suppress(ValueError):
        number = float(str(env.get(name, 0)))
        return number if 1 <= number < 1e12 else 0
    return 0
