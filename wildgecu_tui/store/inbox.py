"""The runs that the user has not read. The unread failures of one job are one item.

A run that waits for an answer stays unread until it has one.
"""

from msgspec import Struct

from wildgecu_tui.store import runs
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.runs import FAILED, OPEN, TASK, Run

_FAILED = f"status IN {FAILED}"
# Each of these reads one small index, and never the runs themselves.
_FAILURES = f"FROM runs INDEXED BY unread_failures WHERE unread AND {_FAILED}"
_OTHERS = f"FROM runs INDEXED BY unread_others WHERE unread AND status NOT IN {FAILED}"


class Item(Struct):
    run: Run
    count: int = 1  # how many unread failures it stands for; `run` is the latest

    @property
    def status(self) -> str:
        """The item's status for a list, such as "error ×3"."""
        times = f" ×{self.count}" if self.count > 1 else ""
        return f"{self.run.state}{times}{', not delivered' if self.run.delivery_error else ''}"


def unread(db: Database, agent: str | None = None, limit: int = -1) -> list[Item]:
    """The unread runs: those that wait first, then failed and blocked ones, then the newest."""
    own = "agent = coalesce(:agent, agent)"
    queries = (
        f"SELECT id, 1 FROM runs INDEXED BY open_runs WHERE status IN {OPEN}"
        f" AND status = 'waiting' AND {own}",
        f"SELECT max(id), count(*) {_FAILURES} AND job != :task AND {own} GROUP BY agent, job"
        f" UNION ALL SELECT id, 1 {_FAILURES} AND job = :task AND {own}",
        f"SELECT id, 1 {_OTHERS} AND agent = :agent"
        if agent
        else f"SELECT id, 1 FROM runs INDEXED BY unread_runs WHERE unread AND status NOT IN {FAILED}",
    )
    sizes: dict[int, int] = {}
    for query in queries:
        values = {"agent": agent, "task": TASK, "limit": limit}
        sizes |= dict(db.execute(f"{query} ORDER BY 1 DESC LIMIT :limit", values).fetchall())
    listed = list(sizes)[: limit if limit >= 0 else None]
    found = runs.select(db, "WHERE id IN (SELECT value FROM json_each(?))", str(listed))
    by_id = {run.id: run for run in found}
    return [Item(by_id[run_id], sizes[run_id]) for run_id in listed if run_id in by_id]


def already_read(db: Database, limit: int = 50) -> list[Run]:
    """The reported runs that the user has read, newest first."""
    clause = f"WHERE NOT unread AND source != 'draft' AND status IN {runs.REPORTED} ORDER BY id DESC LIMIT ?"
    return runs.select(db, clause, limit)


def counts(db: Database) -> dict[str, int]:
    """The number of unread items of each agent that has any."""
    query = (
        f"SELECT agent, sum(items) FROM (SELECT agent, count(*) AS items {_OTHERS} GROUP BY agent UNION ALL"
        f" SELECT agent, iif(job = ?, count(*), 1) {_FAILURES} GROUP BY agent, job) GROUP BY agent"
    )
    return dict(db.execute(query, (TASK,)).fetchall())


def mark_read(db: Database, run: Run) -> None:
    """Mark a run read. For a job's failure, the job's earlier failures are marked too."""
    db.execute(
        "UPDATE runs SET unread = 0 WHERE status != 'waiting' AND id IN"
        f" (SELECT ?3 UNION ALL SELECT id {_FAILURES} AND agent = ?1 AND job = ?2 AND id < ?3 AND ?4)",
        (run.agent, run.job, run.id, run.failed and not run.is_task),
    )
    run.unread = run.status == "waiting"


def mark_all_read(db: Database, agent: str | None = None) -> int:
    """Mark every run read, except those that wait for an answer. Returns how many were marked."""
    query = "UPDATE runs SET unread = 0 WHERE unread AND status != 'waiting' AND agent = coalesce(?, agent)"
    return db.execute(query, (agent,)).rowcount
