import time
from datetime import datetime

import apscheduler.schedulers.base
import pytest

from wildgecu_tui.engine.runs import timetable, work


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


@pytest.fixture
def clock(monkeypatch):
    wall = WallClock()

    class Datetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.fromtimestamp(wall.now(), tz)

    monkeypatch.setattr(time, "time", wall.now)
    monkeypatch.setattr(apscheduler.schedulers.base, "datetime", Datetime)
    monkeypatch.setattr(timetable, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(work, "NETWORK_PAUSES", (0.02,))
    wall.set("2027-01-04T12:00:00Z")
    return wall
