"""An agent's jobs: which files in `crons/` count, which name each has, and how they follow each other."""

import os
from collections.abc import Callable, Container
from functools import cache
from pathlib import Path

from msgspec import structs

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import triggers
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.files import FileError
from wildgecu_tui.home.home import MAIN, Home
from wildgecu_tui.home.job_file import (
    Job,
    line_of,
    read_job,
)
from wildgecu_tui.home.triggers import JobKey as JobKey
from wildgecu_tui.imports import lazy_pattern
from wildgecu_tui.text import did_you_mean, encodable, one_line

# The names of sync tools' conflict copies. Those of Syncthing, Dropbox, Nextcloud, ownCloud and Unison are
# `sure`. Those of iCloud, Google Drive, OneDrive and rclone could be ordinary names, so they count only if
# the original file is there too.
_CONFLICT_COPY = lazy_pattern(
    r"(?P<stem>.+?)(?:(?P<sure>\.sync-conflict-.+|[ _]\([^()]*(?i:conflict).*\)|_conflict-\d{8}-\d{6})"
    r"| \d+| ?\(\d+\)| copy(?: \d+)?|-(?:DESKTOP|LAPTOP)-\w+|\.conflict\d*)\.(?i:md)"
)


class NoSuchJob(UserError):
    pass


def job_files(home: Home, *, conflicts: bool = False) -> list[Path]:
    """The agent's job files, without editors' swap, lock and backup files, or sync tools' conflict copies."""
    try:
        names = os.listdir(folder := home.crons)  # noqa: PTH208
    except OSError:
        return []
    files = {name for name in names if name.lower().endswith(".md") and name[0] not in ".#~"}
    return [folder / name for name in sorted(files) if conflicts or not _original_of(name, files)]


def with_conflicts_named(home: Home, jobs: list[Job]) -> list[Job]:
    """Each job with a warning for each conflict copy of its file."""
    names, copies = {path.name for path in job_files(home, conflicts=True)}, dict[str, list[str]]()
    for name in sorted(names):
        if original := _original_of(name, names):
            advice = "It does not run. Take what you need from it, and delete it."
            warning = f"{home.crons / name}: this looks like a sync tool's copy of {original}. {advice}"
            copies.setdefault(original, []).append(encodable(warning))
    return [
        structs.replace(job, warnings=[*job.warnings, *found])
        if (found := copies.get(job.path.name))
        else job
        for job in jobs
    ]


def _original_of(name: str, names: Container[str]) -> str:
    """The file that this one is a conflict copy of, or nothing."""
    if not (found := _CONFLICT_COPY.fullmatch(name)):
        return ""
    original = found["stem"] + name[-3:]
    return original if found["sure"] or original in names else ""


def load_jobs(home: Home, config: Config) -> list[Job]:
    """The agent's jobs by name, the broken ones too."""
    return chains(home, config).checked(home)


def chains(home: Home, config: Config) -> "Chains":
    """The chains of `after` among the jobs, as their files stand now."""
    return Chains(home, lambda agent: read_jobs(agent, config))


def read_jobs(home: Home, config: Config) -> list[Job]:
    """The agent's jobs as their own files have them, without checking where `after` leads."""
    jobs = [read_job(home, config, path) for path in job_files(home)]
    return with_conflicts_named(home, without_duplicates(jobs))


class Chains:
    """Follows `after` from job to job. An agent's jobs are read once, and only if a chain leads to them."""

    def __init__(self, home: Home, read: Callable[[Home], list[Job]]) -> None:
        self._agent, self._jobs = cache(home.agent), cache(read)

    def to(self, key: JobKey, after: str) -> list[JobKey]:
        """The jobs that lead to one with this `after`, the first one first."""
        return triggers.chain_to(key, after, self._find)

    def checked(self, home: Home) -> list[Job]:
        """The agent's jobs. One that follows an unknown job, or itself, is broken."""
        return [self._check(job) if job.settings.after and not job.error else job for job in self._jobs(home)]

    def _check(self, job: Job) -> Job:
        try:
            self.to(job.key, job.settings.after)
        except UserError as error:
            problem = FileError(job.path, str(error), line_of("after", job.text))
            return structs.replace(job, schedule=None, error=encodable(str(problem)))
        return job

    def _find(self, key: JobKey) -> tuple[JobKey, str]:
        jobs = self._jobs(agent := self._agent(key[0]))
        for job in jobs:
            if job.name.lower() == key[1].lower():
                return job.key, job.settings.after
        hint = did_you_mean(key[1], [job.name for job in jobs])
        raise UserError(f"{agent.name} has no job named '{key[1]}' to run after.{hint}")


def find_job(home: Home, config: Config, name: str) -> Job:
    """The job of that name or, failing that, in the file of that name."""
    jobs = load_jobs(home, config)
    exact = [job for job in jobs if job.name == name]
    loose = [job for job in jobs if name.lower() in map(str.lower, (job.name, job.path.stem, job.path.name))]
    if exact or loose:
        return (exact or loose)[0]
    hint = did_you_mean(name, [job.name for job in jobs])
    raise NoSuchJob(
        f"{home.name} has no job named '{one_line(name)}'.{hint} `wildgecu cron ls --all` shows them all."
    )


def agent_flag(agent: str) -> str:
    """What a suggested command needs in order to reach that agent's jobs."""
    return "" if agent == MAIN else f" --agent {agent}"


def without_duplicates(jobs: list[Job]) -> list[Job]:
    """The jobs by name, with an error for each whose name is already taken.

    Of the files that claim one name, the file of that name keeps it, or else the first.
    """
    owners: dict[str, Job] = {}
    settled = []
    for job in sorted(jobs, key=lambda job: (job.path.stem != job.name, job.path.name)):
        owner = owners.setdefault(job.name.lower(), job)
        if owner is not job:
            problem = f"{job.path}: {owner.path.name} already has the name '{job.name}'. Change one `name`."
            job = structs.replace(job, name=encodable(job.path.stem), schedule=None, error=encodable(problem))
        settled.append(job)
    return sorted(settled, key=lambda job: job.name.lower())
