"""The engine's commands for tasks, and for runs that wait."""

import os
import time
from pathlib import Path

from wildgecu_tui.agent.routing import find_target
from wildgecu_tui.engine.engine import Engine, Handlers
from wildgecu_tui.engine.runs.tasks import Tasks
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.job_file import JobSettings
from wildgecu_tui.home.models import primary_ref, resolve
from wildgecu_tui.home.rules import check_rule
from wildgecu_tui.home.schedule import parse_duration
from wildgecu_tui.protocol.events import Emit
from wildgecu_tui.protocol.requests import check_prompt
from wildgecu_tui.protocol.tasks import (
    TASK_TIMEOUT,
    AddTask,
    AnswerRun,
    SayToRun,
    StopRun,
    WaitForRun,
    question_of,
)
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.run_states import RunState
from wildgecu_tui.store.runs import TASK, Run


async def _add(engine: Engine, command: AddTask, _emit: Emit) -> Run:
    """Check the task and store it, so that a mistake is reported now and not by a failed run."""
    home, config = engine.home.agent(command.agent), engine.runtime.settings.config(command.env)
    check_prompt(command.prompt)
    reader = engine.runtime.settings
    primary = resolve(config, primary_ref(config, reader.agent_config(home, command.env), command.model))
    if command.escalate:
        find_target(reader, home, config, primary, command.env or os.environ)
    for rule in command.allow:
        check_rule(rule)
    if command.work_dir and not Path(command.work_dir).expanduser().is_absolute():
        raise UserError(f"work_dir must be the full path of a folder, and {command.work_dir} is not.")
    if command.max_usd is not None and not command.max_usd > 0:
        raise UserError("max_usd must be more than 0.")
    settings = JobSettings(
        timeout=command.timeout or TASK_TIMEOUT,
        model=command.model,
        workdir=command.work_dir,
        allow=command.allow,
        escalate=command.escalate,
        mode=command.permission_mode,
        approvals="wait",
        check=command.check.strip(),
        max_usd=command.max_usd,
    )
    parse_duration(settings.timeout)
    state = RunState(settings, command.yes, in_project=bool(command.work_dir))
    run = Run(home.name, TASK, "task", time.time())
    return engine.service(Tasks).add(run, Message("user", command.prompt), state, command.env)


async def _wait(engine: Engine, command: WaitForRun, emit: Emit) -> Run:
    def has_ended(run: Run) -> bool:
        if question := question_of(run):
            emit(question)
        return not run.is_open

    return await engine.service(Tasks).wait(command.run_id, has_ended)


async def _say(engine: Engine, command: SayToRun, _emit: Emit) -> Run:
    check_prompt(command.text)
    return engine.service(Tasks).say(command.run_id, Message("user", command.text))


async def _stop(engine: Engine, command: StopRun, _emit: Emit) -> Run:
    return await engine.service(Tasks).stop(command.run_id)


async def _answer(engine: Engine, command: AnswerRun, _emit: Emit) -> Run:
    return engine.service(Tasks).answer(command)


HANDLERS: Handlers = {AddTask: _add, WaitForRun: _wait, SayToRun: _say, StopRun: _stop, AnswerRun: _answer}
