"""The configured MCP servers, each started when it is first needed."""

import asyncio
import importlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from wildgecu_tui.home import mcp_catalog
from wildgecu_tui.home.config import Config, load_config
from wildgecu_tui.home.files import FileError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.mcp_catalog import ServerRecord
from wildgecu_tui.home.mcp_server import McpServer
from wildgecu_tui.tools.mcp.toolbox import Notify, tools_of
from wildgecu_tui.tools.tool import Context, Tool

if TYPE_CHECKING:
    from wildgecu_tui.tools.mcp.connection import ServerConnection

# Clients whose environments give a server different settings each get a copy of it, up to this many.
_MAX_COPIES = 4


class McpServers:
    """Keeps each server until its entry changes or the engine ends."""

    def __init__(self, home: Home | None = None) -> None:
        self._home = home
        self._connections: list[ServerConnection] = []  # the one that was used last comes last
        self._retiring: dict[ServerConnection, asyncio.Task[None]] = {}
        self._recording = asyncio.Lock()

    async def connect(
        self, config: Config, env: Mapping[str, str], notify: Notify, names: Sequence[str] | None = None
    ) -> list["ServerConnection"]:
        """The named servers, or all, started. Each failure goes to `notify` once."""
        for connection in list(self._connections):
            if await self._is_outdated(connection, config, env):
                self._retire(connection)
        wanted = {n: s for n, s in config.mcp_servers.items() if s.is_on and (names is None or n in names)}
        if not wanted:
            return []
        await load_sdk()
        connections = [self._connection(name, settings) for name, settings in wanted.items()]
        await asyncio.gather(*(connection.prepare(env) for connection in connections))
        for connection in connections:
            connection.report(notify)
        await self._record(connections)
        return connections

    async def tools(self, config: Config, env: Mapping[str, str], notify: Notify) -> list[Tool[Context]]:
        """The tools of all the servers that work."""
        connections = await self.connect(config, env, notify)
        return [tool for connection in connections for _, tool in tools_of(connection, notify)]

    async def check(self, name: str, settings: McpServer, env: Mapping[str, str]) -> ServerRecord:
        """Check a server. One that is in use is not started twice, and any other is tried afresh."""
        if (running := self._find(name, settings)) and running.status().startswith("ready"):
            return running.record()
        await load_sdk()
        from wildgecu_tui.tools.mcp.connection import ServerConnection

        trial = ServerConnection(name, settings, self._home)
        try:
            await trial.prepare(env)
            await trial.settled()
            if running and not trial.problem:
                # The failed copy is dropped, so that the next turn starts the server at once.
                self._retire(running)
            return trial.record()
        finally:
            await trial.close()

    def status(self, config: Config) -> list[tuple[str, str]]:
        """Each configured server's name, and its state in words."""

        def words(name: str, settings: McpServer) -> str:
            found = self._find(name, settings)
            return (
                "disabled" if not settings.is_on else found.status() if found else "starts when first needed"
            )

        return [(name, words(name, settings)) for name, settings in config.mcp_servers.items()]

    def stop(self, name: str) -> None:
        for connection in [each for each in self._connections if each.name == name]:
            self._retire(connection)

    async def close(self) -> None:
        connections, self._connections = [*self._connections, *self._retiring], []
        await asyncio.gather(*(connection.close() for connection in connections))
        await asyncio.gather(*self._retiring.values())

    def _find(self, name: str, settings: McpServer) -> "ServerConnection | None":
        return next((c for c in self._connections if (c.name, c.settings) == (name, settings)), None)

    def _connection(self, name: str, settings: McpServer) -> "ServerConnection":
        from wildgecu_tui.tools.mcp.connection import ServerConnection

        connection = self._find(name, settings) or ServerConnection(name, settings, self._home)
        self._connections = [*(each for each in self._connections if each is not connection), connection]
        for unused in [each for each in self._connections if each.name == name][:-_MAX_COPIES]:
            self._retire(unused)
        return connection

    async def _is_outdated(
        self, connection: "ServerConnection", config: Config, env: Mapping[str, str]
    ) -> bool:
        """Whether the server's entry has changed since it was started.

        If the settings differ only because another client has another environment, both copies stay.
        """
        if config.mcp_servers.get(connection.name) == connection.settings:
            return False
        if connection.name not in config.mcp_servers or connection.env == env:
            return True
        if self._home:
            with suppress(FileError):
                theirs = await asyncio.to_thread(load_config, self._home, connection.env)
                return theirs.mcp_servers.get(connection.name) != connection.settings
        return False

    def _retire(self, connection: "ServerConnection") -> None:
        if connection in self._connections:
            self._connections.remove(connection)
            self._retiring[connection] = asyncio.create_task(connection.retire())
            self._retiring[connection].add_done_callback(lambda _: self._retiring.pop(connection))

    async def _record(self, connections: list["ServerConnection"]) -> None:
        if self._home:
            records = {connection.name: connection.record() for connection in connections}
            async with self._recording:
                await asyncio.to_thread(mcp_catalog.record, self._home, records)


async def load_sdk() -> None:
    """Import the SDK in a thread, since that takes about a second."""
    await asyncio.to_thread(importlib.import_module, "wildgecu_tui.tools.mcp.connection")
