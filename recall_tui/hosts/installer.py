"""`Installer`: what `install` adds to a host's files, and the kinds of addition."""

import json
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import object_of, objects_of, text_of
from recall_tui.hosts.config_files import parse_json
from recall_tui.hosts.launch import PROGRAM, SERVER, extension_options
from recall_tui.store import json_edits
from recall_tui.store.home import Home
from recall_tui.store.json_edits import Insertion

Feature = Literal[
    "tools", "steering", "permissions", "recap", "compaction", "status line", "restores",
    "mid-turn",
]  # fmt: skip

PACKAGE = PROGRAM[-1]  # a text that names it is ours
SIGNATURE = "Added by `recall-tui install`; `recall-tui uninstall` removes it."
HOOK_SECONDS = 30
APPENDING: tuple[Feature, ...] = ("restores", "mid-turn")  # with a prompt; with a tool's result
_WHEN_DUE = Path(__file__).with_name("when_due.sh")
_EMPTY = "{}[] \t\r\n"
_CALLS_US = re.compile(rf'-m[\s",]+{PACKAGE}\b')  # in a command line, or in a list of arguments
# They change neither the plan nor a file, so the host need not ask before a call.
READING_TOOLS = (
    "context_status", "decompress", "rcl_restore", "rcl_explore", "recall", "search_context",
)  # fmt: skip


@dataclass(frozen=True)
class ConfigAddition(ABC):
    """One piece of text in one of a host's files."""

    features: tuple[Feature, ...]  # none for a file that only makes the host load another
    path: Path

    @property
    def key(self) -> str:
        """What `install` records it by."""
        return self.features[0] if self.features else self.path.name

    @abstractmethod
    def insertion(self, settings: str) -> Insertion:
        """What to add to the file's text. It has no text if nothing is needed."""

    def removed(self, settings: str, inserted: str, replaced: str) -> str:
        """The file's text without our addition: `inserted`, which took the place of `replaced`."""
        if inserted in settings:
            return settings.replace(inserted, replaced, 1)
        if PACKAGE in settings:
            raise self._edited()
        return settings

    def same(self, one: str, other: str) -> bool:
        """Whether two texts of the file say the same."""
        return one == other

    def _edited(self) -> RecallError:
        return RecallError(f"our lines in {self.path} have been edited", "remove them by hand")


class Installer(ABC):
    append_bytes = 0  # how much one of its hooks can append to the conversation

    @abstractmethod
    def additions(self) -> list[ConfigAddition]:
        """What `install` adds, with the tools first."""

    def obstacle(self, feature: Feature) -> str:
        """Why the host would not use a feature that is installed, and what to do. Often empty."""
        return ""

    def steers(self) -> bool:
        """Whether the host would send its requests through our extension, however it is started."""
        files = (one.path for one in self.additions() if "steering" in one.features)
        return any(file.is_file() for file in files) and not self.obstacle("steering")

    def appends(self) -> bool:
        """Whether the host would now run our hook that appends restores and notes."""
        return False


@dataclass(frozen=True)
class OwnFile(ConfigAddition):
    lines: Sequence[str]

    def insertion(self, settings: str) -> Insertion:
        refuse_if_taken(bool(settings))
        return at_end(settings, *self.lines)


