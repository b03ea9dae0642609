"""From a call that started a subagent to that subagent's own transcript."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recall_tui.core.history import Call
from recall_tui.discovery import listings
from recall_tui.discovery.metadata import read_metadata
from recall_tui.discovery.places import session_files
from recall_tui.transcript.reader import Reader

_STARTERS = ("task", "agent", "spawn_agent", "subagent", "subagent_fork")
_NAMED = re.compile(
    r"""(?:agentId|agent_id|started subagent|task_id|task id|sessionId(?=":"ses_))"""
    r"""[\\"':= ]+([\w-]+)"""
)


def starts_subagent(call: Call) -> bool:
    """Costs nothing, so a row can say it."""
    return call.tool.lower() in _STARTERS


def transcript_of(reader: Reader, call: Call) -> Path | None:
    """Found by the id in the call's result or, while there is none, by its prompt."""
    if not starts_subagent(call):
        return None
    beside = {path.stem.removeprefix("agent-"): path for path in _claude_files(reader)}
    if call.output:
        record = call.output.message.record.body().decode(errors="replace")
        for id in (
            *_NAMED.findall(reader.bodies.content(call.output).text),
            *_NAMED.findall(record),
        ):
            found = beside.get(id) or listings.by_host_id(id, reader.format.name)
            if found and found.resolve() != reader.file.path.resolve():
                return found
    prompt = (reader.bodies.content(call.input).arguments or {}).get("prompt")
    others = session_files("dsh") if reader.format.name == "dsh" else ()
    for path in (*beside.values(), *(Path(place.path) for place in others)):
        with suppress(OSError):
            seen = read_metadata(reader.format.name, str(path))
            if (
                prompt
                and seen.prompt == prompt
                and seen.parent in ("", reader.history.about.session_id)
            ):
                return path
    return None


def _claude_files(reader: Reader) -> Iterator[Path]:
    if reader.format.name == "claude":
        path = reader.file.path.resolve()
        for folder in {path.stem, reader.history.about.session_id}:
            if re.fullmatch(r"[\w-]+", folder):
                yield from sorted((path.parent / folder).glob("subagents/**/agent-*.jsonl"))
        yield from path.parent.glob("agent-*.jsonl")  # where older versions kept them
