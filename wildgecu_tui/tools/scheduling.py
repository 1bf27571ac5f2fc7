"""Tools with which an agent tells the time and manages its own jobs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from msgspec import structs

from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.job_file import Job, JobSettings
from wildgecu_tui.home.jobs import agent_flag, find_job, load_jobs
from wildgecu_tui.home.modes import MODES, PermissionMode
from wildgecu_tui.home.rules import digest
from wildgecu_tui.home.schedule import MANUAL, parse_schedule, user_time
from wildgecu_tui.home.schedule_words import day_and_time
from wildgecu_tui.home.triggers import free_webhook, watched_url, webhook_url
from wildgecu_tui.store import job_changes
from wildgecu_tui.store.job_list import JobRow, job_row, job_rows, without_long_finished
from wildgecu_tui.text import dollars, one_line, plural, visible
from wildgecu_tui.tools.tool import Context, does

_WITHOUT_SIGN = re.compile(r"(?:(in|every|at) +)?((?:\d+ ?[a-z]+ ?)+|(?<=at )\d{4}-.*)", re.IGNORECASE)
# With any of these, a job can do what the agent that makes it could not.
_GRANTING = ("watch", "webhook", "condition", "if_changed", "workdir", "mode", "allow", "check")


def _drafted(
    context: Context, name: str, prompt: str | None, schedule: str | None, webhook: str | None, **keys: Any
) -> tuple[Job | None, JobSettings, str]:
    """The job of that name, if there is one, and the settings and the prompt that the call would give it."""
    home, config = context.home, context.config
    name = "-".join(name.split())  # small models write words, and a job's name has no spaces
    old = next((job for job in load_jobs(home, config) if job.name.lower() == name.lower()), None)
    if old and not old.settings.name:  # not even its front matter can be read
        raise UserError(old.error)
    before = old.settings if old else JobSettings(name)
    if webhook is not None:
        keys["webhook"] = _webhook(context, before, webhook)
    if schedule is not None:
        keys["cron"] = _mended(schedule)
    settings = structs.replace(before, **{key: value for key, value in keys.items() if value is not None})
    if not (settings.cron or settings.on_events):
        raise UserError("Give a schedule, or watch, webhook or after. For a job run by hand, '@manual'.")
    if not old:
        settings = job_changes.with_zone(settings, config)
        # A one-off job is a reminder, which belongs in the chat. A small model is not even offered `deliver`.
        if keys.get("deliver") is None and parse_schedule(settings.cron or MANUAL).at is not None:
            settings = structs.replace(settings, deliver="chat")
    return old, settings, prompt or (old.prompt if old else "")


def _webhook(context: Context, before: JobSettings, wanted: str) -> str:
    """A model never sees a secret, so any yes stands for a new one. `env(NAME)` names the user's own."""
    if wanted.strip().lower() in ("", "false", "no"):
        return ""
    return wanted if "env(" in wanted else before.webhook or free_webhook(context.home, before.name)


async def _show_job(context: Context, action: Action, **arguments: Any) -> Action:
    from wildgecu_tui.home.jobs_edit import check_settings, check_triggers

    old, settings, prompt = _drafted(context, **arguments)
    check_settings(settings, prompt, context.config, old.settings if old else None)
    check_triggers(context.home, context.config, settings)
    job_changes.check_free(context.home, context.config, settings.name, old)
    parsed = parse_schedule(settings.cron or MANUAL, settings.timezone or context.config.timezone)
    lines = [settings.triggers_in_words(parsed) + ("" if parsed.manual else f" ({parsed.zone.key})")]
    if parsed.at is None and (times := parsed.upcoming(3)):
        lines.append(f"Next: {', '.join(map(day_and_time, times))}")
    if old:
        lines.insert(0, f"Changes the job that you have ({job_row(context.db, old).when}) to this:")
    if _runs_elsewhere(context, settings):
        lines.append("Folder: the agent's workspace, not this chat's folder")
    powers = list(_powers(context, settings))
    return replace(
        action,
        subject=settings.name,
        reason="\n".join([*lines, *powers, "", prompt.strip()]),
        digest=digest(arguments["schedule"] or settings.cron, prompt, *powers),
        grants=any(getattr(settings, key) for key in _GRANTING),
    )


def _runs_elsewhere(context: Context, settings: JobSettings) -> bool:
    """A job does not inherit the chat's folder, since giving it a folder needs the user's approval."""
    return not settings.workdir and context.workdir.resolve() != context.home.workspace.resolve()


