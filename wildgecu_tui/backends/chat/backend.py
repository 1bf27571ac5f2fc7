"""One streamed call to a chat model."""

import sys
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import Protocol

from msgspec import structs

from wildgecu_tui.backends import loading, prices
from wildgecu_tui.backends.base import BackendError, Json, ModelRequest, Piece, Spent, ToolsRefused
from wildgecu_tui.backends.chat import routes, watch, wire
from wildgecu_tui.backends.chat.attempt import Attempt
from wildgecu_tui.backends.chat.failures import Fault, classify, no_key, refuses_tools
from wildgecu_tui.backends.chat.keys import find_key, forget_token
from wildgecu_tui.backends.chat.reply import PartialReply
from wildgecu_tui.home.env import variables
from wildgecu_tui.home.models import Model, short_name
from wildgecu_tui.protocol.events import Notice
from wildgecu_tui.store.messages import Message

_CUT_SHORT = {"length": "its length limit", "content_filter": "the provider's content filter"}


class _Route(Protocol):
    """A wire format's module, as `routes` names it. Its functions raise `Fault` when they fail."""

    def Reply(self) -> PartialReply: ...

    def request_body(self, model: Model, request: ModelRequest) -> Json: ...

    def chunks(
        self, model: Model, key: str, env: Mapping[str, str], body: Json
    ) -> AsyncGenerator[Json, None]: ...

    async def list_models(self, model: Model, key: str, env: Mapping[str, str]) -> list[str]: ...


async def stream(model: Model, request: ModelRequest) -> AsyncGenerator[Piece, None]:
    env = variables(request.home, request.env)
    key = await find_key(model, request.env, request.home)
    if not key and routes.needs_key(model) and routes.route(model, env) != routes.HOSTED:
        raise no_key(model)
    attempt = Attempt(await _with_window(model, request), replace(request, env=env))
    while True:
        route = await _route(attempt.model, env)
        messages, prefix = wire.prepare(attempt.model, request, attempt.refused)
        body = route.request_body(attempt.model, replace(attempt.request, messages=messages))
        body = wire.merged(wire.merged(body, model.info.extra_body or {}), attempt.changes)
        reply, failure = route.Reply(), None
        try:
            events = route.chunks(attempt.model, key, env, body)
            async with aclosing(watch.read(model, events, reply, request.grown)) as pieces:
                async for piece in pieces:
                    yield piece
            if reply.finish_reason in ("", "error"):
                raise Fault("the reply broke off")
        except Fault as fault:
            failure = classify(model, fault, [key])
            if not reply.size and request.tools and refuses_tools(fault):
                raise ToolsRefused(str(failure)) from None
            if not reply.size and attempt.mend(fault, body):
                continue
        except BackendError as error:
            failure = error
        break

    if spent := await _spent(model, request, reply):
        yield spent
    if failure:
        forget_token(model)
        failure.received = reply.size if reply.size or spent else None
        raise failure
    for piece in reply.sources():
        yield piece
    message = reply.message(wire.origin(model), request.messages)
    message.opaque |= attempt.refused | ({wire.PREFIX: prefix} if prefix and wire.is_signed(message) else {})
    yield message
    for warning in _warnings(attempt, reply, message):
        yield Notice(warning, "warning")


async def list_models(model: Model, env: Mapping[str, str]) -> list[str]:
    key = await find_key(model, env)
    if not key and routes.needs_key(model):  # litellm knows which models such a provider has
        model = structs.replace(model, access=structs.replace(model.access, api="litellm"))
    route = await _route(model, env)
    try:
        return sorted(set(await route.list_models(model, key, env)))
    except Fault as fault:
        raise classify(model, fault, [key]) from None


async def warm_up(model: Model) -> None:
    await _route(model, {})


async def close() -> None:
    for name in (routes.HOSTED, "transport"):
        if close := getattr(sys.modules.get(f"{__package__}.{name}"), "close", None):
            await close()


async def _route(model: Model, env: Mapping[str, str]) -> _Route:
    route: _Route = await loading.load(f"chat.{routes.route(model, env)}")
    return route


async def _with_window(model: Model, request: ModelRequest) -> Model:
    """The model with its context window filled in, if Ollama serves it, since Ollama must be told that."""
    if model.provider != "ollama":
        return model
    window = (await prices.facts(model, request.home, request.env)).context_window
    return structs.replace(model, info=structs.replace(model.info, context_window=window))


async def _spent(model: Model, request: ModelRequest, reply: PartialReply) -> Spent | None:
    # OpenRouter reports what it charges, and litellm adds in the fee for a search.
    spent = reply.spent(with_cost=request.grounded or routes.is_at("openrouter", model))
    if spent and (fee := reply.fee(model)):
        tokens = (await prices.facts(model, request.home, request.env)).cost(spent)
        spent.cost_usd = None if tokens is None else tokens + fee
    return spent


def _warnings(attempt: Attempt, reply: PartialReply, message: Message) -> Iterator[str]:
    name = short_name(attempt.model.id)
    yield from (f"{name} {warning}" for warning in attempt.warnings.values())
    if cause := _CUT_SHORT.get(reply.finish_reason):
        cut = "".join(f", in the middle of a call to {call.name}" for call in message.calls if call.cut)
        advice = " Raise its max_output_tokens, or ask for less at once." if cut else ""
        yield f"The reply of {name} was cut short by {cause}{cut}.{advice}"
