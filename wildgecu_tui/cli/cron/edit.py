"""`cron add` and `cron edit`, which have a flag for each key of a job."""

import os
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import click
from msgspec.structs import replace

from wildgecu_tui.cli.base import (
    CliCommand,
    Count,
    GlobalOptions,
    mode_option,
    need_terminal,
    pass_given,
)
from wildgecu_tui.cli.cron.shared import job_argument, warn_if_no_scheduler
from wildgecu_tui.cli.output import say, warn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import check_file_name
from wildgecu_tui.home.job_file import Job, JobSettings, parse_dollars, read_job
from wildgecu_tui.home.jobs import agent_flag, find_job, load_jobs
from wildgecu_tui.home.recipes import RECIPES
from wildgecu_tui.home.schedule import user_zone
from wildgecu_tui.home.schedule_words import day_and_time
from wildgecu_tui.home.triggers import curl_line, secret_variable
from wildgecu_tui.store import job_changes, job_progress
from wildgecu_tui.store.job_list import job_row
from wildgecu_tui.text import encodable

F = TypeVar("F", bound=Callable[..., Any])

_TRIGGERS = ("cron", "watch", "webhook", "after")

# Each is None, or empty, unless it is given. The global --model sets the job's `model`.
_KEY_OPTIONS = [
    click.option("--schedule", "--cron", "cron", metavar="S", help="'0 9 * * 1-5', '@in 30m', '@manual'…"),
    click.option("--watch", metavar="PATTERN", help="On new or changed files. Quote it: '~/drop/*.pdf'."),
    click.option(
        "--webhook", metavar="env(NAME)", help="On a POST with this secret, which is made if unset."
    ),
    click.option("--after", metavar="[AGENT/]JOB", help="When that job succeeds."),
    click.option("--if-changed", metavar="COMMAND|URL", help="Run only if its output has changed."),
    click.option("--prompt", metavar="TEXT", help="What the agent is asked each time."),
    click.option("--timezone", metavar="ZONE", help="Such as Europe/Rome. Default: yours."),
    click.option("--suspended/--no-suspended", default=None, help="Pause the job, or let it fire."),
    click.option("--timeout", metavar="D", help="The longest a run may take. Default: 10m. 0 is no limit."),
    click.option(
        "--missed", type=click.Choice(["run", "skip"]), help="After downtime, run once or skip. Default: run."
    ),
    click.option("--if", "condition", metavar="COMMAND", help="Exit 0 runs the job, and 1 skips it."),
    click.option(
        "--workdir",
        type=click.Path(),
        metavar="DIR",
        help="The working folder. Default: the agent's workspace.",
    ),
    mode_option,
    click.option(
        "--allow", metavar="RULE", multiple=True, help="Allow calls such as 'bash(git log*)'. Repeatable."
    ),
    click.option(
        "--approvals",
        type=click.Choice(["deny", "wait"]),
        help="Deny a call that needs approval, or wait for you. Default: deny.",
    ),
    click.option("--check", metavar="COMMAND", help="The work is done only when this exits with 0."),
    click.option("--max-usd", metavar="N", help="The most that one run may cost."),
    click.option(
        "--escalate/--no-escalate", default=None, help="Let it go to the escalation target. Default: no."
    ),
    click.option("--memory/--no-memory", default=None, help="Give the run MEMORY.md. Default: yes."),
    click.option(
        "--deliver",
        type=click.Choice(["inbox", "chat"]),
        help="With chat, reports also appear in the latest chat.",
    ),
    click.option(
        "--notify",
        type=click.Choice(["always", "failure", "never"]),
        help="Which results are sent to you. Default: always.",
    ),
    click.option("--keep", type=Count(), metavar="N", help="How many result files to keep. Default: all."),
]


def _key_options(function: F) -> F:
    for option in reversed(_KEY_OPTIONS):
        function = option(function)
    return function


