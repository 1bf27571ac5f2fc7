"""The runs of jobs."""

import sqlite3
import time
from typing import Any, Literal

import msgspec
from msgspec import Struct

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.schedule_words import iso
from wildgecu_tui.store.db import Database
from wildgecu_tui.text import encodable, one_line

RunStatus = Literal[
    "running", "success", "silent", "skipped", "missed", "blocked", "error", "timeout", "interrupted"
]
# A draft is a test of what the editor holds: it is paid for, but is no part of any job's history.
Source = Literal["scheduled", "manual", "draft"]

FAILED: tuple[RunStatus, ...] = ("blocked", "error", "timeout", "interrupted")
REPORTED: tuple[RunStatus, ...] = ("success", *FAILED)  # these write a result and land in the inbox
GLYPHS: dict[RunStatus, str] = {
    "running": "◐",
    "success": "✓",
    "silent": "·",
    "skipped": "·",
    "missed": "–",
    "blocked": "!",
    "error": "✗",
    "timeout": "✗",
    "interrupted": "✗",
}


class Run(Struct):
    agent: str
    job: str
    source: Source
    started_at: float
    scheduled_for: float | None = None
    finished_at: float | None = None
    status: RunStatus = "running"
    unread: bool = False
    session_id: str = ""  # empty if it never reached a model
    reason: str = ""  # why it failed, was skipped or was missed, and which times it caught up on
    denied: list[str] = []  # for each denied call, the rule that would allow it
    result_file: str = ""  # a name in the agent's cron-results/
    delivery_error: str = ""  # why its notification did not arrive
    output: str = ""
    id: int = 0
    cost_usd: float | None = 0  # None when a price is not known

    @property
    def failed(self) -> bool:
        return self.status in FAILED

    @property
    def seconds(self) -> float:
        return max(0, (self.finished_at or time.time()) - self.started_at)

    @property
    def summary(self) -> str:
        """One line for a list."""
        return one_line(self.reason if self.failed else self.output or self.reason, 200)

    @property
    def report(self) -> str:
        """All that there is to read, in Markdown: what went wrong, then what the agent wrote."""
        if self.status == "success":
            return self.output
        return "\n\n".join(part for part in (self.reason, self.output) if part)

    def explain(self, reason: str) -> None:
        """Put it before what the run says already, such as which times it stands for."""
        self.reason = encodable(f"{reason} {self.reason}".strip())

    def as_json(self) -> dict[str, Any]:
        times = {name: iso(getattr(self, name)) for name in ("scheduled_for", "started_at", "finished_at")}
        return {"id": self.id} | msgspec.structs.asdict(self) | times


class Cost(Struct):
    """What a job's runs cost in the last 30 days."""

    total_usd: float | None  # None when a price is not known
    runs: int  # those that reached a model

    @property
    def per_run_usd(self) -> float | None:
        return None if self.total_usd is None else self.total_usd / self.runs


_COLUMNS = [name for name in Run.__struct_fields__ if name not in ("id", "cost_usd")]
# Usage rows without a job are the turns of a run that the user continued in chat.
_COST = "iif(count(*) = count(u.cost_usd), total(u.cost_usd), NULL)"
_SELECT = (
    f"SELECT *, (SELECT {_COST} FROM usage u WHERE u.session_id = runs.session_id AND u.session_id != ''"
    " AND u.job != '') AS cost_usd FROM runs"
)


def claim(db: Database, run: Run) -> bool:
    """Commit the run and give it its id, unless its scheduled time has been claimed before."""
    cursor = db.execute(
        f"INSERT OR IGNORE INTO runs ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})",
        [_value(run, name) for name in _COLUMNS],
    )
    if cursor.rowcount:
        run.id = cursor.lastrowid or 0
    return bool(cursor.rowcount)


def update(db: Database, run: Run, **changes: object) -> None:
    """Change some of the run's fields, in the object and in the database."""
    for name, value in changes.items():
        setattr(run, name, value)
    assignments = ", ".join(f"{name} = ?" for name in changes)
    db.execute(f"UPDATE runs SET {assignments} WHERE id = ?", [*(_value(run, n) for n in changes), run.id])


def save(db: Database, run: Run) -> None:
    """Store how the run ended. Its job may have been renamed meanwhile, so that column is left alone."""
    update(db, run, **{name: getattr(run, name) for name in _COLUMNS if name != "job"})


def get(db: Database, run_id: int) -> Run:
    if 0 < run_id < 2**63 and (found := select(db, "WHERE id = ?", run_id)):
        return found[0]
    raise UserError(f"There is no run {run_id}. `wildgecu cron runs --all` shows them.")


def history(db: Database, agent: str | None = None, job: str | None = None, limit: int = 50) -> list[Run]:
    """Newest first."""
    given = {column: value for column, value in {"agent": agent, "job": job}.items() if value is not None}
    filters = "".join(f" AND {column} = ?" for column in given)
    return select(db, f"WHERE source != 'draft'{filters} ORDER BY id DESC LIMIT ?", *given.values(), limit)


def last_report(db: Database, agent: str, job: str) -> Run | None:
    """The latest run that finished with something to say."""
    clause = (
        "WHERE agent = ? AND job = ? AND source != 'draft' AND status IN ('success', 'blocked')"
        " AND output != '' ORDER BY id DESC LIMIT 1"
    )
    return next(iter(select(db, clause, agent, job)), None)


def unfinished(db: Database) -> list[Run]:
    return select(db, "WHERE status = 'running'")


def costs(db: Database) -> dict[tuple[str, str], Cost]:
    """By agent and job, with delegated work. A job that has not reached a model is absent."""
    rows = db.execute(
        f"SELECT r.agent, r.job, {_COST}, count(DISTINCT r.id) FROM usage u JOIN runs r USING (session_id)"
        " WHERE u.at >= ? AND u.job != '' AND u.session_id != '' GROUP BY r.agent, r.job",
        (time.time() - 30 * 86400,),
    )
    return {(agent, job): Cost(total, count) for agent, job, total, count in rows}


def select(db: Database, clause: str, *values: object) -> list[Run]:
    return [_run(row) for row in db.execute(f"{_SELECT} {clause}", values)]


def _run(row: sqlite3.Row) -> Run:
    return msgspec.convert({**row, "denied": msgspec.json.decode(row["denied"])}, Run, strict=False)


def _value(run: Run, name: str) -> object:
    return msgspec.json.encode(run.denied).decode() if name == "denied" else getattr(run, name)
