"""For commands that work on files, but must tell an engine if one is up."""

import asyncio

from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.commands import Command


def call_if_running(home: Home, command: Command) -> bool:
    """False if no engine is up. It starts none."""

    async def call() -> bool:
        client = await launch.find(home)
        if client:
            async with client:
                await client.call(command)
        return client is not None

    return asyncio.run(call())
