"""Running a job now, streamed to the terminal."""

import asyncio
import sys
from typing import NoReturn

from wildgecu_tui.cli.base import GlobalOptions
from wildgecu_tui.cli.output import complain, say, show_json, warn
from wildgecu_tui.cli.runs import NO_ENGINE, exit_after, question_text, say_how_to_answer
from wildgecu_tui.cli.stream import Printer
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.job_file import Job
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.jobs import RunJob
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import dollars, span


def run_now(
    given: GlobalOptions, job: Job, *, timeout: str = "", as_json: bool = False, repeats: int = 0
) -> NoReturn:
    if job.error:
        raise UserError(job.error)
    command = RunJob(
        job.name,
        job.home.name,
        model=given.model,
        timeout=timeout,
        env=client_environment(),
        debug=given.debug,
        repeats=repeats,
    )
    try:
        run = asyncio.run(_stream(given, command, Printer(reply=not as_json)))
    except launch.NoEngine as error:
        complain(str(error))
        sys.exit(NO_ENGINE)
    if as_json:
        show_json(run.as_json())
    if run.failed:
        complain(f"Run {run.id}: {run.status}. {run.reason}")
    elif run.question:
        say(f"Run {run.id}: {run.status}. {question_text(run)}")
        say_how_to_answer(run)
    elif run.session_id:
        say(f"Run {run.id}: {run.state}, in {span(run.seconds)}. Cost: {dollars(run.cost_usd)}.")
    else:
        say(f"Run {run.id}: {run.status}. {run.reason}")
    if run.denied:
        say(f"`wildgecu inbox allow {run.id}` allows what was denied for this job, and runs it again.")
    exit_after(run)


async def _stream(given: GlobalOptions, command: RunJob, printer: Printer) -> Run:
    async with await launch.connect(given.root) as client:
        if warning := launch.version_warning(client.status):
            warn(warning)
        try:
            return await client.call(command, Run, on_event=printer)
        finally:
            printer.end_line()
