from dataclasses import replace
from datetime import date, datetime
from itertools import takewhile
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.jobs import CONFIG, add_job
from wildgecu_tui.home.schedule import parse_schedule
from wildgecu_tui.store.job_list import job_rows
from wildgecu_tui.tui.screens.jobs.controls import (
    LAST_DAY,
    UNITS,
    BadControl,
    ScheduleControls,
    to_controls,
    to_expression,
)
from wildgecu_tui.tui.screens.jobs.forecast import Week, marks, runs_a_month

CONTROLS = st.builds(
    ScheduleControls,
    repeat=st.sampled_from(["Interval", "Daily", "Weekly", "Monthly", "Once"]),
    count=st.integers(1, 200).map(str),
    unit=st.sampled_from(list(UNITS)),
    on_the_clock=st.booleans(),
    weekdays=st.frozensets(st.integers(0, 6), min_size=1),
    dates=st.frozensets(st.integers(1, LAST_DAY), min_size=1),
    day=st.dates(date(2027, 1, 1), date(2060, 1, 1)).map(str),
    times=st.times().map(lambda clock: f"{clock:%H:%M}"),
)
FIELDS = st.tuples(
    st.sampled_from(["*", "0", "30", "*/15", "*/7", "0,30", "5-8", "0/20", "*/60"]),
    st.sampled_from(["*", "9", "*/2", "*/5", "9,17", "9-17", "0-23/12"]),
    st.sampled_from(["*", "*", "?", "1", "13", "1,15,L", "LW", "*/2", "1-31"]),
    st.sampled_from(["*", "*", "*", "*", "1", "*/3"]),
    st.sampled_from(["*", "*", "1-5", "7", "SAT,SUN", "FRI-SUN", "0-6", "1#2", "5L", "*/2"]),
)


def meaning(expression):
    fields = CronSim(parse_schedule(expression).cron, datetime(2027, 1, 1))
    weekdays = {day % 7 if isinstance(day, int) else day for day in fields.weekdays}
    return fields.minutes, fields.hours, fields.days, fields.months, weekdays, fields.day_and


@pytest.mark.parametrize(
    ("changes", "expression"),
    [
        ({"repeat": "Weekly", "times": "9"}, "0 9 * * 1-5"),
        ({"repeat": "Weekly", "weekdays": frozenset({6, 0}), "times": "12am"}, "0 0 * * 0,6"),
        ({"times": "5.30 PM"}, "30 17 * * *"),
        ({"times": "0915"}, "15 9 * * *"),
        ({"times": "9, 1pm and 17,"}, "0 9,13,17 * * *"),
        ({"repeat": "Monthly", "dates": frozenset({1, 15, LAST_DAY})}, "0 9 1,15,L * *"),
        ({"repeat": "Interval"}, "*/15 * * * *"),
        ({"repeat": "Interval", "count": "60"}, "0 * * * *"),
        ({"repeat": "Interval", "count": "45"}, "@every 45m"),
        ({"repeat": "Interval", "count": "5", "unit": "hours"}, "@every 5h"),
        ({"repeat": "Once", "day": "2027/1/5"}, "@at 2027-01-05T09:00"),
    ],
)
def test_the_controls_write_the_expression(changes, expression):
    assert to_expression(ScheduleControls(**changes)) == expression


@pytest.mark.parametrize(
    ("changes", "control"),
    [
        ({"times": "25"}, "times"),
        ({"times": ""}, "times"),
        ({"times": "13pm"}, "times"),
        ({"times": "9:00, 17:30"}, "times"),
        ({"repeat": "Weekly", "weekdays": frozenset()}, "weekdays"),
        ({"repeat": "Monthly", "dates": frozenset()}, "dates"),
        ({"repeat": "Interval", "count": "0"}, "count"),
        ({"repeat": "Interval", "count": "²"}, "count"),
        ({"repeat": "Once", "day": "2027-02-30"}, "day"),
        ({"repeat": "Once", "day": "5/1/27"}, "day"),
        ({"repeat": "Once", "day": "2027-01-05", "times": "9, 10"}, "times"),
    ],
)
def test_a_mistake_names_its_control(changes, control):
    with pytest.raises(BadControl) as caught:
        to_expression(ScheduleControls(**changes))
    assert caught.value.control == control


@pytest.mark.parametrize(
    "expression",
    [
        "0 9 13 * 5",
        "*/7 * * * *",
        "*/15 9-17 * * 1-5",
        "0 9 * * 1#2",
        "@yearly",
        "@every 1.5s",
        "@at 2030-01-05T09:00:30",
        "@at 2030-01-05T09:00+00:00",
        "CRON_TZ=Asia/Tokyo 0 9 * * *",
    ],
)
def test_an_expression_that_the_controls_cannot_show_stays_as_typed(expression):
    controls = to_controls(expression, ScheduleControls())
    assert (controls.repeat, to_expression(controls)) == ("Cron", expression)


def test_an_interval_that_counts_from_its_start_is_not_moved_to_the_clock():
    assert to_expression(replace(to_controls("@every 15m", ScheduleControls()), count="20")) == "@every 20m"


@settings(max_examples=200)
@given(CONTROLS)
def test_controls_survive_the_trip_through_their_expression(controls):
    expression = to_expression(controls)
    back = to_controls(expression, ScheduleControls())
    assert (back.repeat, to_expression(back)) == (controls.repeat, expression)


@settings(max_examples=300)
@given(FIELDS.map(" ".join))
def test_an_expression_keeps_its_meaning_on_the_trip_through_the_controls(expression):
    assert meaning(to_expression(to_controls(expression, ScheduleControls()))) == meaning(expression)


@pytest.mark.parametrize(
    ("cron", "count"),
    [("0 9 * * 1-5", 22), ("0 9 31 * *", 1), ("*/15 * * * *", 2920), ("@every 1s", 2_628_000)],
)
def test_runs_a_month_are_counted(cron, count):
    assert round(runs_a_month(parse_schedule(cron), date(2026, 12, 22))) == count


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "America/New_York", "Asia/Kathmandu"])
@pytest.mark.parametrize("cron", ["0 9,21 * * 1-5", "15 0 13 * 5", "@every 7h", "@at 2027-03-15T10:00"])
def test_the_week_ahead_has_the_times_that_the_scheduler_will_use(empty_home, db, monkeypatch, cron, zone):
    monkeypatch.setattr("time.time", lambda: datetime.fromisoformat("2027-03-11T12:00Z").timestamp())
    add_job(empty_home, "job", cron, timezone=zone)
    (row,) = job_rows(db, [empty_home], CONFIG)
    week = Week(date(2027, 3, 11), ZoneInfo("America/Los_Angeles"))  # its clocks change in this week

    walked = takewhile(lambda minute: minute < 7 * 1440, (week.minute(it.timestamp()) for it in row.times()))

    assert marks(row, week).minutes == set(walked) != set()


def test_a_job_that_runs_often_is_told_by_the_hour(empty_home, db, monkeypatch):
    monkeypatch.setattr("time.time", lambda: datetime.fromisoformat("2027-03-11T12:00Z").timestamp())
    add_job(empty_home, "a", "@every 1s")
    add_job(empty_home, "b", "* 9-10 * * 5")
    week = Week(date(2027, 3, 11), ZoneInfo("UTC"))

    always, friday = (marks(row, week) for row in job_rows(db, [empty_home], CONFIG))

    assert (always.hours, friday.hours) == (set(range(12, 168)), {33, 34})
