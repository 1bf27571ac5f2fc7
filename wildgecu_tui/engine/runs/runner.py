"""Runs from their claim to their record: so many at once, and never two of one job."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from wildgecu_tui.agent import history, register
from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.runs import results
from wildgecu_tui.engine.runs.outcome import Outcome
from wildgecu_tui.engine.runs.work import RunOptions, Work
from wildgecu_tui.engine.storage import DatabaseWatch
from wildgecu_tui.errors import UserError, explain, is_passing
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import Job, JobSettings
from wildgecu_tui.home.jobs import JobKey, find_job
from wildgecu_tui.protocol.events import Changed, Notice
from wildgecu_tui.store import job_events, job_progress, messages, run_states, runs
from wildgecu_tui.store.db import transaction
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.runs import OPEN, REPORTED, Run, Source

log = logging.getLogger(__name__)
T = TypeVar("T")
_DIED = "The engine died during this run. It was not run again, since it may have acted already."
# On a full disk, a run waits this long to write its result file, and is then stored without it.
_RESULT_PATIENCE_SECONDS = 30
_ORPHANED = Outcome("interrupted", "The run that started it has ended.")


@dataclass(frozen=True)
class RunFinished:
    """Published once a run is stored with its final status, unless it was missed or overlapped."""

    run: Run
    settings: JobSettings
    reported_to: str = ""  # the session that its report has been posted to
    environ: Mapping[str, str] | None = None

    @property
    def to_deliver(self) -> bool:
        """Whether the job's `notify` key asks for this run to be sent to the user."""
        notify = self.settings.notify
        return self.run.unread and (notify == "always" or (notify == "failure" and self.run.failed))


@dataclass(frozen=True)
class RunWaiting:
    """Published once for each question, when the run has been stored as waiting for the user."""

    run: Run
    settings: JobSettings


def _never_began(run: Run) -> bool:
    """Whether it is an event's run that did not reach a model, so that the next engine can start afresh."""
    return run.is_for_event and not run.session_id


