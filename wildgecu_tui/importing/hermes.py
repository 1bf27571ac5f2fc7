"""Reading a Hermes home: its root is one agent, and each folder in `profiles/` is another."""

import re
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct, field

from wildgecu_tui.errors import UserError
from wildgecu_tui.importing.foreign import (
    ForeignAgent,
    ForeignHome,
    ForeignJob,
    convert,
    every,
    five_fields,
    job_name,
    unknown_schedule,
)

_BETWEEN_ENTRIES = re.compile(r"^[ \t]*§[ \t]*$", re.MULTILINE)


class _Config(Struct):
    timezone: str = ""
    model: Any = None
    mcp_servers: dict[str, Any] = {}


class _Profile(Struct):
    description: str = ""


class _Schedule(Struct):
    kind: str
    expr: str = ""
    minutes: float = 0
    run_at: str = ""


class _Repeat(Struct):
    times: int = 0


class _Job(Struct):
    schedule: _Schedule
    id: str = ""
    name: str = ""
    prompt: str = ""
    skills: list[str] = []
    script: str = ""
    no_agent: bool = False
    model: str = ""
    deliver: Any = "local"
    context_from: Any = None
    enabled_toolsets: Any = None
    workdir: str = ""
    repeat: _Repeat = field(default_factory=_Repeat)


def read(found: ForeignHome) -> None:
    profiles = sorted(path for path in found.folder.glob("profiles/[!.]*") if path.is_dir())
    found.agents = [_agent(found, "hermes", found.folder), *(_agent(found, it.name, it) for it in profiles)]


def _agent(found: ForeignHome, name: str, folder: Path) -> ForeignAgent:
    config = found.data(folder / "config.yaml", _Config, yaml.safe_load)
    found.leave_model(name, config.model)
    agent = ForeignAgent(
        name,
        found.text(folder / "SOUL.md"),
        found.data(folder / "profile.yaml", _Profile, yaml.safe_load).description,
        _as_list(found.text(folder / "memories/MEMORY.md")),
        _as_list(found.text(folder / "memories/USER.md")),
        skill_folders=[folder / "skills"],
        servers=config.mcp_servers,
        variables=found.variables(folder / ".env"),
    )
    zone = agent.variables.get("HERMES_TIMEZONE") or config.timezone
    for given in found.listed_jobs(folder):
        with found.attempt(job_name(given)):
            agent.jobs.append(_job(convert(given, _Job), zone.strip()))
    return agent


def _as_list(text: str) -> str:
    entries = filter(None, map(str.strip, _BETWEEN_ENTRIES.split(text)))
    return "\n".join("- " + entry.removeprefix("- ").replace("\n", "\n  ") for entry in entries)


def _job(job: _Job, zone: str) -> ForeignJob:
    if job.no_agent:
        raise UserError(f"it only runs the script {job.script}, and a job here needs a prompt.")
    lost = {
        f"its script, {job.script}": job.script,
        f"its model, {job.model}": job.model,
        f"its delivery to {job.deliver}": job.deliver != "local",
        "the output of other jobs": job.context_from,
        "its limit on tools": job.enabled_toolsets,
        f"its end after {job.repeat.times} runs": job.repeat.times and job.schedule.kind != "once",
    }
    skills = "".join(f"Use the skill {skill}.\n" for skill in job.skills)
    return ForeignJob(
        job.id,
        job.name,
        f"{skills}\n{job.prompt}".strip(),
        _cron(job.schedule),
        zone,
        job.workdir,
        lost=[what for what, had in lost.items() if had],
    )


def _cron(schedule: _Schedule) -> str:
    match schedule.kind:
        case "cron":
            return five_fields(schedule.expr, seconds_at=5)
        case "interval":
            return every(schedule.minutes * 60)
        case "once":
            return f"@at {schedule.run_at}"
    raise unknown_schedule(schedule.kind)
