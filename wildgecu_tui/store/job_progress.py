"""How far each job has got through its schedule."""

import time
from collections.abc import Container
from datetime import UTC

from msgspec import Struct, structs

from wildgecu_tui.home.job_file import Job
from wildgecu_tui.home.schedule import MANUAL, Schedule, parse_schedule
from wildgecu_tui.home.schedule_words import day_and_time
from wildgecu_tui.store import job_triggers
from wildgecu_tui.store.db import Database, transaction
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import iso

_FIRST_BACKOFF_SECONDS = 30
_LONGEST_BACKOFF_SECONDS = 3600
_INSTANT = 0.001


class JobProgress(Struct):
    agent: str
    job: str
    schedule: str
    modified: float
    since: float  # when it was made, resumed or given this schedule
    handled: float  # no time up to here is still due
    failures: int = 0  # in a row
    retry_at: float = 0  # while it backs off, earlier times are passed over

    def due(self, schedule: Schedule) -> float | None:
        """The first time that is not accounted for. It may have passed."""
        return schedule.after(max(self.handled, self.retry_at - _INSTANT), self.since)

    def end_backoff(self, moment: float) -> "JobProgress":
        """The progress with the backoff ended.

        The times that it skipped up to `moment` are not made up for.
        """
        handled = max(self.handled, min(self.retry_at, moment) - _INSTANT)
        return structs.replace(self, handled=handled, failures=0, retry_at=0)


def current(db: Database, job: Job) -> JobProgress:
    """The job's progress, given what its file says now. Nothing is written."""
    return _brought_up_to(job, _stored(db, *job.key))


def note(db: Database, job: Job) -> JobProgress:
    """Store the job's progress as its file stands, so that a later edit is not taken for a new job."""
    with transaction(db):
        stored = _stored(db, *job.key)
        progress = _brought_up_to(job, stored)
        if progress != stored and job.schedule:
            _store(db, progress)
        job_triggers.note(db, job)
    return progress


def with_last_schedule(db: Database, job: Job) -> Job:
    """The job, with its last good schedule if its file is broken, so that it fails visibly in the inbox."""
    stored = _stored(db, *job.key) if job.error else None
    return (
        structs.replace(job, schedule=parse_schedule(stored.schedule)) if stored and stored.schedule else job
    )


def due_run(db: Database, job: Job, until: float) -> Run | None:
    """One run, not yet claimed, for all the job's times that are due up to `until`."""
    progress = note(db, job)
    first = progress.due(job.schedule) if job.schedule else None
    if job.schedule is None or first is None or first > until:
        return None
    run = Run(*job.key, "scheduled", time.time(), job.schedule.latest(first, until, progress.since))
    if run.scheduled_for != first:
        run.reason = f"This stands for every time since {day_and_time(job.schedule.local(first))}."
    return run


def advance(db: Database, run: Run) -> None:
    """Mark every scheduled time up to the run's own as handled."""
    db.execute(
        "UPDATE job_progress SET handled = ? WHERE agent = ? AND job = ?",
        (run.scheduled_for, run.agent, run.job),
    )


def count_outcome(db: Database, run: Run) -> None:
    """From the second failure in a row a job backs off, twice as long each time. A good run ends that."""
    stored = _stored(db, run.agent, run.job)
    if stored is None or run.status not in ("error", "timeout", "success", "silent", "blocked"):
        return
    progress = stored.end_backoff(run.started_at)
    if run.status in ("error", "timeout"):
        progress.failures = stored.failures + 1
    if progress.failures > 1:
        wait = min(_FIRST_BACKOFF_SECONDS * 2 ** (progress.failures - 2), _LONGEST_BACKOFF_SECONDS)
        # Counted from the scheduled time, so that an hourly job never loses an hour.
        progress.retry_at = (run.scheduled_for or run.started_at) + wait
    _store(db, progress)


def forget(db: Database, agent: str, job: str) -> None:
    db.execute("DELETE FROM job_progress WHERE agent = ? AND job = ?", (agent, job))
    job_triggers.forget(db, (agent, job))


def forget_others(db: Database, agent: str, jobs: Container[str]) -> None:
    for (job,) in db.execute("SELECT job FROM job_progress WHERE agent = ?", (agent,)).fetchall():
        if job not in jobs:
            forget(db, agent, job)


def _store(db: Database, progress: JobProgress) -> None:
    db.execute("REPLACE INTO job_progress VALUES (?, ?, ?, ?, ?, ?, ?, ?)", structs.astuple(progress))


def _stored(db: Database, agent: str, job: str) -> JobProgress | None:
    row = db.execute("SELECT * FROM job_progress WHERE agent = ? AND job = ?", (agent, job)).fetchone()
    return JobProgress(*row) if row else None


def _brought_up_to(job: Job, stored: JobProgress | None) -> JobProgress:
    now, schedule = time.time(), _schedule_text(job)
    changed_at = min(job.modified, now)
    if stored is None:
        return JobProgress(*job.key, schedule, job.modified, changed_at, changed_at)
    if stored.schedule != schedule:
        # With no newer file, the cause is the config's zone or an older file moved into place.
        since = changed_at if job.modified > stored.modified else now
        return JobProgress(*job.key, schedule, job.modified, since, since)
    if stored.modified != job.modified:  # An edit ends the backoff, since it may have fixed the job.
        stored = structs.replace(stored.end_backoff(changed_at), modified=job.modified)
    # Stored times lie in the future if the clock was set back, so they are capped. The claimed runs still
    # keep a time from running twice.
    retry_at = min(stored.retry_at, now + _LONGEST_BACKOFF_SECONDS)
    return structs.replace(stored, handled=min(stored.handled, now), retry_at=retry_at)


def _schedule_text(job: Job) -> str:
    """One spelling for each schedule, with the zone only where it matters."""
    schedule = job.schedule
    if schedule is None or job.settings.suspended:
        return ""
    if schedule.manual:
        return MANUAL
    if schedule.cron:
        return f"TZ={schedule.zone.key} {schedule.cron}"
    return f"@every {schedule.every:f}s" if schedule.every else f"@at {iso(schedule.at, UTC)}"
