"""Tasks as every list shows them. No engine is needed."""

from wildgecu_tui.store import checkpoints, messages, runs
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.runs import OPEN, Run
from wildgecu_tui.text import plural


def listed(db: Database, limit: int, agent: str | None = None, *, jobs: bool = False) -> list[Run]:
    """The tasks that wait, then those that run, then the latest `limit` of those that ended.

    With `jobs`, the open runs of jobs are among them. Their texts are brief: `runs.get` gives one whole.
    """
    chosen = (run for run in open_runs(db) if (run.is_task or jobs) and agent in (None, run.agent))
    clause = f"WHERE source = 'task' AND status NOT IN {OPEN} AND agent = coalesce(?, agent)"
    ended = runs.select(db, f"{clause} ORDER BY id DESC LIMIT ?", agent, limit, brief=True)
    return [*sorted(chosen, key=lambda run: (run.status != "waiting", -run.id)), *ended]


def open_runs(db: Database) -> list[Run]:
    """The tasks and jobs that run or wait, with brief texts."""
    return runs.select(db, f"WHERE status IN {OPEN} AND source != 'draft'", brief=True)


def open_counts(db: Database) -> dict[str, int]:
    """How many tasks and jobs' runs are open, by status."""
    query = f"SELECT status, count(*) FROM runs WHERE status IN {OPEN} AND source != 'draft' GROUP BY status"
    return dict(db.execute(query).fetchall())


def pause_in_words(db: Database, run: Run) -> str:
    """What a running run is doing while it is not in a turn, such as "queued" or "checking"."""
    from wildgecu_tui.store import run_states  # it loads YAML, which most listings do not need

    state = run_states.find(db, run.id)
    if state is None:
        return "working" if run.session_id else "starting"
    if state.phase != "answered":
        return "queued" if state.phase == "ready" else "working"
    out = sum(task.is_open for task in runs.started_in(db, run.session_id))
    return f"{plural(out, 'task')} out" if out else "checking"


def changes_in_words(db: Database, run: Run) -> str:
    """What a run changed, such as "2 files +14 −3".

    Lines are counted per turn, so a run that changed files in several turns shows only how many files.
    """
    if not (files := checkpoints.count_files(db, run.session_id)):
        return ""
    query = (
        "SELECT content FROM messages WHERE session_id = ? AND kind = 'notice' AND content LIKE 'Changed %'"
    )
    told = db.execute(query, (run.session_id,)).fetchall()
    return (
        told[0][0].removeprefix("Changed ").partition(", and")[0] if len(told) == 1 else plural(files, "file")
    )


def current_tool(db: Database, run: Run) -> str:
    """The tool that a running run is in, or nothing while its model is writing."""
    last = messages.page(db, run.session_id, limit=1)
    return last[0].calls[0].name if last and last[0].calls else ""


def how_to_answer(run: Run) -> str:
    """The command that answers a waiting run."""
    answer = '--text "…"' if run.question.get("questions") else "once|always|no"
    return f"wildgecu inbox answer {run.id} {answer}"
