"""What all the turns of one engine share."""

from collections.abc import Callable

from wildgecu_tui.agent.budget import Meter
from wildgecu_tui.agent.register import Register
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
        self.work = Register()
