import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.schedule import find_zone, parse_moment, parse_schedule, user_zone
from wildgecu_tui.home.schedule_words import in_words


def coming(text, start, count, zone="UTC"):
    schedule = parse_schedule(text, zone)
    return [moment.isoformat() for moment in schedule.upcoming(count, parse_moment(start, schedule.zone))]


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("0 9 * * 1", [4, 11, 18]),
        ("0 9 * * 7", [3, 10, 17]),
        ("0 9 * * 0", [3, 10, 17]),
        ("0 9 13 * 5", [1, 8, 13, 15]),
        ("0 9 ? * SUN-THU", [3, 4, 5, 6, 7, 10]),
        ("0 9 * jan fri-sun", [1, 2, 3, 8]),
        ("  0\t9  */10 * ?", [1, 11, 21, 31]),
        ("“0 9 2 * *”", [2]),
    ],
)
def test_days_follow_debian_cron(text, days):
    assert coming(text, "2027-01-01T00:00", len(days)) == [f"2027-01-{day:02}T09:00:00+00:00" for day in days]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("@hourly", "2027-02-10T13:00:00+00:00"),
        ("@daily", "2027-02-11T00:00:00+00:00"),
        ("@MIDNIGHT", "2027-02-11T00:00:00+00:00"),
        ("@weekly", "2027-02-14T00:00:00+00:00"),
        ("@monthly", "2027-03-01T00:00:00+00:00"),
        ("@yearly", "2028-01-01T00:00:00+00:00"),
        ("@annually", "2028-01-01T00:00:00+00:00"),
        ("@every 1h30m", "2027-02-10T13:40:00+00:00"),
        ("@at 2027-03-05 09:00", "2027-03-05T09:00:00+00:00"),
        ("@at 2027-03-05T09:00+02:00", "2027-03-05T07:00:00+00:00"),
        ("CRON_TZ=Asia/Tokyo 0 9 * * *", "2027-02-11T09:00:00+09:00"),
        ("TZ=america/new_york @daily", "2027-02-11T00:00:00-05:00"),
        ("0 0 29 2 *", "2028-02-29T00:00:00+00:00"),
    ],
)
def test_every_form_has_its_next_time(text, first):
    assert coming(text, "2027-02-10T12:10Z", 1) == [first]


def test_a_weekday_job_keeps_its_hour_across_a_clock_change():
    assert coming("0 9 * * 1-5", "2026-10-23T09:00", 1, "Europe/Berlin") == ["2026-10-26T09:00:00+01:00"]


@pytest.mark.parametrize("text", ["30 2 * * *", "@at 2027-03-28T02:30"])
def test_a_skipped_time_runs_right_after_the_change(text):
    assert coming(text, "2027-03-28T00:00", 1, "Europe/Rome") == ["2027-03-28T03:00:00+02:00"]


def test_a_repeated_time_runs_once():
    next_day = "2027-11-01T02:30:00+01:00"
    assert coming("30 2 * * *", "2027-10-31T00:00", 2, "Europe/Rome") == [
        "2027-10-31T02:30:00+02:00",
        next_day,
    ]
    assert coming("30 2 * * *", "2027-10-31T02:15+01:00", 1, "Europe/Rome") == [next_day]


def test_at_fires_once():
    assert len(coming("@at 2027-01-05T09:00", "2027-01-01", 3)) == 1


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "empty"),
        ("tomorrow", "five fields"),
        ("0 0 9 * * *", "five fields"),
        ("@dayly", "Did you mean '@daily'"),
        ("60 * * * *", "'60' is not a valid minute"),
        ("0 24 * * *", "0 to 23"),
        ("0 9 * * 5L/2", "day-of-week"),
        ("0 0 30 2 *", "a month that has that day"),
        ("0 0 */30 2 1#5", "can never fire"),
        ("@every 500ms", "shortest"),
        ("@every 5", "not a duration"),
        ("@every -5m", "not a duration"),
        ("@at noon", "not a date and time"),
        ("TZ=Rome @daily", "Did you mean 'Europe/Rome'"),
        ("TZ=../../etc @daily", "no time zone"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(text, says):
    with pytest.raises(UserError, match=says):
        parse_schedule(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 9 * * 1-5", "Weekdays at 09:00"),
        ("0 3 * * 7", "Sundays at 03:00"),
        ("30 8,17 * * sat,sun", "Weekends at 08:30 and 17:30"),
        ("0 9 * * 1,3,5", "Mon, Wed and Fri at 09:00"),
        ("0 9 * * 1-4", "Mon to Thu at 09:00"),
        ("@daily", "Daily at 00:00"),
        ("* * * * *", "Every minute"),
        ("*/15 * * * *", "Every 15 minutes"),
        ("*/7 * * * *", "Every seventh minute of every hour"),
        ("20 */2 * * *", "Every 2 hours at :20"),
        ("0 9-17 * * 1-5", "Weekdays, every hour from 09:00 to 17:00"),
        ("0 9-17/2 * * 1-5", "Weekdays, every 2 hours from 09:00 to 17:00"),
        ("0 9 1,22 * *", "Monthly on the 1st and 22nd at 09:00"),
        ("0 9 L * *", "Monthly on the last day at 09:00"),
        ("@yearly", "Yearly on 1 Jan at 00:00"),
        ("0 9 13 * 5", "At 09:00 on the 13th day of month and on Friday"),
        ("@every 90m", "Every 90 minutes"),
        ("@at 2027-01-05T09:00", "Once, on 5 Jan 2027 at 09:00"),
    ],
)
def test_schedules_read_as_plain_words(text, words):
    assert in_words(parse_schedule(text)) == words


