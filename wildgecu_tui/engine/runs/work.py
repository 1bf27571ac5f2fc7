"""What a run does: its condition, turns in a session of its own, and its check."""

import asyncio
import os
import time
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from wildgecu_tui.agent.bookmark import Bookmark
from wildgecu_tui.agent.routing import NoTarget
from wildgecu_tui.agent.turn_options import TurnOptions
from wildgecu_tui.agent.turn_runner import TurnRunner
from wildgecu_tui.backends import registry
from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.runs import briefing, check, condition
from wildgecu_tui.engine.runs.outcome import Outcome, Stop, outcome_of
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.job_file import Job
from wildgecu_tui.home.models import primary_ref, resolve
from wildgecu_tui.home.schedule import parse_duration
from wildgecu_tui.protocol.events import Done, Emit, Error, Event, Notice
from wildgecu_tui.store import job_events, job_triggers, mail, messages, run_states, runs, sessions
from wildgecu_tui.store.db import transaction
from wildgecu_tui.store.messages import APP_NAME, Message
from wildgecu_tui.store.run_states import RunState
from wildgecu_tui.store.runs import Run
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.usage import Cap
from wildgecu_tui.text import one_line

NETWORK_PATIENCE_SECONDS = 15 * 60
NETWORK_PAUSES = (1.0, 2.0, 4.0, 8.0, 15.0)  # the last one repeats


class RunOptions(NamedTuple):
    """What a client adds when it runs a job by hand. A scheduled run has the defaults."""

    environ: Mapping[str, str] | None = None
    emit: Emit | None = None
    debug: bool = False
    repeats: int = 0  # an earlier run, whose event and whose difference this one is given again


