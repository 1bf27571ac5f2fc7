"""Our agent-level tools, lent to an external agent for one turn.

The agent calls them through `wildgecu mcp`, on a socket that serves nothing else. On the engine's own socket,
it could answer its own approvals.
"""

import asyncio
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import msgspec

from wildgecu_tui.access.spawn import if_engine_dies
from wildgecu_tui.backends.base import Json, ModelRequest
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.protocol.client import short_address
from wildgecu_tui.protocol.mcp import (
    SOCKET_VARIABLE,
    TOKEN_VARIABLE,
    CallLentTool,
    LentResult,
    LentTool,
    ListLentTools,
)
from wildgecu_tui.protocol.requests import MAX_LINE_BYTES
from wildgecu_tui.store.messages import Call, Message

LENDER = "wildgecu"  # the name of the MCP server
_SOCKET = "tools.sock"
_commands = msgspec.json.Decoder(ListLentTools | CallLentTool)


class Loan:
    def __init__(self, request: ModelRequest) -> None:
        self.token = os.urandom(24).hex()
        self.folder = Path()  # a private folder for the turn's files, which `lend` sets
        self.tools = [spec for spec in request.tools if not spec.basic]
        # The whole results by call id. They hold more than the text that the agent gets.
        self.results: dict[str, Message] = {}
        self.running: set[asyncio.Task[Message]] = set()
        # A backend may replace this, to do more around each call.
        self.on_call: Callable[[Call], Awaitable[Message]] = self.run
        self._host = request.host

    async def answer(self, command: ListLentTools | CallLentTool) -> list[LentTool] | LentResult | str:
        if isinstance(command, ListLentTools):
            return [LentTool(spec.name, spec.description, spec.parameters) for spec in self.tools]
        result = await self.on_call(Call(command.call_id, command.name, command.arguments))
        if result.failed:
            raise UserError(result.content)
        if command.images:
            return LentResult(result.content, [it.image_url for it in result.attachments if it.image_url])
        return result.content

    async def run(self, call: Call) -> Message:
        if self._host is None or all(spec.name != call.name for spec in self.tools):
            raise UserError(f"There is no tool '{call.name}' in this turn.")
        task = asyncio.create_task(self._host.run_call(call))
        self.running.add(task)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            self.running.discard(task)
        if task.cancelled():
            raise UserError("The turn was stopped.")
        self.results[call.id] = task.result()
        return task.result()


_loans: dict[str, Loan] = {}


@asynccontextmanager
async def lend(request: ModelRequest) -> AsyncIterator[Loan]:
    """Lend the request's tools. The token, folder, socket and running calls all end with the block."""
    loan = Loan(request)
    # The folder can hold the system prompt, and so the agent's soul and memory.
    with (
        tempfile.TemporaryDirectory(prefix="wildgecu-") as folder,
        if_engine_dies("rm", "-rf", "--", folder),
    ):
        loan.folder = Path(folder)
        with short_address(loan.folder / _SOCKET) as address:
            server = await asyncio.start_unix_server(_serve, address, limit=MAX_LINE_BYTES)
        _loans[loan.token] = loan
        try:
            yield loan
        finally:
            server.close()
            del _loans[loan.token]
            for task in loan.running:
                task.cancel()
            await asyncio.gather(*loan.running, return_exceptions=True)


def server_command(folder: Path, token: str) -> Json:
    """How the agent starts the MCP server of a loan."""
    return {
        "command": sys.executable,
        "args": ["-P", "-m", "wildgecu_tui", "mcp"],
        "env": {TOKEN_VARIABLE: token, SOCKET_VARIABLE: str(folder / _SOCKET)},
    }


def find(token: str) -> Loan:
    if token not in _loans:
        raise UserError("The turn that lent these tools is over.")
    return _loans[token]


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """One command to a connection. Whatever the caller does next, such as hanging up, cancels it."""

    async def answer(line: bytes) -> None:
        number = 0
        try:
            command = _commands.decode(line)
            number = command.id
            said = {"ok": True, "payload": await find(command.token).answer(command)}
        except msgspec.DecodeError:
            said = {"ok": False, "error": "This socket serves only lent-list and lent-call."}
        except UserError as error:
            said = {"ok": False, "error": explain(error)}
        writer.write(msgspec.json.encode({**said, "id": number}) + b"\n")

    # `readline` raises ValueError for a line that is too long.
    with closing(writer), suppress(ConnectionError, ValueError):
        answering = asyncio.create_task(answer(await reader.readline()))
        try:
            await reader.read(1)
        finally:
            answering.cancel()
