"""Every other provider, through litellm. Import it with `loading.load`."""

import asyncio
import json
import logging
import os
import re
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from dataclasses import replace

from wildgecu_tui import network
from wildgecu_tui.backends.base import BackendError, Json, ModelRequest, address
from wildgecu_tui.backends.chat import compatible, wire
from wildgecu_tui.backends.chat.failures import Fault, causes
from wildgecu_tui.backends.chat.keys import find_headers
from wildgecu_tui.backends.memo import Memo
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.env import needed
from wildgecu_tui.home.models import Model
from wildgecu_tui.network import httpx
from wildgecu_tui.text import did_you_mean

# Without these variables, importing litellm downloads two files and loads any .env that it finds.
os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_MODE="PRODUCTION",
)

import litellm
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

litellm.suppress_debug_info = True
litellm.drop_params = True
litellm.modify_params = True  # Bedrock refuses past tool calls in a request that offers no tools
litellm.disable_token_counter = True
logging.getLogger("LiteLLM").disabled = True  # LiteLLM's log lines can quote a request's URL and headers.

_MESSAGE = re.compile(r'"message":\s*("(?:[^"\\]|\\.)*")')
_PREFIXES = re.compile(r"^(litellm\.\w+: |\w+(Error|Exception):? (- )?)+")
_BEDROCK_OUTPUT = 32_000  # Bedrock reserves this limit against the account's quota, so more is not better.
_NO_TIMEOUT = 86_400  # the stream is timed by its reader

Reply = compatible.Reply
_env: ContextVar[Mapping[str, str]] = ContextVar("env", default=os.environ)


class _Transport(httpx.AsyncBaseTransport):
    """litellm shares its clients among all calls, and each call has network settings of its own."""

    def __init__(self, *_: object, **__: object) -> None:
        self._by_settings: dict[frozenset[tuple[str, str]], network.Transport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        settings = network.settings(_env.get())
        transport = self._by_settings.setdefault(frozenset(settings.items()), network.Transport(settings))
        return await transport.handle_async_request(request)

    async def aclose(self) -> None:
        while self._by_settings:
            await self._by_settings.popitem()[1].aclose()


AsyncHTTPHandler.create_async_transport = _Transport  # litellm has no setting for its transport.


def request_body(model: Model, request: ModelRequest) -> Json:
    body = compatible.request_body(model, replace(request, memo=Memo()))  # litellm may change the messages
    # Bedrock's own default is only 4,096 tokens.
    if model.provider == "bedrock" and "max_tokens" not in body:
        listed = litellm.model_cost.get(model.name.rpartition("/")[2], {}).get("max_output_tokens")
        if limit := listed or ("claude" in model.name and _BEDROCK_OUTPUT):
            body["max_tokens"] = min(limit, _BEDROCK_OUTPUT)
    return wire.plain(body)


async def chunks(model: Model, key: str, env: Mapping[str, str], body: Json) -> AsyncGenerator[Json, None]:
    _env.set(env)
    if litellm.aclient_session is None:
        hooks = {"request": [_keep_openai_headers_home]}
        litellm.aclient_session = httpx.AsyncClient(transport=_Transport(), event_hooks=hooks)
    with _faults():
        settings = await asyncio.to_thread(_settings, model, key, env)
        if "claude" in model.name and (
            model.provider != "bedrock" or litellm.utils.supports_prompt_caching(model.name, "bedrock")
        ):
            compatible.ask_for_caching(body)
        stream = await litellm.acompletion(**body | settings, max_retries=0, timeout=_NO_TIMEOUT)
        async with aclosing(stream):
            async for chunk in stream:
                yield chunk.model_dump(exclude_none=True)
        # For some providers litellm makes up a finish when the stream merely stops.
        if not (stream.received_finish_reason or stream.intermittent_finish_reason):
            raise Fault("the reply broke off")


async def list_models(model: Model, key: str, env: Mapping[str, str] = {}) -> list[str]:
    """The chat models that the provider lists for this key, or else those that litellm knows it to have."""
    _check_provider(model)
    asking = {"custom_llm_provider": model.provider, "api_key": key, "api_base": address(model) or None}
    listed = await asyncio.to_thread(litellm.get_valid_models, True, **asking) if key else []
    names = listed or litellm.models_by_provider.get(model.provider, [])
    chat = (
        name
        for name in names
        if litellm.model_cost.get(name, {}).get("mode", "chat") in ("chat", "responses")
    )
    return [name.removeprefix(f"{model.provider}/") for name in chat]


async def close() -> None:
    await litellm.close_litellm_async_clients()
    litellm.in_memory_llm_clients_cache.flush_cache()
    session, litellm.aclient_session = litellm.aclient_session, None
    if session:
        await session.aclose()


def _settings(model: Model, key: str, env: Mapping[str, str]) -> Json:
    _check_provider(model)
    access = model.access
    settings: Json = {
        "model": f"{model.provider}/{model.name}",
        "api_key": key,
        "api_base": needed(address(model)),
        "extra_headers": find_headers(model),
    }
    if not key and model.provider in litellm.openai_compatible_providers:
        # With no key at all, litellm would send this provider the OPENAI_API_KEY.
        settings["api_key"] = litellm.get_llm_provider(settings["model"])[2] or "none"
    if model.provider == "ollama":  # litellm's own `ollama` has no tools
        settings |= {"model": f"ollama_chat/{model.name}", "api_base": model.url.removesuffix("/v1")}
    if model.provider == "bedrock":
        settings |= {
            "aws_region_name": needed(access.aws_region) or env.get("AWS_REGION"),
            "aws_access_key_id": needed(access.aws_key_id),
            "aws_secret_access_key": needed(access.aws_secret),
            "aws_session_token": needed(access.aws_token),
        }
    return {name: value for name, value in settings.items() if value}


def _check_provider(model: Model) -> None:
    known = [provider.value for provider in litellm.LlmProviders]
    if model.provider not in known and not litellm.JSONProviderRegistry.exists(model.provider):
        raise BackendError(
            f"{model.id}: there is no provider type '{model.provider}'.{did_you_mean(model.provider, known)} "
            "For an OpenAI-compatible server, use `type: openai` with a base_url."
        )


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except (Fault, UserError):
        raise
    except Exception as raised:  # litellm lets through errors of every library under it
        error = getattr(raised, "original_exception", None) or raised
        text = str(getattr(error, "message", error))
        quoted = _MESSAGE.search(text)
        said = json.loads(quoted[1], strict=False) if quoted else _PREFIXES.sub("", text).partition("\n")[0]
        raise Fault(said, _status(error), getattr(error, "litellm_response_headers", None), text) from None


def _status(error: BaseException) -> int | None:
    """The real HTTP status of an error, or None if no answer came.

    litellm can report a refused connection as status 500, and a missing setting as a lost connection.
    """
    chain = causes(error)
    if any(isinstance(cause, httpx.TransportError | litellm.Timeout) for cause in chain):
        return None
    if isinstance(error, litellm.APIConnectionError):
        return 400 if type(chain[-1]) in (ValueError, ImportError, ModuleNotFoundError) else None
    return getattr(error, "status_code", 400)


async def _keep_openai_headers_home(request: httpx.Request) -> None:
    """Remove OpenAI's account headers from a request to any other host.

    litellm reaches some providers through the openai SDK, which adds them from the environment.
    """
    if request.url.host.endswith(".openai.com"):
        return
    custom = [
        line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    ]
    for name in ("openai-organization", "openai-project", *custom):
        request.headers.pop(name, None)
