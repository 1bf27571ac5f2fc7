"""Jobs as every list shows them: the files, with what state.db knows. No engine is needed."""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, Literal, get_args

from msgspec import Struct

from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import Job
from wildgecu_tui.home.jobs import load_jobs
from wildgecu_tui.store import job_events, job_progress, job_triggers
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.runs import OPEN, RunStatus
from wildgecu_tui.text import iso, span

JobStatus = Literal["active", "suspended", "done", "error"]
_RECENT_RUNS = 8
_FINISHED_SHOWN, _FINISHED_SECONDS = 3, 86400


class JobRow(Struct):
    job: Job
    status: JobStatus
    next_run: float | None  # in the past only for a one-time job that is waiting for a scheduler
    last_run: float | None
    recent: list[RunStatus]  # of the last eight runs, oldest first
    failures: int  # in a row; from two on, the job is backing off
    since: float
    queued: int = 0  # events that wait for a run
    problems: list[str] = []  # why the engine cannot serve a trigger at present

    @property
    def when(self) -> str:
        """What sets the job off, such as "Weekdays at 09:00"."""
        settings = self.job.settings
        return settings.triggers_in_words(self.job.schedule) if self.job.schedule else settings.cron

    @property
    def fires_by_itself(self) -> bool:
        """Whether it needs a scheduler."""
        return self.next_run is not None or (self.status == "active" and self.job.settings.on_events)

    @property
    def next_in_words(self) -> str:
        """When the job runs next, such as "in 14h", "paused" or "done"."""
        if self.status == "active" and self.queued:
            return f"{self.queued} due"
        if self.status == "active" and self.next_run is None:
            return "stalled" if self.problems else "any time" if self.fires_by_itself else "-"
        if self.next_run is None:
            return "paused" if self.status == "suspended" else self.status
        wait = self.next_run - time.time()
        return f"in {span(max(wait, 1))}" if wait > 0 else "due"

    def times(self) -> Iterator[datetime]:
        """The coming runs from `next_run` on, in the job's zone. There may be no end to them."""
        if self.job.schedule and self.next_run is not None:
            yield self.job.schedule.local(self.next_run)
            yield from self.job.schedule.times(self.next_run, self.since)

    def as_json(self) -> dict[str, Any]:
        zone = self.job.schedule.zone if self.job.schedule else None
        return {
            "agent": self.job.home.name,
            "name": self.job.name,
            "schedule": self.job.settings.cron,
            "timezone": zone.key if zone else self.job.settings.timezone,
            "status": self.status,
            "next_run": iso(self.next_run, zone),
            "last_run": iso(self.last_run, zone),
            "last_status": self.recent[-1] if self.recent else None,
            "failures": self.failures,
            "error": self.job.error or " ".join(self.problems) or None,
            "when": self.when,
            **{key: getattr(self.job.settings, key) or None for key in get_args(job_triggers.TriggerKind)},
            "queued": self.queued,
        }


def job_rows(db: Database, agents: Iterable[Home], config: Config) -> list[JobRow]:
    """The jobs of these agents, by agent and then by name."""
    return [job_row(db, job) for home in agents for job in load_jobs(home, config)]


def job_row(db: Database, job: Job) -> JobRow:
    now, progress = time.time(), job_progress.current(db, job)
    next_run, status = None, _status(job)
    if job.schedule and status == "active":
        next_run = progress.due(job.schedule)
        if next_run is not None and next_run <= now:
            next_run = job.schedule.after(now, progress.since) or next_run
        if next_run is None and not job.schedule.manual and not job.settings.on_events:
            status = "done"
    last = db.execute(
        "SELECT status, started_at FROM runs WHERE agent = ? AND job = ? AND source != 'draft'"
        " ORDER BY id DESC LIMIT ?",
        (*job.key, _RECENT_RUNS),
    ).fetchall()
    recent = [row["status"] for row in reversed(last)]
    last_run = last[0]["started_at"] if last else None
    row = JobRow(job, status, next_run, last_run, recent, progress.failures, progress.since)
    if job.settings.on_events:
        row.queued = job_events.queued(db).get(job.key, 0)
        row.problems = [each.problem for each in job_triggers.of_job(db, job.key).values() if each.problem]
    return row


def without_long_finished(rows: list[JobRow]) -> list[JobRow]:
    """Of the one-off jobs that are done, lists show only the last few, and those for a day."""

    def ended(row: JobRow) -> float:
        return row.last_run or (row.job.schedule and row.job.schedule.at) or 0

    latest = sorted((row for row in rows if row.status == "done"), key=ended)[-_FINISHED_SHOWN:]
    shown = {row.job.path for row in latest if time.time() - ended(row) < _FINISHED_SECONDS}
    shown |= {row.job.path for row in rows if row.status != "done" or set(row.recent) & set(OPEN)}
    return [row for row in rows if row.job.path in shown]


def _status(job: Job) -> JobStatus:
    return "error" if job.error else "suspended" if job.settings.suspended else "active"
