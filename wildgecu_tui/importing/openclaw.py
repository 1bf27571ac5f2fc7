"""Reading an OpenClaw home: `openclaw.json`, a workspace for each agent, and its state database."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.setup import key_variable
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

# The query for each table that we read. Older versions lack some of the tables.
_QUERIES = {
    "cron_jobs": "SELECT job_json FROM cron_jobs",
    "workspace_generated_bootstrap_hashes": "SELECT sha256 FROM workspace_generated_bootstrap_hashes",
    "config_machine_state": "SELECT value_json FROM config_machine_state WHERE state_key LIKE 'authProf%'",
}
_HOUSEKEEPING = ("heartbeat:", "memory-core:", "skill-collection-review:")


class _Entry(Struct):
    id: str = ""
    default: bool = False
    workspace: str = ""
    model: Any = None
    tools: Any = None


class _Agents(Struct):
    defaults: _Entry = field(default_factory=_Entry)
    entries: dict[str, _Entry] = {}
    older: list[_Entry] = field(default=[], name="list")


class _Mcp(Struct):
    servers: dict[str, Any] = {}


class _Config(Struct):
    agents: _Agents = field(default_factory=_Agents)
    mcp: _Mcp = field(default_factory=_Mcp)
    env: dict[str, Any] = {}
    channels: dict[str, Any] = {}


class _Schedule(Struct, rename="camel"):
    kind: str
    expr: str = ""
    tz: str = ""
    every_ms: float = 0
    at: str = ""
    at_ms: float = 0


class _Payload(Struct, rename="camel"):
    kind: str = ""
    message: str = ""
    text: str = ""
    model: str = ""
    timeout_seconds: float = 0
    tools_allow: tuple[str, ...] = ("*",)


class _Delivery(Struct):
    mode: str = "none"


class _Job(Struct, rename="camel"):
    schedule: _Schedule
    payload: _Payload
    id: str = ""
    name: str = ""
    agent_id: str = ""
    declaration_key: str = ""
    delivery: _Delivery = field(default_factory=_Delivery)
    trigger: Any = None


class _SignIn(Struct):
    provider: str = ""
    key: str = ""


class _SignIns(Struct):
    profiles: dict[str, _SignIn] = {}


def read(found: ForeignHome) -> None:
    config = found.data(found.folder / "openclaw.json", _Config, _json5)
    jobs, templates, sign_ins = _state(found)
    agents = {name: _agent(found, name, it, templates) for name, it in _entries(found, config.agents).items()}
    found.agents, found.shared_skills = list(agents.values()), [found.folder / "skills"]
    first = found.agents[0]
    found.leave_model(first.name, config.agents.defaults.model)
    first.servers, first.variables = config.mcp.servers, _variables(found, config, sign_ins)
    if config.channels:
        found.left.append(f"Its channels ({', '.join(config.channels)}): only Telegram can be set up here.")

    for given in jobs or found.listed_jobs(found.folder):
        with found.attempt(job_name(given)):
            job = convert(given, _Job)
            if job.declaration_key.startswith(_HOUSEKEEPING):
                raise UserError("OpenClaw made it for its own upkeep.")
            agents.get(job.agent_id, first).jobs.append(_job(job))


def _json5(text: str) -> object:
    """Parse JSON5. Plain JSON, which OpenClaw itself writes, is tried first since it parses much faster."""
    with suppress(ValueError):
        return json.loads(text)
    import json5

    return json5.loads(text)


def _entries(found: ForeignHome, agents: _Agents) -> dict[str, _Entry]:
    """The agents by id, the default one first, each with its workspace filled in."""
    entries = agents.entries or {entry.id: entry for entry in agents.older if entry.id}
    if not entries:
        others = (path.name.removeprefix("workspace-") for path in sorted(found.folder.glob("workspace-*/")))
        entries = {name: _Entry() for name in ("main", *others)}
    names = sorted(entries, key=lambda name: (not entries[name].default, name != "main"))
    for name in names:
        usual = (agents.defaults.workspace or "workspace") if name == names[0] else f"workspace-{name}"
        entries[name].workspace = entries[name].workspace or usual
    return {name: entries[name] for name in names}


def _agent(found: ForeignHome, name: str, entry: _Entry, templates: set[str]) -> ForeignAgent:
    name = "openclaw" if name == "main" else name
    workspace = _workspace(found.folder, entry.workspace)
    if not workspace.is_dir():
        found.left.append(f"The soul and memory of {name}: its workspace, {workspace}, is not there.")
    found.leave_model(name, entry.model)
    if entry.tools:
        found.left.append(f"The limits on the tools of {name}: set its `permissions` here.")

    def written(file: str) -> str:
        """The file's text, or nothing if it is still the template that OpenClaw wrote."""
        text = found.text(workspace / file)
        return "" if text and sha256((workspace / file).read_bytes()).hexdigest() in templates else text

    soul = (found.text(workspace / "SOUL.md"), written("IDENTITY.md"), written("AGENTS.md"))
    return ForeignAgent(
        name,
        "\n\n".join(filter(None, soul)),
        memory=found.text(workspace / "MEMORY.md"),
        about_user=written("USER.md"),
        notes=sorted(workspace.glob("memory/*.md"), reverse=True),
        skill_folders=[workspace / "skills", workspace / ".agents/skills"],
    )


