"""Calling the engine from commands that are not async."""

import asyncio
from typing import Any, Self, TypeVar, overload

from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.client import SocketClient
from wildgecu_tui.protocol.commands import Command
from wildgecu_tui.protocol.events import Emit
from wildgecu_tui.protocol.spawn import client_environment

T = TypeVar("T")


class Link:
    """A connection to the engine, for commands that ask the user questions between their calls.

    It connects at the first call, and again if the engine has gone. Meanwhile it keeps a worker up.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self._runner = asyncio.Runner()
        self._client: SocketClient | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._client:
            self._runner.run(self._client.close())
        self._runner.close()

    @overload
    def call(self, command: Command, *, on_event: Emit | None = None) -> None: ...
    @overload
    def call(self, command: Command, answer: type[T], *, on_event: Emit | None = None) -> T: ...
    def call(self, command: Command, answer: Any = None, *, on_event: Emit | None = None) -> Any:
        async def call() -> Any:
            if self._client is None or not self._client.connected:
                self._client = await launch.connect(self.home)
            return await self._client.call(command, answer, on_event=on_event)

        if hasattr(command, "env"):
            command.env = client_environment()
        return self._runner.run(call())


def call_if_running(home: Home, command: Command) -> bool:
    """For commands that work on files, but must tell an engine if one is up. False if none is."""

    async def call() -> bool:
        client = await launch.find(home)
        if client:
            async with client:
                await client.call(command)
        return client is not None

    return asyncio.run(call())
