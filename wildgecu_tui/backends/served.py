"""What a model's own server or file says about it. A server that does not answer causes no error."""

import asyncio
import logging
import math
import re
import time
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from wildgecu_tui.backends.base import Json, address, address_parts, is_loopback
from wildgecu_tui.backends.chat.routes import is_at
from wildgecu_tui.backends.embedded import files, gguf
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.env import needed, variables
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import EMBEDDED, Model

log = logging.getLogger(__name__)

# Memory grows with the window, so a local model gets no more than this unless the config asks for it.
EMBEDDED_WINDOW = 16_384
_OLLAMA_WINDOW = 32_768
_OLLAMA_OWN_DEFAULT = 4_096  # the window that Ollama serves through /v1, where no more can be asked for

_OPENROUTER = "https://openrouter.ai/api/v1"
_NEAR_SECONDS, _FAR_SECONDS = 3, 10  # how long an answer is waited for
_KEEP_SECONDS = 60  # a local server may be started again with another model
_KEEP_LIST_SECONDS = 3_600
_ASK_AGAIN_SECONDS = 2
# OpenRouter's name for each rate, and the price table's.
_RATES = {
    "prompt": "input_cost_per_token",
    "completion": "output_cost_per_token",
    "input_cache_read": "cache_read_input_token_cost",
    "input_cache_write": "cache_creation_input_token_cost",
}


class Served(Struct, frozen=True):
    window: int = 0  # 0 if the server does not say
    has_tools: bool = True  # False only if the server says that the model has none
    rates: dict[str, float] = {}  # in USD per token, under the price table's names


_Answer = dict[str, Served]  # by model, or under "" for whichever is asked for
_answers: dict[tuple[str, str], tuple[float, _Answer]] = {}  # with the time until which each holds


async def describe(model: Model, home: Home | None, env: Mapping[str, str], *, in_table: bool) -> Served:
    """Ask the model's file or server about it.

    The only hosted provider that is asked is OpenRouter, and only about a model that the price table lacks.
    """
    if model.provider == EMBEDDED:
        return await asyncio.to_thread(_from_file, model, home, env)
    root, answer = model.url.removesuffix("/v1"), {}
    env = variables(home, env) if home else env  # a proxy may be named in `.env`
    if is_at("openrouter", model):
        if not in_table:
            url = f"{needed(address(model)).rstrip('/') or _OPENROUTER}/models"
            answer = await _ask(model, env, url, _openrouter, far=True)
    elif model.provider == "ollama":
        read = _ollama_through_v1 if model.access.api else _ollama
        answer = await _ask(model, env, f"{root}/api/show", read, about=model.name)
    elif model.url and (is_loopback(model) or address_parts(model).scheme == "http"):
        answer = await _ask(model, env, f"{root}/props", _llama_cpp)
    # OpenRouter's `:nitro` and the like choose a host for the same model.
    return next(
        (answer[name] for name in (model.name, model.name.rpartition(":")[0], "") if name in answer), Served()
    )


def _from_file(model: Model, home: Home | None, env: Mapping[str, str]) -> Served:
    try:
        header = gguf.header(files.model_file(model.name, home or Home.locate(), env))
    except UserError:  # the call itself will say what is wrong
        return Served(EMBEDDED_WINDOW)
    return Served(min(header.window or EMBEDDED_WINDOW, EMBEDDED_WINDOW), _takes_tools(header.templates))


def _takes_tools(template: str) -> bool:
    return bool(re.search(r"\btools\b", template))


async def _ask(
    model: Model,
    env: Mapping[str, str],
    url: str,
    read: Callable[[bytes], _Answer],
    *,
    about: str = "",
    far: bool = False,
) -> _Answer:
    until, answer = _answers.get((url, about), (0, {}))
    if time.monotonic() < until:
        return answer
    from wildgecu_tui import network  # at first need
    from wildgecu_tui.network import httpx

    seconds, keep = (_FAR_SECONDS, _KEEP_LIST_SECONDS) if far else (_NEAR_SECONDS, _KEEP_SECONDS)
    try:
        key = needed(model.access.api_key).strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        headers |= {name.title(): needed(value) for name, value in model.access.headers.items()}
        async with network.client(env, headers=headers, timeout=None) as client, asyncio.timeout(seconds):
            response = await (client.post(url, json={"model": about}) if about else client.get(url))
        answer = read(response.raise_for_status().content)
    except TimeoutError:  # so that a silent server does not hold up every call
        keep = _KEEP_SECONDS
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, UserError) as error:
        log.debug("The server of %s does not describe it: %s", model.id, type(error).__name__)
        keep = _ASK_AGAIN_SECONDS
    _answers[url, about] = (time.monotonic() + keep, answer)
    return answer


class _Props(Struct):
    default_generation_settings: Json
    chat_template: str = ""
    chat_template_caps: Json = {}


def _llama_cpp(body: bytes) -> _Answer:
    props = msgspec.json.decode(body, type=_Props)
    window = _count(props.default_generation_settings.get("n_ctx"))
    if not window:  # A llama.cpp router reports no window, and says nothing about its models.
        return {}
    by_template = not props.chat_template or _takes_tools(props.chat_template)
    return {"": Served(window, bool(props.chat_template_caps.get("supports_tools", by_template)))}


class _Shown(Struct):
    model_info: Json | None = None
    parameters: str = ""  # the lines of its Modelfile
    capabilities: tuple[str, ...] = ("tools",)  # an old server names none
    remote_host: str = ""  # set for a model in Ollama's cloud


def _ollama(body: bytes, most: int = _OLLAMA_WINDOW) -> _Answer:
    shown = msgspec.json.decode(body, type=_Shown)
    info = shown.model_info or {}
    trained = _count(info.get(f"{info.get('general.architecture')}.context_length"))
    chosen = re.search(r"^num_ctx\s+(\d+)", shown.parameters, re.MULTILINE)
    if chosen:
        window = min(int(chosen[1]), trained or int(chosen[1]))
    else:
        window = trained if shown.remote_host else min(trained, most)
    return {"": Served(window, "tools" in shown.capabilities)}


def _ollama_through_v1(body: bytes) -> _Answer:
    return _ollama(body, _OLLAMA_OWN_DEFAULT)


class _Listed(Struct):
    id: str
    context_length: Any = None
    pricing: Json | None = None
    supported_parameters: list[str] | None = None


class _List(Struct):
    data: list[_Listed]


def _openrouter(body: bytes) -> _Answer:
    answer = {}
    for item in msgspec.json.decode(body, type=_List).data:
        rates = {ours: _rate((item.pricing or {}).get(theirs)) for theirs, ours in _RATES.items()}
        known = {name: rate for name, rate in rates.items() if 0 <= rate < math.inf}  # -1 stands for "varies"
        has_tools = "tools" in (item.supported_parameters or ["tools"])
        answer[item.id] = Served(_count(item.context_length), has_tools, known)
    return answer


def _count(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def _rate(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return -1
