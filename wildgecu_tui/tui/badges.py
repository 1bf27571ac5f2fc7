"""The counts beside the Jobs and Inbox tabs."""

from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import job_files
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.inbox import counts


def jobs(home: Home, db: Database) -> str:
    return str(len(job_files(home)) or "")


def inbox(home: Home, db: Database) -> str:
    unread = sum(counts(db).values())
    return f"●{unread}" if unread else ""
