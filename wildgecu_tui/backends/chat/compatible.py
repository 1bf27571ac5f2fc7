"""OpenAI-compatible servers, through the openai SDK. Import it with `loading.load`."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import openai

from wildgecu_tui import __version__
from wildgecu_tui.backends.address import is_loopback
from wildgecu_tui.backends.base import Json
from wildgecu_tui.backends.chat.failures import Fault
from wildgecu_tui.backends.chat.keys import find_headers
from wildgecu_tui.backends.chat.wire import ask_for_caching
from wildgecu_tui.home.models import Model


class _Client(openai.AsyncOpenAI):
    """Serves every server: each request brings its own URL and key."""

    @property
    def default_headers(self) -> dict[str, Any]:
        """Not the SDK's, which take in OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and more from the environment."""
        return {"Content-Type": "application/json", "User-Agent": f"wildgecu-tui/{__version__}"}


_clients: dict[tuple[asyncio.AbstractEventLoop, bool], _Client] = {}


async def chunks(model: Model, key: str, env: Mapping[str, str], body: Json) -> AsyncGenerator[Json, None]:
    if model.name.startswith("anthropic/") and "openrouter" in f"{model.provider} {model.url}":
        ask_for_caching(body)
    client = await _client(model)
    with _faults():
        # Plain data in and out: `chat.completions.create` spends most of its time building typed objects.
        stream = await client.post(
            f"{model.url}/chat/completions",
            body=body,
            options=_options(model, key),
            cast_to=object,
            stream=True,
            stream_cls=openai.AsyncStream[Any],
        )
        async with stream:
            kind = stream.response.headers.get("content-type", "")
            if kind.startswith("text/html"):
                raise Fault("it answers with a web page, not with a chat completion", 404)
            if kind.startswith("application/json"):
                yield _as_chunk(json.loads(await stream.response.aread()))
                return
            async for chunk in stream:
                yield chunk


async def list_models(model: Model, key: str) -> list[str]:
    client = await _client(model)
    with _faults():
        options = _options(model, key) | {"timeout": 15}
        answer = await client.get(f"{model.url}/models", options=options, cast_to=object)
    listed = answer.get("data") or [] if isinstance(answer, dict) else answer
    if not isinstance(listed, list):
        raise Fault("it does not list models as an OpenAI-compatible server would", 404)
    return [str(item["id"]) for item in listed if isinstance(item, dict) and "id" in item]


async def close() -> None:
    loop = asyncio.get_running_loop()
    for key in [key for key in _clients if key[0] is loop]:
        await _clients.pop(key).close()


async def _client(model: Model) -> _Client:
    key = (asyncio.get_running_loop(), is_loopback(model))
    if key not in _clients:
        _clients.setdefault(key, await asyncio.to_thread(_new_client, direct=key[1]))
    return _clients[key]


def _new_client(*, direct: bool) -> _Client:
    """A `direct` client ignores HTTP_PROXY: what is meant for this machine must stay on it."""
    return _Client(
        api_key="unused",
        admin_api_key="",
        base_url="http://unused.invalid",
        max_retries=0,
        timeout=openai.Timeout(600, connect=10),  # a local model reads a long prompt for minutes
        http_client=openai.DefaultAsyncHttpxClient(trust_env=not direct),
    )


def _options(model: Model, key: str) -> Any:
    given = {name.title(): value for name, value in find_headers(model).items()}
    return {"headers": {"Authorization": f"Bearer {key}" if key else openai.Omit(), **given}}


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except openai.APIStatusError as error:
        raise Fault(_said(error.body), error.status_code, error.response.headers, str(error.body)) from None
    except openai.APIConnectionError as error:
        raise Fault(_deepest(error)) from None
    except openai.APIError as error:  # an error in the middle of a stream
        status = int(error.code) if error.code and error.code.isdigit() else 500
        raise Fault(_said(error.body), status, body=str(error.body)) from None
    except ValueError:
        raise Fault("it sent something that is not JSON", 502) from None


def _as_chunk(answer: Any) -> Json:
    """The whole reply of a server that ignores `stream`."""
    match answer:
        case {"choices": [{"message": dict() as message} as choice, *_]}:
            calls = [call | {"index": index} for index, call in enumerate(message.get("tool_calls") or ())]
            end = choice.get("finish_reason") or "stop"
            return {**answer, "choices": [{"delta": message | {"tool_calls": calls}, "finish_reason": end}]}
    raise Fault(_said(answer), 400)


def _said(body: Any) -> str:
    body = body[0] if isinstance(body, list) and body else body
    while isinstance(body, dict) and (
        inner := body.get("message") or body.get("error") or body.get("detail")
    ):
        body = inner
    return "" if not body or str(body).lstrip().startswith("<") else str(body)  # a proxy's page says nothing


def _deepest(error: BaseException) -> str:
    inner = error.__cause__ or error.__context__
    return (inner and _deepest(inner)) or str(error)
