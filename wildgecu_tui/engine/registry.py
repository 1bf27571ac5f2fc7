"""Everything that runs in the engine, and every command that it answers."""

from wildgecu_tui.engine import handlers, lent_tools
from wildgecu_tui.engine.engine import Handlers
from wildgecu_tui.engine.warm_up import WarmUp
from wildgecu_tui.engine.watcher import Watcher

SERVICES = (Watcher, WarmUp)
HANDLERS: Handlers = {**handlers.HANDLERS, **lent_tools.HANDLERS}
