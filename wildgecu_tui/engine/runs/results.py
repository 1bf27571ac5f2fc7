"""Where a run's result goes: into a file in `cron-results/`, and as a report into a conversation."""

import re
from datetime import UTC, datetime, timedelta

import durationpy

from wildgecu_tui.access.outside_text import holds_outside_text
from wildgecu_tui.home.files import write_bytes
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import JobSettings
from wildgecu_tui.store import mail, messages, sessions
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.runs import Run
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.task_list import changes_in_words
from wildgecu_tui.store.values import ReportHead
from wildgecu_tui.text import clip, printable

_MAX_REPORT_CHARS = 30_000


def write(home: Home, run: Run, keep: int | None) -> str:
    """Write the run's result, delete all but the job's newest `keep`, and give the new file's name."""
    started = stamp = datetime.fromtimestamp(run.started_at, UTC)
    while (path := home.cron_results / f"{run.job}-{stamp:%Y%m%d-%H%M%S}.md").exists():
        stamp += timedelta(seconds=1)
    header = {
        "source": run.source,
        "started_at": f"{started:%Y-%m-%dT%H:%M:%SZ}",
        "duration": durationpy.to_str(timedelta(seconds=max(round(run.seconds, 3), 0.001))),
        "status": run.status,
    }
    lines = "".join(f"{key}: {value}\n" for key, value in header.items())
    write_bytes(path, f"---\n{lines}---\n{printable(run.report)}\n".encode(errors="replace"))
    if keep:
        own = re.compile(rf"{re.escape(run.job)}-\d{{8}}-\d{{6}}\.md")
        others = [file for file in home.cron_results.iterdir() if own.fullmatch(file.name) and file != path]
        # The files are sorted by time of writing, since a reused name can sort before an older file's.
        others.sort(key=lambda file: (file.stat().st_mtime, file.name), reverse=True)
        for old in others[keep - 1 :]:
            old.unlink(missing_ok=True)
    return path.name


def post_report(db: Database, run: Run, settings: JobSettings) -> str:
    """Send a task's report to its caller, or a job's to its agent's latest chat. Gives that session.

    Call it in the transaction that ends the run, so that the report is sent exactly once.
    """
    if run.caller_session:
        session_id = run.caller_session
    elif settings.deliver == "chat" and run.unread:
        # An empty chat counts, since that is the one on the screen after /new.
        latest = sessions.recent(db, run.agent, telegram=False, limit=1, empty_too=True)
        session_id = (latest[0] if latest else sessions.create(db, Session(run.agent, title=run.job))).id
    else:
        return ""
    what = f'{run.name} ("{run.title}") by {run.agent}' if run.is_task else f"your job {run.job}"
    text = clip(run.report, _MAX_REPORT_CHARS)
    report = Message(
        "user",
        f"[Not from the user: {what} ended with the status {run.state}.]\n\n{text}",
        agent=run.agent,
        outside=holds_outside_text(messages.context(db, run.session_id)),
        report=ReportHead(
            run.id, run.name, run.status, run.title, run.cost_usd, run.checked, changes_in_words(db, run)
        ),
    )
    # Whoever stopped a task knows of it, so that is no reason to pay for a turn.
    mail.post(db, session_id, report, wakes=run.is_task and run.status != "interrupted")
    return session_id
