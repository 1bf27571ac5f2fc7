"""All that another engine needs in order to take an unfinished run up."""

from typing import Literal

import msgspec
from msgspec import Struct

from wildgecu_tui.home.job_file import JobSettings
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.usage import Cap
from wildgecu_tui.store.values import Role

# ready: no call is under way, and the agent has more to do. working: a call may be under way.
# answered: the agent has said that it is done, and its tasks or its check have yet to end.
Phase = Literal["ready", "working", "answered"]


class RunState(Struct):
    """The stored state of a run. A task has job settings too, so that one piece of code runs both."""

    settings: JobSettings
    yes: bool = False
    caps: list[Cap] = []  # the `max_usd` of the runs that it works for
    in_project: bool = False  # the working folder is the user's, so its AGENTS.md counts
    phase: Phase = "ready"
    bookmark: msgspec.Raw = msgspec.Raw(b"{}")  # an `agent.bookmark.Bookmark`
    seconds: float = 0  # of its timeout that are used up
    granted: list[str] = []
    denied: list[str] = []
    forbidden: list[str] = []
    notices: list[str] = []
    reply: str = ""
    role: Role = "primary"
    failed_checks: int = 0  # by that role


def save(db: Database, run_id: int, state: RunState) -> None:
    db.execute("REPLACE INTO run_states VALUES (?, ?)", (run_id, msgspec.json.encode(state).decode()))


def find(db: Database, run_id: int) -> RunState | None:
    """The run's stored state, or None for a job's run that has never had to stop halfway."""
    row = db.execute("SELECT state FROM run_states WHERE run_id = ?", (run_id,)).fetchone()
    return msgspec.json.decode(row[0], type=RunState) if row else None
