"""Events that set jobs off. Each is stored first, and is given to one run as that run is claimed."""

from typing import Literal

import msgspec
from msgspec import Struct

from wildgecu_tui.home.triggers import JobKey
from wildgecu_tui.store.db import Database, transaction

EventSource = Literal["watch", "webhook", "after"]


class JobEvent(Struct):
    source: EventSource
    text: str  # what the run is told
    files: list[str] = []  # those that the run may read
    outside: bool = True  # whether it holds text from outside
    id: int = 0


def add(db: Database, key: JobKey, event: JobEvent, delivery: str | None = None) -> None:
    files = msgspec.json.encode(event.files).decode()
    with transaction(db):
        cursor = db.execute(
            "INSERT INTO job_events (agent, job, source, text, files, outside, delivery)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            (*key, event.source, event.text, files, event.outside, delivery),
        )
    event.id = cursor.lastrowid or 0


def was_delivered(db: Database, key: JobKey, delivery: str) -> bool:
    query = "SELECT 1 FROM job_events WHERE agent = ? AND job = ? AND delivery = ?"
    return bool(db.execute(query, (*key, delivery)).fetchone())


def queued(db: Database) -> dict[JobKey, int]:
    """For each job that has any, how many events wait for a run."""
    rows = db.execute("SELECT agent, job, count(*) FROM job_events WHERE run_id IS NULL GROUP BY agent, job")
    return {(agent, job): count for agent, job, count in rows}


def oldest(db: Database, key: JobKey, source: EventSource | None = None) -> JobEvent | None:
    """The event that the job's next run is for."""
    return _first(
        db, "run_id IS NULL AND agent = ? AND job = ? AND source = coalesce(?, source)", *key, source
    )


def give(db: Database, event: JobEvent, run_id: int) -> None:
    db.execute("UPDATE job_events SET run_id = ? WHERE id = ?", (run_id, event.id))


def take_back(db: Database, run_id: int) -> None:
    """Forget a run that never reached a model, so that its event waits for another."""
    with transaction(db):
        db.execute("UPDATE job_events SET run_id = NULL WHERE run_id = ?", (run_id,))
        db.execute("DELETE FROM runs WHERE id = ?", (run_id,))


def of_run(db: Database, run_id: int) -> JobEvent | None:
    return _first(db, "run_id = ?", run_id)


def drop_queued(db: Database, key: JobKey) -> None:
    db.execute("DELETE FROM job_events WHERE run_id IS NULL AND agent = ? AND job = ?", key)


def _first(db: Database, condition: str, *values: object) -> JobEvent | None:
    query = f"SELECT * FROM job_events INDEXED BY job_events_by_run WHERE {condition} ORDER BY id LIMIT 1"
    if not (row := db.execute(query, values).fetchone()):
        return None
    files = msgspec.json.decode(row["files"])
    return JobEvent(row["source"], row["text"], files, bool(row["outside"]), row["id"])
