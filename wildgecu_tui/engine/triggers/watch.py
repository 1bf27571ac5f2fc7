"""A job's `watch`: turns the files that have appeared or changed into one event.

It compares the folder with what state.db has seen, and does not rely on the system's notifications. So it
needs no special case for downtime, a network drive, or a folder that is removed and made again.
"""

import asyncio
import time
from functools import partial

from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.runs import briefing
from wildgecu_tui.engine.runs.scheduler import Scheduler
from wildgecu_tui.engine.storage import in_thread
from wildgecu_tui.engine.triggers.own_writes import Writer, writers
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.file_pattern import FileStamp, parse_pattern
from wildgecu_tui.home.home import Home
from wildgecu_tui.store import job_events, job_triggers, runs
from wildgecu_tui.store.db import transaction
from wildgecu_tui.store.job_triggers import Trigger

LOOK_SECONDS = 0.5
QUIET_SECONDS = 2.0  # A burst of changes is over once all its files have stayed the same for this long.
# After this long, the files that have settled go ahead without those that are still changing.
LONGEST_BURST_SECONDS = 30.0
MAX_FILES = 1_000  # for one run; the others are kept for the next
MAX_DOUBTFUL_RUNS = 3
_MAY_BE_A_LOOP = (
    "Watched files keep changing while this job's commands run, so it may be setting itself off. They wait "
    "until another file arrives. Have the job write to another folder, or narrow `watch`."
)


class FileWatch:
    def __init__(self, engine: Engine, trigger: Trigger) -> None:
        self.problem = ""
        self._engine, self._trigger = engine, trigger
        self._seen = job_triggers.seen_files(engine.db, trigger)
        self._changed: dict[str, tuple[FileStamp, float]] = {}  # by path, with when it was first seen so
        self._burst_began = 0.0
        self._doubtful_runs = 0  # in a row, set off only by files that the run before may have written

    def pause(self, took: float, watches: int) -> float:
        """The seconds until the next look.

        Large or many folders are looked at less often, to spare the CPU.
        """
        if self._changed and not self.problem:
            return max(LOOK_SECONDS, took)
        return min(max(2 * LOOK_SECONDS, 100 * took, watches / 10), 30)

    async def look(self) -> bool:
        """Look at the watched files. True if an event has been stored."""
        began = time.time()
        try:
            found = await asyncio.to_thread(self._matches)
        except UserError as error:
            self.problem = str(error)
            return False
        if not job_triggers.exists(self._engine.db, self._trigger):  # the job has just been changed
            return False
        self._note(found)
        if self.problem != _MAY_BE_A_LOOP or not self._changed:
            self.problem = ""
        if not (still := self._settled()) or self._is_busy(began):
            return False
        if not (job := self._engine.service(Scheduler).job(self._trigger.key)):
            return False
        by = await in_thread(self._engine.home, partial(writers, job=job, files=still))
        return not self._is_busy(began) and self._take(still, by)

    def _matches(self) -> dict[str, FileStamp]:
        workdir, _, pattern = self._trigger.definition.rpartition("\n")
        return parse_pattern(pattern, Home(self._engine.home.root, self._trigger.agent), workdir).matches()

    def _note(self, found: dict[str, FileStamp]) -> None:
        db, trigger, now = self._engine.db, self._trigger, time.monotonic()
        if trigger.position is None:
            old = {path: stamp.version for path, stamp in found.items() if stamp.touched <= trigger.since}
            with transaction(db):
                job_triggers.see_files(db, trigger, old)
                job_triggers.move_on(db, trigger, 0)
            self._seen, trigger.position = old, 0
        if gone := self._seen.keys() - found.keys():
            job_triggers.see_files(db, trigger, {}, gone)
            self._seen = {path: version for path, version in self._seen.items() if path in found}
        before = self._changed
        self._burst_began = self._burst_began if before else now
        self._changed = {
            path: before[path] if path in before and before[path][0] == stamp else (stamp, now)
            for path, stamp in found.items()
            if self._seen.get(path) != stamp.version
        }

    def _settled(self) -> dict[str, FileStamp]:
        now = time.monotonic()
        still = {path: stamp for path, (stamp, at) in self._changed.items() if now - at >= QUIET_SECONDS}
        over = len(still) == len(self._changed) or now - self._burst_began >= LONGEST_BURST_SECONDS
        return still if over else {}

    def _is_busy(self, since: float) -> bool:
        """Whether the job has an open run. Changes wait for its end, when it is known which were its own."""
        db, key = self._engine.db, self._trigger.key
        waiting = job_events.oldest(db, key, "watch")
        return bool(waiting or runs.job_is_open(db, *key) or runs.ended_since(db, *key, since))

    def _take(self, still: dict[str, FileStamp], by: dict[str, Writer]) -> bool:
        db = self._engine.db
        new = sorted(path for path in still if by[path] != "run")[:MAX_FILES]
        doubtful = bool(new) and all(by[path] == "either" for path in new)
        if doubtful and self._doubtful_runs >= MAX_DOUBTFUL_RUNS:
            self.problem, new = _MAY_BE_A_LOOP, []
        taken = {path: still[path].version for path in (*new, *(path for path in by if by[path] == "run"))}
        if not taken:
            return False
        with transaction(db):
            job_triggers.see_files(db, self._trigger, taken)
            if new:
                job_events.add(db, self._trigger.key, briefing.of_files(new))
        self._seen |= taken
        self._changed = {path: change for path, change in self._changed.items() if path not in taken}
        self._burst_began = time.monotonic()
        if new:
            self._doubtful_runs, self.problem = self._doubtful_runs + 1 if doubtful else 0, ""
        return bool(new)
