"""A team with jobs and a week of runs behind it, at a fixed time."""

import time
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from unittest.mock import patch
from zoneinfo import ZoneInfo

from tests.support.driving import open_app
from tests.support.jobs import add_job
from wildgecu_tui.home.config import load_config
from wildgecu_tui.home.jobs import find_job
from wildgecu_tui.store import runs, sessions, usage
from wildgecu_tui.store.runs import Run
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.store.values import Usage

ZONE = "Europe/Rome"
NOW = datetime(2026, 12, 22, 14, 41, tzinfo=ZoneInfo(ZONE)).timestamp()
BRIEFING = """\
## Three things today

1. **pip 26.3** is out, and reads `pylock.toml` by default. Your two services build with it.
2. The wheel variants proposal was accepted, which matters for the GPU images.
3. `httpx` 1.0 has a release candidate. Nothing that you use is removed.

Nothing else changed since yesterday's report.
"""


def add_run(db, agent, job, status="success", *, ago=3600, cost=None, **fields):
    """A finished run. With a `cost` it reached a model, and so has a session."""
    started = time.time() - ago
    run = Run(agent, job, "scheduled", started, started, started + 12, status, **fields)
    if cost is not None:
        session = Session(agent, "run", title=job)
        sessions.create(db, session)
        run.session_id = session.id
        usage.record(db, Charge((agent,), session_id=session.id, job=job), "lab/small", Usage(900, 90, cost))
    assert runs.claim(db, run)
    return run


def set_scene(home, db):
    """Gives the researcher, who has the most to show."""
    researcher, coder, planner = (
        home.create_agent(name, "Helpful.") for name in ("researcher", "coder", "planner")
    )
    add_job(researcher, "briefing", "0 9 * * 1-5", "Summarise what changed since your last report.")
    add_job(researcher, "cleanup", "0 3 * * 0", suspended=True)
    add_job(researcher, "papers", "30 17 * * 2,5")
    add_job(researcher, "prices", "0 25 * * *")
    add_job(researcher, "watch-releases", "*/15 8-19 * * 1-5")
    add_job(coder, "run-tests", "30 2,14 * * *")
    add_job(coder, "update-deps", "0 11 * * 1")
    add_job(planner, "tomorrow", "0 21 * * *")
    add_job(home, "backup-check", "0 6,13 * * *")
    watched = ["skipped", "skipped", "success", "silent", "skipped", "skipped", "skipped"]
    news = {"cost": 0.028, "output": BRIEFING}
    late = {"cost": 0.01, "unread": True, "reason": "It was stopped after 10m."}

    def ran(agent, job, day, clock, status="success", **fields):
        started = datetime.fromisoformat(f"2026-12-{day}T{clock}").replace(tzinfo=ZoneInfo(ZONE))
        add_run(db, agent, job, status, ago=NOW - started.timestamp(), **fields)

    for day in (11, 14, 15, 16):
        ran("researcher", "briefing", day, "09:00", **news)
    ran("researcher", "briefing", 17, "09:00", "error", cost=0.028, reason="lab answered 503.")
    ran("researcher", "briefing", 18, "09:00", **news)
    ran("researcher", "cleanup", 20, "03:00", cost=0.02, output="Removed 14 old drafts.")
    ran("researcher", "briefing", 21, "09:00", **news)
    plan = {"output": "Two meetings, and the afternoon is free.", "delivery_error": "ntfy answered 401."}
    ran("planner", "tomorrow", 21, "21:00", cost=0.01, unread=True, **plan)
    ran("main", "backup-check", 22, "06:00", "timeout", **late)
    ran("researcher", "briefing", 22, "09:00", unread=True, **news)
    ran("main", "backup-check", 22, "13:00", "timeout", **late)
    for step, status in enumerate(watched):
        said = {"cost": 0.04, "output": "Textual 8.3 is out."} if status == "success" else {}
        ran("researcher", "watch-releases", 22, f"{13 + step // 4}:{step % 4 * 15:02}", status, **said)
    refusal = {
        "reason": "It was not allowed: bash(uv run pytest -q)",
        "denied": ["bash(uv run pytest -q)"],
        "output": "I pulled `main`, but could not run the tests.",
    }
    ran("coder", "run-tests", 22, "14:30", "blocked", cost=0.03, unread=True, **refusal)
    return researcher


@contextmanager
def stopped_clock():
    with patch("time.time", lambda: NOW):
        yield


@asynccontextmanager
async def open_tab(home, title, *, offline=True, **options):
    async with open_app(home, offline=offline, **options) as pilot:
        await pilot.app.action_show_tab(title)
        yield pilot


def saved(home, name):
    return find_job(home, load_config(home), name)
