"""How far each of a job's triggers has got: the files seen, the runs followed, the output compared."""

import os
import time
from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct

from wildgecu_tui.home.job_file import Job
from wildgecu_tui.home.jobs import JobKey
from wildgecu_tui.store.db import Database, transaction
from wildgecu_tui.text import encodable

TriggerKind = Literal["watch", "webhook", "after", "if_changed"]


class Trigger(Struct):
    id: int
    agent: str
    job: str
    kind: TriggerKind
    definition: str
    since: float  # when the job was made, resumed or given this trigger
    position: int | None
    problem: str  # why the engine cannot serve it at present

    @property
    def key(self) -> JobKey:
        return self.agent, self.job


def of_job(db: Database, key: JobKey) -> dict[TriggerKind, Trigger]:
    rows = db.execute("SELECT * FROM job_triggers WHERE agent = ? AND job = ?", key)
    return {row["kind"]: Trigger(*row) for row in rows}


def of_events(db: Database) -> list[Trigger]:
    """Every job's `watch`, `webhook` and `after`."""
    return [Trigger(*row) for row in db.execute("SELECT * FROM job_triggers WHERE kind != 'if_changed'")]


def exists(db: Database, trigger: Trigger) -> bool:
    return bool(db.execute("SELECT 1 FROM job_triggers WHERE id = ?", (trigger.id,)).fetchone())


def webhook(db: Database, agent: str, job: str) -> Trigger | None:
    """The job's webhook, if it has one. The names come from a request, so case is ignored."""
    row = db.execute(
        "SELECT * FROM job_triggers WHERE kind = 'webhook' AND agent = ? COLLATE NOCASE"
        " AND job = ? COLLATE NOCASE",
        (encodable(agent), encodable(job)),
    ).fetchone()
    return Trigger(*row) if row else None


def note(db: Database, job: Job) -> None:
    """Start each trigger that is new or has changed. A broken file keeps those that it had."""
    if job.error:
        return
    wanted = _definitions(job)
    with transaction(db):
        for kind, stored in of_job(db, job.key).items():
            if wanted.get(kind) == stored.definition:
                del wanted[kind]
            else:
                db.execute("DELETE FROM job_triggers WHERE id = ?", (stored.id,))
        db.executemany(
            "INSERT INTO job_triggers (agent, job, kind, definition, since) VALUES (?, ?, ?, ?, ?)",
            [(*job.key, *each, min(job.modified, time.time())) for each in wanted.items()],
        )


def forget(db: Database, key: JobKey) -> None:
    db.execute("DELETE FROM job_triggers WHERE agent = ? AND job = ?", key)


def move_on(db: Database, trigger: Trigger, position: int) -> None:
    db.execute("UPDATE job_triggers SET position = ? WHERE id = ?", (position, trigger.id))


def set_problem(db: Database, trigger: Trigger, problem: str) -> None:
    db.execute("UPDATE job_triggers SET problem = ? WHERE id = ?", (problem, trigger.id))
    trigger.problem = problem


def seen_files(db: Database, trigger: Trigger) -> dict[str, str]:
    """The version of each file, by path."""
    rows = db.execute("SELECT path, version FROM watched_files WHERE trigger_id = ?", (trigger.id,))
    return {os.fsdecode(path): version for path, version in rows.fetchall()}


def see_files(db: Database, trigger: Trigger, versions: Mapping[str, str], gone: Iterable[str] = ()) -> None:
    with transaction(db):
        db.executemany(
            "REPLACE INTO watched_files VALUES (?, ?, ?)",
            [(trigger.id, os.fsencode(path), version) for path, version in versions.items()],
        )
        db.executemany(
            "DELETE FROM watched_files WHERE trigger_id = ? AND path = ?",
            [(trigger.id, os.fsencode(path)) for path in gone],
        )


def output_to_compare(db: Database, trigger: Trigger, repeated_run: int = 0) -> str | None:
    """The output of `if_changed` that was last dealt with.

    If the last run broke off, or is being repeated, that is the output from before that run.
    """
    row = db.execute("SELECT * FROM compared_outputs WHERE trigger_id = ?", (trigger.id,)).fetchone()
    broke_off = db.execute(
        "SELECT 1 FROM runs WHERE id = ? AND (status IN ('error', 'timeout', 'interrupted')"
        " OR (status = 'blocked' AND output = '' AND denied = '[]'))",  # blocked by a budget
        (trigger.position,),
    ).fetchone()
    return row["earlier" if broke_off or trigger.position == repeated_run else "latest"] if row else None


def keep_output(db: Database, trigger: Trigger, run_id: int, earlier: str | None, latest: str) -> None:
    with transaction(db):
        db.execute(
            "REPLACE INTO compared_outputs SELECT id, ?, ? FROM job_triggers WHERE id = ?",
            (earlier, latest, trigger.id),
        )
        move_on(db, trigger, run_id)


def _definitions(job: Job) -> dict[TriggerKind, str]:
    settings = job.settings
    found: dict[TriggerKind, str] = {"if_changed": settings.if_changed}
    if not settings.suspended:
        pattern = settings.watch.strip()
        start = "" if pattern[:1] in "/~" else f"{settings.workdir}\n"
        found |= {"watch": start + pattern, "webhook": settings.webhook, "after": settings.after}
    return {kind: definition for kind, definition in found.items() if definition}
