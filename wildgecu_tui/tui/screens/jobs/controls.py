"""Turns the editor's controls into a schedule's expression, and an expression into controls."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import groupby

from cronsim import CronSim

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.schedule import Schedule, parse_schedule

REPEATS = ("Interval", "Daily", "Weekly", "Monthly", "Once", "Cron")
UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}
LAST_DAY = 32
_MOST_TIMES = 6
_TIME = re.compile(r"([0-9]{1,2})(?:[:.h]?([0-9]{2}))? *(?:([ap])\.?m?\.?)?", re.IGNORECASE)


@dataclass(frozen=True)
class ScheduleControls:
    """What every control holds, also those that `repeat` hides. Text is as it was typed."""

    repeat: str = "Daily"
    count: str = "15"
    unit: str = "minutes"
    on_the_clock: bool = True  # If set, an interval that divides the hour or the day is written as cron.
    weekdays: frozenset[int] = frozenset({1, 2, 3, 4, 5})  # 0 is Sunday
    dates: frozenset[int] = frozenset({1})
    day: str = ""
    times: str = "09:00"
    typed: str = ""  # the expression, while `repeat` is Cron


class BadControl(UserError):
    def __init__(self, control: str, problem: str) -> None:
        super().__init__(problem)
        self.control = control


def to_expression(controls: ScheduleControls) -> str:
    match controls.repeat:
        case "Interval":
            return _interval(controls)
        case "Daily":
            return f"{_clock_fields(controls.times)} * * *"
        case "Weekly":
            weekdays = _day_field("weekdays", controls.weekdays)
            return f"{_clock_fields(controls.times)} * * {weekdays}"
        case "Monthly":
            dates = _day_field("dates", controls.dates)
            return f"{_clock_fields(controls.times)} {dates} * *"
        case "Once":
            return _once(controls)
    return controls.typed


def to_controls(expression: str, before: ScheduleControls) -> ScheduleControls:
    """Set the controls to a valid expression, or choose Cron if they cannot show it.

    A control that the expression does not concern keeps its value from `before`.
    """
    schedule = parse_schedule(expression)
    if "TZ=" in expression.upper():
        shown = None
    elif schedule.every:
        shown = _show_interval(schedule.every, before, on_the_clock=False)
    elif schedule.cron:
        shown = _show_cron(schedule.cron, before)
    else:
        shown = _show_once(expression, schedule, before)
    return replace(shown, typed="") if shown else replace(before, repeat="Cron", typed=expression)


def _interval(controls: ScheduleControls) -> str:
    if not re.fullmatch(r"0*[1-9][0-9]{0,5}", count := controls.count.strip()):
        raise BadControl("count", "Write a whole number, such as 15.")
    seconds = int(count) * UNITS[controls.unit]
    number, unit = _in_largest_unit(seconds)
    every = "*" if number == 1 else f"*/{number}"
    if controls.on_the_clock and unit == "minutes" and 60 % number == 0:
        return f"{every} * * * *"
    if controls.on_the_clock and unit == "hours" and 24 % number == 0:
        return f"0 {every} * * *"
    return f"@every {number}{unit[0]}"


def _once(controls: ScheduleControls) -> str:
    try:
        day = date(*map(int, re.split(r"[-/.]", controls.day, maxsplit=2)))
    except (ValueError, TypeError, OverflowError):
        day = date.min
    if day.year < 2000:
        raise BadControl("day", "Write year-month-day, such as 2027-01-05.")
    (hour, minute), *others = _times(controls.times)
    if others:
        raise BadControl("times", "A job that runs once takes one time.")
    return f"@at {day}T{hour:02}:{minute:02}"


def _times(text: str) -> set[tuple[int, int]]:
    return {_time(part.strip()) for part in re.split(r",|\band\b", text.strip(", "))}


def _time(text: str) -> tuple[int, int]:
    if found := _TIME.fullmatch(text):
        hour, minute, half = int(found[1]), int(found[2] or 0), (found[3] or "").lower()
        if half and 1 <= hour <= 12 and minute < 60:
            return hour % 12 + (12 if half == "p" else 0), minute
        if not half and hour < 24 and minute < 60:
            return hour, minute
    raise BadControl("times", "Write a time such as 9, 17:30 or 5pm.")


def _clock_fields(text: str) -> str:
    times = _times(text)
    hours, minutes = {hour for hour, _ in times}, {minute for _, minute in times}
    if len(hours) * len(minutes) != len(times):
        raise BadControl("times", "Give each time the same minutes: 9:30, 17:30.")
    return f"{_ranges(minutes)} {_ranges(hours)}"


def _day_field(control: str, days: frozenset[int]) -> str:
    if not days:
        raise BadControl(control, "Choose at least one day.")
    return ",".join(filter(None, [_ranges(days - {LAST_DAY}), "L" if LAST_DAY in days else ""]))


def _ranges(values: Iterable[int]) -> str:
    """Write the numbers as a cron field, such as 1-5,7,8."""
    parts = []
    for _, group in groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0]):
        run = [str(value) for _, value in group]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return ",".join(parts)


def _in_largest_unit(seconds: int) -> tuple[int, str]:
    return next((seconds // size, unit) for unit, size in reversed(UNITS.items()) if seconds % size == 0)


def _show_interval(
    seconds: float, before: ScheduleControls, *, on_the_clock: bool
) -> ScheduleControls | None:
    number, unit = _in_largest_unit(int(seconds))
    if seconds % 1 or number > 999_999:
        return None
    return replace(before, repeat="Interval", count=str(number), unit=unit, on_the_clock=on_the_clock)


def _show_once(expression: str, schedule: Schedule, before: ScheduleControls) -> ScheduleControls | None:
    moment = schedule.local(schedule.at or 0)
    # The controls have no place for an offset or for seconds, so such a time stays as typed.
    if moment.year < 2000 or not re.search(rf"{moment:%Y-%m-%d.%H:%M}(:00)?\s*$", expression):
        return None
    return replace(before, repeat="Once", day=f"{moment:%Y-%m-%d}", times=f"{moment:%H:%M}")


def _show_cron(cron: str, before: ScheduleControls) -> ScheduleControls | None:
    minute, hour, day, month, weekday = cron.split()
    if month != "*" or "*" not in (day, weekday):
        return None
    if minute.startswith("*") or hour.startswith("*"):
        step = _clock_step(minute, hour) if day == weekday else None
        return _show_interval(step, before, on_the_clock=True) if step else None
    fields = CronSim(cron, datetime.min)
    times = [f"{hour:02}:{minute:02}" for hour in sorted(fields.hours) for minute in sorted(fields.minutes)]
    weekdays = [day % 7 for day in fields.weekdays if isinstance(day, int)]
    if (
        len(times) > _MOST_TIMES
        or len(weekdays) < len(fields.weekdays)
        or CronSim.LAST_WEEKDAY in fields.days
    ):
        return None
    shown = replace(before, repeat="Daily", times=", ".join(times))
    if weekday != "*":
        return replace(shown, repeat="Weekly", weekdays=frozenset(weekdays))
    if day != "*":
        dates = frozenset(LAST_DAY if number == CronSim.LAST else number for number in fields.days)
        return replace(shown, repeat="Monthly", dates=dates)
    return shown


def _clock_step(minute: str, hour: str) -> int | None:
    """The seconds between runs, if they are evenly spaced from midnight."""
    for field, other_fits, cycle, size in ((minute, hour == "*", 60, 60), (hour, minute == "0", 24, 3600)):
        found = re.fullmatch(r"\*(?:/([0-9]+))?", field)
        if found and other_fits and (step := int(found[1] or 1)) < cycle and cycle % step == 0:
            return step * size
    return None
