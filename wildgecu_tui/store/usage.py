"""What every model call used and cost."""

import time
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from wildgecu_tui.store.db import Database, transaction
from wildgecu_tui.store.values import Role, Usage
from wildgecu_tui.text import dollars

if TYPE_CHECKING:
    from wildgecu_tui.home.config import Budget

Purpose = Literal["turn", "delegation", "compaction", "curation", "interview", "search", "check"]


class Cap(Struct, frozen=True):
    """The most that one run may spend, with all that it delegates."""

    run_id: int
    usd: float


class Charge(Struct, frozen=True):
    """Who a call is made for."""

    payers: tuple[str, ...]  # the agent that makes it comes last, after those that delegated to it
    purpose: Purpose = "turn"
    role: Role = "primary"
    session_id: str = ""
    turn: str = ""
    job: str = ""
    caps: tuple[Cap, ...] = ()


class Limit(Struct):
    """One limit of a budget, and how much of it is gone."""

    key: str  # daily_usd, monthly_usd, daily_tokens or monthly_tokens
    agent: str | None  # None for all agents together
    allowed: float
    used: float

    @property
    def in_usd(self) -> bool:
        return self.key.endswith("usd")

    @property
    def share(self) -> float:
        return self.used / self.allowed if self.allowed else 1

    @property
    def whose(self) -> str:
        return self.agent or "all agents"

    @property
    def progress(self) -> str:
        return f"{self.amount(self.used)} of {self.amount(self.allowed)}"

    def amount(self, value: float) -> str:
        return dollars(value) if self.in_usd else f"{value:,.0f} tokens"


def record(
    db: Database, charge: Charge, model: str, usage: Usage, cached_tokens: int = 0, row: int | None = None
) -> int:
    """Record a call's usage, and return its row. Passing that as `row` replaces it with a later total."""
    who = (charge.payers[-1], f" {' '.join(charge.payers)} ", charge.job, charge.session_id, charge.turn)
    spent = (usage.input_tokens, usage.output_tokens, cached_tokens, usage.cost_usd)
    with transaction(db):
        db.execute("DELETE FROM usage WHERE id = ?", (row,))  # REPLACE would leave it in the day's total
        cursor = db.execute(
            "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (row, time.time(), *who, model, charge.role, charge.purpose, *spent),
        )
    return cursor.lastrowid or 0


def start_of(period: Literal["day", "month"]) -> float:
    """When the local day or month began."""
    midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    return (midnight if period == "day" else midnight.replace(day=1)).timestamp()


def end_of_today() -> float:
    """Where sums of usage end.

    Anything later was dated by a wrong clock. The rest of today counts, so that setting the clock back a
    little frees no budget.
    """
    return (datetime.fromtimestamp(start_of("day")) + timedelta(days=1)).timestamp()


def totals_from(db: Database, start: float) -> str:
    """The table to sum from `start` on: the daily totals, unless some were counted in another time zone."""
    days = db.execute(
        "SELECT DISTINCT at FROM usage_days WHERE at > ? AND at < ?", (start - 86400, end_of_today())
    )
    moments = map(datetime.fromtimestamp, (start, *(at for (at,) in days)))
    return "usage_days" if all(moment.time() == datetime.min.time() for moment in moments) else "usage_calls"


def spent_since(db: Database, start: float, agent: str | None = None) -> tuple[Usage, int]:
    """The total with the costs that are known, and the number of calls whose cost is not."""
    row = db.execute(
        "SELECT total(input_tokens), total(output_tokens), total(known_cost_usd), total(unpriced_calls)"
        f" FROM {totals_from(db, start)} WHERE at >= ? AND at < ? AND instr(payers, ?)",
        (start, end_of_today(), f" {agent} " if agent else " "),
    ).fetchone()
    return Usage(int(row[0]), int(row[1]), row[2]), int(row[3])


def spent_under(db: Database, cap: Cap) -> float:
    """What was spent by the run, by the tasks that it handed out, and by theirs."""
    query = (
        "WITH RECURSIVE family (session_id) AS (SELECT session_id FROM runs WHERE id = ? UNION"
        " SELECT r.session_id FROM runs r JOIN family f"
        " ON r.caller_session = f.session_id AND r.caller_session != '')"
        " SELECT total(cost_usd) FROM usage WHERE session_id IN family AND session_id != '' AND job != ''"
    )
    return float(db.execute(query, (cap.run_id,)).fetchone()[0])


def limits(db: Database, budget: "Budget", agent: str | None = None) -> list[Limit]:
    """Each limit that the budget sets."""
    found = []
    for key in budget.__struct_fields__:
        if (allowed := getattr(budget, key)) is not None:
            spent, _ = spent_since(db, start_of("day" if key.startswith("daily") else "month"), agent)
            found.append(Limit(key, agent, allowed, (spent.cost_usd or 0) if "usd" in key else spent.tokens))
    return found
