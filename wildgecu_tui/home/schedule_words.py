"""Schedules and times in plain English."""

import time
from datetime import datetime
from itertools import pairwise

from cronsim import CronSim

from wildgecu_tui.home.schedule import Schedule
from wildgecu_tui.text import plural

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MOST_LISTED = 4


def in_words(schedule: Schedule) -> str:
    """A schedule in words, such as "Weekdays at 09:00". One with no short form gets cronsim's long one."""
    if schedule.manual:
        return "By hand"
    if schedule.at is not None:
        once = schedule.local(schedule.at)
        return f"Once, on {once.day} {once:%b %Y} at {once:%H:%M}"
    if schedule.every:
        return _every(schedule.every)
    fields = CronSim(schedule.cron, datetime.now())
    return _short(fields) or fields.explain()


def day_and_time(moment: datetime) -> str:
    """A time such as "Mon 28 Dec 09:00". The year is added if it is far off, and the seconds if not 0."""
    year = "" if abs(moment.timestamp() - time.time()) < 300 * 86400 else f" {moment.year}"
    seconds = f":{moment:%S}" if moment.second else ""
    return f"{moment:%a} {moment.day} {moment:%b}{year} {moment:%H:%M}{seconds}"


def _every(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        if seconds % size == 0:
            return f"Every {unit if seconds == size else plural(int(seconds // size), unit)}"
    return f"Every {seconds:g} seconds"


def _short(fields: CronSim) -> str | None:
    days = _days(fields)
    if days is None:
        return None
    minutes, hours = sorted(fields.minutes), sorted(fields.hours)
    if len(minutes) * len(hours) <= _MOST_LISTED:
        times = [f"{hour:02}:{minute:02}" for hour in hours for minute in minutes]
        return f"{days or 'Daily'} at {_listed(times)}"
    interval = _interval(minutes, hours)
    return f"{days}, {interval.lower()}" if days and interval else interval


def _interval(minutes: list[int], hours: list[int]) -> str | None:
    minute_step, hour_step = _step(minutes, 60), _step(hours, 24)
    if hour_step and len(minutes) == 1:
        return _every(hour_step * 3600) + (f" at :{minutes[0]:02}" if minutes[0] else "")
    if minute_step and hour_step == 1:
        return _every(minute_step * 60)
    gaps = {later - hour for hour, later in pairwise(hours)}
    span = f"from {hours[0]:02}:{minutes[0]:02} to {hours[-1]:02}:{minutes[-1]:02}"
    if len(minutes) == 1 and len(gaps) == 1:
        return f"{_every(gaps.pop() * 3600)} {span}"
    if minute_step and gaps <= {1}:
        return f"{_every(minute_step * 60)} {span}"
    return None


def _step(values: list[int], cycle: int) -> int | None:
    """The distance between values that start at zero and divide the cycle evenly."""
    step = cycle // len(values)
    return step if values == list(range(0, cycle, step)) else None


def _days(fields: CronSim) -> str | None:
    """The days that match: empty for all of them, None where there is no short way to say it."""
    if not all(isinstance(day, int) for day in fields.weekdays):
        return None
    weekdays = sorted({(day - 1) % 7 for day in fields.weekdays if isinstance(day, int)})
    dates, any_date, any_weekday = sorted(fields.days), len(fields.days) == 31, len(weekdays) == 7
    if not fields.day_and or (not any_date and not any_weekday):
        return None
    if len(fields.months) < 12:
        if len(fields.months) > 1 or len(dates) > 1 or dates[0] < 0:
            return None
        return f"Yearly on {dates[0]} {datetime(2000, min(fields.months), 1):%b}"
    if any_date:
        return "" if any_weekday else _weekdays(weekdays)
    if dates == [CronSim.LAST]:
        return "Monthly on the last day"
    if len(dates) > _MOST_LISTED or dates[0] < 0:
        return None
    return f"Monthly on the {_listed([_ordinal(date) for date in dates])}"


def _weekdays(days: list[int]) -> str:
    if days == [0, 1, 2, 3, 4]:
        return "Weekdays"
    if days == [5, 6]:
        return "Weekends"
    if len(days) == 1:
        return f"{_DAYS[days[0]]}s"
    names = [_DAYS[day][:3] for day in days]
    return f"{names[0]} to {names[-1]}" if days[-1] - days[0] == len(days) - 1 > 1 else _listed(names)


def _ordinal(date: int) -> str:
    return f"{date}{'th' if 11 <= date <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(date % 10, 'th')}"


def _listed(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
