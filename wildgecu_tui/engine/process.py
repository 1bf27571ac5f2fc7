"""The engine as a process: its lock, its signals and its pid file."""

import fcntl
import os
import signal
import sys
from collections.abc import Callable

from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.commands import Mode


def run_engine(home: Home, mode: Mode, *, foreground: bool = False, debug: bool = False) -> bool:
    """Be the home's engine until it ends. False if another one is; the foreground waits for its place."""
    home.create()
    with home.lock_file.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if foreground else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        import asyncio  # only the winner of the lock pays for the imports

        def holds_lock() -> bool:
            try:
                return os.path.samestat(home.lock_file.stat(), os.fstat(lock.fileno()))
            except OSError:
                return False

        home.pid_file.write_text(f"{os.getpid()}\n")
        try:
            asyncio.run(_serve(home, mode, holds_lock, foreground, debug))
        finally:
            if holds_lock():
                home.pid_file.unlink(missing_ok=True)
    return True


async def _serve(
    home: Home, mode: Mode, holds_lock: Callable[[], bool], foreground: bool, debug: bool
) -> None:
    import asyncio
    import logging

    from wildgecu_tui.engine.engine import Engine
    from wildgecu_tui.engine.logs import start_logging
    from wildgecu_tui.engine.registry import SERVICES
    from wildgecu_tui.engine.server import serve

    def listening() -> None:
        log.info("Started as the %s, pid %d.", mode, os.getpid())
        if not foreground:  # whoever started it reads stderr only until now
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())

    start_logging(home)
    log = logging.getLogger(__name__)
    engine = Engine(home, mode, SERVICES)
    engine.runtime.debug = debug
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, engine.stop)
    await serve(engine, listening, holds_lock)
    log.info("Stopped.")
