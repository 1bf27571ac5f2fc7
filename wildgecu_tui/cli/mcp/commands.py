"""`mcp`: list, sign in to and remove servers. With no command, it serves."""

import shlex
from typing import ClassVar

import click
from msgspec import Struct

from wildgecu_tui.cli.base import GlobalOptions, Group, ignored_yes, json_option, pass_given
from wildgecu_tui.cli.link import Link
from wildgecu_tui.cli.mcp.add import add
from wildgecu_tui.cli.mcp.sign_in import check, sign_in
from wildgecu_tui.cli.output import say, show_json, show_table, warn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import mcp_catalog
from wildgecu_tui.home.config import config_text, describe_agent
from wildgecu_tui.home.mcp_entries import find_server, remove_server
from wildgecu_tui.home.mcp_secrets import SecretSorter
from wildgecu_tui.home.mcp_server import McpServer
from wildgecu_tui.home.yaml_read import decode
from wildgecu_tui.protocol.mcp import DropServer


class _WrittenServer(Struct):
    """A server's command or address, with `env()` not filled in, so that a list shows no key.

    No other setting is read, since a number that is still `env(NAME)` would be refused.
    """

    SKIPPED_IF_BROKEN: ClassVar = True
    ALIASES: ClassVar = McpServer.ALIASES

    command: str = ""
    args: list[str] = []
    url: str = ""


class _WrittenConfig(Struct):
    mcp_servers: dict[str, _WrittenServer] = {}


@click.group(cls=Group, invoke_without_command=True)
@pass_given
def mcp(given: GlobalOptions) -> None:
    """Add MCP servers, or serve the agents to an MCP client.

    With no command, it serves list_agents and delegate_to_agent over stdio. An agent works in the current
    folder, and is refused whatever would need approval.
    """
    if not click.get_current_context().invoked_subcommand:
        from wildgecu_tui.cli.mcp.serve import serve

        serve(given.root)


mcp.add_command(add)


@mcp.command()
@click.option("--check", "try_each", is_flag=True, help="Start each server now, to see whether it works.")
@json_option
@pass_given
def ls(given: GlobalOptions, try_each: bool, as_json: bool) -> None:
    """List the servers, each as it was when it last ran."""
    home, servers = given.root, given.config.mcp_servers
    records = mcp_catalog.load(home)
    if try_each:
        with Link(home) as link:
            records |= {name: check(link, name, server) for name, server in servers.items() if server.is_on}
    written = decode(config_text(home), _WrittenConfig, home.config_file).mcp_servers
    choices = {agent.name: describe_agent(agent).mcp for agent in home.agents()}
    rows = []
    for name, server in servers.items():
        found = records.get(name)
        state = "disabled" if not server.is_on else found.summary if found else "not started yet"
        agents = [agent for agent, choice in choices.items() if mcp_catalog.chosen_tools(choice, name)]
        rows.append((name, _where(name, written[name]), agents, state, list(found.tools) if found else []))
    if as_json:
        show_json(
            [dict(zip(("name", "server", "agents", "state", "tools"), row, strict=True)) for row in rows]
        )
        return
    broken = {name: it.problem for name, it in records.items() if it.problem and name in servers}
    show_table(
        ("name", "state", "agents", "server"),
        (
            (
                name,
                "not working" if state == broken.get(name) else state,
                "all" if len(agents) == len(choices) else ", ".join(agents) or "none",
                where,
            )
            for name, where, agents, state, _ in rows
        ),
        empty="No MCP servers yet. `wildgecu mcp add` takes the entry from a server's README.",
    )
    for name, problem in broken.items():
        if servers[name].is_on:
            warn(f"{name} {problem}.")


@mcp.command()
@click.argument("name")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@pass_given
def login(given: GlobalOptions, name: str, no_browser: bool) -> None:
    """Sign in to a server, in a browser.

    Over SSH, open the address on your own machine, and paste back the one at which the browser ends up.
    """
    server = find_server(given.config, name)
    if not server.signs_in:
        how = "runs on this machine" if server.command else "has an authorization of its own in its entry"
        raise UserError(f"{name} {how}, so there is nothing to sign in to.")
    with Link(given.root) as link:
        sign_in(link, name, server, browser=not no_browser)


@mcp.command()
@click.argument("name")
@ignored_yes
@pass_given
def rm(given: GlobalOptions, name: str) -> None:
    """Remove a server, with its keys and its sign-in."""
    if find_server(given.config, name).signs_in and given.root.mcp.is_dir():
        try:
            with Link(given.root) as link:
                link.call(DropServer(name))
        except UserError as error:
            warn(f"Its tokens may be left in {given.root.mcp}. {error}")
    remove_server(given.root, name)
    say(f"Removed {name}.")
    left = [other for other in given.config.mcp_servers if other != name]
    for agent in given.root.agents():
        for problem in mcp_catalog.unknown_choices(describe_agent(agent).mcp, left):
            warn(f"{agent.agent_config_file}: {problem}")


def _where(name: str, written: _WrittenServer) -> str:
    """Its command or its address, without any key that was written into the config."""
    server = SecretSorter(name, {}).sort(McpServer(written.command, written.args, url=written.url))
    if server.url:
        return server.url.partition("?")[0]
    return " ".join(shlex.quote(word) if " " in word else word for word in (server.command, *server.args))
