"""Follows the job files, and claims each time that comes due."""

import asyncio
import logging
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from wildgecu_tui.engine.engine import Engine, Service
from wildgecu_tui.engine.runs.runner import Runner
from wildgecu_tui.engine.runs.work import RunOptions
from wildgecu_tui.engine.storage import DatabaseWatch
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import Job, read_job
from wildgecu_tui.home.jobs import Chains, JobKey, job_files, with_conflicts_named, without_duplicates
from wildgecu_tui.home.triggers import folded
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import job_events, job_progress, runs
from wildgecu_tui.store.db import transaction
from wildgecu_tui.store.runs import Run

if TYPE_CHECKING:
    from wildgecu_tui.engine.runs.timetable import Timetable

log = logging.getLogger(__name__)

_EVERY_AGENT = ""
# A time counts as missed when it is this late. A busy machine is less late, and one that slept is more.
_LATE_SECONDS = 30
_RETRY_SECONDS = 10


@dataclass(frozen=True)
class JobsLoaded:
    """Published when the scheduler has taken in a change to the job files."""


class Scheduler(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.runner = Runner(engine)
        self._timetable: Timetable | None = None  # only while the engine is scheduling
        self._began = 0.0
        self._job_cache = JobCache()
        self._jobs: dict[str, dict[str, Job]] = {}  # those in the timetable, by agent and name
        self._queued: dict[JobKey, asyncio.Task[None]] = {}
        self._queued_events: dict[JobKey, asyncio.Task[None]] = {}
        self._told_broken: dict[JobKey, str] = {}  # the error for which a run has been recorded
        self._stale: set[str] = set()
        self._wake = asyncio.Event()

    @property
    def busy(self) -> bool:
        return self.runner.busy

    def on(self, fact: object) -> None:
        if not isinstance(fact, Changed):
            return
        if fact.what == "jobs":
            self._look_again(fact.agent)
        elif fact.what in ("agents", "mode") or (fact.what == "config" and not fact.agent):
            self._look_again()

    async def run(self) -> None:
        try:
            while True:
                self._wake.clear()
                try:
                    self.runner.recover()
                    await self._keep_up()
                except Exception:  # A failure such as a full disk must not end scheduling for good.
                    log.exception("The jobs could not be loaded")
                    await asyncio.sleep(_RETRY_SECONDS)
                    self._look_again()
                await self._wake.wait()
        finally:
            self._stop_scheduling()
            await self.runner.stop()

    async def stop_agent(self, name: str) -> None:
        for job in self._jobs.pop(name, {}).values():
            self._drop(job)
        await self.runner.stop(name)

    async def reload(self) -> list[Job]:
        """Read every file again, and give the jobs."""
        self._job_cache = JobCache()
        return await self._load(self.engine.home.agents())

    def job(self, key: JobKey) -> Job | None:
        """The job as it was last read, or None while the engine is not scheduling."""
        return self._jobs.get(key[0], {}).get(key[1])

    def key_like(self, wanted: JobKey) -> JobKey | None:
        """The job that has this `folded` key."""
        own = (jobs for agent, jobs in self._jobs.items() if agent.lower() == wanted[0])
        return next((job.key for jobs in own for job in jobs.values() if folded(job.key) == wanted), None)

    def on_event(self, key: JobKey) -> None:
        """Start a run for the job's oldest stored event, unless the job is busy."""
        job, queued = self.job(key), self._queued_events.get(key)
        if job and not job.settings.suspended and (queued is None or queued.done()):
            self._queued_events[key] = self.runner.spawn(key[0], self._fire_for_event(key))

    def _look_again(self, agent: str = _EVERY_AGENT) -> None:
        self._stale.add(agent)
        self._wake.set()

    async def _keep_up(self) -> None:
        if not self.engine.scheduling:
            self._stop_scheduling()
            return
        if self._timetable is None:
            self._began = time.time()
            await asyncio.to_thread(import_module, "wildgecu_tui.engine.runs.timetable")
            from wildgecu_tui.engine.runs import timetable

            self._timetable = timetable.Timetable(self._on_time, self._on_set_back)
            self._stale.add(_EVERY_AGENT)
        stale, self._stale = self._stale, set()
        if _EVERY_AGENT in stale:
            stale = {*self._jobs, *(home.name for home in self.engine.home.agents())}
        elif stale:
            # Agents whose jobs follow the job of another agent are read too, since its files can make or
            # break that `after`.
            stale |= {
                it.home.name for own in self._jobs.values() for it in own.values() if "/" in it.settings.after
            }
        await self._load([Home(self.engine.home.root, name) for name in sorted(stale)])

    def _stop_scheduling(self) -> None:
        if self._timetable:
            self._timetable.close()
        self._timetable, self._jobs = None, {}

    def _config(self) -> Config:
        try:
            config = self.engine.runtime.settings.config()
        except UserError:  # With a broken config the jobs still fire, and their runs say what is wrong.
            config = Config()
        self.runner.limit_to(config.max_concurrent_jobs)
        return config

    async def _load(self, agents: list[Home]) -> list[Job]:
        config, loaded = self._config(), []
        for home in agents:
            jobs = await asyncio.to_thread(self._read, home, config)
            self._take_in(home, jobs)
            loaded += jobs
        return loaded

    def _read(self, home: Home, config: Config) -> list[Job]:
        return Chains(home, lambda agent: self._job_cache.jobs(agent, config)).checked(home)

    def _take_in(self, home: Home, jobs: list[Job]) -> None:
        """Make the timetable match the agent's job files, leaving unchanged jobs alone."""
        if self._timetable is None:
            return
        db, before = self.engine.db, self._jobs.get(home.name)
        now = {job.name: job_progress.with_last_schedule(db, job) for job in reversed(jobs)}
        if before == now:
            return
        before = before or {}
        with transaction(db):
            job_progress.forget_others(db, home.name, now)
            changed = [
                (job, job_progress.note(db, job)) for job in now.values() if job != before.get(job.name)
            ]
        self._jobs[home.name] = now
        for name in before.keys() - now.keys():
            self._drop(before[name])
        for job, progress in changed:
            for problem in filter(None, [job.error, *job.warnings]):
                log.warning("%s", problem)
            if job.schedule and job.active:
                self._timetable.put(job.key, job.schedule, progress)
            else:
                self._drop(job)
        self.engine.publish(JobsLoaded())

    def _drop(self, job: Job) -> None:
        if self._timetable:
            self._timetable.drop(job.key)

    def _on_set_back(self) -> None:
        log.warning("The clock was set back, so every job's next time is worked out again.")
        self._jobs = {agent: {} for agent in self._jobs}
        self._look_again()

    def _on_time(self, key: JobKey) -> None:
        queued = self._queued.get(key)
        # If a run of this job is already waiting for a slot, that run covers this time too.
        if queued is None or queued.done():
            self._queued[key] = self.runner.spawn(key[0], self._fire_once_stored(key))

    async def _fire_once_stored(self, key: JobKey) -> None:
        """Fire the job, and try again while its claim cannot be stored, since the time is still due."""
        while True:
            try:
                return await self._fire(key)
            except Exception as error:
                await self.engine.service(DatabaseWatch).wait_out(error)

    async def _fire(self, key: JobKey) -> None:
        """Run the job if it is due.

        It is claimed only once it has a slot, so a crash before that leaves it due.
        """
        if not self._has_work(key):
            return
        async with self.runner.slot(key):
            self._queued.pop(key, None)
            job = self._current(key)
            run = job_progress.due_run(self.engine.db, job, time.time()) if job else None
            if job and run and self._claim(run):
                await self.runner.carry_out(job, run, RunOptions())

    async def _fire_for_event(self, key: JobKey) -> None:
        """Run the job for its oldest event. One transaction claims the run and gives it the event."""
        db = self.engine.db
        async with self.runner.slot(key):
            del self._queued_events[key]
            job, event = self._fresh(key), job_events.oldest(db, key)
            if not job or not event or job.settings.suspended or runs.job_is_open(db, *key):
                return
            # A broken file fails once in the inbox, and its events wait until it is mended.
            if job.error and self._told_broken.get(key) == job.error:
                return
            run = Run(*key, event.source, time.time())
            with transaction(db):
                self.runner.claim(run)
                if not job.error:
                    job_events.give(db, event, run.id)
            self._told_broken[key] = job.error
            await self.runner.carry_out(job, run, RunOptions())

    def _has_work(self, key: JobKey) -> bool:
        """Whether a time is due, after recording those that the job does not catch up on."""
        if not (job := self._current(key)):
            return False
        missed_before = max(self._began, time.time() - _LATE_SECONDS)
        skips = job.settings.missed == "skip"
        if skips and (missed := job_progress.due_run(self.engine.db, job, missed_before)):
            missed.status = "missed"
            missed.explain("No scheduler was running, or the machine was asleep.")
            self._claim(missed)
        return job_progress.due_run(self.engine.db, job, time.time()) is not None

    def _claim(self, run: Run) -> bool:
        """Record the run and move the job's schedule on. True if the run is to be carried out."""
        with transaction(self.engine.db):
            job_progress.advance(self.engine.db, run)
            return self.runner.claim(run)

    def _current(self, key: JobKey) -> Job | None:
        """The job as its file stands at this moment, if it may fire."""
        job = self._fresh(key)
        return job if job and job.active else None

    def _fresh(self, key: JobKey) -> Job | None:
        job = self.job(key)
        # The file is checked here too, since the watcher is a moment behind and does not follow links.
        if job and job.changed_on_disk():
            self._job_cache.forget(job)
            self._take_in(job.home, self._read(job.home, self._config()))
        return self.job(key) if self.engine.scheduling else None


class JobCache:
    """The job files as they were last read, so that only a changed one is read again."""

    def __init__(self) -> None:
        self._read: dict[str, dict[Path, tuple[object, Job]]] = {}

    def jobs(self, home: Home, config: Config) -> list[Job]:
        """The same as `load_jobs`. It may run in a thread."""
        before, now = self._read.get(home.name, {}), {}
        for path in job_files(home):
            stamp, known = (_stamp(path), config.timezone), before.get(path)
            now[path] = known if known and known[0] == stamp else (stamp, read_job(home, config, path))
        self._read[home.name] = now
        return with_conflicts_named(home, without_duplicates([job for _, job in now.values()]))

    def forget(self, job: Job) -> None:
        self._read.get(job.home.name, {}).pop(job.path, None)


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
