"""What all the turns of one engine share."""

from collections.abc import Callable, Mapping
from typing import Protocol

from wildgecu_tui.agent.background import Background
from wildgecu_tui.agent.budget import Meter
from wildgecu_tui.agent.register import Register
from wildgecu_tui.agent.settings import ConfigReader
from wildgecu_tui.checkpoints.folders import Folders
from wildgecu_tui.home.home import Home
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.run_states import RunState
from wildgecu_tui.store.runs import Run
from wildgecu_tui.tools.mcp.servers import McpServers


class TaskService(Protocol):
    """What an agent can do with tasks. The engine runs them."""

    def add(self, run: Run, prompt: Message, state: RunState, environ: Mapping[str, str] | None) -> Run: ...

    def say(self, run_id: int, message: Message) -> Run: ...

    async def stop(self, run_id: int) -> Run: ...

    async def wait(self, run_id: int, until: Callable[[Run], bool]) -> Run: ...


class Runtime:
    tasks: TaskService  # set by the engine's service of that name

    def __init__(self, home: Home, db: Database, publish: Callable[[object], None]) -> None:
        self.db = db
        self.publish = publish
        self.settings = ConfigReader(home)
        self.meter = Meter(db, publish)
        self.mcp = McpServers(home)
        self.debug = False  # log every model request
        self.work = Register()
        self.background = Background(self.work, publish)
        self.checkpoints = Folders(home, db)