class Work:
    def __init__(self, engine: Engine, job: Job, run: Run, starter: RunOptions) -> None:
        self._engine, self._job, self._run, self._run_options = engine, job, run, starter
        # The timeout counts on the monotonic clock, which stands still while the machine sleeps.
        self._timeout = asyncio.timeout(None)
        self._offline_since = 0.0
        self._tries = 0
        stored = run_states.find(engine.db, run.id)
        self._state, self._is_stored = stored or RunState(job.settings), stored is not None
        self._bookmark = msgspec.json.decode(self._state.bookmark, type=Bookmark)
        self._began = time.monotonic()

    async def do(self) -> Outcome:
        if self._job.error:
            return Outcome("error", self._job.error)
        prompt = None
        if self._run.session_id:
            await self._load_backend()
        elif isinstance(begun := await self._begin(), Outcome):
            return begun
        else:
            prompt = begun
        try:
            async with self._timeout:
                self._start_timeout()
                return await self._work(prompt)
        except (TimeoutError, asyncio.CancelledError):
            # The run was stopped during its check. A turn would have given its own ending.
            return self._outcome(Done(self._state.reply, "interrupted"))

    async def _begin(self) -> Message | Outcome:
        """Give the run a session and return its prompt, or else say why it is not worth a model call."""
        db, job, run, environ = self._engine.db, self._job, self._run, self._run_options.environ
        found: str | None = ""
        if command := job.settings.condition:
            found = await condition.check(command, job.home, environ)
        if found is None:
            return Outcome("skipped", "Its condition exited with 1.")
        compared, earlier, latest, change = None, None, "", ""
        if followed := job.settings.if_changed:
            config = self._engine.runtime.settings.config(environ)
            latest = await condition.current_output(followed, job.home, config, environ)
            if run.source != "draft" and (compared := job_triggers.of_job(db, job.key).get("if_changed")):
                earlier = job_triggers.output_to_compare(db, compared, self._run_options.repeats)
            if earlier == latest:
                return Outcome("skipped", "Nothing has changed since the last time.")
            change = await asyncio.to_thread(briefing.of_change, earlier, latest)
        event = job_events.of_run(db, run.id if run.is_for_event else self._run_options.repeats)
        if not event and run.source in ("manual", "draft"):
            event = await briefing.stand_in(db, job)
        await self._load_backend()
        with transaction(db):
            session = new_session(self._engine, job)
            if compared:
                job_triggers.keep_output(db, compared, run.id, earlier, latest)
            if event and not run.is_for_event:
                job_events.add(db, job.key, event)
                job_events.give(db, event, run.id)
            runs.update(db, run, session_id=session.id)
        told = [f"The job's condition printed:\n\n{found}" * bool(found), change, event.text if event else ""]
        return Message(
            "user", briefing.prompt(db, job, run, told), outside=bool(change or (event and event.outside))
        )

    async def _work(self, prompt: Message | None) -> Outcome:
        """Take turns until the run is over, or has to wait for the user or for its own tasks."""
        db, run, state = self._engine.db, self._run, self._state
        while True:
            if state.phase != "answered" or mail.waiting(db, run.session_id):
                ending, first, prompt = await self._take_turn(prompt), prompt is not None, None
                # The turn stored nothing, so the empty session is removed.
                if ending.status == "refused" and first:
                    sessions.delete(db, run.session_id)
                    run.session_id = ""
                if ending.status == "waiting":
                    return self._ask()
                if ending.status not in ("success", "blocked"):
                    return self._outcome(ending)
                state.phase, state.reply = "answered", ending.content
                self._save()
            elif any(task.is_open for task in runs.started_in(db, run.session_id)):
                self._save(must=True)
                return Outcome("running")
            elif not self._job.settings.check or run.checked:
                return self._outcome(Done(state.reply, "success"))
            elif given_up := await self._check():
                return self._outcome(Error(given_up, "error", state.reply))

    async def _load_backend(self) -> None:
        """Load the backend before the timeout starts, since a first import can outlast a short timeout."""
        settings, environ = self._engine.runtime.settings, self._run_options.environ
        config, own = settings.config(environ), settings.agent_config(self._job.home, environ)
        await registry.warm_up(resolve(config, primary_ref(config, own, self._job.settings.model)))

    async def _take_turn(self, prompt: Message | None) -> Done | Error:
        state, live = self._state, self._engine.sessions.get(self._run.session_id)
        state.phase, live.granted = "working", state.granted
        self._save()
        if self._run.checked:  # The earlier check says nothing about what this turn will do.
            runs.update(self._engine.db, self._run, checked=None)
        # A turn that is cancelled, by the timeout too, still gives its ending.
        ending = await live.start(prompt, self._options(), listen=self._hear)
        state.denied += [rule for rule in ending.denied if rule not in state.denied]
        state.forbidden += ending.forbidden
        if ending.role == "escalation" and state.role != "escalation":
            state.role, state.failed_checks = "escalation", 0
        return ending

    def _options(self) -> TurnOptions:
        run, state, settings = self._run, self._state, self._job.settings
        waits = settings.approvals == "wait" and run.source != "draft"
        own_cap = [] if settings.max_usd is None else [Cap(run.id, settings.max_usd)]
        event = job_events.of_run(self._engine.db, run.id)
        return TurnOptions(
            self._run_options.environ,
            allow=settings.allow,
            yes=state.yes,
            approver=self._bookmark.approve if waits else None,
            debug=self._run_options.debug,
            job=self._job.name,
            memory=settings.memory,
            escalate=settings.escalate,
            mode=settings.mode,
            wait_for_network=self._wait_for_network if run.source not in ("manual", "draft") else None,
            run_id=run.id,
            situations=("task" if run.is_task else "run", *["code"] * state.in_project),
            delegators=tuple(run.delegators),
            caps=(*state.caps, *own_cap),
            bookmark=self._bookmark,
            # A link among the watched files must not open up what it leads to.
            readable=tuple(it for it in (event.files if event else ()) if os.path.realpath(it) == it),
            why_escalate="the check kept failing" if state.role == "escalation" else "",
        )

    def _ask(self) -> Outcome:
        question, db = self._bookmark.question, self._engine.db
        assert question
        question.id, self._state.phase = sessions.new_id(), "ready"
        with transaction(db):
            self._save(must=True)
            stored_question = msgspec.to_builtins(question)
            runs.update(
                db, self._run, status="waiting", question=stored_question, asked_at=time.time(), unread=True
            )
        return Outcome("waiting")

    async def _check(self) -> str:
        """Run the check. If it fails, send the agent back to work, or else say why the run is given up."""
        db, run, state, command = self._engine.db, self._run, self._state, self._job.settings.check
        live = self._engine.sessions.get(run.session_id)
        turn_runner = live.conversation(self._options(), live.tell)
        async with turn_runner.recording(command):
            failure = await check.failure(command, turn_runner.permissions, self._run_options.environ)
        with transaction(db):
            runs.update(db, run, checked=failure is None)
            if failure is None:
                self._engine.sessions.note(run.session_id, Notice(f"The check passed: {command}"), state.role)
                return ""
            state.failed_checks += 1
            if state.failed_checks > check.RETRIES:
                if state.role == "escalation" or not self._can_escalate(turn_runner):
                    how, _, printed = failure.partition("\n")
                    return f"{how} {one_line(printed.rpartition(chr(10))[2], 300)}".strip()
                state.role, state.failed_checks = "escalation", 0
            told = (
                f"{failure}\n\nThe work is not done until that check passes. Mend the cause, not the check."
            )
            mail.post(db, run.session_id, Message("user", told, agent=APP_NAME, steers=True), wakes=True)
            self._save()
        return ""

    def _can_escalate(self, turn_runner: TurnRunner) -> bool:
        try:
            return bool(turn_runner.target())
        except NoTarget as none:
            if self._job.settings.escalate:
                self._state.notices.append(str(none))
            return False

    def _save(self, *, must: bool = False) -> None:
        """Store the run's state. A job's run has none stored until it first has to stop halfway."""
        state, now = self._state, time.monotonic()
        state.seconds, self._began = state.seconds + now - self._began, now
        self._is_stored |= must
        if self._is_stored:
            state.bookmark = msgspec.Raw(msgspec.json.encode(self._bookmark))
            run_states.save(self._engine.db, self._run.id, state)

    def _start_timeout(self) -> None:
        self._began = time.monotonic()
        if seconds := parse_duration(self._job.settings.timeout):
            self._timeout.reschedule(asyncio.get_running_loop().time() + seconds - self._state.seconds)

    async def _wait_for_network(self) -> bool:
        """Pause while the network is down, and say whether to try again.

        This happens only before the first tool call. Nothing has been done by then, so the timeout starts
        over.
        """
        self._offline_since = self._offline_since or time.monotonic()
        if self._timeout.expired() or time.monotonic() - self._offline_since >= NETWORK_PATIENCE_SECONDS:
            return False
        self._timeout.reschedule(None)
        await asyncio.sleep(NETWORK_PAUSES[min(self._tries, len(NETWORK_PAUSES) - 1)])
        self._tries += 1
        self._start_timeout()
        return True

    def _hear(self, event: Event) -> None:
        if isinstance(event, Notice) and event.topic in ("warning", "fallback", "handover"):
            # Nobody watches a run, so such notices go into its record.
            self._state.notices.append(event.content.replace(" takes over: ", " took over: ", 1))
        if self._run_options.emit:
            self._run_options.emit(event)

    def _outcome(self, ending: Done | Error) -> Outcome:
        if isinstance(ending, Done) and self._has_left_files_unread():
            self._state.notices.append("It did not open the files, so it saw only their names.")
        timeout = self._job.settings.timeout if self._timeout.expired() else ""
        return outcome_of(ending, self._run, self._state, Stop(timeout, self._engine.stopping))

    def _has_left_files_unread(self) -> bool:
        """Whether files set the run off and it used no tool. A model may then have made up what they say."""
        db, run = self._engine.db, self._run
        event = job_events.of_run(db, run.id)
        return bool(event and event.files) and not any(it.calls for it in messages.after(db, run.session_id))


def new_session(engine: Engine, job: Job, title: str = "") -> Session:
    """The session that holds a run's transcript."""
    session = Session(job.home.name, "run", title=title or job.name, model=job.settings.model)
    if named := job.settings.workdir:
        folder = job.home.workspace / os.path.expanduser(named)  # noqa: PTH111
        if not folder.is_dir():
            raise UserError(f"The workdir, {folder}, is not a folder. Create it, or name another.")
        session.work_dir = str(folder.resolve())
    return sessions.create(engine.db, session)
