"""`install` and `uninstall`: the daemon starts at login."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path

import click

from wildgecu_tui.cli.base import CliCommand, GlobalOptions, pass_given
from wildgecu_tui.cli.daemon import START_SECONDS, daemon_pid, stop_engine, warn_of_shell_keys
from wildgecu_tui.cli.output import say, warn
from wildgecu_tui.cli.service_managers import service_manager
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import FileError, write_text


@click.command(cls=CliCommand)
@click.option("--print", "only_print", is_flag=True, help="Show the service's file, and change nothing.")
@pass_given
def install(given: GlobalOptions, only_print: bool) -> None:
    """Start the daemon now and at every login."""
    home, manager = given.root, service_manager(given.root)
    with suppress(FileError):  # the daemon reports a broken file, and waits for it to be mended
        warn_of_shell_keys(home)
    if "archive-v0" in Path(sys.executable).parts:
        warn("This copy lives in uv's cache, which may be cleaned. Install it with `uv tool install`.")
    if only_print:
        click.echo(manager.text(), nl=False)
        say(f"`wildgecu install` would write this to {manager.file}.")
        return
    manager.check()
    write_text(manager.file, manager.text(), mode=0o644)
    asyncio.run(stop_engine(home))  # the service takes its place
    manager.start()
    pid = asyncio.run(daemon_pid(home, START_SECONDS))
    if pid is None:
        raise UserError(
            f"{manager.file} is installed, but the daemon has not answered. "
            f"See `wildgecu logs` and `{manager.inspection}`."
        )
    say(
        f"Installed {manager.file}.\nThe daemon is running (pid {pid}), and starts at login. {manager.advice}"
    )


@click.command(cls=CliCommand)
@pass_given
def uninstall(given: GlobalOptions) -> None:
    """Stop and remove the service. The home stays."""
    manager = service_manager(given.root)
    if not manager.file.exists():
        say("No service is installed for this home.")
        return
    manager.remove()
    say(f"Removed {manager.file}. The daemon no longer starts at login.")
