"""The checks of `doctor` that need only the home's files."""

import shlex
import sqlite3
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from wildgecu_tui.cli.daemon import shell_key_warnings
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env
from wildgecu_tui.home.config import Config, Rules, describe_agent, load_agent_config, load_config
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import Job
from wildgecu_tui.home.jobs import load_jobs
from wildgecu_tui.home.models import NO_MODEL, primary_ref, resolve
from wildgecu_tui.home.rules import check_rule
from wildgecu_tui.home.schedule import find_zone
from wildgecu_tui.home.skills import load_skills
from wildgecu_tui.protocol.doctor import Area, Finding, fault
from wildgecu_tui.store import runs
from wildgecu_tui.store.db import connect
from wildgecu_tui.text import plural

_EDIT = "Edit that file."


class Checkup:
    """The findings about a home's files. The checks run on construction."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.findings: list[Finding] = []
        self.config: Config | None = None  # stays None if it does not parse
        self.models: dict[str, str] = {}  # a reference for each backend, by its id
        self.jobs: list[Job] = []
        self._check_config()
        self._check_jobs()
        self._check_skills()
        self._check_modes()
        self._check_database()

    def has_problem(self, area: Area) -> bool:
        return any(finding.area == area and finding.level == "problem" for finding in self.findings)

    def _check_config(self) -> None:
        home, agents = self.home, self.home.agents()
        with self._trying("config"):
            env.read_dotenv(home)
            self.config = load_config(home, warn=self._warn("config"))
            for warning in shell_key_warnings(home):
                self._warn("config")(warning)
        if config := self.config:
            source = str(home.config_file)
            self._check_rules("config", source, config.permissions)
            with self._trying("config", f"{source}, timezone"):
                find_zone(config.timezone)
            if not primary_ref(config, describe_agent(home)):
                self.findings.append(fault("models", NO_MODEL, ""))
            named = (*config.models, *(entry.name for entry in config.agents), *config.fallback_models)
            for ref in (config.agent, config.default_model, config.memory_model, *named):
                self._check_model("config", source, ref)
            self._check_target(source, config.escalation_agent)
        for agent in agents:
            self._check_agent(agent)
        self._conclude("config", f"wildgecu.yaml and the files of {plural(len(agents), 'agent')} are valid.")

    def _check_agent(self, agent: Home) -> None:
        source = str(agent.agent_config_file)
        for path in (agent.soul_file, agent.memory_file, agent.user_file):
            with self._trying("config"):
                read_text(path)
        with self._trying("config"):
            own = load_agent_config(agent, warn=self._warn("config"))
            self._check_rules("config", source, own.permissions)
            self._check_model("config", source, own.model)
            self._check_target(source, own.escalation_agent)

    def _check_rules(self, area: Area, source: str, rules: Rules) -> None:
        for rule in (*rules.allow, *rules.deny):
            with self._trying(area, source):
                check_rule(rule)

    def _check_model(self, area: Area, source: str, ref: str) -> None:
        if ref and self.config:
            with self._trying(area, source):
                self.models.setdefault(resolve(self.config, ref).id, ref)

    def _check_target(self, source: str, ref: str) -> None:
        if ref.lower() != "none" and not self.home.find_agent(ref):
            self._check_model("config", source, ref)

    def _check_jobs(self) -> None:
        self.jobs = [job for agent in self.home.agents() for job in load_jobs(agent, self.config or Config())]
        for job in self.jobs:
            if job.error:
                self.findings.append(fault("jobs", job.error, _EDIT))
            for warning in job.warnings:
                self._warn("jobs")(warning)
            if job.schedule and (other := job.schedule.as_go_read_it()):
                detail = (
                    f"{job.path}: '{job.settings.cron}' runs only on days that match both day fields. "
                    "In the Go version, either was enough."
                )
                fix = f"To run it on those days again, write '{other}'."
                self.findings.append(Finding("jobs", "warning", detail, fix))
            self._check_rules("jobs", str(job.path), Rules(allow=job.settings.allow))
            if job.active:
                self._check_model("jobs", str(job.path), job.settings.model)
        self._conclude("jobs", f"{plural(len(self.jobs), 'job file')}, none broken.")

    def _check_skills(self) -> None:
        def report(problem: str) -> None:
            self.findings.append(fault("skills", problem, _EDIT))

        folders = {skill.folder for agent in self.home.agents() for skill in load_skills(agent, report)}
        self._conclude("skills", f"{plural(len(folders), 'skill')}, none broken.")

    def _check_modes(self) -> None:
        home = self.home
        private = (home.env_file, home.db_file, home.socket_file, home.log_file)
        for path, wanted in {home.root: 0o700, **dict.fromkeys(private, 0o600)}.items():
            if path.exists() and (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
                fix = f"Run: chmod {wanted:o} {shlex.quote(str(path))}"
                detail = f"{path} is open to other users (mode {mode:o})."
                self.findings.append(Finding("files", "problem", detail, fix))
        self._conclude("files", f"Only you can read {home.root}.")

    def _check_database(self) -> None:
        path = self.home.db_file
        if not path.exists():
            return
        fix = (
            "Stop the engine, then restore it from a backup, or move it away to start with an empty history."
        )
        try:
            with self._trying("database"), closing(connect(self.home)) as db:
                if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(" ".join(verdict.split()))
                self._check_deliveries(runs.select(db, "WHERE unread ORDER BY id DESC LIMIT 20"))
        except sqlite3.Error as error:
            self.findings.append(Finding("database", "problem", f"{path} is damaged ({error}).", fix))
        self._conclude("database", f"state.db is sound ({path.stat().st_size / 2**20:.1f} MiB).")

    def _check_deliveries(self, unread: list[runs.Run]) -> None:
        if run := next((run for run in unread if run.delivery_error), None):
            subject, fix = f"Run {run.id} was not delivered", f"Read it with `wildgecu inbox show {run.id}`."
            self.findings += [
                fault("notifications", problem, fix, subject=subject, level="warning")
                for problem in run.delivery_error.splitlines()
            ]

    @contextmanager
    def _trying(self, area: Area, subject: str = "") -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.findings.append(fault(area, error, _EDIT, subject=subject))

    def _warn(self, area: Area) -> Callable[[str], None]:
        return lambda message: self.findings.append(fault(area, message, _EDIT, level="warning"))

    def _conclude(self, area: Area, all_well: str) -> None:
        if not self.has_problem(area):
            self.findings.append(Finding(area, "ok", all_well))
