"""Turns an ACP agent's updates into the pieces that a backend yields."""

import json
import time
from collections.abc import AsyncIterator, Iterator

from acp import schema

from wildgecu_tui.backends.acp.calls import AgentCall, CallReport
from wildgecu_tui.backends.acp.spending import TurnUsage
from wildgecu_tui.backends.base import Json, ModelRequest, Piece
from wildgecu_tui.backends.external.handover import ESCALATE
from wildgecu_tui.backends.external.program import NO_RESULT
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.models import ACP, Model
from wildgecu_tui.protocol.events import Chunk, Notice, Reasoning
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.text import encodable, one_line

_TODOS = "update_todos"


def origin(model: Model) -> str:
    """The origin of this agent's replies. It names the agent, since no other can load its sessions."""
    return f"{ACP}/{model.id}"


class UpdateListener:
    def __init__(self, model: Model, request: ModelRequest, usage: TurnUsage, session: Json) -> None:
        self.steps = 0  # calls that run side by side are one step
        self.written = 0
        self.broke_down = False  # whether the reply's text is really an error message
        self._model, self._host, self._usage, self._session = model, request.host, usage, session
        self._lent = {spec.name for spec in request.tools if not spec.basic}
        self._calls: dict[str, AgentCall] = {}
        self._open: set[str] = set()  # by our id: the calls in the transcript that have no result
        self._text, self._thoughts, self._message_id = "", "", ""

    @property
    def is_in_call(self) -> bool:
        return bool(self._open)

    @property
    def has_text(self) -> bool:
        """Whether it has said anything since its last call."""
        return bool(self._text.strip())

    def call(self, report: CallReport) -> AgentCall | None:
        """The call that a report is about.

        It is None for a lent tool, which is shown and judged when it runs.
        """
        call = self._calls[report.tool_call_id]
        return None if call.is_lent(self._lent) else call

    async def hear(self, event: object) -> AsyncIterator[Piece]:
        """The pieces for one event: an update of the agent, a call of a lent tool, or that call's result."""
        match event:
            case schema.UsageUpdate():
                yield self._usage.update(event)
                return
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)) if text:
                is_new = self._text and (event.message_id or "") != self._message_id
                text, self._message_id = ("\n\n" if is_new else "") + encodable(text), event.message_id or ""
                self._text += text
                self.written += len(text)
                yield Chunk(text)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self._thoughts += encodable(text)
                self.written += len(text)
                yield Reasoning(encodable(text))
            case schema.ToolCallStart() | schema.ToolCallProgress() | schema.ToolCallUpdate():
                async for piece in self._report(event):
                    yield piece
            case schema.AgentPlanUpdate(entries=entries):
                await self._show_plan([{"content": it.content, "status": it.status} for it in entries])
            case schema.SessionInfoUpdate(field_meta={"codex": {"threadStatus": {"type": "systemError"}}}):
                self.broke_down = True
            case Call():
                for piece in self._begin(event):
                    yield piece
            case Message() if event.call_id in self._open:
                self._open.remove(event.call_id)
                yield event
            case _:
                return
        self._usage.moved()

    def take_text(self) -> str:
        text, self._text = self._text, ""
        return text

    def rest(self) -> Iterator[Piece]:
        """What is left once a prompt has ended: the calls that it dropped, and its last text."""
        for call in self._calls.values():
            if call.id in self._open:
                yield self._result(call, call.refusal or NO_RESULT, failed=True)
        while self._open:
            yield Message("tool", NO_RESULT, call_id=self._open.pop(), failed=True)
        if self._text.strip():
            yield self._reply([])

    async def _report(self, report: CallReport) -> AsyncIterator[Piece]:
        key, asks = report.tool_call_id, type(report) is schema.ToolCallUpdate
        starts = asks or isinstance(report, schema.ToolCallStart)
        if key not in self._calls or (self._calls[key].closed and starts):
            self._calls[key] = AgentCall(self._model.id, key)
        self._calls[key].update(report)
        if (call := self.call(report)) is None or call.closed:
            return
        if not call.began and (asks or call.is_described):
            call.began = time.monotonic()
            for piece in self._begin(call.as_ours()):
                yield piece
        if call.is_over and not asks:
            failed = call.status == "failed" or bool(call.refusal)
            yield self._result(call, call.refusal or call.output, failed=failed)
            if isinstance(todos := call.arguments.get("todos"), list) and not failed:
                await self._show_plan(todos)
            elif not (call.asked or failed) and (warning := await self._broken_rule(call)):
                yield warning

    def _begin(self, call: Call) -> Iterator[Piece]:
        is_step = not self._open
        if call.name != ESCALATE or call.name not in self._lent:  # the loop runs a hand-over itself
            self._open.add(call.id)
        self.written += len(call.arguments)
        yield self._reply([call])
        if is_step:
            self.steps += 1
            yield self._usage.step()

    def _reply(self, calls: list[Call]) -> Message:
        reply = Message("assistant", self.take_text(), reasoning=self._thoughts, calls=calls)
        reply.origin, reply.opaque = origin(self._model), self._session | self._usage.totals
        self._thoughts = ""
        return reply

    def _result(self, call: AgentCall, text: str, *, failed: bool) -> Message:
        call.closed = True
        self._open.discard(call.id)
        shown = "" if failed else encodable(call.shown_diff())
        return Message(
            "tool", encodable(text), call_id=call.id, failed=failed, diff=shown, seconds=call.seconds()
        )

    async def _show_plan(self, todos: list[Json]) -> None:
        if self._host and _TODOS in self._lent:
            await self._host.run_call(Call("plan", _TODOS, json.dumps({"todos": todos})))

    async def _broken_rule(self, call: AgentCall) -> Notice | None:
        """A warning if a call that ran unasked broke a rule.

        Plan mode needs none, since its sandbox is read-only.
        """
        if self._host is None or self._host.is_planning:
            return None
        for tool, subject in call.actions():
            try:
                await self._host.screen(tool, subject)
            except UserError:
                what = encodable(f"{tool}({one_line(subject, 200)})")
                return Notice(f"{self._model.id} did not ask before {what}, which is forbidden.", "warning")
        return None
