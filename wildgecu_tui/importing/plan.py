"""What an import will do. Making the plan writes nothing, and carrying it out overwrites nothing."""

import json
import re
import shlex
import unicodedata
from collections.abc import Callable, Container, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from pathlib import Path

import msgspec

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env, souls
from wildgecu_tui.home.config import Config, load_config
from wildgecu_tui.home.files import FileError, read_text, write_text
from wildgecu_tui.home.home import MAIN, Home
from wildgecu_tui.home.job_file import JobSettings
from wildgecu_tui.home.jobs import read_jobs
from wildgecu_tui.home.jobs_edit import check_settings
from wildgecu_tui.home.mcp_entries import NewServer, read_servers, save_server
from wildgecu_tui.home.mcp_server import McpServer
from wildgecu_tui.home.schedule import parse_schedule, user_zone
from wildgecu_tui.home.skills import skills_in
from wildgecu_tui.importing import copying
from wildgecu_tui.importing.foreign import ForeignAgent, ForeignJob, duration
from wildgecu_tui.importing.sources import OTHER_TOOLS, OtherTool
from wildgecu_tui.store import job_changes
from wildgecu_tui.store.db import connect
from wildgecu_tui.text import one_line, plural, visible

_LEDGER = "imported.json"
_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD")


@dataclass
class ImportItem:
    """One thing to import.

    Its `origin` goes into its agent's ledger, so that it is not imported again even if it is later changed or
    deleted.
    """

    kind: str
    name: str
    detail: str
    agent: Home
    origin: str
    bring: Callable[[], object]


