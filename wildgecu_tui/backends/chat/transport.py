"""The HTTP under every wire format. Whatever goes wrong in it is a `Fault`."""

import asyncio
import json
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any

import msgspec

from wildgecu_tui import network
from wildgecu_tui._version import __version__
from wildgecu_tui.backends.base import Json
from wildgecu_tui.backends.chat.failures import Fault, causes, fault_in, said_in
from wildgecu_tui.backends.chat.keys import find_headers
from wildgecu_tui.home.models import Model
from wildgecu_tui.network import httpx
from wildgecu_tui.text import encodable

DONE: Json = {}  # the event that stands for the line `data: [DONE]`
_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 15  # for what does not stream; a stream is timed by its reader
_MAX_EVENT_BYTES = 16 * 2**20
_MAX_STREAM_BYTES = 256 * 2**20
_MAX_REDIRECTS = 3
_NO_DATA = (b":", b"event:", b"id:", b"retry:")
_HEADERS = {"User-Agent": f"wildgecu-tui/{__version__}", "Accept-Encoding": "identity"}

_clients: dict[tuple[object, ...], httpx.AsyncClient] = {}


def headers(model: Model, own: Mapping[str, str]) -> dict[str, str]:
    """A format's own headers and the config's, which win. Empty ones are left out."""
    pairs = (*own.items(), *find_headers(model).items())
    return {name.lower(): value for name, value in pairs if value}


def bearer(model: Model, key: str) -> dict[str, str]:
    return headers(model, {"Authorization": key and f"Bearer {key}"})


async def events(
    url: str, headers: Mapping[str, str], env: Mapping[str, str], body: Json
) -> AsyncGenerator[Json, None]:
    """The objects of the answer, whether it is server-sent events, lines of JSON, or one whole object."""
    async with _answer(url, headers, env, body) as response, aclosing(_lines(response)) as lines:
        # An error that is the whole answer counts as a refusal. One in mid-stream counts as a server's
        # failure, which is retried.
        whole = response.headers.get("content-type", "").startswith("application/json")
        pending = bytearray()
        async for line in lines:
            if not line.startswith(_NO_DATA):
                pending += line.removeprefix(b"data:").strip()
            _check_size(len(pending), _MAX_EVENT_BYTES)
            if pending == b"[DONE]":
                yield DONE
            elif (event := _parsed(pending) if pending.endswith((b"}", b"]")) else None) is not None:
                if fault := fault_in(event, 400 if whole else 500):
                    raise fault
                yield event
            elif line.strip() or not pending:
                continue
            else:
                raise Fault("it sent something that is not JSON", 502)
            pending.clear()


async def get(url: str, headers: Mapping[str, str], env: Mapping[str, str]) -> Any:
    try:
        async with asyncio.timeout(_ANSWER_SECONDS), _answer(url, headers, env) as response:
            return _parsed(await _whole(response))
    except TimeoutError:
        raise Fault(f"nothing came in {_ANSWER_SECONDS} s") from None


def names(listed: object, key: str) -> list[str]:
    """The names in a server's list of models."""
    if not isinstance(listed, list):
        raise Fault("what it sends is not a list of models", 404)
    return [str(item[key]) for item in listed if isinstance(item, dict) and key in item]


def client(env: Mapping[str, str]) -> httpx.AsyncClient:
    """Calls with the same network settings share their connections."""
    settings = network.settings(env)
    key = (asyncio.get_running_loop(), *sorted(settings.items()))
    if key not in _clients:
        timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
        _clients[key] = network.client(settings, headers=_HEADERS, timeout=timeout)
    return _clients[key]


async def close() -> None:
    loop = asyncio.get_running_loop()
    for key in [key for key in _clients if key[0] is loop]:
        await _clients.pop(key).aclose()


@asynccontextmanager
async def _answer(
    url: str, headers: Mapping[str, str], env: Mapping[str, str], body: Json | None = None
) -> AsyncIterator[httpx.Response]:
    """A successful response, of which only the headers have been read."""
    try:
        content = _encoded(body) if body else None
        headers = {"content-type": "application/json", **headers}
        request = client(env).build_request("POST" if body else "GET", url, headers=headers, content=content)
        async with aclosing(await _send(client(env), request)) as response:
            if not response.is_success:
                text = (await _whole(response)).decode(errors="replace")
                said = said_in(_parsed(text.encode()) or text)
                raise Fault(said, response.status_code, response.headers, text)
            if response.headers.get("content-type", "").startswith("text/html"):
                raise Fault("it answers with a web page", 404)
            yield response
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        advice = "Write its base_url like https://llm.example.com/v1."
        raise Fault("it has no address that can be used", 400, advice=advice) from None
    except (httpx.HTTPError, OSError) as error:
        raise _unreachable(error, network.proxy_for(url, env) is not None) from None


async def _send(client: httpx.AsyncClient, request: httpx.Request) -> httpx.Response:
    """Redirects are followed within one host only, since httpx would take a key's header anywhere."""
    for _ in range(_MAX_REDIRECTS):
        response = await client.send(request, stream=True)
        moved = response.next_request
        if not moved or (moved.method, moved.url.host) != (request.method, request.url.host):
            return response
        await response.aclose()
        request = moved
    return response


def _unreachable(error: Exception, proxied: bool) -> Fault:
    chain = causes(error)
    said = next((str(cause) for cause in reversed(chain) if str(cause)), type(error).__name__)
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in chain):
        return Fault(said, advice="If you trust its certificate, name its authority's file in SSL_CERT_FILE.")
    if proxied:
        return Fault(said, advice="Check the proxy in https_proxy or all_proxy, or add the host to no_proxy.")
    return Fault(said)


async def _lines(response: httpx.Response) -> AsyncGenerator[bytearray, None]:
    """The response's lines.

    httpx's own reader has no size limit, and also splits at characters that a JSON string may hold.
    """
    rest = bytearray()
    async for block in response.aiter_bytes():
        rest += block
        *lines, rest = rest.split(b"\n") if b"\n" in block else [rest]
        _check_size(len(rest), _MAX_EVENT_BYTES)
        _check_size(response.num_bytes_downloaded, _MAX_STREAM_BYTES)
        for line in lines:
            yield line
    if rest:
        yield rest


async def _whole(response: httpx.Response) -> bytearray:
    body = bytearray()
    async for block in response.aiter_bytes():
        body += block
        _check_size(len(body), _MAX_EVENT_BYTES)
    return body


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Fault(f"its answer went on past {limit // 2**20} MiB", 400)


def _encoded(body: Json) -> bytes:
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:  # a lone surrogate, as from a file's name
        return encodable(json.dumps(body, ensure_ascii=False)).encode()


def _parsed(data: bytes | bytearray) -> Any:
    try:
        return json.loads(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
