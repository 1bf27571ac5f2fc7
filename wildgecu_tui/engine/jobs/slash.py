"""The answers to `/jobs`, `/tasks` and `/inbox` for clients without those screens, in Markdown."""

import time

from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.store import inbox, task_list
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.job_list import JobRow, job_rows, without_long_finished
from wildgecu_tui.store.runs import GLYPHS
from wildgecu_tui.text import one_line, span

_MOST_ITEMS = 20


def jobs_text(db: Database, home: Home, config: Config) -> str:
    lines = [_job_line(row) for row in without_long_finished(job_rows(db, [home], config))]
    return "\n".join(lines) or f"{home.name} has no jobs. Ask for one here, or run `wildgecu cron add`."


def inbox_text(db: Database) -> str:
    items, total = inbox.unread(db, limit=_MOST_ITEMS), sum(inbox.counts(db).values())
    if not items:
        return "Nothing is unread."
    more = f"And {total - len(items):,} more. " if total > len(items) else ""
    return "\n".join([*map(_inbox_line, items), "", f"{more}`wildgecu inbox show ID` shows one whole."])


def tasks_text(db: Database) -> str:
    lines = [
        f"- {GLYPHS[run.status]} **{run.id}** {_code(run.title or run.job)} {run.agent}: {run.state}"
        for run in task_list.listed(db, _MOST_ITEMS, jobs=True)[:_MOST_ITEMS]
    ]
    return "\n".join(lines) or "There are no tasks. Ask for one here, or run `wildgecu task add`."


def _job_line(row: JobRow) -> str:
    if row.job.error:
        return f"- {_code(row.job.name)} is broken: {_code(row.job.error)}"
    last = f" · last run: {row.recent[-1]}" if row.recent else ""
    return f"- {_code(row.job.name)} {row.when} · {row.next_in_words}{last}"


def _inbox_line(item: inbox.Item) -> str:
    run = item.run
    who, age = _code(f"{run.agent}/{run.name}"), span(time.time() - run.started_at)
    return f"- {GLYPHS[run.status]} **{run.id}** {who} {item.status}, {age} ago: {run.summary}"


def _code(text: str) -> str:
    return "`{}`".format(one_line(text, 300).replace("`", "'"))
