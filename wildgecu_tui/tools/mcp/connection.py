"""The life of one MCP server: its start, its calls, its failures and its end."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.mcp_catalog import ServerRecord
from wildgecu_tui.home.mcp_server import McpServer
from wildgecu_tui.text import clip, one_line, plural
from wildgecu_tui.tools.mcp import sign_in
from wildgecu_tui.tools.mcp.content import as_result
from wildgecu_tui.tools.mcp.listing import Listing, list_all
from wildgecu_tui.tools.mcp.transport import Channel, root_cause
from wildgecu_tui.tools.output import MAX_CHARS
from wildgecu_tui.tools.tool import Result

T = TypeVar("T")

FIRST_WAIT_SECONDS = 20  # how long a turn waits for a first start, which may download the server
RETRY_WAIT_SECONDS = 2
RETRY_AFTER_SECONDS = 30
_LIST_SECONDS = 10

# These loggers are silenced, since they log URLs and whole messages, which can hold keys.
for _name in ("mcp", "client", "httpx2"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())


class ServerConnection:
    """One task owns the client, since the SDK must be entered and left in the same task."""

    def __init__(self, name: str, settings: McpServer, home: Home | None = None) -> None:
        self._home = home
        self.name = name
        self.settings = settings
        self.env: Mapping[str, str] = {}
        self.listing = Listing()
        self.problem = self._reported = ""
        self.needs_sign_in = False
        self._client: Client | None = None
        self._channel = Channel(name, settings, home, {})
        self._task: asyncio.Task[None] | None = None
        self._scope = anyio.CancelScope()
        self._settled, self._idle = asyncio.Event(), asyncio.Event()
        self._started = self._wait_until = self._retry_at = 0.0
        self._calls = 0
        self._has_run = self._closed = False

    @property
    def tools(self) -> list[types.Tool]:
        return self.listing.tools

    async def prepare(self, env: Mapping[str, str]) -> None:
        """Bring `listing` up to date, starting the server if that is due."""
        self.env = env
        # A server that is busy with another turn's call may be unable to answer, so it is not asked.
        if self._client and not self._calls:
            await self._refresh(self._client)
            if self.settings.command:
                return
        if self._client:
            return
        if self._task is None or (self._settled.is_set() and time.monotonic() >= self._retry_at):
            self._start()
        with anyio.move_on_after(self._wait_until - time.monotonic()):
            await self._settled.wait()
        if not self._settled.is_set() and not self.problem:
            self.problem = "is still starting"

    async def settled(self) -> None:
        """Wait until the server has started or failed."""
        await self._settled.wait()

    async def use(self, tool: str, arguments: dict[str, Any]) -> Result:
        async def call(client: Client) -> types.CallToolResult:
            seconds = self.settings.timeout_seconds
            with anyio.fail_after(seconds) as limit:

                async def progressed(*_: object, **__: object) -> None:
                    limit.deadline = anyio.current_time() + seconds

                return await client.call_tool(tool, arguments, progress_callback=progressed)

        result = await self._request(call, timed=False)
        return as_result(result.content, result.structured_content, result.is_error)

    async def read(self, uri: str) -> Result:
        """Read a resource, or list them all if `uri` is empty."""
        if uri:
            return as_result((await self._request(lambda client: client.read_resource(uri))).contents)
        return Result(clip("\n".join((await self._request(list_all)).resources), MAX_CHARS) or "[None.]")

    async def prompt(self, name: str, arguments: dict[str, str]) -> Result:
        answer = await self._request(lambda client: client.get_prompt(name, arguments))
        return as_result(message.content for message in answer.messages)

    def report(self, notify: Callable[[str], None]) -> None:
        if self.problem and self.problem != self._reported:
            notify(f"The MCP server {self.name} {self.problem}. Its tools are left out for now.")
        self._reported = self.problem

    def status(self) -> str:
        return f"ready, {plural(len(self.tools), 'tool')}" if self._client else self.problem or "starting"

    def record(self) -> ServerRecord:
        return self.listing.record(self.problem, self.needs_sign_in)

    async def retire(self) -> None:
        """End the server once the calls that are under way have their answers."""
        while self._calls:
            await self._idle.wait()
        await self.close()

    async def close(self) -> None:
        self._closed = True
        self._scope.cancel()
        if self._task:
            await asyncio.shield(self._task)

    async def _request(self, ask: Callable[[Client], Awaitable[T]], timed: bool = True) -> T:
        """A request that a remote server cannot have acted on is sent once more, in a new session."""
        self._calls += 1
        self._idle.clear()
        try:
            for last in (False, True):
                client, channel = await self._running(), self._channel
                posts = channel.posts
                try:
                    with anyio.fail_after(self.settings.timeout_seconds if timed else None):
                        return await ask(client)
                except TimeoutError:
                    seconds = self.settings.timeout_seconds
                    raise UserError(f"The MCP server {self.name} did not answer in {seconds} s.") from None
                except Exception as error:
                    root = root_cause(error)
                    unheard = channel.lost_session or isinstance(
                        root, SessionNotFoundError | httpx2.ConnectError
                    )
                    closed = isinstance(error, ConnectionClosedError) or client is not self._client
                    if not (unheard or closed or sign_in.wanted(root)):
                        raise UserError(f"The MCP server {self.name} failed: {self._cause(error)}") from error
                    self._drop(client, error)
                    if last or not (self.settings.url and (unheard or posts == channel.posts)):
                        break
            raise self._gone()
        finally:
            self._calls -= 1
            if not self._calls:
                self._idle.set()

    async def _running(self) -> Client:
        if self._client is None and self.settings.url and not self._closed:
            if self._settled.is_set():
                self._start()
            await self._settled.wait()
        if self._client is None:
            raise self._gone()
        return self._client

    def _gone(self) -> UserError:
        return UserError(f"The MCP server {self.name} {self.problem or 'was stopped'}.")

    def _start(self) -> None:
        if self._closed:
            self._settled.set()
            return
        self._started, patient = time.monotonic(), not self._task or (self._has_run and self.settings.url)
        self._wait_until = self._started + (FIRST_WAIT_SECONDS if patient else RETRY_WAIT_SECONDS)
        self._scope, self._settled = anyio.CancelScope(), asyncio.Event()
        self._channel = Channel(self.name, self.settings, self._home, self.env)
        self._task = asyncio.create_task(self._serve(self._task, self._scope, self._settled))

    async def _serve(
        self, earlier: asyncio.Task[None] | None, scope: anyio.CancelScope, settled: asyncio.Event
    ) -> None:
        if earlier:
            await earlier
        seconds = self.settings.timeout_seconds
        timer = asyncio.get_running_loop().call_later(
            seconds, self._fail, f"did not start in {seconds} s (timeout_seconds)"
        )
        try:
            with scope:
                async with self._channel.open() as client:
                    self.listing = await list_all(client)
                    timer.cancel()
                    self._client, self.problem, self.needs_sign_in = client, "", False
                    self._has_run, self._started = True, 0
                    settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            if not scope.cancel_called:
                ran = self._client or (self._has_run and self.settings.url)
                self._fail(f"{'stopped' if ran else 'could not start'}: {self._cause(error)}", error)
        finally:
            timer.cancel()
            self._client, self.listing = None, Listing()
            settled.set()

    async def _refresh(self, client: Client) -> None:
        """Ask for the listing again, which picks up changes and detects a server that died or hangs."""
        try:
            with anyio.fail_after(min(_LIST_SECONDS, self.settings.timeout_seconds)):
                self.listing = await list_all(client, self.listing.resources)
        except TimeoutError:
            if not self._calls:
                self._drop(client, UserError("it no longer answers"))
                self._retry_at = time.monotonic() + RETRY_AFTER_SECONDS
        except Exception as error:
            self._drop(client, error)

    def _drop(self, client: Client, error: Exception) -> None:
        if client is self._client:
            self._fail(f"stopped: {self._cause(error)}", error)

    def _fail(self, problem: str, error: Exception | None = None) -> None:
        """A remote server is tried again at once, unless trying it has just kept a turn waiting."""
        now = time.monotonic()
        quick = self.settings.url and not 0 < self._started < now - RETRY_WAIT_SECONDS
        self._client, self.listing, self.problem = None, Listing(), problem
        self.needs_sign_in = bool(error and sign_in.wanted(root_cause(error)))
        self._retry_at = now + (0 if quick else RETRY_AFTER_SECONDS)
        self._scope.cancel()
        self._settled.set()

    def _cause(self, error: BaseException) -> str:
        error, refusal = root_cause(error), self._channel.refusal
        if sign_in.wanted(error):
            status = f" ({refusal})" if refusal else ""
            return f"it needs you to sign in{status}. Run `wildgecu mcp login {self.name}`"
        if isinstance(error, ConnectionClosedError):
            cause = self._channel.last_words or error.message
        elif isinstance(error, MCPError):
            cause = f"{error.message} ({refusal})" if refusal else error.message
        elif isinstance(error, httpx2.HTTPError):
            cause = refusal or f"it cannot be reached ({str(error) or type(error).__name__})"
        else:
            cause = explain(error)
        for secret in sorted(_possible_secrets(self.settings), key=len, reverse=True):
            cause = cause.replace(secret, "…")
        return one_line(cause, 300).rstrip(".")


def _possible_secrets(settings: McpServer) -> set[str]:
    """The words of a server's settings that must not appear in an error message.

    `env()` is filled in by now, so any long value but a path, a package or a flag could be a key.
    """
    values = (settings.url, *settings.env.values(), *settings.headers.values(), *settings.args)
    words = {word for value in values if "env(" not in value for word in value.replace("=", " ").split()}
    return {word for word in words if len(word) >= 8 and not word.startswith(("/", "~", "--", "@"))}
