"""A session in use: its turns, one at a time, and the mail that arrives between them."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from wildgecu_tui.agent import register
from wildgecu_tui.agent.runtime import Runtime
from wildgecu_tui.agent.turn_options import TurnOptions
from wildgecu_tui.agent.turn_runner import TurnRunner
from wildgecu_tui.engine.approvals import Approvals
from wildgecu_tui.engine.followers import FollowedSession, Follower
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.protocol.events import (
    Activity,
    Done,
    Emit,
    Error,
    Event,
    Notice,
    Steered,
    TurnStarted,
)
from wildgecu_tui.protocol.replay import announce
from wildgecu_tui.store import mail, messages, run_states, runs
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.sessions import Session

log = logging.getLogger(__name__)

_CANNOT_STEER = "This agent cannot be steered while it works, so your message is queued for afterwards."


@dataclass(frozen=True)
class TurnBegan:
    """Published once the prompt is stored."""

    session: Session
    message_id: int
    curate: bool  # false for a run, and under --no-memory
    environ: Mapping[str, str] | None = None


@dataclass(frozen=True)
class SessionEnded:
    """Published when nobody follows the session any more, and no turn is left in it."""

    session: Session


@dataclass
class _Origin:
    """What the register keeps with a turn."""

    sender: Follower | None
    tag: str
    options: TurnOptions
    listen: Emit | None = None
    steering: Message | None = None  # the turn's prompt, while the running turn may still take it in


class LiveSession(FollowedSession):
    def __init__(
        self,
        home: Home,
        session: Session,
        runtime: Runtime,
        outlives_clients: Callable[[], bool],
        granted: list[str] | None = None,
    ) -> None:
        super().__init__(home, session, runtime)
        self.approvals = Approvals(self._emit, self._answerable, self._report)
        self._outlives_clients = outlives_clients
        self.granted = [] if granted is None else granted  # the rules that the user allowed for the session
        self._warned: set[str] = set()
        self._one_at_a_time = asyncio.Lock()
        self._since = 0.0
        self._options = TurnOptions()  # the options of the running turn
        self._running: TurnRunner | None = None
        self._mail_environ: Mapping[str, str] | None = None
        self._has_mail = False

    @property
    def busy(self) -> bool:
        return bool(self._turns)

    @property
    def _turns(self) -> list[register.RunningWork]:
        """The running turn, and those that wait behind it."""
        return self.runtime.work.find("turn", self.session.id)

    @property
    def activity(self) -> Activity:
        options = self._options
        activity = Activity(
            self.home.name, "idle", self._since, run_id=options.run_id, session_id=self.session.id
        )
        activity.job = "" if options.job == runs.TASK else options.job
        activity.works_for = options.delegators[-1] if options.delegators else ""
        if self._turn_events:
            activity.state = "approval" if self.approvals.waiting else "working"
        return activity

    def leave(self, follower: Follower) -> None:
        request = self.followers.pop(follower, None)
        if request is None:
            return
        if request.one_off:
            register.cancel(turn for turn in self._turns if turn.detail.sender is follower)
        self.approvals.drop_unanswerable()
        self._end_if_unused()

    def options(self, follower: Follower) -> TurnOptions:
        request = self.followers[follower]
        approver = self.approvals.ask if request.approvals else None
        # Any other client's model was stored as the session's when it joined.
        model = request.model if request.one_off else ""
        return TurnOptions(
            request.env,
            model,
            allow=request.allow,
            yes=request.yes,
            approver=approver,
            debug=request.debug,
            mode=request.permission_mode or None,
            effort=request.effort if request.one_off and request.effort else None,
        )

    def set_mode(self, mode: PermissionMode) -> None:
        """Set the mode for every client that follows the session.

        The running turn has it from its next call.
        """
        for request in self.followers.values():
            request.permission_mode = mode
        for turn in self._turns:
            if not turn.detail.options.job:  # A user who watches a run must not change what the run may do.
                turn.detail.options.mode = mode
        self.announce_state()

    def conversation(self, options: TurnOptions, emit: Emit) -> TurnRunner:
        options.granted = self.granted
        return TurnRunner(self.runtime, self.home, self.session, options, emit)

    def start(
        self,
        prompt: Message | None,
        options: TurnOptions,
        sender: Follower | None = None,
        listen: Emit | None = None,
        tag: str = "",
        *,
        steer: bool = False,
    ) -> asyncio.Task[Done | Error]:
        """Take a turn, after those that are waiting. `listen` hears its events, up to the last.

        Cancelling the task stops the turn, and the task still gives its `Done`, unless it had not begun.
        A turn that cannot begin gives an `Error` with the status `refused`, and stores nothing.
        With `steer`, the running turn takes the prompt in at its next model call, if it makes one.
        """
        curate = not options.job and (sender is None or self.followers[sender].curate)
        warnings: set[str] = set()
        origin, options.incoming = _Origin(sender, tag, options, listen), self._incoming
        if steer and sender and self.busy and self._hears(self.followers[sender]):
            origin.steering = prompt
            if self._running and not self._running.can_be_steered:
                self.answer(sender, Notice(_CANNOT_STEER, "queued"))

        def emit(event: Event) -> None:
            if isinstance(event, TurnStarted):
                self._history_end, self._since, self._options = event.message_id - 1, time.time(), options
                self._woken, event.tag = event.woken and not (options.job or sender), tag
            if isinstance(event, Steered):
                self._drop_turn_of(event)
            self._emit(event)
            if listen:
                listen(event)
            if isinstance(event, TurnStarted):
                self._report()
                if prompt:
                    self.runtime.publish(TurnBegan(self.session, event.message_id, curate, options.environ))
                for warning in sorted(warnings - self._warned):
                    emit(Notice(warning, "warning"))
                self._warned |= warnings

        async def take() -> Done | Error:
            origin.steering = None
            if prompt:
                prompt.steers = False
                self._store_mail()  # Mail that came before the prompt is stored before it.
            self._running = runner = self.conversation(options, emit)
            try:
                if not options.run_id:  # a warning about the config is no part of a run's result
                    warnings.update(runner.warnings())
                ending = await runner.take(prompt)
            finally:
                self._running = None
            emit(ending)
            self._turn_events, self._woken = [], False
            self._report()
            return ending

        return self._enqueue(take, origin)

    def deliver(self, environ: Mapping[str, str] | None = None) -> None:
        """Deal with new mail. A running turn takes it in; otherwise it is stored now, or wakes the agent."""
        self._has_mail, self._mail_environ = self.busy, environ
        if self.busy:
            return
        if mail.wakes(self.runtime.db, self.session.id) and (options := self._woken_options()):
            self.start(None, options)
        else:
            self._store_mail()

    def compact(self, sender: Follower, tag: str = "") -> None:
        """Summarise the older turns. This is queued and stopped as a turn is."""
        options = self.options(sender)

        async def compact() -> Done:
            done = await self.conversation(options, self.tell).compact()
            words = "Older turns are summarised." if done else "There is nothing to summarise yet."
            answer = Done(words, "command", tag=tag)
            self.answer(sender, answer)
            return answer

        self._enqueue(compact, _Origin(sender, tag, options))

    def perform(self, work: Callable[[Emit], Awaitable[Done]], sender: Follower, tag: str = "") -> None:
        """Queue work that needs no model, but is shown and stopped as a turn is."""
        options = self.options(sender)

        async def take() -> Done | Error:
            self._history_end = messages.last_id(self.runtime.db, self.session.id)
            self._since, self._options = time.time(), options
            ending: Done | Error
            try:
                ending = await work(self._emit)
            except (OSError, sqlite3.Error) as error:
                ending = Error(explain(error), "error" if self._turn_events else "refused")
            if self._turn_events:
                self._emit(ending)
            self._turn_events = []
            return ending

        self._enqueue(take, _Origin(sender, tag, options))

    def interrupt(self, tag: str = "") -> list[asyncio.Task[Done | Error]]:
        """Stop every turn or, given a tag, only that message's."""
        return register.cancel(turn for turn in self._turns if tag in ("", turn.detail.tag))

    def _woken_options(self) -> TurnOptions | None:
        """The options for a turn that a report begins, or None if no turn is to begin.

        They are those of a client that wants such turns. With no such client, the turn has the mode in which
        the task was handed out.
        """
        db = self.runtime.db
        heads = [message.report for message in mail.waiting(db, self.session.id) if message.report]
        run = runs.of_session(db, self.session.id) if self.session.kind == "run" else None
        if run and all(runs.get(db, head.run_id).started_at <= (run.finished_at or 0) for head in heads):
            return None  # The run that wanted these reports is over.
        for follower, request in reversed(self.followers.items()):
            if request.woken_turns:
                return self.options(follower)
        states = (run_states.find(db, head.run_id) for head in reversed(heads))
        return TurnOptions(self._mail_environ, mode=next((it.settings.mode for it in states if it), None))

    def _incoming(self) -> list[Message]:
        steering = [
            turn.detail.steering
            for turn in self._turns
            if turn.detail.steering and not turn.task.cancelling()
        ]
        for prompt in steering:
            prompt.steers = True
        return [*mail.waiting(self.runtime.db, self.session.id), *steering]

    def _drop_turn_of(self, event: Steered) -> None:
        for turn in self._turns:
            origin: _Origin = turn.detail
            if origin.steering and origin.steering.id == event.message_id:
                if origin.listen:
                    origin.listen(event)
                if origin.sender in self.followers and not self._options.job:
                    curate = self.followers[origin.sender].curate
                    self.runtime.publish(
                        TurnBegan(self.session, event.message_id, curate, origin.options.environ)
                    )
                event.tag, origin.sender, origin.steering = origin.tag, None, None
                turn.task.cancel()

    def _store_mail(self) -> None:
        for message in mail.waiting(self.runtime.db, self.session.id):
            mail.store(self.runtime.db, self.session.id, message)
            for event in announce(message):
                self.tell(event)

    def _enqueue(
        self, work: Callable[[], Awaitable[Done | Error]], origin: _Origin
    ) -> asyncio.Task[Done | Error]:
        async def run() -> Done | Error:
            try:
                async with self._one_at_a_time:
                    return await work()
            except Exception as error:
                if not isinstance(error, UserError):
                    log.exception("A turn could not begin")
                return Error(explain(error), "refused")

        def finished(task: asyncio.Task[Done | Error]) -> None:
            ending = Error("Stopped.", "refused") if task.cancelled() else task.result()
            if origin.sender and ending.status == "refused":
                ending.tag = origin.tag
                self.answer(origin.sender, ending)
            if not self.busy and not origin.options.job:
                # If this write fails, the mail stays for the next turn or the next engine.
                with suppress(sqlite3.Error):
                    self._after_turns(ending)
            self.announce_state()
            self._end_if_unused()

        task = self.runtime.work.start("turn", self.home.name, run(), self.session.id, origin)
        task.add_done_callback(finished)
        return task

    def _after_turns(self, last: Done | Error) -> None:
        """Deliver waiting mail. After a stop or a refusal it is only stored, and does not wake the agent.

        Waking would go against the user's stop, or be refused again.
        """
        if last.status in ("interrupted", "refused"):
            self._store_mail()
        elif self._has_mail:
            self.deliver(self._mail_environ)

    def _answerable(self) -> bool:
        return self._outlives_clients() or any(request.approvals for request in self.followers.values())

    def _report(self) -> None:
        self.runtime.publish(self.activity)

    def _end_if_unused(self) -> None:
        if not self.followers and not self.busy:
            self.runtime.publish(SessionEnded(self.session))