def _workspace(folder: Path, named: str) -> Path:
    """An agent's workspace. It is looked for in `folder` first, since a copied config names the old place."""
    path = Path(named)
    if ".openclaw" in path.parts:
        inside = folder.joinpath(*path.parts[path.parts.index(".openclaw") + 1 :])
        if inside.is_dir():
            return inside
    return Path.home() / named[2:] if named.startswith("~/") else folder / path


def _state(found: ForeignHome) -> tuple[list[Any], set[str], list[_SignIns]]:
    """The jobs, the hashes of OpenClaw's unedited templates, and the providers' keys."""
    path, rows = found.folder / "state/openclaw.sqlite", {table: list[str]() for table in _QUERIES}
    # SQLite writes beside a database even to read it, so a copy is read.
    with found.attempt(path), tempfile.TemporaryDirectory() as scratch:
        for part in filter(Path.is_file, (path, Path(f"{path}-wal"))):
            shutil.copyfile(part, Path(scratch, part.name))
        try:
            with closing(sqlite3.connect(Path(scratch, path.name))) as db:
                for table in rows.keys() & {name for (name,) in db.execute("SELECT name FROM sqlite_master")}:
                    rows[table] = [str(value) for (value,) in db.execute(_QUERIES[table])]
        except sqlite3.Error as error:
            raise UserError(f"its jobs cannot be read ({error}).") from error
    job_texts, hashes, sign_in_texts = rows.values()
    jobs, sign_ins = [], []
    for text in job_texts:
        with found.attempt(f"A job in {path}"):
            jobs.append(json.loads(text))
    for text in sign_in_texts:
        with found.attempt(f"The keys in {path}"):
            sign_ins.append(convert(json.loads(text), _SignIns))
    return jobs, set(hashes), sign_ins


def _variables(found: ForeignHome, config: _Config, sign_ins: list[_SignIns]) -> dict[str, str]:
    files = sorted(found.folder.glob("agents/*/agent/auth-profiles.json"))
    variables = {}
    for store in [*(found.data(file, _SignIns) for file in files), *sign_ins]:
        for name, sign_in in store.profiles.items():
            if sign_in.key and sign_in.provider:
                variables[key_variable(sign_in.provider.replace("google", "gemini"))] = sign_in.key
            else:
                found.left.append(f"The sign-in '{name}': only API keys can be brought.")
    inner = config.env.get("vars")
    in_config = config.env | (inner if isinstance(inner, dict) else {})
    variables |= {name: value for name, value in in_config.items() if isinstance(value, str)}
    return variables | found.variables(found.folder / ".env")


def _job(job: _Job) -> ForeignJob:
    payload = job.payload
    if not (prompt := payload.message or payload.text):
        raise UserError(f"it runs a {payload.kind or 'program'}, and a job here needs a prompt.")
    lost = {
        f"its model, {payload.model}": payload.model,
        "its delivery to a channel": job.delivery.mode != "none",
        "its limit on tools": "*" not in payload.tools_allow,
        "the script that decides whether it runs": job.trigger,
    }
    return ForeignJob(
        job.id,
        job.name,
        prompt,
        _cron(job.schedule),
        job.schedule.tz,
        timeout_seconds=payload.timeout_seconds,
        lost=[what for what, had in lost.items() if had],
    )


def _cron(schedule: _Schedule) -> str:
    match schedule.kind:
        case "cron":
            return five_fields(schedule.expr, seconds_at=0)
        case "every":
            return every(schedule.every_ms / 1000)
        case "at":
            given = schedule.at and datetime.fromisoformat(schedule.at)
            moment = given or datetime.fromtimestamp(schedule.at_ms / 1000, UTC)
            return f"@at {moment.replace(tzinfo=moment.tzinfo or UTC).isoformat(timespec='seconds')}"
    raise unknown_schedule(schedule.kind)
