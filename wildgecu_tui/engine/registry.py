"""Everything that runs in the engine, and every command that it answers."""

from wildgecu_tui.engine import handlers, lent_tools, setup
from wildgecu_tui.engine.curator import Curator
from wildgecu_tui.engine.engine import Handlers
from wildgecu_tui.engine.warm_up import WarmUp
from wildgecu_tui.engine.watcher import Watcher

SERVICES = (Curator, Watcher, WarmUp)
HANDLERS: Handlers = {**handlers.HANDLERS, **setup.HANDLERS, **lent_tools.HANDLERS}
