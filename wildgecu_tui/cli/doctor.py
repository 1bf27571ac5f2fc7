"""`doctor`: what is wrong with this home, and how to put it right."""

import asyncio
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

import click

from wildgecu_tui.cli.base import CliCommand, GlobalOptions, json_option, pass_given
from wildgecu_tui.cli.checkup import Checkup
from wildgecu_tui.cli.output import say, show, show_json
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.files import FileError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import Job
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.commands import EngineStatus
from wildgecu_tui.protocol.doctor import Area, Examine, Finding, fault
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.text import encodable, plural, printable, span

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "problem": ("✗", "red")}
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_MIN_SECRET_CHARS = 8


@click.command(cls=CliCommand)
@json_option
@pass_given
def doctor(given: GlobalOptions, as_json: bool) -> None:
    """Check everything, and say how to fix what is wrong.

    Each model gets one small real call. Exits with 1 if there is a problem.
    """
    findings = _findings(given.root)
    problems = sum(finding.level == "problem" for finding in findings)
    if as_json:
        show_json(findings)
    else:
        _print(findings, problems)
    sys.exit(1 if problems else 0)


def _findings(home: Home) -> list[Finding]:
    if not home.root.is_dir():
        return [Finding("config", "problem", f"There is no home at {home.root}.", "Run `wildgecu init`.")]
    checkup = Checkup(home)
    findings = [*checkup.findings, *asyncio.run(_ask_engine(checkup))]
    hidden = sorted(set(_secrets(home, checkup.config or Config())), key=len, reverse=True)

    def safe(text: str) -> str:
        for secret in hidden:
            text = text.replace(secret, "…") if len(secret) >= _MIN_SECRET_CHARS else text
        return encodable(re.sub(r"(?<=://)[^/\s]+@", "…@", text))

    ordered = sorted(dict.fromkeys(findings), key=lambda finding: get_args(Area).index(finding.area))
    return [Finding(found.area, found.level, safe(found.detail), safe(found.fix)) for found in ordered]


async def _ask_engine(checkup: Checkup) -> list[Finding]:
    findings: list[Finding] = []
    try:
        before = await launch.status(checkup.home)
        findings += _about_engine(checkup, before)
        if not checkup.config or checkup.has_problem("database"):
            detail = "No model, MCP server or notification was tried."
            return [*findings, Finding("models", "warning", detail, "Fix the above, and run doctor again.")]
        if checkup.models:
            say(f"Calling {', '.join(checkup.models.values())}…")
        async with await launch.connect(checkup.home) as client:
            command = Examine(list(checkup.models.values()), client_environment())
            findings += await client.call(command, list[Finding])
    except UserError as error:
        findings = [finding for finding in findings if finding.level != "ok"]
        findings.append(fault("engine", error, "See `wildgecu logs`."))
    return findings


def _will_fire(job: Job) -> bool:
    """Whether the job will run by itself, which a finished one-off job or a manual one will not."""
    return job.active and bool(job.settings.on_events or (job.schedule and job.schedule.upcoming(1)))


def _about_engine(checkup: Checkup, engine: EngineStatus) -> Iterator[Finding]:
    if warning := launch.version_warning(engine):
        yield fault("engine", warning, "")
    elif engine.running:
        facts = f"pid {engine.pid}, up {span(engine.uptime or 0)}, version {engine.version}"
        yield Finding("engine", "ok", f"The {engine.mode} is running: {facts}.")
    else:
        yield Finding("engine", "ok", "No engine is running. One starts when it is needed.")
    if engine.mode == "daemon":
        return
    fix = "Run `wildgecu start`, or `wildgecu install` to have it start at login."
    if active := sum(map(_will_fire, checkup.jobs)):
        detail = f"Without the daemon, {plural(active, 'job')} can run only while the app is open."
        yield Finding("engine", "warning", detail, fix)
    if checkup.config and checkup.config.telegram_token:
        yield Finding("engine", "warning", "Without the daemon, the Telegram bot does not answer.", fix)


def _secrets(home: Home, config: Config) -> Iterator[str]:
    """The values to hide in findings. A key in the wrong place could be quoted as a bad value."""
    with suppress(FileError):
        yield from env.read_dotenv(home).values()
    yield from (value for name, value in os.environ.items() if _SECRET_NAME.search(name))
    values = [config.telegram_token, *config.notify_urls]
    for access in (*config.providers.values(), *config.agents):
        values += (access.api_key, access.aws_secret, access.aws_token, *access.headers.values())
    yield from values


def _print(findings: list[Finding], problems: int) -> None:
    width = max(len(finding.area) for finding in findings)
    for finding in findings:
        mark, colour = _MARKS[finding.level]
        click.echo(f"{click.style(mark, fg=colour)} {finding.area:<{width}}  {printable(finding.detail)}")
        if finding.fix:
            click.secho(f"  {'':<{width}}  → {printable(finding.fix)}", bold=True)
    warnings = sum(finding.level == "warning" for finding in findings)
    counts = f"{plural(problems, 'problem')}, {plural(warnings, 'warning')}."
    show("\n" + (counts if problems or warnings else "All is well."))
