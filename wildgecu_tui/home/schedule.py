"""When a job is due. Moments are seconds since the epoch."""

import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

import durationpy
from cronsim import CronSim, CronSimError

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.imports import lazy_pattern
from wildgecu_tui.text import did_you_mean, one_line

MANUAL = "@manual"
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELD_VALUES = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day-of-month": "1 to 31, in a month that has that day",
    "month": "1 to 12, or JAN to DEC",
    "day-of-week": "0 to 7 (both are Sunday), or SUN to SAT",
}
_FORMS = (
    "Write five fields such as '0 9 * * 1-5', or @daily, '@every 90m', '@in 30m' or '@at 2027-01-05T09:00'."
)
_FROM_NOW = lazy_pattern(r"@in\b(.*)", re.IGNORECASE)
_UNIT_WORDS = lazy_pattern(r"(?<=\d)(second|sec|minute|min|hour|hr|day|week)s?")
_ZONE_PREFIX = lazy_pattern(r"(?:CRON_)?TZ=(\S*)\s*", re.IGNORECASE)
_UP_TO_SUNDAY = lazy_pattern(r"\b([1-6]|MON|TUE|WED|THU|FRI|SAT)-(?:SUN|0)\b")
_HORIZON_YEARS = 50
_MAX_LENGTH = 1000


