"""The command alone, so that `--help` does not import the protocol's SDK."""

import asyncio

import click

from wildgecu_tui.cli.base import CliCommand, GlobalOptions, mode_option, pass_given
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.protocol.requests import CreateSession


@click.command(cls=CliCommand)
@mode_option
@pass_given
def acp(given: GlobalOptions, mode: PermissionMode | None) -> None:
    """Serve an agent to an editor such as Zed, over stdio.

    It speaks the Agent Client Protocol. Each thread of the editor is an ordinary session, which works in
    the editor's folder and which the app can open.
    """
    from wildgecu_tui.cli.acp.server import serve

    wanted = CreateSession(agent=given.home.name, mode="code", model=given.model, debug=given.debug)
    wanted.permission_mode = mode or ""
    asyncio.run(serve(given.home, wanted))
