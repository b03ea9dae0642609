"""Finds a session by its id, and a subagent's transcript by the call that started it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from recall_tui import hosts
from recall_tui.core.actions import Delegation
from recall_tui.core.errors import RecallError
from recall_tui.hosts.calls.tools import delegate
from recall_tui.hosts.calls.toolset import Toolset
from recall_tui.hosts.host import Host, SessionPath
from recall_tui.hosts.storage import DatabaseSession
from recall_tui.store import archive
from recall_tui.store.home import Home
from recall_tui.transcript import containers

if TYPE_CHECKING:
    from recall_tui.core.messages import Call
    from recall_tui.transcript.reader import Reader


def session_files(host: Host, subagents: bool) -> list[SessionPath]:
    """The host's files, and then the archive's for the sessions that the host no longer has."""
    own = list(host.session_files(subagents))
    return [*own, *archived_files(host, subagents, own)]


def archived_files(host: Host, subagents: bool, own: Iterable[SessionPath]) -> list[SessionPath]:
    if not (entries := list(archive.entries(Home.locate(), host.name))):
        return []
    present = {file.id for file in own} | {one.id for one in database_sessions(host)}
    # A fork's parent may be in two entries. That in which it is the main session wins.
    found: dict[tuple[str, str], SessionPath] = {}
    for entry in entries:
        for path, one in entry.transcripts().items():
            key = (one.id, path.name if one.superseded else "")
            wanted = one.id not in present and (subagents or not one.subagent)
            if wanted and (key not in found or path == entry.path):
                found[key] = SessionPath(one.id, str(path), one.subagent, one.superseded)
    return list(found.values())


def current_files(host: Host, subagents: bool = False) -> Iterator[SessionPath]:
    """The files from which the host would resume its sessions."""
    for file in host.session_files(subagents):
        if not file.superseded and (subagents or not file.subagent):
            yield file


def database_sessions(host: Host) -> list[DatabaseSession]:
    """One host's unreadable database does not hide the sessions of the others."""
    with suppress(RecallError):
        return host.database.sessions() if host.database else []
    return []


def by_id(session_id: str, host: Host) -> Path | None:
    """The session with exactly this id. Subagents are many, so they are searched last."""
    for subagents in (False, True):
        if found := [path for id, path in _addresses(host, subagents) if id == session_id]:
            return _newest(found)
    return None


def by_prefix(text: str) -> Path:
    """The session of any host with this id, or else the only one whose id starts so."""
    known = [(host, *one) for host in hosts.agents() for one in _addresses(host, subagents=True)]
    found = [(id, address) for _, id, address in known if id == text] or [
        (id, address) for host, id, address in known if has_prefix(host, id, text)
    ]
    if not found:
        raise RecallError(f"{text!r} is no file and no session's id", "see `recall-tui sessions`")
    if len(ids := sorted({id for id, _ in found})) > 1:
        raise RecallError(
            f"{len(ids)} sessions' ids start with {text!r}, such as {ids[0]} and {ids[1]}",
            "give more of the id",
        )
    return _newest(address for _, address in found)


def is_subagent(host: Host, path: Path) -> bool:
    from recall_tui.transcript.discovery.metadata import read_metadata  # slow to load

    if (entry := archive.entry_of(path)) and (member := entry.transcripts().get(path.resolve())):
        return member.subagent
    if host.database:
        return any(one.subagent for one in database_sessions(host) if one.id == path.name)
    if not any(Path(file.path) == path for file in current_files(host)):
        return any(Path(file.path) == path for file in current_files(host, subagents=True))
    return read_metadata(host, str(path)).lineage.subagent


def has_prefix(host: Host, session_id: str, prefix: str) -> bool:
    return session_id.removeprefix(host.id_prefix).startswith(prefix.removeprefix(host.id_prefix))


def _addresses(host: Host, subagents: bool) -> Iterator[tuple[str, str]]:
    """Each session's id, and what `open_session` takes for it."""
    files = session_files(host, subagents)
    current = (file for file in files if not file.superseded and (subagents or not file.subagent))
    yield from ((file.id, file.path) for file in current)
    yield from ((session.id, session.id) for session in database_sessions(host))


def _newest(addresses: Iterable[str]) -> Path:
    """A host can keep one session in the folders of two projects."""
    paths = map(containers.locate, addresses)
    return max(paths, key=lambda path: path.stat().st_mtime if path.exists() else 0)


def starts_subagent(call: "Call") -> bool:
    return bool(call.meaning.of(Delegation))


def delegates(reader: "Reader", call: "Call") -> bool:
    """As `starts_subagent`, but quick enough to ask of every call."""
    return _may_delegate(reader.format.tools, call) and starts_subagent(call)


def transcript_of(reader: "Reader", call: "Call") -> Path | None:
    """Found by the id in the call or its result or, while there is none, by its prompt."""
    from recall_tui.transcript.discovery.metadata import read_metadata

    if not delegates(reader, call):
        return None
    host, own, session_id = reader.host, reader.file.path.resolve(), reader.history.about.session_id
    started = reader.bodies.content(call.input)
    if started.subagent not in ("", session_id) and (found := by_id(started.subagent, host)):
        return found
    candidates = host.subagent_files(own, session_id)
    if call.output and host.subagent_label:
        record = call.output.message.record.body().decode(errors="replace")
        text = f"{reader.bodies.content(call.output).text}\n{record}"
        for id in re.findall(rf"""(?:{host.subagent_label})[\\"':= ]+([\w-]+)""", text):
            found = candidates.get(id) or by_id(id, host)
            if found and found.resolve() != own:
                return found
    prompt = (started.arguments or {}).get("prompt")
    for path in candidates.values() if prompt else ():
        with suppress(OSError):
            metadata = read_metadata(host, str(path))
            if metadata.prompt == prompt and metadata.lineage.parent in ("", session_id):
                return path
    return None


def _may_delegate(tools: Toolset, call: "Call") -> bool:
    """Commands are most of the calls and slow to parse. A script has to name the tool it calls."""
    if call.tool not in tools.shells:
        return True
    script = call.input.message.record.body()
    return any(name.encode() in script for name, read in tools.readers.items() if read is delegate)
