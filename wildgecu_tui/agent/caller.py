"""Every model call goes through here: it is checked against the budgets, retried and recorded."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec

from wildgecu_tui.agent import history, small
from wildgecu_tui.agent.budget import BudgetError, Budgets
from wildgecu_tui.agent.loop import ModelOutput
from wildgecu_tui.agent.runtime import Runtime
from wildgecu_tui.backends import prices, registry
from wildgecu_tui.backends.base import BackendError, ModelRequest, Spent
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.env import read_dotenv
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import Model, resolve
from wildgecu_tui.protocol.events import Changed, Chunk, Notice, Reasoning
from wildgecu_tui.store import usage
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.store.values import Usage

log = logging.getLogger(__name__)

# The seconds before each retry. A server that is not there at all is given up on sooner.
BACKOFF = {"busy": (0.5, 1.0, 2.0, 4.0), "unreachable": (0.5, 1.0), "stalled": ()}
_MAX_RETRY_AFTER = 60
_RUNAWAY_CHARS = 32_000  # a reply meets the budgets again each time it grows by this much
_NEVER_SECRET = ("HOME", "PATH", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TMPDIR", "TZ")
_EXPECTED_OUTPUT_TOKENS = 1_000


@dataclass
class CallLog:
    """What one piece of work has met so far, shared by all the callers that it uses."""

    calls: dict[int, Usage] = field(default_factory=dict)  # by row
    over_budget: str = ""  # why a budget stopped some of its delegated work
    down: set[str] = field(default_factory=set)  # models that were fallen back from
    # This is called when no model can be reached. It waits, then says whether to try again.
    wait_for_network: Callable[[], Awaitable[bool]] | None = None

    @property
    def usage(self) -> Usage:
        return sum(self.calls.values(), Usage())


@dataclass
class Caller:
    runtime: Runtime
    home: Home
    config: Config
    charge: Charge
    environ: Mapping[str, str] | None = None  # the client's; default: the engine's own
    debug: bool = False
    fallback: bool = True
    tally: CallLog = field(default_factory=CallLog)

    @cached_property
    def env(self) -> dict[str, str]:
        """The user's environment for child processes, without the values of `.env`."""
        secrets = read_dotenv(self.home)
        telling = {value for value in secrets.values() if len(value) >= 8}
        environ = os.environ if self.environ is None else self.environ
        hidden = {name for name, value in environ.items() if secrets.get(name) == value or value in telling}
        return {name: value for name, value in environ.items() if name not in hidden or name in _NEVER_SECRET}

    def charging(self, **changes: Any) -> "Caller":
        """The same caller with another purpose, role or payers."""
        return replace(self, charge=msgspec.structs.replace(self.charge, **changes))

    def request(self, system: str, messages: list[Message], **options: Any) -> ModelRequest:
        return ModelRequest(self.home, self.config, self.env, system, messages, **options)

    async def complete(
        self, model: Model, request: ModelRequest, note: Callable[[Notice], object] | None = None
    ) -> str:
        """The whole text of a reply that nobody watches. `note` hears of retries and fallbacks."""
        texts = []
        async with aclosing(self.stream(model, request)) as stream:
            async for piece in stream:
                if isinstance(piece, Message) and piece.kind == "assistant":
                    texts.append(piece.content)
                elif isinstance(piece, Notice) and note:
                    note(piece)
        return "\n\n".join(texts).strip()

    async def stream(self, model: Model, request: ModelRequest) -> AsyncGenerator[ModelOutput, None]:
        """The reply of the model, or of the first fallback that is up."""
        candidates, tries = self._candidates(model), 0
        while True:
            begun = False
            try:
                async with aclosing(self._attempt(candidates[0], request)) as attempt:
                    async for piece in attempt:
                        begun = begun or isinstance(piece, Chunk | Message)
                        yield piece
                return
            except BackendError as error:
                # A reply that has begun is not retried, since text that was shown cannot be taken back.
                if begun or error.failure not in BACKOFF:
                    raise
                log.warning("%s failed: %s", candidates[0].id, error)
                offline = error.failure == "unreachable" and error.received is None
                patient = self.tally.wait_for_network if offline else None
                # An external agent retries by itself, so we do not retry it.
                delay = None if patient or candidates[0].is_external else _delay(error, tries)
                if delay is not None:
                    tries += 1
                    trouble = "is busy" if error.failure == "busy" else "cannot be reached"
                    yield Notice(f"{candidates[0].label} {trouble}. Trying again in {delay:g}s.", "retry")
                    await asyncio.sleep(delay)
                elif len(candidates) > 1:
                    down, tries = candidates.pop(0), 0
                    self.tally.down.add(down.id)
                    yield Notice(
                        f"{down.label} is down, so {candidates[0].label} answers instead.", "fallback"
                    )
                elif patient and await patient():
                    self.tally.down.clear()
                    candidates, tries = self._candidates(model), 0
                else:
                    raise

    def _candidates(self, model: Model) -> list[Model]:
        found = {model.id: model}
        for ref in self.config.fallback_models if self.fallback else ():
            try:
                other = resolve(self.config, ref)
            except UserError as error:
                log.warning("fallback_models: %s", error)
            else:
                found.setdefault(other.id, other)
        return [found[name] for name in found if name not in self.tally.down] or [model]

    async def _attempt(self, model: Model, request: ModelRequest) -> AsyncGenerator[ModelOutput, None]:
        facts = await prices.facts(model, self.home, self.env)
        request, budgets, meter = small.fitted(request, facts), self._budgets(), self.runtime.meter
        if not facts.known and (self.charge.caps or _limits_usd(budgets)):
            raise BudgetError(
                f"The price of {model.id} is not known, so a USD budget cannot hold it. "
                "Give it an input_price and an output_price under model_info in wildgecu.yaml."
            )
        left = meter.check(budgets, caps=self.charge.caps)
        if self.debug or self.runtime.debug:
            sent = {"system": request.system, "messages": request.messages, "tools": request.tools}
            log.info("Request to %s: %s", model.id, msgspec.json.encode(sent).decode())
        prompt_tokens = history.tokens([], request.system, tool_text(request))
        prompt_tokens += sum(request.memo.map(history.message_tokens, request.messages))
        expected = Spent(prompt_tokens, request.max_tokens or _EXPECTED_OUTPUT_TOKENS)
        estimate = Usage(expected.input_tokens, expected.output_tokens, facts.cost(expected))

        def check_budget() -> None:
            meter.check(self._budgets(), call, self.charge.caps)

        limited = replace(request, max_cost_usd=left, check_budget=check_budget)
        with meter.reserve(self.charge, estimate) as call:
            async with aclosing(self._metered(model, facts, limited, prompt_tokens)) as pieces:
                async for piece in pieces:
                    yield piece
        if self.charge.purpose in ("turn", "delegation"):
            for warning in meter.warnings(budgets, self.charge.session_id):
                yield Notice(warning, "budget")

    async def _metered(
        self, model: Model, facts: prices.Facts, request: ModelRequest, prompt_tokens: int
    ) -> AsyncGenerator[ModelOutput, None]:
        """One attempt at a call. Its usage is recorded as soon as it is known, and else estimated."""
        spent, row = None, None
        shown, output, checked, billed = 0, 0, 0, True

        def grown(size: int) -> None:
            nonlocal output, checked, row
            output = max(output, size)
            if spent is None and output - checked > _RUNAWAY_CHARS:
                checked = output
                row = self._record(model, Spent(prompt_tokens, output // 4), facts, row)
                request.check_budget()

        try:
            async with aclosing(registry.stream(model, replace(request, grown=grown))) as stream:
                async for piece in stream:
                    if isinstance(piece, Spent):
                        spent, row = piece, self._record(model, piece, facts, row)
                        continue
                    if isinstance(piece, Chunk | Reasoning):
                        shown += len(piece.content)
                        grown(shown)
                    elif isinstance(piece, Message) and piece.kind == "assistant":
                        shown += sum(len(call.arguments) for call in piece.calls)
                        output = max(output, shown)
                        piece.agent, piece.model = self.home.name, model.ref
                        if spent and not model.is_external:
                            piece.context_tokens = spent.input_tokens + spent.output_tokens
                    yield piece
        except UserError as error:
            received = error.received if isinstance(error, BackendError) else None
            billed, output = output > 0 or received is not None, received or output
            raise
        finally:
            # The call was stopped or cut, or its server reports no usage, so the usage is estimated.
            if billed and spent is None:
                self._record(model, Spent(prompt_tokens, output // 4), facts, row)

    def _budgets(self) -> Budgets:
        """The budgets, read anew for each call so that a lowered limit stops work in progress."""
        settings = self.runtime.settings
        budgets: Budgets = {None: settings.config(self.environ).budget}
        for payer in self.charge.payers:
            budgets[payer] = settings.agent_config(self.home.agent(payer), self.environ).budget
        return budgets

    def _record(self, model: Model, spent: Spent, facts: prices.Facts, row: int | None = None) -> int:
        used = Usage(spent.input_tokens, spent.output_tokens, facts.cost(spent))
        row = usage.record(self.runtime.db, self.charge, model.id, used, spent.cached_tokens, row)
        self.tally.calls[row] = used
        self.runtime.publish(Changed("usage", self.home.name))
        return row


def tool_text(request: ModelRequest) -> str:
    return msgspec.json.encode(request.tools).decode()


def _limits_usd(budgets: Budgets) -> bool:
    return any(budget.daily_usd is not None or budget.monthly_usd is not None for budget in budgets.values())


def _delay(error: BackendError, tries: int) -> float | None:
    """How long to wait before the next try, or None if there is to be none."""
    delays = BACKOFF[error.failure]
    if tries >= len(delays) or (error.retry_after or 0) > _MAX_RETRY_AFTER:
        return None
    return max(delays[tries], error.retry_after or 0)
