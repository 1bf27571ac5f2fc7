"""One turn of an agent, in a process of its own, held to our policy and our limits."""

import asyncio
import tempfile
import time
from collections.abc import AsyncGenerator, Coroutine
from contextlib import aclosing
from typing import Any

from acp import schema

from wildgecu_tui.access.spawn import piped
from wildgecu_tui.backends.acp import launch
from wildgecu_tui.backends.acp.connection import AgentProcess
from wildgecu_tui.backends.acp.gate import PermissionGate, outcome
from wildgecu_tui.backends.acp.listener import UpdateListener, origin
from wildgecu_tui.backends.acp.spending import TurnUsage
from wildgecu_tui.backends.base import BackendError, Json, LimitReached, ModelRequest, Piece, Spent
from wildgecu_tui.backends.external import handover, program
from wildgecu_tui.backends.external.lending import Loan, lend
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.acp_agents import known_agent
from wildgecu_tui.home.models import Model
from wildgecu_tui.protocol.events import Notice
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.text import one_line

STALL_SECONDS = 300
_CALL_SECONDS = 3600  # A command that the agent runs may be silent for a long time.


async def take_turn(model: Model, request: ModelRequest) -> AsyncGenerator[Piece, None]:
    host = request.host
    kept, unseen = handover.resume_point(request.messages if host else [], origin(model))
    async with lend(request) as loan:
        folder = host.workdir if host else loan.folder
        line, env = await launch.prepare(model, request, loan)
        if host:  # The agent may change files without asking, so the checkpoint cannot wait for a request.
            await host.expect("bash", model.access.command)
        with tempfile.TemporaryFile() as errors:
            async with piped(line, env=env, folder=folder, errors=errors) as process:
                agent, turn = AgentProcess(model, request, process, errors), None
                try:
                    if not await agent.open(folder, loan, kept):
                        kept, unseen = {}, request.messages
                    turn = AgentTurn(model, request, agent, loan, kept)
                    briefing = handover.briefing(unseen, request.config.context_budget_chars)
                    async with aclosing(turn.run(briefing)) as pieces:
                        async for piece in pieces:
                            yield piece
                finally:
                    await agent.end(patient=bool(turn and turn.answer))


