"""The MCP tools that one agent has in one turn."""

import math
from fnmatch import fnmatchcase

from wildgecu_tui.agent.caller import Caller
from wildgecu_tui.backends import prices
from wildgecu_tui.home.mcp_catalog import chosen_tools, servers_of
from wildgecu_tui.home.models import Model
from wildgecu_tui.home.rules import denies_every_call
from wildgecu_tui.tools.mcp.toolbox import MAX_SCHEMA_CHARS, Notify, ServerTools, Toolbox, tools_of


async def open_toolbox(caller: Caller, model: Model, deny: list[str], notify: Notify) -> Toolbox:
    """Start the MCP servers that this agent has, and no others, and give their tools."""
    choice = caller.runtime.settings.agent_config(caller.home, caller.environ).mcp
    names = servers_of(caller.config, choice)
    servers = []
    for connection in await caller.runtime.mcp.connect(caller.config, caller.env, notify, names):
        globs = chosen_tools(choice, connection.name)
        tools = [
            tool
            for name, tool in tools_of(connection, notify)
            if any(fnmatchcase(name, glob) for glob in globs) and not denies_every_call(deny, tool.spec.name)
        ]
        if tools:
            servers.append(ServerTools(connection.name, connection.listing.instructions, tools))
    return Toolbox(servers, await _room(caller, model)) if servers else Toolbox()


async def _room(caller: Caller, model: Model) -> float:
    # An external agent is told its tools once a turn, so it has to get them all at the start.
    if model.is_external:
        return math.inf
    facts = await prices.facts(model, caller.home, caller.env)
    return min(MAX_SCHEMA_CHARS, facts.context_window // 2)  # in characters, so an eighth of the window