def _powers(context: Context, settings: JobSettings) -> Iterator[str]:
    """A line for each setting, whole. A value's further lines are indented, so none can pass for a key."""
    followed = "Fetches" if watched_url(settings.if_changed) else "Runs unconfined"
    listen, key = context.config.webhook_listen, (context.home.name, settings.name)
    values = [
        ("Watches, and may read", settings.watch),
        ("Webhook", settings.webhook and f"{webhook_url(listen, key)}, with the secret {settings.webhook}"),
        ("After", settings.after),
        ("Runs unconfined, as its condition", settings.condition),
        (f"{followed}, to see if it changed", settings.if_changed),
        ("Folder", settings.workdir),
        ("Mode", settings.mode and f"{settings.mode}: it {MODES[settings.mode]}"),
        *(("Allowed without asking", rule) for rule in settings.allow),
        ("Check, which runs without asking", settings.check),
        ("Escalates", "yes" * settings.escalate),
        ("Most for a run", settings.max_usd is not None and dollars(settings.max_usd)),
        ("Delivered to", "this agent's chat, and the inbox" * (settings.deliver == "chat")),
        ("Paused", "yes" * settings.suspended),
    ]
    return (f"{label}: {visible(value)}".replace("\n", "\n    ") for label, value in values if value)


@does("change", "name", _show_job)
async def schedule_job(
    context: Context,
    _permit: Permit,
    name: str,
    schedule: str | None = None,
    prompt: str | None = None,
    watch: str | None = None,
    webhook: str | None = None,
    after: str | None = None,
    if_changed: str | None = None,
    workdir: str | None = None,
    mode: PermissionMode | None = None,
    allow: list[str] | None = None,
    check: str | None = None,
    escalate: bool | None = None,
    deliver: Literal["inbox", "chat"] | None = None,
) -> str:
    """Make or change a job. Its prompt must stand alone. schedule: cron, '@every 90m', '@in 30m',
    '@at 2027-01-05T09:00' or '@manual'. watch: a glob. webhook: 'yes'. after: a job. if_changed: a URL or
    command. allow: rules, as 'bash(git *)'. check: a command. deliver: 'chat' for reminders."""
    old, settings, prompt = _drafted(
        context,
        name,
        prompt,
        schedule,
        webhook,
        watch=watch,
        after=after,
        if_changed=if_changed,
        workdir=workdir,
        mode=mode,
        allow=allow,
        check=check,
        escalate=escalate,
        deliver=deliver,
    )
    if old:
        job = job_changes.save(context.db, old, context.config, settings, prompt)
    else:
        job = job_changes.create(context.db, context.home, context.config, settings, prompt)
    lines = [f"{'Changed' if old else 'Scheduled'} {_describe(job_row(context.db, job))}"]
    if settings.webhook:
        url, flag = webhook_url(context.config.webhook_listen, job.key), agent_flag(job.home.name)
        lines.append(f"POST to {url}. The user gets its secret with `wildgecu cron secret {job.name}{flag}`.")
    if _runs_elsewhere(context, settings):
        lines.append(
            f"It runs in your workspace, and sees no file here unless its workdir is {context.workdir}."
        )
    where = "this chat" if settings.deliver == "chat" else "the user's inbox"
    return "\n".join([*lines, f"Results arrive in {where}."])


@does("look")
async def list_jobs(context: Context, _permit: Permit) -> str:
    """List your jobs."""
    rows = job_rows(context.db, [context.home], context.config)
    lines = [_describe(row) for row in without_long_finished(rows)]
    if hidden := len(rows) - len(lines):
        lines.append(f"Not listed: {plural(hidden, 'finished one-off job')}.")
    return "\n".join(lines) or "No jobs."


async def _show_old_job(context: Context, action: Action, name: str) -> Action:
    job = find_job(context.home, context.config, name)
    reason = f"Deletes this job: {job_row(context.db, job).when}\n\n{job.prompt}"
    return replace(action, subject=job.name, reason=reason.strip())


@does("change", "name", _show_old_job)
async def remove_job(context: Context, _permit: Permit, name: str) -> str:
    """Delete one of your jobs."""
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


@does("look")
async def get_current_time(context: Context, _permit: Permit) -> str:
    """The user's date, time and zone."""
    now = user_time(context.config)
    return f"{now:%A} {now.isoformat(timespec='seconds')} ({now.tzinfo})\nIt is {now:%H:%M}."
