"""Calls whose id or tool name a provider refuses, and its own tools' calls that lack a result."""

from collections.abc import Iterator
from functools import cache

from recall_tui.core.history import Part
from recall_tui.hosts.providers.calls import server_call_id, server_result_id
from recall_tui.transcript.damage.fault import REJECTED, Fault, fault_in, quoted
from recall_tui.transcript.damage.request import NextRequest

_OR_DROPS = f"{REJECTED}, unless the host drops the pair"


def name_faults(request: NextRequest) -> Iterator[Fault]:
    """A hidden input keeps its id and name, so hidden parts count here too."""
    limits, view = request.limits, request.view
    renamed, name_fault = view.renamed(), cache(limits.name_fault)
    # A host that fits ids to the provider may have a bad one in every call.
    checks_ids = not all(map(request.host_handles, ("long-call-id", "bad-call-id")))
    seen: dict[str, Part] = {}
    for part in (p for m in request.messages for p in m.parts if p.kind == "input"):
        if (call := part.call) is None:
            continue
        id, tool = renamed.get(call) or (call.id, call.tool)
        if checks_ids and (why := limits.id_fault(id)):
            kind = "long-call-id" if len(id) > limits.id_length else "bad-call-id"
            text = f"the call id {quoted(id)} in {part.id} {why}; {REJECTED}"
            yield fault_in(part, kind, text, "rename")
        if limits.unique_ids and (first := seen.setdefault(id, part)) is not part:
            text = f"the call in {part.id} has the id {quoted(id)}, as in {first.id}; {_OR_DROPS}"
            yield fault_in(part, "duplicate-call-id", text, "rename")
        if why := name_fault(tool):
            text = f"the tool name {quoted(tool)} in {part.id} {why}; {REJECTED}"
            yield fault_in(part, "bad-tool-name", text, "rename")


def server_faults(request: NextRequest) -> Iterator[Fault]:
    """A server tool's call may wait while the client's calls are answered, but not for a user."""
    if not (request.limits.server_tools and (blocks := request.opaque())):
        return
    waiting: dict[str, Part] = {}
    parted: dict[str, Part] = {}
    in_tool_round = False
    for message in request.messages:
        if waiting and (message.role == "user" or (message.role == "note" and not in_tool_round)):
            parted |= waiting
            waiting.clear()
        if message.role != "note":
            in_tool_round = message.role == "tool"
        for part in message.parts:
            block = blocks.get(part)
            if id := server_call_id(block):
                waiting[id] = part
            elif (id := server_result_id(block)) and not waiting.pop(id, None):
                yield _unpaired(parted.pop(id, None), part)
    for call in parted.values():
        text = f"the server tool's call in {call.id} has no result; {_OR_DROPS}"
        yield fault_in(call, "split-server-tool", text, "hide")


def _unpaired(call: Part | None, result: Part) -> Fault:
    if call is None:
        text = f"the server tool's result in {result.id} has no call; {_OR_DROPS}"
        return fault_in(result, "split-server-tool", text, "hide")
    text = f"a message parts the server tool's call in {call.id} from its result in {result.id}"
    return fault_in(call, "split-server-tool", f"{text}; {_OR_DROPS}", "hide", result)
