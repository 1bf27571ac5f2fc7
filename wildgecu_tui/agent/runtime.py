"""What all the turns of one engine share."""

import asyncio
from collections.abc import Callable
from typing import Any

from wildgecu_tui.agent.budget import Meter
from wildgecu_tui.agent.settings import Settings
from wildgecu_tui.home.home import Home
from wildgecu_tui.store.db import Database
from wildgecu_tui.tools.mcp import McpServers


class Runtime:
    def __init__(self, home: Home, db: Database, publish: Callable[[object], None]) -> None:
        self.db = db
        self.publish = publish
        self.settings = Settings(home)
        self.meter = Meter(db, publish)
        self.mcp = McpServers()
        self.debug = False  # log every model request
        self.delegated: dict[asyncio.Task[Any], str] = {}  # work outside its agent's sessions, and that agent

    async def stop_delegated(self, agent: str) -> None:
        tasks = [task for task, name in self.delegated.items() if name == agent]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
