"""One agent at work on one prompt. It is the context of every tool."""

import logging
import shutil
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from wildgecu_tui.access.action import Effect
from wildgecu_tui.access.outside_text import holds_outside_text
from wildgecu_tui.access.policy import Policy
from wildgecu_tui.agent import compaction, history, small
from wildgecu_tui.agent.bookmark import TRY_AGAIN, Postponed
from wildgecu_tui.agent.budget import BudgetError
from wildgecu_tui.agent.caller import Caller, tool_text
from wildgecu_tui.agent.host import TurnHost
from wildgecu_tui.agent.loop import LoopEnd, ModelOutput, run_loop
from wildgecu_tui.agent.mcp_tools import open_toolbox
from wildgecu_tui.agent.transcript import Transcript
from wildgecu_tui.backends import prices
from wildgecu_tui.backends.base import BackendError, LimitReached, ModelRequest, ToolSpec
from wildgecu_tui.backends.memo import Memo
from wildgecu_tui.checkpoints.recorder import Record, Recorder
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import Model, resolve
from wildgecu_tui.home.modes import Effort
from wildgecu_tui.home.rules import denies_every_call
from wildgecu_tui.protocol.events import Notice, ToolOutput
from wildgecu_tui.protocol.replay import call_id
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.text import did_you_mean, encodable
from wildgecu_tui.tools.bash import process
from wildgecu_tui.tools.mcp.toolbox import Toolbox
from wildgecu_tui.tools.tool import Result, Tool

log = logging.getLogger(__name__)

_OVERFLOW_TRIES = 2


class OfferedTool(NamedTuple):
    """A tool, and which turns may use it."""

    tool: "Tool[Turn]"
    to: Callable[["Turn"], bool]


@dataclass
class Handover:
    """The way from the primary to the escalation target."""

    target: str
    asks_first: bool
    reason: str = ""  # set once the primary has escalated


