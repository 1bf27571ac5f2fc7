"""`cron`: list, change and try out jobs."""

import sys
import time
from datetime import datetime

import click

from wildgecu_tui.cli.base import (
    Count,
    GlobalOptions,
    Group,
    all_option,
    ignored_yes,
    json_option,
    pass_given,
)
from wildgecu_tui.cli.cron.shared import complete_job, job_argument, warn_if_no_scheduler
from wildgecu_tui.cli.output import complain, local_time, say, show, show_json, show_table, warn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import triggers
from wildgecu_tui.home.jobs import NoSuchJob, agent_flag, find_job, load_jobs
from wildgecu_tui.home.schedule import parse_duration, parse_moment, parse_schedule, user_zone
from wildgecu_tui.home.schedule_words import day_and_time, in_words
from wildgecu_tui.store import runs
from wildgecu_tui.store.job_list import JobRow, job_row, job_rows, without_long_finished
from wildgecu_tui.store.runs import GLYPHS
from wildgecu_tui.text import dollars, one_line, plural, span


class _Cron(Group):
    """`add` and `edit` have some thirty options, so they are loaded only when they are asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({"add", "edit", *self.commands})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in ("add", "edit"):
            from wildgecu_tui.cli.cron.edit import add, edit

            return add if cmd_name == "add" else edit
        return super().get_command(ctx, "test" if cmd_name == "run" else cmd_name)


@click.group(cls=_Cron)
def cron() -> None:
    """List, add, change and try out jobs."""


@cron.command()
@all_option
@click.option("--done", is_flag=True, help="With every finished one-off job, as --json always is.")
@json_option
@pass_given
def ls(given: GlobalOptions, everyone: bool, done: bool, as_json: bool) -> None:
    """List the agent's jobs, with their next and last runs."""
    agents = given.root.agents() if everyone else [given.home]
    rows = job_rows(given.db, agents, given.lenient_config)
    if as_json:
        show_json([row.as_json() for row in rows])
    else:
        first = 0 if everyone else 1
        headers = ("agent", "name", "when", "zone", "status", "next", "last runs")
        empty = f"No jobs yet. `wildgecu cron add{agent_flag(given.home.name)}` makes one."
        shown = rows if done else without_long_finished(rows)
        if shown or not rows:
            show_table(headers[first:], (_cells(row)[first:] for row in shown), empty=empty)
        if hidden := len(rows) - len(shown):
            say(f"Not shown: {plural(hidden, 'finished one-off job')}. --done lists them.")
    for row in rows:
        for problem in filter(None, [row.job.error, *row.job.warnings]):
            warn(problem)
        for problem in row.problems:
            warn(f"{row.job.name}: {problem}")
    # Asking an engine would double the time that this takes. With no socket there is surely none.
    if not as_json and any(row.fires_by_itself for row in rows) and not given.root.socket_file.exists():
        say("No scheduler is running. `wildgecu start` starts it.")


def _cells(row: JobRow) -> tuple[str, ...]:
    job = row.job
    status = "backing off" if row.next_run and row.failures > 1 else row.status
    coming = f"{day_and_time(next(row.times()))} ({row.next_in_words})" if row.next_run else "-"
    if row.status == "active" and (row.queued or not row.next_run):
        coming = row.next_in_words
    recent = "".join(GLYPHS[each] for each in row.recent) or "-"
    zone = job.schedule.zone.key if job.schedule else "-"
    return job.home.name, job.name, row.when or "-", zone, status, coming, recent


@cron.command()
@job_argument
@ignored_yes
@pass_given
def rm(given: GlobalOptions, name: str) -> None:
    """Delete a job. Its results stay."""
    from wildgecu_tui.store import job_changes

    job = find_job(given.home, given.lenient_config, name)
    following = job_changes.followers(job.home, given.lenient_config, job.name)
    job_changes.remove(given.db, job)
    say(f"Removed {job.name}.")
    for run in runs.still_open(given.db):
        if (run.agent, run.job) == job.key:
            say(f"Its run {run.id} is still {run.status}. `wildgecu task stop {run.id}` ends it.")
    for other in following:
        warn(f"{'/'.join(other.key)} ran after it, and will not run until its `after` is changed.")


@cron.command()
@job_argument
@pass_given
def suspend(given: GlobalOptions, name: str) -> None:
    """Pause a job."""
    say(f"Suspended {_set_suspended(given, name, True).job.name}.")


@cron.command()
@job_argument
@pass_given
def resume(given: GlobalOptions, name: str) -> None:
    """Let a paused job fire again. It does not catch up on the pause."""
    row = _set_suspended(given, name, False)
    if row.job.error:
        raise UserError(row.job.error)
    if row.status == "done":
        say(f"Resumed {row.job.name}, but its time has passed.")
    elif row.next_run is None:
        say(f"Resumed {row.job.name}. {row.when}.")
    else:
        say(f"Resumed {row.job.name}. Its next run is on {day_and_time(next(row.times()))}.")
    if row.fires_by_itself:
        warn_if_no_scheduler(given)


