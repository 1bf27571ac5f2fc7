"""Puts an engine behind the home's socket."""

import asyncio
import socket
from collections.abc import Callable

from wildgecu_tui.engine.connection import Connection
from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.registry import HANDLERS
from wildgecu_tui.protocol.address import socket_address
from wildgecu_tui.protocol.requests import MAX_LINE_BYTES


async def serve(engine: Engine, listening: Callable[[], object]) -> None:
    """Run the engine to its end. The caller holds the home's lock, so a socket file is a stale one."""
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(Connection(engine, HANDLERS, writer).serve(reader))
        connections.add(task)
        task.add_done_callback(connections.discard)
        task.add_done_callback(lambda _: writer.close())  # also if it is cancelled before it starts

    def stop_listening() -> None:
        server.close()
        engine.home.socket_file.unlink(missing_ok=True)

    engine.home.socket_file.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with socket_address(engine.home) as address:
        listener.bind(address)
    engine.home.socket_file.chmod(0o600)  # before it listens, so nobody else can get in first
    server = await asyncio.start_unix_server(accept, sock=listener, limit=MAX_LINE_BYTES, backlog=512)
    listening()
    try:
        await engine.run(stop_listening)
    finally:
        stop_listening()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)
        engine.db.close()
