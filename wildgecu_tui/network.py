"""The proxy and the certificates of every HTTP client that we make, read from a given environment."""

import asyncio
import ipaddress
import ssl
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wildgecu_tui.errors import UserError
from wildgecu_tui.imports import as_if_missing
from wildgecu_tui.text import is_loopback_host

# httpx is imported without its command line, which loads rich and pygments, and without HTTP/2. A library
# that asks for HTTP/2 still gets it.
with as_if_missing("httpx._main", "httpcore._sync.http2", "httpcore._async.http2"):
    import httpcore  # noqa: F401
    import httpx as httpx

_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
_IN_PLACE_OF_USUAL = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_BESIDE_USUAL = "NODE_EXTRA_CA_CERTS"


def client(env: Mapping[str, str], **options: Any) -> httpx.AsyncClient:
    """An httpx client, made with these options. It raises a `UserError` for a setting that is wrong."""
    return httpx.AsyncClient(transport=Transport(env), trust_env=False, **options)


class Transport(httpx.AsyncBaseTransport):
    """Chooses the proxy for each request, so a redirect to another host is judged anew."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._pools: dict[tuple[str | None, bool], httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        proxy = proxy_for(str(request.url), self._env)
        key = (proxy, request.url.scheme == "https")
        if key not in self._pools:
            self._pools.setdefault(key, await asyncio.to_thread(pool, self._env, proxy, tls=key[1]))
        return await self._pools[key].handle_async_request(request)

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()


def settings(env: Mapping[str, str]) -> dict[str, str]:
    """The variables that this module reads."""
    names = (*_IN_PLACE_OF_USUAL, _BESIDE_USUAL)
    return {name: value for name, value in env.items() if name in names or name.lower().endswith("_proxy")}


def pool(env: Mapping[str, str], proxy: str | None, *, tls: bool = True) -> httpx.AsyncHTTPTransport:
    """Connections through one proxy, or none. It reads files, so call it in a thread."""
    trusted = certificates(env) if tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    own = certificates(env) if proxy and proxy.startswith("https:") else None
    through = httpx.Proxy(proxy, ssl_context=own) if proxy else None
    return httpx.AsyncHTTPTransport(trusted, proxy=through, limits=httpx.Limits(max_keepalive_connections=20))


def proxy_for(url: str, env: Mapping[str, str]) -> str | None:
    """The proxy through which to reach the URL, if any. A loopback address never uses one."""
    parts = urlsplit(url)
    host, port = (parts.hostname or "").rstrip("."), parts.port or (443 if parts.scheme == "https" else 80)
    proxies = _proxies(env)
    exempt = proxies.get("no", "").replace(",", " ").lower().split()
    if is_loopback_host(host) or any(_covers(entry, host, port) for entry in exempt):
        return None
    name = parts.scheme if parts.scheme in proxies else "all"
    return _proxy_url(f"{name}_proxy", proxies[name]) if name in proxies else None


def certificates(env: Mapping[str, str]) -> ssl.SSLContext:
    """The authorities that the environment names, or else the machine's and Mozilla's."""
    names = (*_IN_PLACE_OF_USUAL, _BESIDE_USUAL)
    return _certificates(tuple((name, env[name]) for name in names if env.get(name)))


def certificate_file(env: Mapping[str, str]) -> str | None:
    """The first file of authorities that the environment names, for a library that takes only one."""
    paths = (Path(env[name]).expanduser() for name in (*_IN_PLACE_OF_USUAL, _BESIDE_USUAL) if env.get(name))
    return next((str(path) for path in paths if path.is_file()), None)


@cache
def _certificates(named: tuple[tuple[str, str], ...]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if all(name == _BESIDE_USUAL for name, _ in named):
        import certifi

        context.load_default_certs()
        context.load_verify_locations(certifi.where())
    for name, value in named:
        path = Path(value).expanduser()
        try:
            if name == "SSL_CERT_DIR" or path.is_dir():
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(path)
        except OSError:
            raise UserError(f"{name} names {value}, which is no file of PEM certificates. Fix it.") from None
    return context


def _proxies(env: Mapping[str, str]) -> dict[str, str]:
    """The proxy settings by scheme, and under `all` and `no`. The lower-case variable wins, as in curl."""
    given = {
        kind: env.get(f"{kind}_proxy") or env.get(f"{kind.upper()}_PROXY", "")
        for kind in ("http", "https", "all", "no")
    }
    found = {kind: value.strip() for kind, value in given.items() if value.strip()}
    if sys.platform == "darwin" and not found:
        from urllib.request import getproxies_macosx_sysconf

        return getproxies_macosx_sysconf()
    return found


def _proxy_url(variable: str, value: str) -> str:
    scheme, _, rest = value.rpartition("://")
    scheme = {"": "http", "socks": "socks5"}.get(scheme.lower(), scheme.lower())  # GNOME writes socks://
    try:
        if scheme in _PROXY_SCHEMES and httpx.URL(f"{scheme}://{rest}").host:
            return f"{scheme}://{rest}"
    except httpx.InvalidURL:
        pass
    # The value is not quoted, since it may hold a password.
    raise UserError(f"{variable} is not a proxy's address. Write it like http://host:3128 or socks5://host.")


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether an entry of `no_proxy` covers the host: `*`, a domain, an address or a range, and a port."""
    for ending in (f":{port}", ""):
        name = entry.rpartition("://")[2].removesuffix(ending).lstrip("*.").rstrip(".").strip("[]")
        try:
            if ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False):
                return True
        except ValueError:
            if entry == "*" or host == name or host.endswith(f".{name}"):
                return True
    return False
