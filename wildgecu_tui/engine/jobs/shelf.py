"""The job files as they were last read, so that only a changed one is read again."""

from pathlib import Path

from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import Job, job_files, read_job, with_conflicts_named, without_duplicates


class JobCache:
    def __init__(self) -> None:
        self._read: dict[str, dict[Path, tuple[object, Job]]] = {}

    def jobs(self, home: Home, config: Config) -> list[Job]:
        """The same as `load_jobs`. It may run in a thread."""
        before, now = self._read.get(home.name, {}), {}
        for path in job_files(home):
            stamp, known = (_stamp(path), config.timezone), before.get(path)
            now[path] = known if known and known[0] == stamp else (stamp, read_job(home, config, path))
        self._read[home.name] = now
        return with_conflicts_named(home, without_duplicates([job for _, job in now.values()]))

    def forget(self, job: Job) -> None:
        self._read.get(job.home.name, {}).pop(job.path, None)


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
