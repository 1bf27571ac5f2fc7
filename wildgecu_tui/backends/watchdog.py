"""Ends a child's process group if the engine dies, even by SIGKILL."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


@asynccontextmanager
async def watchdog(group: int) -> AsyncIterator[None]:
    """A shell waits for a line from us. If its pipe closes first, we are gone."""
    shell = await asyncio.create_subprocess_shell(
        f"read -r _ || kill -s TERM -- -{group}", stdin=asyncio.subprocess.PIPE, start_new_session=True
    )
    try:
        yield
    finally:
        await shell.communicate(b"\n")
