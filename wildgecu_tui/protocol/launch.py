"""Finding the home's engine, or starting one."""

import asyncio
import subprocess
import time

from wildgecu_tui._version import __version__
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.client import EngineGone, SocketClient, socket_address
from wildgecu_tui.protocol.commands import Command, EngineStatus, GetStatus, Hello
from wildgecu_tui.protocol.requests import MAX_LINE_BYTES
from wildgecu_tui.protocol.spawn import ALREADY_RUNNING, spawn_engine

_ANSWER_SECONDS = 20
_START_SECONDS = 40  # an engine that is stopping keeps the lock while its work gets ten seconds
_POLL_SECONDS = 0.01


class NoEngine(UserError):
    """No engine is up and none could be started."""


async def find(home: Home, greeting: Command | None = None) -> SocketClient | None:
    """A client of the running engine, if there is one."""
    try:
        with socket_address(home) as address:
            client = SocketClient(*await asyncio.open_unix_connection(address, limit=4 * MAX_LINE_BYTES))
    except (FileNotFoundError, NotADirectoryError, ConnectionError, BlockingIOError):
        return None
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            client.status = await client.call(greeting or Hello(), EngineStatus)
    except EngineGone:  # A worker that is on its way out counts as no engine.
        await client.close()
        return None
    except (TimeoutError, UserError) as error:
        await client.close()
        raise NoEngine(
            f"What listens at {home.socket_file} does not answer as this engine would. "
            f"End the process named in {home.pid_file}, then try again."
        ) from error
    return client


async def status(home: Home) -> EngineStatus:
    """The engine's status. Asking neither starts a worker nor keeps one up."""
    client = await find(home, GetStatus())
    if client is None:
        return EngineStatus(running=False)
    await client.close()
    return client.status


async def connect(
    home: Home, *, daemon: bool = False, started: subprocess.Popen[bytes] | None = None
) -> SocketClient:
    """A client of the home's engine, which is started if none is up. `started` is one already spawned."""
    process, deadline = started, time.monotonic() + _START_SECONDS
    while not (client := await find(home)):
        if process is None or process.poll() in (0, ALREADY_RUNNING):
            _release(process)
            process = spawn_engine(home, daemon=daemon)
        elif process.returncode is not None:
            reason = process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
            raise NoEngine(f"The engine could not start. {reason or 'See `wildgecu logs`.'}")
        if time.monotonic() > deadline:
            raise NoEngine(f"The engine did not answer in {_START_SECONDS} seconds. See `wildgecu logs`.")
        await asyncio.sleep(_POLL_SECONDS)
    if process and process.pid != client.status.pid:
        process.kill()  # Another engine was first. Ours, if it is slow, would take its place after a stop.
    _release(process)
    return client


def version_warning(engine: EngineStatus) -> str | None:
    if not engine.running or engine.version == __version__:
        return None
    return (
        f"The running engine is version {engine.version}, and this is {__version__}. "
        "Run `wildgecu restart` to replace it."
    )


def _release(process: subprocess.Popen[bytes] | None) -> None:
    """Let go of an engine that we started, reaping it if it ends before we do."""
    if process is not None:
        import threading

        threading.Thread(target=process.communicate, daemon=True).start()
