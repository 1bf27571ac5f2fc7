"""A call of an MCP tool, from when only text came back."""

from typing import Any

from wildgecu_tui.tools.mcp.connection import ServerConnection


async def call(self: ServerConnection, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    result = await self.use(tool, arguments)
    return result.text, result.failed
