"""The three ways to reach a server: a child's input and output, streamable HTTP, and the older SSE."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import Client, MCPError, types
from mcp.client.sse import sse_client
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.message import SessionMessage

from wildgecu_tui._version import __version__
from wildgecu_tui.access import spawn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.env import needed
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.mcp_server import McpServer
from wildgecu_tui.tools.mcp import sign_in
from wildgecu_tui.tools.mcp.listing import mend_tools

_STDERR_BYTES = 4000
_EXIT_SECONDS = 2
_MAX_EVENT_BYTES = 64 * 2**20  # an event can hold a whole image
_WRONG_KIND = (400, 404, 405)


class Channel:
    """One attempt to reach a server. It keeps what the SDK's errors leave out, to explain a failure."""

    def __init__(self, name: str, settings: McpServer, home: Home | None, env: Mapping[str, str]) -> None:
        self._name, self._settings, self._home, self._env = name, settings, home, env
        self._stderr = b""
        self._status = 0
        self.refusal = ""  # the status of the last request, if that was an error
        self.posts = 0
        self.lost_session = False

    @property
    def last_words(self) -> str:
        """The line that says best why a child ended. Node, npm and Python can add others after it."""
        lines = [line.strip(" |") for line in self._stderr.decode(errors="replace").strip().splitlines()]
        errors = (
            line
            for line in reversed(lines[-40:])
            if "Error" in line.partition(":")[0] or "404 Not Found" in line
        )
        return next(errors, lines[-1] if lines else "")

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Client]:
        if bool(self._settings.command) == bool(self._settings.url):
            raise UserError("give it either `command` or `url` in wildgecu.yaml")
        async with AsyncExitStack() as stack:
            yield await (self._start(stack) if self._settings.command else self._reach(stack))

    async def _start(self, stack: AsyncExitStack) -> Client:
        """Start a local server.

        The old handshake is tried first, since a probe for the new one crashes or stalls old servers.
        """
        try:
            return await stack.enter_async_context(_client(self._stdio(), "legacy"))
        except Exception as error:
            if not isinstance(cause := root_cause(error), MCPError) or cause.code == types.CONNECTION_CLOSED:
                raise
        return await stack.enter_async_context(_client(self._stdio()))

    async def _reach(self, stack: AsyncExitStack) -> Client:
        path = urlsplit(needed(self._settings.url)).path
        sse = self._settings.type.lower() == "sse" or path.rstrip("/").endswith("/sse")
        try:
            return await stack.enter_async_context(self._remote(sse))
        except Exception as first:
            if self._status not in _WRONG_KIND:
                raise
            refusal = self.refusal
            try:
                return await stack.enter_async_context(self._remote(not sse))
            except Exception:
                if self._status not in (200, *_WRONG_KIND):
                    raise
                self.refusal = refusal
                raise first from None

    @asynccontextmanager
    async def _remote(self, sse: bool) -> AsyncIterator[Client]:
        url, settings = needed(self._settings.url), self._settings
        make = await asyncio.to_thread(sign_in.http_clients, url, self._home, self._env)
        http = make()
        http.headers.update({name: needed(value) for name, value in settings.headers.items()})
        if self._home and settings.signs_in:
            http.auth = sign_in.authorizer(self._name, settings, self._home, make)
        http.event_hooks = {"request": [self._note_request], "response": [self._note_response]}
        async with AsyncExitStack() as stack:
            if sse:
                transport = sse_client(
                    url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=_MAX_EVENT_BYTES
                )
            else:
                transport = streamable_http_client(
                    url,
                    http_client=await stack.enter_async_context(http),
                    max_sse_event_size=_MAX_EVENT_BYTES,
                    keep_open_on_network_error=True,
                )
            yield await stack.enter_async_context(_client(transport, "legacy" if sse else "auto"))

    async def _note_request(self, request: httpx2.Request) -> None:
        self.posts += request.method == "POST"

    async def _note_response(self, response: httpx2.Response) -> None:
        in_session = MCP_SESSION_ID in response.request.headers
        if response.request.method == "POST" or not in_session:
            self._status = response.status_code
            self.refusal = f"HTTP {self._status} {response.reason_phrase}" if response.is_error else ""
            # The protocol says 404, but servers that follow the TypeScript SDK's examples say 400.
            self.lost_session |= in_session and self._status in (400, 404)

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        settings = self._settings
        line = [os.path.expanduser(needed(word)) for word in (settings.command, *settings.args)]  # noqa: PTH111
        own = {name: needed(value) for name, value in settings.env.items()}
        # A server starts in the user's home folder. It must not inherit the engine's folder, which holds the
        # keys.
        folder = Path.home() / Path(needed(settings.cwd)).expanduser()
        env = {**get_default_environment(), **self._env, **own}
        incoming, from_server = anyio.create_memory_object_stream[SessionMessage]()
        to_server, outgoing = anyio.create_memory_object_stream[SessionMessage]()
        # The start and the end are shielded, so that a stop cannot leave the server's children behind.
        with anyio.CancelScope(shield=True) as scope, self._stderr_pipe() as errors, from_server, to_server:
            async with spawn.piped(line, env=env, folder=folder, errors=errors) as process:
                pumps = [
                    asyncio.create_task(_read(process, incoming)),
                    asyncio.create_task(_write(process, outgoing)),
                ]
                try:
                    scope.shield = False
                    yield from_server, to_server
                finally:
                    scope.shield = True
                    await _end(process)
                    for pump in pumps:
                        pump.cancel()
                    await asyncio.gather(*pumps, return_exceptions=True)

    @contextmanager
    def _stderr_pipe(self) -> Iterator[BinaryIO]:
        """Keeps only the end of what the server prints."""
        reading, writing = os.pipe()

        def keep() -> None:
            self._stderr = (self._stderr + os.read(reading, 1 << 16))[-_STDERR_BYTES:]

        asyncio.get_running_loop().add_reader(reading, keep)
        with os.fdopen(writing, "wb") as file:
            try:
                yield file
            finally:
                asyncio.get_running_loop().remove_reader(reading)
                os.close(reading)


