"""`start`, `stop`, `restart`, `status` and `health`."""

import asyncio
import os
import re
import sys
import time
from contextlib import suppress

import click

from wildgecu_tui.cli.base import CliCommand, GlobalOptions, json_option, pass_given
from wildgecu_tui.cli.output import say, show, show_json, warn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env
from wildgecu_tui.home.config import config_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.client import EngineGone
from wildgecu_tui.protocol.commands import EngineStatus, GetStatus, Promote, Stop
from wildgecu_tui.text import span

START_SECONDS = 40
_STOP_SECONDS = 30


@click.command(cls=CliCommand)
@click.option("--foreground", is_flag=True, help="Be the daemon, until Ctrl+C or SIGTERM.")
@pass_given
def start(given: GlobalOptions, foreground: bool) -> None:
    """Start the daemon, so that jobs run while the app is closed."""
    home = given.root
    _check_config(given)
    if not foreground:
        say(asyncio.run(_start(home, given.debug)))
        return
    from wildgecu_tui.engine.process import run_engine

    running = asyncio.run(launch.status(home))
    if running.mode == "daemon" and running.scheduling:
        say(f"The daemon is already running (pid {running.pid}).")
        return  # This exits with 0, since a service manager would retry a failure for ever.
    asyncio.run(stop_engine(home))
    say(f"Running as the daemon (pid {os.getpid()}). Its log is {home.log_file}.")
    run_engine(home, "daemon", foreground=True, debug=given.debug)


@click.command(cls=CliCommand)
@pass_given
def stop(given: GlobalOptions) -> None:
    """Stop the engine. Running work gets ten seconds."""
    say("Stopped." if asyncio.run(stop_engine(given.root)) else "The engine is not running.")


@click.command(cls=CliCommand)
@pass_given
def restart(given: GlobalOptions) -> None:
    """Stop the engine, then start the daemon."""
    _check_config(given)
    asyncio.run(stop_engine(given.root))
    say(asyncio.run(_start(given.root, given.debug)))


@click.command(cls=CliCommand)
@json_option
@pass_given
def status(given: GlobalOptions, as_json: bool) -> None:
    """Say whether the engine is running, and how."""
    engine = asyncio.run(launch.status(given.root))
    if warning := launch.version_warning(engine):
        warn(warning)
    if as_json:
        show_json(engine)
    elif engine.running:
        jobs = "Jobs run." if engine.scheduling else "Jobs do not run; `wildgecu start` makes them."
        facts = f"pid {engine.pid}, up {span(engine.uptime or 0)}, version {engine.version}"
        show(f"Running as the {engine.mode}: {facts}. {jobs}")
    else:
        show("Not running. `wildgecu start` starts the daemon.")


@click.command(cls=CliCommand)
@pass_given
def health(given: GlobalOptions) -> None:
    """Exit 0 if the engine answers, else 1."""
    running = asyncio.run(launch.status(given.root)).running
    show("ok" if running else "not running")
    sys.exit(0 if running else 1)


def shell_key_warnings(home: Home) -> list[str]:
    """Warnings about keys that only this shell has, and that a daemon started elsewhere would lack."""
    uncommented = re.sub(r"(^|\s)#.*", "", config_text(home), flags=re.MULTILINE)
    saved = env.read_dotenv(home)
    return [
        f"{name} is set in this shell only. Add it to {home.env_file}, so that the daemon always has it."
        for name in dict.fromkeys(env.REFERENCE.findall(uncommented))
        if os.environ.get(name) and name not in saved
    ]


def warn_of_shell_keys(home: Home) -> None:
    for warning in shell_key_warnings(home):
        warn(warning)


def _check_config(given: GlobalOptions) -> None:
    """Warn of a broken config. It does not stop the daemon, which waits for the file to be fixed."""
    try:
        _ = given.config
        warn_of_shell_keys(given.root)
    except UserError as error:
        warn(str(error))


async def _start(home: Home, debug: bool) -> str:
    before = await launch.status(home)
    as_service = before.mode != "daemon" and await _start_service(home)
    async with await launch.connect(home, daemon=True) as client:
        engine = await client.call(Promote(debug), EngineStatus)
    if warning := launch.version_warning(engine):
        warn(warning)
    already = "already " if (before.mode, before.pid) == ("daemon", engine.pid) else ""
    return f"The daemon is {already}running{' as a service' * as_service} (pid {engine.pid})."


async def _start_service(home: Home) -> bool:
    """Start the daemon as a service if one is installed, so that it comes back after a crash."""
    from wildgecu_tui.cli.service_managers import service_manager

    if not (manager := service_manager(home)).file.exists():
        return False
    try:
        manager.restart()
    except UserError as error:  # such as over ssh, with no session of the service manager
        warn(f"{error} Meanwhile the daemon runs outside its service, and nothing revives it after a crash.")
        return False
    if await daemon_pid(home, START_SECONDS) is None:
        raise UserError(f"The service has not answered. See `wildgecu logs` and `{manager.inspection}`.")
    return True


async def daemon_pid(home: Home, seconds: float) -> int | None:
    """The pid of a daemon that something else is starting, or None if none answers within `seconds`."""
    deadline = time.monotonic() + seconds
    while (engine := await launch.status(home)).mode != "daemon":
        if time.monotonic() > deadline:
            return None
        await asyncio.sleep(0.05)
    return engine.pid


async def stop_engine(home: Home) -> bool:
    """Stop the engine and wait until it is gone. Returns False if none was running.

    It is asked through its socket. No process is signalled, since a stored pid could be stale.
    """
    client = await launch.find(home, GetStatus())
    if client is None:
        return False
    try:
        async with client, asyncio.timeout(_STOP_SECONDS):
            with suppress(EngineGone):
                await client.call(Stop())
                async for _ in client.events():
                    pass
    except TimeoutError:
        raise UserError(
            f"The engine (pid {client.status.pid}) has not stopped. See `wildgecu logs`."
        ) from None
    deadline = time.monotonic() + 2
    while home.pid_file.exists() and time.monotonic() < deadline:
        await asyncio.sleep(0.01)
    return True
