"""The configured MCP servers, and their tools as ours."""

import asyncio
import hashlib
import importlib
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from wildgecu_tui.access.action import Action, Effect
from wildgecu_tui.backends.base import ToolSpec
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.text import clip
from wildgecu_tui.tools.output import MAX_CHARS
from wildgecu_tui.tools.tool import Context, Result, Tool

if TYPE_CHECKING:
    from wildgecu_tui.tools.mcp_connection import Connection

Notify = Callable[[str], None]
_MAX_NAME = 64
_MAX_DESCRIPTION = 2000


class McpServers:
    """Starts each server at first need, and keeps it until its settings change or the engine ends."""

    def __init__(self, home: Home | None = None) -> None:
        self._home = home
        self._connections: dict[str, Connection] = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def tools(self, config: Config, env: Mapping[str, str], notify: Notify) -> list[Tool[Context]]:
        """The tools of the servers that work. Each failure of the others goes to `notify` once."""
        if config.mcp_servers:
            await asyncio.to_thread(importlib.import_module, "wildgecu_tui.tools.mcp_connection")
        self._close_changed(config)
        if not config.mcp_servers:
            return []
        from wildgecu_tui.tools.mcp_connection import Connection

        for name, settings in config.mcp_servers.items():
            self._connections.setdefault(name, Connection(name, settings, self._home))
        connections = [self._connections[name] for name in config.mcp_servers]
        await asyncio.gather(*(connection.prepare(env) for connection in connections))
        tools: dict[str, Tool[Context]] = {}
        for connection in connections:
            connection.report(notify)
            for listed in connection.tools:
                spec = ToolSpec(
                    _safe_name(connection.name, listed.name),
                    clip(listed.description or listed.name, _MAX_DESCRIPTION),
                    _parameters(listed.input_schema),
                )
                tools[spec.name] = _tool(spec, connection, listed, notify)
        return list(tools.values())

    def status(self, config: Config) -> list[tuple[str, str]]:
        """Each configured server's name, and its state in words."""
        known = {
            c.name: c for c in self._connections.values() if config.mcp_servers.get(c.name) == c.settings
        }
        return [
            (name, known[name].status() if name in known else "starts when first needed")
            for name in config.mcp_servers
        ]

    async def close(self) -> None:
        self._close_changed(Config())
        await asyncio.gather(*self._closing)

    def _close_changed(self, config: Config) -> None:
        for name, connection in list(self._connections.items()):
            if config.mcp_servers.get(name) != connection.settings:
                closing = asyncio.create_task(self._connections.pop(name).close())
                self._closing.add(closing)
                closing.add_done_callback(self._closing.discard)


def _tool(spec: ToolSpec, connection: "Connection", listed: Any, notify: Notify) -> Tool[Context]:
    effect: Effect = "query" if listed.annotations and listed.annotations.read_only_hint else "change"

    async def run(context: Context, arguments: str) -> Result:
        try:
            values = msgspec.json.decode(arguments.strip() or "{}", type=dict[str, Any] | None) or {}
        except msgspec.DecodeError as error:
            raise UserError(f"Bad arguments: {error}. Call {spec.name} with a JSON object.") from error
        shown = msgspec.json.format(msgspec.json.encode(values), indent=0).decode()
        reason = f"Calls {listed.name} on the MCP server {connection.name}. A kept rule covers any arguments."
        await context.permissions.permit(Action(spec.name, effect, shown, reason, whole_tool=True))
        try:
            text, failed = await connection.call(listed.name, values)
        finally:
            connection.report(notify)
        return Result(clip(text, MAX_CHARS) or "[No output.]", failed)

    return Tool(spec, run, effect)


def _safe_name(server: str, tool: str) -> str:
    """A name that every provider takes. It depends on nothing else, so that rules keep their meaning."""
    name = f"mcp__{server}__{tool}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and len(name) <= _MAX_NAME and "__" not in f"{server}_":
        return name
    digest = hashlib.sha256(msgspec.json.encode([server, tool])).hexdigest()[:6]
    return f"{safe[: _MAX_NAME - 7]}_{digest}"


def _parameters(schema: dict[str, Any]) -> dict[str, Any]:
    """Providers refuse a schema without `properties`, and some refuse `$schema`."""
    return {"type": "object", "properties": {}} | {k: v for k, v in schema.items() if k != "$schema"}
