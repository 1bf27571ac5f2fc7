"""The answers, in Markdown, to the slash commands that only show something."""

import time

from wildgecu_tui.agent.state import session_state
from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.live import LiveSession
from wildgecu_tui.home.config import AgentConfig, Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import short_name
from wildgecu_tui.store import inbox, task_list, usage
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.job_list import JobRow, job_rows, without_long_finished
from wildgecu_tui.store.runs import GLYPHS
from wildgecu_tui.store.values import Todo
from wildgecu_tui.text import dollars, one_line, span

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


def todos_text(todos: list[Todo]) -> str:
    marks = {"pending": "○", "in_progress": "◐", "completed": "✓"}
    return "\n".join(f"- {marks[todo.status]} {todo.content}" for todo in todos) or "There are no todos."


def usage_text(db: Database, home: Home, config: Config, own: AgentConfig) -> str:
    lines = []
    for label, start in (("Today", usage.start_of("day")), ("This month", usage.start_of("month"))):
        spent, unpriced = usage.spent_since(db, start)
        more = " and calls of unknown price" if unpriced else ""
        lines.append(f"- {label}: {spent.tokens:,} tokens, {dollars(spent.cost_usd)}{more}")
    for limit in usage.limits(db, config.budget) + usage.limits(db, own.budget, home.name):
        lines.append(f"- `{limit.key}` of {limit.whose}: {limit.progress}")
    return "\n".join(lines)


async def status_text(engine: Engine, live: LiveSession, environ: dict[str, str] | None) -> str:
    state = await session_state(engine.runtime, live.home, live.session, environ)
    status, config = engine.status(), engine.runtime.settings.config(environ)
    facts = {
        "Agent": f"{live.home.name}, session `{live.session.id}`",
        "Folder": f"`{live.session.work_dir or live.home.workspace}`",
        "Primary": f"`{short_name(state.model) or 'none'}`, context {state.context_percent}% full",
        "Escalation": f"`{state.escalation or 'none'}`",
        "Engine": f"{status.mode} {status.version}, pid {status.pid}, up {span(status.uptime or 0)}",
        **{f"MCP {name}": words for name, words in engine.runtime.mcp.status(config)},
    }
    return "\n".join(f"- **{name}**: {value}" for name, value in facts.items())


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
