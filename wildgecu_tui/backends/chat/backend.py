"""One streamed call to a chat model."""

import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Protocol

from wildgecu_tui.backends import loading
from wildgecu_tui.backends.address import host_name
from wildgecu_tui.backends.base import Json, ModelRequest, Piece
from wildgecu_tui.backends.chat import wire
from wildgecu_tui.backends.chat.failures import Fault, classify
from wildgecu_tui.backends.chat.keys import find_key, forget_token
from wildgecu_tui.backends.chat.reply import Reply
from wildgecu_tui.home.models import Model
from wildgecu_tui.protocol.events import Notice

_COMPATIBLE, _HOSTED = "chat.compatible", "chat.hosted"
_CUT_SHORT = {"length": "its length limit", "content_filter": "the provider's content filter"}
_NO_TOOLS = re.compile(
    r"(not|n't) support (tool|function)|support tool use|enable-auto-tool-choice|tools param requires"
    r"|(tools?|tool use|tool calling|function calling)\W+(is|are) (not |un)(supported|enabled)",
    re.IGNORECASE,
)
_NO_IMAGES = re.compile(r"image|multi-?modal|\bvision", re.IGNORECASE)


class _Route(Protocol):
    """`compatible` or `hosted`. Both raise `Fault`."""

    def chunks(
        self, model: Model, key: str, env: Mapping[str, str], body: Json
    ) -> AsyncGenerator[Json, None]: ...

    async def list_models(self, model: Model, key: str) -> list[str]: ...


async def stream(model: Model, request: ModelRequest) -> AsyncGenerator[Piece, None]:
    key, route = await find_key(model, request.env, request.home), await _route(model)
    body, reply, fault = wire.request_body(model, request), Reply(), None
    while True:
        begun = False
        try:
            async with aclosing(route.chunks(model, key, request.env, body)) as chunks:
                async for chunk in chunks:
                    begun = True
                    for piece in reply.add(chunk):
                        yield piece
        except Fault as error:
            if not begun and (warning := _do_without(body, error)) is not None:
                if warning:
                    yield Notice(f"{model.id} {warning}", "warning")
                continue
            fault = error
        break

    # OpenRouter reports what it charges, and litellm adds in the fee for a search.
    priced = request.grounded or "openrouter" in f"{model.provider} {host_name(model)}"
    if spent := reply.spent(with_cost=priced):
        yield spent
    if fault or reply.finish_reason in ("", "error"):
        forget_token(model)
        failure = classify(model, fault or Fault("the reply broke off"), [key])
        failure.received = reply.size if begun else None
        raise failure
    for piece in reply.sources():
        yield piece
    yield reply.message(wire.origin(model), request.messages)
    if cause := _CUT_SHORT.get(reply.finish_reason):
        yield Notice(f"The reply of {model.id} was cut short by {cause}.", "warning")


async def list_models(model: Model, env: Mapping[str, str]) -> list[str]:
    key, route = await find_key(model, env), await _route(model)
    try:
        return sorted(set(await route.list_models(model, key)))
    except Fault as fault:
        raise classify(model, fault, [key]) from None


async def warm_up(model: Model) -> None:
    await _route(model)


async def close() -> None:
    for name in {_COMPATIBLE, _HOSTED} & loading.loaded.keys():
        await loading.loaded[name].close()


async def _route(model: Model) -> _Route:
    route: _Route = await loading.load(_COMPATIBLE if model.url else _HOSTED)
    return route


def _do_without(body: Json, fault: Fault) -> str | None:
    """Take out what the server says it cannot do. Gives the warning to show, or None if nothing helps."""
    if fault.status in (None, 401, 403, 429):
        return None
    if "stream_options" in fault.whole and body.pop("stream_options", None):
        return ""
    if "max_completion_tokens" in fault.whole and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
        return ""
    if _NO_TOOLS.search(fault.whole) and body.pop("tools", None):
        return "cannot use tools, so it answers without them."
    if _NO_IMAGES.search(fault.said) and wire.drop_images(body):
        return "refused the attached images, so it answers without them."
    return None
