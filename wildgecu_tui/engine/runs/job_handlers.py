"""The engine's commands for jobs."""

import asyncio
from contextlib import closing
from typing import Any

from msgspec import structs

from wildgecu_tui.engine.engine import Engine, Handlers
from wildgecu_tui.engine.runs.scheduler import Scheduler
from wildgecu_tui.engine.runs.work import RunOptions
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home, check_file_name
from wildgecu_tui.home.job_file import Job
from wildgecu_tui.home.jobs import find_job
from wildgecu_tui.home.schedule import parse_duration, parse_schedule
from wildgecu_tui.protocol.events import Emit
from wildgecu_tui.protocol.jobs import JobDraft, ListJobs, Reloaded, ReloadJobs, RunJob
from wildgecu_tui.store import job_progress
from wildgecu_tui.store.db import connect
from wildgecu_tui.store.job_list import job_rows
from wildgecu_tui.store.runs import Run, Source


async def _list(engine: Engine, command: ListJobs, _emit: Emit) -> list[dict[str, Any]]:
    def rows() -> list[dict[str, Any]]:
        agents = [engine.home.agent(command.agent)] if command.agent else engine.home.agents()
        with closing(connect(engine.home)) as db:
            return [row.as_json() for row in job_rows(db, agents, config)]

    config = engine.runtime.settings.config()
    return await asyncio.to_thread(rows)


async def _reload(engine: Engine, _command: ReloadJobs, _emit: Emit) -> Reloaded:
    jobs = await engine.service(Scheduler).reload()
    errors = [job.error for job in jobs if job.error]
    return Reloaded(len(jobs) - len(errors), errors)


async def _run(engine: Engine, command: RunJob, emit: Emit) -> Run:
    if engine.stopping:
        raise UserError("The engine is stopping. Try again in a moment.")
    home, config = engine.home.agent(command.agent), engine.runtime.settings.config(command.env)
    if command.draft:
        job = _drafted(home, config, command.name, command.draft)
    else:
        job = await asyncio.to_thread(find_job, home, config, command.name)
        if job.error:
            raise UserError(job.error)
        job_progress.note(engine.db, job)
    model, timeout = command.model or job.settings.model, command.timeout or job.settings.timeout
    parse_duration(timeout)
    job = structs.replace(job, settings=structs.replace(job.settings, model=model, timeout=timeout))
    runner = engine.service(Scheduler).runner
    runner.limit_to(config.max_concurrent_jobs)
    source: Source = "draft" if command.draft else "manual"
    options = RunOptions(command.env, emit, command.debug, command.repeats)
    task = runner.spawn(home.name, runner.run_now(job, source, options))
    return await (asyncio.shield(task) if command.detach else task)


def _drafted(home: Home, config: Config, name: str, draft: JobDraft) -> Job:
    """The job that an editor's draft stands for. A draft can be run before it has a name or a schedule."""
    if not draft.prompt.strip():
        raise UserError("The prompt is empty. Say what the agent should do.")
    name = check_file_name(name or draft.settings.name or "draft", "job")
    schedule = parse_schedule("@daily", draft.settings.timezone or config.timezone)
    return Job(home, home.crons / f"{name}.md", name, draft.settings, draft.prompt.strip(), schedule)


HANDLERS: Handlers = {ListJobs: _list, ReloadJobs: _reload, RunJob: _run}