@dataclass(frozen=True)
class Schedule:
    """One of `cron`, `every` and `at` is set, or none for a job that the clock never sets off."""

    zone: ZoneInfo
    cron: str = ""  # five fields, with shorthands and `?` spelled out
    every: float = 0  # seconds
    at: float | None = None

    @property
    def manual(self) -> bool:
        return not self.cron and not self.every and self.at is None

    def after(self, moment: float, since: float | None = None) -> float | None:
        """The first time later than `moment`, if any. `@every` counts from `since`, or else from `moment`."""
        if self.manual:
            return None
        if self.cron:
            return self._next_cron(moment)
        if self.at is not None:
            return self.at if self.at > moment else None
        # Whole milliseconds, so that a time is the same number however it was reached.
        start, step = round((moment if since is None else since) * 1000), round(self.every * 1000)
        return (start + ((round(moment * 1000) - start) // step + 1) * step) / 1000

    def times(self, moment: float | None = None, since: float | None = None) -> Iterator[datetime]:
        """Every time later than `moment` (default: now), in the schedule's zone."""
        moment = time.time() if moment is None else moment
        while (following := self.after(moment, since)) is not None:
            moment = following
            yield self.local(moment)

    def upcoming(self, count: int, moment: float | None = None, since: float | None = None) -> list[datetime]:
        return list(islice(self.times(moment, since), count))

    def latest(self, due: float, now: float, since: float) -> float:
        """The last time up to `now`, given an earlier one. It bisects, so a long downtime costs little."""
        limit = now
        while (following := self.after(due, since)) is not None and following <= now:
            middle = (following + limit) / 2
            probe = self.after(middle, since)
            due, limit = (probe, limit) if probe is not None and probe <= now else (following, middle)
        return due

    def local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, self.zone)

    def as_go_read_it(self) -> str:
        """The cron fields that fire on the same days as the Go version did, or nothing if ours do already.

        The Go version counted a day field such as `*/5` as a restriction, so either day field could match.
        """
        if not self.cron:
            return ""
        minute, hour, day, month, weekday = self.cron.split()
        if any({"*", "*/1"} & set(field.split(",")) for field in (day, weekday)):
            return ""
        spelled = " ".join((minute, hour, day.replace("*", "1-31"), month, weekday.replace("*", "0-6")))
        return spelled if day[0] == "*" or weekday[0] == "*" else ""

    def _next_cron(self, moment: float) -> float | None:
        # cronsim is given only wall-clock times. Given a zone, it misplaces times around changes of half an
        # hour or at midnight, and goes back in time from within a repeated hour.
        start = self.local(moment)
        repeated = start.replace(fold=1).timestamp() - start.replace(fold=0).timestamp()
        coming: list[float] = []
        for wall in CronSim(self.cron, start.replace(tzinfo=None) - timedelta(seconds=repeated)):
            moments = self._moments(wall)
            coming += [found for found in moments if found > moment]
            if (moments and moments[0] > moment) or wall.year > start.year + _HORIZON_YEARS:
                break
        return min(coming, default=None)

    def _moments(self, wall: datetime) -> list[float]:
        """The moments at which a wall-clock time fires.

        Around a change of the clocks, a fixed time fires exactly once, and a schedule with `*` for its minute
        or hour fires whenever the clock shows the time.
        """
        minute, hour, _ = self.cron.split(maxsplit=2)
        if not minute.startswith("*") and not hour.startswith("*"):
            return [_first_moment(wall, self.zone)]
        return _readings(wall, self.zone)


def parse_schedule(text: str, zone: str = "UTC") -> Schedule:
    """The schedule that `text` stands for. Its own `CRON_TZ=` prefix wins over `zone`."""
    return _parse(anchored(text, zone), zone)


def anchored(text: str, zone: str, now: float | None = None) -> str:
    """The schedule as it is saved: `@in 30m` becomes the `@at` that it means now, and any other stays."""
    prefix, zone, rest = _split(text, zone)
    if not (relative := _FROM_NOW.fullmatch(rest)):
        return text
    seconds = parse_duration(relative[1].strip())
    moment = datetime.fromtimestamp(math.ceil((now or time.time()) + seconds), find_zone(zone))
    # Only an offset tells the second pass of a repeated hour from the first.
    return f"{prefix}@at {(moment if moment.fold else moment.replace(tzinfo=None)).isoformat()}"


def _split(text: str, zone: str) -> tuple[str, str, str]:
    """A schedule's `CRON_TZ=` prefix, the zone that applies, and the rest."""
    text = " ".join(text.split()).strip("\"'“”‘’")
    if len(text) > _MAX_LENGTH:
        raise UserError(f"That is too long for a schedule. {_FORMS}")
    prefix = _ZONE_PREFIX.match(text)
    return (prefix[0], prefix[1], text[prefix.end() :]) if prefix else ("", zone, text)


@lru_cache(maxsize=2048)
def _parse(text: str, zone: str) -> Schedule:
    _, zone, text = _split(text, zone)
    place = find_zone(zone)
    word, _, rest = text.partition(" ")
    match word.lower():
        case "@every":
            seconds = parse_duration(rest)
            if seconds < 1:
                raise UserError("The shortest interval is '@every 1s'.")
            return Schedule(place, every=seconds)
        case "@at":
            return Schedule(place, at=parse_moment(rest, place))
        case "@manual" if not rest:
            return Schedule(place)
        case shorthand if shorthand in _SHORTHANDS and not rest:
            return Schedule(place, cron=_SHORTHANDS[shorthand])
    schedule = Schedule(place, cron=_five_fields(text))
    if schedule.after(time.time()) is None:
        raise UserError(f"'{text}' can never fire. Check its day, month and weekday.")
    return schedule


def parse_duration(text: str) -> float:
    """The seconds in a duration such as 90s, 1h30m or 2 hours."""
    short = _UNIT_WORDS.sub(lambda word: word[0][0], "".join(text.lower().split()))
    try:
        seconds: float = durationpy.from_str(short).total_seconds()
    except durationpy.DurationError:
        seconds = -1
    if not 0 <= seconds <= _HORIZON_YEARS * 365 * 86400:
        raise UserError(f"'{one_line(text)}' is not a duration. Write it like 90s, 10m or 1h30m.")
    return seconds


def parse_moment(text: str, zone: ZoneInfo) -> float:
    """An ISO 8601 time. Without an offset, it is in `zone`."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        moment = datetime.min
    if not 1971 <= moment.year <= 9000:
        raise UserError(f"'{one_line(text)}' is not a date and time. Write it like 2027-01-05T09:00.")
    return moment.timestamp() if moment.tzinfo else _first_moment(moment, zone)


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, RecursionError):
        known = {zone.lower(): zone for zone in available_timezones()}
    wanted = "_".join(name.lower().split())
    if wanted in known:
        return ZoneInfo(known[wanted])
    by_city = [zone for key, zone in sorted(known.items()) if key.endswith(f"/{wanted}")]
    hint = did_you_mean(by_city[0] if by_city else one_line(name), known.values())
    raise UserError(f"There is no time zone '{one_line(name)}'.{hint or ' Use a name such as Europe/Rome.'}")


def user_zone(config: Config) -> str:
    """The zone that new jobs are given: the config's, where it names one, or else this machine's."""
    if config.timezone != "UTC":
        return config.timezone
    import tzlocal

    try:
        return find_zone(tzlocal.get_localzone_name() or "UTC").key
    except (KeyError, ValueError, UserError):  # TZ holds a POSIX rule, or the system's files disagree
        return "UTC"


def user_time(config: Config, moment: float | None = None) -> datetime:
    """A moment (default: now) as the user's clock shows it. A model is told every time in this zone."""
    try:
        zone = find_zone(user_zone(config))
    except UserError:  # A misspelt zone gets a warning elsewhere, and must not stop a chat.
        zone = find_zone(user_zone(Config()))
    return datetime.fromtimestamp(time.time() if moment is None else moment, zone)


def _five_fields(text: str) -> str:
    fields = text.upper().replace("?", "*").split()
    if len(fields) != 5 or text.startswith("@"):
        hint = did_you_mean(text, [*_SHORTHANDS, MANUAL]) if len(fields) == 1 else ""
        problem = f"'{one_line(text)}' is not a schedule.{hint}" if text else "The schedule is empty."
        raise UserError(f"{problem} {_FORMS}")
    fields[4] = _UP_TO_SUNDAY.sub(r"\1-7", fields[4])
    try:
        CronSim(" ".join(fields), datetime.now())
    except (CronSimError, AssertionError, TypeError) as error:
        # cronsim raises AssertionError or TypeError for a step after `5L` or `1#2`.
        field = str(error).removeprefix("Bad ") if isinstance(error, CronSimError) else "day-of-week"
        value = text.split()[list(_FIELD_VALUES).index(field)]
        raise UserError(
            f"'{one_line(value)}' is not a valid {field} in '{one_line(text)}'. Use {_FIELD_VALUES[field]}."
        ) from error
    return " ".join(fields)


def _readings(wall: datetime, zone: ZoneInfo) -> list[float]:
    """The moments at which the zone's clocks show `wall`: none if they skip it, two if they repeat it."""
    first, second = (wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return [] if first > second else sorted({first, second})


def _first_moment(wall: datetime, zone: ZoneInfo) -> float:
    """When the clocks first show `wall`, or else the end of the change that skips it."""
    while not (readings := _readings(wall, zone)):
        wall += timedelta(minutes=1)
    return readings[0]
