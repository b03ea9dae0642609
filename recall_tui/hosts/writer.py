"""`HostSummariser`: how a host answers one prompt with the user's log-in, and does nothing else.

The prompt holds session text, which is untrusted. So it goes by standard input, and the host gets
no tools, hooks, MCP servers or project instructions, and saves no session. A version that does not
know one of our flags fails, which is the safe outcome.
"""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of

# `run` notes here what it changed in the host's environment, which the agent's commands inherit.
_BEFORE_RUN = "RECALL_BEFORE_RUN"


@dataclass(frozen=True, slots=True)
class SummariserRequest:
    program: str
    instructions: str  # ours alone, so they may stand on a command line
    folder: Path  # empty: the host runs in it
    scratch: Path  # for files that the host is pointed to
    env: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Invocation:
    arguments: list[str]
    env: Mapping[str, str] = field(default_factory=dict)  # added to the request's


class HostSummariser(ABC):
    program: str

    @abstractmethod
    def invocation(self, request: SummariserRequest) -> Invocation: ...

    def escape(self, prompt: str) -> str:
        """The prompt, with whatever the host would expand made plain text."""
        return prompt

    def reply(self, output: str) -> str:
        """The model's answer, from the host's standard output. Raises the error that it reports."""
        return output


def undo_note(changes: Mapping[str, str]) -> dict[str, str]:
    """A variable from which `unsteered_environment` can take these changes back."""
    before = {name: os.environ.get(name) for name in (*changes, _BEFORE_RUN)}
    return {_BEFORE_RUN: json.dumps(before)}


def unsteered_environment() -> dict[str, str]:
    """Our environment as it was outside `run`, so that a writer does not go through the proxy."""
    env = dict(os.environ)
    while note := env.pop(_BEFORE_RUN, ""):
        for name, value in next(events(note), {}).items():
            env.pop(name, None)
            env |= {name: value} if isinstance(value, str) else {}
    return env


def events(output: str) -> Iterator[Json]:
    """The JSON objects among the lines of a host's output."""
    for line in output.split("\n"):
        try:
            yield object_of(orjson.loads(line))
        except orjson.JSONDecodeError:
            continue
