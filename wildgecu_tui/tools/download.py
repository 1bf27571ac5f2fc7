"""Fetches one page. The policy judges its address, and the address of each redirect."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from wildgecu_tui import network
from wildgecu_tui._version import __version__
from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.access.addresses import canonical, is_public, resolve
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.env import variables
from wildgecu_tui.network import httpx
from wildgecu_tui.tools.documents import MAX_PDF_BYTES, is_pdf
from wildgecu_tui.tools.tool import Context

SECONDS = 30
MAX_BYTES = 10 * 2**20
_MAX_REDIRECTS = 10
_HEADERS = {
    "User-Agent": f"Mozilla/5.0 (compatible; WildGecu/{__version__})",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "Accept-Encoding": "gzip",
}


@dataclass(frozen=True)
class Page:
    url: str
    status: int
    media_type: str
    charset: str | None
    body: bytes


async def download(context: Context, address: str, permit: Permit | None = None) -> Page:
    """Download a page for an agent.

    Each redirect needs a permit of its own, and so does the first address if `permit` is not given.
    """
    env = variables(context.home, context.env)
    policy, look_up = context.permissions, partial(locate, env)
    permit = permit or await policy.permit(Action("fetch_url", "fetch", address), look_up)
    return await _follow(permit, env, lambda onward: policy.permit(onward, look_up))


async def download_for_user(address: str, env: Mapping[str, str]) -> Page:
    """Download an address that the user wrote. A public one may not redirect to a private one."""
    first = await locate(env, Action("fetch_url", "fetch", str(canonical(address))))

    async def judge(action: Action) -> Permit:
        onward = await locate(env, action)
        if first.public and not onward.public:
            raise UserError(f"{address} redirects to {onward.subject}, which is not a public address.")
        return Permit(onward)

    return await _follow(Permit(first), env, judge)


async def _follow(
    permit: Permit, env: Mapping[str, str], judge: Callable[[Action], Awaitable[Permit]]
) -> Page:
    address = permit.action.subject
    for _ in range(_MAX_REDIRECTS + 1):
        url = httpx.URL(permit.action.subject)
        response, body = await _get(url, list(permit.action.addresses), env)
        if not response.has_redirect_location:
            media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
            return Page(str(url), response.status_code, media_type, response.charset_encoding, body)
        onward = str(canonical(response.headers["location"], base=url))
        reason = f"{url} redirects here, and this is not a public address."
        permit = await judge(Action("fetch_url", "fetch", onward, reason, redirected=True))
    raise UserError(f"{address} redirects more than {_MAX_REDIRECTS} times.")


async def locate(env: Mapping[str, str], action: Action) -> Action:
    """The fetch action, with the IP addresses of its host and whether they are all public."""
    url = httpx.URL(action.subject)
    addresses = await resolve(url.raw_host.decode())
    if not addresses and not network.proxy_for(str(url), env):
        raise UserError(f"The host {url.host} was not found. Check the address and the network.")
    public = bool(addresses) and all(map(is_public, addresses))
    reason = action.reason or "This is not a public address."
    return replace(action, addresses=tuple(addresses), public=public, reason=reason)


async def _get(url: httpx.URL, judged: list[str], env: Mapping[str, str]) -> tuple[httpx.Response, bytes]:
    """Make one request, to the addresses that were judged, since a second look-up could differ."""
    proxy = network.proxy_for(str(url), env)
    pool = await asyncio.to_thread(network.pool, env, proxy, tls=url.scheme == "https")
    try:
        async with asyncio.timeout(SECONDS), pool as transport:
            response = await _send(transport, url, [url.host] if proxy else judged)
            return response, b"" if response.has_redirect_location else await _body(response)
    except (TimeoutError, httpx.TimeoutException) as error:
        raise UserError(f"{url.host} took too long to answer.") from error
    except (httpx.HTTPError, zlib.error) as error:
        raise UserError(f"{url} could not be fetched: {str(error) or type(error).__name__}") from error


async def _send(transport: httpx.AsyncHTTPTransport, url: httpx.URL, hosts: list[str]) -> httpx.Response:
    request = httpx.Request(
        "GET",
        url.copy_with(host=hosts[0]),
        headers={**_HEADERS, "Host": url.netloc.decode()},
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": SECONDS / 3}},
    )
    try:
        return await transport.handle_async_request(request)
    except (httpx.ConnectError, httpx.ConnectTimeout):
        if len(hosts) == 1:
            raise
    return await _send(transport, url, hosts[1:])


async def _body(response: httpx.Response) -> bytes:
    # The body is unpacked here, since httpx puts no limit on what one chunk unpacks to.
    packed = response.headers.get("content-encoding", "").lower() == "gzip"
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 16)
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += unpacker.decompress(chunk, MAX_PDF_BYTES + 1) if packed else chunk
        kind, limit = ("PDF", MAX_PDF_BYTES) if is_pdf(body) else ("page", MAX_BYTES)
        if max(len(body), response.num_bytes_downloaded) > limit:
            raise UserError(f"The {kind} is over the limit of {limit // 2**20} MiB.")
    return bytes(body)
