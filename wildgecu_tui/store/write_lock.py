"""Keeps an event loop from waiting on SQLite's write lock.

The store's functions are synchronous, so a write blocks its thread for as long as another connection holds
the lock. Here a task that may write is held back instead, at an `await` that it was stopped at anyway. The
loop stays free for the other tasks, and code between two awaits still runs without interruption.

A full disk holds writers back in the same way, so that a short spell of it costs no reply.
"""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable, Coroutine, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from wildgecu_tui.store import db as database
from wildgecu_tui.store.db import Database

_POLL_SECONDS = 0.005
_LEAST_ROOM = 128 * 1024  # about what storing one message writes
_may_write = ContextVar("may_write", default=False)


@contextmanager
def writing() -> Iterator[None]:
    """Code in this block may write after any await, and so may the tasks that it starts."""
    token = _may_write.set(True)
    try:
        yield
    finally:
        _may_write.reset(token)


class WriteLock:
    def __init__(self, db: Database, file: Path) -> None:
        self._db, self._folder = db, str(file.parent)
        self._probe = sqlite3.connect(file, timeout=0, isolation_level=None)
        self._taken_since: float | None = None
        self._given_up = False
        self._waiters: list[asyncio.Future[None]] = []

    def install(self) -> None:
        """From now on, the running loop's new tasks are held back while they are `writing`."""

        def make_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
            return asyncio.Task(_HeldBack(work, self._obstacle), loop=loop, **options)

        asyncio.get_running_loop().set_task_factory(make_task)

    async def wait(self) -> None:
        """Wait for the lock, and then write without another await. It does not yield if the lock is free."""
        while obstacle := self._obstacle():
            await obstacle

    def close(self) -> None:
        self._probe.close()

    def _obstacle(self) -> asyncio.Future[None] | None:
        """What to wait for before writing. Waiters are let go in the order in which they came."""
        if not self._waiters and not self._worth_waiting():
            return None
        loop = asyncio.get_running_loop()
        if not self._waiters:
            loop.call_later(_POLL_SECONDS, self._poll)
        self._waiters.append(loop.create_future())
        return self._waiters[-1]

    def _poll(self) -> None:
        if self._worth_waiting():
            asyncio.get_running_loop().call_later(_POLL_SECONDS, self._poll)
            return
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    def _worth_waiting(self) -> bool:
        """Whether writers should be held back.

        Once the lock has been taken for too long they are let go, and their writes fail at once.
        """
        now = time.monotonic()
        self._taken_since = (self._taken_since or now) if self._is_taken() or self._is_full() else None
        given_up = self._taken_since is not None and now - self._taken_since > database.LOCK_SECONDS
        if given_up != self._given_up:
            self._given_up = given_up
            self._db.execute(f"PRAGMA busy_timeout = {0 if given_up else database.LOCK_SECONDS * 1000:.0f}")
        return self._taken_since is not None and not given_up

    def _is_full(self) -> bool:
        try:
            disk = os.statvfs(self._folder)
        except OSError:
            return False
        return disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < _LEAST_ROOM

    def _is_taken(self) -> bool:
        try:
            if not self._db.in_transaction:
                self._probe.executescript("BEGIN IMMEDIATE; ROLLBACK")
        except sqlite3.Error as error:  # any other trouble is for the write itself to report
            return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
        return False


class _HeldBack(Coroutine[Any, Any, Any]):
    """A task's coroutine, which takes its next step only when there is no obstacle to writing."""

    def __init__(self, work: Coroutine[Any, Any, Any], obstacle: Callable[[], asyncio.Future[None] | None]):
        self._work, self._obstacle = work, obstacle
        self._error: BaseException | None = None  # thrown in while it was held back, such as a cancellation

    def send(self, value: Any) -> Any:
        if _may_write.get() and (obstacle := self._obstacle()):
            return next(obstacle.__await__())
        error, self._error = self._error, None
        return self._work.send(value) if error is None else self._work.throw(error)

    def throw(self, error: Any, *_: Any) -> Any:
        self._error = error
        return self.send(None)

    def close(self) -> None:
        self._work.close()

    def __await__(self) -> Generator[Any, None, Any]:
        return self._work.__await__()

    def __getattr__(self, name: str) -> Any:
        """Pass other attributes on, since asyncio and anyio read a coroutine's name and frame."""
        return getattr(self._work, name)
