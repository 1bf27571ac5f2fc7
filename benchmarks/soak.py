"""`python -m benchmarks.soak`: agents chat and run jobs on a flaky server, while the engine is killed."""

import argparse
import os
import random
import re
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from benchmarks.lab import Lab, resident_mib
from tests.support.chat import Wire
from tests.support.model_server import ModelServer, Reply, call
from wildgecu_tui.store import messages
from wildgecu_tui.store.db import connect

AGENTS = 20
JOB_SECONDS = 5
FIRST_BACKOFF_SECONDS = 30
MAX_GROWTH_MIB = 5


class Flaky:
    """Fails one call in five, in one of three ways. Half of the other prompts get tool calls first."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.failing = True

    def __call__(self, request):
        if self.failing and self.random.random() < 0.2:
            cut = Reply("This is cut off", [call("list_dir", path=".")], cut_after=self.random.randrange(4))
            return self.random.choice([Reply("broken", status=500), Reply("slow down", status=429), cut])
        if not request.results and self.random.random() < 0.5:
            return Reply(calls=[call("get_current_time"), call("list_dir")])
        return "A reply of some length. " * 10


class Talker(threading.Thread):
    """One agent's user, who starts a session every ten prompts, and notes what was acknowledged."""

    def __init__(self, home, agent, stop):
        super().__init__()
        self.home, self.agent, self.stop = home, agent, stop
        self.prompts, self.replies = [], []  # each with its session
        self._numbers, self._session_id = count(), None

    def run(self):
        while not self.stop.is_set():
            with suppress(OSError, ValueError), closing(Wire(self.home)) as wire:  # ValueError: half a line
                self._talk(wire)
            time.sleep(0.2)

    def _talk(self, wire):
        while not self.stop.is_set():
            wire.join(self._session_id, agent=self.agent)
            self._session_id = wire.session_id
            number = next(self._numbers)
            wire.tell(prompt := f"Prompt {number} to {self.agent}")
            if wire.read_until("turn.started", "error").end["type"] == "turn.started":
                self.prompts.append((wire.session_id, prompt))
                if (end := wire.finish().end)["type"] == "done":
                    self.replies.append((wire.session_id, end["content"]))
            if number % 10 == 9:
                wire.send(type="session.close", session_id=wire.session_id)
                self._session_id = None
            time.sleep(0.5)


def lost(db, acknowledged):
    sessions = {session_id for session_id, _ in acknowledged}
    stored = Counter(
        (session_id, m.content) for session_id in sessions for m in messages.after(db, session_id)
    )
    return (Counter(acknowledged) - stored).total()


def resumes(home, session_id):
    with closing(Wire(home)) as wire:
        return wire.join(session_id, curate=False).say("Still there?").end["status"] == "success"


def uncovered(db):
    """Scheduled times that have no run, that no later run stands for, and that no back-off passed over."""
    missing, due, failures = 0, {}, Counter()
    for agent, moment, status, reason in db.execute(
        "SELECT agent, scheduled_for, status, reason FROM runs ORDER BY scheduled_for"
    ):
        if "stands for every time" not in reason:
            missing += max(0, round((moment - due.get(agent, moment)) / JOB_SECONDS))
        if status in ("error", "success"):
            failures[agent] = failures[agent] + 1 if status == "error" else 0
        backs_off = status == "error" and failures[agent] > 1
        wait = FIRST_BACKOFF_SECONDS * 2 ** (failures[agent] - 2) if backs_off else JOB_SECONDS
        due[agent] = max(due.get(agent, 0), moment + wait)
    return missing


def soak(lab, flaky, kills, calm_seconds):
    home, stop = lab.home(agents=AGENTS), threading.Event()
    for agent in home.agents()[1:]:
        (agent.crons / "tick.md").write_text(f"---\ncron: '@every {JOB_SECONDS}s'\n---\nTick.\n")
    talkers = [Talker(home, agent.name, stop) for agent in home.agents()[1:]]
    for talker in talkers:
        talker.start()
    try:
        for _ in range(kills):
            lab.time(lab.command(home, "start"))
            time.sleep(flaky.random.uniform(0.1, 4))
            os.kill(int(home.pid_file.read_text()), signal.SIGKILL)
        with lab.daemon(home) as pid:
            time.sleep(calm_seconds / 3)
            early = resident_mib(pid)
            time.sleep(calm_seconds * 2 / 3)
            late = resident_mib(pid)
            stop.set()
            for talker in talkers:
                talker.join()
            flaky.failing = False
            db = connect(home)
            used = [row[0] for row in db.execute("SELECT DISTINCT session_id FROM messages")]
            stuck = sum(not resumes(home, session_id) for session_id in used)
    finally:
        stop.set()

    prompts = [prompt for talker in talkers for prompt in talker.prompts]
    replies = [reply for talker in talkers for reply in talker.replies]
    statuses = Counter(row[0] for row in db.execute("SELECT status FROM runs"))
    # A run that reached the model has a session, so a second execution would be a session too many.
    extra = db.execute(
        "SELECT count(*) FROM sessions WHERE kind = 'run' AND id NOT IN (SELECT session_id FROM runs)"
        " AND id IN (SELECT session_id FROM messages)"
    ).fetchone()[0]
    claims = db.execute("SELECT agent, round(scheduled_for) FROM runs").fetchall()
    print(f"{kills} kills, {len(prompts):,} prompts, {len(replies):,} replies, runs: {dict(statuses)}")
    print(f"Memory under load: {early:.1f} MiB, and {late:.1f} MiB {calm_seconds * 2 / 3:.0f} s later")
    return {
        "acknowledged prompts lost": lost(db, prompts),
        "finished replies lost": lost(db, replies),
        "scheduled times run twice": extra + len(claims) - len({tuple(claim) for claim in claims}),
        "scheduled times unaccounted for": uncovered(db),
        "runs left open": statuses["running"],
        f"of {len(used):,} sessions, those that did not resume": stuck,
        "requests that a strict provider would refuse": len(lab.server.rejected),
        "errors in the log": sum(
            len(re.findall('"level": "ERROR"', log.read_text())) for log in home.root.glob("wildgecu.log*")
        ),
        "database faults": int(db.execute("PRAGMA integrity_check").fetchone()[0] != "ok"),
        f"memory grew by over {MAX_GROWTH_MIB} MiB": int(late - early > MAX_GROWTH_MIB),
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--calm-seconds", type=int, default=90, help="the last stretch, with no kill")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(ModelServer()) as server:
        server.respond = flaky = Flaky(options.seed)
        faults = soak(Lab(Path(folder), server, 0), flaky, options.kills, options.calm_seconds)
    for name, number in faults.items():
        print(f"{number:>6}  {name}")
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
