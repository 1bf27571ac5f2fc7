"""The life of one MCP server. Importing this loads the SDK, which is slow."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
import msgspec
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from wildgecu_tui import network
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.env import needed, variables
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.mcp_server import McpServer
from wildgecu_tui.text import one_line, plural

FIRST_WAIT_SECONDS = 20  # how long a turn waits for a first start, which may download the server
RETRY_WAIT_SECONDS = 2
RETRY_AFTER_SECONDS = 30
_LIST_SECONDS = 10
_MAX_PAGES = 100
_STDERR_BYTES = 4000

# These would log URLs and whole messages, which can hold keys.
for _name in ("mcp", "client", "httpx2"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    """One task owns the client, since the SDK must be entered and left in the same task."""

    def __init__(self, name: str, settings: McpServer, home: Home | None = None) -> None:
        self._home = home  # its `.env` may name a proxy
        self.name = name
        self.settings = settings
        self.tools: list[types.Tool] = []
        self._client: Client | None = None
        self._task: asyncio.Task[None] | None = None
        self._scope = anyio.CancelScope()
        self._settled = asyncio.Event()
        self._wait_until = self._retry_at = 0.0
        self._problem = self._reported = self._refusal = ""
        self._stderr = b""
        self._calls = 0

    async def prepare(self, env: Mapping[str, str]) -> None:
        """Bring `tools` up to date, starting the server if that is due."""
        if self._client:
            # One that is busy with another turn's call may be unable to answer.
            if not self._calls:
                await self._refresh(self._client)
            return
        now = time.monotonic()
        if self._task is None or (self._task.done() and now >= self._retry_at):
            self._wait_until = now + (RETRY_WAIT_SECONDS if self._task else FIRST_WAIT_SECONDS)
            self._scope, self._settled, self._stderr = anyio.CancelScope(), asyncio.Event(), b""
            self._task = asyncio.create_task(self._serve(env))
        with anyio.move_on_after(self._wait_until - now):
            await self._settled.wait()
        if not self._settled.is_set() and not self._problem:
            self._problem = "is still starting"

    async def call(self, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """The tool's answer as text, and whether it failed."""
        if self._client is None:
            raise UserError(f"The MCP server {self.name} {self._problem or 'was stopped'}.")
        client, seconds = self._client, self.settings.timeout_seconds
        self._calls += 1
        try:
            with anyio.fail_after(seconds):
                result = await client.call_tool(tool, arguments)
        except TimeoutError:
            raise UserError(f"The MCP server {self.name} did not answer in {seconds} s.") from None
        except Exception as error:
            if not isinstance(error, MCPError) or error.code != types.CONNECTION_CLOSED:
                raise UserError(f"The MCP server {self.name} failed: {self._cause(error)}") from error
            self._drop(client, error)
            raise UserError(f"The MCP server {self.name} {self._problem or 'was stopped'}.") from error
        finally:
            self._calls -= 1
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = msgspec.json.encode(result.structured_content).decode()
        return text, result.is_error

    def report(self, notify: Callable[[str], None]) -> None:
        if self._problem and self._problem != self._reported:
            notify(f"The MCP server {self.name} {self._problem}. Its tools are left out for now.")
        self._reported = self._problem

    def status(self) -> str:
        return f"ready, {plural(len(self.tools), 'tool')}" if self._client else self._problem or "starting"

    async def close(self) -> None:
        self._scope.cancel()
        if self._task:
            await self._task

    async def _serve(self, env: Mapping[str, str]) -> None:
        seconds = self.settings.timeout_seconds
        timer = asyncio.get_running_loop().call_later(
            seconds, self._fail, f"did not start in {seconds} s (timeout_seconds)"
        )
        try:
            with self._scope:
                async with self._connect(env) as client:
                    self.tools = await _list_tools(client)
                    timer.cancel()
                    self._client, self._problem = client, ""
                    self._settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            if not self._scope.cancel_called:
                self._fail(f"{'stopped' if self._client else 'could not start'}: {self._cause(error)}")
        finally:
            timer.cancel()
            self._client, self.tools = None, []
            self._settled.set()

    @asynccontextmanager
    async def _connect(self, env: Mapping[str, str]) -> AsyncIterator[Client]:
        settings = self.settings
        if bool(settings.command) == bool(settings.url):
            raise UserError("give it either `command` or `url` in wildgecu.yaml")
        async with AsyncExitStack() as stack:
            if settings.url:
                headers = {name: needed(value) for name, value in settings.headers.items()}
                known = variables(self._home, env) if self._home else env
                http = await asyncio.to_thread(_http_client, needed(settings.url), headers, known)
                http.event_hooks["response"].append(self._note_status)
                await stack.enter_async_context(http)
                transport = streamable_http_client(needed(settings.url), http_client=http)
            else:
                command, *args = (os.path.expanduser(needed(x)) for x in (settings.command, *settings.args))  # noqa: PTH111
                parameters = StdioServerParameters(
                    command=command,
                    args=args,
                    env={**env, **{name: needed(value) for name, value in settings.env.items()}},
                    cwd=Path.home(),  # the engine's own folder is the home, with its keys
                )
                transport = _stdio(parameters, stack.enter_context(self._stderr_pipe()))
            yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK's own error leaves the status out."""
        if response.request.method == "POST":
            self._refusal = (
                f"HTTP {response.status_code} {response.reason_phrase}" if response.is_error else ""
            )

    @contextmanager
    def _stderr_pipe(self) -> Iterator[TextIO]:
        """Keeps only the end of what the server prints, to explain a failure."""
        reading, writing = os.pipe()

        def keep() -> None:
            self._stderr = (self._stderr + os.read(reading, 1 << 16))[-_STDERR_BYTES:]

        asyncio.get_running_loop().add_reader(reading, keep)
        with os.fdopen(writing, "w") as file:
            try:
                yield file
            finally:
                asyncio.get_running_loop().remove_reader(reading)
                os.close(reading)

    async def _refresh(self, client: Client) -> None:
        """Asking again both follows a changed list and finds a server that died or hangs."""
        try:
            with anyio.fail_after(min(_LIST_SECONDS, self.settings.timeout_seconds)):
                self.tools = await _list_tools(client)
        except TimeoutError:
            self._drop(client, UserError("it no longer answers"))
        except Exception as error:
            self._drop(client, error)

    def _drop(self, client: Client, error: Exception) -> None:
        if client is self._client:
            self._fail(f"stopped: {self._cause(error)}")

    def _fail(self, problem: str) -> None:
        self._client, self.tools, self._problem = None, [], problem
        self._retry_at = time.monotonic() + RETRY_AFTER_SECONDS
        self._scope.cancel()
        self._settled.set()

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = error.message if isinstance(error, MCPError) else explain(error)
        if isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED:
            cause = self._stderr.decode(errors="replace").strip().rpartition("\n")[2] or cause
        if isinstance(error, MCPError) and self._refusal:
            cause = f"{cause} ({self._refusal})"
        for secret in sorted(_possible_secrets(self.settings), key=len, reverse=True):
            cause = cause.replace(secret, "…")
        return one_line(cause, 300).rstrip(".")