def test_the_configs_zone_is_the_users():
    assert user_zone(Config(timezone="Asia/Tokyo")) == "Asia/Tokyo"
    assert find_zone(user_zone(Config()))


CLOCK_CHANGES = [
    ("Europe/Rome", "2027-03-28"),
    ("Europe/Rome", "2027-10-31"),
    ("America/New_York", "2027-03-14"),
    ("America/New_York", "2027-11-07"),
    ("Australia/Lord_Howe", "2027-04-04"),  # by half an hour
    ("Australia/Lord_Howe", "2027-10-03"),
    ("America/Santiago", "2027-04-04"),  # at midnight
    ("America/Santiago", "2027-09-05"),
    ("Antarctica/Troll", "2027-10-31"),  # by two hours
    ("Asia/Kathmandu", "2028-02-29"),
]


def random_field(rng, low, high, likely):
    """A field's text, and the values that it stands for."""
    first, last = sorted(rng.choice([*likely, rng.randint(low, high)]) for _ in range(2))
    step = rng.choice([2, 3, 7, 15])
    return rng.choice(
        [
            ("*", range(low, high + 1)),
            (f"*/{step}", range(low, high + 1, step)),
            (f"{first}", [first]),
            (f"{first},{last}", [first, last]),
            (f"{first}-{last}", range(first, last + 1)),
            (f"{first}-{last}/{step}", range(first, last + 1, step)),
        ]
    )


def reference(fields, ticks):
    """Cron as a daemon that wakes each minute: `ticks` are its moments, with what the wall clock shows."""
    minutes, hours, dates, months, weekdays = (set(values) for _, values in fields)
    starred = [text.startswith("*") for text, _ in fields]

    def matches(wall):
        if wall.minute not in minutes or wall.hour not in hours or wall.month not in months:
            return False
        days = wall.day in dates, wall.isoweekday() % 7 in {day % 7 for day in weekdays}
        return all(days) if starred[2] or starred[4] else any(days)

    fired, minute, reached = [], timedelta(minutes=1), ticks[0][1]
    for moment, wall in ticks[1:]:
        due = matches(wall) and (starred[0] or starred[1])
        while reached < wall:  # a fixed time is due when the clock first reaches or passes it
            reached += minute
            due = due or (not starred[0] and not starred[1] and matches(reached))
        if due:
            fired.append(moment)
    return fired


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
def test_fire_times_match_a_minute_by_minute_reference(zone, day):
    rng, noon = random.Random(f"{zone} {day}"), datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC)
    moments = [noon.timestamp() + 60 * minute for minute in range(-36 * 60, 12 * 60)]
    ticks = [(at, datetime.fromtimestamp(at, ZoneInfo(zone)).replace(tzinfo=None)) for at in moments]
    compared = 0
    for _ in range(25):
        fields = [
            random_field(rng, 0, 59, [0, 15, 30]),
            random_field(rng, 0, 23, [0, 1, 2, 3, 23]),
            rng.choice([("*", range(1, 32)), random_field(rng, 1, 31, [noon.day])]),
            rng.choice([("*", range(1, 13)), (f"1,{noon.month}", [1, noon.month])]),
            rng.choice([("*", range(8)), random_field(rng, 0, 7, [0, 7])]),
        ]
        text = " ".join(text for text, _ in fields)
        schedule, expected = parse_schedule(text, zone), reference(fields, ticks)
        pairs = list(zip([moments[0], *expected], expected, strict=False))
        compared += len(pairs)
        for before, due in pairs if len(pairs) < 120 else rng.sample(pairs, 120):
            assert schedule.after(before) == due, text
            assert schedule.after(rng.uniform(before, due - 0.01)) == due, text
        assert schedule.after(expected[-1] if expected else moments[0]) > moments[-1], text
        if expected:
            assert schedule.latest(expected[0], moments[-1], 0) == expected[-1], text
    assert compared > 1000


def test_any_text_is_a_schedule_or_a_clear_error():
    rng = random.Random(5)
    pieces = [
        *"*?/,-#LW0159",
        "31",
        "MON",
        "sun",
        "FEB",
        "@every ",
        "@at ",
        "TZ=",
        "1h",
        "9" * 30,
        "é",
        "ß",
        "\0",
    ]
    accepted = 0
    for _ in range(1500):
        fields = rng.choice(["0 9 * * 1-5", "*/5 * 1 2 *", "@every 90m", "@at 2027-01-05T09:00"]).split()
        for _ in range(rng.randint(1, 2)):
            fields[rng.randrange(len(fields))] = "".join(rng.choices(pieces, k=rng.randint(1, 3)))
        try:
            schedule = parse_schedule(" ".join(fields), "Europe/Rome")
        except UserError:
            continue
        accepted += 1
        times = [moment.timestamp() for moment in schedule.upcoming(3, 1e9)]
        assert in_words(schedule) and times == sorted(set(times)) != []
    assert accepted > 50
