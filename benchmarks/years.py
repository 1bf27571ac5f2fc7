"""Every listing and tab with 100,000 runs, beside the same agents and jobs with none."""

import time
from contextlib import closing
from functools import partial

from benchmarks.lab import at_most
from benchmarks.terminal import Terminal
from wildgecu_tui.store import messages, runs, sessions, usage
from wildgecu_tui.store.db import connect, transaction
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.runs import Run
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.store.values import Usage

RUNS = 100_000
_GOAL = 1.5
_LISTINGS = (
    "inbox",
    "cron ls --all",
    "cron runs --all",
    "cron runs --agent agent-0",
    "task ls",
    "session ls --all",
    "session ls --all --runs",
    "usage",
    "agent list",
)
# Each tab's key, and words that show once it has loaded: without the runs, and with them.
_TABS = {
    "Jobs": ("\x1bOR", "job-2", "job-2"),
    "Identity": ("\x1bOS", "Soul of", "Soul of"),
    "Inbox": ("\x1b[15~", "Nothing", "Report"),
    "Usage": ("\x1b[17~", "No model", "job-"),
}


def add_runs(home, count):
    """One a minute, and none read, which is the hard case. Each has its session and its spending."""
    now = time.time()
    with closing(connect(home)) as db, transaction(db):
        for number in range(count):
            agent, at, is_task = f"agent-{number % 3}", now - 60 * (count - number), number % 20 == 1
            job, text = (
                runs.TASK if is_task else f"job-{number // 3 % 3}",
                f"Report {number}. " + "All well. " * 40,
            )
            session = sessions.create(db, Session(agent, "run", title=job, created_at=at))
            messages.append(db, session.id, Message("user", "Report.", created_at=at))
            messages.append(db, session.id, Message("assistant", text, created_at=at))
            status = "error" if number % 7 == 0 else "success"
            run = Run(
                agent, job, "task" if is_task else "scheduled", at, at, at + 2, status, True, session.id
            )
            run.output = text
            runs.claim(db, run)
            charge = Charge((agent,), session_id=session.id, turn=session.id, job=job)
            row = usage.record(db, charge, "lab/small", Usage(900, 100, 0.001))
            db.execute("UPDATE usage SET at = ? WHERE id = ?", (at, row))


def _tab(lab, home, key, shown):
    with Terminal(lab.command(home, "--agent", "agent-0"), lab.env) as terminal:
        terminal.until("essage agent-0")
        time.sleep(1)  # the counts beside the tabs load after the prompt
        terminal.type(key)
        return terminal.until(shown)


def _launch(lab, home):
    with Terminal(lab.command(home), lab.env) as terminal:
        return terminal.until("essage main")


def years_of_use(lab):
    empty, used = lab.home(agents=3, jobs_each=3), lab.home(agents=3, jobs_each=3)
    add_runs(used, RUNS)

    def row(work, without, with_runs):
        before, after = lab.medians(without, with_runs, steady=True)
        return at_most(f"{work}, with {RUNS:,} runs", after, "with none", before, _GOAL)

    for words in _LISTINGS:
        yield row(f"`{words}`", *(partial(lab.time, lab.command(it, *words.split())) for it in (empty, used)))
    with lab.daemon(empty), lab.daemon(used):
        yield row("launch", partial(_launch, lab, empty), partial(_launch, lab, used))
        for title, (key, bare, full) in _TABS.items():
            yield row(
                f"the {title} tab", partial(_tab, lab, empty, key, bare), partial(_tab, lab, used, key, full)
            )
