"""A turn of a stored session, from the prompt to its `done` or `error`."""

import asyncio
import logging
import os
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from wildgecu_tui.access.action import Action
from wildgecu_tui.access.policy import Denied, Policy
from wildgecu_tui.agent import compaction, history, routing, toolset
from wildgecu_tui.agent.bookmark import Postponed
from wildgecu_tui.agent.budget import BudgetError
from wildgecu_tui.agent.caller import Caller, CallLog
from wildgecu_tui.agent.delegation import as_guest, work
from wildgecu_tui.agent.loop import MAX_SAME_FAILURES
from wildgecu_tui.agent.prompt import agent_prompt, project_notes, skill_lines
from wildgecu_tui.agent.routing import NoTarget, Route, Target
from wildgecu_tui.agent.runtime import Runtime
from wildgecu_tui.agent.transcript import Transcript
from wildgecu_tui.agent.turn import Handover, Turn
from wildgecu_tui.agent.turn_options import TurnOptions, policy_for
from wildgecu_tui.checkpoints.recorder import Recorder
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.mcp_catalog import unknown_choices
from wildgecu_tui.home.models import primary_ref, resolve
from wildgecu_tui.home.schedule import find_zone
from wildgecu_tui.protocol.events import Done, Emit, Error, Notice, TurnStarted, TurnStatus
from wildgecu_tui.store import mail, messages, sessions
from wildgecu_tui.store.messages import APP_NAME, Message
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.usage import Charge

log = logging.getLogger(__name__)
E = TypeVar("E", Done, Error)
_GO_ON = "You were interrupted by a restart. Go on with the task, or give its result if it is done."


