from tests.support.driving import click_on, open_app, see, write
from wildgecu_tui.home import mcp_catalog
from wildgecu_tui.home.config import load_agent_config
from wildgecu_tui.home.mcp_catalog import ServerRecord


async def test_servers_and_tools_are_chosen_on_the_identity_tab(home, configure):
    async def choose(question, typed):
        await see(pilot, question)
        await write(pilot, typed)
        await pilot.press("enter")

    configure(mcp_servers={"notes": {"command": "x"}, "mail": {"command": "y"}})
    mcp_catalog.record(home, {"notes": ServerRecord({"read": "[bold]Reads", "erase": "Erases"})})
    async with open_app(home, offline=True) as pilot:
        await pilot.press("f4")
        await see(pilot, "all (default)")
        await click_on(pilot, "MCP servers")
        await choose("MCP servers of main", "notes")
        await choose("[bold]Reads", "erase")
        await see(pilot, "○ erase")
        assert load_agent_config(home).mcp == ["notes/read", "mail"]
        await pilot.press("escape")
        await choose("MCP servers of main", "mail")
        await choose("Tools of mail", "None")
        await see(pilot, "not used")
        assert load_agent_config(home).mcp == ["notes/read"]
        await choose("MCP servers of main", "every")
        await see(pilot, "✓ mail")
        assert load_agent_config(home).mcp is None
