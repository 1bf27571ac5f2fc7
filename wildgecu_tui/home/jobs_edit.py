"""The text of a job file after a change, with its comments, order and unknown keys."""

import time
from pathlib import Path
from typing import Any

from msgspec import structs
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.file_pattern import parse_pattern
from wildgecu_tui.home.home import Home, check_file_name
from wildgecu_tui.home.job_file import JobSettings, split
from wildgecu_tui.home.jobs import chains
from wildgecu_tui.home.models import resolve
from wildgecu_tui.home.rules import check_rule
from wildgecu_tui.home.schedule import MANUAL, find_zone, parse_duration, parse_schedule
from wildgecu_tui.home.triggers import secret_variable, watched_url
from wildgecu_tui.home.yaml_edit import edited
from wildgecu_tui.home.yaml_read import decode

_EMPTY_FILE = "---\n---\n"


def check_settings(
    settings: JobSettings, prompt: str, config: Config, before: JobSettings | None = None
) -> None:
    """Refuse what would make a broken job, or a new schedule with no time left to fire."""
    check_file_name(settings.name, "job")
    if settings.timezone:
        find_zone(settings.timezone)
    cron = settings.cron or (MANUAL if settings.on_events else "")
    if not cron.strip():
        raise UserError("Nothing would set this job off. Give it a schedule, or '@manual' to run it by hand.")
    schedule = parse_schedule(cron, settings.timezone or config.timezone)
    if (before is None or before.cron != settings.cron) and schedule.at and schedule.at <= time.time():
        raise UserError(f"'{settings.cron}' is in the past. Choose a later time.")
    if settings.webhook:
        secret_variable(settings.webhook)
    watched_url(settings.if_changed)
    parse_duration(settings.timeout)
    for rule in settings.allow:
        check_rule(rule)
    if settings.model and (before is None or before.model != settings.model):
        resolve(config, settings.model)
    if not prompt.strip():
        raise UserError("The prompt is empty. Say what the agent should do.")


def check_triggers(home: Home, config: Config, settings: JobSettings) -> None:
    """Refuse a `watch` or an `after` that would be broken among this agent's files."""
    if settings.watch:
        parse_pattern(settings.watch, home, settings.workdir)
    chains(home, config).to((home.name, settings.name), settings.after)


def job_text(text: str, path: Path, settings: JobSettings, prompt: str) -> str:
    """`text` (empty for a new job) with these settings and this prompt. Only what differs is rewritten."""
    document = split(text if text.strip() else _EMPTY_FILE, path)
    current = decode(document.header, JobSettings, path, first_line=document.header_line)
    if text.strip() and not current.name:
        current = structs.replace(current, name=path.stem)

    def change(data: Any) -> None:
        for key in structs.fields(JobSettings):
            value = getattr(settings, key.name)
            if value == getattr(current, key.name):
                continue
            if value == getattr(JobSettings(), key.name) and key.name != "suspended":
                data.pop(key.encode_name, None)
            elif key.name == "allow" and isinstance(data.get("allow"), list):
                _update_list(data["allow"], value)
            else:
                data[key.encode_name] = DoubleQuotedScalarString(value) if key.name == "cron" else value

    newline = "\r\n" if "\r\n" in document.opening else "\n"
    header = edited(document.header, change, path, document.header_line)
    if document.body.replace("\r\n", "\n").strip() == prompt.strip():
        return "".join(document._replace(header=header))
    body = (prompt.replace("\r\n", "\n").strip() + "\n").replace("\n", newline)
    return "".join(document._replace(header=header, closing=f"---{newline}", body=body))


def _update_list(items: list[str], wanted: list[str]) -> None:
    """Change a list in place, which keeps its style and the comments on its items."""
    for item in [item for item in items if item not in wanted]:
        items.remove(item)
    items.extend([item for item in wanted if item not in items])
