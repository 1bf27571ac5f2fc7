"""The counts beside the Jobs, Inbox and Tasks tabs."""

from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import job_files
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.inbox import counts
from wildgecu_tui.store.task_list import open_counts


def jobs(home: Home, db: Database) -> str:
    return str(len(job_files(home)) or "")


def inbox(home: Home, db: Database) -> str:
    unread = sum(counts(db).values())
    return f"●{unread}" if unread else ""


def tasks(home: Home, db: Database) -> str:
    by_status = open_counts(db)
    return f"!{by_status['waiting']}" if "waiting" in by_status else str(by_status.get("running", ""))