@click.command(cls=CliCommand)
@click.argument("name", required=False)
@click.option("--name", "named", metavar="NAME", help="The same as the argument.")
@_key_options
@click.option("--recipe", type=click.Choice(list(RECIPES)), help="Start from a ready-made job.")
@click.option("--force", is_flag=True, help="Replace a job of that name.")
@pass_given
def add(
    given: GlobalOptions,
    /,
    name: str | None,
    named: str | None,
    recipe: str | None,
    force: bool,
    **flags: Any,
) -> None:
    """Create a job. It asks for what is missing. --model sets the job's own model."""
    home, config, keys = given.home, given.config, _given_keys(given, flags)
    name, start = name or named or recipe, JobSettings()
    if recipe:
        if lacking := [f"--{key}".replace("_", "-") for key in RECIPES[recipe].to_fill_in if key not in keys]:
            raise click.UsageError(f"The recipe {recipe} needs your own {' and '.join(lacking)}.")
        start, prompt = RECIPES[recipe].read()
        keys.setdefault("prompt", prompt)
    trigger = recipe or next((keys[key] for key in _TRIGGERS if key in keys), None)
    needed = {
        "a NAME": name,
        "--schedule (or --watch, --webhook or --after)": trigger,
        "--prompt": keys.get("prompt"),
    }
    if missing := [flag for flag, value in needed.items() if value is None]:
        need_terminal(" and ".join(missing))
    jobs = {job.name.lower(): job for job in load_jobs(home, config)}

    def check_name(name: str) -> str:
        if check_file_name(name, "job").lower() in jobs and not force:
            raise UserError(f"{home.name} already has a job named '{name}'. Give --force to replace it.")
        return name

    if name is not None:
        check_name(name)
    if missing:
        from wildgecu_tui.cli.cron import ask

        name = name or ask.name(check_name)
        if not trigger:
            keys |= _absolute(
                ask.trigger(home, config, name, keys.get("timezone") or user_zone(config)), keys
            )
        keys["prompt"] = keys.get("prompt") or ask.prompt(home.name)
    prompt, db = keys.pop("prompt"), given.db
    settings = job_changes.with_zone(replace(start, name=name or "", **keys), config)
    if old := jobs.get(settings.name.lower()):
        _report(given, job_changes.save(db, old, config, settings, prompt))
    else:
        _report(given, job_changes.create(db, home, config, settings, prompt))


@click.command(cls=CliCommand)
@job_argument
@click.option("--name", "new_name", metavar="NAME", help="Rename it. Its history follows.")
@_key_options
@pass_given
def edit(given: GlobalOptions, /, name: str, new_name: str | None, **flags: Any) -> None:
    """Change a job in $EDITOR or, given flags, change just those keys.

    --allow adds to its rules. An empty value, as in --watch '', removes the key.
    """
    job, db = find_job(given.home, given.config, name), given.db
    keys = _given_keys(given, flags | {"name": new_name})
    if keys:
        prompt = keys.pop("prompt", job.prompt)
        keys["allow"] = list(dict.fromkeys([*job.settings.allow, *keys.get("allow", [])]))
        if job.error and not job.settings.name:  # not even its front matter could be read
            raise UserError(job.error)
        _report(given, job_changes.save(db, job, given.config, replace(job.settings, **keys), prompt))
        return
    if not (os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        need_terminal("the keys to change, such as --schedule")
    job_progress.note(db, job)
    click.edit(filename=str(job.path))
    job = read_job(job.home, given.config, job.path)
    if job.error:
        again = f"wildgecu cron edit {job.name}{agent_flag(job.home.name)}"
        raise UserError(f"{job.error}\nThe file is saved, but the job will not run until `{again}` mends it.")
    job_progress.note(db, job)
    _report(given, job)


def _given_keys(given: GlobalOptions, flags: dict[str, Any]) -> dict[str, Any]:
    flags = flags | {"model": given.model or None, "allow": list(flags["allow"]) or None}
    keys = {key: value for key, value in flags.items() if value is not None}
    keys = _absolute(keys, keys)
    if "max_usd" in keys:
        keys["max_usd"] = parse_dollars(keys["max_usd"])
    if re.fullmatch(
        r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)*", keys.get("webhook", "")
    ):  # brackets need a shell's quotes
        keys["webhook"] = f"env({keys['webhook']})"
    return {key: encodable(value) if isinstance(value, str) else value for key, value in keys.items()}


def _absolute(keys: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A relative path starts where the shell is. With `--workdir`, a pattern starts in that folder."""
    named = ("workdir",) if given.get("workdir") else ("watch",)
    relative = (key for key in named if keys.get(key) and not keys[key].startswith(("~", "$")))
    return keys | {key: str(Path(keys[key]).absolute()) for key in relative}


def _report(given: GlobalOptions, job: Job) -> None:
    row = job_row(given.db, job)
    for problem in job.warnings:
        warn(problem)
    if job.schedule is None or row.status != "active":
        say(f"Wrote {job.path}. The job is {row.status}.")
        return
    times = ", ".join(day_and_time(moment) for moment in islice(row.times(), 3))
    say(f"Wrote {job.path}.\n{row.when}" + (f" ({job.schedule.zone.key}). Next: {times}." if times else "."))
    if webhook := job.settings.webhook:
        say(f"Its secret is the variable {secret_variable(webhook)}. To try it:")
        say(f"  {curl_line(given.config.webhook_listen, job.key)}")
    if row.fires_by_itself:
        warn_if_no_scheduler(given)
    else:
        say(f"`wildgecu cron run {job.name}{agent_flag(job.home.name)}` runs it.")
