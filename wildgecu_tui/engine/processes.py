"""The engine's side of shell commands: when background processes end, `/processes`, and `!COMMAND`."""

import asyncio
import math
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from wildgecu_tui.access.environment import child_environment
from wildgecu_tui.access.processes import ShellCommand
from wildgecu_tui.agent.background import ProcessChanged
from wildgecu_tui.engine.engine import Engine, Service
from wildgecu_tui.engine.followers import Follower
from wildgecu_tui.engine.live import LiveSession, SessionEnded
from wildgecu_tui.engine.runs.runner import RunFinished, RunWaiting
from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.events import Done, Emit, Notice, ToolOutput
from wildgecu_tui.protocol.replay import OWN_COMMAND, own_command
from wildgecu_tui.store import mail, messages
from wildgecu_tui.store.messages import APP_NAME, Call, Message
from wildgecu_tui.text import encodable, fenced, one_line
from wildgecu_tui.tools.bash import check_command, describe, run_to_end
from wildgecu_tui.tools.tool import Result

_STOPPED_FOR_WAIT = (
    "Your background processes were stopped while you waited for the user. Start again those that you need. "
    "If each command has to be approved, start a server and use it in one command."
)


class ProcessKeeper(Service):
    """Ends background processes with their session, their run or the engine, and keeps the chats told."""

    async def run(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            await self.engine.runtime.background.close()

    def on(self, fact: object) -> None:
        background = self.engine.runtime.background
        match fact:
            case SessionEnded(session=session) if session.id not in background.runs:
                background.end(session.id)
            case RunFinished(run=run):
                background.end(run.session_id)
            case RunWaiting(run=run):  # A waiting run's processes are ended, since the answer may take days.
                had_some = background.running_in(run.session_id)
                background.end(run.session_id)
                if had_some:
                    told = Message("user", _STOPPED_FOR_WAIT, agent=APP_NAME, steers=True)
                    mail.post(self.engine.db, run.session_id, told, wakes=False)
            case ProcessChanged(session_id=session_id, process=process):
                if live := self.engine.sessions.find(session_id):
                    live.announce_state()
                # During a turn, the agent sees the end of its process for itself.
                if process.ending and not (live and live.busy):
                    said = f"Process {process.info.id} {process.state}: {one_line(process.info.command)}"
                    with suppress(sqlite3.Error):
                        self.engine.sessions.note(session_id, Notice(said))


async def slash_answer(live: LiveSession, args: str) -> str:
    processes = live.runtime.background.of(live.session.id, live.home.name)
    match args.lower().split():
        case []:
            parts = [
                fenced(f"{await describe(each)}\n{each.last_lines.text()}") for each in processes.running
            ]
            advice = "`/processes stop NUMBER` stops one." if parts else "No background process is running."
            return "\n\n".join([*parts, advice])
        case ["stop"] | ["stop", "all"]:
            chosen = processes.running if "all" in args.lower() else [processes.get(0)]
        case ["stop", number] if number.isdecimal() and len(number) < 10:
            chosen = [processes.get(int(number))]
        case _:
            raise UserError("Use /processes, /processes stop NUMBER or /processes stop all.")
    await asyncio.gather(*(each.stop() for each in chosen))
    return " ".join(f"Process {each.info.id} {each.state}." for each in chosen) or "None was running."


def run_own_command(engine: Engine, live: LiveSession, client: Follower, text: str, tag: str) -> None:
    """Run the user's own `!COMMAND`, to which no rule, sandbox or checkpoint applies.

    The model reads of it with the next prompt.
    """
    check_command(text)
    environ, session = live.followers[client].env, live.session
    config = engine.runtime.settings.config(environ)

    async def work(emit: Emit) -> Done:
        if not session.work_dir:
            live.home.workspace.mkdir(exist_ok=True)
        folder = Path(session.work_dir or live.home.workspace)
        command = ShellCommand(text, child_environment(live.home, environ), folder)
        call = Call(OWN_COMMAND, OWN_COMMAND, msgspec.json.encode({"command": text}).decode())
        record, began = Message("notice", calls=[call], topic="command"), time.monotonic()
        started, called, _ = own_command(record)
        started.tag, shown, ending = tag, "", Done("", "success")
        emit(started)
        emit(called)

        def show(lines: str) -> None:
            nonlocal shown
            emit(ToolOutput(call.id, shown := lines))

        try:
            processes = engine.runtime.background.of(session.id, live.home.name)
            result = await run_to_end(processes, command, config, math.inf, show)
        except UserError as error:
            result = Result(str(error), failed=True)
        except asyncio.CancelledError:
            result, ending.status = Result(f"{shown}\n[Stopped by the user.]".lstrip(), True), "interrupted"
        record.content, record.failed = encodable(f"$ {text}\n{result.text}"), result.failed
        record.seconds = round(time.monotonic() - began, 2)
        messages.append(engine.db, session.id, record)
        emit(own_command(record)[2])
        return ending

    live.perform(work, client, tag)
