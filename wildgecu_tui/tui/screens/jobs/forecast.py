"""How often and when jobs will run. Runs are not listed one by one, so `@every 1s` is quick too."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from wildgecu_tui.home.schedule import Schedule
from wildgecu_tui.store.job_list import JobRow

DAY_MINUTES = 24 * 60
OFTEN = 12  # A job with more runs a day than this is marked by the hour.
_WEEK_HOURS = 7 * 24


@dataclass(frozen=True)
class Week:
    """Seven days on the user's wall clock."""

    first: date
    zone: ZoneInfo

    def minute(self, moment: float) -> int:
        """The moment's minute of the week, counted from the first midnight with 24 hours in each day."""
        wall = datetime.fromtimestamp(moment, self.zone)
        return (wall.date() - self.first).days * DAY_MINUTES + wall.hour * 60 + wall.minute


class Marks(NamedTuple):
    """Where a job falls in a `Week`."""

    minutes: frozenset[int] = frozenset()  # the minute of each run
    hours: frozenset[int] = frozenset()  # the hours with a run, for a job that runs often


def marks(row: JobRow, week: Week) -> Marks:
    schedule = row.job.schedule
    if schedule is None or row.next_run is None:
        return Marks()
    start = week.minute(row.next_run)
    if schedule.cron:
        minutes, hours = _cron_marks(schedule, week)
        return Marks(
            frozenset(minute for minute in minutes if minute >= start),
            frozenset(hour for hour in hours if hour >= start // 60),
        )
    if schedule.every and 86400 / schedule.every > OFTEN:
        return Marks(hours=frozenset(range(start // 60, _WEEK_HOURS)))
    coming = (week.minute(moment.timestamp()) for moment in row.times())
    return Marks(frozenset(takewhile(lambda minute: minute < 7 * DAY_MINUTES, coming)))


def runs_a_month(schedule: Schedule, today: date) -> float:
    """How often a repeating schedule runs in an average month of the coming year."""
    if schedule.every:
        return 365 / 12 * 86400 / schedule.every
    fields = CronSim(schedule.cron, datetime.min)
    return len(_days(_day_fields(schedule), today, 365)) * len(fields.hours) * len(fields.minutes) / 12


@lru_cache(maxsize=2048)
def _cron_marks(schedule: Schedule, week: Week) -> Marks:
    fields = CronSim(schedule.cron, datetime.min)
    often = len(fields.hours) * len(fields.minutes) > OFTEN
    # Two more days are searched at each end, since the job's zone may be 26 hours from the user's.
    found = (
        week.minute(datetime.combine(day, time(hour, minute), schedule.zone).timestamp())
        for day in _days(_day_fields(schedule), week.first - timedelta(days=2), 11)
        for hour in fields.hours
        for minute in ([min(fields.minutes)] if often else fields.minutes)
    )
    minutes = frozenset(minute for minute in found if 0 <= minute < 7 * DAY_MINUTES)
    return Marks(hours=frozenset(minute // 60 for minute in minutes)) if often else Marks(minutes)


def _day_fields(schedule: Schedule) -> str:
    return schedule.cron.split(maxsplit=2)[2]


@lru_cache(maxsize=512)
def _days(day_fields: str, first: date, count: int) -> tuple[date, ...]:
    """The days that match the fields, among the `count` days from `first`."""
    noons = CronSim(f"0 12 {day_fields}", datetime.combine(first, time()))
    return tuple(takewhile(lambda day: (day - first).days < count, (noon.date() for noon in noons)))