class ImportPlan:
    def __init__(self, root: Home, tool: OtherTool, folder: Path | None = None) -> None:
        self.tool, self._root, self._found = tool, root, tool.read(folder)
        self.folder, self.left = self._found.folder, self._found.left
        if root.root.is_relative_to(self.folder.resolve()):
            raise UserError(f"The home lies in {self.folder}, which an import must not change. Use --home.")
        self.items: list[ImportItem] = []
        self.keys: dict[str, str] = {}
        self.already_here = 0
        self._config, self._known = load_config(root), env.read_dotenv(root)
        self._ledgers = {agent: _ledger(agent) for agent in root.agents()}
        self._servers = dict(self._config.mcp_servers)
        for agent in self._found.agents:
            self._plan_agent(agent)
            self._plan_servers(agent)
        self._plan_skills(root, self._found.shared_skills)
        self.left.append(f"Past conversations: they stay in {tool.title}.")

    @property
    def summary(self) -> str:
        """The items in short, such as "2 agents, 1 job"."""
        kinds = [item.kind for item in self.items]
        counts = (plural(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
        return ", ".join(counts).replace("memorys", "memories")

    @property
    def outcome(self) -> str:
        """What to tell the user after `carry_out`."""
        jobs = f" The jobs are suspended. Stop each in {self.tool.title}, then resume it here."
        has_jobs = any(item.kind == "job" for item in self.items)
        return f"Brought {self.summary or 'no agent, job, skill or server'}.{jobs * has_jobs}"

    def rows(self) -> list[tuple[str, str, str]]:
        """The kind, name and detail of each thing. An agent's skills share a row, and so do the keys."""
        rows = [(item.kind, item.name, item.detail) for item in self.items if item.kind != "skill"]
        skills: dict[str, list[str]] = {}
        for item in (item for item in self.items if item.kind == "skill"):
            skills.setdefault(item.agent.name, []).append(f"{item.name} {item.detail}".strip())
        rows += [("skills", f"of {agent}", ", ".join(names)) for agent, names in skills.items()]
        rows += [("keys", "into .env", ", ".join(self.keys))] * bool(self.keys)
        return [(kind, visible(name), visible(detail)) for kind, name, detail in rows]

    def carry_out(self, *, keys: bool) -> bool:
        """Import the items, and return whether all succeeded.

        One that fails moves to `left`, and the others go on.
        """
        self._root.create()
        planned, self.items = self.items, []
        for item in planned:
            with self._found.attempt(f"The {item.kind} {item.name}"):
                if item.kind != "agent":
                    self._root.agent(item.agent.name)  # This raises if the item's agent could not be created.
                item.bring()
                self.items.append(item)
                origins = sorted({*_ledger(item.agent), item.origin})
                write_text(item.agent.folder / _LEDGER, json.dumps(origins, indent=0))
        if keys:
            for name, value in self.keys.items():
                env.save_secret(self._root, name, value)
        elif self.keys:
            noun = "keys" if len(self.keys) > 1 else "key"
            self.left.append(f"The {noun} {', '.join(self.keys)}: add to .env, or import again with keys.")
        return len(self.items) == len(planned)

    def _is_new(self, agent: Home, origin: str, *, same_is_here: bool = False) -> bool:
        is_here = same_is_here or origin in self._ledgers.get(agent, ())
        self.already_here += is_here
        return not is_here

    def _plan_agent(self, foreign: ForeignAgent) -> None:
        is_first = foreign is self._found.agents[0]
        shares = is_first and read_text(self._root.user_file).strip() in ("", foreign.about_user)
        memory = copying.Memory(foreign, self._found.text, with_user=not shares)
        earlier = takewhile(lambda other: other is not foreign, self._found.agents)
        # Two agents can have the same name in the other tool, but their origins must differ.
        twins = "'" * sum(other.name == foreign.name for other in earlier)
        origin = f"agent {foreign.name}{twins} of {self.folder.resolve()}"
        if is_first and not (foreign.soul or memory.text or foreign.jobs):
            agent = self._root
        else:
            agent = self._place(foreign, origin, memory.text, may_be_main=is_first)
        is_made = agent in self._ledgers
        self._ledgers.setdefault(agent, [])
        if foreign.soul or not is_made:
            has_soul = bool(is_made and read_text(agent.soul_file).strip())
            if self._is_new(agent, origin, same_is_here=has_soul):
                description = one_line(foreign.description, souls.DESCRIPTION_CHARS)
                was = "" if agent.name == foreign.name else f"(from {foreign.name}) "
                make = partial(copying.give_soul, agent, foreign.soul, description)
                self.items.append(ImportItem("agent", agent.name, was + description, agent, origin, make))
        has_memory = bool(read_text(agent.memory_file).strip())
        if memory.text and self._is_new(agent, f"memory of {origin}", same_is_here=has_memory):
            save = partial(memory.save, agent)
            self.items.append(
                ImportItem("memory", agent.name, memory.detail, agent, f"memory of {origin}", save)
            )
        user_file = self._root.user_file
        if (
            shares
            and foreign.about_user
            and self._is_new(self._root, "", same_is_here=bool(read_text(user_file).strip()))
        ):
            write = partial(write_text, user_file, f"{foreign.about_user}\n")
            self.items.append(
                ImportItem("file", "USER.md", "what all agents know of you", self._root, "USER.md", write)
            )
        self._plan_jobs(agent, foreign.jobs)
        self._plan_skills(agent, foreign.skill_folders)

    def _place(self, foreign: ForeignAgent, origin: str, memory: str, *, may_be_main: bool) -> Home:
        """Where an agent goes: where it went last time, else the first place that is free or holds it."""
        for earlier, ledger in self._ledgers.items():
            if {origin, f"memory of {origin}"} & {*ledger}:
                return earlier
        planned = {item.agent.name.lower() for item in self.items if item.kind == "agent"}
        names = self._names(_slug(foreign.name, "agent"), {MAIN, "none", *planned})
        name = MAIN if may_be_main else next(names)
        while agent := self._root.find_agent(name):
            soul, remembered = (read_text(file).strip() for file in (agent.soul_file, agent.memory_file))
            if remembered in ("", memory) and (soul == foreign.soul or (name == MAIN and not soul)):
                return agent
            name = next(names)
        return Home(self._root.root, name)

    def _plan_jobs(self, agent: Home, jobs: list[ForeignJob]) -> None:
        here = read_jobs(agent, self._config)
        taken = {name.lower() for job in here for name in (job.name, job.path.stem)}
        for job in jobs:
            prompt, origin = job.prompt.strip(), f"job {job.id or job.name} of {self.tool.name}"
            same = any((it.prompt, it.settings.cron) == (prompt, job.cron) for it in here)
            if not self._is_new(agent, origin, same_is_here=same):
                continue
            name = next(self._names(_slug(job.name or prompt, "job"), taken))
            with self._found.attempt(f"The job '{one_line(job.name) or name}'"):
                timeout = duration(job.timeout_seconds) if job.timeout_seconds > 0 else JobSettings().timeout
                # OpenClaw and Hermes both default to the machine's time zone.
                zone = job.zone or user_zone(Config())
                settings = JobSettings(name, job.cron, zone, True, timeout, workdir=job.workdir)
                settings = job_changes.with_zone(settings, self._config)
                check_settings(settings, prompt, self._config)
                taken.add(name.lower())
                when = settings.triggers_in_words(parse_schedule(job.cron, settings.timezone))
                detail, create = (
                    f"{when} ({settings.timezone}), suspended",
                    partial(self._create, agent, settings, prompt),
                )
                self.items.append(ImportItem("job", f"{agent.name}/{name}", detail, agent, origin, create))
                if job.lost:
                    self.left.append(f"The job {agent.name}/{name} comes without {'; '.join(job.lost)}.")

    def _create(self, agent: Home, settings: JobSettings, prompt: str) -> None:
        with closing(connect(self._root)) as db:
            job_changes.create(db, agent, self._config, settings, prompt)

    def _plan_skills(self, agent: Home, folders: list[Path]) -> None:
        here = list(skills_in(agent.skills, agent))
        taken = {path.name.lower() for path in agent.skills.glob("*")} | {it.name.lower() for it in here}
        taken |= {item.name.lower() for item in self.items if (item.kind, item.agent) == ("skill", agent)}
        for skill in (it for folder in folders for it in skills_in(folder, agent, self.left.append)):
            same = any((it.description, it.body) == (skill.description, skill.body) for it in here)
            if self._is_new(agent, origin := f"skill {skill.folder.resolve()}", same_is_here=same):
                name = next(self._names(_slug(skill.name, "skill", "._"), taken))
                taken.add(name.lower())
                here.append(skill)
                was = "" if name == skill.name else f"(from {skill.name})"
                copy = partial(copying.copy_skill, skill, agent, name)
                self.items.append(ImportItem("skill", name, was, agent, origin, copy))

    def _plan_servers(self, foreign: ForeignAgent) -> None:
        renamed = {
            name: self._key(name, it) for name, it in foreign.variables.items() if _SECRET.search(name)
        }
        for name, entry in foreign.servers.items():
            with self._found.attempt(f"The server '{one_line(name)}'"):
                new = read_servers({"mcpServers": {name: entry}}, known=self._known)[0]
                for variable in foreign.variables.keys() & new.unfilled:
                    renamed[variable] = self._key(variable, foreign.variables[variable])
                names = renamed | {variable: self._key(variable, it) for variable, it in new.secrets.items()}
                self._plan_server(new.name, _referring_to(new.server, names), new.notes)

    def _plan_server(self, name: str, server: McpServer, notes: list[str]) -> None:
        words = server.url or shlex.join([server.command, *server.args])
        # The config's own entries have their references filled in.
        same = any(_filled(it, self._known) == _filled(server, self._known) for it in self._servers.values())
        if self._is_new(
            self._root, origin := f"server {name} of {self.tool.name}: {words}", same_is_here=same
        ):
            name = next(self._names(name, {taken.lower() for taken in self._servers}))
            self._servers[name] = server
            self.left += notes
            save = partial(save_server, self._root, NewServer(name, server, {}, []))
            self.items.append(
                ImportItem("server", name, words + " (off)" * server.disabled, self._root, origin, save)
            )

    def _key(self, name: str, value: str) -> str:
        """The name that the value will have in `.env`."""
        name = env.free_variable(self._known, re.sub(r"\W", "_", name, flags=re.ASCII), value)
        if name not in self._known:
            self._known[name] = self.keys[name] = value
        return name

    def _names(self, wanted: str, taken: Container[str]) -> Iterator[str]:
        other = wanted if wanted == self.tool.name else f"{wanted}-{self.tool.name}"
        for number in count():
            name = (wanted, other)[number] if number < 2 else f"{other}-{number}"
            if name.lower() not in taken:
                yield name


def offers(root: Home) -> list[ImportPlan]:
    """A plan for each tool that is in its usual place, and has something to bring."""
    tools = (tool for tool in OTHER_TOOLS.values() if tool.is_in(tool.usual_folder))
    plans = []
    for tool in tools:
        try:
            plans.append(ImportPlan(root, tool))
        except (UserError, OSError):  # `wildgecu import` names the cause to those who want it
            continue
    return [plan for plan in plans if plan.items]


def _ledger(agent: Home) -> list[str]:
    path = agent.folder / _LEDGER
    try:
        return msgspec.json.decode(read_text(path) or "[]", type=list[str])
    except msgspec.DecodeError as error:
        raise FileError(path, "this list of what was imported is damaged. Delete it.") from error


def _slug(name: str, otherwise: str, also: str = "") -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(rf"[^a-z0-9{also}]+", "-", plain.lower())[:48].strip("-._") or otherwise


def _referring_to(server: McpServer, names: dict[str, str]) -> McpServer:
    text = msgspec.json.encode(server).decode()
    renamed = env.REFERENCE.sub(lambda found: f"env({names.get(found[1], found[1])})", text)
    return msgspec.json.decode(renamed, type=McpServer)


def _filled(server: McpServer, known: dict[str, str]) -> list[str]:
    parts = (server.command, server.url, *server.args, *server.env.values(), *server.headers.values())
    return [env.expand(part, known) for part in parts]
