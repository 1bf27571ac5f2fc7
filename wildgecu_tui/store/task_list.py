"""Tasks as every list shows them. No engine is needed."""

from wildgecu_tui.store import messages, runs
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.runs import OPEN, Run


def listed(db: Database, limit: int, agent: str | None = None, *, jobs: bool = False) -> list[Run]:
    """All that wait, all that run, then the `limit` that began last of those that ended.

    With `jobs`, the open runs of jobs are among them. Their texts are brief: `runs.get` gives one whole.
    """
    chosen = (run for run in open_runs(db) if (run.is_task or jobs) and agent in (None, run.agent))
    clause = f"WHERE source = 'task' AND status NOT IN {OPEN} AND agent = coalesce(?, agent)"
    ended = runs.select(db, f"{clause} ORDER BY id DESC LIMIT ?", agent, limit, brief=True)
    return [*sorted(chosen, key=lambda run: (run.status != "waiting", -run.id)), *ended]


def open_runs(db: Database) -> list[Run]:
    """The tasks and jobs that run or wait, with brief texts."""
    return runs.select(db, f"WHERE status IN {OPEN} AND source != 'draft'", brief=True)


def current_tool(db: Database, run: Run) -> str:
    """The tool that a running run is in, or nothing while its model is writing."""
    last = messages.page(db, run.session_id, limit=1)
    return last[0].calls[0].name if last and last[0].calls else ""


def how_to_answer(run: Run) -> str:
    """The command that answers a waiting run."""
    answer = '--text "…"' if run.question.get("questions") else "once|always|no"
    return f"wildgecu inbox answer {run.id} {answer}"
