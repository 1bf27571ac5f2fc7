"""One APScheduler, which says when a job's time has come. What is then due is for state.db to say."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger

from wildgecu_tui.home.jobs import JobKey
from wildgecu_tui.home.schedule import Schedule
from wildgecu_tui.store.job_progress import JobProgress

TICK_SECONDS = 1.0
_SET_BACK_SECONDS = 60  # a smaller step is simply waited out


class Timetable:
    def __init__(self, on_time: Callable[[JobKey], None], on_set_back: Callable[[], None]) -> None:
        self._on_time, self._on_set_back = on_time, on_set_back
        defaults = {"misfire_grace_time": None, "max_instances": 2}
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults=defaults)
        self._scheduler.start()
        self._watching = asyncio.create_task(self._watch_wall_clock())

    def put(self, key: JobKey, schedule: Schedule, progress: JobProgress) -> None:
        """Add or replace the job's entry. If its time has passed already, it rings at once."""
        if progress.due(schedule) is None:
            self.drop(key)
            return
        trigger = _Trigger(schedule, progress)
        self._scheduler.add_job(self._ring, trigger, (key,), id="/".join(key), replace_existing=True)

    def drop(self, key: JobKey) -> None:
        with suppress(JobLookupError):
            self._scheduler.remove_job("/".join(key))

    def close(self) -> None:
        self._watching.cancel()
        self._scheduler.shutdown(wait=False)

    async def _ring(self, key: JobKey) -> None:
        self._on_time(key)

    async def _watch_wall_clock(self) -> None:
        """Wake APScheduler by the wall clock, since its timers stand still while the machine sleeps."""
        before = time.time()
        while True:
            await asyncio.sleep(TICK_SECONDS)
            now = time.time()
            if now < before - _SET_BACK_SECONDS:
                self._on_set_back()
            before = now
            self._scheduler.wakeup()


class _Trigger(BaseTrigger):  # type: ignore[misc]
    def __init__(self, schedule: Schedule, progress: JobProgress) -> None:
        self._schedule, self._progress = schedule, progress

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        if previous_fire_time is None:
            # Not `due`: a good run by hand may end a back-off early.
            moment = self._schedule.after(self._progress.handled, self._progress.since)
        else:  # The next time counts from now, so that any number of missed times ring only once.
            moment = self._schedule.after(max(now, previous_fire_time).timestamp(), self._progress.since)
        return None if moment is None else datetime.fromtimestamp(moment, UTC)
