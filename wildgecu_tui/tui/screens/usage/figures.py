"""All that the Usage tab shows. With many jobs the sums take a second, so a thread makes them."""

from contextlib import closing
from datetime import date

from msgspec import Struct, field

from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.store.db import connect
from wildgecu_tui.store.usage import Limit
from wildgecu_tui.store.usage_report import Total, all_limits, report


class Day(Struct):
    day: date
    total: Total
    escalated: Total


class Figures(Struct):
    days: list[Day] = []
    total: Total = field(default_factory=Total)
    groups: dict[str, dict[str, Total]] = {}
    turns: int = 0
    escalated_turns: int = 0
    limits: list[Limit] = []

    @property
    def escalated(self) -> Total:
        return sum((day.escalated for day in self.days), Total())


def read_figures(home: Home, config: Config, days: int) -> Figures:
    with closing(connect(home)) as db:
        found, limits = report(db, days), all_limits(db, home, config)
    totals = found.by(lambda row: row.day)
    escalated = found.by(lambda row: row.day if row.role == "escalation" else "")
    by_day = [Day(day, totals.get(str(day), Total()), escalated.get(str(day), Total())) for day in found.days]
    total = sum(totals.values(), Total())
    return Figures(by_day, total, found.groups(), found.turns, found.escalated_turns, limits)
