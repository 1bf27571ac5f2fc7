"""The app's one connection to the engine, kept up for as long as the app is open."""

import asyncio
from collections.abc import Callable
from subprocess import Popen
from typing import Any, TypeVar, overload

from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.client import EngineGone, SocketClient
from wildgecu_tui.protocol.commands import Attach, Attached, Command, EngineStatus, GetStatus, Promote
from wildgecu_tui.protocol.events import Emit
from wildgecu_tui.protocol.spawn import client_environment

T = TypeVar("T")

_LONGEST_PAUSE_SECONDS = 15


class EngineLink:
    def __init__(self, home: Home, started: Popen[bytes] | None = None) -> None:
        self.client: SocketClient | None = None
        self.status = EngineStatus(running=False)
        self.problem = ""  # why no engine could be started
        self._home = home
        self._started = started
        self._settled = asyncio.Event()  # set while there is either a client or a problem

    async def run(
        self, on_up: Callable[[Attached], None], on_event: Emit, on_down: Callable[[bool], None]
    ) -> None:
        """Follow the engine, and start another whenever it stops. `on_down` is told whether it had run."""
        pause = 0.1
        while True:
            started, self._started = self._started, None
            try:
                async with await launch.connect(self._home, started=started) as client:
                    attached = await client.call(Attach(client_environment()), Attached)
                    self.client, self.status, self.problem, pause = client, client.status, "", 0.1
                    self._settled.set()
                    if warning := launch.version_warning(client.status):
                        attached.warnings.append(warning)
                    on_up(attached)
                    async for event in client.events():
                        on_event(event)
            except EngineGone:
                self._settled.clear()
            except (UserError, OSError) as error:
                self.problem = explain(error)
                self._settled.set()
            was_up, self.client, self.status = self.client is not None, None, EngineStatus(running=False)
            on_down(was_up)
            await asyncio.sleep(pause)
            pause = min(pause * 4, _LONGEST_PAUSE_SECONDS)

    async def ready(self) -> SocketClient:
        """The client, as soon as the engine is up."""
        await self._settled.wait()
        if self.client is None:
            raise UserError(self.problem) if self.problem else EngineGone()
        return self.client

    @overload
    async def call(self, command: Command, *, on_event: Emit | None = None) -> None: ...
    @overload
    async def call(self, command: Command, answer: type[T], *, on_event: Emit | None = None) -> T: ...
    async def call(self, command: Command, answer: Any = None, *, on_event: Emit | None = None) -> Any:
        """`SocketClient.call`, after waiting for the engine."""
        return await (await self.ready()).call(command, answer, on_event=on_event)

    async def refresh_status(self) -> None:
        self.status = await self.call(GetStatus(), EngineStatus)

    async def promote(self) -> None:
        """Keep the engine, and so the jobs, running after the app closes."""
        self.status = await self.call(Promote(), EngineStatus)
