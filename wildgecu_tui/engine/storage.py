"""What the engine does when state.db is slow, cannot be written, or has gone."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from wildgecu_tui.engine.engine import Service
from wildgecu_tui.errors import UserError, explain, is_passing
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.events import Notice
from wildgecu_tui.store.db import Database, check_in_place, connect

log = logging.getLogger(__name__)

T = TypeVar("T")
CHECK_SECONDS = 2.0
RETRY_SECONDS = 1.0
_COMPLAINT_SECONDS = 300


async def in_thread(home: Home, work: Callable[[Database], T]) -> T:
    """Make a large change, such as a delete, in a thread that has a connection of its own."""

    def run() -> T:
        with closing(connect(home)) as db:
            return work(db)

    return await asyncio.to_thread(run)


class DatabaseWatch(Service):
    """Notices that state.db was moved or deleted, and saves its contents while they are still open."""

    _complained_at = float("-inf")

    async def wait_out(self, error: Exception) -> None:
        """Pause before a write that must not be lost is tried again, or raise if no retry would help."""
        if not is_passing(error):
            raise error
        if time.monotonic() - self._complained_at > _COMPLAINT_SECONDS:
            self._complained_at = time.monotonic()
            words = f"{explain(error)} Jobs and their results wait until they can be saved."
            log.error(words)
            self.engine.publish(Notice(words, "warning"))
        await asyncio.sleep(RETRY_SECONDS)

    async def run(self) -> None:
        missing = False
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            try:
                check_in_place(self.engine.db)
            except UserError as error:
                if not missing:
                    words = f"{error} {self._rescue()}"
                    log.error(words)
                    self.engine.publish(Notice(words, "warning"))
                missing = True
            else:
                missing = False

    def _rescue(self) -> str:
        """Copy the lost database.

        Only the engine's own connection can still read it, so this blocks the loop.
        """
        copy = self.engine.home.root / time.strftime("state-rescued-%Y%m%d-%H%M%S.db")
        try:
            copy.touch(mode=0o600)
            with closing(sqlite3.connect(copy)) as target:
                self.engine.db.backup(target)
            # A moved file would otherwise lack what is still in the write-ahead log at the old path.
            self.engine.db.execute("PRAGMA wal_checkpoint")
        except (sqlite3.Error, OSError) as error:
            return f"No copy of it could be saved. {explain(error)}"
        return f"All that it held is saved in {copy}."
