"""Runs from their claim to their record: so many at once, and never two of one job."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from wildgecu_tui.agent import register
from wildgecu_tui.engine.jobs import results
from wildgecu_tui.engine.jobs.work import Outcome, Starter, Work
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import Job, JobKey, Settings, find_job
from wildgecu_tui.protocol.events import Changed, Notice
from wildgecu_tui.store import job_progress, messages, runs
from wildgecu_tui.store.db import transaction
from wildgecu_tui.store.runs import REPORTED, Run, Source

if TYPE_CHECKING:
    from wildgecu_tui.engine.engine import Engine

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True)
class RunFinished:
    """Published once a run is stored with its final status, unless it was missed or overlapped."""

    run: Run
    settings: Settings

    @property
    def to_deliver(self) -> bool:
        """Whether the job's `notify` key asks for this run to be sent to the user."""
        notify = self.settings.notify
        return self.run.unread and (notify == "always" or (notify == "failure" and self.run.failed))


class Runner:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._left_over = runs.unfinished(engine.db)  # by an engine that died
        self._register = engine.runtime.work
        self._running: set[JobKey] = set()
        self._limit = Config().max_concurrent_jobs
        self._slots = asyncio.Semaphore(self._limit)

    @property
    def busy(self) -> bool:
        return bool(self._register.all("run"))

    def limit_to(self, count: int) -> None:
        """Runs that hold a slot, or wait for one, finish under the old limit."""
        if count != self._limit:
            self._limit, self._slots = count, asyncio.Semaphore(count)

    def spawn(self, agent: str, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        def finished(task: asyncio.Task[T]) -> None:
            if not task.cancelled() and (error := task.exception()):
                log.error("A run of %s could not be recorded", agent, exc_info=error)

        task = self._register.start("run", agent, work)
        task.add_done_callback(finished)
        return task

    async def stop(self, agent: str | None = None) -> None:
        await register.stop(self._register.all("run", agent=agent))

    def slot(self, key: JobKey) -> AbstractAsyncContextManager[object]:
        """A job that is running needs none, since it is about to be skipped."""
        return nullcontext() if key in self._running else self._slots

    def claim(self, run: Run) -> bool:
        """Record the run. True if it is to be carried out: it is new, not missed, and overlaps nothing."""
        if run.status == "running" and (run.agent, run.job) in self._running:
            run.status = "skipped"
            run.explain("The run before it was still going.")
        if run.status != "running":
            run.finished_at = run.started_at
        if not runs.claim(self._engine.db, run):
            return False
        # Later, so that the caller's transaction is committed before anyone looks.
        asyncio.get_running_loop().call_soon(self._engine.publish, Changed("runs", run.agent))
        return run.status == "running"

    async def run_now(self, job: Job, source: Source, starter: Starter) -> Run:
        if starter.emit and self._slots.locked() and job.key not in self._running:
            starter.emit(Notice("Waiting for another job to finish (max_concurrent_jobs).", "retry"))
        async with self.slot(job.key):
            run = Run(*job.key, source, time.time())
            if self.claim(run):
                await self.carry_out(job, run, starter)
        return runs.get(self._engine.db, run.id)  # with its cost

    async def carry_out(self, job: Job, run: Run, starter: Starter) -> None:
        """However it ends, cancelled too, the run is given its final status."""
        self._running.add(job.key)
        try:
            outcome = await Work(self._engine, job, run, starter).do()
        except asyncio.CancelledError:
            outcome = Outcome("interrupted", "It was stopped before it reached the model.")
        except Exception as error:
            if not isinstance(error, UserError | OSError):
                log.exception("Run %d failed", run.id)
            outcome = Outcome("error", explain(error))
        finally:
            self._running.discard(job.key)
        self._finish(job.home, job.settings, run, outcome, time.time())

    def recover(self) -> None:
        """Close the runs that the last engine left open. They are not run again."""
        for run in self._left_over:
            home, settings = Home(self._engine.home.root, run.agent), Settings()
            with suppress(UserError):
                settings = find_job(home, Config(), run.job).settings
            last = messages.last(self._engine.db, run.session_id, "assistant")
            reason = "The engine died during this run. It was not run again, since it may have acted already."
            outcome = Outcome("interrupted", reason, last.content if last else "")
            self._finish(home, settings, run, outcome, last.created_at if last else run.started_at)

    def _finish(self, home: Home, settings: Settings, run: Run, outcome: Outcome, moment: float) -> None:
        run.status, run.output, run.denied = outcome.status, outcome.output, list(outcome.denied)
        run.finished_at = moment
        run.explain(outcome.reason)
        run.unread = run.status in REPORTED and run.source != "draft"
        if run.unread and home.folder.is_dir():
            try:
                run.result_file = results.write(home, run, settings.keep)
            except (UserError, OSError) as error:  # the inbox still has the output
                run.status = run.status if run.failed else "error"
                run.explain(explain(error))
        with transaction(self._engine.db):
            runs.save(self._engine.db, run)
            if run.source != "draft":
                job_progress.count_outcome(self._engine.db, run)
        log.info("Run %d of %s/%s: %s.", run.id, run.agent, run.job, run.status)
        self._engine.publish(Changed("runs", run.agent))
        self._engine.publish(RunFinished(run, settings))
