import json
import os
import time
from datetime import datetime

from tests.support.waiting import wait_until
from wildgecu_tui.home.config import Config
from wildgecu_tui.store import runs

CONFIG = Config()


def add_job(home, name, cron="@yearly", prompt="Report.", *, age=0, **keys):
    """Write a job file as an editor would, `age` seconds ago. `condition` stands for the key `if`."""
    lines = [f"{key.replace('condition', 'if')}: {json.dumps(value)}\n" for key, value in keys.items()]
    draft = home.crons / f".{name}.tmp"
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_text(f"---\ncron: '{cron}'\n{''.join(lines)}---\n{prompt}\n")
    os.utime(draft, (time.time() - age,) * 2)
    return draft.rename(home.crons / f"{name}.md")


def finished(db, count, job=None):
    """Wait until that many runs have ended, and give all that have, oldest first."""

    def ended():
        found = [run for run in reversed(runs.history(db, job=job)) if run.status != "running"]
        return found if len(found) >= count else None

    return wait_until(ended)


def times(found):
    """Each run's status, with the day and time for which it was scheduled."""
    return [(run.status, time.strftime("%d %H:%M", time.gmtime(run.scheduled_for))) for run in found]


class WallClock:
    """A wall clock that runs on from wherever it is set, while the monotonic one is left alone."""

    def __init__(self):
        self._real, self._offset = time.time, 0.0

    def now(self):
        return self._real() + self._offset

    def set(self, moment):
        self._offset = datetime.fromisoformat(moment).timestamp() - self._real()

    def jump(self, seconds):
        self._offset += seconds