@dataclass(frozen=True)
class JsonAddition(ConfigAddition):
    """Hosts write such files anew in their own layout, so ours is found by its place and value."""

    keys: tuple[str, ...]

    def parse(self, settings: str) -> Json:
        return parse_json(settings, self.path)

    def same(self, one: str, other: str) -> bool:
        values = [self.value_in(text) for text in (one, other)]
        if isinstance(values[0], list) and isinstance(values[1], list):
            return all(element in values[1] for element in values[0])
        return values[0] == values[1]

    def value_in(self, settings: str) -> object:
        value: object = self.parse(settings)
        for key in self.keys:
            value = object_of(value).get(key)
        return value

    def removed(self, settings: str, inserted: str, replaced: str) -> str:
        self.parse(settings)
        if settings.endswith(inserted) and not self.parse(rest := settings[: -len(inserted)]):
            return rest
        rest = self._without_ours(settings, inserted, replaced)
        # The insertion begins with the outermost key that it had to make, if any.
        made = (at for at, key in enumerate(self.keys) if re.match(rf'\W*"{key}":', inserted))
        outermost = next(made, len(self.keys)) if rest != settings else len(self.keys)
        for depth in reversed(range(outermost, len(self.keys))):
            keys = self.keys[: depth + 1]
            span = json_edits.find(rest, keys)
            if span and not rest[span.start : span.end].strip(_EMPTY):
                rest = json_edits.without(rest, keys[:-1], span)
        exact = settings.replace(inserted, replaced, 1)  # the same, down to the spaces around it
        with suppress(RecallError):
            return exact if self.parse(exact) == self.parse(rest) else rest
        return rest

    @abstractmethod
    def _without_ours(self, settings: str, inserted: str, replaced: str) -> str: ...

    def _without_value(self, settings: str) -> str:
        span = json_edits.find(settings, self.keys)
        return json_edits.without(settings, self.keys[:-1], span) if span else settings


@dataclass(frozen=True)
class JsonElements(JsonAddition):
    """Values at the end of a list. Those that the user has there already stay the user's."""

    values: Sequence[object]

    def insertion(self, settings: str) -> Insertion:
        present = self.value_in(settings)
        new = [one for one in self.values if not (isinstance(present, list) and one in present)]
        return json_edits.appending(settings, self.keys, new) if new else Insertion(0, "")

    def _without_ours(self, settings: str, inserted: str, replaced: str) -> str:
        for span in reversed(json_edits.elements(settings, self.keys)):
            text = settings[span.start : span.end]
            ours = text in inserted if text.startswith('"') else bool(_CALLS_US.search(text))
            if ours and text.count('"command":') > len(_CALLS_US.findall(text)):
                raise self._edited()  # the user's own commands have joined ours
            settings = json_edits.without(settings, self.keys, span) if ours else settings
        return settings


def shell_command(*arguments: str) -> str:
    """Runs this program. It stays silent and succeeds even once the program has been deleted."""
    return f"{shlex.join([*PROGRAM, *arguments])} 2>/dev/null || true"


def append_command(host: str, confirms: bool) -> str:
    """Starts this program only if something is due or, if it `confirms`, may not have arrived."""
    gate = ["sh", str(_WHEN_DUE), "-e" if confirms else "-s", str(Home.locate().root)]
    return f"{shlex.join(gate)} {shell_command('hook', host, 'append')}"


def has_appending_hook(settings: Json, event: str) -> bool:
    groups = objects_of(object_of(settings.get("hooks")).get(event))
    hooks = (hook for group in groups for hook in objects_of(group.get("hooks")))
    return any(shlex.quote(str(_WHEN_DUE)) in text_of(hook.get("command")) for hook in hooks)


def extension_lines(module: Path, export: str) -> list[str]:
    """A script that hands over to one of ours, and does nothing once that has been deleted."""
    return [
        f"// {SIGNATURE}",
        f"const options = {json.dumps(extension_options() | {'readingTools': READING_TOOLS})};",
        f"const ours = await import({json.dumps(str(module))}).catch(() => null);",
        f"{export} async (host) => (await ours?.start(host, options)) ?? {{}};",
    ]


def at_end(settings: str, *lines: str) -> Insertion:
    newline = "\r\n" if "\r\n" in settings else "\n"
    return Insertion(len(settings), (newline if settings else "") + newline.join(lines) + newline)


def refuse_if_taken(taken: bool) -> None:
    if taken:
        raise RecallError(
            f"the host has tools named {SERVER!r} that we did not install", "remove them first"
        )
