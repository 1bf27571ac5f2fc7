"""How far each job has got through its schedule."""

import time

from msgspec import Struct, structs

from wildgecu_tui.home.jobs import Job
from wildgecu_tui.home.schedule import Schedule
from wildgecu_tui.store.db import Database, transaction
from wildgecu_tui.store.runs import Run

_FIRST_BACKOFF_SECONDS = 30
_LONGEST_BACKOFF_SECONDS = 3600


class Progress(Struct):
    agent: str
    job: str
    schedule: str
    modified: float
    since: float  # when it was made, resumed or given this schedule
    handled: float  # no time up to here is still due
    failures: int = 0  # in a row
    retry_at: float = 0  # while it backs off, earlier times are passed over

    def due(self, schedule: Schedule, now: float) -> float | None:
        """The first time that is not accounted for. One before `now` was missed."""
        # Marks in the future are left by a clock that was set back. The claims keep that safe.
        retry_at = min(self.retry_at, now + _LONGEST_BACKOFF_SECONDS)
        return schedule.after(max(min(self.handled, now), retry_at - 0.001), self.since)


def current(db: Database, job: Job) -> Progress:
    """The job's progress, given what its file says now. Nothing is written."""
    return _brought_up_to(job, _stored(db, *job.key))


def note(db: Database, job: Job) -> Progress:
    """Remember the job as its file stands, so that a later change can be told from a first sight."""
    with transaction(db):
        stored = _stored(db, *job.key)
        progress = _brought_up_to(job, stored)
        if progress != stored and not job.error:
            db.execute("REPLACE INTO job_progress VALUES (?, ?, ?, ?, ?, ?, ?, ?)", structs.astuple(progress))
    return progress


def advance(db: Database, job: Job, handled: float) -> None:
    db.execute("UPDATE job_progress SET handled = ? WHERE agent = ? AND job = ?", (handled, *job.key))


def count_outcome(db: Database, run: Run) -> None:
    """From the second failure in a row a job backs off, twice as long each time. A good run ends that."""
    stored = _stored(db, run.agent, run.job)
    if stored is None or run.status not in ("error", "timeout", "success", "silent", "blocked"):
        return
    failures = stored.failures + 1 if run.status in ("error", "timeout") else 0
    wait = min(_FIRST_BACKOFF_SECONDS * 2 ** min(failures - 2, 10), _LONGEST_BACKOFF_SECONDS)
    # Counted from the scheduled time, so that an hourly job never loses an hour.
    retry_at = (run.scheduled_for or run.started_at) + wait if failures > 1 else 0
    # The times that were passed over are not caught up on when the wait is cut short.
    handled = max(stored.handled, min(stored.retry_at, run.started_at) - 0.001)
    db.execute(
        "UPDATE job_progress SET failures = ?, retry_at = ?, handled = ? WHERE agent = ? AND job = ?",
        (failures, retry_at, handled, run.agent, run.job),
    )


def forget(db: Database, agent: str, job: str) -> None:
    db.execute("DELETE FROM job_progress WHERE agent = ? AND job = ?", (agent, job))


def known(db: Database) -> set[tuple[str, str]]:
    return {(agent, job) for agent, job in db.execute("SELECT agent, job FROM job_progress")}


def _stored(db: Database, agent: str, job: str) -> Progress | None:
    row = db.execute("SELECT * FROM job_progress WHERE agent = ? AND job = ?", (agent, job)).fetchone()
    return Progress(*row) if row else None


def _brought_up_to(job: Job, stored: Progress | None) -> Progress:
    now, schedule = time.time(), _fingerprint(job)
    changed_at = min(job.modified, now)
    if stored is None:
        return Progress(*job.key, schedule, job.modified, changed_at, changed_at)
    if stored.schedule != schedule:
        # With no newer file, the cause is the config's zone or an older file moved into place.
        since = changed_at if job.modified > stored.modified else now
        return Progress(*job.key, schedule, job.modified, since, since)
    if stored.modified != job.modified:  # the edit may be the cure, so the back-off ends
        handled = max(stored.handled, min(stored.retry_at, changed_at) - 0.001)
        return structs.replace(stored, modified=job.modified, handled=handled, failures=0, retry_at=0)
    return stored


def _fingerprint(job: Job) -> str:
    if job.schedule is None or job.settings.suspended:
        return ""
    cron, every, at = job.schedule.cron, job.schedule.every, job.schedule.at
    return f"{cron} {job.schedule.zone.key}" if cron else f"every {every}" if every else f"at {at}"
