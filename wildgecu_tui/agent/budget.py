"""Stops model calls once a budget is spent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Budget
from wildgecu_tui.store import usage
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.usage import Cap, Charge, Limit
from wildgecu_tui.store.values import Usage
from wildgecu_tui.text import dollars

Budgets = dict[str | None, Budget]  # by agent; None is all agents together
WARN_AT = 0.8


class BudgetError(UserError):
    pass


@dataclass(frozen=True)
class BudgetReached:
    """Published each time that a limit stops a call."""

    limit: Limit
    message: str


class Meter:
    """Checks calls against the budgets. The engine has one meter, so that it knows every call in flight."""

    def __init__(self, db: Database, publish: Callable[[object], None]) -> None:
        self._db = db
        self._publish = publish
        self._in_flight: dict[object, tuple[Charge, Usage]] = {}
        self._warned: set[tuple[object, ...]] = set()

    @contextmanager
    def reserve(self, charge: Charge, estimate: Usage) -> Iterator[object]:
        """Hold the estimate while a call runs. Gives a handle on the call, for `check`."""
        call = object()
        self._in_flight[call] = (charge, estimate)
        try:
            yield call
        finally:
            del self._in_flight[call]

    def check(self, budgets: Budgets, own_call: object = None, caps: tuple[Cap, ...] = ()) -> float | None:
        """Raise if no new call may start. Gives the USD that are left, if any limit is in USD."""
        left = [self._left_under(cap, own_call) for cap in caps]
        for limit in self._limits(budgets):
            running = self._running(limit, own_call)
            if limit.used + running >= limit.allowed:
                raise self._reached(limit, running)
            if limit.in_usd:
                left.append(limit.allowed - limit.used - running)
        return min(left, default=None)

    def warnings(self, budgets: Budgets, session_id: str) -> Iterator[str]:
        """Each limit that is nearly spent, once a day in each session."""
        for limit in self._limits(budgets):
            occasion = (session_id, limit.agent, limit.key, limit.allowed, usage.start_of("day"))
            if limit.share >= WARN_AT and occasion not in self._warned:
                self._warned.add(occasion)
                yield f"{limit.share:.0%} of {_name(limit)} is spent: {limit.progress}."

    def _left_under(self, cap: Cap, own_call: object) -> float:
        spent = usage.spent_under(self._db, cap)
        calls = (held for call, held in self._in_flight.items() if call is not own_call)
        running = sum(estimate.cost_usd or 0 for charge, estimate in calls if cap in charge.caps)
        if spent + running >= cap.usd:
            raise BudgetError(
                f"Stopped by the max_usd of run {cap.run_id}: {dollars(spent)} of {dollars(cap.usd)} spent."
            )
        return cap.usd - spent - running

    def _limits(self, budgets: Budgets) -> Iterator[Limit]:
        for agent, budget in budgets.items():
            yield from usage.limits(self._db, budget, agent)

    def _running(self, limit: Limit, own_call: object) -> float:
        calls = (held for call, held in self._in_flight.items() if call is not own_call)
        estimates = [estimate for charge, estimate in calls if limit.agent in (None, *charge.payers)]
        return sum((estimate.cost_usd or 0) if limit.in_usd else estimate.tokens for estimate in estimates)

    def _reached(self, limit: Limit, running: float) -> BudgetError:
        file = f"the config.yaml of {limit.agent}" if limit.agent else "wildgecu.yaml"
        counting = f", with about {limit.amount(running)} in running calls" if running else ""
        renewal = "tomorrow" if limit.key.startswith("daily") else "next month"
        message = (
            f"Stopped by {_name(limit)}: {limit.progress} spent{counting}. "
            f"Raise budget.{limit.key} in {file}, or wait until {renewal}."
        )
        self._publish(BudgetReached(limit, message))
        return BudgetError(message)


def _name(limit: Limit) -> str:
    return f"the {limit.key.partition('_')[0]} budget of {limit.whose}"
