"""What the `cron` commands share."""

from contextlib import suppress

import click

from wildgecu_tui.cli.base import GlobalOptions, given_of
from wildgecu_tui.cli.output import warn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.jobs import load_jobs


def complete_job(context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    with suppress(UserError):
        return [job.name for job in load_jobs(given_of(context).home, Config()) if job.name.startswith(start)]
    return []


job_argument = click.argument("name", shell_complete=complete_job)


def warn_if_no_scheduler(given: GlobalOptions) -> None:
    import asyncio

    from wildgecu_tui.protocol import launch

    if not asyncio.run(launch.status(given.root)).scheduling:
        warn("No scheduler is running, so jobs will not fire. `wildgecu start` starts it.")
