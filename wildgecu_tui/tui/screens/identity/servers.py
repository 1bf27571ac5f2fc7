"""An agent's `mcp`: which MCP servers it has, and which of their tools."""

from fnmatch import fnmatchcase

from wildgecu_tui.home import mcp_catalog
from wildgecu_tui.home.config import edit_agent_config, load_agent_config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.mcp_catalog import ServerRecord, chosen_tools
from wildgecu_tui.home.yaml_edit import set_keys
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.text import one_line
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.screens.dialogs import Choice, Pick

_ALL, _NONE = "*", ""


async def change_servers(app: AppBase, home: Home) -> None:
    """Let the user choose the agent's servers. The list comes back after each change, until Esc."""
    name = None
    while True:
        choice, records = load_agent_config(home).mcp, mcp_catalog.load(home)
        choices = []
        for server, settings in app.team.config.mcp_servers.items():
            globs = chosen_tools(choice, server)
            state = "all its tools" if _ALL in globs else one_line(", ".join(globs)) or "not used"
            problem = records.get(server, ServerRecord()).problem if settings.is_on else "disabled"
            choices.append(
                Choice(server, f"{_mark(bool(globs))} {server}", " · ".join(filter(None, [state, problem])))
            )
        if choice is not None:
            choices.append(Choice("", "Use every server", "also those that are added later"))
        text = "Choose a server to pick its tools. `wildgecu mcp add` adds one."
        name = await app.push_screen_wait(
            Pick(f"MCP servers of {home.name}", choices, text=text, current=name)
        )
        if name is None:
            return
        if name:
            await _change_tools(app, home, name, records.get(name, ServerRecord()).tools)
        else:
            _save(app, home, None)


async def _change_tools(app: AppBase, home: Home, server: str, tools: dict[str, str]) -> None:
    picked = None
    while picked not in (_ALL, _NONE):
        choice = load_agent_config(home).mcp
        globs = chosen_tools(choice, server)
        used = [tool for tool in tools if any(fnmatchcase(tool, glob) for glob in globs)]
        choices = [Choice(_ALL, "All its tools"), Choice(_NONE, "None", "the server is not started for it")]
        choices += [Choice(tool, f"{_mark(tool in used)} {tool}", about) for tool, about in tools.items()]
        text = "Choose a tool to turn it on or off." if tools else "Its tools are listed once it has run."
        picked = await app.push_screen_wait(Pick(f"Tools of {server}", choices, text=text, current=picked))
        if picked is None:
            return
        turned = [tool for tool in tools if (tool in used) != (tool == picked)]
        wanted = {name: chosen_tools(choice, name) for name in app.team.config.mcp_servers}
        wanted[server] = {_ALL: [_ALL], _NONE: []}.get(picked, turned)
        if wanted[server] != globs:
            items = [n if glob == _ALL else f"{n}/{glob}" for n, each in wanted.items() for glob in each]
            _save(app, home, items)


def _save(app: AppBase, home: Home, choice: list[str] | None) -> None:
    edit_agent_config(home, set_keys(mcp=choice))
    app.announce(Changed("config", home.name))


def _mark(on: bool) -> str:
    return "✓" if on else "○"
