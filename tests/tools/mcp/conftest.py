import pytest

from wildgecu_tui.tools.mcp import connection
from wildgecu_tui.tools.mcp.servers import McpServers


class Servers(McpServers):
    def __init__(self, turn):
        super().__init__()
        self.turn, self.notices = turn, []

    async def begin_turn(self, **configured):
        self.turn.config.mcp_servers = configured or self.turn.config.mcp_servers
        self.turn.tools = await self.tools(self.turn.config, self.turn.env, self.notices.append)
        return [tool.spec.name for tool in self.turn.tools]

    def words(self):
        return dict(self.status(self.turn.config))


@pytest.fixture
async def servers(turn, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_WAIT_SECONDS", 120)
    turn.permissions.yes = True
    servers = Servers(turn)
    yield servers
    await servers.close()
