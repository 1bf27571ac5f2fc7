"""What the parts of a running engine share, the services that work in it, and when it ends."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeVar

from wildgecu_tui._version import __version__
from wildgecu_tui.agent.runtime import Runtime
from wildgecu_tui.backends import registry
from wildgecu_tui.engine.followers import Follower
from wildgecu_tui.engine.sessions import LiveSessions
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.commands import Command, EngineStatus, Mode
from wildgecu_tui.protocol.events import Changed, Emit, Event
from wildgecu_tui.store import messages, moving
from wildgecu_tui.store.db import connect
from wildgecu_tui.store.write_lock import WriteLock

log = logging.getLogger(__name__)

S = TypeVar("S", bound="Service")
# A handler takes the engine, its command, and an `Emit` to that client. It returns the payload.
Handlers = Mapping[type[Command], Callable[["Engine", Any, Emit], Awaitable[object]]]

GRACE_SECONDS = 10.0
# How long a new worker waits for a client. The app starts a worker before it has loaded itself.
_FIRST_CLIENT_SECONDS = 15
_TICK_SECONDS = 0.05


class Service:
    """A part of the engine that works on its own, such as the scheduler.

    Override what you need, and add the class to `registry.SERVICES`.
    """

    def __init__(self, engine: "Engine") -> None:
        self.engine = engine

    async def run(self) -> None:
        """Do the service's work. It is started with the engine, and cancelled when the engine ends."""

    def on(self, fact: object) -> None:
        """Hears all that `Engine.publish` is given. It must not block."""

    @property
    def busy(self) -> bool:
        """Work in progress keeps a worker up, and gets ten seconds when the engine is stopped."""
        return False

    async def stop_agent(self, name: str) -> None:
        """The agent is about to be removed: end what is being done for it."""


class Engine:
    def __init__(self, home: Home, mode: Mode, services: Iterable[Callable[["Engine"], Service]]) -> None:
        self.home = home
        self.mode = mode
        self.db = connect(home)
        self.write_lock = WriteLock(self.db, home.db_file)
        messages.recover_unfinished(self.db)
        moving.resume(self.db, home)
        self.runtime = Runtime(home, self.db, self.publish)
        self.clients: set[Follower] = set()  # the clients that keep a worker up
        self.apps: set[Follower] = set()
        self.sessions = LiveSessions(home, self.runtime, outlives_clients=lambda: self.mode == "daemon")
        self._started = time.monotonic()
        self._visited = False
        self._stop = asyncio.Event()
        self.services = [make(self) for make in services]

    @property
    def stopping(self) -> bool:
        return self._stop.is_set()

    @property
    def scheduling(self) -> bool:
        """Whether jobs may start. `Changed("mode")` is published when it may have changed."""
        return not self.stopping and (self.mode == "daemon" or bool(self.apps))

    @property
    def busy(self) -> bool:
        working = self.runtime.work.all("run", "turn", "delegation")
        return bool(working) or any(service.busy for service in self.services)

    def status(self) -> EngineStatus:
        uptime = round(time.monotonic() - self._started, 1)
        return EngineStatus(True, os.getpid(), self.mode, uptime, __version__, self.scheduling)

    def service(self, kind: type[S]) -> S:
        return next(service for service in self.services if isinstance(service, kind))

    def publish(self, fact: object) -> None:
        """Tell every service. An `Event` goes to the attached apps too."""
        if isinstance(fact, Event):
            for app in self.apps:
                app.send(fact)
        for service in self.services:
            try:
                service.on(fact)
            except Exception:
                log.exception("%s could not handle %s", type(service).__name__, type(fact).__name__)

    def hold(self, client: Follower) -> None:
        self._visited = True
        self.clients.add(client)

    def attach(self, app: Follower) -> None:
        self.apps.add(app)
        self.publish(Changed("mode"))

    def release(self, client: Follower) -> None:
        self.clients.discard(client)
        self.sessions.leave_all(client)
        if client in self.apps:
            self.apps.remove(client)
            self.publish(Changed("mode"))

    def promote(self) -> None:
        self.mode = "daemon"
        self.publish(Changed("mode"))

    def stop(self) -> None:
        self._stop.set()
        self.publish(Changed("mode"))

    async def run(self) -> None:
        """Serve until stopped or, as a worker, until nobody needs it. Then wind down."""
        tasks = [asyncio.create_task(self._run_service(service)) for service in self.services]
        try:
            while self.mode == "worker" and not self.stopping and self._needed():
                await asyncio.sleep(_TICK_SECONDS)
            if self.mode == "daemon":
                await self._stop.wait()
            self.stop()
            deadline = time.monotonic() + GRACE_SECONDS
            while self.busy and time.monotonic() < deadline:
                await asyncio.sleep(_TICK_SECONDS)
        finally:
            self._stop.set()
            await self.sessions.stop()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await asyncio.gather(self.runtime.mcp.close(), registry.close())

    def _needed(self) -> bool:
        expecting = not self._visited and time.monotonic() - self._started < _FIRST_CLIENT_SECONDS
        return expecting or bool(self.clients) or self.busy

    async def _run_service(self, service: Service) -> None:
        try:
            await service.run()
        except Exception:
            log.exception("%s stopped", type(service).__name__)
