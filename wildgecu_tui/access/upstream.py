"""The far side of the sandbox's proxy: a connection to a host, straight or through the user's own proxy."""

import asyncio
import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

_PORTS = {"http": 80, "https": 443}


@dataclass
class Upstream:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    is_proxy: bool = False  # it leads to an HTTP proxy, which takes whole addresses and these headers
    headers: Sequence[tuple[bytes, bytes]] = ()


async def connect(
    host: str, port: int, addresses: list[str], through: str | None, env: Mapping[str, str], *, tunnel: bool
) -> Upstream:
    from wildgecu_tui import network

    if not through:
        for address in addresses[:-1]:
            try:
                async with asyncio.timeout(5):
                    return Upstream(*await asyncio.open_connection(address, port))
            except OSError:
                continue
        return Upstream(*await asyncio.open_connection(addresses[-1], port))
    proxy = urlsplit(through)
    login = [unquote(part or "").encode() for part in (proxy.username, proxy.password) if proxy.username]
    tls = await asyncio.to_thread(network.certificates, env) if proxy.scheme == "https" else None
    own_port = proxy.port or _PORTS.get(proxy.scheme, 1080)
    far = Upstream(*await asyncio.open_connection(proxy.hostname, own_port, ssl=tls))
    try:
        if proxy.scheme in _PORTS:
            far.is_proxy = True
            far.headers = [(b"Proxy-Authorization", b"Basic " + base64.b64encode(b":".join(login)))][
                : len(login)
            ]
            if tunnel:
                await _http_tunnel(far, f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
        else:
            await _socks_tunnel(far, host, port, login)
    except BaseException:
        far.writer.close()
        raise
    return far


async def _http_tunnel(far: Upstream, target: str) -> None:
    lines = [f"CONNECT {target} HTTP/1.1".encode(), f"Host: {target}".encode(), *map(b": ".join, far.headers)]
    far.writer.write(b"\r\n".join([*lines, b"", b""]))
    status = (await far.reader.readuntil(b"\r\n\r\n")).splitlines()[0].partition(b" ")[2]
    if not status.startswith(b"2"):
        raise ConnectionError(0, f"The user's proxy answered {status.decode(errors='replace')}")


async def _socks_tunnel(far: Upstream, host: str, port: int, login: list[bytes]) -> None:
    """RFC 1928, and RFC 1929 for the login. The second byte of each answer is 0 if all is well."""

    async def exchange(request: bytes, size: int, well: int = 0) -> bytes:
        far.writer.write(request)
        answer = await far.reader.readexactly(size)
        if answer[1] != well:
            raise ConnectionError(0, "The user's SOCKS proxy refused")
        return answer

    method = 2 if login else 0
    await exchange(bytes([5, 1, method]), 2, method)
    if login:
        await exchange(b"\1" + b"".join(bytes([len(part)]) + part for part in login), 2)
    answer = await exchange(bytes([5, 1, 0, 3, len(host)]) + host.encode() + port.to_bytes(2), 5)
    await far.reader.readexactly({1: 3, 4: 15}.get(answer[3], answer[4]) + 2)  # the rest of its own address