class AgentTurn:
    """All that happens passes through the agent's queue of updates, and so keeps its order."""

    def __init__(
        self, model: Model, request: ModelRequest, agent: AgentProcess, loan: Loan, kept: Json
    ) -> None:
        self.answer: schema.PromptResponse | None = None
        self._model, self._request, self._agent, self._loan = model, request, agent, loan
        size = len(request.system) + sum(len(message.content) for message in request.messages)
        self._usage = TurnUsage(known_agent(model.access), kept, size // 4)
        self._listener = UpdateListener(model, request, self._usage, agent.marks)
        self._began_planning = self._is_planning
        self._stop: BaseException | None = None  # why the turn ends; raised after the agent's last updates
        self._deadline: float | None = None  # set once the agent has been told to stop
        self._cut_short = False  # whether the stop cancelled a lent call or a permission request
        self._side_work: set[asyncio.Task[Any]] = set()
        self._gate = PermissionGate(request.host)
        agent.answer, loan.on_call = self._answer_request, self._run_lent

    async def run(self, briefing: handover.Briefing) -> AsyncGenerator[Piece, None]:
        while True:
            prompting = asyncio.create_task(self._agent.prompt(briefing))
            prompting.add_done_callback(self._agent.updates.put_nowait)
            try:
                async with aclosing(self._follow(prompting)) as pieces:
                    async for piece in pieces:
                        yield piece
            finally:
                for task in (prompting, *self._side_work):
                    task.cancel()
            if self._listener.broke_down and not self._stop:
                self._stop = BackendError(
                    f"{self._model.id} failed ({one_line(self._listener.take_text(), 300)})."
                )
            written, self._listener.written = self._listener.written, 0
            if written or not isinstance(self._stop, BackendError):
                yield self._usage.answered(self.answer.usage if self.answer else None, written)
            gave_up = not self._listener.has_text
            for piece in self._listener.rest():
                yield piece
            if self._stop or self._deadline or not (reasons := self._gate.reasons(gave_up=gave_up)):
                break
            briefing, self.answer = handover.Briefing(reasons, []), None
        for notice in self._conclude():
            yield notice

    async def _follow(self, prompting: asyncio.Task[schema.PromptResponse]) -> AsyncGenerator[Piece, None]:
        while True:
            try:
                async with asyncio.timeout_at(self._deadline or self._patience()):
                    event = await self._agent.updates.get()
                try:
                    if event is prompting:
                        self.answer = prompting.result()
                        return
                    async for piece in self._listener.hear(event):
                        yield piece
                        self._check_limits(piece)
                finally:
                    self._agent.updates.task_done()
            except BackendError as error:
                self._stop = self._stop or (None if self._deadline else error)
                return
            except TimeoutError:
                if self._deadline:
                    return
                if not self._side_work:
                    silent = f"{self._model.id} hung: it sent nothing for too long, so it was stopped."
                    self._halt(BackendError(f"{silent} To wait longer, raise its stall_seconds.", "stalled"))
            except asyncio.CancelledError as cancelled:
                if isinstance(self._stop, asyncio.CancelledError):
                    raise
                self._halt(cancelled)
                self._stop = cancelled

    def _patience(self) -> float:
        usual = _CALL_SECONDS if self._listener.is_in_call else STALL_SECONDS
        return asyncio.get_running_loop().time() + (self._model.info.stall_seconds or usual)

    @property
    def _is_planning(self) -> bool:
        return bool(self._request.host and self._request.host.is_planning)

    def _check_limits(self, piece: Piece) -> None:
        try:
            if isinstance(piece, Spent):
                self._request.check_budget()
            if self._listener.steps >= self._request.config.max_steps and not self._listener.is_in_call:
                raise program.out_of_steps(self._model, self._request)
            if not self._began_planning and self._is_planning:
                raise BackendError(f"{self._model.id} was stopped, since it was started outside plan mode.")
        except UserError as error:
            self._halt(error)

    def _halt(self, why: BaseException | None) -> None:
        if self._deadline is None:
            self._stop, self._deadline = why, asyncio.get_running_loop().time() + program.STOP_SECONDS
            for task in self._side_work:
                task.cancel()
            # The task is stored only so that it is not garbage-collected before it has run.
            self._cancelling = asyncio.create_task(self._agent.cancel())

    def _conclude(self) -> list[Notice]:
        name, reason = self._model.id, self.answer and self.answer.stop_reason
        finished = reason == "end_turn" and not self._cut_short
        # If the agent finished its answer as the budget ran out, the turn counts as complete.
        if self._stop and not (finished and self._is_budget(self._stop)):
            raise self._stop
        if reason == "max_turn_requests":
            raise LimitReached(f"{name} paused at its own limit of steps.", "max_steps")
        if reason == "refusal":
            raise BackendError(f"{name} refused to go on with this request.")
        notices = []
        if reason == "max_tokens":
            notices.append(Notice(f"{name} reached its output limit, so the reply is cut off.", "warning"))
        if reason == "cancelled" and not self._deadline:
            notices.append(Notice(f"{name} ended its turn there. Tell it how to go on."))
        priced = self._usage.has_cost or self._model.info.input_price is not None
        if self._request.max_cost_usd is not None and not priced and not self._deadline:
            advice = "Give it an input_price and an output_price under model_info in wildgecu.yaml."
            notices.append(
                Notice(f"{name} reported no cost, so a USD budget cannot hold it. {advice}", "budget")
            )
        return notices

    @staticmethod
    def _is_budget(stop: BaseException) -> bool:
        return isinstance(stop, UserError) and not isinstance(stop, BackendError | LimitReached)

    async def _in_order(self, event: object) -> None:
        """Returns once the event is in the transcript, and the limits have been checked."""
        self._agent.updates.put_nowait(event)
        await self._agent.updates.join()

    async def _on_the_side(self, work: Coroutine[Any, Any, Any]) -> Any:
        """The result of work that may wait for the user. None if the turn is stopped first."""
        task = asyncio.create_task(work)
        self._side_work.add(task)
        try:
            if self._deadline:
                task.cancel()
            await asyncio.wait([task])
        finally:
            task.cancel()
            self._side_work.discard(task)
            self._agent.updates.put_nowait(None)  # This wakes `_follow`, which restarts the stall timer.
        self._cut_short |= task.cancelled()
        return None if task.cancelled() else task.result()

    async def _run_lent(self, call: Call) -> Message:
        if self._deadline is None:
            await self._in_order(call)
        if call.name == handover.ESCALATE and any(tool.name == call.name for tool in self._loan.tools):
            self._halt(None)
            return Message("tool", "The hand-over is under way.")
        began = time.monotonic()
        result = Message("tool", program.NO_RESULT, call_id=call.id, failed=True)
        try:
            result = await self._on_the_side(self._loan.run(call)) or result
        except UserError as error:
            result.content = explain(error)
        finally:
            result.seconds = round(max(0, result.seconds + time.monotonic() - began), 2)
            result.created_at = time.time()
            self._agent.updates.put_nowait(result)
        return result

    async def _answer_request(self, permission_request: schema.RequestPermissionRequest) -> Json:
        await self._in_order(permission_request.tool_call)
        allowed = await self._on_the_side(
            self._gate.allows(self._listener.call(permission_request.tool_call))
        )
        return outcome(permission_request.options, allowed)
