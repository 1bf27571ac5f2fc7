"""Our agent-level tools, lent to the CLI for one turn. It calls them through `wildgecu mcp`."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wildgecu_tui.backends.base import ModelRequest
from wildgecu_tui.errors import UserError
from wildgecu_tui.store.messages import Call, Message


class Loan:
    def __init__(self, request: ModelRequest) -> None:
        self.token = os.urandom(24).hex()
        self.tools = [spec for spec in request.tools if not spec.basic]
        self.results: dict[str, Message] = {}  # by call id: they hold more than the text that the CLI gets
        self.running: set[asyncio.Task[Message]] = set()
        self._host = request.host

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
    """The token and the calls made with it end with the block."""
    loan = Loan(request)
    _loans[loan.token] = loan
    try:
        yield loan
    finally:
        del _loans[loan.token]
        for task in loan.running:
            task.cancel()
        await asyncio.gather(*loan.running, return_exceptions=True)


def find(token: str) -> Loan:
    if token not in _loans:
        raise UserError("The turn that lent these tools is over.")
    return _loans[token]
