"""A confined command's only way to the network: an HTTP proxy that has each host judged by its name."""

import asyncio
import base64
import hmac
import os
import re
import socket
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing, suppress
from urllib.parse import SplitResult, urlsplit

import h11

from wildgecu_tui.access import upstream
from wildgecu_tui.access.addresses import is_public
from wildgecu_tui.errors import UserError, explain

_HOST = re.compile(r"[a-z0-9_.-]{1,253}|[0-9a-f:.]{2,45}")
_FOR_THE_PROXY = (b"host", b"connection", b"proxy-connection", b"proxy-authorization")
_CONNECT_SECONDS = 30
_MAX_HOSTS = 50  # A command that named more hosts than this could put questions to the user without end.
_MAX_CONNECTIONS = 64  # served at once, since each takes two of the engine's descriptors
_CHUNK = 2**16


class _Refused(Exception):
    pass


def proxy_variables(port: int, password: str = "") -> dict[str, str]:
    """The variables that send a command to the proxy, except for the servers on its own loopback."""
    url = f"http://{f'sandbox:{password}@' if password else ''}127.0.0.1:{port}"
    lower = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": "localhost,127.0.0.1,::1"}
    return lower | {name.upper(): value for name, value in lower.items()} | {"NODE_USE_ENV_PROXY": "1"}


