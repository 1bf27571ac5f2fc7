"""Stored conversations."""

import os
import sqlite3
import time
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.modes import Effort
from wildgecu_tui.store.db import Database, deleting, in_batches
from wildgecu_tui.store.values import Role, Todo

SessionKind = Literal["chat", "code", "run"]


def new_id() -> str:
    return os.urandom(6).hex()


class Session(Struct):
    agent: str
    kind: SessionKind = "chat"
    id: str = field(default_factory=new_id)
    title: str = ""
    work_dir: str = ""  # empty for the agent's workspace
    model: str = ""  # overrides the agent's primary
    pin: Role | Literal[""] = ""
    waiting: bool = False  # the escalation role asked a question, so it gets the answer
    todos: list[Todo] = []
    imported: dict[str, Any] = {}  # what an imported file held that has no other place here
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)
    effort: Effort | Literal[""] = ""  # overrides the config's


_COLUMNS = Session.__struct_fields__
_JSON_COLUMNS = ("todos", "imported")


def create(db: Database, session: Session) -> Session:
    marks = ", ".join("?" * len(_COLUMNS))
    db.execute(f"INSERT INTO sessions ({', '.join(_COLUMNS)}) VALUES ({marks})", _values(session, _COLUMNS))
    return session


def update(db: Database, session: Session, **changes: object) -> None:
    """Change some of the session's fields, in the object and in the database."""
    for name, value in changes.items():
        setattr(session, name, value)
    assignments = ", ".join(f"{name} = ?" for name in changes)
    db.execute(
        f"UPDATE sessions SET {assignments} WHERE id = ?", (*_values(session, tuple(changes)), session.id)
    )


def find(db: Database, session_id: str) -> Session | None:
    row = db.execute("SELECT * FROM sessions WHERE id = ?", (session_id,)).fetchone()
    return _session(row) if row else None


def get(db: Database, session_id: str) -> Session:
    """The session with that id, or the only one whose id begins with it."""
    if session := find(db, session_id):
        return session
    query = "SELECT * FROM sessions WHERE id BETWEEN ?1 AND ?1 || char(0x10ffff) LIMIT 2"
    rows = db.execute(query, (session_id,)).fetchall()
    if len(rows) == 1 and len(session_id) >= 4:
        return _session(rows[0])
    raise UserError(f"There is no session '{session_id}'. `wildgecu session ls` shows them.")


def recent(
    db: Database,
    agent: str | None = None,
    *,
    kinds: tuple[SessionKind, ...] = ("chat", "code"),
    work_dir: str | None = None,
    telegram: bool = True,
    limit: int = -1,
    empty_too: bool = False,
) -> list[Session]:
    """Sessions that hold a message, the last used first."""
    filters = {"agent": agent, "work_dir": work_dir}
    given = {column: value for column, value in filters.items() if value is not None}
    rows = db.execute(
        f"SELECT * FROM sessions WHERE kind IN ({', '.join('?' * len(kinds))})"
        + "".join(f" AND {column} = ?" for column in given)
        + ("" if telegram else " AND id NOT IN (SELECT session_id FROM telegram_sessions)")
        + ("" if empty_too else " AND EXISTS (SELECT 1 FROM messages WHERE session_id = sessions.id)")
        + " ORDER BY updated_at DESC LIMIT ?",
        (*kinds, *given.values(), limit),
    )
    return [_session(row) for row in rows]


def latest(db: Database, agent: str, work_dir: str | None = None) -> Session | None:
    """The agent's latest chat or, given a folder, its latest code session there.

    Never a run, nor a chat on Telegram, which may be someone else's.
    """
    kind: SessionKind = "code" if work_dir else "chat"
    found = recent(db, agent, kinds=(kind,), work_dir=work_dir, telegram=False, limit=1)
    return found[0] if found else None


def delete(db: Database, session_id: str) -> None:
    in_batches(db, deletion(db, session_id))


def deletion(db: Database, session_id: str) -> Iterator[None]:
    """The steps that delete a session, for `in_batches`."""
    yield from deleting(db, "messages", "session_id = ?", session_id)
    yield from deleting(db, "sessions", "id = ?", session_id)


def delete_empty(db: Database) -> None:
    """Delete old sessions in which nothing was said.

    A recent one may be open in an app that is reconnecting.
    """
    empty = db.execute(
        "SELECT id FROM sessions WHERE kind IN ('chat', 'code') AND title = '' AND updated_at < ?"
        " AND NOT EXISTS (SELECT 1 FROM messages WHERE session_id = sessions.id)",
        (time.time() - 30 * 86400,),
    ).fetchall()
    db.executemany("DELETE FROM sessions WHERE id = ?", empty)  # With no rows, this takes no write lock.


def _values(session: Session, columns: tuple[str, ...]) -> list[object]:
    values = ((name, getattr(session, name)) for name in columns)
    return [msgspec.json.encode(value).decode() if name in _JSON_COLUMNS else value for name, value in values]


def _session(row: sqlite3.Row) -> Session:
    values = dict(row) | {name: msgspec.json.decode(row[name]) for name in _JSON_COLUMNS}
    return msgspec.convert(values | {"waiting": bool(row["waiting"])}, Session)


def of_telegram_user(db: Database, user: int) -> str | None:
    row = db.execute(
        "SELECT session_id FROM telegram_sessions WHERE user_id = ? ORDER BY id DESC LIMIT 1", (user,)
    ).fetchone()
    return row[0] if row else None


def give_to_telegram_user(db: Database, user: int, session_id: str) -> None:
    db.execute("INSERT INTO telegram_sessions (user_id, session_id) VALUES (?, ?)", (user, session_id))
