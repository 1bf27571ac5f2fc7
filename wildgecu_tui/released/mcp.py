"""A call of an MCP tool, from when only text came back."""

from typing import Any

from wildgecu_tui.tools.mcp.connection import Connection


async def call(self: Connection, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    result = await self.use(tool, arguments)
    return result.text, result.failed