class Proxy:
    """Serves one command. `env` is the user's, and may name a proxy of their own."""

    def __init__(self, ask_host: Callable[[str], Awaitable[bool]], env: Mapping[str, str]) -> None:
        self.refusals: dict[str, None] = {}  # sentences, in order
        self._ask_host, self._env, self._login = ask_host, env, b""
        self._verdicts: dict[str, bool] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._listening: socket.socket | None = None
        self._one_question, self._room = asyncio.Lock(), asyncio.Semaphore(_MAX_CONNECTIONS)
        self._asked_for, self._asking_since = 0.0, 0.0

    def serve(self, listening: socket.socket, password: str = "") -> None:
        listening.setblocking(False)
        self._listening = listening
        self._login = b"Basic " + base64.b64encode(f"sandbox:{password}".encode()) if password else b""
        self._tasks.add(asyncio.create_task(self._accept(listening)))

    def serve_among_others(self, listening: socket.socket) -> dict[str, str]:
        """Where other commands share the localhost, a password keeps them off. Gives the variables."""
        password = os.urandom(16).hex()
        self.serve(listening, password)
        return proxy_variables(listening.getsockname()[1], password)

    def seconds_asking(self) -> float:
        """How long questions have stood open. An open one counts a second more, to hold a timeout off."""
        return self._asked_for + (time.monotonic() - self._asking_since + 1 if self._asking_since else 0)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._listening:
            self._listening.close()

    async def _accept(self, listening: socket.socket) -> None:
        while await self._room.acquire():
            client, _ = await asyncio.get_running_loop().sock_accept(listening)
            task = asyncio.create_task(self._handle(client))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            task.add_done_callback(lambda _: self._room.release())

    async def _handle(self, client: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=client)
        incoming = h11.Connection(h11.SERVER)
        with closing(writer), suppress(OSError, h11.ProtocolError):
            try:
                if isinstance(request := await _next_event(incoming, reader), h11.Request):
                    given = dict(request.headers).get(b"proxy-authorization", b"")
                    if self._login and not hmac.compare_digest(given, self._login):
                        writer.write(_reply("407 Proxy Authentication Required", "The password is wrong."))
                    else:
                        await self._pass_on(request, incoming, reader, writer)
            except _Refused as refusal:
                self.refusals[str(refusal)] = None
                writer.write(_reply("403 Refused by the sandbox", str(refusal)))
            except (UserError, ValueError, h11.RemoteProtocolError) as error:
                writer.write(_reply("502 Bad Gateway", str(error)))

    async def _pass_on(
        self,
        request: h11.Request,
        incoming: h11.Connection,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        from wildgecu_tui import network  # it loads httpx, which most commands never need

        tunnel = request.method == b"CONNECT"
        url = urlsplit(f"{'https://' if tunnel else ''}{request.target.decode()}")
        host, port = (url.hostname or "").rstrip("."), url.port or (443 if tunnel else 80)
        if not _HOST.fullmatch(host) or not (tunnel or url.scheme == "http"):
            raise UserError("This proxy takes CONNECT host:port, or a whole http:// address.")
        await self._judge(host, f"The sandbox refused a connection to {host}.")
        through = network.proxy_for(url.geturl(), self._env)
        try:
            addresses = await self._addresses(host, port, needed=not through)
            async with asyncio.timeout(_CONNECT_SECONDS):
                far = await upstream.connect(host, port, addresses, through, self._env, tunnel=tunnel)
        except (OSError, EOFError) as error:
            failure = f"{host} could not be reached. {explain(error)}"
            self.refusals[failure] = None  # a client tells of a failed tunnel only by its status
            raise UserError(failure) from error
        if tunnel:
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            far.writer.write(incoming.trailing_data[0])
        sending = asyncio.create_task(
            copy(reader, far.writer) if tunnel else _send_one(request, url, incoming, reader, far)
        )
        try:
            await copy(far.reader, writer)
        finally:
            far.writer.close()
            sending.cancel()

    async def _addresses(self, host: str, port: int, *, needed: bool) -> list[str]:
        """Look the host up once.

        The connection goes to these addresses, so a second DNS answer changes nothing.
        """
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except socket.gaierror:
            if needed:
                raise
            return []  # behind an office's proxy, only that proxy may know the name
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        named = [each for each in addresses if host in (each, "localhost") or is_public(each)]
        if not named:
            reason = (
                f"The sandbox refused a connection to {host}, which is at the private address {addresses[0]}."
            )
            await self._judge(addresses[0], reason)
        return named or addresses[:1]

    async def _judge(self, host: str, refusal: str) -> None:
        if host not in self._verdicts:
            async with self._one_question:
                if host not in self._verdicts and len(self._verdicts) < _MAX_HOSTS:
                    self._asking_since = time.monotonic()
                    try:
                        self._verdicts[host] = await self._ask_host(host)
                    finally:
                        self._asked_for += time.monotonic() - self._asking_since
                        self._asking_since = 0
        if host not in self._verdicts:
            raise _Refused(f"The sandbox lets one command reach at most {_MAX_HOSTS} hosts.")
        if not self._verdicts[host]:
            raise _Refused(f"{refusal} To allow it, add {host} to permissions.hosts.")


async def _send_one(
    request: h11.Request,
    url: SplitResult,
    incoming: h11.Connection,
    reader: asyncio.StreamReader,
    far: upstream.Upstream,
) -> None:
    """Pass on one request and nothing after it, since a later one could name a host that was not judged."""
    netloc = url.netloc.rpartition("@")[2]
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    headers = [(b"Host", netloc.encode()), (b"Connection", b"close"), *far.headers]
    headers += [pair for pair in request.headers.raw_items() if pair[0].lower() not in _FOR_THE_PROXY]
    target = f"http://{netloc}{path}" if far.is_proxy else path
    outgoing = h11.Connection(h11.CLIENT)
    with closing(far.writer), suppress(OSError, h11.ProtocolError):
        far.writer.write(outgoing.send(h11.Request(method=request.method, target=target, headers=headers)))
        while outgoing.our_state is h11.SEND_BODY:
            far.writer.write(outgoing.send(await _next_event(incoming, reader)) or b"")
            await far.writer.drain()
        await asyncio.Future()  # until the answer has been passed back


async def _next_event(incoming: h11.Connection, reader: asyncio.StreamReader) -> h11.Event:
    while not isinstance(event := incoming.next_event(), h11.Event):
        incoming.receive_data(await reader.read(_CHUNK))
    return event


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(_CHUNK):
            writer.write(data)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
        else:
            writer.close()
    except OSError:
        writer.close()


def _reply(status: str, text: str) -> bytes:
    challenge = "Proxy-Authenticate: Basic\r\n" if status.startswith("407") else ""
    body = f"{text}\n".encode()
    return (
        f"HTTP/1.1 {status}\r\n{challenge}Connection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        + body
    )
