"""The commands that concern the engine itself."""

import asyncio
import time
from pathlib import Path

from wildgecu_tui.access.spawn import uninterrupted
from wildgecu_tui.agent import register
from wildgecu_tui.agent.turn_options import TurnOptions
from wildgecu_tui.agent.turn_runner import TurnRunner
from wildgecu_tui.engine.engine import Engine, Handlers
from wildgecu_tui.engine.models import WarmUp
from wildgecu_tui.engine.runs.tasks import Tasks
from wildgecu_tui.engine.storage import in_thread
from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.commands import (
    Attach,
    Attached,
    Command,
    Delegate,
    EngineStatus,
    GetStatus,
    Hello,
    Ping,
    Promote,
    RemoveAgent,
    RemoveSession,
    RenameAgent,
    Stop,
)
from wildgecu_tui.protocol.events import Changed, Emit
from wildgecu_tui.store import moving, runs, sessions
from wildgecu_tui.store.db import forget_agent
from wildgecu_tui.store.sessions import Session

_QUIET_SECONDS = 10  # how long a rename waits for the agent's work to end


async def _ping(_engine: Engine, _command: Ping, _emit: Emit) -> str:
    return "pong"


async def _status(engine: Engine, _command: Command, _emit: Emit) -> EngineStatus:
    return engine.status()


async def _attach(engine: Engine, command: Attach, _emit: Emit) -> Attached:
    settings = engine.runtime.settings
    try:
        settings.config(command.env)
        warnings = settings.problems(engine.home)
    except UserError as error:
        warnings = [str(error)]
    engine.service(WarmUp).begin(command.env)
    return Attached(engine.sessions.activities, warnings)


async def _promote(engine: Engine, command: Promote, _emit: Emit) -> EngineStatus:
    engine.runtime.debug |= command.debug
    engine.promote()
    return engine.status()


async def _stop(engine: Engine, _command: Stop, _emit: Emit) -> str:
    engine.stop()
    return "shutting down"


async def _remove_agent(engine: Engine, command: RemoveAgent, _emit: Emit) -> None:
    home = engine.home.agent(command.name)
    home.check_removable()
    await asyncio.gather(*(service.stop_agent(home.name) for service in engine.services))
    await engine.runtime.work.stop_agent(home.name)
    await engine.sessions.stop(lambda session: session.agent == home.name)
    # The folder is renamed before it is deleted, so that no new work can begin in it.
    await asyncio.to_thread(home.delete_folder)
    await in_thread(home, lambda db: forget_agent(db, home.name))
    engine.runtime.settings.forget(home)
    engine.publish(Changed("agents", home.name))


async def _rename_agent(engine: Engine, command: RenameAgent, _emit: Emit) -> list[str]:
    """Rename an agent once it is idle.

    Running work holds its name and folder, and is never stopped for this.
    """
    home, name, work = engine.home.agent(command.name), command.new_name, engine.runtime.work
    await in_thread(home, lambda db: moving.make_room(db, home, name))

    def is_working() -> bool:
        handed_out = (run for run in runs.unfinished(engine.db) if home.name in run.delegators)
        return bool(work.all(agent=home.name)) or any(handed_out)

    deadline = time.monotonic() + _QUIET_SECONDS
    while is_working():
        if time.monotonic() > deadline:
            raise UserError(f"{home.name} is at work. Rename it when it has finished, or stop it first.")
        if not work.all("run", "turn", "delegation", agent=home.name):
            # Curation can be cancelled, since it starts again under the new name.
            register.cancel(work.all("curation", agent=home.name))
        await asyncio.sleep(0.02)
    notes = moving.begin(engine.db, home, name)
    engine.sessions.follow_rename(home.name)
    engine.runtime.settings.forget(home)
    engine.publish(Changed("agents", name, was=home.name))
    await uninterrupted(in_thread(home, lambda db: moving.finish(db, home, name)))
    engine.publish(Changed("runs", name))
    return notes


async def _remove_session(engine: Engine, command: RemoveSession, _emit: Emit) -> None:
    doomed = sessions.get(engine.db, command.session_id)
    await engine.service(Tasks).stop_where(lambda run: run.session_id == doomed.id)
    await engine.sessions.stop(lambda session: session.id == doomed.id)
    await in_thread(engine.home, lambda db: sessions.delete(db, doomed.id))


async def _delegate(engine: Engine, command: Delegate, emit: Emit) -> str:
    home = engine.home.agent(command.agent)
    session = Session(home.name, work_dir=command.work_dir and str(Path(command.work_dir).resolve()))
    conversation = TurnRunner(engine.runtime, home, session, TurnOptions(command.env), emit)
    return await conversation.take_unstored(command.prompt)


HANDLERS: Handlers = {
    Ping: _ping,
    GetStatus: _status,
    Hello: _status,
    Attach: _attach,
    Promote: _promote,
    Stop: _stop,
    RemoveAgent: _remove_agent,
    RenameAgent: _rename_agent,
    RemoveSession: _remove_session,
    Delegate: _delegate,
}
