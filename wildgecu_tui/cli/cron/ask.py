"""The questions of `cron add`. None of them needs cron syntax."""

import os
import re
import time
from collections.abc import Callable
from typing import TypeVar

import questionary

from wildgecu_tui.cli import prompts
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.file_pattern import parse_pattern
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import chains
from wildgecu_tui.home.schedule import MANUAL, parse_schedule
from wildgecu_tui.home.triggers import free_webhook

T = TypeVar("T")

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_TIME_OF_DAY = re.compile(r"(\d{1,2})(?:[:.](\d\d))?\s*([ap]m)?", re.IGNORECASE | re.ASCII)


def name(check: Callable[[str], str]) -> str:
    return prompts.ask("Name of the job:", lambda answer: check(answer.strip()))


def prompt(agent: str) -> str:
    return prompts.text(f"What should {agent} do each time?")


def trigger(home: Home, config: Config, job: str, zone: str) -> dict[str, str]:
    """The key that says what sets the job off, with its value."""

    def pattern(answer: str) -> str:
        parse_pattern(answer, home, os.getcwd())  # noqa: PTH109
        return answer.strip()

    def earlier(answer: str) -> str:
        chains(home, config).to((home.name, job), answer.strip() or " ")
        return answer.strip()

    ways = {label: ("cron", ask) for label, ask in schedules(zone).items()} | {
        "When files arrive": ("watch", lambda: prompts.ask("Which files (such as ~/drop/*.pdf)?", pattern)),
        "On a webhook": ("webhook", lambda: free_webhook(home, job)),
        "After another job": ("after", lambda: prompts.ask("Which job (JOB or AGENT/JOB)?", earlier)),
        "Only by hand": ("cron", lambda: MANUAL),
    }
    key, ask = choose(ways)
    return {key: ask()}


def choose(ways: dict[str, T]) -> T:
    return ways[questionary.select("When should it run?", list(ways), **prompts.look()).unsafe_ask()]


def schedules(zone: str) -> dict[str, Callable[[], str]]:
    """For each kind of schedule, the function that asks for one."""

    def ask(question: str, template: str) -> str:
        def clean(answer: str) -> str:
            text = template.format(answer.strip())
            if parse_schedule(text, zone).after(time.time()) is None:
                raise UserError("That time has passed. Choose a later one.")
            return text

        return prompts.ask(question, clean)

    def at_time(days: str) -> str:
        return prompts.ask(f"At what time ({zone})?", _minute_and_hour) + f" {days}"

    return {
        "Every day": lambda: at_time("* * *"),
        "On weekdays": lambda: at_time("* * 1-5"),
        "On certain days of the week": lambda: at_time(f"* * {_weekdays()}"),
        "Once a month": lambda: at_time(f"{_date()} * *"),
        "At an interval": lambda: ask("How long between runs (such as 15m or 6h)?", "@every {}"),
        "Only once": lambda: ask(f"When (such as {time.strftime('%Y-%m-%d')} 23:30, in {zone})?", "@at {}"),
        "By a cron expression": lambda: ask("Expression:", "{}"),
    }


def _weekdays() -> str:
    days = questionary.checkbox(
        "On which days?", _WEEKDAYS, validate=lambda days: bool(days) or "Choose a day.", **prompts.look()
    ).unsafe_ask()
    return ",".join(day[:3].upper() for day in days)


def _date() -> str:
    def clean(answer: str) -> str:
        day = answer.strip().lower()
        if day not in ("last", *map(str, range(1, 32))):
            raise UserError("Give a number from 1 to 31, or 'last'.")
        return day.replace("last", "L")

    return prompts.ask("On which day of the month (1 to 31, or last)?", clean)


def _minute_and_hour(text: str) -> str:
    """The first two fields of a cron expression."""
    if match := _TIME_OF_DAY.fullmatch(text.strip()):
        hour, minute, half = int(match[1]), int(match[2] or 0), (match[3] or "").lower()
        if minute < 60 and (1 <= hour <= 12 if half else hour < 24):
            hour = hour % 12 + 12 * (half == "pm") if half else hour
            return f"{minute} {hour}"
    raise UserError("Write a time such as 09:00, 17:30 or 5pm.")
