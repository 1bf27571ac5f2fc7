"""Making, changing and removing jobs, from any front end.

Each change is noted in state.db too. Otherwise an engine that was down while a job was suspended and
resumed would see no difference, and catch up on the pause.
"""

import time

from msgspec import structs

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env, triggers
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.files import FileError, read_text, taking_turns, write_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import Job, JobSettings, parse_job, read_job
from wildgecu_tui.home.jobs import agent_flag, find_job, job_files, load_jobs
from wildgecu_tui.home.schedule import MANUAL, anchored, parse_schedule, user_zone
from wildgecu_tui.store import inbox, job_events, job_progress
from wildgecu_tui.store.db import Database, transaction
from wildgecu_tui.store.runs import Run


def check_free(home: Home, config: Config, name: str, own: Job | None = None) -> None:
    """Refuse a name that a job other than `own` has, or whose file is taken."""
    for job in load_jobs(home, config):
        if name.lower() in (job.name.lower(), job.path.stem.lower()) and (not own or job.path != own.path):
            raise UserError(f"{home.name} already has a job named '{job.name}'. Choose another name.")


def create(db: Database, home: Home, config: Config, settings: JobSettings, prompt: str) -> Job:
    """A new job. One that names no zone is given the user's."""
    from wildgecu_tui.home.jobs_edit import check_settings, check_triggers, job_text

    settings = _anchored(with_zone(settings, config), config)
    check_settings(settings, prompt, config)
    check_triggers(home, config, settings)
    check_free(home, config, settings.name)
    path = home.crons / f"{settings.name}.md"
    text = job_text("", path, settings, prompt)
    _check_sound(parse_job(home, config, path, text))
    home.create()
    _provide_secret(home, settings)
    with taking_turns(home.crons):
        if any(file.name.lower() == path.name.lower() for file in job_files(home)):
            check_free(home, config, settings.name)  # another process has just taken the name
        job_events.drop_queued(db, (home.name, settings.name))
        job_progress.forget(db, home.name, settings.name)
        write_text(path, text)
    return _noted(db, read_job(home, config, path))


def with_zone(settings: JobSettings, config: Config) -> JobSettings:
    zone = parse_schedule(settings.cron or MANUAL, settings.timezone or user_zone(config)).zone
    return structs.replace(settings, timezone=zone.key)


def save(db: Database, job: Job, config: Config, settings: JobSettings, prompt: str) -> Job:
    """Make the job's file say this, whatever it says now. With a new name, its history follows it."""
    from wildgecu_tui.home.jobs_edit import check_settings, check_triggers

    settings = _anchored(settings, config)
    check_settings(settings, prompt, config, job.settings)
    check_triggers(job.home, config, settings)
    if settings.webhook != job.settings.webhook:
        _provide_secret(job.home, settings)
    if settings.name == job.name:
        return _rewrite(db, job, config, settings, prompt)
    check_free(job.home, config, settings.name, job)
    following = followers(job.home, config, job.name)
    _rewrite(db, job, config, settings, prompt)
    path = job.path.rename(job.path.with_name(f"{settings.name}.md"))
    with transaction(db):
        for table in ("job_progress", "job_triggers", "job_events", "runs"):
            db.execute(
                f"UPDATE OR REPLACE {table} SET job = ? WHERE agent = ? AND job = ?",
                (settings.name, *job.key),
            )
        db.execute(  # as far back as the job's cost is shown
            "UPDATE usage SET job = ? WHERE instr(payers, ' ' || ? || ' ') = 1 AND job = ? AND at > ?",
            (settings.name, *job.key, time.time() - 31 * 86400),
        )
    for other in following:
        after = triggers.job_label((job.home.name, settings.name), other.home.name)
        _rewrite(db, other, config, structs.replace(other.settings, after=after), other.prompt)
    return _noted(db, read_job(job.home, config, path))


def followers(home: Home, config: Config, name: str) -> list[Job]:
    """The jobs, of any agent, that run after this one."""

    def follows(job: Job) -> bool:
        earlier = triggers.parse_after(job.settings.after, job.home.name)
        return triggers.folded(earlier) == triggers.folded((home.name, name))

    jobs = (job for agent in home.agents() for job in load_jobs(agent, config))
    return [job for job in jobs if job.settings.after and not job.error and follows(job)]


def set_suspended(db: Database, job: Job, config: Config, suspended: bool) -> Job:
    job = _fresh(job, config)
    return _rewrite(db, job, config, structs.replace(job.settings, suspended=suspended), job.prompt)


def allow_denied(db: Database, home: Home, config: Config, run: Run) -> Job:
    """Add the rules that a blocked run lacked to its job's `allow`, and mark the run read."""
    if not run.denied:
        raise UserError(
            f"Run {run.id} had no call denied, so there is nothing to allow. "
            f"`wildgecu cron test {run.job}{agent_flag(run.agent)}` runs the job again."
        )
    job = find_job(home.agent(run.agent), config, run.job)
    allow = list(dict.fromkeys([*job.settings.allow, *run.denied]))
    job = _rewrite(db, job, config, structs.replace(job.settings, allow=allow), job.prompt)
    inbox.mark_read(db, run)
    return job


def remove(db: Database, job: Job) -> None:
    """Delete the job's file. Its results and runs stay."""
    try:
        job.path.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(job.path, f"cannot be removed ({error.strerror}).") from error
    job_events.drop_queued(db, job.key)
    job_progress.forget(db, *job.key)


def _provide_secret(home: Home, settings: JobSettings) -> None:
    """A webhook whose variable is not set gets a random secret, in `.env`."""
    if settings.webhook and (name := triggers.secret_variable(settings.webhook)) not in env.variables(home):
        env.save_secret(home, name, triggers.new_secret())


def _anchored(settings: JobSettings, config: Config) -> JobSettings:
    return structs.replace(settings, cron=anchored(settings.cron, settings.timezone or config.timezone))


def _fresh(job: Job, config: Config) -> Job:
    if not job.path.exists():
        raise FileError(job.path, "this job has been removed.")
    return read_job(job.home, config, job.path)


def _rewrite(db: Database, job: Job, config: Config, settings: JobSettings, prompt: str) -> Job:
    from wildgecu_tui.home.jobs_edit import job_text

    before = read_text(job.path, newline="")
    text = job_text(before, job.path, settings, prompt)
    # The job is noted first, or this edit would look like the making of a job that no engine has seen.
    job_progress.note(db, job)
    if not job.error:  # a broken job can still be suspended
        _check_sound(parse_job(job.home, config, job.path, text))
    if text != before:
        write_text(job.path, text)
    return _noted(db, read_job(job.home, config, job.path))


def _check_sound(job: Job) -> None:
    if job.error:
        raise UserError(f"{job.error} Nothing was written.")


def _noted(db: Database, job: Job) -> Job:
    job_progress.note(db, job)
    return job
