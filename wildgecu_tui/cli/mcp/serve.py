"""Our agents as tools for any MCP client, or a turn's tools for an external agent."""

import asyncio
import json
import os
import signal
from itertools import count
from pathlib import Path
from typing import Any

from wildgecu_tui._version import __version__
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.config import describe_agent
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.client import EngineGone, SocketClient, short_address
from wildgecu_tui.protocol.commands import Delegate
from wildgecu_tui.protocol.mcp import (
    SOCKET_VARIABLE,
    TOKEN_VARIABLE,
    CallLentTool,
    LentResult,
    LentTool,
    ListLentTools,
)
from wildgecu_tui.protocol.requests import MAX_LINE_BYTES
from wildgecu_tui.protocol.spawn import client_environment

_PROGRESS_SECONDS = 10
_LIST_AGENTS = LentTool(
    "list_agents", "The user's WildGecu agents, and what each is for.", {"type": "object", "properties": {}}
)
_DELEGATE = LentTool(
    "delegate_to_agent",
    "Give a task to one of the user's WildGecu agents, and get its answer. It works with its own soul, "
    "memory and model, and does not see this conversation, so say all that it needs.",
    {
        "type": "object",
        "properties": {"agent_name": {"type": "string"}, "prompt": {"type": "string"}},
        "required": ["agent_name", "prompt"],
    },
)


def serve(home: Home) -> None:
    # Ctrl+C exits at once, since the SDK reads stdin in a thread that cannot be cancelled. The engine stops
    # delegated work when its connection closes.
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    token = os.environ.get(TOKEN_VARIABLE)
    asyncio.run(_serve(_Lent(home, token) if token else _Agents(home)))


class _Agents:
    def __init__(self, home: Home) -> None:
        self._home = home

    async def tools(self) -> list[LentTool]:
        return [_LIST_AGENTS, _DELEGATE]

    async def call(self, name: str, arguments: dict[str, Any], _call_id: str) -> LentResult:
        if name == _LIST_AGENTS.name:
            agents = [
                {"name": a.name, "description": describe_agent(a).description} for a in self._home.agents()
            ]
            return LentResult(json.dumps(agents, ensure_ascii=False))
        if name != _DELEGATE.name:
            raise UserError(f"There is no tool '{name}' here.")
        agent, prompt = arguments.get("agent_name"), arguments.get("prompt")
        if not (isinstance(agent, str) and isinstance(prompt, str) and prompt.strip()):
            raise UserError("Give agent_name and prompt, both as text.")
        task = Delegate(self._home.agent(agent).name, prompt, str(Path.cwd()), client_environment())
        async with await launch.connect(self._home) as client:
            return LentResult(await client.call(task, str))


class _Lent:
    def __init__(self, home: Home, token: str) -> None:
        self._home, self._token = home, token

    async def tools(self) -> list[LentTool]:
        async with await self._engine() as client:
            return await client.call(ListLentTools(self._token), list[LentTool])

    async def call(self, name: str, arguments: dict[str, Any], call_id: str) -> LentResult:
        async with await self._engine() as client:
            return await client.call(
                CallLentTool(self._token, call_id, name, json.dumps(arguments), images=True), LentResult
            )

    async def _engine(self) -> SocketClient:
        """Connect to the running engine. None is started, since a new one would not know the token."""
        if socket := os.environ.get(SOCKET_VARIABLE):
            with short_address(Path(socket)) as address:
                return SocketClient(*await asyncio.open_unix_connection(address, limit=4 * MAX_LINE_BYTES))
        if client := await launch.find(self._home):
            return client
        raise EngineGone


async def _serve(offer: _Agents | _Lent) -> None:
    from mcp import types
    from mcp.server.context import ServerRequestContext
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        tools = await offer.tools()
        return types.ListToolsResult(
            tools=[
                types.Tool(name=t.name, description=t.description, input_schema=t.parameters) for t in tools
            ]
        )

    async def keep_waiting(context: ServerRequestContext) -> None:
        """Some clients give up on a call that reports no progress, and ours may wait for the user."""
        for beat in count(1):
            await asyncio.sleep(_PROGRESS_SECONDS)
            await context.session.report_progress(beat)

    async def call_tool(
        context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        # With the CLI's id for the call, delegated work shows under it in the transcript.
        call_id = str(dict(params.meta or {}).get("claudecode/toolUseId") or os.urandom(8).hex())
        waiting = asyncio.create_task(keep_waiting(context))
        try:
            result, failed = await offer.call(params.name, params.arguments or {}, call_id), False
        except (UserError, OSError) as error:
            result, failed = LentResult(explain(error)), True
        finally:
            waiting.cancel()
        parts = (url.removeprefix("data:").partition(";base64,") for url in result.images)
        images = (types.ImageContent(mime_type=kind, data=data) for kind, _, data in parts)
        return types.CallToolResult(content=[types.TextContent(text=result.text), *images], is_error=failed)

    server = Server("wildgecu", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
