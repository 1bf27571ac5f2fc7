import json
import os
import sys

from mcp import Client, StdioServerParameters

from tests.support.model_server import call


async def test_any_mcp_client_lists_the_agents_and_delegates(home, engine, server, db, tmp_path):
    home.create_agent("scout", "You are the scout.", description="Finds things")
    (tmp_path / "map.txt").write_text("north")
    server.script(call("read_file", path="map.txt"), lambda request: f"Go {request.results[0]}")
    command = ["-m", "wildgecu_tui", "mcp"]
    started = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ), cwd=tmp_path)
    async with Client(started) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [
            "list_agents",
            "delegate_to_agent",
        ]
        listed = await client.call_tool("list_agents", {})
        answer = await client.call_tool("delegate_to_agent", {"agent_name": "scout", "prompt": "Where to?"})
        unknown = await client.call_tool("delegate_to_agent", {"agent_name": "scoot", "prompt": "Where to?"})
    assert json.loads(listed.content[0].text)[1] == {"name": "scout", "description": "Finds things"}
    assert (answer.is_error, "north" in answer.content[0].text) == (False, True)
    assert "You are the scout." in server.requests[0].system
    assert (unknown.is_error, "Did you mean 'scout'?" in unknown.content[0].text) == (True, True)
    assert db.execute("SELECT count(*) FROM sessions").fetchone()[0] == 0
