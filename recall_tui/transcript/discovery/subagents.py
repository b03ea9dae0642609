"""From a call that started a subagent to that subagent's own transcript."""

import re
from contextlib import suppress
from pathlib import Path

from recall_tui.core.actions import Delegation
from recall_tui.core.history import Call
from recall_tui.hosts.calls.tools import delegate
from recall_tui.hosts.calls.toolset import Toolset
from recall_tui.transcript.discovery import lookup
from recall_tui.transcript.discovery.metadata import read_metadata
from recall_tui.transcript.reader import Reader


def starts_subagent(call: Call) -> bool:
    return bool(call.meaning.of(Delegation))


def transcript_of(reader: Reader, call: Call) -> Path | None:
    """Found by the id in the call's result or, while there is none, by its prompt."""
    if not (_may_delegate(reader.format.tools, call) and starts_subagent(call)):
        return None
    host, own, session_id = reader.host, reader.file.path.resolve(), reader.history.about.session_id
    candidates = host.subagent_files(own, session_id)
    if call.output and host.subagent_label:
        record = call.output.message.record.body().decode(errors="replace")
        text = f"{reader.bodies.content(call.output).text}\n{record}"
        for id in re.findall(rf"""(?:{host.subagent_label})[\\"':= ]+([\w-]+)""", text):
            found = candidates.get(id) or lookup.by_id(id, host)
            if found and found.resolve() != own:
                return found
    prompt = (reader.bodies.content(call.input).arguments or {}).get("prompt")
    for path in candidates.values() if prompt else ():
        with suppress(OSError):
            metadata = read_metadata(host, str(path))
            if metadata.prompt == prompt and metadata.lineage.parent in ("", session_id):
                return path
    return None


def _may_delegate(tools: Toolset, call: Call) -> bool:
    """Commands are most of the calls and slow to parse. A script has to name the tool it calls."""
    if call.tool not in tools.shells:
        return True
    script = call.input.message.record.body()
    return any(name.encode() in script for name, read in tools.readers.items() if read is delegate)