def root_cause(error: BaseException) -> BaseException:
    """The error behind the SDK's wrappers, which are exception groups and "connection closed" errors."""
    if isinstance(error, BaseExceptionGroup):
        return root_cause(error.exceptions[0])
    closed = isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED
    return root_cause(error.__cause__) if closed and error.__cause__ else error


def _client(transport: Any, mode: str = "auto") -> Client:
    us = types.Implementation(name="wildgecu", version=__version__)
    return Client(
        transport, mode=mode, client_info=us, cache=None, validate_tool_results=False, middleware=[mend_tools]
    )


async def _read(
    process: asyncio.subprocess.Process, messages: MemoryObjectSendStream[SessionMessage]
) -> None:
    assert process.stdout
    with messages:
        async for line in process.stdout:
            # Many servers print a banner or their log among the messages.
            with suppress(ValueError, anyio.BrokenResourceError):
                text = line.decode("utf-8-sig", "replace")
                await messages.send(SessionMessage(types.jsonrpc_message_adapter.validate_json(text)))


async def _write(
    process: asyncio.subprocess.Process, messages: MemoryObjectReceiveStream[SessionMessage]
) -> None:
    assert process.stdin
    with messages:
        async for item in messages:
            line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
            with suppress(ConnectionError):  # the reader reports the server's end
                process.stdin.write(f"{line}\n".encode())
                await process.stdin.drain()


async def _end(process: asyncio.subprocess.Process) -> None:
    """End a server as the protocol says: close its input, then send SIGTERM.

    Whatever is left is killed by `spawn`.
    """
    assert process.stdin
    process.stdin.close()
    with anyio.move_on_after(_EXIT_SECONDS):
        await process.wait()
    spawn.signal_session(process.pid, signal.SIGTERM)
    with anyio.move_on_after(_EXIT_SECONDS):
        await process.wait()
