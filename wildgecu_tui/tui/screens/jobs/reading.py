"""What the Jobs, Inbox and Tasks tabs share: queries off the event loop, and the user's time zone."""

import asyncio
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from typing import TypeVar
from zoneinfo import ZoneInfo

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.schedule import find_zone, user_zone
from wildgecu_tui.store.db import Database, connect

T = TypeVar("T")


async def read_aside(home: Home, query: Callable[[Database], T]) -> T:
    """The query's result, from a thread with a connection of its own."""

    def read() -> T:
        with closing(connect(home)) as db:
            return query(db)

    return await asyncio.to_thread(read)


def shown_zone(config: Config) -> ZoneInfo:
    try:
        return find_zone(user_zone(config))
    except UserError:  # A bad zone in the config is reported by each job that uses it.
        return ZoneInfo("UTC")


def wall_clock(config: Config, moment: float | None = None) -> datetime:
    return datetime.fromtimestamp(time.time() if moment is None else moment, shown_zone(config))
