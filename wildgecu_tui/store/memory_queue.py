"""The turns that the curator has yet to read. They are in state.db, so a killed engine forgets none."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from typing import NamedTuple

from wildgecu_tui.store.db import Database, transaction
from wildgecu_tui.store.sessions import Session

# A session that the curator has failed on so often goes last, and stops holding up the others.
_STUBBORN = 2


class Exchange(NamedTuple):
    """What the user and the agent said in one turn."""

    message_id: int
    session_id: str
    at: float
    prompt: str
    reply: str


class Backlog(NamedTuple):
    turns: int
    problem: str  # why the curator gave up, if it did


def add(db: Database, session: Session, message_id: int) -> None:
    db.execute(
        "INSERT INTO uncurated_turns (message_id, session_id, agent, at) VALUES (?, ?, ?, ?)",
        (message_id, session.id, session.agent, time.time()),
    )


def release(db: Database, session: Session) -> None:
    """Make a finished session's turns due, along with the agent's turns that were postponed."""
    db.execute(
        "UPDATE uncurated_turns SET state = 'due' WHERE agent = ? AND (session_id = ? OR state = 'waiting')",
        (session.agent, session.id),
    )


def resume(db: Database) -> list[str]:
    """Take the queue up in a new engine, where no session is open. Gives the agents with turns due."""
    db.execute("UPDATE uncurated_turns SET state = 'due' WHERE state = 'open'")
    return [
        agent for (agent,) in db.execute("SELECT DISTINCT agent FROM uncurated_turns WHERE state = 'due'")
    ]


def next_session(db: Database, agent: str) -> str | None:
    row = db.execute(
        "SELECT session_id FROM uncurated_turns WHERE agent = ? AND state = 'due'"
        " ORDER BY setbacks >= ?, message_id LIMIT 1",
        (agent, _STUBBORN),
    ).fetchone()
    return row[0] if row else None


def due(db: Database, session_id: str) -> Iterator[Exchange]:
    """The oldest first, each read when it is asked for."""
    turns = db.execute(
        "SELECT message_id, at FROM uncurated_turns WHERE session_id = ? AND state = 'due' ORDER BY 1",
        (session_id,),
    ).fetchall()
    query = (
        "SELECT kind, content FROM messages WHERE session_id = ? AND id >= ?"
        " AND kind IN ('user', 'assistant') ORDER BY id"
    )
    for message_id, at in turns:
        with closing(db.execute(query, (session_id, message_id))) as rows:
            prompt = next(rows)["content"]
            # What follows a report is left out with it: a task's result never reaches memory.
            replies = [row["content"] for row in takewhile(lambda row: row["kind"] != "user", rows)]
        yield Exchange(message_id, session_id, at, prompt, "\n\n".join(filter(None, replies)))


def finish(db: Database, exchanges: list[Exchange]) -> None:
    with transaction(db):
        db.executemany(
            "DELETE FROM uncurated_turns WHERE message_id = ?", [(it.message_id,) for it in exchanges]
        )


def postpone(db: Database, agent: str, session_id: str, problem: str) -> None:
    """Note that curating a session failed. All that is due then waits until the agent's next session ends."""
    db.execute(
        "UPDATE uncurated_turns SET state = 'waiting', problem = ?, setbacks = setbacks + (session_id = ?)"
        " WHERE agent = ? AND state = 'due'",
        (problem, session_id, agent),
    )


def clear(db: Database, agent: str) -> None:
    db.execute("DELETE FROM uncurated_turns WHERE agent = ?", (agent,))


def backlog(db: Database, agent: str) -> Backlog:
    row = db.execute(
        "SELECT count(*), max(iif(state = 'waiting', problem, '')) FROM uncurated_turns WHERE agent = ?",
        (agent,),
    ).fetchone()
    return Backlog(row[0], row[1] or "")
