"""Everything that runs in the engine, and every command that it answers."""

from wildgecu_tui.engine import checkpoints, doctor, handlers, mcp, models, setup
from wildgecu_tui.engine.curator import Curator
from wildgecu_tui.engine.engine import Handlers
from wildgecu_tui.engine.models import WarmUp
from wildgecu_tui.engine.notifier import Notifier
from wildgecu_tui.engine.processes import ProcessKeeper
from wildgecu_tui.engine.runs import job_handlers, task_handlers
from wildgecu_tui.engine.runs.scheduler import Scheduler
from wildgecu_tui.engine.runs.tasks import Tasks
from wildgecu_tui.engine.storage import DatabaseWatch
from wildgecu_tui.engine.telegram.service import Telegram
from wildgecu_tui.engine.triggers.service import Triggers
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
    **mcp.HANDLERS,
}
