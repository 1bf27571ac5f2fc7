"""What people and agents do with a run that is under way: start a task, speak to it, answer it, stop it."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import msgspec

from wildgecu_tui.agent.bookmark import Bookmark
from wildgecu_tui.engine.engine import Engine, Service
from wildgecu_tui.engine.runs.outcome import Outcome
from wildgecu_tui.engine.runs.runner import RunFinished, Runner, RunWaiting
from wildgecu_tui.engine.runs.scheduler import Scheduler
from wildgecu_tui.engine.runs.work import new_session
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.job_file import Job
from wildgecu_tui.protocol.events import Approval, Changed
from wildgecu_tui.protocol.requests import AnswerApproval
from wildgecu_tui.protocol.tasks import AnswerRun
from wildgecu_tui.store import mail, messages, run_states, runs, sessions
from wildgecu_tui.store.db import transaction
from wildgecu_tui.store.messages import APP_NAME, Message
from wildgecu_tui.store.run_states import RunState
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import is_clipped, one_line

log = logging.getLogger(__name__)

_STOPPED = Outcome("interrupted", "It was stopped.")
_LOOK_SECONDS = 60  # a timer stands still while the machine sleeps, so the clock is read this often


class Tasks(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        engine.runtime.tasks = self
        self._changes: dict[int, asyncio.Event] = {}  # by the run that somebody waits for
        self._question_came = asyncio.Event()

    @property
    def _runner(self) -> Runner:
        return self.engine.service(Scheduler).runner

    def add(self, run: Run, prompt: Message, state: RunState, environ: Mapping[str, str] | None) -> Run:
        """Store the task and start it. Once this returns, the task survives the end of the engine."""
        db, home = self.engine.db, self.engine.home.agent(run.agent)
        run.title = one_line(prompt.content, 200)
        with transaction(db):
            run.session_id = new_session(
                self.engine, Job(home, home.crons, run.job, state.settings), run.title
            ).id
            messages.append(db, run.session_id, prompt)
            self._runner.claim(run)
            run_states.save(db, run.id, state)
        self._runner.take_up(run, environ)
        return run

    def say(self, run_id: int, message: Message) -> Run:
        run = self._open(run_id)
        if not message.content.strip():
            raise UserError("The message is empty. Say something first.")
        message.steers = True
        mail.post(self.engine.db, run.session_id, message, wakes=True)
        self._runner.take_up(run)
        return run

    def answer(self, given: AnswerRun) -> Run:
        db, run = self.engine.db, self._open(given.run_id)
        state = run_states.find(db, run.id)
        if run.status != "waiting" or state is None:
            raise UserError(f"Run {run.id} is not waiting for an answer. It may have had one already.")
        bookmark = msgspec.json.decode(state.bookmark, type=Bookmark)
        question = bookmark.question
        assert question
        if given.question_id not in ("", question.id):
            raise UserError(f"Run {run.id} asks something else now. Look at it again.")
        answer = _answer(run, question, given)
        with transaction(db):
            if not bookmark.answer(answer):
                mail.post(db, run.session_id, _word_of(question, answer), wakes=True)
            state.bookmark = msgspec.Raw(msgspec.json.encode(bookmark))
            run_states.save(db, run.id, state)
            runs.update(db, run, status="running", question={}, asked_at=None, unread=False)
        self._runner.take_up(run, given.env)
        self.engine.publish(Changed("runs", run.agent))
        return run

    async def stop(self, run_id: int) -> Run:
        await self._runner.end(self._open(run_id).id, _STOPPED)
        return runs.get(self.engine.db, run_id)

    async def wait(self, run_id: int, until: Callable[[Run], bool]) -> Run:
        """Wait until `until` holds for the run. It is tested now, and each time that the run asks or ends."""
        while not until(run := runs.get(self.engine.db, run_id)):
            await self._changes.setdefault(run_id, asyncio.Event()).wait()
        return run

    async def stop_agent(self, name: str) -> None:
        await self.stop_where(lambda run: name in (run.agent, *run.delegators))

    async def stop_where(self, chosen: Callable[[Run], bool]) -> None:
        doomed = filter(chosen, runs.still_open(self.engine.db))
        await asyncio.gather(*(self._runner.end(run.id, _STOPPED) for run in doomed))

    def on(self, fact: object) -> None:
        if isinstance(fact, RunFinished | RunWaiting) and (change := self._changes.pop(fact.run.id, None)):
            change.set()
        if isinstance(fact, RunWaiting):
            self._question_came.set()
        elif isinstance(fact, RunFinished) and fact.reported_to:
            self._deliver(fact.reported_to, fact.environ)

    async def run(self) -> None:
        for session_id in mail.addressees(self.engine.db):
            with suppress(UserError):  # This fails if the agent's folder is gone.
                self._deliver(session_id)
        while True:
            self._question_came.clear()
            pause: float | None = _LOOK_SECONDS
            try:
                pause = await self._end_long_waits()
            except sqlite3.Error:
                log.exception("A run that has waited too long could not be ended")
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):  # `wait_for` can lose a stop that comes with the event
                    await self._question_came.wait()

    async def _end_long_waits(self) -> float | None:
        """End the runs that have waited too long. Gives the seconds until the next look, if any run waits."""
        while run := runs.longest_waiting(self.engine.db):
            hours = Config().max_wait_hours
            with suppress(UserError):
                hours = self.engine.runtime.settings.config().max_wait_hours
            if (left := (run.asked_at or 0) + hours * 3600 - time.time()) > 0:
                return min(left, _LOOK_SECONDS)
            reason = f"Nobody answered within {hours:g} hours (max_wait_hours). It asked: {run.wants}"
            await self._runner.end(
                run.id, Outcome("blocked", reason, denied=[*filter(None, [run.question.get("rule")])])
            )
        return None

    def _deliver(self, session_id: str, environ: Mapping[str, str] | None = None) -> None:
        db, session = self.engine.db, sessions.find(self.engine.db, session_id)
        if session is None or self.engine.stopping:
            return
        run = runs.of_session(db, session.id) if session.kind == "run" else None
        if run and run.is_open:
            self._runner.take_up(run)
        else:
            self.engine.sessions.get(session.id).deliver(environ)

    def _open(self, run_id: int) -> Run:
        run = runs.get(self.engine.db, run_id)
        if not run.is_open:
            raise UserError(f"Run {run.id} has already ended ({run.status}).")
        return run


def _answer(run: Run, question: Approval, given: AnswerRun) -> AnswerApproval:
    text = given.text.strip()
    if question.questions and given.decision != "no":
        if not text:
            raise UserError(f"Run {run.id} asks a question: {run.wants} Give the answer with --text.")
        return AnswerApproval(
            run.session_id, question.id, "once", {each.text: text for each in question.questions}
        )
    if given.decision is None:
        raise UserError(f"Run {run.id} asks for an approval: {run.wants}. Answer once, always or no.")
    if given.decision != "no" and is_clipped(question.diff):
        raise UserError(f"Run {run.id} asks for a change that is too large to show whole. Answer no.")
    if given.rule and all(choice.rule != given.rule for choice in question.wider):
        raise UserError(f"Run {run.id} does not offer the rule {given.rule}.")
    return AnswerApproval(run.session_id, question.id, given.decision, rule=given.rule, reason=text)


def _word_of(question: Approval, answer: AnswerApproval) -> Message:
    """The user's answer as a message, for a model whose call could not be paused."""
    if answer.answers:
        said = f"The user has answered: {next(iter(answer.answers.values()))}"
    elif answer.decision == "no":
        said = f"The user said no to {question.tool} {question.subject}. {answer.reason}".strip()
    else:
        said = f"The user has allowed {question.tool} {question.subject}. Try it again."
    return Message("user", said, agent=APP_NAME, steers=True)
