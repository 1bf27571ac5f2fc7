"""Work that is left to run: many tasks, long turns and checkpoints."""

import asyncio
import subprocess
import threading
import time
from contextlib import closing, contextmanager

from benchmarks.lab import Row, at_most, resident_mib
from tests.support.chat import Wire
from tests.support.checkpoints import Recorded
from tests.support.model_server import call
from tests.support.waiting import wait_until
from wildgecu_tui.checkpoints.folders import Folders
from wildgecu_tui.home.config import Config
from wildgecu_tui.store.db import connect


@contextmanager
def answering(lab, respond):
    usual, lab.server.respond = lab.server.respond, respond
    try:
        yield
    finally:
        lab.server.respond = usual
        lab.server.requests.clear()


def add_tasks(home, db, number, status):
    """Hand that many to the agents in turn, and wait until each has the status."""

    def reached():
        return db.execute("SELECT count(*) FROM runs WHERE status = ?", (status,)).fetchone()[0]

    agents, before = home.agents()[1:], reached()
    with closing(Wire(home)) as wire:
        for each in range(number):
            assert wire.command("task-add", prompt=f"Task {each}", agent=agents[each % len(agents)].name)[
                "ok"
            ]
    for done in range(before + 1, before + number + 1):
        wait_until(lambda done=done: reached() >= done)


def many_tasks(lab):
    home, lock, calls = lab.home(agents=20), threading.Lock(), {"now": 0, "most": 0}

    def slowly(request):
        with lock:
            calls["now"] += 1
            calls["most"] = max(calls.values())
        time.sleep(0.2)
        with lock:
            calls["now"] -= 1
        return "Done." if request.results else call("list_dir")

    with answering(lab, slowly), lab.daemon(home), closing(connect(home)) as db:
        began = time.perf_counter()
        add_tasks(home, db, 200, "success")
        said = f"all done in {time.perf_counter() - began:.0f} s, at most {calls['most']} at a time"
    bound = Config().max_concurrent_jobs
    yield Row(
        "200 tasks at once, over 20 agents", said, goal=f"≤ {bound} at a time", met=calls["most"] <= bound
    )


def waiting_tasks(lab):
    home = lab.home(agents=20)
    asking = answering(lab, lambda _: call("ask_user", question="Which one?"))
    with asking, lab.daemon(home) as pid, closing(connect(home)) as db:
        add_tasks(home, db, 20, "waiting")  # the code that a task needs is loaded once
        before = resident_mib(pid)
        add_tasks(home, db, 1000, "waiting")
        added = resident_mib(pid) - before
    yield Row("1,000 waiting tasks add to the daemon", f"{added:.1f} MiB", goal="< 5 MiB", met=added < 5)


def long_turn(lab):
    home = lab.home(config="max_steps: 1000\nmodel_info: {lab/small: {context_window: 1000000}}\n")
    home.workspace.mkdir()
    for number in range(500):
        (home.workspace / f"{number}.txt").write_text(f"This is file {number}.\n")

    def turn(steps):
        def read_next(request):
            done = len(request["messages"]) // 2 - 1
            return "Done." if done == steps else call("read_file", path=f"{done}.txt")

        with answering(lab, read_next), closing(Wire(home)) as wire:
            wire.join(curate=False)
            began, serving = time.perf_counter(), time.process_time()
            assert len(wire.say("Read them all").of("tool_call")) == steps
            # The scripted server is in this process, and checks each whole request while the engine waits.
            return time.perf_counter() - began - (time.process_time() - serving)

    with lab.daemon(home):
        long, short = lab.medians(lambda: turn(500), lambda: turn(50), steady=True)
    yield at_most("a turn of 500 steps", long, "one of 50", short, 12)


def checkpoint(lab):
    home, project = lab.home(), lab.folder / "large-project"
    for number in range(20_000):
        file = project / f"package-{number // 500}" / f"module-{number // 25}" / f"file_{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"number = {number}\n" * 20)
    time.sleep(3)  # both git and a checkpoint read a file again if it is only just written
    git = ["git", "-C", project, "-c", "user.name=lab", "-c", "user.email=lab@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        subprocess.run([*git, "-c", "gc.auto=0", *arguments], check=True, capture_output=True)

    async def take(session):
        (project / "package-0/module-0/file_0.py").write_text(f"changed = {time.time()}\n")
        async with session.turn() as bracket:
            began = time.perf_counter()
            async with bracket():
                return time.perf_counter() - began

    with closing(connect(home)) as db, asyncio.Runner() as loop:
        session = Recorded(Folders(home, db), home, project)
        ours, status = lab.medians(lambda: loop.run(take(session)), lambda: lab.time([*git, "status"]))
    yield at_most("a checkpoint of 20,000 files, after the first", ours, "`git status`", status, 3)
