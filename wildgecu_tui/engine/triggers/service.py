"""Keeps each job's `watch`, `webhook` and `after` going, and has a run started for each stored event."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from wildgecu_tui.engine.engine import Engine, Service
from wildgecu_tui.engine.runs import briefing
from wildgecu_tui.engine.runs.runner import RunFinished
from wildgecu_tui.engine.runs.scheduler import JobsLoaded, Scheduler
from wildgecu_tui.engine.triggers.watch import FileWatch
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.triggers import JobKey, folded, parse_after, secret
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import job_events, job_triggers, runs
from wildgecu_tui.store.db import transaction
from wildgecu_tui.store.job_triggers import Trigger

log = logging.getLogger(__name__)

RETRY_SECONDS = 3.0


class Triggers(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._wake = asyncio.Event()
        self._watches: dict[tuple[int, JobKey], asyncio.Task[None]] = {}  # a rename keeps the trigger's id
        self._listener: dict[str, asyncio.Task[None]] = {}  # by address; there is one at most
        self._listen_problem = ""
        self._retry: asyncio.TimerHandle | None = None
        self._scheduled: list[Trigger] = []

    def on(self, fact: object) -> None:
        changed = isinstance(fact, Changed) and fact.what in ("mode", "config")
        if changed or isinstance(fact, JobsLoaded | RunFinished):
            self._wake.set()

    async def run(self) -> None:
        try:
            while await self._wake.wait():
                self._wake.clear()
                try:
                    await self._keep_up()
                except Exception:
                    # After a failure such as a full disk, nothing is lost, since all that is due is stored.
                    log.exception("The jobs' triggers could not be served")
                    await asyncio.sleep(RETRY_SECONDS)
                    self._wake.set()
        finally:
            await _keep_running(self._watches, {})
            await _keep_running(self._listener, {})

    async def _keep_up(self) -> None:
        db, scheduler = self.engine.db, self.engine.service(Scheduler)
        stored = job_triggers.of_events(db) if self.engine.scheduling else []
        self._scheduled = [trigger for trigger in stored if scheduler.job(trigger.key)]
        for trigger in self._of_kind("after"):
            self._follow(trigger)
        waiting = [key for key in job_events.queued(db) if scheduler.job(key)]
        for key in waiting:
            scheduler.on_event(key)
        if self._retry:
            self._retry.cancel()
        # Look again soon: if a claim fails, as on a full disk, no run will end and wake this loop.
        if waiting:
            self._retry = asyncio.get_running_loop().call_later(RETRY_SECONDS, self._wake.set)
        watched = self._of_kind("watch")
        await _keep_running(self._watches, {(it.id, it.key): partial(self._watch, it) for it in watched})
        address = self._config().webhook_listen
        wanted = {address: partial(self._listen, address)} if self._of_kind("webhook") else {}
        await _keep_running(self._listener, wanted)
        self._report_on_webhooks()

    def _of_kind(self, kind: job_triggers.TriggerKind) -> list[Trigger]:
        return [trigger for trigger in self._scheduled if trigger.kind == kind]

    def _config(self) -> Config:
        with suppress(UserError):  # each run says what is wrong with it
            return self.engine.runtime.settings.config()
        return Config()

    def _follow(self, trigger: Trigger) -> None:
        """Store an event for each new success of the earlier job, whichever engine it ran in."""
        db, wanted = self.engine.db, folded(parse_after(trigger.definition, trigger.agent))
        if not (earlier := self.engine.service(Scheduler).key_like(wanted)):
            return
        for run in runs.successes(db, *earlier, after_id=trigger.position or 0, since=trigger.since):
            with transaction(db):
                job_events.add(db, trigger.key, briefing.of_report(db, run))
                job_triggers.move_on(db, trigger, run.id)
        if trigger.position is None and not runs.job_is_open(db, *earlier):
            # Years of earlier runs are then passed over once, and not at every look.
            job_triggers.move_on(db, trigger, max((it.id for it in runs.history(db, *earlier, 1)), default=0))

    async def _watch(self, trigger: Trigger) -> None:
        watch = FileWatch(self.engine, trigger)
        while True:
            began = time.monotonic()
            try:
                if await watch.look():
                    self._wake.set()
                self._report(trigger, watch.problem)
            except Exception:
                log.exception("The files of %s/%s could not be looked at", *trigger.key)
                await asyncio.sleep(RETRY_SECONDS)
            await asyncio.sleep(watch.pause(time.monotonic() - began, len(self._watches)))

    async def _listen(self, address: str) -> None:
        await asyncio.to_thread(import_module, "wildgecu_tui.engine.triggers.webhook")
        # It is loaded by now, and named again so that its use is type-checked.
        from wildgecu_tui.engine.triggers.webhook import WebhookListener

        while True:
            try:
                async with WebhookListener(self.engine, self._wake.set).at(address):
                    self._listen_problem = ""
                    self._wake.set()
                    await asyncio.Future()
            except UserError as error:
                if str(error) != self._listen_problem:
                    self._listen_problem = str(error)
                    self._wake.set()
            await asyncio.sleep(RETRY_SECONDS)

    def _report_on_webhooks(self) -> None:
        for trigger in self._of_kind("webhook"):
            try:
                secret(self.engine.home, trigger.definition)
            except UserError as error:
                self._report(trigger, str(error))
            else:
                self._report(trigger, self._listen_problem)

    def _report(self, trigger: Trigger, problem: str) -> None:
        """Store a trigger's problem, which the lists of jobs show for as long as it lasts."""
        if problem != trigger.problem:
            job_triggers.set_problem(self.engine.db, trigger, problem)
            if problem:
                log.warning("%s/%s: %s", *trigger.key, problem)
            self.engine.publish(Changed("runs", trigger.agent))


async def _keep_running(
    running: dict[Any, asyncio.Task[None]], wanted: Mapping[Any, Callable[[], Coroutine[Any, Any, None]]]
) -> None:
    """End the tasks that are no longer wanted, and then start those that are missing."""
    if unwanted := [running.pop(key) for key in running.keys() - wanted.keys()]:
        for task in unwanted:
            task.cancel()
        await asyncio.wait(unwanted)
    for key in wanted.keys() - running.keys():
        running[key] = asyncio.create_task(wanted[key]())
