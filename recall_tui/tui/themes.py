"""Themes are files. Drawing uses the terminal's colour names, and a theme says what they are."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from rich.terminal_theme import TerminalTheme
from textual.color import Color, ColorParseError
from textual.theme import BUILTIN_THEMES, Theme

from recall_tui.core.errors import RecallError
from recall_tui.store.settings import user_file

DEFAULT = "dark"
PLAIN = "terminal"

_PACKAGE = Path(__file__).parents[1]
_ANSI_NAMES = ("muted", "red", "green", "yellow", "blue", "magenta", "cyan", "foreground")
_COLOURS = ("background", "surface", "cursor", "border", *_ANSI_NAMES)


@dataclass(frozen=True, slots=True)
class LoadedTheme:
    theme: Theme
    palette: TerminalTheme | None  # None leaves the colours to the terminal


def theme_files() -> dict[str, Path]:
    """By name. A user's theme replaces a shipped one of the same name."""
    return {
        p.stem: p for folder in (_shipped(), user_folder()) for p in sorted(folder.glob("*.toml"))
    }


def user_folder() -> Path:
    return user_file().parent / "themes"


def load(name: str) -> LoadedTheme:
    files = theme_files()
    if name not in files:
        raise RecallError(f"there is no theme {name!r}; the themes are {', '.join(files)}")
    try:
        values = tomllib.loads(files[name].read_text(encoding="utf-8-sig"))
        if unknown := values.keys() - {*_COLOURS, "dark", "terminal"}:
            raise ValueError(f"{min(unknown)} is none of {', '.join(_COLOURS)}")
        if values.get("terminal"):
            return _terminal(name)
        base = _shipped() / ("dark.toml" if values.get("dark", True) else "light.toml")
        return _coloured(name, tomllib.loads(base.read_text(encoding="utf-8")) | values)
    except (OSError, ValueError, ColorParseError) as error:
        raise RecallError(f"cannot use the theme {files[name]}: {error}") from error


def _shipped() -> Path:
    """The wheel has the themes in the package; a checkout has them beside it."""
    return next(p for p in (_PACKAGE / "themes", _PACKAGE.parent / "themes") if p.is_dir())


def _terminal(name: str) -> LoadedTheme:
    base = BUILTIN_THEMES["ansi-dark"]
    variables = base.variables | {
        "border-blurred": "ansi_bright_black",
        "muted": "ansi_bright_black",
        "cursor": "ansi_default",
        "input-cursor-background": "ansi_default",
        "input-cursor-foreground": "ansi_default",
        "input-cursor-text-style": "reverse",
    }
    return LoadedTheme(replace(base, name=name, variables=variables), None)


def _coloured(name: str, values: dict[str, object]) -> LoadedTheme:
    parsed = {key: Color.parse(str(values[key])) for key in _COLOURS}
    c = {key: colour.hex6 for key, colour in parsed.items()}
    variables = {
        "border-blurred": c["border"],
        "muted": c["muted"],
        "cursor": c["cursor"],
        "block-cursor-background": c["cursor"],
        "block-cursor-foreground": c["foreground"],
    }
    theme = Theme(
        name, c["blue"], c["cyan"], c["yellow"], c["red"], c["green"], c["magenta"],
        c["foreground"], c["background"], c["surface"], c["surface"],
        dark=bool(values["dark"]), variables=variables,
    )  # fmt: skip
    colours = [parsed[key].rgb for key in _ANSI_NAMES]
    # Bright black is our muted text. Black gets the border's colour, or a log's would not show.
    palette = TerminalTheme(
        parsed["background"].rgb,
        parsed["foreground"].rgb,
        [parsed["border"].rgb, *colours[1:]],
        colours,
    )
    return LoadedTheme(theme, palette)
