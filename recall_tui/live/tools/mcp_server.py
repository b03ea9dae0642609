"""The agent's tools over MCP, on standard input and output."""

import asyncio
from typing import Any

import jsonschema
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from recall_tui.core import pointers
from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.fencing import escaped
from recall_tui.hosts.launch import SERVER
from recall_tui.live.tools.answers import fenced_original, within_limit
from recall_tui.live.tools.callers import Callers
from recall_tui.live.tools.definitions import Tool, offered
from recall_tui.live.tools.reach import HOW_TO_ALLOW, Reach, has_pointer
from recall_tui.session.secrets import masker_for
from recall_tui.session.session import Session
from recall_tui.store.settings import Settings
from recall_tui.transcript.line_selection import LineSelection


def tool_server(settings: Settings, session: Session | None = None) -> Server[Any]:
    tools, callers = offered(settings), Callers(settings, session)

    def call(name: str, given: Json, meta: Json) -> str:
        if (tool := tools.get(name)) is None:
            raise RecallError(f"there is no tool {name!r}; the tools are {', '.join(tools)}")
        arguments = _checked(tool, given)
        target = arguments.get("target") or arguments.get("block") or ""
        blob = pointers.hash_in(target)
        address, own, is_guess = arguments.pop("session", ""), None, False
        try:
            own, is_guess = callers.find(name, given, meta, tool.read_only)
        except RecallError:
            if not (blob or address):  # those name a session by themselves
                raise
        reach = Reach(settings, own)
        source = callers.opened(reach.named(address)) if address else own
        if source is None or (
            blob and target not in source.history.calls and not has_pointer(source, blob)
        ):
            if not (holder := blob and reach.holder(blob)):
                raise RecallError(f"{blob} is no pointer of this project", HOW_TO_ALLOW)
            source = callers.opened(holder)
        is_own = own is not None and not is_guess and source.path.resolve() == own.path.resolve()
        mask = str if is_own else masker_for(source)
        if name == "recall":  # it masks before it cuts a text into pages
            arguments |= {"reach": reach, "mask": mask}
            if address:  # a session that was handed over does not bring its project with it
                arguments["scope"] = "session"
        elif not is_own and name in ("rcl_restore", "decompress"):
            # Whether it would fit into the other session's context does not matter.
            limit = settings.tools.settings.restore_max_bytes
            force = arguments.get("force", False)
            # It is masked first, or a pattern could probe a secret, and a range could cut one.
            selection = LineSelection(arguments.get("lines"), arguments.get("grep"))
            whole = mask(source.show(target, lines="1:" if selection else None))
            text = within_limit(selection.shown(whole, target), target, limit, force)
            return fenced_original(source, target, text)
        return mask(tool.action(source, **arguments))

    async def on_call(_: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text = await asyncio.to_thread(
                call, params.name, params.arguments or {}, dict(params.meta or {})
            )
        except (RecallError, OSError) as error:
            text = escaped(str(error))
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=text)])

    async def on_list(_: Any, __: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in tools.values()])

    return Server(SERVER, on_list_tools=on_list, on_call_tool=on_call)


def serve(settings: Settings, session: Session | None = None) -> None:
    async def main() -> None:
        server = tool_server(settings, session)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    asyncio.run(main())


def _described(tool: Tool) -> types.Tool:
    hints = (
        types.ToolAnnotations(read_only_hint=True)
        if tool.read_only
        else types.ToolAnnotations(destructive_hint=False)
    )
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints
    )


def _checked(tool: Tool, given: Json) -> Json:
    """Some models fill every optional argument with null."""
    arguments = {name: value for name, value in given.items() if value is not None}
    try:
        jsonschema.validate(arguments, tool.schema | {"additionalProperties": False})
    except jsonschema.ValidationError as error:
        takes = ", ".join(tool.schema["properties"]) or "no arguments"
        raise RecallError(f"{error.message[:200]}; {tool.name} takes {takes}") from None
    return arguments
