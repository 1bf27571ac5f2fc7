"""Kills the engine, fills its disk and locks its database, and then counts what went wrong."""

import argparse
import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

import psutil

from benchmarks.lab import Lab, resident_mib, run_isolated
from benchmarks.soak.users import HOOK_SECRET, LASTING, Editor, FlakyModel, Sender, Talker, Tasker
from tests.support.chat import Wire
from tests.support.model_server import ModelServer
from wildgecu_tui.home.env import save_secret
from wildgecu_tui.home.files import write_text
from wildgecu_tui.store.db import connect

AGENTS = 5
JOB_SECONDS = 5
FIRST_BACKOFF_SECONDS = 30
MAX_GROWTH_MIB = 5
KILLS_PER_SPELL = 20
HOOK_PORT = 8377  # nothing else is in this network namespace
STORAGE_TROUBLES = ("disk is full", "No space left", "disk I/O", "locked", "Check the disk")


@contextmanager
def full_disk(home):
    ballast = home.root.with_name("ballast")
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))
    try:
        yield
    finally:
        ballast.unlink()


@contextmanager
def locked_database(home):
    with closing(sqlite3.connect(home.db_file, timeout=60, isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


def kill_again_and_again(lab, home, chance, kills):
    """Before every twentieth kill comes a spell of trouble. Half of those kills fall inside it."""
    for number in range(1, kills + 1):
        lab.time(lab.command(home, "start"))
        engine = psutil.Process(int(home.pid_file.read_text()))
        time.sleep(chance.uniform(0.05, 1.5))
        with_spell, spell = number % KILLS_PER_SPELL == 0, chance.choice([full_disk, locked_database])
        with spell(home) if with_spell else nullcontext():
            time.sleep(with_spell * chance.uniform(1, 7))
            if not (outlives := with_spell and chance.random() < 0.5):
                engine.send_signal(signal.SIGKILL)
        if outlives:
            time.sleep(2)
            engine.send_signal(signal.SIGKILL)
        while home.engine_pid() is not None:
            time.sleep(0.01)
        if number % 100 == 0:
            print(f"{number} kills", file=sys.stderr, flush=True)


def drain(home, db, tasker):
    """Answer what waits, until no task and no event is left. Gives how many never ended."""
    left = (
        "SELECT (SELECT count(*) FROM runs WHERE status IN ('running', 'waiting'))"
        " + (SELECT count(*) FROM job_events WHERE run_id IS NULL) + (SELECT count(*) FROM mail)"
    )
    deadline = time.monotonic() + 300
    with closing(Wire(home)) as wire:
        while (number := db.execute(left).fetchone()[0]) and time.monotonic() < deadline:
            tasker.answer(wire)
            time.sleep(0.2)
    return number


def resumes(home, session_id):
    with closing(Wire(home)) as wire:
        return wire.join(session_id, curate=False).say("Still there?").end["status"] == "success"


def uncovered(db):
    """Scheduled times that have no run, that no later run stands for, and that no back-off passed over."""
    missing, due, failures = 0, {}, Counter()
    for agent, moment, status, reason in db.execute(
        "SELECT agent, scheduled_for, status, reason FROM runs WHERE job = 'tick' ORDER BY scheduled_for"
    ):
        if "stands for every time" not in reason:
            missing += max(0, round((moment - due.get(agent, moment)) / JOB_SECONDS))
        if status in ("error", "success"):
            failures[agent] = failures[agent] + 1 if status == "error" else 0
        backs_off = status == "error" and failures[agent] > 1
        wait = FIRST_BACKOFF_SECONDS * 2 ** (failures[agent] - 2) if backs_off else JOB_SECONDS
        due[agent] = max(due.get(agent, 0), moment + wait)
    return missing


def run_twice(db):
    """A run that reached the model has a session, so a second execution would be a session too many."""
    extra = db.execute(
        "SELECT count(*) FROM sessions WHERE kind = 'run' AND id NOT IN (SELECT session_id FROM runs)"
        " AND id IN (SELECT session_id FROM messages)"
    ).fetchone()[0]
    claims = [
        tuple(row) for row in db.execute("SELECT agent, round(scheduled_for) FROM runs WHERE job = 'tick'")
    ]
    return extra + len(claims) - len(set(claims))


def unexpected_errors(home):
    """Those of the log that do not name the full disk or the lock."""
    lines = (line for log in home.root.glob("wildgecu.log*") for line in log.read_text().splitlines())
    errors = [it for it in lines if '"ERROR"' in it and not any(words in it for words in STORAGE_TROUBLES)]
    for line in errors[:5]:
        print(line, file=sys.stderr)
    return len(errors)


def left_behind(home):
    """Every process of the soak has the scratch folder as its HOME."""

    def is_ours(process):
        words = " ".join(process.info["cmdline"] or ())
        return (process.info["environ"] or {}).get("HOME") == str(home.root.parent) or LASTING in words

    time.sleep(3)
    left = list(filter(is_ours, psutil.process_iter(["cmdline", "environ"])))
    for process in left:
        print("Left behind:", process.pid, *process.info["cmdline"], file=sys.stderr)
    return len(left)


def furnish(lab):
    home = lab.home(agents=AGENTS, config=f"webhook_listen: 127.0.0.1:{HOOK_PORT}\n")
    for agent in home.agents()[1:]:
        write_text(agent.crons / "tick.md", f"---\ncron: '@every {JOB_SECONDS}s'\nkeep: 5\n---\nTick.\n")
    write_text(home.crons / "hook.md", "---\nwebhook: env(HOOK)\nkeep: 5\n---\nHook.\n")
    save_secret(home, "HOOK", HOOK_SECRET)
    return home


def soak(lab, outside, options):
    home, stop, ledger = furnish(lab), threading.Event(), outside / "ledger"
    lab.server.respond = model = FlakyModel(options.seed, lab.server, ledger)
    tasker, sender = Tasker(home, stop, ledger), Sender(home, stop, HOOK_PORT)
    talkers = [
        *(Talker(home, stop, "Prompt", agent=agent.name) for agent in home.agents()[3:]),
        Talker(home, stop, "Delegate"),
        Editor(home, stop, outside / "project", yes=True),
        Editor(home, stop, outside / "confined-project", permission_mode="auto"),
    ]
    users = [*talkers, tasker, sender]
    for user in users:
        user.start()
    try:
        kill_again_and_again(lab, home, model.random, options.kills)
        with lab.daemon(home) as pid:
            time.sleep(options.calm_seconds / 3)
            early = resident_mib(pid)
            time.sleep(options.calm_seconds * 2 / 3)
            late = resident_mib(pid)
            stop.set()
            for user in users:
                user.join()
            model.failing, db = False, connect(home)
            faults = Counter({"runs, events or reports left open": drain(home, db, tasker)})
            for user in users:
                faults.update(user.faults(db))
            chats = db.execute("SELECT id FROM sessions WHERE kind != 'run'").fetchall()
            faults["chats that did not resume"] = sum(not resumes(home, chat) for (chat,) in chats)
    finally:
        stop.set()

    done = {
        "kills": options.kills,
        "spells": options.kills // KILLS_PER_SPELL,
        "prompts": sum(len(talker.prompts) for talker in talkers),
        "replies": sum(len(talker.replies) for talker in talkers),
        "chats": len(chats),
        "tasks": len(tasker.added),
        "answers": tasker.answered.total(),
        "delegated": len(tasker.delegated),
        "webhooks": len(set(sender.accepted)),
        "checkpoints": db.execute("SELECT count(*) FROM checkpoints").fetchone()[0],
        "told of no undo": talkers[-1].unrecorded,
        "runs": Counter(row[0] for row in db.execute("SELECT status FROM runs")),
        "MiB under load": [round(early, 1), round(late, 1)],
    }
    print(json.dumps(done))
    return dict(faults) | {
        "scheduled times run twice": run_twice(db),
        "scheduled times unaccounted for": uncovered(db),
        "processes left behind": left_behind(home),
        "requests that a strict provider would refuse": len(lab.server.rejected),
        "errors in the log": unexpected_errors(home),
        "database faults": int(db.execute("PRAGMA integrity_check").fetchone()[0] != "ok"),
        f"memory grew by over {MAX_GROWTH_MIB} MiB": int(late - early > MAX_GROWTH_MIB),
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--calm-seconds", type=int, default=90, help="the last stretch, with no kill")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy the home and the project there")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:
        run_isolated("benchmarks.soak")
    with tempfile.TemporaryDirectory() as folder, closing(ModelServer()) as server:
        (disk := Path(folder, "disk")).mkdir()  # a small one of its own, which can be filled
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "soak", disk], check=True)
        try:
            faults = soak(Lab(disk, server, 0), Path(folder), options)
        finally:
            if options.keep:
                subprocess.run(["cp", "-a", f"{folder}{os.sep}.", options.keep], check=True)
            subprocess.run(["umount", "--lazy", disk], check=True)
    for name, number in faults.items():
        print(f"{number:>6}  {name}")
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