@asynccontextmanager
async def _stdio(parameters: StdioServerParameters, errors: TextIO) -> AsyncIterator[Any]:
    """The start is shielded, since the SDK ends a server's children only once it has the process."""
    with anyio.CancelScope(shield=True) as starting:
        async with stdio_client(parameters, errors) as streams:
            starting.shield = False
            yield streams


async def _list_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(_MAX_PAGES if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink(uri=uri):
            return f"[A link to {uri}]"
    return f"[Left out: {block.type} content.]"


def _possible_secrets(settings: McpServer) -> set[str]:
    """`env()` is filled in by now, so any long value that is not a path or a flag could be a key."""
    values = (settings.url, *settings.env.values(), *settings.headers.values(), *settings.args)
    words = {word for value in values if "env(" not in value for word in value.replace("=", " ").split()}
    return {word for word in words if len(word) >= 8 and not word.startswith(("/", "~", "--"))}


def _http_client(url: str, headers: Mapping[str, str], env: Mapping[str, str]) -> httpx2.AsyncClient:
    """The SDK takes no client of httpx, so this one is given the same settings."""
    proxy, trusted = network.proxy_for(url, env), network.certificates(env)
    own = trusted if proxy and proxy.startswith("https:") else None
    through = httpx2.Proxy(proxy, ssl_context=own) if proxy else None
    return httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False, proxy=through, verify=trusted)
