"""The engine as a process: its lock, its signals, its pid file and its log."""

import asyncio
import fcntl
import gc
import json
import logging
import os
import signal
import sys
from collections.abc import Callable
from datetime import datetime
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.registry import SERVICES
from wildgecu_tui.engine.server import serve
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.commands import Mode

MAX_BYTES = 5 * 1024 * 1024
OLD_FILES = 3


def run_engine(home: Home, mode: Mode, *, foreground: bool = False, debug: bool = False) -> bool:
    """Be the home's engine until it ends. False if another holds the lock, which the foreground waits for."""
    home.create()
    with home.lock_file.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if foreground else fcntl.LOCK_NB))
        except BlockingIOError:
            return False

        def holds_lock() -> bool:
            try:
                return os.path.samestat(home.lock_file.stat(), os.fstat(lock.fileno()))
            except OSError:
                return False

        # A daemon should not pile up each turn's garbage, nor collect while it builds one long request.
        gc.set_threshold(4_000)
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
    def listening() -> None:
        log.info("Started as the %s, pid %d.", mode, os.getpid())
        if not foreground:  # The process that started the engine stops reading its stderr at this point.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())

    start_logging(home)
    log = logging.getLogger(__name__)
    engine = Engine(home, mode, SERVICES)
    engine.runtime.debug = debug
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, engine.stop)
    await serve(engine, listening, holds_lock)
    log.info("Stopped.")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname, "msg": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


class _PrivateFiles(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        # The log is private, since under --debug it holds whole conversations.
        Path(self.baseFilename).touch(mode=0o600)
        return super()._open()


def start_logging(home: Home) -> None:
    handler = _PrivateFiles(home.log_file, maxBytes=MAX_BYTES, backupCount=OLD_FILES, encoding="utf-8")
    handler.setFormatter(_JsonLines())
    # Libraries log URLs and headers, which can hold keys, so only our own lines and asyncio's are kept.
    logging.getLogger().addHandler(logging.NullHandler())
    for name, level in (("wildgecu_tui", logging.INFO), ("asyncio", logging.ERROR)):
        logging.getLogger(name).addHandler(handler)
        logging.getLogger(name).setLevel(level)