class TurnRunner:
    """Takes one turn in a stored session. Making it stores nothing, and raises if the turn cannot begin."""

    def __init__(
        self, runtime: Runtime, home: Home, session: Session, options: TurnOptions, emit: Emit
    ) -> None:
        self._session, self._options = session, options
        config = runtime.settings.config(options.environ)
        own = runtime.settings.agent_config(home, options.environ)
        payers = (*options.delegators, home.name)
        charge = Charge(
            payers, session_id=session.id, turn=sessions.new_id(), job=options.job, caps=options.caps
        )
        call_log = CallLog(wait_for_network=options.wait_for_network)
        self._turn = Turn(
            Caller(runtime, home, config, charge, options.environ, options.debug, tally=call_log),
            resolve(config, primary_ref(config, own, options.model, session.model)),
            "",
            Transcript(
                messages.context(runtime.db, session.id),
                emit,
                lambda message: mail.store(runtime.db, session.id, message),
                incoming=options.incoming,
                bookmark=options.bookmark,
                keep=lambda role, text: messages.keep_unfinished(runtime.db, session.id, role, text),
            ),
            policy_for(runtime, config, [home.agent(name) for name in payers], session, options),
            toolset.offers(),
            session,
            kind="run" if options.job else "chat",
            delegators=options.delegators,
            effort=options.effort or session.effort or None,
        )

    def target(self) -> Target:
        if not self._options.escalate:
            raise NoTarget("This job does not escalate. Give it `escalate: true`.")
        turn, environ = self._turn, self._options.environ
        settings = turn.caller.runtime.settings
        return routing.find_target(settings, turn.home, turn.config, turn.model, environ or os.environ)

    @property
    def permissions(self) -> Policy:
        return self._turn.permissions

    @property
    def can_be_steered(self) -> bool:
        """False for an external agent, which reads no further message until its own loop is done."""
        return not self._turn.model.is_external

    def warnings(self) -> list[str]:
        """What is wrong with the config, short of stopping the turn."""
        problems = self._turn.caller.runtime.settings.problems(self._turn.home)
        try:
            find_zone(self._turn.config.timezone)
        except UserError as error:
            problems.append(f"wildgecu.yaml: {error} Until then, this machine's zone applies.")
        if self._session.kind == "code":
            problems += project_notes(self.permissions).problems
        own = self._turn.caller.runtime.settings.agent_config(self._turn.home, self._options.environ)
        problems += unknown_choices(own.mcp, self._turn.config.mcp_servers)
        return [*problems, *toolset.unknown_in_rules(self.permissions.deny)]

    async def take(self, prompt: Message | None) -> Done | Error:
        """Take the turn. It raises only before the prompt is stored. A cancel gives an interrupted `Done`.

        With no prompt, the agent goes on from what is stored and from what has been sent to it.
        """
        target = None
        with suppress(NoTarget):
            target = self.target()
        transcript = self._turn.transcript
        if prompt:
            route = routing.route(
                self._session, transcript.messages, prompt.content, self._options.role, bool(target)
            )
        else:
            route = routing.route_on(self._session, transcript.messages, self._options.why_escalate)
        if route.role == "escalation":
            target = self.target()
        self._check_folder()
        transcript.role = "primary" if route.automatic else route.role
        if prompt:
            transcript.add(prompt)
        else:
            self._wake()
        self._turn.recorder = self._recorder()
        async with self._turn.recorder, self.permissions.processes.attended():
            try:
                status: TurnStatus = "interrupted"
                with suppress(asyncio.CancelledError):
                    status = await self._answer(route, target)
                return self._finish(status)
            except Postponed:
                return self._sign(Done(transcript.reply, "waiting"))
            except Exception as error:
                return self._fail(error)

    @asynccontextmanager
    async def recording(self, command: str) -> AsyncIterator[None]:
        """Record what a command changes after a turn, such as its check, as part of that turn's changes."""
        recorder = self._recorder()
        async with recorder, recorder.watching() as record:
            await replace(self.permissions, record=record).before(Action("bash", "command", command))
            yield

    async def take_unstored(self, prompt: str) -> str:
        """A task delegated from outside, which leaves nothing in the agent's memory or sessions."""
        self._check_folder()
        self._turn.system = await self._system(["delegate"])
        caller = self._turn.caller.charging(purpose="delegation", session_id="")
        transcript = Transcript([], self._turn.transcript.emit)
        turn = replace(self._turn, caller=caller, transcript=transcript, session=None, guest=True)
        try:
            result = await work(turn, prompt)
        finally:
            caller.runtime.background.end(self._session.id)
        if result.failed:
            raise UserError(result.text)
        return result.text

    async def compact(self) -> bool:
        return await compaction.compact(self._turn.caller, self._turn.model, self._turn.transcript)

    def _recorder(self) -> Recorder:
        turn, folders = self._turn, self._turn.caller.runtime.checkpoints
        return Recorder(folders, turn.home, self._session.id, turn.workdir, turn.transcript.note)

    def _wake(self) -> None:
        transcript = self._turn.transcript
        after = messages.last_id(self._turn.db, self._session.id)
        transcript.emit(TurnStarted("", message_id=after + 1, woken=True))
        if history.open_calls(transcript.messages) and transcript.bookmark:
            return  # No message may come between the open calls and their results.
        transcript.catch_up()
        if history.current(transcript.messages)[-1].kind == "assistant":
            transcript.add(Message("user", _GO_ON, agent=APP_NAME, steers=True))

    def _check_folder(self) -> None:
        turn = self._turn
        if not self._session.work_dir:
            turn.workdir.mkdir(exist_ok=True)
        if not turn.workdir.is_dir():
            raise UserError(
                f"The working folder {turn.workdir} does not exist. Create it, or start a new session."
            )

    async def _system(self, situations: list[str], target: str = "") -> str:
        skills = await asyncio.to_thread(skill_lines, self._turn.home)
        mode = ["run"] if self._options.job else ["code"] if self._session.kind == "code" else []
        mode = list(self._options.situations) or mode
        mode += ["plan"] if self.permissions.mode() == "plan" else []
        return agent_prompt(
            self._turn.home,
            self._turn.workdir,
            mode + situations,
            memory=self._options.memory,
            config=self._turn.config,
            target=target,
            policy=self.permissions,
            skills=skills,
        )

    async def _answer(self, route: Route, target: Target | None) -> TurnStatus:
        turn = self._turn
        if target is None:
            turn.system = await self._system([])
            return await turn.run()
        handover = Handover(target.name, asks_first=target.by_default)
        if route.automatic:
            await turn.permissions.permit(routing.escalation(handover, route.reason))
        if route.repeat:
            try:
                await turn.permissions.permit(routing.escalation(handover, route.reason))
                turn.transcript.messages = routing.without_earlier_copy(turn.transcript.messages)
            except Denied:
                # The primary answers in place of the target, so the turn does not count as blocked.
                turn.permissions.denied.clear()
                route, turn.transcript.role = Route("primary", fixed=True), "primary"
        if route.role == "escalation":
            return await self._hand_over(target, route.reason)
        turn.system = await self._system([] if route.fixed else ["primary"])
        if not route.fixed:
            turn.handover = handover
        end = await turn.run()
        return await self._hand_over(target, handover.reason) if handover.reason else end

    async def _hand_over(self, target: Target, reason: str) -> TurnStatus:
        turn = replace(self._turn, caller=self._turn.caller.charging(role="escalation"), handover=None)
        if target.agent:
            skills = await asyncio.to_thread(skill_lines, target.agent)
            self._turn = as_guest(turn, target.agent, "target", skills)
        else:
            system = await self._system(["target"], target.name)
            self._turn = replace(turn, model=target.model, system=system)
        turn.transcript.role = "escalation"
        if reason:  # With no reason, the target has the work already, and there is no hand-over to announce.
            turn.transcript.note(Notice(f"{target.name} takes over: {reason}", "handover"))
        return await self._turn.run()

    def _finish(self, status: TurnStatus) -> Done:
        turn = self._turn
        stops = {
            "interrupted": "Stopped.",
            "max_steps": f"Paused after {turn.config.max_steps} steps (max_steps). Say 'continue' to go on.",
            "stuck": f"Stopped: the same call failed the same way {MAX_SAME_FAILURES} times in a row.",
        }
        reply = turn.transcript.reply
        if status in stops:
            turn.transcript.note(Notice(stops[status], "stop"))
        awaits_answer = (
            status == "success" and turn.transcript.role == "escalation" and routing.ends_in_question(reply)
        )
        if awaits_answer != self._session.waiting:
            sessions.update(turn.db, self._session, waiting=awaits_answer)
        if status == "success" and (limit := turn.caller.tally.over_budget):
            turn.transcript.note(Notice(limit, "budget"))
            status = "budget"
        elif status == "success" and turn.permissions.denied:
            status = "blocked"
        return self._sign(Done(reply, status))

    def _fail(self, error: Exception) -> Error:
        if not isinstance(error, UserError):
            log.error("A turn failed", exc_info=error)
        status: TurnStatus = "budget" if isinstance(error, BudgetError) else "error"
        # The error may be a full disk, and must be shown even though it cannot be stored.
        with suppress(sqlite3.Error):
            self._turn.transcript.add(Message("error", explain(error), topic=status))
        return self._sign(Error(explain(error), status, self._turn.transcript.reply))

    def _sign(self, ending: E) -> E:
        turn = self._turn
        ending.role, ending.usage = turn.transcript.role, turn.caller.tally.usage
        ending.denied, ending.forbidden = turn.permissions.denied, turn.permissions.forbidden
        ending.permission_mode = turn.permissions.mode()
        last = next((m for m in reversed(turn.transcript.messages) if m.model or m.kind == "user"), None)
        ending.model = last.model if last and last.model and last.role == ending.role else turn.model.ref
        return ending
