"""Usage added up, for the Usage screen and the `usage` command."""

from collections import defaultdict
from collections.abc import Callable
from datetime import date, datetime, timedelta
from operator import add

from msgspec import Struct, structs

from wildgecu_tui.home.config import Config, describe_agent
from wildgecu_tui.home.home import Home
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.usage import Limit, end_of_today, limits, totals_from
from wildgecu_tui.text import dollars


class Total(Struct):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    known_cost_usd: float = 0
    unpriced_calls: int = 0

    def __add__(self, other: "Total") -> "Total":
        return Total(*map(add, structs.astuple(self), structs.astuple(other)))

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced_calls else self.known_cost_usd

    @property
    def cost_in_words(self) -> str:
        partly = self.unpriced_calls and self.known_cost_usd
        return f"{dollars(self.known_cost_usd)} + unknown" if partly else dollars(self.cost_usd)


class Row(Struct):
    day: str
    agent: str
    job: str
    model: str
    role: str
    total: Total


class UsageReport(Struct):
    days: list[date]
    rows: list[Row]
    turns: int
    escalated_turns: int

    @property
    def total(self) -> Total:
        return sum((row.total for row in self.rows), Total())

    def by(self, key: Callable[[Row], str]) -> dict[str, Total]:
        """The totals for each value of the key, the dearest first. Rows with an empty one are left out."""
        totals: dict[str, Total] = defaultdict(Total)
        for row in self.rows:
            if name := key(row):
                totals[name] += row.total
        return dict(sorted(totals.items(), key=lambda item: (-item[1].known_cost_usd, -item[1].tokens)))

    def groups(self) -> dict[str, dict[str, Total]]:
        return {
            "agent": self.by(lambda row: row.agent),
            "job": self.by(lambda row: row.job and f"{row.agent}/{row.job}"),
            "model": self.by(lambda row: row.model),
            "role": self.by(lambda row: row.role),
        }


def report(db: Database, days: int, agent: str | None = None) -> UsageReport:
    """The last `days` local days, today among them."""
    covered = [date.today() - timedelta(days=ago) for ago in reversed(range(days))]
    start = datetime.combine(covered[0], datetime.min.time()).timestamp()
    rows = db.execute(
        "SELECT date(at, 'unixepoch', 'localtime'), agent, job, model, role,"
        " sum(turns), sum(escalated_turns),"
        f" {', '.join(f'sum({name})' for name in Total.__struct_fields__)} FROM {totals_from(db, start)}"
        " WHERE at >= ? AND at < ? AND agent = coalesce(?, agent) GROUP BY 1, 2, 3, 4, 5",
        (start, end_of_today(), agent),
    ).fetchall()
    turns, escalated = (sum(row[column] for row in rows) for column in (5, 6))
    return UsageReport(
        covered, [Row(r[0], r[1], r[2], r[3], r[4], Total(*r[7:])) for r in rows], turns, escalated
    )


def all_limits(db: Database, home: Home, config: Config) -> list[Limit]:
    """The global limits, then each agent's."""
    own = (limit for agent in home.agents() for limit in limits(db, describe_agent(agent).budget, agent.name))
    return [*limits(db, config.budget), *own]