class Runner:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._left_over = runs.unfinished(engine.db)  # the runs that a dead engine left open
        self._register = engine.runtime.work
        # By run id: the task of each run that is working, or waiting for a slot.
        self._in_hand: dict[int, asyncio.Task[Any]] = {}
        # By run id: the clients' environments, which hold keys and so are never stored.
        self._environs: dict[int, Mapping[str, str]] = {}
        self._limit = Config().max_concurrent_jobs
        self._slots = asyncio.Semaphore(self._limit)
        self._task_slots: dict[tuple[int, int], asyncio.Semaphore] = {}

    @property
    def busy(self) -> bool:
        return bool(self._register.all("run"))

    def limit_to(self, count: int) -> None:
        """Change how many jobs run at once. Runs that hold a slot, or wait for one, keep the old limit."""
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
        """The slot for a job's run. A job with an open run needs none, since its new run will be skipped."""
        return nullcontext() if runs.job_is_open(self._engine.db, *key) else self._slots

    def claim(self, run: Run) -> bool:
        """Record the run. True if it is to be carried out: it is new, not missed, and overlaps nothing."""
        if (
            run.status == "running"
            and not run.is_task
            and runs.job_is_open(self._engine.db, run.agent, run.job)
        ):
            run.status = "skipped"
            run.explain("The run before it was still going.")
        if run.status != "running":
            run.finished_at = run.started_at
        if not runs.claim(self._engine.db, run):
            return False
        # The change is published later, so that the caller's transaction is committed before anyone looks.
        asyncio.get_running_loop().call_soon(self._engine.publish, Changed("runs", run.agent))
        return run.status == "running"

    async def run_now(self, job: Job, source: Source, starter: RunOptions) -> Run:
        slot = self.slot(job.key)
        if starter.emit and slot is self._slots and self._slots.locked():
            starter.emit(Notice("Waiting for another job to finish (max_concurrent_jobs).", "retry"))
        async with slot:
            run = Run(*job.key, source, time.time())
            if self.claim(run):
                await self.carry_out(job, run, starter)
        return runs.get(self._engine.db, run.id)  # It is read again, so that it has its cost.

    async def carry_out(self, job: Job, run: Run, starter: RunOptions) -> None:
        """Do the run. Even if cancelled, it gets its final status, or is left ready to go on later."""
        task = asyncio.current_task()
        assert task
        self._in_hand[run.id] = task
        self._keep_environ(run, starter.environ)
        try:
            outcome = await Work(self._engine, job, run, starter).do()
        except asyncio.CancelledError:
            outcome = Outcome("interrupted", "It was stopped before it reached the model.")
        except Exception as error:
            if not isinstance(error, UserError | OSError):
                log.exception("Run %d failed", run.id)
            outcome = Outcome("error", explain(error))
        finally:
            del self._in_hand[run.id]
        if outcome.status == "waiting":
            self._engine.publish(Changed("runs", run.agent))
            self._engine.publish(RunWaiting(run, job.settings))
        goes_on_later = run.is_task and outcome.status == "interrupted" and self._engine.stopping
        if outcome.status == "interrupted" and self._engine.stopping and _never_began(run):
            job_events.take_back(self._engine.db, run.id)
        elif outcome.status not in OPEN and not goes_on_later:
            await self._finish_once_stored(job, run, outcome)

    def take_up(self, run: Run, environ: Mapping[str, str] | None = None) -> None:
        """Go on with a run from its stored state, once it has a slot.

        A run that is under way is left alone.
        """

        async def go_on() -> None:
            async with self._slot_for(run):
                if not self._engine.stopping:  # If this engine is stopping, the next one takes the run up.
                    now = runs.get(self._engine.db, run.id)
                    await self.carry_out(self._job_of(now), now, RunOptions(self._environs.get(run.id)))

        def forget(task: asyncio.Task[None]) -> None:
            if self._in_hand.get(run.id) is task:
                del self._in_hand[run.id]

        self._keep_environ(run, environ)
        if run.status == "running" and run.id not in self._in_hand and not self._engine.stopping:
            self._in_hand[run.id] = self.spawn(run.agent, go_on())
            self._in_hand[run.id].add_done_callback(forget)

    async def end(self, run_id: int, outcome: Outcome) -> None:
        """End a run that is open, wherever it stands, and all the tasks that it started."""
        db = self._engine.db
        while task := self._in_hand.get(run_id):
            if not task.cancelling():
                task.cancel()
            await asyncio.wait([task])
        if (run := runs.get(db, run_id)).is_open:
            self._close_calls(run, f"This call was not run. {outcome.reason}")
            await self._finish_once_stored(self._job_of(run), run, outcome)
        await self._end_tasks_of(run)

    def recover(self) -> None:
        """Take up the tasks that the last engine left open, and close the job runs that it cut off."""
        db = self._engine.db
        while self._left_over:
            # The run stays in the list until it has been dealt with, in case a write fails.
            run = msgspec.structs.replace(self._left_over[0])
            state = run_states.find(db, run.id)
            if not state or state.phase == "working":
                self._close_calls(run, history.NO_RESULT)
            caller = runs.of_session(db, run.caller_session) if run.caller_session else None
            if _never_began(run):
                job_events.take_back(db, run.id)
            elif caller and not caller.is_open and (caller.finished_at or 0) >= run.started_at:
                self.spawn(run.agent, self.end(run.id, _ORPHANED))
            elif state and (run.is_task or state.phase != "working"):
                # The run was cut off in mid-turn, so its old answers and open calls no longer apply.
                if state.phase == "working":
                    run_states.save(db, run.id, msgspec.structs.replace(state, bookmark=msgspec.Raw(b"{}")))
                self.take_up(run)
            else:
                job, last = self._job_of(run), messages.last(db, run.session_id, "assistant")
                outcome = Outcome("interrupted", _DIED, last.content if last else "")
                self._finish(
                    job.home, job.settings, run, outcome, last.created_at if last else run.started_at
                )
            del self._left_over[0]

    def _slot_for(self, run: Run) -> asyncio.Semaphore:
        """The slots that the run waits for.

        Tasks have slots apart from jobs, so they never hold one up. Each depth of task has its own, so that a
        task never waits for a slot that its caller holds.
        """
        if not run.is_task:
            return self._slots
        limit = self._limit
        with suppress(UserError):  # A broken config is reported by the run itself.
            limit = self._engine.runtime.settings.config(self._environs.get(run.id)).max_concurrent_jobs
        return self._task_slots.setdefault((limit, len(run.delegators)), asyncio.Semaphore(limit))

    def _job_of(self, run: Run) -> Job:
        """The run's job, with the settings that the run began with if those were stored."""
        home, settings = Home(self._engine.home.root, run.agent), JobSettings()
        if state := run_states.find(self._engine.db, run.id):
            settings = state.settings
        else:
            with suppress(UserError):
                settings = find_job(home, Config(), run.job).settings
        return Job(home, home.crons, run.job, settings)

    def _keep_environ(self, run: Run, environ: Mapping[str, str] | None) -> None:
        """Remember the run's environment.

        Equal ones share a copy, since one shell may start a thousand tasks.
        """
        if environ is not None:
            known = (each for each in reversed(self._environs.values()) if each == environ)
            self._environs[run.id] = next(known, environ)

    def _close_calls(self, run: Run, result: str) -> None:
        db = self._engine.db
        said = messages.context(db, run.session_id)
        for call in history.open_calls(said):
            closed = Message("tool", result, said[-1].role, call_id=call.id, failed=True)
            messages.append(db, run.session_id, closed)

    async def _end_tasks_of(self, run: Run) -> None:
        tasks = (task for task in runs.started_in(self._engine.db, run.session_id) if task.is_open)
        await asyncio.gather(*(self.end(task.id, _ORPHANED) for task in tasks))

    async def _finish_once_stored(self, job: Job, run: Run, outcome: Outcome) -> None:
        """Store the outcome, waiting out a full disk or a locked state.db, unless the run ends first."""
        moment = time.time()
        while runs.get(self._engine.db, run.id).is_open:
            ended = msgspec.structs.replace(run)
            try:
                self._finish(job.home, job.settings, ended, outcome, moment)
            except Exception as error:
                if self._engine.stopping:  # The next engine will close the run.
                    raise
                if ended.result_file and is_passing(error):
                    (job.home.cron_results / ended.result_file).unlink(missing_ok=True)
                await self._engine.service(DatabaseWatch).wait_out(error)

    def _finish(self, home: Home, settings: JobSettings, run: Run, outcome: Outcome, moment: float) -> None:
        db = self._engine.db
        run.status, run.output, run.denied = outcome.status, outcome.output, list(outcome.denied)
        run.finished_at, run.question, run.cost_usd = moment, {}, runs.get(db, run.id).cost_usd
        run.explain(outcome.reason)
        run.unread = run.status in REPORTED and run.source != "draft"
        if run.unread and not run.is_task and home.folder.is_dir():
            try:
                run.result_file = results.write(home, run, settings.keep)
            except (UserError, OSError) as error:  # The output is not lost, since the inbox has it.
                if is_passing(error) and time.time() - moment < _RESULT_PATIENCE_SECONDS:
                    raise
                run.status = run.status if run.failed else "error"
                run.explain(explain(error))
        with transaction(db):
            runs.save(db, run)
            if run.source not in ("draft", "task"):
                job_progress.count_outcome(db, run)
            reported_to = results.post_report(db, run, settings)
        log.info("Run %d of %s/%s: %s.", run.id, run.agent, run.job, run.status)
        if any(task.is_open for task in runs.started_in(db, run.session_id)):
            self.spawn(run.agent, self._end_tasks_of(run))
        self._engine.publish(Changed("runs", run.agent))
        self._engine.publish(RunFinished(run, settings, reported_to, self._environs.pop(run.id, None)))
