"""Tools with which an agent manages its own jobs."""

import re
from dataclasses import replace

from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.home.jobs import Settings, find_job
from wildgecu_tui.home.rules import digest
from wildgecu_tui.home.schedule import parse_schedule
from wildgecu_tui.home.schedule_words import day_and_time, in_words
from wildgecu_tui.store import job_changes
from wildgecu_tui.store.job_list import JobRow, job_row, job_rows
from wildgecu_tui.text import one_line
from wildgecu_tui.tools.tool import Context, does

_WITHOUT_SIGN = re.compile(r"(?:(in|every|at) +)?((?:\d+ ?[a-z]+ ?)+|(?<=at )\d{4}-.*)", re.IGNORECASE)


async def _show_new_job(context: Context, action: Action, name: str, schedule: str, prompt: str) -> Action:
    from wildgecu_tui.home.jobs_edit import check_settings

    settings = job_changes.with_zone(Settings(name, _mended(schedule)), context.config)
    check_settings(settings, prompt, context.config)
    job_changes.check_free(context.home, context.config, name)
    parsed = parse_schedule(settings.cron, settings.timezone)
    times = ", ".join(day_and_time(moment) for moment in parsed.upcoming(3))
    reason = f"{in_words(parsed)} ({settings.timezone})\nNext: {times}\n\n{prompt.strip()}"
    return replace(action, reason=reason, digest=digest(schedule, prompt))


@does("change", "name", _show_new_job)
async def schedule_job(context: Context, _permit: Permit, name: str, schedule: str, prompt: str) -> str:
    """Run a prompt on a schedule, in the user's zone: 5-field cron, '@every 90m', or for once
    '@in 30m' or '@at 2027-01-05T09:00'. A run cannot see this chat, so the prompt must stand alone."""
    settings = job_changes.with_zone(Settings(name, _mended(schedule)), context.config)
    job = job_changes.create(context.db, context.home, context.config, settings, prompt)
    return f"Scheduled {_describe(job_row(context.db, job))}\nResults arrive in the user's inbox."


@does("look")
async def list_jobs(context: Context, _permit: Permit) -> str:
    """List your scheduled jobs."""
    return "\n".join(map(_describe, job_rows(context.db, [context.home], context.config))) or "No jobs."


async def _show_old_job(context: Context, action: Action, name: str) -> Action:
    job = find_job(context.home, context.config, name)
    reason = f"Deletes this job: {job_row(context.db, job).when}\n\n{job.prompt}"
    return replace(action, subject=job.name, reason=reason.strip())


@does("change", "name", _show_old_job)
async def remove_job(context: Context, _permit: Permit, name: str) -> str:
    """Delete one of your scheduled jobs."""
    job = find_job(context.home, context.config, name)
    job_changes.remove(context.db, job)
    return f"Removed {job.name}."


def _mended(schedule: str) -> str:
    """Small models write `30m` or `every 2h`. The approval shows in words what that was taken for."""
    found = _WITHOUT_SIGN.fullmatch(schedule := schedule.strip())
    return f"@{found[1] or 'in'} {found[2]}" if found else schedule


def _describe(row: JobRow) -> str:
    job = row.job
    if not job.schedule:
        return f"{job.name}: broken. {job.error}"
    state = f"next {day_and_time(job.schedule.local(row.next_run))}" if row.next_run else row.status
    last = f", last run: {row.recent[-1]}" if row.recent else ""
    return f"{job.name}: {row.when} ({job.schedule.zone.key}), {state}{last}. {one_line(job.prompt, 200)}"


TOOLS = [schedule_job, list_jobs, remove_job]
