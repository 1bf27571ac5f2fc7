"""A real engine on a real socket, in a thread, so that a test need not wait for a process to start."""

import asyncio
import threading
from contextlib import contextmanager

from tests.support.waiting import PATIENCE
from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.registry import SERVICES
from wildgecu_tui.engine.server import serve


class EngineThread(threading.Thread):
    def __init__(self, home, mode, services):
        super().__init__(daemon=True)
        self.ready = threading.Event()
        self._arguments = (home, mode, services)

    def run(self):
        async def main():
            self.engine = Engine(*self._arguments)
            self.loop, self.task = asyncio.get_running_loop(), asyncio.current_task()
            await serve(self.engine, self.ready.set, holds_lock=lambda: True)

        try:
            asyncio.run(main())
        except asyncio.CancelledError:
            pass
        finally:
            self.ready.set()

    def inside(self, function):
        """Run `function(engine)` on the engine's own loop, and give its result."""

        async def call():
            return function(self.engine)

        return asyncio.run_coroutine_threadsafe(call(), self.loop).result(PATIENCE)

    def stop(self):
        """End it at once: running turns are interrupted, and get no ten seconds."""
        if self.is_alive() and not self.engine.stopping:
            self.loop.call_soon_threadsafe(self.task.cancel)
        self.join(PATIENCE)
        assert not self.is_alive(), "the engine did not stop"


@contextmanager
def running_engine(home, mode="daemon", services=SERVICES):
    thread = EngineThread(home, mode, services)
    thread.start()
    thread.ready.wait(PATIENCE)
    try:
        yield thread
    finally:
        thread.stop()
