"""Everything that runs in the engine, and every command that it answers."""

from wildgecu_tui.engine import checkpoints, doctor, handlers, lent_tools, mcp, models, setup
from wildgecu_tui.engine.curator import Curator
from wildgecu_tui.engine.engine import Handlers
from wildgecu_tui.engine.jobs import handlers as job_handlers
from wildgecu_tui.engine.jobs import task_handlers
from wildgecu_tui.engine.jobs.scheduler import Scheduler
from wildgecu_tui.engine.jobs.tasks import Tasks
from wildgecu_tui.engine.notifier import Notifier
from wildgecu_tui.engine.processes import ProcessKeeper
from wildgecu_tui.engine.storage import DatabaseWatch
from wildgecu_tui.engine.telegram.service import Telegram
from wildgecu_tui.engine.triggers.service import Triggers
from wildgecu_tui.engine.warm_up import WarmUp
from wildgecu_tui.engine.watcher import Watcher

SERVICES = (
    Watcher,
    DatabaseWatch,
    WarmUp,
    Scheduler,
    Triggers,
    Tasks,
    Curator,
    Notifier,
    checkpoints.Bounds,
    ProcessKeeper,
    Telegram,
)
HANDLERS: Handlers = {
    **handlers.HANDLERS,
    **checkpoints.HANDLERS,
    **doctor.HANDLERS,
    **job_handlers.HANDLERS,
    **task_handlers.HANDLERS,
    **setup.HANDLERS,
    **models.HANDLERS,
    **lent_tools.HANDLERS,
    **mcp.HANDLERS,
}