@dataclass
class Turn:
    caller: Caller
    model: Model
    system: str
    transcript: Transcript
    permissions: Policy
    offers: list[OfferedTool]
    session: Session | None = None  # None in delegated work
    guest: bool = False  # works for another agent, so it changes nothing of its own
    spawned: bool = False
    handover: Handover | None = None
    result: Message = field(default_factory=lambda: Message("tool"))  # of the call that a tool is running
    kind: Literal["chat", "run"] = "chat"  # delegated work has the kind of the turn that it is for
    delegators: tuple[str, ...] = ()  # the agents that handed this work down, the first one first
    effort: Effort | None = None  # the user's choice for the session, which delegated work does not follow
    recorder: Recorder | None = None  # delegated work shares it; work outside any session has none

    mcp: Toolbox = field(default_factory=Toolbox)  # filled as the turn begins; a helper shares its maker's
    memo: Memo = field(default_factory=Memo)

    @property
    def home(self) -> Home:
        return self.caller.home

    @property
    def config(self) -> Config:
        return self.caller.config

    @property
    def db(self) -> Database:
        return self.caller.runtime.db

    @property
    def env(self) -> Mapping[str, str]:
        return self.caller.env

    @property
    def workdir(self) -> Path:
        return self.permissions.workdir

    @property
    def in_job(self) -> bool:
        return self.kind == "run"

    @property
    def chain(self) -> tuple[str, ...]:
        return (*self.delegators, self.home.name)

    @property
    def tools(self) -> dict[str, "Tool[Turn]"]:
        return {offer.tool.spec.name: offer.tool for offer in self.offers if offer.to(self)} | self.mcp.tools

    @property
    def has_read_outside_text(self) -> bool:
        return holds_outside_text(self._all_said())

    def nested_transcript(self) -> Transcript:
        """A transcript for work that the running call delegates, kept as the steps of that call's result."""
        parent = call_id(self.transcript.parent, self.result.call_id)
        own = self.transcript
        return Transcript(self.result.steps, own.emit, parent=parent, role=own.role, bookmark=own.bookmark)

    async def run(self) -> LoopEnd:
        def handed_over() -> bool:
            return bool(self.handover and self.handover.reason)

        def effect_of(call: Call) -> Effect:
            return self.tools[call.name].effect if call.name in self.tools else "look"

        if not self.spawned:
            self.mcp = await open_toolbox(self.caller, self.model, self.permissions.deny, self._warn)
        try:
            steps = self.config.max_steps
            return await run_loop(self._ask, self._fill, self.transcript, steps, handed_over, effect_of)
        except LimitReached as limit:
            if limit.status == "budget":
                raise BudgetError(str(limit)) from limit
            return limit.status

    async def grounded_search(self, query: str) -> str | None:
        provider = next((name for name, p in self.config.providers.items() if p.google_search), None)
        if provider is None:
            return None
        own = self.model.id.startswith(f"{provider}/")
        model = self.model if own else resolve(self.config, f"{provider}/gemini-flash-latest")
        caller = replace(self.caller.charging(purpose="search"), fallback=False)
        system = "Search the web, then answer briefly and name your sources."
        return await caller.complete(model, caller.request(system, [Message("user", query)], grounded=True))

    def _specs(self) -> list[ToolSpec]:
        """The tools to offer.

        Where commands are confined, an external agent gets our shell in place of its own.
        """
        policy, left_out = self.permissions, self.mcp.left_out(self.transcript.messages)
        tools = (
            t for n, t in self.tools.items() if n not in left_out and not denies_every_call(policy.deny, n)
        )
        return [
            msgspec.structs.replace(tool.spec, basic=False)
            if (tool.effect == "command" or tool is process) and policy.mode() != "ask"
            else tool.spec
            for tool in tools
        ]

    def _watching(self) -> AbstractAsyncContextManager[Record | None]:
        return self.recorder.watching(self.workdir) if self.recorder else nullcontext()

    def _call_policy(self, result: Message, record: Record | None) -> Policy:
        """The policy for one call.

        It knows what the model had read, and does not count waits as the call's time.
        """
        policy, said = self.permissions, self.transcript.messages
        count = next((index for index in reversed(range(len(said))) if said[index].calls), len(said)) + 1
        known_as = call_id(self.transcript.parent, result.call_id)

        def waited(seconds: float) -> None:
            result.seconds -= seconds
            policy.waited(seconds)

        return replace(
            policy,
            waited=waited,
            record=record,
            history=lambda: [*policy.history(), *said[:count]],
            call=known_as,
            show_output=lambda confined, lines: self.transcript.emit(ToolOutput(known_as, lines, confined)),
        )

    def _request(self, record: Record | None = None) -> ModelRequest:
        policy = replace(self.permissions, history=self._all_said, record=record, call="")
        # A call that an external agent makes from its own loop cannot be paused, so it gets no bookmark.
        lender = replace(self, transcript=replace(self.transcript, bookmark=None))
        return self.caller.request(
            self.system + self.mcp.notes(),
            self.transcript.for_model(),
            tools=self._specs(),
            effort=self.effort if self.session else None,
            host=TurnHost(policy, lender._fill),
            memo=self.memo,
        )

    def _warn(self, problem: str) -> None:
        self.transcript.note(Notice(problem, "warning"))

    def _drops_refused_tool(self, error: BackendError) -> bool:
        """Leave out an MCP tool whose schema the provider refused, so that the turn can go on.

        True if one was.
        """
        refused = error.failure == "refused" and error.received is None
        if not (refused and (name := self.mcp.blamed(str(error), self._specs()))):
            return False
        self.mcp = self.mcp.only(lambda other: other != name)
        self._warn(f"{name} is left out, since the provider refuses it. {error}")
        return True

    def _all_said(self) -> list[Message]:
        return [*self.permissions.history(), *self.transcript.messages]

    async def _ask(self) -> AsyncGenerator[ModelOutput, None]:
        await self._make_room()
        tries_left = _OVERFLOW_TRIES
        while True:
            try:
                async with (
                    self._watching() as record,
                    aclosing(self.caller.stream(self.model, self._request(record))) as stream,
                ):
                    async for piece in stream:
                        yield piece
                return
            except BackendError as error:
                if self._drops_refused_tool(error):
                    continue
                overflowed, tries_left = error.failure == "overflow" and tries_left, tries_left - 1
                if not (overflowed and await compaction.compact(self.caller, self.model, self.transcript)):
                    raise

    async def _make_room(self) -> None:
        if self.model.is_external:  # An external agent manages its own context.
            return
        facts = await prices.facts(self.model, self.home, self.env)
        window, request = facts.context_window, small.fitted(replace(self._request(), messages=[]), facts)
        overhead = history.tokens([], request.system, tool_text(request))
        size = self.transcript.size(overhead)
        # Where the system prompt fills the window, a summary on every step would gain nothing.
        if size > compaction.COMPACT_AT * window and size - overhead > compaction.KEEP * window:
            try:
                await compaction.compact(self.caller, self.model, self.transcript)
            except BackendError as error:
                self.transcript.note(Notice(f"Older turns could not be summarised. {error}", "warning"))

    def _meant(self, name: str) -> str:
        """A hint for a call of an unknown tool.

        Small models call another agent, or a shell command, as a tool.
        """
        if "delegate_to_agent" in self.tools and self.home.find_agent(name):
            return f" To ask that agent, call delegate_to_agent with agent_name '{name}'."
        if "bash" in self.tools and shutil.which(name, path=self.env.get("PATH")):
            return f" To run {name}, call bash with the whole command."
        return did_you_mean(name, self.tools)

    async def _fill(self, call: Call, result: Message) -> None:
        """Run the call and fill in its result. Every failure becomes a result that the model can act on."""
        self.caller.tally.wait_for_network = None
        tools, bookmark = self.tools, self.transcript.bookmark
        try:
            if call.name not in tools:
                raise UserError(f"There is no tool '{call.name}' here.{self._meant(call.name)}")
            async with self._watching() as record:
                context = replace(self, result=result, permissions=self._call_policy(result, record))
                given = await tools[call.name].run(context, call.arguments)
            outcome = Result(given) if isinstance(given, str) else given
            if bookmark and bookmark.question and bookmark.question.call == context.permissions.call:
                # The call had already begun when a part of it needed the user, so it could not be paused.
                outcome.text += f"\n[{TRY_AGAIN}]"
        except Exception as error:
            if bookmark and isinstance(error, Postponed):
                raise
            if not isinstance(error, UserError | OSError):
                log.exception("The tool %s failed", call.name)
            if isinstance(error, BudgetError):
                self.caller.tally.over_budget = str(error)
            outcome = Result(f"Error: {explain(error)}", failed=True)
        result.content, result.diff = encodable(outcome.text), encodable(outcome.diff)
        result.failed, result.confined, result.attachments = outcome.failed, outcome.confined, outcome.images
