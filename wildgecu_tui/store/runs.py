"""Runs: those of jobs, and tasks."""

import sqlite3
import time
from typing import Any, Literal

import msgspec
from msgspec import Struct

from wildgecu_tui.errors import UserError
from wildgecu_tui.store.db import Database
from wildgecu_tui.text import encodable, iso, one_line

RunStatus = Literal[
    "running",
    "success",
    "silent",
    "skipped",
    "missed",
    "blocked",
    "error",
    "timeout",
    "interrupted",
    "waiting",
]
# A draft is a test of what the editor holds: it is paid for, but is no part of any job's history.
Source = Literal["scheduled", "manual", "draft", "task", "watch", "webhook", "after"]
TASK = "(task)"  # stands for the job of a task, here and in the records of usage

FAILED: tuple[RunStatus, ...] = ("blocked", "error", "timeout", "interrupted")
REPORTED: tuple[RunStatus, ...] = ("success", *FAILED)  # these write a result and land in the inbox
OPEN: tuple[RunStatus, ...] = ("running", "waiting")
GLYPHS: dict[RunStatus, str] = {
    "waiting": "!",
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
    title: str = ""  # the start of a task's prompt
    delegators: list[str] = []  # the agents that handed a task down, the first one first
    caller_session: str = ""  # where such a task's result goes
    question: dict[str, Any] = {}  # while it is waiting: the `approval` event
    asked_at: float | None = None
    checked: bool | None = None  # whether its check passed, if one ran

    @property
    def is_task(self) -> bool:
        return self.source == "task"

    @property
    def is_for_event(self) -> bool:
        return self.source in ("watch", "webhook", "after")

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def name(self) -> str:
        return f"task {self.id}" if self.is_task else self.job

    @property
    def started_by(self) -> str:
        return self.delegators[-1] if self.delegators else "you" if self.is_task else self.source

    @property
    def state(self) -> str:
        """The status, with how its check went."""
        return self.status + {None: "", True: ", checked", False: ", check failed"}[self.checked]

    @property
    def wants(self) -> str:
        """What a waiting run asks, in a line."""
        questions = (question["text"] for question in self.question.get("questions", ()))
        return one_line(" ".join(questions) or f"{self.question['tool']} {self.question['subject']}", 200)

    @property
    def failed(self) -> bool:
        return self.status in FAILED

    @property
    def seconds(self) -> float:
        return max(0, (self.finished_at or time.time()) - self.started_at)

    @property
    def summary(self) -> str:
        """One line for a list."""
        if self.question:
            return self.wants
        return one_line(self.reason if self.failed else self.output or self.reason, 200)

    @property
    def report(self) -> str:
        """All that there is to read, in Markdown: what went wrong, then what the agent wrote."""
        if self.status == "success":
            return self.output
        return "\n\n".join(part for part in (self.reason, self.output) if part)

    def explain(self, reason: str) -> None:
        """Add a reason before any that the run already has, such as which times it stands for."""
        self.reason = encodable(f"{reason} {self.reason}".strip())

    def as_json(self) -> dict[str, Any]:
        times = {name: iso(getattr(self, name)) for name in _TIMES}
        return {"id": self.id} | msgspec.structs.asdict(self) | times | {"from": self.started_by}


class Cost(Struct):
    """What a job's runs cost in the last 30 days."""

    total_usd: float | None  # None when a price is not known
    runs: int  # those that reached a model

    @property
    def per_run_usd(self) -> float | None:
        return None if self.total_usd is None else self.total_usd / self.runs


_COLUMNS = [name for name in Run.__struct_fields__ if name not in ("id", "cost_usd")]
_JSON_COLUMNS = ("denied", "delegators", "question")
_TIMES = ("scheduled_for", "started_at", "finished_at", "asked_at")
_IS_OPEN = f"status IN {OPEN}"
# Usage rows without a job are the turns of a run that the user continued in chat.
_COST = "iif(count(*) = count(u.cost_usd), total(u.cost_usd), NULL)"
_SELECT = (
    f"SELECT {{}}, (SELECT {_COST} FROM usage u WHERE u.session_id = runs.session_id AND u.session_id != ''"
    " AND u.job != '') AS cost_usd FROM runs"
)
_SHORTENED = {"output": "substr(output, 1, 400)", "question": "json_remove(question, '$.diff')"}
_BRIEF = ", ".join(f"{_SHORTENED.get(name, name)} AS {name}" for name in ("id", *_COLUMNS))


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
    raise UserError(f"There is no run {run_id}. `wildgecu cron runs --all` and `wildgecu task ls` show them.")


def history(db: Database, agent: str | None = None, job: str | None = None, limit: int = 50) -> list[Run]:
    """Newest first."""
    given = {column: value for column, value in {"agent": agent, "job": job}.items() if value is not None}
    filters = "".join(f" AND {column} = ?" for column in given)
    return select(
        db, f"WHERE source NOT IN ('draft', 'task'){filters} ORDER BY id DESC LIMIT ?", *given.values(), limit
    )


def tasks(db: Database, agent: str | None = None, limit: int = -1) -> list[Run]:
    """Newest first."""
    return select(
        db, "WHERE source = 'task' AND agent = coalesce(?, agent) ORDER BY id DESC LIMIT ?", agent, limit
    )


def started_in(db: Database, session_id: str) -> list[Run]:
    """The tasks that were handed out in that session, oldest first."""
    return select(db, "WHERE caller_session = ? AND caller_session != '' ORDER BY id", session_id)


def of_session(db: Database, session_id: str) -> Run | None:
    """The run whose transcript that is."""
    return next(iter(select(db, "WHERE session_id = ?", session_id)), None)


def still_open(db: Database) -> list[Run]:
    """The runs that are running or waiting, oldest first."""
    return select(db, f"INDEXED BY open_runs WHERE {_IS_OPEN} ORDER BY id")


def job_is_open(db: Database, agent: str, job: str) -> bool:
    query = f"SELECT 1 FROM runs WHERE {_IS_OPEN} AND agent = ? AND job = ?"
    return bool(db.execute(query, (agent, job)).fetchone())


def longest_waiting(db: Database) -> Run | None:
    clause = f"WHERE id = (SELECT id FROM runs WHERE {_IS_OPEN} AND status = 'waiting' ORDER BY asked_at)"
    return next(iter(select(db, clause)), None)


def last_report(db: Database, agent: str, job: str) -> Run | None:
    """The latest run that succeeded with something to say."""
    clause = (
        "WHERE agent = ? AND job = ? AND source != 'draft' AND status = 'success'"
        " AND output != '' ORDER BY id DESC LIMIT 1"
    )
    return next(iter(select(db, clause, agent, job)), None)


def successes(db: Database, agent: str, job: str, *, after_id: int, since: float) -> list[Run]:
    """Oldest first. A test in the editor is no success of the job."""
    clause = (
        "WHERE agent = ? AND job = ? AND id > ? AND finished_at >= ? AND status = 'success'"
        " AND source != 'draft' ORDER BY id"
    )
    return select(db, clause, agent, job, after_id, since)


def ended_since(db: Database, agent: str, job: str, moment: float) -> list[Run]:
    """The runs among the job's last hundred that were carried out, and that ended since `moment`."""
    latest = "SELECT id FROM runs WHERE agent = ? AND job = ? ORDER BY id DESC LIMIT 100"
    clause = f"WHERE id IN ({latest}) AND finished_at >= ? AND finished_at > started_at"
    return select(db, clause, agent, job, moment, brief=True)


def unfinished(db: Database) -> list[Run]:
    return select(db, f"WHERE {_IS_OPEN} AND status = 'running'")


def costs(db: Database) -> dict[tuple[str, str], Cost]:
    """By agent and job, with delegated work. A job that has not reached a model is absent."""
    rows = db.execute(
        "SELECT substr(payers, 2, instr(substr(payers, 2), ' ') - 1), job,"  # the first payer owns the job
        " iif(sum(unpriced_calls), NULL, total(known_cost_usd)), sum(runs) FROM usage_days"
        " WHERE at >= ? AND job != '' GROUP BY 1, 2 HAVING sum(runs)",
        (time.time() - 30 * 86400,),
    )
    return {(agent, job): Cost(total, count) for agent, job, total, count in rows}


def select(db: Database, clause: str, *values: object, brief: bool = False) -> list[Run]:
    """The runs that a clause selects.

    `brief` ones, for lists, have only the start of their output and no diff.
    """
    return [_run(row) for row in db.execute(f"{_SELECT.format(_BRIEF if brief else '*')} {clause}", values)]


def _run(row: sqlite3.Row) -> Run:
    decoded = {name: msgspec.json.decode(row[name]) for name in _JSON_COLUMNS}
    return msgspec.convert({**row, **decoded}, Run, strict=False)


def _value(run: Run, name: str) -> object:
    value = getattr(run, name)
    return msgspec.json.encode(value).decode() if name in _JSON_COLUMNS else value