def _set_suspended(given: GlobalOptions, name: str, suspended: bool) -> JobRow:
    from wildgecu_tui.store import job_changes

    config, db = given.lenient_config, given.db
    return job_row(db, job_changes.set_suspended(db, find_job(given.home, config, name), config, suspended))


@cron.command()
@job_argument
@pass_given
def secret(given: GlobalOptions, name: str) -> None:
    """Print the secret of a job's webhook, to give to its sender."""
    job = find_job(given.home, given.lenient_config, name)
    if not job.settings.webhook:
        raise UserError(job.error or f"{job.name} has no webhook. `cron edit` gives it one, with --webhook.")
    show(triggers.secret(job.home, job.settings.webhook))


@cron.command()
@pass_given
def reload(given: GlobalOptions) -> None:
    """Check every job file, and have the engine read them again. It follows changes without this."""
    from wildgecu_tui.cli.link import call_if_running
    from wildgecu_tui.protocol.jobs import ReloadJobs

    config = given.lenient_config
    jobs = [job for home in given.root.agents() for job in load_jobs(home, config)]
    for job in jobs:
        if job.error:
            warn(job.error)
    count = plural(sum(not job.error for job in jobs), "job")
    running = call_if_running(given.root, ReloadJobs())
    say(
        f"Reloaded {count}."
        if running
        else f"Read {count}. No engine is running; `wildgecu start` starts it."
    )


@cron.command()
@job_argument
@click.option("--timeout", metavar="D", default="", help="In place of the job's own, such as 90s.")
@json_option
@pass_given
def test(given: GlobalOptions, name: str, timeout: str, as_json: bool) -> None:
    """Run a job now, streamed. `run` is the same.

    It exits 0 when the run succeeds, is silent or is skipped, 1 when it fails or is blocked, 124 on a
    timeout, 125 when no engine could start, and 126 when there is no such job.
    """
    from wildgecu_tui.cli.cron.run import run_now
    from wildgecu_tui.cli.runs import NOT_FOUND

    try:
        parse_duration(timeout or "0")
    except UserError as error:
        raise click.BadParameter(str(error), param_hint="--timeout") from error
    try:
        job = find_job(given.home, given.lenient_config, name)
    except NoSuchJob as error:
        complain(str(error))
        sys.exit(NOT_FOUND)
    run_now(given, job, timeout=timeout, as_json=as_json)


@cron.command("runs")
@click.argument("name", required=False, shell_complete=complete_job)
@click.option("--limit", type=Count(), metavar="N", help="Default: 20, or all with --json.")
@all_option
@json_option
@pass_given
def list_runs(
    given: GlobalOptions, name: str | None, limit: int | None, everyone: bool, as_json: bool
) -> None:
    """List runs, newest first. `wildgecu inbox show ID` shows one whole."""
    db, agent = given.db, None if everyone else given.home.name
    limit = min(limit or (sys.maxsize if as_json else 20), sys.maxsize)
    found = runs.history(db, agent, name, limit)
    if name and agent and not found:  # a removed job still has its runs, so the files are asked second
        found = runs.history(db, agent, find_job(given.home, given.lenient_config, name).name, limit)
    if as_json:
        show_json([run.as_json() for run in found])
        return
    rows = (
        (
            run.id,
            f"{run.agent}/{run.job}" if everyone else run.job,
            local_time(run.started_at),
            run.source,
            run.state + (", not delivered" if run.delivery_error else ""),
            span(run.seconds) if run.session_id else "-",
            dollars(run.cost_usd) if run.session_id else "-",
            one_line(run.summary),
        )
        for run in found
    )
    headers = ("id", "job", "started", "source", "status", "took", "cost", "output")
    show_table(headers, rows, empty="No runs yet. `wildgecu cron test NAME` runs a job now.")


@cron.command("next")
@click.argument("schedule")
@click.option("--from", "start", metavar="ISO", help="Default: now. Without an offset, it is in the zone.")
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Rome. Default: yours.")
@click.option(
    "-n", "count", type=Count(most=10_000), default=5, metavar="N", help="How many times. Default: 5."
)
@json_option
@pass_given
def next_times(
    given: GlobalOptions, schedule: str, start: str | None, timezone: str | None, count: int, as_json: bool
) -> None:
    """Show when a schedule would fire, such as "0 9 * * 1-5"."""
    parsed = parse_schedule(schedule, timezone or user_zone(given.lenient_config))
    times = parsed.upcoming(count, parse_moment(start, parsed.zone) if start else int(time.time()))
    if as_json:
        show_json([_iso(moment) for moment in times])
        return
    say(f"{in_words(parsed)} ({parsed.zone.key}){'' if times or parsed.manual else ', which has passed'}")
    for moment in times:
        show(f"{_iso(moment)}  {moment:%A}")


def _iso(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")
