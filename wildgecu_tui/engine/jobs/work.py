"""What a run does: its condition, then one turn in a session of its own."""

import asyncio
import os
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from wildgecu_tui.agent.conversation import TurnOptions
from wildgecu_tui.backends import registry
from wildgecu_tui.engine.jobs import condition
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.jobs import Job
from wildgecu_tui.home.models import primary_ref, resolve
from wildgecu_tui.home.schedule import parse_duration
from wildgecu_tui.protocol.events import Done, Emit, Error, Event, Notice
from wildgecu_tui.store import runs, sessions
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.runs import Run, RunStatus
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.text import clip, encodable

if TYPE_CHECKING:
    from wildgecu_tui.engine.engine import Engine

SILENT = "[SILENT]"
NETWORK_PATIENCE_SECONDS = 15 * 60
NETWORK_PAUSES = (1.0, 2.0, 4.0, 8.0, 15.0)  # the last one repeats
_MAX_PREVIOUS_CHARS = 8_000


class Outcome(NamedTuple):
    status: RunStatus
    reason: str = ""
    output: str = ""
    denied: Sequence[str] = ()


class Starter(NamedTuple):
    """The client that runs a job by hand. A scheduled run has the defaults."""

    environ: Mapping[str, str] | None = None
    emit: Emit | None = None
    debug: bool = False


class Work:
    def __init__(self, engine: "Engine", job: Job, run: Run, starter: Starter) -> None:
        self._engine, self._job, self._run, self._starter = engine, job, run, starter
        # It counts on the monotonic clock, which stands still while the machine sleeps.
        self._timeout = asyncio.timeout(None)
        self._offline_since = 0.0
        self._tries = 0
        self._notices: list[str] = []

    async def do(self) -> Outcome:
        if self._job.error:
            return Outcome("error", self._job.error)
        found: str | None = ""
        if command := self._job.settings.condition:
            found = await condition.check(command, self._job.home, self._starter.environ)
        if found is None:
            return Outcome("skipped", "Its condition exited with 1.")
        await self._load_backend()
        ending = await self._take_turn(self._prompt(found))
        if ending.status == "refused":  # nothing was stored in it
            sessions.delete(self._engine.db, self._run.session_id)
            self._run.session_id = ""
        return self._outcome(ending)

    async def _load_backend(self) -> None:
        """Before the timeout starts, since a library's first import can take longer than a short one."""
        settings, environ = self._engine.runtime.settings, self._starter.environ
        config, own = settings.config(environ), settings.agent_config(self._job.home, environ)
        await registry.warm_up(resolve(config, primary_ref(config, own, self._job.settings.model)))

    async def _take_turn(self, prompt: str) -> Done | Error:
        job, run, settings = self._job, self._run, self._job.settings
        session = Session(run.agent, "run", title=job.name, work_dir=self._workdir(), model=settings.model)
        options = TurnOptions(
            self._starter.environ,
            allow=settings.allow,
            debug=self._starter.debug,
            job=job.name,
            memory=settings.memory,
            escalate=settings.escalate,
            mode=settings.mode,
            wait_for_network=self._wait_for_network if run.source == "scheduled" else None,
        )
        live = self._engine.sessions.add(session)
        runs.update(self._engine.db, run, session_id=session.id)
        async with self._timeout:
            self._start_timeout()
            # A turn that is cancelled, by the timeout too, still gives its ending.
            return await live.start(Message("user", prompt), options, listen=self._hear)

    def _start_timeout(self) -> None:
        if seconds := parse_duration(self._job.settings.timeout):
            self._timeout.reschedule(asyncio.get_running_loop().time() + seconds)

    async def _wait_for_network(self) -> bool:
        """Asked only before the first tool call. Nothing is done yet, so the timeout starts over."""
        self._offline_since = self._offline_since or time.monotonic()
        if self._timeout.expired() or time.monotonic() - self._offline_since >= NETWORK_PATIENCE_SECONDS:
            return False
        self._timeout.reschedule(None)
        await asyncio.sleep(NETWORK_PAUSES[min(self._tries, len(NETWORK_PAUSES) - 1)])
        self._tries += 1
        self._start_timeout()
        return True

    def _workdir(self) -> str:
        if not (named := self._job.settings.workdir):
            return ""
        folder = self._job.home.workspace / os.path.expanduser(named)  # noqa: PTH111
        if not folder.is_dir():
            raise UserError(f"The job's workdir, {folder}, is not a folder. Create it, or change the job.")
        return str(folder.resolve())

    def _prompt(self, found: str) -> str:
        job, run = self._job, self._run
        assert job.schedule, "a broken job is never run"
        local = job.schedule.local

        def told(moment: float) -> str:
            return f"{local(moment):%A %Y-%m-%d %H:%M}"

        facts = f"It is now {told(time.time())} ({job.schedule.zone.key})."
        if run.scheduled_for and time.time() - run.scheduled_for > 120:
            facts += f" This run is late: it was due on {told(run.scheduled_for)}."
        parts = [job.prompt, "---", facts]
        if found:
            parts.append(f"The job's condition printed:\n\n{found}")
        if previous := runs.last_report(self._engine.db, *job.key):
            report = clip(previous.output, _MAX_PREVIOUS_CHARS)
            parts.append(f"Your previous report, from {told(previous.started_at)}:\n\n{report}")
        return encodable("\n\n".join(parts))

    def _hear(self, event: Event) -> None:
        if isinstance(event, Notice) and event.topic in ("warning", "fallback", "handover"):
            self._notices.append(event.content)  # nobody watches a run, so they go into its record
        if self._starter.emit:
            self._starter.emit(event)

    def _outcome(self, ending: Done | Error) -> Outcome:
        status, reason = self._verdict(ending)
        output = "" if ending.content.strip() == SILENT else ending.content.strip()
        grantable = [rule for rule in ending.denied if rule not in ending.forbidden]
        return Outcome(
            status, " ".join(filter(None, [reason, *dict.fromkeys(self._notices)])), output, grantable
        )

    def _verdict(self, ending: Done | Error) -> tuple[RunStatus, str]:
        if isinstance(ending, Error):
            return "blocked" if ending.status == "budget" else "error", ending.message
        if ending.status == "interrupted" and self._timeout.expired():
            return "timeout", f"It was stopped after {self._job.settings.timeout}, the job's timeout."
        if ending.status == "interrupted":
            why = "The engine was stopped during this run." if self._engine.stopping else "It was stopped."
            return "interrupted", why
        if ending.denied:
            return "blocked", f"It was not allowed: {', '.join(ending.denied)}"
        if ending.status == "budget":
            return "blocked", "A budget stopped work that it had delegated. `wildgecu usage` shows which."
        if ending.status == "max_steps":
            return "error", "It was stopped at max_steps, the most model calls in one turn."
        if ending.status == "stuck":
            return "error", "It was stopped, since the same call kept failing the same way."
        return "silent" if ending.content.strip() == SILENT else "success", ""
