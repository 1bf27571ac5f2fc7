"""The runs that the user has not read. The unread failures of one job are one item.

A run that waits for an answer stays unread until it has one.
"""

from msgspec import Struct

from wildgecu_tui.store import runs
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.runs import FAILED, Run

_FAILED = f"status IN {FAILED}"
_JOB_FAILED = f"{_FAILED} AND source != 'task'"
_ITEMS = (
    f"SELECT max(id) AS latest, count(*) AS size, agent, {_FAILED} AS failed, status = 'waiting' AS waiting"
    f" FROM runs WHERE unread GROUP BY agent, job, iif({_JOB_FAILED}, 0, id)"
)


class Item(Struct):
    run: Run
    count: int = 1  # how many unread failures it stands for; `run` is the latest

    @property
    def status(self) -> str:
        """Such as "error ×3"."""
        times = f" ×{self.count}" if self.count > 1 else ""
        return f"{self.run.state}{times}{', not delivered' if self.run.delivery_error else ''}"


def unread(db: Database, agent: str | None = None, limit: int = -1) -> list[Item]:
    """Those that wait first, then failures and blocked runs, then the newest."""
    rows = db.execute(
        f"SELECT latest, size FROM ({_ITEMS}) WHERE agent = coalesce(?, agent)"
        " ORDER BY waiting DESC, failed DESC, latest DESC LIMIT ?",
        (agent, limit),
    ).fetchall()
    return [Item(run, size) for latest, size in rows for run in runs.select(db, "WHERE id = ?", latest)]


def already_read(db: Database, limit: int = 50) -> list[Run]:
    """Newest first, so that what was read can be found again."""
    clause = f"WHERE NOT unread AND source != 'draft' AND status IN {runs.REPORTED} ORDER BY id DESC LIMIT ?"
    return runs.select(db, clause, limit)


def counts(db: Database) -> dict[str, int]:
    """The number of unread items of each agent that has any."""
    return dict(db.execute(f"SELECT agent, count(*) FROM ({_ITEMS}) GROUP BY agent").fetchall())


def mark_read(db: Database, run: Run) -> None:
    """Reading a failure also reads the job's earlier ones."""
    db.execute(
        "UPDATE runs SET unread = 0 WHERE unread AND status != 'waiting' AND agent = ?1 AND job = ?2"
        f" AND (id = ?3 OR (?4 AND id < ?3 AND {_JOB_FAILED}))",
        (run.agent, run.job, run.id, run.failed),
    )
    run.unread = run.status == "waiting"


def mark_all_read(db: Database, agent: str | None = None) -> int:
    """Gives the number of runs that were unread."""
    query = "UPDATE runs SET unread = 0 WHERE unread AND status != 'waiting' AND agent = coalesce(?, agent)"
    return db.execute(query, (agent,)).rowcount
