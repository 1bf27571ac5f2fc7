"""What the tab bar and the sidebar say about jobs and runs. Reading it is slow, so a thread does that."""

from contextlib import closing

from msgspec import Struct

from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.store.db import connect
from wildgecu_tui.store.runs import Run
from wildgecu_tui.tui import registry


class Agenda(Struct):
    """The facts about jobs and runs that take too long to look up while a frame is drawn."""

    badges: dict[str, str] = {}  # by tab
    due: dict[str, list[float | None]] = {}  # by agent: each active job's next time, or None if it has none
    unread_runs: dict[str, int] = {}
    open_runs: dict[int, Run] = {}  # by id: the tasks and jobs that run or wait

    @property
    def active_jobs(self) -> int:
        return sum(map(len, self.due.values()))


def read_agenda(home: Home, config: Config, known: Agenda, stale: set[str]) -> Agenda:
    """Only the jobs of the agents in `stale`, and of those that are not yet `known`, are read."""
    # These imports are late because they load the scheduler's library, which would slow the app's start.
    from wildgecu_tui.store import inbox, task_list
    from wildgecu_tui.store.job_list import job_rows

    due = {}
    with closing(connect(home)) as db:
        for agent in home.agents():
            if agent.name in known.due and agent.name not in stale:
                due[agent.name] = known.due[agent.name]
            else:
                rows = job_rows(db, [agent], config)
                due[agent.name] = [row.next_run for row in rows if row.fires_by_itself]
        badges = {tab.title: registry.load(tab.badge)(home, db) for tab in registry.TABS if tab.badge}
        return Agenda(badges, due, inbox.counts(db), {run.id: run for run in task_list.open_runs(db)})
