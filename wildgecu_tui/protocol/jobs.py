"""The engine's commands for jobs."""

from msgspec import Struct

from wildgecu_tui.home.job_file import JobSettings
from wildgecu_tui.protocol.commands import Command


class ListJobs(Command, tag="cron-list"):
    """Gives the rows of `cron ls --json`, for every agent unless one is named."""

    agent: str = ""


class ReloadJobs(Command, tag="cron-reload"):
    """Read every job file again, though the engine follows changes by itself. Gives `Reloaded`."""


class Reloaded(Struct):
    jobs: int
    errors: list[str]


class JobDraft(Struct):
    """A job as an editor holds it. Its run writes no result, and stays out of the inbox and the history."""

    settings: JobSettings
    prompt: str


class RunJob(Command, tag="cron-run"):
    """Run a job now. Its turn's events stream before the answer, which is the finished `store.runs.Run`."""

    name: str
    agent: str = ""
    draft: JobDraft | None = None  # run this in place of the file
    model: str = ""  # these two override the job's own
    timeout: str = ""
    detach: bool = False  # the run goes on when the command is cancelled or its client leaves
    env: dict[str, str] | None = None
    debug: bool = False
    repeats: int = 0  # the id of an earlier run, whose files, body or report this one is given again
