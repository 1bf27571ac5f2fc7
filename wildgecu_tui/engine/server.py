"""Puts an engine behind the home's socket."""

import asyncio
import logging
import socket
from collections.abc import Callable

from wildgecu_tui.engine.connection import ClientConnection
from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.registry import HANDLERS
from wildgecu_tui.protocol.client import socket_address
from wildgecu_tui.protocol.requests import MAX_LINE_BYTES
from wildgecu_tui.store.write_lock import writing

log = logging.getLogger(__name__)

_CHECK_SECONDS = 2


async def serve(engine: Engine, listening: Callable[[], object], holds_lock: Callable[[], bool]) -> None:
    """Run the engine to its end. While it holds the home's lock, the socket file is its own."""
    connections: set[asyncio.Task[None]] = set()
    path = engine.home.socket_file

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(ClientConnection(engine, HANDLERS, writer).serve(reader))
        connections.add(task)
        task.add_done_callback(connections.discard)
        # The callback closes the socket even if the task is cancelled before it starts.
        task.add_done_callback(lambda _: writer.close())

    async def listen() -> asyncio.Server:
        path.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        with socket_address(engine.home) as address:
            listener.bind(address)
        # The mode is set before the socket listens, so that no other user can get in first.
        path.chmod(0o600)
        return await asyncio.start_unix_server(accept, sock=listener, limit=MAX_LINE_BYTES, backlog=512)

    engine.write_lock.install()
    server = await listen()

    async def stay_reachable() -> None:
        nonlocal server
        while holds_lock():
            if not path.exists():
                server.close()
                server = await listen()
            await asyncio.sleep(_CHECK_SECONDS)
        log.warning("The home was moved or replaced, so this engine stops: another may start there.")
        engine.stop()

    checking = asyncio.create_task(stay_reachable())
    listening()
    try:
        with writing():
            await engine.run()
    finally:
        server.close()
        if holds_lock():
            path.unlink(missing_ok=True)
        for task in (checking, *connections):
            task.cancel()
        await asyncio.gather(checking, *connections, return_exceptions=True)
        engine.write_lock.close()
        engine.db.close()
